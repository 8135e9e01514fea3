"""Values that noise alone would not give: rounded, constant, exactly recurring or held."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, median, ranked
from blockshrink.noise.model import UNTOLD, DoubtfulNoise, Excerpt, NoiseModel

FEWEST_MOVES = 12
"""Fewer small moves than this may be multiples of a step by chance."""
SMALL = 4.5
"""Moves of up to this many steps are checked, since rounding errors add up in larger ones."""
OFF_GRID = 0.2
"""A move is a multiple of the step if it lies within this share of one, given few digits."""
STRAYS, STRAY_SHARE = 2, 0.1
"""This many small moves may be no multiples, or this share: a stray value makes two of them."""


def rounding_step(values: Floats) -> float:
    """The amount of which the moves between neighbours are multiples; 0 if there is none."""
    sizes = np.abs(values[1:] - values[:-1])
    sizes = sizes[sizes > 0]
    if len(sizes) < FEWEST_MOVES:
        return 0.0
    # The smallest move may come from a stray value, so one a little up the ranks is tried too.
    for rank in (min(max(len(sizes) // 10, STRAYS), FEWEST_MOVES), 0):
        guess = ranked(sizes, rank)
        small = sizes[sizes < SMALL * guess]
        singles = small[np.abs(small / guess - 1) < 0.5]
        if len(singles) == len(small) and len(sizes) == len(values) - 1:  # a ramp that never rests
            break
        step = float(singles.mean())
        misfits = np.abs(small / step - np.maximum(np.rint(small / step), 1))
        strays = np.count_nonzero(misfits >= OFF_GRID)
        if len(small) - strays >= FEWEST_MOVES and strays <= max(STRAYS, STRAY_SHARE * len(small)):
            return step
    return 0.0


def without_stairs(values: Floats, step: float) -> Floats:
    """The values, with a straight ramp through each run that a slow slope passed on its way.

    Where the rounded value changes, the signal is known to lie midway between the two levels. No
    threshold can use that, and an estimate that keeps edges would keep every stair.
    """
    with np.errstate(invalid="ignore"):  # infinities are missing, and count as a large move
        moves = np.rint(np.diff(values) / step)
    starts = np.flatnonzero(moves) + 1
    if len(starts) < FEWEST_MOVES:
        return values
    moves = moves[starts - 1]
    onward = (np.abs(moves[1:]) == 1) & (moves[1:] == moves[:-1])
    # Noise also leads through a level now and then, but seldom through two in a row.
    onward &= np.append(onward[1:], False) | np.append(False, onward[:-1])
    lengths = np.diff(starts)
    slopes = np.repeat(np.where(onward, moves[1:], 0) * step / lengths, lengths)
    if not slopes.any():
        return values
    inner = np.arange(starts[0], starts[-1])
    ramped = values.copy()
    ramped[inner] += slopes * (inner - np.repeat(starts[:-1] + (lengths - 1) / 2, lengths))
    return ramped


# --------------------------------------------------------------------------------------------------
# Runs of one value that hold no noise to measure or remove: digital silence and saturation.


CHANCE_RUN = 32
"""Coarsely rounded noise repeats a value, but not for this many times its usual run."""
RARE_TIES = 0.05
SHORT_RUN = 6
"""Where under `RARE_TIES` of the runs repeat at all, even so short a run is no accident, if it lies
at 0 or at an extreme. Elsewhere, it would stand out as a pulse once its neighbours are denoised."""
COMMON_TIES = 0.2
"""Where this share of the runs repeats, rounding is coarse enough to hold a slow signal still."""


def noisy_samples(values: Floats) -> Mask | None:
    """Which samples are neither missing nor in a constant run; None if that is all of them."""
    present, constant = np.isfinite(values), constant_runs(values)
    if constant is None:
        return None if present.all() else present
    return present & ~constant


def constant_runs(values: Floats) -> Mask | None:
    """Which samples belong to an implausibly long run of one value; None if there are none."""
    changes = values[1:] != values[:-1]
    repeats, reach = np.flatnonzero(~changes), SHORT_RUN - 2
    if not (repeats[reach:] - repeats[:-reach] == reach).any():  # no run is even short
        return None
    ends = np.append(np.flatnonzero(changes), len(changes))
    lengths, levels = np.diff(ends, prepend=-1), values[ends]
    ties = np.mean(lengths[np.isfinite(levels)] > 1) if np.isfinite(levels).any() else 0
    constant = lengths >= CHANCE_RUN * median(lengths)
    if ties < RARE_TIES:
        lowest, highest = np.fmin.reduce(levels), np.fmax.reduce(levels)
        at_a_stop = (levels == 0) | (levels == lowest) | (levels == highest)
        at_a_stop[[0, -1]] = True  # these may be the rest of a long run
        constant |= at_a_stop & (lengths >= SHORT_RUN)
    if constant.any() and ties > COMMON_TIES:
        constant &= ~_are_stairs(levels)
    return np.repeat(constant, lengths) if constant.any() else None


def _are_stairs(levels: Floats) -> Mask:
    """Which runs are entered and left by a single rounding step, and do not lie at an end."""
    finite = np.isfinite(levels)
    moves = np.abs(np.diff(np.where(finite, levels, np.nan), prepend=np.nan, append=np.nan))
    single = moves < 1.5 * rounding_step(levels[finite])
    return np.asarray(single[1:] & single[:-1])


# --------------------------------------------------------------------------------------------------
# Values that recur exactly, where noise would have made them differ.


RARELY = 0.005
"""Noise makes far more than this share of the moves turn back."""
PILED = 3
"""Values pile up at an extreme that occurs over this many times as often as the next value."""
LEAP, OFTEN = 3, 0.02
"""Amounts come in bursts if this share of the samples leap so many deviations from a zero."""


def unless_exact(noise: NoiseModel, values: Floats) -> NoiseModel:
    """The `noise` that was fitted to the `values`, or only a doubt if they show none."""
    if not (sigma := noise.without_margin().sigma):
        return noise
    if _comes_in_bursts(values, sigma):
        return replace(UNTOLD, finding="none that could be told from amounts that are often zero")
    if _never_flickers(values, sigma):
        is_rounding = rounding_step(values) > sigma or _last_digit_exceeds(values, 2 * sigma)
        doubtful = DoubtfulNoise(sigma, "--noise quantized") if is_rounding else None
        return replace(UNTOLD, doubtful=doubtful)
    return noise


def _never_flickers(values: Floats, sigma: float) -> bool:
    """Whether the values never flicker, as they would with noise of `sigma`.

    A staircase and a schedule are like a slow curve that was rounded, but are meant as they stand.
    """
    moves = values[1:] - values[:-1]
    rising = moves[moves != 0] > 0
    turns = rising[1:] != rising[:-1]
    rare, rests = RARELY * len(rising) + 2, 1 - len(rising) / len(moves)
    if rests > 1 / 2:
        return bool(np.count_nonzero(turns[1:] & turns[:-1]) <= rare)
    if np.count_nonzero(turns) > rare:
        return False
    return rests > RARELY or _last_digit_exceeds(values, 2 * sigma)


def _comes_in_bursts(values: Floats, sigma: float) -> bool:
    """Whether the values keep leaping to and from an exact zero, as rain does.

    Their supposed noise of `sigma` is then only the smallest of the amounts.
    """
    if values.min() != 0 or (zeros := pile_at(values, 0)) is None:
        return False
    leaps = np.abs(np.diff(values))[zeros[1:] != zeros[:-1]] > LEAP * sigma
    return bool(np.count_nonzero(leaps) > OFTEN * len(values))


def pile_at(values: Floats, extreme: float) -> Mask | None:
    """Which values equal their `extreme`, if they pile up there; else None."""
    pile = values == extreme
    count = np.count_nonzero(pile)
    if not PILED < count < len(values):
        return None
    distances = np.abs(values[~pile] - extreme)
    return pile if count > PILED * np.count_nonzero(distances == distances.min()) else None


def _last_digit_exceeds(values: Floats, least: float) -> bool:
    """Whether, by the values' significant digits, the largest one's last is coarser than that."""
    sizes = np.abs(values[values != 0])
    powers = np.floor(np.log10(sizes))
    digits = math.floor(powers.max() - math.log10(least))
    scaled = sizes / 10**powers * 10.0**digits
    return bool(np.all(np.abs(scaled - np.rint(scaled)) < 1e-3))


# --------------------------------------------------------------------------------------------------
# Held readings: a slow sensor whose value is repeated until its next reading.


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
