"""James-Stein with one block centred on every coefficient of a redundant transform.

Judging a coefficient by its neighbours is the idea of NeighCoeff (Cai and Silverman 2001).
"""

from collections.abc import Sequence

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.expansion import Band, Expansion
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
