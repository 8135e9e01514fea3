"""Find the columns that could be a table's axis, the likeliest first, each with its unit."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, is_whole
from blockshrink.bases.clock import has_equal_steps
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import dates, names
from blockshrink.roles.columns import NUMBERS, Column
from blockshrink.roles.evidence import MOSTLY, Trend, follows_rows, judged, trend
from blockshrink.roles.names import Claim, seconds_in, split_unit
from blockshrink.signals import Axis

DAY_NUMBERS = ((30_000, 70_000), (693_000, 770_000), (2.4e6, 2.5e6))
"""Spreadsheet dates and modified Julian days; MATLAB's; Julian days. They may be no seconds."""
MOST_JITTER = 0.03
"""An unnamed first column may be an axis with this share of backward steps, or of its range."""
Parts = dict[str, Column]
"""The column for each part, such as "year" or "day of year"."""
PART_RANGES = {
    "year": dates.YEARS,
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 60),
    "second": (0, 61),
}
DAYS_OF_YEAR = (1, 366)
COARSER = {
    "month": "year",
    "day": "month",
    "day of year": "year",
    "minute": "hour",
    "second": "minute",
}
"""The part beside which a short name stands for the next finer one."""


class Rank(IntEnum):
    """The evidence for an axis, from weak to strong."""

    MONOTONE = 0
    ROW_COUNT = 1
    FITTING_NAME = 2
    EVEN_STEPS = 3
    AXIS_NAME = 4
    TIME = 5
    GIVEN = 6


class PossibleAxis(NamedTuple):
    """An `axis` made from `columns`. Its positions are in the order of the file, and may be NaN.

    If `shuffled`, the rows are in no order along it. If `coarse`, equal positions are not
    repeats: the rest of the date is in some column that was not understood.
    """

    axis: Axis
    columns: tuple[Column, ...]
    rank: Rank
    trend: Trend
    shuffled: bool = False
    coarse: bool = False

    @property
    def positions(self) -> Floats:
        return self.axis.positions[:]

    @property
    def is_reading(self) -> bool:
        """Whether the user has made an axis of a measurement, such as a cell's voltage."""
        is_clock = self.axis.seconds or self.columns[0].claim == Claim.TIME
        return self.rank == Rank.GIVEN and not (is_clock or self.trend.is_ramp)


def find_axes(columns: list[Column]) -> list[PossibleAxis]:
    """Among those of one rank, one that never goes back wins, then the finest, then the first.

    Of two clocks that tie, the more precise comes first.
    """
    numeric = [column for column in columns if column.holds == NUMBERS]
    found = [*_from_stamps(columns), *_from_parts(numeric)]
    used = {column for each in found for column in each.columns}
    firsts = [*numeric[:1], *[each for each in numeric if not _numbers_rows(each)][:1]]
    for column in numeric:
        if column not in used and (possible := _from_numbers(column, column in firsts)):
            found.append(possible)

    def merit(each: PossibleAxis) -> tuple[bool, Rank, bool, float]:
        is_own = each.rank == Rank.TIME or not _numbers_rows(each.columns[0])
        return is_own, each.rank, each.trend.onward == 1, round(each.trend.moving, 1)

    ranked = sorted((each for each in found if each.trend.moving), key=merit, reverse=True)
    clocks = [each for each in ranked if merit(each) == merit(ranked[0])]
    if len(clocks) > 1 and clocks[0].rank == Rank.TIME and not all(map(_is_even, clocks)):
        ranked[: len(clocks)] = sorted(clocks, key=_imprecision)
    return ranked


def _is_even(clock: PossibleAxis) -> bool:
    return has_equal_steps(judged(clock.positions))


def _imprecision(clock: PossibleAxis) -> int:
    """How far a clock strays, in hundredths of its step. Rounding and late stamps both add to it.

    A date in whole seconds can look even, although it hides what its rounding took.
    """
    steps = np.abs(np.diff(judged(clock.positions)))
    scatter = float(np.mean(np.abs(np.diff(steps, append=steps[0]))))
    if clock.axis.is_date and is_whole(steps):
        scatter = max(scatter, 1 / 3)
    return round(100 * scatter / float(steps.mean()))


