"""Where, and at which scales, the output kept the input: for the picture of a short signal."""

import numpy as np

from blockshrink.arrays import Floats, bridged, moving_mean
from blockshrink.bases.ends import mirrored
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.rules.pilot import pad

WAVELET, TAPS = "sym4", 8
NEGLIGIBLE = 1e-30
"""Relative to the input's largest variation, an energy that is no more than rounding error."""


def share_kept(noisy: Floats, clean: Floats) -> Floats:
    """The output's local amplitude over the input's, from 0 to 1.

    The signals have shape (n,), and the result (wavelet levels from the finest, n).
    """
    noisy, clean = bridged(noisy), bridged(clean)
    centre, scale = noisy[0], np.ptp(noisy) or 1
    before, after = (_local_energies((each - centre) / scale) for each in (noisy, clean))
    return np.asarray(np.sqrt(((after + NEGLIGIBLE) / (before + NEGLIGIBLE)).clip(0, 1)))


def _local_energies(signal: Floats) -> Floats:
    n = len(signal)
    levels, padded = depth(n, TAPS), pad(signal, Variance(), extend=mirrored)
    energies = []
    for band in wavelet_expansion(WAVELET, 1, levels, padded).bands:
        energy = moving_mean(band.coefficients**2, 2 * band.block[0])
        energies.append(np.repeat(energy, len(padded.samples) // len(energy))[:n])
    return np.array(energies)
