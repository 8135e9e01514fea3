"""Translation-invariant denoising: thresholding, averaged over the shifts of a wavelet."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.expansion import Band, PaddedSignal
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.wavelet import depth
from blockshrink.rules.blockwise import PROTECTED, SOFT
from blockshrink.rules.james_stein import Estimate, divergence, removed_share
from blockshrink.rules.sliding import shrink_bands
from blockshrink.rules.thresholds import universal_threshold

GARROTE = 1
"""The power at which the gain of a single coefficient is the non-negative garrote (Gao 1998)."""
FRACTIONS = 0.6 ** np.arange(8)
"""Shares of the universal threshold from which a level chooses, if the noise is not white."""


def shrink_invariant(wavelet: str, padded: PaddedSignal) -> Estimate:
    """Coifman and Donoho's (1995) rule, which for white noise is soft and universal.

    Soft thresholding takes the threshold off every coefficient that it keeps. Colored or varying
    noise is often strongest just where the signal is, and there that loss can exceed the noise.
    So under such noise the garrote is used, which spares large coefficients, and each level has the
    threshold of lowest estimated risk, as Johnstone and Silverman (1997) propose.
    """
    expansion = wavelet_expansion(wavelet, 0, depth(padded.length, coarse=PROTECTED), padded)
    universal = universal_threshold(padded.length)
    if padded.variance.spectrum is None and padded.variance.profile is None:
        return shrink_bands(expansion, [universal] * len(expansion.bands), power=SOFT)
    measured = padded.length / padded.samples.shape[-1]
    thresholds = [_least_risky(band, universal * FRACTIONS, measured) for band in expansion.bands]
    return shrink_bands(expansion, thresholds, power=GARROTE)


def _least_risky(band: Band, thresholds: Floats, measured: float) -> Floats:
    """The one of `thresholds` with the lowest Stein risk, shaped (..., 1).

    Only the first share `measured` of the band counts, since the rest belongs to the bridge.
    """
    count = int(measured * band.coefficients.shape[-1])
    variance = np.broadcast_to(band.variance, band.coefficients.shape)[..., :count]
    energy = band.coefficients[..., :count] ** 2 / variance
    risks = []
    for threshold in thresholds.tolist():
        share = removed_share(energy, threshold, GARROTE)
        risk = share**2 * energy + 2 * divergence(share, band.leverage, GARROTE)
        risks.append(np.sum(variance * risk, axis=-1, dtype=float))
    return np.asarray(thresholds[np.argmin(risks, axis=0), None], band.coefficients.dtype)
