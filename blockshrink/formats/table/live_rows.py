"""Read each line of a stream by itself, in the layout that earlier lines have shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from blockshrink.arrays import EXTREME, Floats, Integers, Mask, median
from blockshrink.errors import DataError
from blockshrink.formats.document import Reading
from blockshrink.formats.table import Sheet, describe, read_sheet
from blockshrink.formats.table.cells import (
    LABEL,
    PADDING,
    TO_SHAPE,
    Cells,
    Dialect,
    Kind,
    Shape,
    split_cells,
)
from blockshrink.formats.table.dialect import unquote
from blockshrink.formats.table.fields import Field, Order, read_stamps
from blockshrink.roles import kinds
from blockshrink.roles.arrangement import Panel
from blockshrink.roles.columns import DATES, NUMBERS, Column
from blockshrink.roles.dates import DAY
from blockshrink.roles.evidence import MOSTLY
from blockshrink.roles.keys import is_resting_key, may_become_key
from blockshrink.signals import Axis, Group, Signal


class NumberColumn(NamedTuple):
    """A column of numbers.

    Attributes
    ----------
    field, signal
        As they were read. `signal.left_alone` is empty for a measurement.
    shapes
        How its numbers are spelled, the most common way first.
    axis, clock, rate
        What it is measured along, and how that is read from a row. If it cannot be read, the rows
        are taken to come at the usual `rate` in Hz.
    """

    field: Field
    signal: Signal
    shapes: list[Shape]
    axis: Axis | None
    clock: AxisCells | None
    rate: float | None


@dataclass(frozen=True, eq=False)
class RowLayout:
    """The last table among some lines. A *place* counts the cells of a line from 0.

    Attributes
    ----------
    text, encoding, dialect
        The lines, and how they are written.
    rows
        Which of the lines are the table's rows.
    fewest, width
        A row has at least `fewest` cells, and no numbers from the place `width` on.
    numbers
        The columns of numbers, by place.
    axis_places, required
        The places of the axes and dates, and those of them that a row does not leave empty.
    keys
        The name of each column that parts the rows into groups, by place.
    spared
        The (place, group)s that are no measurement, although the rest of their column is.
    is_undecided
        Whether there are too few rows to tell if several series take turns in them.
    others
        The (name, content) of each column that holds no numbers.
    """

    text: bytes
    encoding: str
    dialect: Dialect
    rows: Integers
    fewest: int
    width: int
    numbers: dict[int, NumberColumn]
    axis_places: set[int]
    required: set[int]
    keys: dict[int, str]
    spared: set[tuple[int, frozenset[tuple[str, str]]]]
    is_undecided: bool
    others: list[tuple[str, str]]
    description: str

    @property
    def measurements(self) -> dict[int, NumberColumn]:
        return {place: each for place, each in self.numbers.items() if not each.signal.left_alone}

    @property
    def top(self) -> int:
        """The line at which its header begins, or else its first row."""
        stops = [each.stop for column in self.numbers.values() for each in column.field.headings]
        return self.text.count(b"\n", 0, min(stops)) if stops else int(self.rows[0])

    def is_shaped_like(self, other: RowLayout) -> bool:
        return (self.dialect, self.width) == (other.dialect, other.width)


@np.errstate(all="ignore")  # a garbled number may be huge or infinite
def find_layout(lines: list[bytes], reading: Reading, ordered: Iterable[int] = ()) -> RowLayout:
    """Read the lines as a file. Raises `DataError` where that would.

    The columns at the places `ordered` have shown their order before, and may now be at rest.
    """
    in_order = {place + 1 for place in ordered}
    reading = replace(reading, skip_rows=0, is_live=True, in_order=in_order)
    sheet = read_sheet(_as_text(lines), reading)
    if sheet.text.recoded:
        raise DataError(f"it is in {sheet.text.recoded}, which --live does not read. Send UTF-8")
    cells, (fields, roles) = sheet.cells, sheet.tables[-1]
    columns = [column for panel in roles.panels for column in panel.columns]
    numbers = {
        column.number - 1: _number_column(sheet, panel, column)
        for panel in roles.panels
        for column in panel.columns
        if column.holds == NUMBERS
    }
    if not numbers:
        raise DataError("its last table has no columns of numbers. Try --delimiter or --decimal")

    first_cells = np.asarray(fields[0].cells_at(np.arange(len(columns[0].numbers))))
    counts = cells.counts[cells.lines.searchsorted(first_cells, "right") - 1]
    line_ends = np.flatnonzero(np.frombuffer(cells.data, np.uint8) == ord("\n"))
    axes = {column for panel in roles.panels if panel.along for column in panel.along.columns}
    axes |= {column for column in columns if column.holds == DATES}
    keys = {key.column for panel in roles.panels for key in panel.keys}
    measured = [columns[place] for place, each in numbers.items() if not each.signal.left_alone]
    used = {*axes, *keys, *measured}
    spare = [] if reading.by else [column for column in columns if column not in used]
    keys |= set(filter(is_resting_key, spare))
    return RowLayout(
        text=cells.data,
        encoding=sheet.text.encoding,
        dialect=cells.dialect,
        rows=line_ends.searchsorted(cells.starts[first_cells]),
        fewest=min(int(median(counts)), max(numbers) + 1),
        width=len(columns),
        numbers=numbers,
        axis_places={column.number - 1 for column in axes},
        required={column.number - 1 for column in axes if column.filled >= MOSTLY},
        keys={column.number - 1: column.label for column in columns if column in keys},
        spared={
            (s.column - 1, frozenset(s.group)) for s in roles.signals if s.group and s.left_alone
        },
        is_undecided=any(may_become_key(column, measured) for column in spare),
        others=sheet.others,
        description=describe(sheet),
    )


def _number_column(sheet: Sheet, panel: Panel, column: Column) -> NumberColumn:
    fields, roles = sheet.tables[-1]
    field = fields[column.number - 1]
    nothing = Signal(column.label, column.number, column.values, left_alone=kinds.CONSTANT)
    signals = (signal for signal in roles.signals if signal.column == column.number)
    signal = min(signals, key=lambda each: bool(each.left_alone), default=nothing)
    axis, clock = _axis_of(panel), _axis_cells(sheet, panel)
    rate = None if clock else _usual_rate(axis)
    return NumberColumn(field, signal, sheet.cells.shapes_in(field.index), axis, clock, rate)


# --------------------------------------------------------------------------------------------------
# Read lines by a known layout. What a line yields depends on that line alone.


WORD = re.compile(rb"[A-Za-z][A-Za-z_ ]*")
"""What an instrument prints for a bad reading, such as OVLD. Other text is damage."""


@dataclass(frozen=True)
class Rows:
    """Some lines as they were read. Each array has one entry for each line.

    Attributes
    ----------
    is_row
        False for a header, a message or a garbled line.
    numbers
        The values of each column, by place; NaN where one is missing.
    positions
        What each clock reads.
    group_codes, groups
        Each line's index among the groups, and the groups with their indices.
    """

    is_row: Mask
    numbers: dict[int, Floats]
    positions: dict[AxisCells, Floats]
    group_codes: Integers
    groups: dict[Group, int]

    def followed_by(self, later: Self) -> Rows:
        return Rows(
            is_row=np.concatenate((self.is_row, later.is_row)),
            numbers={k: np.concatenate((v, later.numbers[k])) for k, v in self.numbers.items()},
            positions={
                k: np.concatenate((v, later.positions[k])) for k, v in self.positions.items()
            },
            group_codes=np.concatenate((self.group_codes, later.group_codes)),
            groups=later.groups,
        )


def cells_of(lines: list[bytes], layout: RowLayout) -> Cells:
    """The cells of each line, at their offsets in the lines end to end."""
    # One more line follows, since blank lines at the end would be left out.
    return split_cells(_as_text(lines) + b"end\n", layout.dialect, multiline=False)


@np.errstate(all="ignore")  # a garbled number may overflow
def read_rows(lines: list[bytes], layout: RowLayout, earlier: Rows | None = None) -> Rows:
    """The `earlier` rows, followed by these lines."""
    cells, every = cells_of(lines, layout), np.arange(len(lines))
    is_row = _are_rows(cells, every, layout)
    measured = layout.measurements.values()
    stated = {each.signal.uncertainty_column for each in measured}
    needed = {*layout.measurements, *(number - 1 for number in stated if number)}
    clocks = {each.clock for each in measured if each.clock}

    groups = dict(earlier.groups) if earlier else {}
    codes = np.zeros(len(lines), int)
    codes[is_row] = [
        groups.setdefault(g, len(groups)) for g in _groups(cells, every[is_row], layout)
    ]
    rows = Rows(
        is_row=is_row,
        numbers={at: _values(cells, cells.column(every, at), layout.numbers[at]) for at in needed},
        positions={clock: clock.read(cells, every) for clock in clocks},
        group_codes=codes,
        groups=groups,
    )
    return earlier.followed_by(rows) if earlier else rows


def _are_rows(cells: Cells, lines: Integers, layout: RowLayout) -> Mask:
    """Which lines have the table's cells, each with what belongs there."""
    counts, firsts = cells.counts[lines], cells.starts[cells.lines[lines]]
    is_row = (counts >= layout.fewest) & (np.frombuffer(cells.data, np.uint8)[firsts] != ord("#"))
    # Numbers past the last column belong to another line, which has run into this one.
    for beyond in (layout.width, np.maximum(counts - 1, layout.width)):
        is_row &= cells.kinds[cells.column(lines, beyond)] != Kind.NUMBER

    has_reading = np.zeros(len(lines), bool)
    for place in sorted({*layout.numbers, *layout.axis_places}):
        index, column = cells.column(lines, place), layout.numbers.get(place)
        kinds = cells.kinds[index]
        expected = Kind.NUMBER if column else Kind.TIME
        has_reading |= (kinds == expected) | (kinds == Kind.MISSING)
        fits = (kinds == expected) | (kinds < Kind.TEXT)
        if place in layout.required:  # a line of totals has no position
            fits &= kinds != Kind.EMPTY
        if place > 0 and place not in layout.axis_places:
            for line in np.flatnonzero(is_row & ~fits).tolist():
                fits[line] = bool(WORD.fullmatch(cells.text(index[line]).strip(PADDING)))
        if column:
            damaged = np.array([_is_damaged(shape, column) for shape in cells.shapes])
            fits &= ~damaged[cells.shape_ids[index]]
        if column and column.field.tag != column.field.tag.translate(
            TO_SHAPE
        ):  # shapes hide its digits
            for line in np.flatnonzero(is_row & (kinds == Kind.NUMBER)).tolist():
                fits[line] &= cells.text(index[line]).lstrip(PADDING).startswith(column.field.tag)
        is_row &= fits
    return np.asarray(is_row & has_reading)


