"""Find the tables in a text: which lines are rows of data, and which are everything else."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, Mask
from blockshrink.errors import DataError
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.shapes import Kind

MAX_COLUMNS = 100_000
DENSE = 0.2
"""A column has a say in what a row is if it is this full, compared with the fullest."""
SOLID_RUN = 8
"""Fewer rows than this, apart from the rest, must resemble the rest to count."""
SHORTEST_TABLE = 16
FAR = 20
"""A first row this many ranges away from all the others is no reading."""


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
    edges, seen = [0], line_text(cells, filled_above(cells, int(rows[0])))
    for at in np.flatnonzero(np.diff(rows) > 1) + 1:
        line = filled_above(cells, int(rows[at]))
        words = np.count_nonzero(cells.kinds[cells.line(line)] == Kind.TEXT)
        is_header = line > rows[at - 1] and words >= 2 and not _is_comment(cells, line)
        fits = abs(len(cells.line(line)) - len(cells.line(rows[at]))) <= 1
        before = at - np.searchsorted(rows, edges[-1])
        if is_header and fits and line_text(cells, line) != seen and before >= SHORTEST_TABLE:
            edges.append(int(rows[at - 1]) + 1)
            seen = line_text(cells, line)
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
    width = int(np.partition(counts, rank)[rank])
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
    for line in range(int(np.argmax(leading > Kind.TEXT))):
        is_row[line] &= b"-" not in line_text(cells, first + line)

    clean = is_row & ~worded
    if not clean.any():
        raise no_numbers()
    rows = np.flatnonzero(is_row).astype(np.int32) + first
    start, end = np.searchsorted(rows, np.array(_core(clean)) + first)
    # Rows apart from the core join it, but not from beyond a header or the title of a section.
    top, bottom = rows[start] - first, rows[end - 1] - first
    headings = np.flatnonzero((worded & ~is_row & (counts == counts[top]))[:top]) + first
    below = np.flatnonzero(worded[bottom:]) + first + bottom
    titles = (line for line in below if cells.text(cells.lines[line]).rstrip().endswith(b":"))
    low, high = np.searchsorted(rows, [headings.max(initial=-1), next(titles, stop)])
    while start > low and _resembles(cells, rows[start - 1], rows[start:end][:1000], dense):
        start -= 1
    while end < high and _resembles(cells, rows[end], rows[start:end][-1000:][::-1], dense):
        end += 1
    last = cells.kinds[cells.column(rows[start:end][-SOLID_RUN:], dense[0])]
    if (unplaced := int(np.argmax(last[::-1] > Kind.EMPTY))) <= 2:  # totals under a spreadsheet
        end -= unplaced
    if end - start > 3 and _is_numeric_heading(cells, rows[start:end][:1000], dense):
        start += 1
    return rows[start + _settings(cells, rows[start:end][:1000], dense) : end], dense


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


def _core(clean: Mask) -> tuple[int, int]:
    """From the start of the first solid run of clean rows to the end of the last."""
    starts, ends = np.flatnonzero(np.diff(clean, prepend=False, append=False)).reshape(-1, 2).T
    solid = ends - starts >= min(SOLID_RUN, (ends - starts).max() / 2)
    return starts[solid][0], ends[solid][-1]


def _resembles(cells: Cells, line: int, rows: Integers, dense: Integers) -> bool:
    """Whether a line is laid out like the first of `rows`, with numbers like theirs."""
    width, remarks = len(cells.line(rows[0])), cells.line(line)[len(cells.line(rows[0])) :]
    if len(cells.line(line)) < width or (remarks and line < rows[0]):
        return False
    if Kind.NUMBER in cells.kinds[remarks]:
        return False
    ours, theirs = (cells.column(np.array([each]), dense) for each in (line, rows[0]))
    filled = (
        cells.kinds[cells.column(np.array([[line], [rows[0]]]), np.array([0, dense[0]]))]
        > Kind.EMPTY
    )
    return bool(
        np.array_equal(*filled)
        and _units(cells, ours) <= _units(cells, theirs)
        and not _outliers(cells, line, rows, dense).any()
    )


def _units(cells: Cells, index: Index) -> set[bytes]:
    """Letters after the numbers. Where the rows have none, they make a name, such as 600LP."""
    return {shape.unit for shape in cells.shapes_in(index)} | {b""}


def _outliers(
    cells: Cells, line: int, rows: Integers, dense: Integers, ranges: float = 1.5
) -> Mask:
    """Which of the line's numbers lie well outside those of the rows."""
    values = cells.values[cells.column(np.append(line, rows)[:, None], dense[:200])]
    low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.abs(values[0] - (low + high) / 2) > ranges * (high - low))


def _is_numeric_heading(cells: Cells, rows: Integers, dense: Integers) -> bool:
    """Whether the first row is really a count of rows, or a header made of numbers."""
    top, below = (cells.line(row) for row in rows[:2])
    if len(top) < min(len(below), len(cells.line(rows[2])), dense[-1] + 1):
        return bool(_outliers(cells, rows[0], rows[1:], dense).any())
    if _units(cells, np.array(top)) > _units(cells, np.array(below)):
        return True
    above = filled_above(cells, int(rows[0]))
    if above >= 0 and len(cells.line(above)) >= len(top):
        return False
    numbers = cells.values[top][cells.kinds[top] == Kind.NUMBER]
    whole = [
        not any(shape.decimals for shape in cells.shapes_in(np.array(row))) for row in (top, below)
    ]
    if whole == [True, False] and np.array_equal(numbers, np.arange(len(numbers))):
        return True  # as pandas names columns
    rising = len(numbers) >= 2 and np.all(np.diff(numbers) > 0)
    return bool(rising and _outliers(cells, rows[0], rows[1:], dense).mean() > 0.6)


def _settings(cells: Cells, rows: Integers, dense: Integers) -> int:
    """How many of the first rows are unlike all the rest, as a start time or a sample rate is."""
    if len(rows) < SHORTEST_TABLE or filled_above(cells, int(rows[0])) >= 0:
        return 0
    if not _outliers(cells, rows[0], rows[2:], dense, FAR).all():
        return 0
    second, rest = (
        {shape.decimals for shape in cells.shapes_in(cells.column(each, dense[0]))}
        for each in (rows[1:2], rows[2:])
    )
    odd = second.isdisjoint(rest) or _outliers(cells, rows[1], rows[2:], dense, FAR).all()
    return 1 + bool(odd)


def filled_above(cells: Cells, line: int) -> int:
    """The nearest line above that is not blank, or -1."""
    line -= 1
    while line >= 0 and not cells.kinds[cells.line(line)].any():
        line -= 1
    return line


def line_text(cells: Cells, line: int) -> list[bytes]:
    return [cells.text(cell) for cell in cells.line(line)] if line >= 0 else []


def _is_comment(cells: Cells, line: int) -> bool:
    return cells.text(cells.lines[line]).lstrip().startswith((b"#", b"%", b"//"))
