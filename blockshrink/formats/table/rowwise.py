"""Signals that run along the lines: a few long lines, or the rows of a matrix."""

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.layout import Region
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.text import unquote
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import is_monotone
from blockshrink.roles.order import JUMP

LONG = 1 / 4
"""A long line has at least this share of the numbers of the longest."""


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


def row_field(region: Region, number: int, span: slice) -> Field:
    """The cells `span` of the table's row `number`, counted from 1."""
    index = _row(region.cells, int(region.rows[number - 1]), span.start, span.stop)
    return Field(number, index, layout="row")
