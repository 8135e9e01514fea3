"""Shift-invariant wavelet transforms."""

from dataclasses import replace
from functools import cache

import numpy as np

from blockshrink.arrays import CELL, Floats, moving_mean, to_cells
from blockshrink.bases.expansion import Band, Expansion, PaddedSignal, block_weights
from blockshrink.bases.filters import (
    Filter,
    correlation,
    decompose,
    filter_pair,
    level_variances,
    recompose,
)

SHIFTS = 16
"""Shifts kept per level. Coarser levels are decimated down to this, which keeps the cost linear."""
MAX_LEVELS = 12
LOOP_MULTIPLE = 2**MAX_LEVELS // SHIFTS


def wavelet_expansion(wavelet: str, block: int, levels: int, padded: PaddedSignal) -> Expansion:
    """Details of `levels` levels; the coarse remainder is left alone.

    `block` counts independent coefficients of a level; 0 stands for a single shift of one.
    """
    cascade, inverse = _cascades(wavelet, min(levels, MAX_LEVELS))
    *details, coarse = decompose(padded.samples, cascade)
    *variances, coarse_variance = level_variances(wavelet, cascade, padded.variance)
    bands = []
    for level, (detail, variance) in enumerate(zip(details, variances, strict=True)):
        width = max(block * min(2 << level, SHIFTS), 1)
        bands.append(Band(detail, variance, (width,), _leverage(wavelet, level, width)))

    def synthesise(parts: list[Floats]) -> Floats:
        return recompose([*parts, np.zeros_like(coarse)], inverse)[: padded.length]

    def locate(amounts: list[Floats]) -> Floats:
        cells = np.zeros(len(padded.samples) // CELL, coarse.dtype)
        for level, amount in enumerate([*amounts[:-1], amounts[-1] + coarse_variance]):
            step, shifts = len(padded.samples) // len(amount), min(2 << level, SHIFTS)
            if step > 1:  # a coarse wavelet carries its noise into the cells around it
                amount = moving_mean(amount, SHIFTS, wrap=True)
            cells += to_cells(amount, step) / shifts
        return cells[: -(-padded.length // CELL)]

    return Expansion(bands, synthesise, locate)


@cache
def _cascades(
    wavelet: str, levels: int
) -> tuple[list[tuple[Filter, Filter]], list[tuple[Filter, Filter]]]:
    """The analysis filters of each level, and the filters that invert them."""
    forward, inverse = [], []
    for level in range(levels):
        down = 2 if 1 << level >= SHIFTS else 1
        spacing = min(1 << level, SHIFTS // 2)
        low, high = (replace(bank, spacing=spacing) for bank in filter_pair(wavelet))
        if down == 2:  # every second sample is dropped on the way in
            low, high = (replace(bank, spacing=2 * spacing, down=2) for bank in (low, high))
        forward.append((low, high))
        inverse.append((low.transposed(down / 2), high.transposed(down / 2)))
    return forward, inverse


@cache
def _leverage(wavelet: str, level: int, width: int) -> float:
    weights = block_weights(width)
    lags = np.abs(np.arange(len(weights)) - len(weights) // 2)
    # From `SHIFTS` on, every level looks alike in its own spacing.
    correlations = correlation(wavelet, min(level, SHIFTS.bit_length() - 2))
    near = lags < len(correlations) // 2
    return 2 * float(weights[near] @ correlations[lags[near]] ** 2)
