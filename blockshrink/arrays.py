"""Array types, and the few array operations that every layer shares."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# Precision follows the data (float32 where that is enough), so the dtype is left open.
Floats = NDArray[Any]
Integers = NDArray[Any]
Mask = NDArray[np.bool_]

GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, spread evenly without ever falling into a period."""
CELL = 16
"""Samples per cell: risk is located in time, and weights vary, at this resolution."""


class Samples(Protocol):
    """A signal that can be read a stretch at a time: an array, or a channel of a file."""

    def __len__(self) -> int: ...
    def __getitem__(self, stretch: slice, /) -> Floats: ...


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def periodic(values: Floats, start: int, stop: int) -> Floats:
    """Entries `start <= 0` to `stop` of `values` repeated without end, along the first axis."""
    n = len(values)
    if -start <= n and stop <= 2 * n:
        return np.concatenate((values[n + start :], values[:stop], values[: max(stop - n, 0)]))
    return values[np.arange(start, stop) % n]


def moving_mean(values: Floats, width: int, *, wrap: bool = False) -> Floats:
    """Centred mean over `width` entries of the first axis; an even width halves its two ends.

    Past the ends the values are mirrored, or repeated if `wrap`. Sums are built by doubling,
    because a running total would lose small entries that follow huge ones.
    """
    if width <= 1:
        return values
    n, half = len(values), width // 2
    if wrap:
        sums = periodic(values, -half, n + half)
    elif half <= n:
        sums = np.concatenate((values[:half][::-1], values, values[n - half :][::-1]))
    else:
        sums = periodic(np.concatenate((values, values[::-1])), -half, n + half)
    count = len(sums) - width + 1
    parts, covered, size = [], 0, 1
    while size <= width:
        if width & size:
            parts.append(sums[covered : covered + count])
            covered += size
        if 2 * size <= width:
            sums = sums[:-size] + sums[size:]
        size *= 2
    total: Floats = sum(parts[1:], parts[0])
    if width % 2 == 0:
        total, width = total[:-1] + total[1:], 2 * width
    total *= 1 / width
    return total


def group_sums(values: Floats, size: int = CELL) -> Floats:
    """Totals of each `size` consecutive entries of the last axis; the last group may be short."""
    *rows, n = values.shape
    if n % size:
        values = np.concatenate((values, np.zeros((*rows, -n % size), values.dtype)), axis=-1)
    totals = values.reshape(-1, size) @ np.ones(size, values.dtype)
    return np.reshape(totals, (*rows, -1))


def to_cells(values: Floats, step: int) -> Floats:
    """Amounts that stand `step` samples apart, regrouped or shared out into cells."""
    if step < CELL:
        return group_sums(values, CELL // step)
    return np.repeat(values * (CELL / step), step // CELL)


def softmin(costs: Floats, axis: int = 0) -> Floats:
    """Weights proportional to exp(-cost) that sum to 1 along `axis`."""
    # The cap keeps float32 out of its slow subnormal range.
    weights: Floats = np.exp(np.maximum(costs.min(axis, keepdims=True) - costs, -40))
    weights /= weights.sum(axis, keepdims=True)
    return weights


def runs(mask: Mask) -> Integers:
    """The start and the stop of each run of true entries, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def is_whole(values: Floats) -> bool:
    return len(values) > 0 and np.array_equal(values, np.rint(values))


def ranked(values: Floats, rank: int) -> float:
    """The value at index `rank`, were they sorted."""
    return float(np.partition(values, rank)[rank])


def median(values: Floats) -> float:
    """The upper median, without the import time and NaN checks of `numpy.median`."""
    return ranked(values, len(values) // 2)
