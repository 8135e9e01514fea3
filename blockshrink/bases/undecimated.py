"""Shift-invariant wavelet transforms: the undecimated, or "à trous", algorithm.

Shrinking in one is the same as cycle spinning (Coifman and Donoho 1995): averaging the estimates
from the shifts of an orthonormal basis.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from blockshrink.arrays import CELL, Floats, cell_count, moving_mean, to_cells
from blockshrink.bases.expansion import Band, Expansion, PaddedSignal, block_weights
from blockshrink.bases.filters import (
    Cascade,
    Filter,
    correlation,
    decompose,
    filter_pair,
    level_variances,
    recompose,
)

SHIFTS = 16
"""Shifts kept per level. Coarser levels are decimated down to this, which keeps the cost linear."""
FULL_LEVELS = SHIFTS.bit_length() - 1
"""Levels that keep all of their shifts. The deeper ones all look alike in their own spacing."""
MAX_LEVELS = 12
LOOP_MULTIPLE = 2**MAX_LEVELS // SHIFTS
"""The padded length must be a multiple of this, for the deepest level to be decimated evenly."""


def wavelet_expansion(wavelet: str, block: int, levels: int, padded: PaddedSignal) -> Expansion:
    """One band of details for each of `levels` levels. The coarse remainder is never shrunk.

    `block` is the width of a rule's block, in independent coefficients of a level: each takes as
    many entries of the band as the level has shifts. A block of 0 is a single entry.
    """
    cascade, inverse = _cascades(wavelet, min(levels, MAX_LEVELS))
    *details, coarse = decompose(padded.samples, cascade)
    *variances, coarse_variance = level_variances(wavelet, cascade, padded.variance, coarse.dtype)
    bands = []
    for level, (detail, variance) in enumerate(zip(details, variances, strict=True)):
        width = max(block * _shifts(level), 1)
        leverage = _leverage(wavelet, min(level, FULL_LEVELS - 1), width)
        bands.append(Band(detail, variance, block=(width,), leverage=leverage))

    def synthesise(parts: list[Floats]) -> Floats:
        return recompose([*parts, np.zeros_like(coarse)], inverse)[..., : padded.length]

    def locate(amounts: list[Floats]) -> Floats:
        total = padded.samples.shape[-1]
        cells = np.zeros((*coarse.shape[:-1], total // CELL), coarse.dtype)
        # All the noise in the coarse remainder gets through.
        for level, amount in enumerate([*amounts[:-1], amounts[-1] + coarse_variance]):
            step = total // amount.shape[-1]
            if step > 1:  # a coarse wavelet carries its noise into the cells around it
                amount = moving_mean(amount, SHIFTS, wrap=True, axis=-1)
            cells += to_cells(amount, step) / _shifts(level)
        return cells[..., : cell_count(padded.length)]

    return Expansion(bands, synthesise, locate)


def _shifts(level: int) -> int:
    """How many shifts of the orthonormal basis a level holds; the finest level is 0."""
    return min(2 << level, SHIFTS)


def _cascades(wavelet: str, levels: int) -> tuple[Cascade, Cascade]:
    """The analysis filters of each level, and the filters that invert them."""
    filters = [_level_filters(wavelet, min(level, FULL_LEVELS)) for level in range(levels)]
    return [forward for forward, _ in filters], [inverse for _, inverse in filters]


@cache
def _level_filters(wavelet: str, level: int) -> tuple[tuple[Filter, Filter], tuple[Filter, Filter]]:
    """One level's pair of analysis filters, and its pair of synthesis filters."""
    down = 2 if level == FULL_LEVELS else 1
    low, high = (replace(each, spacing=1 << level, down=down) for each in filter_pair(wavelet))
    # A level that is not decimated holds its input twice, and the two copies are averaged.
    return (low, high), (low.transposed(down / 2), high.transposed(down / 2))


@cache
def _leverage(wavelet: str, level: int, width: int) -> float:
    """`Band.leverage`: each neighbour counts by its weight and its squared correlation."""
    if width == 1:
        return 2.0
    weights = block_weights(width)
    lags = np.abs(np.arange(len(weights)) - len(weights) // 2)
    correlations = correlation(wavelet, level)
    near = lags < len(correlations) // 2
    return 2 * float(weights[near] @ correlations[lags[near]] ** 2)
