"""Orthonormal wavelet bases."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.filters import decompose, filter_pair, level_variances, recompose

COARSE = 16
"""The transform stops with about this many coarse coefficients, as in the paper's study."""


def depth(length: int, coarse: int = COARSE) -> int:
    """How many times `length` can be halved while at least `coarse` coefficients remain."""
    return max((length // coarse).bit_length() - 1, 1)


def wavelet_coefficients(wavelet: str, padded: PaddedSignal) -> OrthonormalCoefficients:
    """Periodized transform of the whole loop, whose length must divide by 2 ** depth."""
    centre = len(filter_pair(wavelet)[0].taps) // 2 - 1  # PyWavelets' alignment
    low, high = (replace(bank, centre=centre, down=2) for bank in filter_pair(wavelet))
    cascade = [(low, high)] * depth(padded.length)
    parts = decompose(padded.samples, cascade)[::-1]
    levels = list(accumulate(map(len, parts)))

    variance: Floats | float = 1.0
    if padded.variance.spectrum is not None or padded.variance.profile is not None:
        by_level = zip(level_variances(wavelet, cascade, padded.variance)[::-1], parts, strict=True)
        spread = [np.broadcast_to(power, part.shape) for power, part in by_level]
        variance = np.concatenate(spread, dtype=padded.samples.dtype)

    def synthesise(coefficients: Floats) -> Floats:
        inverse = [(low.transposed(), high.transposed())] * len(cascade)
        return recompose(np.split(coefficients, levels[:-1])[::-1], inverse)[: padded.length]

    return OrthonormalCoefficients(np.concatenate(parts), variance, levels, synthesise)
