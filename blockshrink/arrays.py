"""Array types, and the few array operations that every layer shares."""

from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# Precision follows the data (float32 where that is enough), so the dtype is left open.
Floats = NDArray[Any]
Integers = NDArray[Any]
Mask = NDArray[np.bool_]

GOLDEN = (5**0.5 - 1) / 2
"""The golden ratio less 1. Its multiples, modulo 1, spread evenly and never fall into a period."""
NORMAL_MAD, SQUARE_MEDIAN = 0.6745, 0.455
"""The median size of a standard normal value, and of its square."""
EXTREME = 1e280
"""Sums of larger values would overflow, and ratios of values below its inverse underflow."""
CELL = 16
"""Samples per cell. Risk is located in time, and blending weights vary, at this resolution."""


class Samples(Protocol):
    """A signal that can be read a slice at a time: an array, or a channel of a file."""

    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> Floats: ...


def round_up(value: int, multiple: int) -> int:
    """The smallest multiple of `multiple` that is at least `value`."""
    return -(-value // multiple) * multiple


def cell_count(length: int) -> int:
    """How many cells cover `length` samples; the last may be short."""
    return -(-length // CELL)


def periodic(values: Floats, start: int, stop: int, axis: int = 0) -> Floats:
    """Entries `start` to `stop` of `values` repeated without end along `axis`, for `start <= 0`."""
    n = values.shape[axis]
    if -start > n or stop > 2 * n:
        return np.asarray(values.take(np.arange(start, stop) % n, axis))
    before = (slice(None),) * (axis % values.ndim)
    parts = slice(n + start, n), slice(stop), slice(max(stop - n, 0))
    return np.concatenate([values[(*before, part)] for part in parts], axis)


def zero_padded(values: Floats, before: int, after: int) -> Floats:
    """`values` between zeros, along the last axis. On small arrays `numpy.pad` is far slower."""
    *rows, n = values.shape
    padded = np.zeros((*rows, before + n + after), values.dtype)
    padded[..., before : before + n] = values
    return padded


def sliding_windows(values: Floats, size: int, hop: int = 1) -> Floats:
    """A view, shaped (..., windows, size), of each whole window that starts at a multiple of `hop`.

    This is NumPy's `sliding_window_view` along the last axis, without its overhead per call.
    """
    values = np.ascontiguousarray(values)
    shape = (*values.shape[:-1], (values.shape[-1] - size) // hop + 1, size)
    strides = (*values.strides[:-1], hop * values.itemsize, values.itemsize)
    return np.ndarray(shape, values.dtype, values, strides=strides)


def windows_at(values: Floats, starts: Integers, size: int) -> Floats:
    """Copies of the `size` entries from each of `starts` on, in the flattened `values`.

    Each window is taken as one item, which is far faster than as a row of items.
    """
    flat, width = values.ravel(), size * values.itemsize
    items = np.ndarray(len(flat) - size + 1, f"V{width}", flat, strides=flat.itemsize)
    return items[starts].view(flat.dtype).reshape(*starts.shape, size)


def moving_mean(values: Floats, width: int, *, wrap: bool = False, axis: int = 0) -> Floats:
    """Centred mean over `width` entries of `axis`.

    An even width takes one entry more, and gives the two outermost half the weight. Past the ends
    the values are mirrored, or repeated if `wrap`. Sums are built by doubling, because a running
    total would lose small entries that follow huge ones.
    """
    if width <= 1:
        return values
    n, half = values.shape[axis], width // 2
    if wrap or half > n:
        cycle = values if wrap else np.concatenate((values, np.flip(values, axis)), axis)
        sums = periodic(cycle, -half, n + half, axis).swapaxes(0, axis)
    else:
        values = values.swapaxes(0, axis)
        sums = np.concatenate((values[:half][::-1], values, values[n - half :][::-1]))

    # At each turn `sums` holds the totals of `size` neighbours. The binary digits of `width` tell
    # which of these sizes make it up.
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
    return total.swapaxes(0, axis)


def group_sums(values: Floats, size: int = CELL) -> Floats:
    """Totals of each `size` consecutive entries of the last axis; the last group may be short."""
    *rows, n = values.shape
    if n % size:
        values = zero_padded(values, 0, -n % size)
    totals: Floats = values.reshape(-1, size) @ np.ones(size, values.dtype)
    return totals.reshape(*rows, -1)


def to_cells(values: Floats, step: int) -> Floats:
    """Amounts that stand `step` samples apart on the last axis, summed or shared out into cells."""
    if step < CELL:
        return group_sums(values, CELL // step)
    return (values * (CELL / step)).repeat(step // CELL, axis=-1)


def softmin(costs: Floats, axis: int = 0) -> Floats:
    """Weights proportional to exp(-cost) that sum to 1 along `axis`."""
    # The lower limit keeps float32 out of its slow subnormal range.
    weights: Floats = np.exp((costs.min(axis, keepdims=True) - costs).clip(-40, 0))
    weights /= weights.sum(axis, keepdims=True)
    return weights


def runs(mask: Mask) -> Integers:
    """The start and the stop of each run of true entries, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def is_whole(values: Floats) -> bool:
    """Whether there are values, and all of them are whole numbers."""
    return len(values) > 0 and np.array_equal(values, np.rint(values))


def ranked(values: Floats, rank: int) -> float:
    """The value that would stand at index `rank` if the values were sorted."""
    return float(np.partition(values, rank)[rank])


def median(values: Floats) -> float:
    """The upper median, without the import time and NaN checks of `numpy.median`."""
    return ranked(values, len(values) // 2)


def bridged(values: Floats) -> Floats:
    """The values less their mean, with straight lines across what is missing."""
    present = np.flatnonzero(np.isfinite(values))
    if not len(present):
        return np.zeros(len(values))
    centred = values[present] - values[present].mean()
    return np.asarray(np.interp(np.arange(len(values)), present, centred))


def root_mean_square(values: Floats) -> float:
    """Of values that are not all zero. Dividing by the largest keeps the squares in range."""
    largest = float(np.abs(values).max())
    scaled = values / largest
    return largest * float(np.sqrt(scaled @ scaled / len(scaled)))


def in_order_of_appearance(values: Floats) -> tuple[Integers, Integers]:
    """Number the distinct values as they first appear: each value's number, each number's index."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes], np.sort(firsts)


def positions_by_key(keys: Integers) -> list[Integers]:
    """For each distinct key, from the least on, the positions that hold it. No key is negative."""
    if keys.max() >= 2**16:  # NumPy sorts in linear time only up to 16 bits
        ordered = np.sort(keys)
        keys = np.searchsorted(ordered[1:][ordered[1:] != ordered[:-1]], keys, "right")
    keys = keys.astype(np.min_scalar_type(keys.max()))
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)]
    return [order[start:stop] for start, stop in pairwise(edges)]