def _is_damaged(shape: Shape, column: NumberColumn) -> bool:
    """Whether a number has another label than its column's, a stray quote or stray letters."""
    label = column.field.tag.translate(TO_SHAPE)
    if shape.kind == Kind.NUMBER and not shape.text.lstrip(PADDING).startswith(label):
        return True
    return shape.text.count(b'"') == 1 or bool(shape.unit and not column.shapes[0].unit)


def _values(cells: Cells, index: Integers, column: NumberColumn) -> Floats:
    """A number in another unit than its column's, or too large to compute with, is missing."""
    foreign = np.array([shape.is_foreign_to(b"", column.shapes[0].unit) for shape in cells.shapes])
    values = cells.values[index]
    usable = ~foreign[cells.shape_ids[index]] & (np.abs(values) <= EXTREME)
    return np.where(usable, values, np.nan)


def _groups(cells: Cells, lines: Integers, layout: RowLayout) -> list[Group]:
    keys = [
        [(name, unquote(cells.text(cell), layout.encoding)) for cell in cells.column(lines, place)]
        for place, name in layout.keys.items()
    ]
    return list(zip(*keys, strict=True)) if keys else [()] * len(lines)


# --------------------------------------------------------------------------------------------------
# Read the axis of further rows in the way that was found for the first ones.


