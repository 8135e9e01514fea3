"""James-Stein with one block centred on every coefficient of a redundant transform."""

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.expansion import Band, Expansion
from blockshrink.rules.james_stein import TINY, Estimate, divergence, removed_share


def shrink_sliding(expansion: Expansion, threshold: float, power: float) -> Estimate:
    """Apply the gain (1 - (threshold / S)^power)+, S being the block's mean of c^2 / variance."""
    shrunk = [_shrink_band(band, threshold, power) for band in expansion.bands]
    removed, weighted_divergence = map(list, zip(*shrunk, strict=True))
    return Estimate(expansion.synthesise(removed), expansion.locate(weighted_divergence))


def _shrink_band(band: Band, threshold: float, power: float) -> tuple[Floats, Floats]:
    unit = isinstance(band.variance, float) and band.variance == 1
    energy = np.abs(band.coefficients)
    energy *= energy
    if not unit:
        energy /= band.variance
    block_mean = energy
    for axis, width in enumerate(band.block):
        block_mean = moving_mean(block_mean.swapaxes(0, axis), width).swapaxes(0, axis)

    share = removed_share(block_mean, threshold, power)
    own: Floats | float = band.leverage
    if max(band.block) > 1:
        own = energy
        own *= band.leverage
        own /= block_mean + TINY
    weighted_divergence = divergence(share, own, power)
    if not unit:
        weighted_divergence *= band.variance
    return band.coefficients * share, weighted_divergence