def given_axis(column: Column) -> PossibleAxis:
    """The axis in a column that the user has named."""
    if column.stamps:
        return next(_from_stamps([column]))._replace(rank=Rank.GIVEN)
    return _in_time(_numeric_axis(column), (column,))._replace(rank=Rank.GIVEN)


def timed(possible: PossibleAxis, interval: float) -> PossibleAxis:
    """The axis in seconds, if it only counts samples that are `interval` seconds apart."""
    column, rank = possible.columns[0], possible.rank
    counts = column.whole and possible.trend.is_ramp and rank in (Rank.ROW_COUNT, Rank.FITTING_NAME)
    if not (counts or (_numbers_rows(column) and rank != Rank.TIME)):
        return possible
    axis = in_seconds("time", interval * possible.positions)
    return possible._replace(axis=axis, rank=Rank.EVEN_STEPS)


def _numbers_rows(column: Column) -> bool:
    """Whether it is an index of whole numbers with no name, as is left after dropping rows."""
    return column.is_index and column.whole and not column.name


def in_seconds(name: str, seconds: Floats) -> Axis:
    return Axis(f"{split_unit(name)[0]} (s)", seconds, unit="s", seconds=1.0)


def _as_dates(name: str, seconds: Floats) -> Axis:
    return Axis(name, seconds, unit="s", seconds=1.0, is_date=True)


def _in_time(axis: Axis, columns: tuple[Column, ...], coarse: bool = False) -> PossibleAxis:
    head = judged(axis.positions[:])
    moves = trend(head)
    shuffled = not (moves.sweeps or follows_rows(head))
    return PossibleAxis(axis, columns, Rank.TIME, moves, shuffled, coarse)


def _from_stamps(columns: list[Column]) -> Iterator[PossibleAxis]:
    """One for each column of dates or times. A date takes the time of day from its neighbour."""
    stamps = {column: column.stamps for column in columns if column.stamps}
    clocks = [column for column, found in stamps.items() if found.days is None]
    for column, found in stamps.items():
        if found.days is None:
            continue
        used: tuple[Column, ...] = (column,)
        if found.clock is None or not np.nan_to_num(found.clock).any():
            near = [each for each in clocks if abs(each.number - column.number) == 1]
            if near:
                clocks.remove(near[-1])
                found, used = found._replace(clock=stamps[near[-1]].clock), (column, near[-1])
            elif "hour" in (parts := _named_parts(columns)):
                found = found._replace(clock=_clock_from(parts))
                used = (column, *parts.values())
        yield _in_time(_as_dates(column.label, found.seconds()), used)
    for column in clocks:
        axis = in_seconds(column.label, stamps[column].seconds())
        if not stamps[column].clock_is_sure:
            axis = Axis(column.label, axis.positions)
        yield _in_time(axis, (column,))


