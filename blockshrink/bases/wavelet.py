"""Orthonormal wavelet bases, periodized as in Mallat's pyramid algorithm."""

from dataclasses import replace
from functools import cache
from itertools import accumulate

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.filters import Cascade, decompose, filter_pair, level_variances, recompose

COARSE = 16
"""The transform stops with about this many coarse coefficients, as in Cai, Low and Zhao's study."""


def depth(length: int, coarse: int = COARSE) -> int:
    """How many times `length` can be halved while at least `coarse` coefficients remain."""
    return max((length // coarse).bit_length() - 1, 1)


def wavelet_coefficients(wavelet: str, padded: PaddedSignal) -> OrthonormalCoefficients:
    """The transform of the signal and its bridge, whose total length must divide by 2 ** depth."""
    cascade, inverse = _cascades(wavelet, depth(padded.length))
    parts = decompose(padded.samples, cascade)[::-1]
    levels = list(accumulate(part.shape[-1] for part in parts))

    variance: Floats | float = 1.0
    if padded.variance.spectrum is not None or padded.variance.profile is not None:
        by_level = level_variances(wavelet, cascade, padded.variance, padded.samples.dtype)[::-1]
        spread = map(np.broadcast_to, by_level, (part.shape for part in parts))
        variance = np.concatenate(list(spread), axis=-1, dtype=padded.samples.dtype)

    def synthesise(coefficients: Floats) -> Floats:
        fine_to_coarse = np.split(coefficients, levels[:-1], axis=-1)[::-1]
        return recompose(fine_to_coarse, inverse)[..., : padded.length]

    return OrthonormalCoefficients(np.concatenate(parts, axis=-1), variance, levels, synthesise)


@cache
def _cascades(wavelet: str, levels: int) -> tuple[Cascade, Cascade]:
    """The analysis filters of each level, and the filters that invert them."""
    centre = len(filter_pair(wavelet)[0].taps) // 2 - 1  # PyWavelets' alignment
    low, high = (replace(each, centre=centre, down=2) for each in filter_pair(wavelet))
    return [(low, high)] * levels, [(low.transposed(), high.transposed())] * levels
