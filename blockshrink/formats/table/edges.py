"""Where a table's rows begin and end, among lines that only look like them."""

import numpy as np

from blockshrink.arrays import Integers, Mask, runs
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.shapes import Kind

SOLID_RUN = 8
"""Fewer rows than this, apart from the rest, must resemble the rest to count."""
SHORTEST_TABLE = 16
FAR = 20
"""A first row this many ranges away from all the others is no reading."""


def trimmed_rows(cells: Cells, first: int, is_row: Mask, worded: Mask, dense: Integers) -> Integers:
    """The lines that `is_row` marks, counting from `first`, less settings above and totals below.

    `worded` marks the lines with text in one of the `dense` positions.
    """
    rows = np.flatnonzero(is_row).astype(np.int32) + first
    start, end = np.searchsorted(rows, np.array(_core(is_row & ~worded)) + first)
    # Rows apart from the core join it, but not from beyond a header or the title of a section.
    top, bottom = rows[start] - first, rows[end - 1] - first
    counts = np.diff(cells.lines[first : first + top + 2])
    headings = np.flatnonzero((worded & ~is_row)[:top] & (counts[:top] == counts[top])) + first
    below = np.flatnonzero(worded[bottom:]) + first + bottom
    titles = (line for line in below if cells.text(cells.lines[line]).rstrip().endswith(b":"))
    low, high = np.searchsorted(rows, [headings.max(initial=-1), next(titles, rows[-1] + 1)])
    while start > low and _resembles(cells, rows[start - 1], rows[start:end][:1000], dense):
        start -= 1
    while end < high and _resembles(cells, rows[end], rows[start:end][-1000:][::-1], dense):
        end += 1
    last = cells.kinds[cells.column(rows[start:end][-SOLID_RUN:], dense[0])]
    if (unplaced := int(np.argmax(last[::-1] > Kind.EMPTY))) <= 2:  # totals under a spreadsheet
        end -= unplaced
    if end - start > 3 and _is_numeric_heading(cells, rows[start:end][:1000], dense):
        start += 1
    return rows[start + _settings(cells, rows[start:end][:1000], dense) : end]


def _core(clean: Mask) -> tuple[int, int]:
    """From the start of the first solid run of clean rows to the end of the last."""
    starts, ends = runs(clean).T
    solid = ends - starts >= min(SOLID_RUN, (ends - starts).max() / 2)
    return starts[solid][0], ends[solid][-1]


def _resembles(cells: Cells, line: int, rows: Integers, dense: Integers) -> bool:
    """Whether a line is laid out like the first of `rows`, with numbers like theirs."""
    own, model = cells.line(line), cells.line(rows[0])
    remarks = own[len(model) :]  # allowed below the rows, as long as they are words
    if len(own) < len(model) or (remarks and line < rows[0]) or Kind.NUMBER in cells.kinds[remarks]:
        return False
    both = np.array([[line], [rows[0]]])
    filled = cells.kinds[cells.column(both, np.array([0, dense[0]]))] > Kind.EMPTY
    ours, theirs = (_units(cells, cells.column(each, dense)) for each in both)
    alike = np.array_equal(*filled) and ours <= theirs
    return alike and not _outliers(cells, line, rows, dense).any()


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
    above = cells.filled_above(int(rows[0]))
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
    if len(rows) < SHORTEST_TABLE or cells.filled_above(int(rows[0])) >= 0:
        return 0
    if not _outliers(cells, rows[0], rows[2:], dense, FAR).all():
        return 0
    second, rest = (
        {shape.decimals for shape in cells.shapes_in(cells.column(each, dense[0]))}
        for each in (rows[1:2], rows[2:])
    )
    odd = second.isdisjoint(rest) or _outliers(cells, rows[1], rows[2:], dense, FAR).all()
    return 1 + bool(odd)
