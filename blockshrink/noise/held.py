"""Held readings: a slow sensor whose value is repeated until its next reading."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked
from blockshrink.noise.model import Excerpt
from blockshrink.noise.rounding import rounding_step

FEWEST_READINGS = 32
LONGEST_HOLD = 64
"""A value that stays longer than this many samples is a level of the signal."""
FEWEST_REPEATS = 0.2
"""With a smaller share of repeated samples, holding makes little difference."""
REGULAR = 0.5
"""At least this share of the samples lies in runs of one reading; others span equal readings."""
COMMONEST = 0.3
"""Repeats that are all of one value, such as zero, are rests of the signal."""


class Readings(NamedTuple):
    """An excerpt with one sample for each reading, and the samples for which each was held."""

    excerpt: Excerpt
    hold: float


def readings_of(excerpt: Excerpt) -> Readings:
    period = hold_period(excerpt.values)
    if period == 1:
        return Readings(excerpt, hold=1.0)
    starts = reading_starts(excerpt.values, period)
    uncertainties = None if excerpt.uncertainties is None else excerpt.uncertainties[starts]
    # The sensor keeps its own even clock, whatever the times of the rows that repeat it.
    readings = Excerpt(excerpt.values[starts], np.arange(len(starts)), None, uncertainties)
    return Readings(readings, hold=period)


def hold_period(values: Floats) -> float:
    """The mean number of samples for which each reading is held; 1 if readings are not held."""
    changes = values[1:] != values[:-1]
    readings = int(np.count_nonzero(changes))
    if readings < FEWEST_READINGS or readings > (1 - FEWEST_REPEATS) * len(values):
        return 1.0
    starts = np.flatnonzero(changes) + 1
    lengths, levels = np.diff(starts), values[starts[:-1]]
    shortest = int(ranked(lengths, len(lengths) // 20))
    # A clock that is not a multiple of the rows' holds each reading for one of two lengths.
    single = (lengths >= shortest) & (lengths <= shortest + 1)
    if shortest > LONGEST_HOLD or lengths[single].sum() < REGULAR * lengths.sum():
        return 1.0
    repeated = levels[lengths > 1]
    if (
        np.unique_counts(repeated).counts.max(initial=0) > COMMONEST * len(repeated)
        and shortest == 1
    ):
        return 1.0
    return (
        1.0
        if _is_rounding(levels, rounding_step(values), shortest)
        else float(lengths[single].mean())
    )


def reading_starts(values: Floats, period: float) -> Integers:
    """The first index of each reading. A run that lasts several periods holds equal readings."""
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    starts = np.flatnonzero(np.append(True, ~same))
    lengths = np.diff(starts, append=len(values))
    counts = np.rint(lengths / period).astype(int).clip(1)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(
        np.repeat(starts, counts) + within * np.repeat(lengths, counts) // np.repeat(counts, counts)
    )


def _is_rounding(levels: Floats, step: float, shortest: int) -> bool:
    """Coarse rounding repeats values too: by chance, or all the way up a slow slope."""
    moves = np.diff(levels)
    small = np.abs(moves) < 1.5 * step
    if shortest == 1:
        return bool(small.mean() > FEWEST_REPEATS)
    return bool(np.mean(small[1:] & ((moves[1:] > 0) == (moves[:-1] > 0))) > REGULAR)
