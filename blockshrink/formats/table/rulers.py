"""A ruler is a column, or a few, that could be a table's axis. Find them, the likeliest first."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.formats.document import Axis
from blockshrink.formats.table import names, times
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.columns import DATES, NUMBERS, Column
from blockshrink.formats.table.date_parts import (
    clock_from,
    named_parts,
    seconds_from,
    unnamed_parts,
)
from blockshrink.formats.table.evidence import MOSTLY, SHORTEST, Trend, judged, trend
from blockshrink.formats.table.names import Claim
from blockshrink.formats.table.units import seconds_in, split_unit

DAY_NUMBERS = ((30_000, 70_000), (2.4e6, 2.5e6))
"""Spreadsheet dates and modified Julian days; Julian days. Such times may well be no seconds."""
RECENT = (1e9, 2.2e9)
"""Seconds since 1970, from 2001 to 2039."""
MOST_JITTER = 0.03
"""An unnamed first column may be an axis with this share of backward steps, or of its range."""


class Rank(IntEnum):
    """The evidence for an axis, from weak to strong."""

    MONOTONE = 0
    ROW_COUNT = 1
    FITTING_NAME = 2
    EVEN_STEPS = 3
    AXIS_NAME = 4
    TIME = 5


class Ruler(NamedTuple):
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


def find_rulers(cells: Cells, columns: list[Column]) -> list[Ruler]:
    """Among rulers of one rank, one that never goes back wins, then the finest, then the first."""
    numeric = [column for column in columns if column.holds == NUMBERS]
    rulers = [*_stamp_rulers(cells, columns), *_part_rulers(numeric)]
    parts = {column for ruler in rulers for column in ruler.columns}
    for column in numeric:
        if column not in parts and (ruler := _numeric_ruler(column, column is numeric[0])):
            rulers.append(ruler)

    def merit(ruler: Ruler) -> tuple[Rank, bool, float]:
        return ruler.rank, ruler.trend.onward == 1, round(ruler.trend.moving, 1)

    return sorted((ruler for ruler in rulers if ruler.trend.moving), key=merit, reverse=True)


def _time_ruler(axis: Axis, columns: tuple[Column, ...], coarse: bool = False) -> Ruler:
    head = judged(axis.positions[:])
    moves = trend(head)
    shuffled = not (moves.sweeps or follows_rows(head))
    return Ruler(axis, columns, Rank.TIME, moves, shuffled, coarse)


def follows_rows(positions: Floats) -> bool:
    """Whether positions rise or fall with the row number, whatever their jitter."""
    if len(positions) < 2 or not np.ptp(positions):
        return False
    ranks = np.argsort(np.argsort(positions, kind="stable"))
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= MOSTLY)


def _dates(name: str, seconds: Floats) -> Axis:
    return Axis(name, seconds, unit="s", seconds=1.0, is_date=True)


def _clock(name: str, seconds: Floats) -> Axis:
    return Axis(f"{split_unit(name)[0]} (s)", seconds, unit="s", seconds=1.0)


def _stamp_rulers(cells: Cells, columns: list[Column]) -> Iterator[Ruler]:
    """One for each column of dates or times. A date takes the time of day from its neighbour."""
    stamps = {c: times.read_stamps(cells, c.field.index) for c in columns if c.holds == DATES}
    clocks = [column for column, found in stamps.items() if found.days is None]
    for column, found in stamps.items():
        if found.days is None:
            continue
        used: tuple[Column, ...] = (column,)
        if found.clock is None or not np.nan_to_num(found.clock).any():
            near = [each for each in clocks if abs(each.field.number - column.field.number) == 1]
            if near:
                clocks.remove(near[-1])
                found, used = found._replace(clock=stamps[near[-1]].clock), (column, near[-1])
            elif "hour" in (parts := named_parts(columns)):
                found = found._replace(clock=clock_from(parts))
                used = (column, *parts.values())
        yield _time_ruler(_dates(column.field.label, found.seconds()), used)
    for column in clocks:
        axis = _clock(column.field.label, stamps[column].seconds())
        if not stamps[column].clock_is_sure:
            axis = Axis(column.field.label, axis.positions)
        yield _time_ruler(axis, (column,))


def _part_rulers(numeric: list[Column]) -> Iterator[Ruler]:
    """The ruler made of a year, a month and so on, each in a column of its own."""
    parts = named_parts(numeric) or unnamed_parts(numeric)
    if len(parts) < 2:
        return
    if "year" in parts and ("month" in parts or "day of year" in parts):
        axis = _dates("date", seconds_from(parts))
    elif "hour" in parts:
        day = parts.get("day of year") or parts.get("day")
        days = day.values if day and "month" not in parts else None
        axis = _clock("time", times.Stamps(days, clock_from(parts)).seconds())
    else:
        return
    yield _time_ruler(axis, tuple(parts.values()), coarse=True)


def _numeric_ruler(column: Column, is_first: bool) -> Ruler | None:
    moves, claim = column.trend, column.claim
    if not moves.moving:
        return None
    if claim == Claim.TIME:
        ruler = _time_ruler(_numeric_axis(column), (column,))
        return ruler if names.is_only_an_axis(column.name) or not ruler.shuffled else None

    rank = _rank(column, is_first)
    if rank is not None:
        axis = _numeric_axis(column)
        if axis.seconds and axis.positions is not column.numbers:  # it was decoded as a time
            return _time_ruler(axis, (column,))
        return Ruler(axis, (column,), rank, moves)
    if claim and names.is_only_an_axis(column.name):
        rank = Rank.AXIS_NAME if claim == Claim.AXIS else Rank.FITTING_NAME
    elif is_first and trend(np.sort(column.head)).is_ramp:
        rank = Rank.MONOTONE
    return None if rank is None else Ruler(_numeric_axis(column), (column,), rank, moves, True)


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
    label, values = column.field.label, column.numbers
    is_time = column.claim == Claim.TIME
    if column.whole and (is_time or not column.claim):
        if (seconds := times.packed_dates(values)) is not None:
            return _dates(label, seconds)
        if column.trend.even < 1 and (seconds := times.packed_clock(values)) is not None:
            return _clock(label, seconds)

    stated = column.field.unit or (column.signal.unit if column.signal else "")
    unit = stated or split_unit(column.name)[1]
    # Without a name, only the seconds of recent decades are told from a frequency in Hz.
    is_recent = not column.name and RECENT[0] <= column.head.min() <= column.head.max() < RECENT[1]
    is_stamp = is_time or (is_recent and np.ptp(column.head) <= times.HOUR * len(column.head))
    if is_stamp and (seconds := times.unix_times(values)) is not None:
        per_unit = np.fmax.reduce(seconds) / np.fmax.reduce(values)
        if np.isclose(seconds_in(unit) or per_unit, per_unit, atol=0):
            return _dates(split_unit(label)[0], seconds)
    if not unit and (is_time or seconds_in(column.name)):
        unit = _implied_unit(column)
    name = f"{label} ({stated})" if stated else label
    return Axis(name, values, unit=unit, seconds=seconds_in(unit))


def _implied_unit(column: Column) -> str:
    """The unit of a time that states none: that in its name, or seconds unless it is a date."""
    said = names.words(column.name)
    for word in said.split():
        if length := seconds_in(word):
            return {1.0: "s", 1e-3: "ms", times.HOUR: "h", times.DAY: "d"}.get(length, word)
    low, high = column.head.min(), column.head.max()
    if any(start <= low <= high <= stop for start, stop in DAY_NUMBERS):
        return "d" if "date" in said else ""
    is_year = times.YEARS[0] <= low <= high <= times.YEARS[1]
    is_count = names.date_parts(column.name) or any(w in said for w in ("point", "step", "index"))
    is_ticks = "stamp" in said and column.whole  # as a rule, milliseconds or finer
    return "" if is_year or is_count or is_ticks or "date" in said else "s"
