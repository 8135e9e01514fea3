"""James-Stein with one block centred on every coefficient of a redundant transform.

Judging a coefficient by its neighbours is the idea of NeighCoeff (Cai and Silverman 2001).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean, round_up
from blockshrink.bases.expansion import (
    Band,
    Expansion,
    Extension,
    PaddedSignal,
    Variance,
    close_loop,
    mirrored,
    onward,
)
from blockshrink.bases.wavelets import LOOP_MULTIPLE, depth, wavelet_expansion
from blockshrink.rules.james_stein import TINY, Estimate, divergence, removed_share


def shrink_sliding(expansion: Expansion, threshold: float, power: float) -> Estimate:
    """Apply the gain (1 - (threshold / S)^power)+, S being the block's mean of |c|^2 / variance."""
    return shrink_bands(expansion, [threshold] * len(expansion.bands), power)


def shrink_bands(
    expansion: Expansion, thresholds: Sequence[Floats | float], power: float
) -> Estimate:
    """The same, with a threshold for each band."""
    pairs = zip(expansion.bands, thresholds, strict=True)
    shrunk = [_shrink_band(band, threshold, power) for band, threshold in pairs]
    removed, weighted_divergence = map(list, zip(*shrunk, strict=True))
    return Estimate(expansion.synthesise(removed), expansion.locate(weighted_divergence))


def _shrink_band(band: Band, threshold: Floats | float, power: float) -> tuple[Floats, Floats]:
    """The part of each coefficient that is removed, and the noise that each lets through."""
    unit_variance = isinstance(band.variance, float) and band.variance == 1
    if band.coefficients.dtype.kind == "c":
        energy = np.abs(band.coefficients)
        energy *= energy
    else:
        energy = np.square(band.coefficients)
    if not unit_variance:
        energy /= band.variance
    block_mean = energy
    for axis, width in enumerate(band.block, start=-len(band.block)):
        block_mean = moving_mean(block_mean, width, axis=axis)

    share = removed_share(block_mean, threshold, power)
    elasticity: Floats | float = band.leverage
    if block_mean is not energy:
        block_mean += TINY
        energy /= block_mean
        energy *= band.leverage
        elasticity = energy
    weighted_divergence = divergence(share, elasticity, power)
    if not unit_variance:
        weighted_divergence *= band.variance
    return band.coefficients * share, weighted_divergence


# --------------------------------------------------------------------------------------------------
# Empirical Wiener shrinkage: the gain that would be ideal if a first estimate were the truth.
#
# The method is that of Ghael, Sayeed and Baraniuk (1997).


LEAK = 0.35
"""How closely the guide's coefficient follows the noisy one, where the gain is neither 0 nor 1."""


def shrink_like(expansion: Expansion, guide: Expansion) -> Estimate:
    """Apply the gain g^2 / (g^2 + variance), g being the same coefficient of `guide`.

    This restores the weak coefficients around a feature, which a threshold on their own loses.
    """
    removed, weighted_divergence = [], []
    for band, guiding in zip(expansion.bands, guide.bands, strict=True):
        share = band.variance / (band.variance + guiding.coefficients**2)
        removed.append(band.coefficients * share)
        weighted_divergence.append((1 - share) * (1 + 2 * LEAK * share) * band.variance)
    return Estimate(expansion.synthesise(removed), expansion.locate(weighted_divergence))


# --------------------------------------------------------------------------------------------------
# A quick first estimate, for steps that need to know roughly where the signal is.


THRESHOLD = 6.5
"""High enough that the pilot is nearly free of noise, at the price of some signal."""
BRIDGE = 4096
"""Samples between a signal's two ends: enough that only the coarsest wavelets reach both."""


def pad(
    signal: Floats,
    variance: Variance,
    total: int = 0,
    extend: Extension = onward,
    lengths: Integers | None = None,
) -> PaddedSignal:
    """Bridge a signal, shaped (..., samples), and its noise profile from their end to their start.

    Parameters
    ----------
    total
        Samples with the bridge. The default suits the undecimated wavelet transforms.
    extend
        How each end is continued into the bridge.
    lengths
        As in `PaddedSignal`.
    """
    n = signal.shape[-1]
    total = total or round_up(n + min(n, BRIDGE), LOOP_MULTIPLE)
    profile = variance.profile
    if profile is not None:
        level = mirrored if extend is onward else extend  # a slope could take it below zero
        profile = close_loop(profile.astype(signal.dtype), total, level, lengths)
    samples = close_loop(signal, total, extend, lengths)
    return PaddedSignal(samples, n, Variance(variance.spectrum, profile), lengths)


def pilot(
    signal: Floats, variance: Variance, wavelet: str = "sym4", threshold: float = THRESHOLD
) -> Floats:
    """Denoise by sliding blocks in one wavelet basis, letting very little noise through.

    `signal` is in units of the noise, and is shaped (samples,) or (signals, samples), as is the
    result.
    """
    return pilot_of_padded(pad(signal, variance), wavelet, threshold)


def pilot_of_padded(
    padded: PaddedSignal, wavelet: str = "sym4", threshold: float = THRESHOLD
) -> Floats:
    """`pilot`, for a signal that already has its bridge."""
    expansion = wavelet_expansion(wavelet, 1, depth(padded.length, coarse=4), padded)
    return padded.signal - shrink_sliding(expansion, threshold, power=2).removed


# --------------------------------------------------------------------------------------------------
# Thresholds, as squares in units of the noise variance.


def universal_threshold(n: int) -> float:
    """VisuShrink's 2 ln n (Donoho and Johnstone 1994)."""
    return 2 * math.log(n)


def sliding_threshold(block: int) -> float:
    """The threshold for the mean energy of a sliding block of that many coefficients.

    This is a smooth curve through the best threshold of each block size on the look-alike signals.
    """
    return float(1 + 6.5 / block**0.72)


def sure_threshold(squares: Floats) -> float:
    """SureShrink's hybrid choice for one level (Donoho and Johnstone 1995).

    The minimiser of Stein's risk, unless the level is so sparse that this would be unreliable.
    `squares` are the level's squared coefficients over their variance, shaped (coefficients,).
    """
    n = len(squares)
    universal = universal_threshold(n)
    if squares.mean() - 1 <= math.log2(n) ** 1.5 / math.sqrt(n):
        return universal
    trials = np.concatenate(([0.0], np.sort(squares[squares <= universal])))
    below = np.arange(len(trials))
    risks = n - 2 * below + np.cumsum(trials) + (n - below) * trials
    return float(trials[risks.argmin()])