class AxisCells(NamedTuple):
    """Where a row's position along the axis is written.

    Attributes
    ----------
    places
        The cells that hold it, counted from 0: one number, or stamps that add up to it.
    scale
        The axis's units for each unit of that number.
    order
        The order of year, month and day in the stamps; None for a number.
    """

    places: tuple[int, ...]
    scale: float = 1.0
    order: Order | None = None

    def read(self, cells: Cells, lines: Integers) -> Floats:
        """The position of each of the `lines`; NaN where it has none."""
        indices = [cells.column(lines, place) for place in self.places]
        if self.order is None:
            return np.asarray(self.scale * cells.values[indices[0]])
        seconds = np.zeros(len(lines))
        for index in indices:
            stamps, _ = read_stamps(cells, index, (self.order,))
            if stamps.days is None and stamps.clock is None:
                return np.full(len(lines), np.nan)
            seconds += 0 if stamps.days is None else DAY * stamps.days
            seconds += 0 if stamps.clock is None else stamps.clock
        return seconds


def _axis_of(panel: Panel) -> Axis | None:
    """The axis of the panel's first series that has one."""
    return next((series.axis for series in panel.series if series.axis), None)


def _axis_cells(sheet: Sheet, panel: Panel) -> AxisCells | None:
    """None without an axis, and for one that is put together from the parts of a date."""
    if not ((along := panel.along) and _axis_of(panel)):
        return None
    first, places = along.columns[0], tuple(column.number - 1 for column in along.columns)
    if all(column.holds == DATES for column in along.columns):
        field = sheet.tables[-1][0][places[0]]
        return AxisCells(places, order=read_stamps(sheet.cells, field.index)[1])
    if len(places) > 1:
        return None
    scale = np.fmax.reduce(np.abs(along.positions)) / np.fmax.reduce(np.abs(first.numbers))
    # Numbers such as 20240131 are no multiple of their positions.
    if not np.allclose(along.positions, scale * first.numbers, rtol=1e-12, atol=0, equal_nan=True):
        return None
    return AxisCells(places, scale=float(scale))


