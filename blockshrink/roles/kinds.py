"""Tell a measurement from other kinds of numbers, by a column's name and by its values."""

import math

import numpy as np

from blockshrink.arrays import Floats, is_whole, median, ranked
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import has_order
from blockshrink.roles import names
from blockshrink.roles.columns import Column
from blockshrink.roles.evidence import JUDGED, MOSTLY, STEP_TOLERANCE, count_distinct, trend
from blockshrink.roles.names import Claim

AXIS, KEY, CONSTANT = "an axis", "a key", "constant"
COUNTER, IDENTIFIER = "a counter or part of a date", "an identifier"
FLAG, SETTING = "a flag", "a setting"
CODE = "a code or a tally"
CONFIDENCE_LIMIT = "a confidence interval"
QUALITY = "a rating or a bound of another column"
FEW_LEVELS = 12
"""A setting or a code has at most this many values. A rounded measurement has more."""
SMALL = 64
"""Codes and tallies are whole numbers up to this size."""
SHORTEST_HOLD = 4
"""A setting stays for at least this many rows, while a rounded measurement flickers."""
CLIMBS = 2 / 3
"""An abbreviation such as `hr` or `mm` is part of a date only if this share of its steps rise."""
STRAY_DIPS = 0.02
"""A clock steps back a little in at most this share of its steps, where rows are out of place."""
RESTART = 10
"""A clock that starts again goes back by at least this many of its usual steps."""
MOST_SYMBOLS = 8
"""A logic line or a code that changes from row to row has at most this many levels."""
COMMON_LEVEL = 0.6
"""Its outermost levels have this share of the mean frequency. Those of noise are rarer."""
UNEVEN = 1.5
"""Or else the gaps between its common levels differ by this factor, unlike a converter's."""
SKIPS = 0.2
"""It skips a level in this share of its changes. At random, three levels do so in a third."""
FLAT, FEWEST_FOR_SHAPE = 0.42, 64
"""The middle half of this many values spans 0.5 of their range if uniform, and 0.3 if normal."""
SCATTERED = 100
"""A third of the gaps between codes are this many times as wide as the narrowest."""
EXACTLY, ROUNDED_STEPS = 1e-4, 3
"""To within this share, the steps of a computed ramp change by only this many amounts."""
IN_STEP = 0.999
"""The correlation between the steps of two axes."""


def may_be_measured(column: Column) -> bool:
    """A first impression, from the name and from the order of the file."""
    by_name = _named_role(column) or names.is_bare_uncertainty(column.name) or _rates(column)
    counts = column.trend.is_ramp or (column.whole and column.trend.onward == 1)
    return column.trend.moving > 0 and not (by_name or counts or column.claim == Claim.TIME)


def certain_role(column: Column, values: Floats) -> str:
    """Why the column is no measurement, or "". `values` are its first ones in the axis's order."""
    if len(values) > 1 and values.min() == values.max():
        return CONSTANT
    if role := _named_role(column):
        return role
    moves = column.trend if values is column.head else trend(values)
    is_ramp = moves.is_ramp or column.trend.is_ramp
    if is_ramp and (not column.name or is_exact(values) or is_exact(column.head)):
        return COUNTER if column.whole else AXIS
    if column.claim >= Claim.AXIS and moves.onward == 1:
        return AXIS
    if len(values) < SHORTEST:
        return ""
    if moves.onward > 1 / 2 and _cycles(values):
        return COUNTER
    if column.whole and moves.moving < 1 / 2 and _are_codes(values):
        return CODE
    return discrete_role(values)


def likely_role(column: Column, values: Floats, positions: Floats | None) -> str:
    """A role that holds only as long as some other column is left to be the measurement.

    `values` are the column's first ones in the axis's order. `positions` are those of the axis in
    the order of the file.
    """
    if positions is not None and _keeps_step(column, positions):
        return AXIS
    if _rates(column):
        return QUALITY
    if column.whole and only_advances(column):
        return COUNTER
    is_clock = column.claim == Claim.TIME or (not column.name and column.trend.moving >= MOSTLY)
    if is_clock and only_advances(column):
        return AXIS
    if names.is_counts(f"{column.name} {column.unit}"):
        return ""
    if _is_small(column.head):
        return CODE
    return IDENTIFIER if column.whole and _are_labels(values) else ""


