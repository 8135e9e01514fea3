"""Find the tables in a text: which lines are rows of data, and which are everything else."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, Mask, ranked
from blockshrink.errors import DataError
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.edges import SHORTEST_TABLE, trimmed_rows
from blockshrink.formats.table.shapes import Kind

MAX_COLUMNS = 100_000
DENSE = 0.2
"""A column has a say in what a row is if it is this full, compared with the fullest."""


class Table(NamedTuple):
    """The lines that are `rows`, and the `dense` positions in them that hold numbers or times."""

    cells: Cells
    rows: Integers
    dense: Integers
    width: int
    regular: bool

    def column(self, position: int) -> Index:
        if not self.regular:
            return self.cells.column(self.rows, position)
        first, stop = (int(self.cells.lines[line]) for line in (self.rows[0], self.rows[-1] + 1))
        return slice(first + position, stop, self.width)


def find_tables(cells: Cells) -> list[Table]:
    """Usually one. A new table begins wherever a different header interrupts the rows."""
    rows, dense = _find_rows(cells, 0, len(cells.lines) - 1)
    edges, seen = [0], cells.texts(cells.filled_above(int(rows[0])))
    for at in np.flatnonzero(np.diff(rows) > 1) + 1:
        line = cells.filled_above(int(rows[at]))
        words = np.count_nonzero(cells.kinds[cells.line(line)] == Kind.TEXT)
        is_header = line > rows[at - 1] and words >= 2 and not _is_comment(cells, line)
        fits = abs(len(cells.line(line)) - len(cells.line(rows[at]))) <= 1
        before = at - np.searchsorted(rows, edges[-1])
        if is_header and fits and cells.texts(line) != seen and before >= SHORTEST_TABLE:
            edges.append(int(rows[at - 1]) + 1)
            seen = cells.texts(line)
    found = [(rows, dense)]
    if edges[1:]:
        found = [
            _find_rows(cells, *ends)
            for ends in zip(edges, [*edges[1:], len(cells.lines) - 1], strict=True)
        ]
    return [_table(cells, *each) for each in found]


def _table(cells: Cells, rows: Integers, dense: Integers) -> Table:
    counts = np.diff(cells.lines)[rows]
    # Stray cells far to the right of a few rows make no columns.
    rank = len(counts) - min(SHORTEST_TABLE, -(-len(counts) // 2))
    width = int(ranked(counts, rank))
    regular = rows[-1] - rows[0] == len(rows) - 1 and counts.min() == counts.max()
    return Table(cells, rows, dense[dense < width], width, bool(regular))


def _find_rows(cells: Cells, first: int, stop: int) -> tuple[Integers, Integers]:
    lines = cells.lines[first : stop + 1]
    kinds, firsts, counts = cells.kinds[lines[0] : lines[-1]], lines[:-1] - lines[0], np.diff(lines)
    if counts.max() > MAX_COLUMNS:
        raise DataError(f"it has over {MAX_COLUMNS:,} columns. Save the data as NPY")
    dense = _dense_positions(kinds, firsts, counts)

    # The first filled cell of the dense columns tells a row from a header or a labelled total.
    leading, (worded, numbered) = np.zeros(len(counts), np.uint8), np.zeros((2, len(counts)), bool)
    for position in dense[::-1]:
        kind = kinds.take(firsts + position, mode="clip") * (counts > position)
        np.copyto(leading, kind, where=kind > Kind.EMPTY)
        worded |= kind == Kind.TEXT
        numbered |= kind == Kind.NUMBER
    is_row = (leading > Kind.TEXT) | ((leading == Kind.MISSING) & ~worded)
    if len(dense) > 1 and is_row.any() and not _is_ordered(cells, first, is_row, dense[0]):
        # Where no axis leads, a word in the first column is a bad reading like any other.
        alike = counts == counts[is_row.argmax()]
        after_header = np.logical_or.accumulate(is_row | (alike & ~numbered & worded))
        is_row |= alike & numbered & after_header & np.logical_or.accumulate(is_row[::-1])[::-1]
    if dense[0] > 0:
        initials = np.frombuffer(cells.data, "u1").take(cells.starts[lines[:-1]], mode="clip")
        is_row &= initials != ord("#")
    # In a single column, a word between numbers is a bad reading rather than a heading.
    if len(dense) == 1:
        is_row[1:-1] |= worded[1:-1] & is_row[:-2] & is_row[2:]

    # Dashes above the first number stand for units, rather than for missing values.
    for line in np.flatnonzero(is_row[: np.argmax(leading > Kind.TEXT)]).tolist():
        is_row[line] &= b"-" not in cells.texts(first + line)

    if not np.any(is_row & ~worded):
        raise no_numbers()
    return trimmed_rows(cells, first, is_row, worded, dense), dense


def _is_ordered(cells: Cells, first: int, is_row: Mask, position: int) -> bool:
    """Whether a column holds times, or numbers that mostly go one way."""
    moves = np.diff(cells.values[cells.column(np.flatnonzero(is_row)[-999:] + first, position)])
    return bool(min(np.sum(moves > 0), np.sum(moves < 0)) <= 0.1 * len(moves))


def no_numbers() -> DataError:
    return DataError(
        "it has no rows of numbers. If it should, try --delimiter, --decimal or --skip-rows"
    )


def _dense_positions(kinds: Integers, firsts: Integers, counts: Integers) -> Integers:
    """Judged on evenly spread lines that hold any number."""
    numeric = np.flatnonzero(np.maximum.reduceat(kinds, firsts) == Kind.NUMBER)
    if not len(numeric):
        raise no_numbers()
    numeric = numeric[:: 1 + len(numeric) * int(counts[numeric].max()) // 2**18]
    positions = np.arange(counts[numeric].max())
    grid = kinds.take(firsts[numeric, None] + positions, mode="clip")
    grid *= positions < counts[numeric, None]
    filled, words = np.sum(grid > Kind.TEXT, axis=0), np.sum(grid == Kind.TEXT, axis=0)
    dense = filled >= DENSE * filled.max()
    return np.flatnonzero(dense & (filled > words) if np.any(dense & (filled > words)) else dense)


def _is_comment(cells: Cells, line: int) -> bool:
    return cells.text(cells.lines[line]).lstrip().startswith((b"#", b"%", b"//"))
