"""What some lines show about the table that they belong to, in a form that serves further rows."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, median
from blockshrink.errors import DataError
from blockshrink.formats.document import Axis, Reading, Signal
from blockshrink.formats.table import names, roles
from blockshrink.formats.table.arrangement import Panel
from blockshrink.formats.table.cells import Cells, Dialect, text_codes
from blockshrink.formats.table.columns import DATES, NUMBERS, TEXT, Column
from blockshrink.formats.table.evidence import MOSTLY, SHORTEST, roughness
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.keys import MIXED
from blockshrink.formats.table.live.clock import Clock, axis_of, clock_of, place_of, usual_rate
from blockshrink.formats.table.live.lines import as_text
from blockshrink.formats.table.reader import Sheet, describe, read_sheet
from blockshrink.formats.table.shapes import LABEL, Kind, Shape
from blockshrink.formats.table.signals import CASES, NO_ORDER, Wishes, panel_signals

ROWS_PER_KEY = 2 * SHORTEST
"""With this many rows for each of its values, a column has shown whether it is a key."""
MOST_KEYS = 32
"""Nothing waits for a possible key to show more values than this."""
NEVER_REPEATS = 100
"""A column that has mostly new values for this many rows is no key."""


class NumberColumn(NamedTuple):
    """A column of numbers.

    Attributes
    ----------
    field, signal
        As they were read. `signal.left_alone` is empty for a measurement.
    shapes
        How its numbers are spelled, the most common way first.
    label
        What stands before each of them, such as `ax:`, or nothing.
    axis, clock, rate
        What it is measured along, and how that is read from a row. If it cannot be read, the rows
        are taken to come at the usual `rate` in Hz.
    """

    field: Field
    signal: Signal
    shapes: list[Shape]
    label: bytes
    axis: Axis | None
    clock: Clock | None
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
def find_layout(lines: list[bytes], reading: Reading, ordered: Container[int] = ()) -> Layout:
    """Read the lines as a file. Raises `DataError` where that would.

    The columns at the places `ordered` have shown their order before, and may now be at rest.
    """
    sheet = read_sheet(as_text(lines), replace(reading, skip_rows=0, is_live=True))
    if sheet.text.recoded:
        raise DataError(f"it is in {sheet.text.recoded}, which --live does not read. Send UTF-8")
    cells = sheet.cells
    last_start = max(at for at, p in enumerate(sheet.panels) if place_of(p.columns[0]) == 0)
    panels = sheet.panels[last_start:]
    columns = [column for panel in panels for column in panel.columns]
    numbers = {
        place_of(column): _number_column(sheet, panel, column)
        for panel in panels
        for column in panel.columns
        if column.holds == NUMBERS
    }
    if not numbers:
        raise DataError("its last table has no columns of numbers. Try --delimiter or --decimal")
    # One bare number to a line, or labelled ones, are how sensors print, and lists seldom do.
    if not (
        reading.columns or cells.dialect.labelled or (len(columns) == 1 and not columns[0].name)
    ):
        for place, reason in _without_order(cells, panels):
            if place not in ordered and not (old := numbers[place]).signal.left_alone:
                numbers[place] = old._replace(signal=replace(old.signal, left_alone=reason))

    first_cells = np.asarray(columns[0].field.cells_at(np.arange(len(columns[0].numbers))))
    counts = cells.counts[cells.lines.searchsorted(first_cells, "right") - 1]
    line_ends = np.flatnonzero(np.frombuffer(cells.data, np.uint8) == ord("\n"))
    axes = {column for panel in panels if panel.ruler for column in panel.ruler.columns}
    axes |= {column for column in columns if column.holds == DATES}
    keys = {key.column for panel in panels for key in panel.keys}
    measured = [columns[place] for place, each in numbers.items() if not each.signal.left_alone]
    used = {*axes, *keys, *measured}
    spare = [column for column in columns if column not in used]
    if not reading.by:
        keys |= {column for column in spare if _is_resting_key(cells, column)}
    return Layout(
        text=cells.data,
        encoding=sheet.text.encoding,
        dialect=cells.dialect,
        rows=line_ends.searchsorted(cells.starts[first_cells]),
        fewest=min(int(median(counts)), max(numbers) + 1),
        width=len(columns),
        numbers=numbers,
        axis_places=set(map(place_of, axes)),
        required={
            place_of(column)
            for column in axes
            if np.mean(cells.kinds[column.field.index] > Kind.EMPTY) >= MOSTLY
        },
        keys={place_of(column): column.field.label for column in columns if column in keys},
        spared={
            (s.column - 1, frozenset(s.group)) for s in sheet.fields if s.group and s.left_alone
        },
        is_undecided=not reading.by and any(_may_be_key(cells, each, measured) for each in spare),
        others=sheet.others,
        description=describe(sheet),
    )


def _number_column(sheet: Sheet, panel: Panel, column: Column) -> NumberColumn:
    field, cells = column.field, sheet.cells
    signals = [signal for signal, its_field in sheet.fields.items() if its_field is field]
    assert column.signal
    nothing = replace(column.signal, left_alone=roles.CONSTANT)
    signal = min(signals, key=lambda each: bool(each.left_alone), default=nothing)
    label = b""
    if cells.dialect.labelled:
        filled = np.flatnonzero(np.isfinite(column.numbers))
        middle = np.asarray(field.cells_at(filled[len(filled) // 2 :][:1]))
        found = re.match(rb"\s*(%b)" % LABEL, cells.text(int(middle[0])))
        label = found[1].rstrip() if found else b""
    axis, clock = axis_of(panel), clock_of(sheet, panel)
    rate = None if clock else usual_rate(axis)
    return NumberColumn(field, signal, cells.shapes_in(field.index), label, axis, clock, rate)


def _without_order(cells: Cells, panels: list[Panel]) -> list[tuple[int, str]]:
    """The (place, reason) of each column in which a file would show no series, for lack of axis."""
    as_file = Wishes(chosen=set(), uncertainty=set(), only_noise=False, is_live=False)
    return [
        (place_of(column), signal.left_alone)
        for panel in panels
        if not panel.is_ordered
        for column, signal in panel_signals(cells, panel, as_file)
        if signal.left_alone in (NO_ORDER, CASES)
    ]


def _is_resting_key(cells: Cells, column: Column) -> bool:
    """Whether it is named like a key, and has had only one value so far."""
    return names.is_key(column.name) and len(text_codes(cells, column.field.index)[1]) == 1


def _may_be_key(cells: Cells, column: Column, measurements: list[Column]) -> bool:
    """Whether its values, each with only a few rows so far, may name series that take turns."""
    if column.holds != TEXT and not (column.holds == NUMBERS and column.whole):
        return False
    codes, firsts = text_codes(cells, column.field.index)
    rows, values = len(codes), len(firsts)
    if values > rows / 2:
        # Numbers that never repeat count the rows, while names may still come round again.
        return rows < NEVER_REPEATS and (column.holds == TEXT or names.is_key(column.name))
    keeps_changing = np.count_nonzero(np.diff(codes)) > rows / 2
    if not keeps_changing or rows >= ROWS_PER_KEY * min(values, MOST_KEYS):
        return False
    order = np.argsort(codes, kind="stable")
    within = np.flatnonzero(np.diff(codes[order]) == 0)
    earlier, later = order[within], order[within + 1]
    return any(
        roughness(each.values[earlier], each.values[later])
        < MIXED * roughness(each.values[:-1], each.values[1:])
        for each in measurements
    )