def _from_numbers(column: Column, is_first: bool) -> PossibleAxis | None:
    moves, claim = column.trend, column.claim
    begins_late = np.isnan(column.numbers[: len(column.numbers) // 2 + 1]).all()
    if not moves.moving or begins_late:
        return None
    if claim == Claim.TIME:
        possible = _in_time(_numeric_axis(column), (column,))
        return possible if names.is_only_an_axis(column.name) or not possible.shuffled else None

    rank = _rank(column, is_first)
    if rank is not None:
        axis = _numeric_axis(column)
        if axis.seconds and axis.positions is not column.numbers:  # it was decoded as a time
            return _in_time(axis, (column,))
        return PossibleAxis(axis, (column,), rank, moves)
    if claim and names.is_only_an_axis(column.name):
        rank = Rank.AXIS_NAME if claim == Claim.AXIS else Rank.FITTING_NAME
    elif is_first and (column.is_index or trend(np.sort(column.head)).is_ramp):
        rank = Rank.MONOTONE
    else:
        return None
    return PossibleAxis(_numeric_axis(column), (column,), rank, moves, shuffled=True)


def _rank(column: Column, is_first: bool) -> Rank | None:
    """The evidence that a column is an axis along which the rows are in order, if there is any."""
    moves, claim = column.trend, column.claim
    if claim == Claim.AXIS and (moves.onward >= MOSTLY or moves.sweeps):
        return Rank.AXIS_NAME
    # Only the first column may rest between its steps, as it does in a long table.
    steps = moves.moving * len(column.head)
    if moves.moving < MOSTLY and not (is_first and steps >= SHORTEST):
        return None
    if moves.sweeps and moves.even >= MOSTLY:
        counts = column.whole and abs(np.diff(column.head)).min(initial=2) <= 1
        if not counts:
            return Rank.EVEN_STEPS
        if claim:
            return Rank.FITTING_NAME
        # A count that keeps starting again, as that of packets does, has only wrapped around.
        return Rank.ROW_COUNT if moves.onward == 1 else None
    if claim and moves.onward >= MOSTLY:
        return Rank.FITTING_NAME
    monotone = moves.onward == 1 or (is_first and _is_jittery_axis(column))
    return Rank.MONOTONE if monotone and not names.is_identifier(column.name) else None


def _is_jittery_axis(column: Column) -> bool:
    """Whether it seldom steps back, or never strays far from a straight line."""
    head = column.head
    if column.trend.onward >= 1 - MOST_JITTER:
        return True
    line = np.linspace(head[0], head[-1], len(head))
    return bool(np.abs(head - line).mean() < MOST_JITTER * abs(head[-1] - head[0]) / 2)


def _numeric_axis(column: Column) -> Axis:
    """The numbers with their unit. What the name says outranks what they look like."""
    label, values, is_time = column.label, column.numbers, column.claim == Claim.TIME
    unit = column.unit or split_unit(column.name)[1]
    if not unit and (is_time or seconds_in(column.name)):
        unit = _unit_among_words(column.name)
    if column.whole and (is_time or not column.claim) and not unit:
        if (seconds := dates.packed_dates(values)) is not None:
            return _as_dates(label, seconds)
        if column.trend.even < 1 and (seconds := dates.packed_clock(values)) is not None:
            return in_seconds(label, seconds)

    may_be_unix = is_time or not (column.claim or unit or names.is_identifier(column.name))
    if may_be_unix and (length := dates.unix_unit(column.head, seconds_in(unit))):
        axis = _as_dates(split_unit(label)[0], values / round(1 / length))
        return axis._replace(is_unit_guessed=length == 1 and not unit)
    if is_time and not unit:
        guess = _guessed_unit(column)
        return Axis(label, values, guess, seconds_in(guess), is_unit_guessed=True)
    name = f"{label} ({column.unit})" if column.unit else label
    return Axis(name, values, unit, seconds_in(unit))


def _unit_among_words(name: str) -> str:
    """Such as `ms` for `millis`."""
    for word in names.words(name).split():
        if length := seconds_in(word):
            short = {1.0: "s", 1e-3: "ms", 1e-6: "us", dates.HOUR: "h", dates.DAY: "d"}
            return short.get(length, word)
    return ""


def _guessed_unit(column: Column) -> str:
    """Seconds, unless the numbers or the name speak of days, years, steps or a device's ticks."""
    said, low, high = names.words(column.name), column.head.min(), column.head.max()
    if any(start <= low <= high <= stop for start, stop in DAY_NUMBERS):
        return "d" if "date" in said else ""
    is_year = dates.YEARS[0] <= low <= high <= dates.YEARS[1]
    is_count = names.date_parts(column.name) or any(w in said for w in ("point", "step", "index"))
    is_ticks = column.whole and ("stamp" in said or said.endswith("ts") or low > DAY_NUMBERS[-1][1])
    return "" if is_year or is_count or is_ticks or "date" in said else "s"


def _from_parts(numeric: list[Column]) -> Iterator[PossibleAxis]:
    """The axis made of a year, a month and so on, each in a column of its own."""
    parts = _named_parts(numeric) or _unnamed_parts(numeric)
    if len(parts) < 2:
        return
    if "year" in parts and ("month" in parts or "day of year" in parts):
        axis = _as_dates("date", _seconds_from(parts))
    elif "hour" in parts:
        day = parts.get("day of year") or parts.get("day")
        days = day.values if day and "month" not in parts else None
        axis = in_seconds("time", dates.Stamps(days, _clock_from(parts)).seconds())
    else:
        return
    yield _in_time(axis, tuple(parts.values()), coarse=True)


def is_date_part(column: Column, columns: list[Column]) -> bool:
    """Whether its name means a part of a date. A short name does so only beside other parts."""
    if names.spells_out_date_part(column.name):
        return True
    beside = {
        part for each in columns if each is not column for part in names.date_parts(each.name)
    }
    return any(
        COARSER.get(part) in beside and part not in _spelled_out(columns)
        for part in names.date_parts(column.name)
    )


def _named_parts(columns: list[Column]) -> Parts:
    """Those whose names and ranges fit. A minute needs its hour, since `min` is also a minimum."""
    parts: Parts = {}
    spelled = _spelled_out(columns)
    for column in columns:
        for part in names.date_parts(column.name):
            coarser = COARSER[part] if part in ("minute", "second") else None
            is_new = part not in parts and part != "other" and (not coarser or coarser in parts)
            if is_new and spelled.get(part, column) is column and _fits(column, part):
                parts[part] = column
                break
    day, hour = parts.get("day"), parts.get("hour")
    if day and hour and "day" not in spelled and day.trend.moving > hour.trend.moving:
        del parts["day"]  # it changes within the hour, as the `tag` of a sensor does
    return parts


def _unnamed_parts(numeric: list[Column]) -> Parts:
    """A year and as many of the columns after it as it takes to tell all rows apart."""
    for start, year in enumerate(numeric[:2]):  # a station's number may come first
        parts: Parts = {}
        for part, column in zip(PART_RANGES, numeric[start:-1], strict=False):
            if year.name or not _fits(column, part):
                break
            parts[part] = column
            if len(parts) > 1 and trend(judged(_seconds_from(parts))).moving == 1:
                return parts
    return {}


def _fits(column: Column, part: str) -> bool:
    low, high = PART_RANGES.get(part, DAYS_OF_YEAR)
    if column.holds != NUMBERS or not len(column.head):
        return False
    low = 0 if part == "year" and column.name else low  # under its name, it may have two digits
    whole = column.whole or part == "second"
    return bool(whole and low <= column.head.min() and column.head.max() <= high)


def _spelled_out(columns: list[Column]) -> Parts:
    """The first column to name each part in full. No short name stands for that part then."""
    named = (each for each in reversed(columns) if names.spells_out_date_part(each.name))
    return {part: column for column in named for part in names.date_parts(column.name)}


def _seconds_from(parts: Parts) -> Floats:
    """Seconds since 1970, from a year, a month or a day of the year, and any finer parts."""
    year = parts["year"].values
    first = np.ones(len(year))
    if "day of year" in parts:
        days = dates.days_since_1970(year, first, first) + parts["day of year"].values - 1
    else:
        day = parts["day"].values if "day" in parts else first
        days = dates.days_since_1970(year, parts["month"].values, day)
    return dates.Stamps(days, _clock_from(parts)).seconds()


def _clock_from(parts: Parts) -> Floats | None:
    """Seconds since midnight. None if there is no time of day."""
    worths = {"hour": dates.HOUR, "minute": dates.MINUTE, "second": 1.0}
    terms = [worth * parts[part].values for part, worth in worths.items() if part in parts]
    return np.sum(terms, axis=0) if terms else None
