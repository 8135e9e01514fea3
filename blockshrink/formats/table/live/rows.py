"""Read lines by a known layout. What a line yields depends on that line alone."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from blockshrink.arrays import EXTREME, Floats, Integers, Mask
from blockshrink.formats.table.cells import Cells, split_cells
from blockshrink.formats.table.live.clock import AxisCells
from blockshrink.formats.table.live.layout import Layout, NumberColumn
from blockshrink.formats.table.live.lines import as_text
from blockshrink.formats.table.shapes import PADDING, TO_SHAPE, Kind, Shape
from blockshrink.formats.table.text import unquote
from blockshrink.signals import Group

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

    def followed_by(self, later: Self) -> "Rows":
        return Rows(
            is_row=np.concatenate((self.is_row, later.is_row)),
            numbers={k: np.concatenate((v, later.numbers[k])) for k, v in self.numbers.items()},
            positions={
                k: np.concatenate((v, later.positions[k])) for k, v in self.positions.items()
            },
            group_codes=np.concatenate((self.group_codes, later.group_codes)),
            groups=later.groups,
        )


def cells_of(lines: list[bytes], layout: Layout) -> Cells:
    """The cells of each line, at their offsets in the lines end to end."""
    # One more line follows, since blank lines at the end would be left out.
    return split_cells(as_text(lines) + b"end\n", layout.dialect, multiline=False)


@np.errstate(all="ignore")  # a garbled number may overflow
def read_rows(lines: list[bytes], layout: Layout, earlier: Rows | None = None) -> Rows:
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


def _are_rows(cells: Cells, lines: Integers, layout: Layout) -> Mask:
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
    comparable = np.array([shape.unit in (column.shapes[0].unit, b"") for shape in cells.shapes])
    values = cells.values[index]
    usable = comparable[cells.shape_ids[index]] & (np.abs(values) <= EXTREME)
    return np.where(usable, values, np.nan)


def _groups(cells: Cells, lines: Integers, layout: Layout) -> list[Group]:
    keys = [
        [(name, unquote(cells.text(cell), layout.encoding)) for cell in cells.column(lines, place)]
        for place, name in layout.keys.items()
    ]
    return list(zip(*keys, strict=True)) if keys else [()] * len(lines)
