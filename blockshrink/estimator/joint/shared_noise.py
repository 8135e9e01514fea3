"""The noise that channels have in common, as from one reference electrode or one lamp.

Averaging channels does not reduce such noise, so unless it is known it passes for signal. It is
measured in what was removed from each channel apart.
"""

import math

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.estimator.joint.stack import Stack

LEAST_VARIANCE = 1e-3
"""Channels that are sums of others leave directions with no noise. This keeps them finite."""
CHANCE = 2.0
"""Eigenvalues spread this much more, in variance, than for as many independent samples, since the
neighbouring differences of a residual share their noise."""
FEWEST_BINS = 16
"""Frequencies in the lowest band in which colored noise is compared across channels."""


def noise_root(stack: Stack) -> Floats:
    """The symmetric square root of the noise's correlation matrix, shaped (channels, channels).

    Differences of the residuals are used, since signal that every channel lost is mostly slow.
    Eigenvalues within the range that chance gives (Marchenko and Pastur 1967) are made equal.
    """
    residuals = stack.apart.removed
    if stack.profiles is not None:
        residuals = residuals / np.sqrt(stack.profiles)
    differences = np.diff(residuals).astype(np.float32, copy=False)
    channels, n = differences.shape
    products = (differences @ differences.T).astype(float) + 1e-9 * n * np.eye(channels)
    norms = np.sqrt(products.diagonal())
    variances, directions = np.linalg.eigh(products / np.outer(norms, norms))
    variances = variances.clip(0)  # rounding can leave those of identical channels below zero

    spread = math.sqrt(CHANCE * channels / n)
    by_chance = np.ones(channels, bool)
    # A large shared part lowers all other eigenvalues, so the range is found from those.
    while (
        large := by_chance & (variances > variances[by_chance].mean() * (1 + spread) ** 2)
    ).any():
        by_chance &= ~large
    by_chance &= variances >= variances[by_chance].mean() * max(1 - spread, 0) ** 2
    variances[by_chance] = variances[by_chance].mean()
    return np.asarray(directions * np.sqrt(variances.clip(LEAST_VARIANCE)) @ directions.T)


def spectra_of_sums(stack: Stack, weights: Floats) -> Floats | None:
    """The noise's spectrum in each sum of the channels, given `weights` shaped (sums, channels).

    The weights are scaled to give a variance of 1, were the noise equally shared at all
    frequencies. Colored noise need not be: a rumble can be common, and the hiss above it not. So
    the spectrum is raised in each octave in which the residuals add up to more than that.
    """
    if stack.spectra is None:
        return None
    squares = weights**2 / np.sum(weights**2, axis=1, keepdims=True)
    residuals = np.fft.rfft(stack.apart.removed)
    bins = residuals.shape[1]
    octaves = max(int(math.log2(bins / FEWEST_BINS)), 0)
    edges = np.concatenate(([0], bins >> np.arange(octaves, -1, -1)))
    found, expected = (
        np.add.reduceat(power, edges[:-1], axis=1)
        for power in (np.abs(weights @ residuals) ** 2, squares @ np.abs(residuals) ** 2)
    )
    ratios = np.maximum(found / (expected + 1e-9), 1)
    centres = (edges[:-1] + edges[1:]) / (4 * bins)
    raised = np.array([np.interp(FREQUENCIES, centres, row) for row in ratios])
    return np.asarray(squares @ stack.spectra * raised)
