"""Each denoised sample's standard error, bias included.

The weighted divergence tells how much noise an estimate lets through, cell by cell. It leaves out
the signal that was removed, which only shows in sums of many squared residuals (Stein 1981). So the
squared error is modelled as a weighted sum of four terms. The weights are calibrated so that 1.96
errors cover about 95% of the samples, which `benchmarks/coverage.py` checks.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, cell_count, group_sums, moving_mean
from blockshrink.blending.methods import Blended
from blockshrink.estimator.cells import cell_means, per_sample
from blockshrink.estimator.scaling import ScaledWindow

NEAR, WIDE = 3, 257
"""Cells over which the noise let through is averaged: to follow a feature, and to give a level."""
BAND = 8
"""Signal that was just too weak to keep lies below this many times the bandwidth that was kept."""
UNSEEN = 0.5
"""Of that signal, this much per unit of noise let through hides in the noise's estimated level."""
SHARP = 100
"""A bend counts half when its square is this many times the window's geometric mean."""
EVEN_POWER = 20
"""Only an evenness very near 1 marks a steady signal, whose error does not gather at its bends."""
PLAIN_EXCESS = 3
"""A residual's power shows lost signal from this many standard errors above the noise's on."""
LEVEL_DOUBT, SHAPED_LEVEL_DOUBT = 0.03, 0.15
"""Relative error of the noise's variance, when it is white and steady, and when it is not."""
FLOOR = 1e-4
"""No estimate is taken to let through less than this share of the noise."""


class Weights(NamedTuple):
    """What each term counts for.

    Attributes
    ----------
    let_through
        The noise that was let through nearby.
    bends
        The same, gathered on the samples where the estimate bends, as its error is.
    texture
        Detail too faint to keep. It grows with the noise let through, if that is spread evenly: a
        signal that needs coefficients everywhere is rough, and one that needs few places is not.
    lost
        Signal that plainly shows in the residual's power within a cell.
    """

    let_through: float
    bends: float
    texture: float
    lost: float


BLEND = Weights(let_through=0.07, bends=5.2, texture=0.93, lost=1.8)
ONE_RULE = Weights(let_through=0.25, bends=4.5, texture=0.55, lost=1.3)
"""A blend is fitted to the data more closely than its divergence admits, unlike a named rule."""


class Levelled(NamedTuple):
    """An estimate, scaled so that the noise has a variance of 1 at every sample.

    Attributes
    ----------
    residual
        What was removed, shape (n,); 0 where there is no noise.
    second_differences
        Those of the estimate, shape (n - 2,).
    divergence, counts
        The noise let through in each cell, and the number of its noisy samples.
    """

    residual: Floats
    second_differences: Floats
    divergence: Floats
    counts: Floats

    def let_through(self, cells: int) -> Floats:
        """The noise let through per sample, over so many cells around each."""
        width = min(cells, len(self.counts) | 1)
        divergence, counts = moving_mean(np.array((self.divergence, self.counts)), width, axis=1)
        return np.asarray(divergence / (counts + FLOOR) + FLOOR)


def standard_errors(window: ScaledWindow, blended: Blended) -> Floats:
    """In units of `window.unit`, shape (n,). Samples that carry no noise have no error."""
    n, (spectrum, profile) = len(window.signal), window.variance
    weights = ONE_RULE if blended.weights.shape[1] == 1 else BLEND
    levelled = _levelled(window, blended)
    count = float(levelled.counts.sum())
    mean = float(levelled.divergence.sum()) / count + FLOOR
    near = levelled.let_through(NEAR)
    evenness = min(math.exp(np.log(near) @ levelled.counts / count) / mean, 1)

    # Stein's estimate of the risk, in the band where nearly all of it lies.
    in_band = _excess_in_band(levelled.residual, count, spectrum, share=BAND * mean) + 2 * mean
    texture = evenness * (UNSEEN * evenness + max(in_band, 0) / mean) * levelled.let_through(WIDE)

    # Each cell's residual energy, less what is expected if only noise was removed.
    excess = group_sums(levelled.residual**2) + levelled.divergence - levelled.counts
    peakedness = 1.0 if spectrum is None else float(np.mean(spectrum**2))
    by_chance = PLAIN_EXCESS * math.sqrt(2 * peakedness)
    # Colored noise has few independent samples in a cell, and a long tail in their energy.
    lost = (excess - by_chance * math.sqrt(CELL) - 4 * (peakedness - 1)).clip(0) / CELL

    squared = _sharpness(levelled.second_differences)
    squared *= per_sample(weights.bends * (1 - evenness**EVEN_POWER) * near, n)
    squared += per_sample(
        weights.let_through * near + weights.texture * texture + weights.lost * lost, n
    )
    # The errors never claim less than Stein's estimate for the whole window plainly shows.
    doubt = LEVEL_DOUBT if spectrum is None and profile is None else SHAPED_LEVEL_DOUBT
    least = float(excess.sum()) / count + mean - math.hypot(by_chance / math.sqrt(count), doubt)
    if least > 0:
        squared += max(least - float(squared.mean()), 0)

    if profile is not None:
        squared *= profile
    if window.noisy is not None:
        squared *= window.noisy
    return np.asarray(np.sqrt(squared, out=squared))


def _levelled(window: ScaledWindow, blended: Blended) -> Levelled:
    n, residual = len(window.signal), blended.estimate.removed
    bends = np.diff(window.signal - residual, 2)
    divergence = blended.estimate.weighted_divergence.clip(0).astype(np.float32)
    if window.noisy is None:
        counts = np.full(cell_count(n), CELL, np.float32)
        counts[-1] -= -n % CELL
    else:
        counts = group_sums(window.noisy.astype(np.float32))
        residual, divergence = residual * window.noisy, divergence * (counts > 0)
    if (profile := window.variance.profile) is not None:
        deviation = np.sqrt(profile, dtype=np.float32)
        residual, bends = residual / deviation, bends / deviation[1:-1]
        divergence /= cell_means(profile)
    return Levelled(residual, bends, divergence, counts)


def _excess_in_band(
    residual: Floats, count: float, spectrum: Floats | None, *, share: float
) -> float:
    """The residual's power less the noise's, in the lowest band with this `share` of the noise.

    The bands are those of the means of 1, 2, 4 and more samples. `count` samples are not zeros.
    """
    covariance = None if spectrum is None else np.fft.irfft(spectrum)
    sums, size = residual, 1
    narrowness, excesses = [], []
    while True:
        noise = 1 / size
        if covariance is not None:
            lags = np.arange(1 - size, size)
            noise = max(float(covariance[lags] @ (size - np.abs(lags))) / size**2, FLOOR / size)
        narrowness.append(-math.log(noise))
        excesses.append(float(sums @ sums) / (size * count) - noise)
        if noise <= share or len(sums) < 8 or size >= 1024:
            return float(np.interp(-math.log(share), narrowness[-2:], excesses[-2:]))
        sums, size = sums[:-1:2] + sums[1::2], 2 * size


def _sharpness(second_differences: Floats) -> Floats:
    """From 0 to 1, how sharply an estimate bends at each sample, as float32 of shape (n,)."""
    squares = np.empty(len(second_differences) + 4, np.float32)
    np.square(second_differences, out=squares[2:-2])
    squares[:2], squares[-2:] = squares[2], squares[-3]
    pairs = squares[1:] + squares[:-1]
    nearby = pairs[1:] + pairs[:-1]
    typical = math.exp(np.log(moving_mean(group_sums(nearby) / CELL, NEAR) + 1e-9).mean())
    nearby /= nearby + np.float32(SHARP * typical)
    return nearby