def _usual_rate(axis: Axis | None) -> float | None:
    """The samples per second along an axis, if it is one of time."""
    if not (axis and axis.seconds and len(axis.positions) > 1):
        return None
    step = median(np.abs(np.diff(axis.positions[:]))) * axis.seconds
    return 1 / step if step > 0 else None


# --------------------------------------------------------------------------------------------------
# Cut bytes into lines, at the same places however the bytes arrive.


LONGEST_LINE = 60_000
"""Longer lines are cut into parts, which are no rows. This bounds the memory."""
LINE_ENDS = b"\r\n"
_TEXT = rb"[^\r\n]{0,%d}+" % (LONGEST_LINE - 1)
# Whether a line feed follows a carriage return shows only with the next byte. That is not waited
# for if the line before ended without one.
_LINE = re.compile(
    rb"(?<=\r)(?=[^\r\n])%b\r|%b(?:\r\n|\n|\r(?=[^\n])|[^\r\n])" % (_TEXT, _TEXT),
)


class LineCutter:
    """Gives each line, with its line end, as soon as it is complete."""

    def __init__(self) -> None:
        self._buffer = b"\n"  # the last byte of the line before, and then the unfinished line

    def cut(self, data: bytes) -> list[bytes]:
        buffer, start, lines = self._buffer + data, 1, []
        while line := _LINE.match(buffer, start):
            lines.append(line[0])
            start = line.end()
        self._buffer = buffer[start - 1 :]
        return lines

    def take_unfinished(self) -> bytes:
        unfinished, self._buffer = self._buffer[1:], b"\n"
        return unfinished


def may_be_header(line: bytes) -> bool:
    """False if it labels its own numbers, as in `ax:0.12`."""
    return not re.search(rb"%b[-+]?\d" % LABEL, line)


def _as_text(lines: list[bytes]) -> bytes:
    """The lines with each ending in a line feed, and all their other bytes at the same offsets."""
    return b"".join([line if line.endswith(b"\n") else _with_line_feed(line) for line in lines])


def _with_line_feed(line: bytes) -> bytes:
    if line.endswith(b"\r"):
        return line[:-1] + b"\n"
    if len(line) == LONGEST_LINE:
        return b"?" * (LONGEST_LINE - 1) + b"\n"
    return line + b"\n"  # only the last line can lack its end