def _rates(column: Column) -> bool:
    rates = (names.is_quality(name, column.unit) for name in (column.name, *column.other_names))
    return any(rates) or any(map(names.is_bare_uncertainty, column.other_names))


def _keeps_step(column: Column, positions: Floats) -> bool:
    """Whether it is a second clock: as fast as the axis, or as uneven, in some unit of its own."""
    ours, theirs = np.diff(column.values[:JUDGED]), np.diff(positions[:JUDGED])
    present = np.isfinite(ours + theirs)
    ours, theirs = ours[present], theirs[present]
    if len(ours) < SHORTEST or column.trend.onward < CLIMBS:
        return False
    is_straight = np.corrcoef(ours.cumsum(), theirs.cumsum())[0, 1] > IN_STEP
    thousands = np.log(ours.sum() / theirs.sum()) / math.log(1000)
    if is_straight and abs(1000 ** (thousands - np.rint(thousands)) - 1) < STEP_TOLERANCE:
        return True
    is_uneven = column.trend.onward == 1 and np.std(theirs) > EXACTLY * np.abs(theirs).mean()
    return bool(is_uneven and abs(np.corrcoef(ours, theirs)[0, 1]) > IN_STEP)


def only_advances(column: Column) -> bool:
    """Whether it never goes back, other than to start again."""
    if column.trend.onward in (0, 1):
        return column.trend.onward == 1
    steps = np.diff(column.head)
    rises, falls = steps[steps > 0], steps < 0
    if column.trend.onward < CLIMBS or len(rises) < np.count_nonzero(falls):
        return False
    is_far = -steps[falls] > min(RESTART * median(rises), np.ptp(column.head) / 2)
    is_at_start = column.head[1:][falls] <= column.head.min() + median(rises)
    return bool(is_far.any() and np.all(is_far | is_at_start))


def _named_role(column: Column) -> str:
    name = column.name
    if names.is_time(name) or column.is_index:
        return AXIS
    if names.is_set_point(name):
        return SETTING
    if names.is_confidence_limit(name):
        return CONFIDENCE_LIMIT
    spelled_out = column.whole and names.spells_out_date_part(name)
    if spelled_out or (names.date_parts(name) and _runs_like_a_clock(column)):
        return COUNTER
    if not column.whole:
        return ""
    if names.is_identifier(name):
        return IDENTIFIER
    if names.is_tally(name):
        return CODE
    return FLAG if names.is_state(name) else ""


def _runs_like_a_clock(column: Column) -> bool:
    """Whether it goes one way, and back only to start again. A rising measurement also dips."""
    if column.trend.onward < CLIMBS:
        return False
    steps = np.diff(column.head)
    backward = min(steps[steps < 0], steps[steps > 0], key=len)
    dips = np.count_nonzero(np.abs(backward) <= np.ptp(column.head) / 2)
    return bool(dips <= STRAY_DIPS * np.count_nonzero(steps))


def discrete_role(values: Floats) -> str:
    """FLAG, CODE or SETTING for values that are switched between exact levels, or else ""."""
    if len(values) < SHORTEST:
        return ""
    low, high = values.min(), values.max()
    if low < high and not np.any((values > low) & (values < high)):
        return FLAG
    return _held_role(values) or (CODE if _are_symbols(values) else "")


