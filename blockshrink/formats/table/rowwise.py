"""Signals that run along the lines: a few long lines, or the rows of a matrix."""

import re
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, runs
from blockshrink.direction import choose_axis
from blockshrink.formats.document import Axis
from blockshrink.formats.table.axis import JUMP
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.edges import goes_one_way, is_monotone
from blockshrink.formats.table.evidence import SHORTEST
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.layout import Table
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.text import unquote
from blockshrink.formats.table.units import seconds_in

LONG = 1 / 4
"""A long line has at least this share of the numbers of the longest."""
_POSITION = r"(?P<number>[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?) ?(?P<unit>[^\W\d]*)"


class Matrix(NamedTuple):
    """The `rows` of a table as fields, the `axis` in its header, and the columns `beside` them."""

    rows: list[Field]
    axis: Axis | None
    beside: list[Field]


def long_lines(cells: Cells, encoding: str, *, forced: bool) -> list[Field]:
    """A field for each line of numbers, if a few long lines are all that there is."""
    least = 2 if forced else SHORTEST
    if cells.counts.max() < least:
        return []
    numbers, words = (
        np.add.reduceat(cells.kinds[:-1] == kind, cells.lines[:-1], dtype=np.int32)
        for kind in (Kind.NUMBER, Kind.TEXT)
    )
    is_long = numbers >= max(LONG * numbers.max(), least)
    has_header = 2 * words.max() >= numbers.max()
    if not forced and (has_header or numbers[~is_long].sum() > numbers.max()):
        return []
    if not 0 < len(lines := np.flatnonzero(is_long)) < SHORTEST:
        return []

    skipped = _label_counts(cells, lines)
    length = int(np.max(cells.counts[lines] - skipped))
    fields = []
    for number, (line, skip) in enumerate(zip(lines.tolist(), skipped.tolist(), strict=True), 1):
        name = unquote(cells.text(cells.lines[line]), encoding) if skip else ""
        fields.append(Field(number, _row(cells, line, skip, skip + length), name, layout="row"))
    return fields


def _label_counts(cells: Cells, lines: Integers) -> Integers:
    """How many cells at the start of each line label it, and are no samples."""
    kinds = cells.kinds[cells.column(lines[:, None], np.arange(SHORTEST))]
    counts = np.argmax((kinds != Kind.TEXT) & (kinds != Kind.TIME), axis=1)
    first = cells.values[cells.lines[lines[0]] : cells.lines[lines[0] + 1]]
    axis = first[1:][np.isfinite(first[1:])]
    if len(lines) == 1 or not is_monotone(axis):
        return np.asarray(counts)
    # Below a line that is an axis, whatever stands under its corner is a label too.
    if np.all(cells.counts[lines[1:]] == len(first) + 1):
        return np.concatenate(([0], counts[1:].clip(1)))
    is_corner = not abs(first[1] - first[0]) <= JUMP * abs(first[2] - first[1])
    corner = max(int(np.isfinite(first).argmax()), 1 if is_corner else 0)
    return np.asarray(counts.clip(corner))


def _row(cells: Cells, line: int, start: int, stop: int) -> Index:
    first = int(cells.lines[line])
    if stop <= cells.counts[line]:
        return slice(first + start, first + stop)
    return cells.column(np.array(line), np.arange(start, stop))


def matrix_rows(
    table: Table, columns: list[Field], encoding: str, *, forced: bool
) -> Matrix | None:
    """The table's rows, if its signals run along them rather than down its `columns`.

    An axis on only one side of the table settles that. With one on both sides or on neither,
    the values decide, as they do for an array. Named columns are never read across unless `forced`.
    """
    cells, dense = table.cells, table.dense.tolist()
    if len(dense) < SHORTEST and not forced:
        return None
    axis_down = len(table.rows) >= SHORTEST and goes_one_way(cells, table.rows, dense[0])
    start, stop = dense[0] + 1 if axis_down else dense[0], dense[-1] + 1
    axis = None
    if (run := _numbered_run(columns[start:stop])) is not None:
        offset, axis = run
        start, stop = start + offset, start + offset + len(axis.positions)
    if start == stop:
        return None

    # A header that counts 1, 2, 3 numbers the columns, and is no axis.
    if axis and np.all(np.diff(axis.positions[:]) == 1) and axis.positions[:1][0] <= 1:
        axis, unnamed = None, True
    else:
        unnamed = not any(column.name for column in columns[start:stop])
    in_doubt = axis_down if axis else unnamed and not axis_down
    across = choose_axis(_values(table, start, stop)) == 1 if in_doubt else axis is not None
    if not (across or forced):
        return None

    rows = [
        Field(
            number=number,
            index=_row(cells, line, start, stop),
            name=unquote(cells.text(cells.lines[line]), encoding) if start else "",
            layout="row",
        )
        for number, line in enumerate(table.rows.tolist(), 1)
    ]
    return Matrix(rows, axis, columns[:start] + columns[stop:])


def _numbered_run(columns: list[Field]) -> tuple[int, Axis] | None:
    """The longest run of columns whose names are rising or falling numbers, and where it starts."""
    names = [re.fullmatch(_POSITION, column.name) for column in columns]
    numbered = runs(np.array([name is not None for name in names], bool))
    if not len(numbered):
        return None
    start, stop = numbered[np.argmax(numbered[:, 1] - numbered[:, 0])].tolist()
    found = [name for name in names[start:stop] if name]
    positions = np.array([name["number"].replace(",", ".") for name in found], float)
    if len(positions) < len(columns) / 2 or not is_monotone(positions):
        return None
    unit = found[0]["unit"]
    name = f"header ({unit})" if unit else "header"
    return start, Axis(name, positions, unit=unit, seconds=seconds_in(unit))


def _values(table: Table, start: int, stop: int) -> Floats:
    """Those of the columns from `start` to before `stop`, shaped (rows, columns)."""
    cells = table.cells
    if not table.regular:
        return np.asarray(cells.values[cells.column(table.rows[:, None], np.arange(start, stop))])
    block = cells.values[cells.lines[table.rows[0]] : cells.lines[table.rows[-1] + 1]]
    return block.reshape(-1, table.width)[:, start:stop]
