"""What some lines show about the table that they belong to, in a form that serves further rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, median
from blockshrink.errors import DataError
from blockshrink.formats.document import Reading
from blockshrink.formats.table.cells import Dialect
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.live.clock import AxisCells, axis_cells, axis_of, usual_rate
from blockshrink.formats.table.live.lines import as_text
from blockshrink.formats.table.reader import Sheet, describe, read_sheet
from blockshrink.formats.table.shapes import Shape
from blockshrink.roles import kinds
from blockshrink.roles.arrangement import Panel
from blockshrink.roles.columns import DATES, NUMBERS, Column
from blockshrink.roles.evidence import MOSTLY
from blockshrink.roles.keys import is_resting_key, may_become_key
from blockshrink.signals import Axis, Signal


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
class Layout:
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

    def is_shaped_like(self, other: "Layout") -> bool:
        return (self.dialect, self.width) == (other.dialect, other.width)


@np.errstate(all="ignore")  # a garbled number may be huge or infinite
def find_layout(lines: list[bytes], reading: Reading, ordered: Iterable[int] = ()) -> Layout:
    """Read the lines as a file. Raises `DataError` where that would.

    The columns at the places `ordered` have shown their order before, and may now be at rest.
    """
    in_order = {place + 1 for place in ordered}
    reading = replace(reading, skip_rows=0, is_live=True, in_order=in_order)
    sheet = read_sheet(as_text(lines), reading)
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
    return Layout(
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
    axis, clock = axis_of(panel), axis_cells(sheet, panel)
    rate = None if clock else usual_rate(axis)
    return NumberColumn(field, signal, sheet.cells.shapes_in(field.index), axis, clock, rate)