def _held_role(values: Floats) -> str:
    """SETTING or FLAG for levels that are each held for many rows, or else ""."""
    changes = np.flatnonzero(values[1:] != values[:-1])
    if not 0 < len(changes) <= len(values) / 2:
        return ""
    holds = np.diff(changes, prepend=-1, append=len(values) - 1)
    inner = holds[1:-1] if len(holds) > 2 else holds
    if ranked(inner, len(inner) // 10) >= SHORTEST_HOLD and count_distinct(values) <= FEW_LEVELS:
        return SETTING
    # A slow curve that was rounded also holds still, but it moves by one level at a time. A slow
    # sensor in a fast log holds each reading for the same few rows, and rain rests only at zero.
    rests = holds[holds >= SHORTEST_HOLD]
    if rests.sum() >= CLIMBS * len(values) and trend(values).even < 1 / 2:
        levels = values[np.cumsum(holds)[holds >= SHORTEST_HOLD] - 1]
        usual, leaps = median(rests), np.abs(np.diff(levels, prepend=levels[0]))
        is_steady = np.mean(np.abs(rests - usual) <= 1) >= CLIMBS
        leaps_far = median(leaps) > STEP_TOLERANCE * np.ptp(values)
        if count_distinct(levels) > 2 and (usual >= SHORTEST or (leaps_far and not is_steady)):
            return SETTING
    seldom = len(changes) <= len(values) / SHORTEST
    return FLAG if seldom and _is_small(values) else ""


def _are_symbols(values: Floats) -> bool:
    """Whether they leap among a few exact levels, unlike the last digit of a converter.

    That digit flickers over a small part of the reading, and seldom reaches its outermost levels.
    As it follows a slow curve it may use all levels alike, but moves to a neighbouring one.
    """
    if count_distinct(values[: SHORTEST * MOST_SYMBOLS]) > MOST_SYMBOLS:  # a quick look first
        return False
    levels, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not 2 < len(levels) <= min(MOST_SYMBOLS, len(values) / MOST_SYMBOLS):
        return False
    moves = np.abs(np.diff(ranks))
    skips = np.count_nonzero(moves > 1) >= SKIPS * np.count_nonzero(moves)
    is_flat = min(counts[0], counts[-1]) >= COMMON_LEVEL * counts.mean()
    is_wide = levels[-1] / 2 - levels[0] / 2 >= (1 - MOSTLY) * np.abs(levels).max()
    gaps = np.diff(levels)
    is_off_grid = gaps.max() > UNEVEN * gaps.min() and counts.min() >= len(values) / SHORTEST
    return bool(skips and is_wide and (is_flat or is_off_grid))


def _are_labels(values: Floats) -> bool:
    """Whether whole numbers are spread evenly and widely, in no order. Noise has a bell shape."""
    if len(values) < FEWEST_FOR_SHAPE or count_distinct(values) <= FEW_LEVELS:
        return False
    low, first_quartile, third_quartile, high = np.percentile(values, [0, 25, 75, 100])
    is_flat = third_quartile - first_quartile >= FLAT * (high - low)
    return bool(is_flat and 0 <= low <= high / 2 and not has_order(values))


def _is_small(values: Floats) -> bool:
    small = len(values) >= SHORTEST and values.min() >= -1 and values.max() <= SMALL
    return bool(small and is_whole(values) and count_distinct(values) <= FEW_LEVELS)


def is_exact(ramp: Floats) -> bool:
    """Whether its steps change smoothly or by rounding, unlike those of a steady heating."""
    steps = np.diff(ramp)
    changes = np.rint(np.abs(np.diff(steps)) / (EXACTLY * median(np.abs(steps))))
    commonest = np.sort(np.unique(changes, return_counts=True)[1])[::-1]
    return bool(commonest[:ROUNDED_STEPS].sum() >= MOSTLY * len(changes))


def _are_codes(values: Floats) -> bool:
    """Whether few whole numbers are scattered too widely to be the levels of any converter."""
    gaps = np.diff(np.sort(values))
    gaps = gaps[gaps > 0]
    few = len(gaps) <= len(values) / SHORTEST
    return few and ranked(gaps, 2 * len(gaps) // 3) >= SCATTERED * gaps.min()


def _cycles(values: Floats) -> bool:
    """Whether they climb in a few kinds of steps and start again, like days or a packet counter."""
    steps = values[1:] - values[:-1]
    rises, falls = steps[steps > 0], -steps[steps < 0]
    if not 0 < 2 * len(falls) <= len(rises):
        return False
    falls_far = np.mean(falls > np.ptp(values) / 2) >= MOSTLY
    kinds = count_distinct(np.rint(rises / (STEP_TOLERANCE * rises.min())))
    return bool(falls_far and kinds <= min(FEW_LEVELS, len(rises) / 2))
