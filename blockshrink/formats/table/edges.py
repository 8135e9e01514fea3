"""Where a table's rows begin and end, among lines that only look like them."""

import numpy as np

from blockshrink.arrays import Integers, Mask, runs
from blockshrink.formats.table.cells import Cells, Index
from blockshrink.formats.table.shapes import Kind
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import MOSTLY, is_monotone, trend

SOLID_RUN = 8
"""Fewer rows than this, apart from the rest, must resemble the rest to count."""
ROWS_JUDGED, COLUMNS_JUDGED = 1000, 200
NEAR = 1.5
"""A number within this many of its column's ranges from their middle may belong to it."""
FAR = 20
"""A first row this many ranges away from all the others is no reading."""
MOST_TOTALS = 2


def goes_one_way(cells: Cells, rows: Integers, position: int) -> bool:
    """Whether a column holds times, or numbers that mostly rise or mostly fall."""
    index = cells.column(rows[-ROWS_JUDGED:], position)
    if np.mean(cells.kinds[index] == Kind.TIME) >= MOSTLY:
        return True
    values = cells.values[index]
    return trend(values[np.isfinite(values)]).onward >= MOSTLY


def trimmed_rows(cells: Cells, first: int, is_row: Mask, worded: Mask, dense: Integers) -> Integers:
    """The lines that `is_row` marks, counting from `first`, less settings above and totals below.

    `worded` marks the lines with text in one of the `dense` positions.
    """
    rows = np.flatnonzero(is_row).astype(np.int32) + first
    top, bottom = _core(is_row & ~worded)
    start, end = rows.searchsorted(np.array([top + first, bottom + first], rows.dtype))

    # Rows apart from the core join it, but not from beyond a header or the title of a section.
    as_wide = cells.counts[first : first + top] == cells.counts[first + top]
    headers = first + np.flatnonzero(worded[:top] & ~is_row[:top] & as_wide)
    below = first + bottom + np.flatnonzero(worded[bottom:])
    titles = (line for line in below if cells.text(cells.lines[line]).rstrip().endswith(b":"))
    limits = np.array([headers.max(initial=-1), next(titles, rows[-1] + 1)], rows.dtype)
    low, high = rows.searchsorted(limits)
    while start > low and _resembles(cells, rows[start - 1], rows[start:end], dense):
        start -= 1
    while end < high and _resembles(cells, rows[end], rows[start:end][::-1], dense):
        end += 1

    rows = rows[start:end]
    rows = rows[: len(rows) - _totals(cells, rows, dense)]
    if len(rows) > SOLID_RUN / 2 and _is_heading(cells, rows[0], rows[1:], dense):
        rows = rows[1:]
    if _counts_rows(cells, rows, dense):
        rows = rows[1:]
    rows = rows[_short_lines(cells, rows, dense) :]
    return np.asarray(rows[_settings(cells, rows, dense) :])


def _core(clean: Mask) -> tuple[int, int]:
    """From the start of the first solid run of clean rows to the end of the last."""
    starts, ends = runs(clean).T
    solid = ends - starts >= min(SOLID_RUN, (ends - starts).max() / 2)
    return int(starts[solid][0]), int(ends[solid][-1])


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
    return alike and not _outliers(cells, line, rows, dense, NEAR).any()


def _units(cells: Cells, index: Index) -> set[bytes]:
    """Letters after the numbers. Where the rows have none, they make a name, such as 600LP."""
    return {shape.unit for shape in cells.shapes_in(index)} | {b""}


def _decimals(cells: Cells, index: Index) -> set[int]:
    return {shape.decimals for shape in cells.shapes_in(index)}


def _outliers(cells: Cells, line: int, rows: Integers, dense: Integers, ranges: float) -> Mask:
    """Which of the line's numbers lie so many `ranges` from the middle of those in `rows`."""
    lines = np.concatenate(([line], rows[:ROWS_JUDGED]))
    values = cells.values[cells.column(lines[:, None], dense[:COLUMNS_JUDGED])]
    low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
    return np.asarray(np.abs(values[0] - (low + high) / 2) > ranges * (high - low))


def _totals(cells: Cells, rows: Integers, dense: Integers) -> int:
    """How many of the last rows lack the first number, as totals under a spreadsheet do."""
    last = cells.kinds[cells.column(rows[-SOLID_RUN:], dense[0])]
    unplaced = int(np.argmax(last[::-1] > Kind.EMPTY))
    return unplaced if unplaced <= MOST_TOTALS else 0


def _is_heading(cells: Cells, line: int, rows: Integers, dense: Integers) -> bool:
    """Whether a first row is really a header made of numbers."""
    top, below = np.array(cells.line(line)), np.array(cells.line(rows[0]))
    if _units(cells, top) > _units(cells, below):
        return True
    if any(shape.grouped for shape in cells.shapes_in(top)):  # "0 255" is two numbers, not 255
        every = cells.column(rows[:ROWS_JUDGED, None], dense[:COLUMNS_JUDGED]).ravel()
        if not any(shape.grouped for shape in cells.shapes_in(every)):
            return True
    above = cells.filled_above(line)
    named = above >= 0 and np.count_nonzero(cells.kinds[cells.line(above)]) >= len(dense)

    # In a matrix, the numbers beside the corner are a second axis.
    across = cells.values[top[1:]][cells.kinds[top[1:]] == Kind.NUMBER]
    if is_monotone(across):
        has_corner = cells.kinds[top[0]] != Kind.EMPTY and len(top) >= len(below)
        if not (has_corner or named) and np.all(cells.kinds[cells.lines[rows]] > Kind.EMPTY):
            return True
        others = (cells.values[cells.line(row)][1:] for row in rows[:SOLID_RUN])
        others = (values[np.isfinite(values)] for values in others)
        if len(across) >= SHORTEST and not any(map(is_monotone, others)):
            return True
    if named:
        return False

    numbers = cells.values[top][cells.kinds[top] == Kind.NUMBER]
    as_pandas_names = np.array_equal(numbers, np.arange(len(numbers)))
    if as_pandas_names and _decimals(cells, top) == {0} and any(_decimals(cells, below)):
        return True
    in_order = is_monotone(across) or bool(len(numbers) > 1 and np.all(np.diff(numbers) > 0))
    return in_order and bool(_outliers(cells, line, rows, dense, NEAR).mean() > 1 / 2)


def _counts_rows(cells: Cells, rows: Integers, dense: Integers) -> bool:
    """Whether the first row says how many follow, and perhaps how many columns they have."""
    if len(rows) <= SHORTEST:
        return False
    top = np.array(cells.line(rows[0]))
    top = top[cells.kinds[top] > Kind.EMPTY]
    stated, count = cells.values[top].tolist(), len(rows) - 1
    is_size = stated in ([count], [count, len(dense)], [len(dense), count])
    return is_size and _decimals(cells, top) == {0}


def _short_lines(cells: Cells, rows: Integers, dense: Integers) -> int:
    """How many of the first rows lack cells that the others have, as a count of the rows does."""
    if len(rows) < SOLID_RUN:
        return 0
    counts = cells.counts[rows[: 2 * SHORTEST]]
    full = min(counts[len(counts) // 4 : -1].min(), dense[-1] + 1)
    return int(np.argmax(counts >= full))


def _settings(cells: Cells, rows: Integers, dense: Integers) -> int:
    """How many of the first rows are unlike all the rest, as a start time or a sample rate is."""
    if len(rows) < SHORTEST or cells.filled_above(int(rows[0])) >= 0:
        return 0
    rest = rows[2:ROWS_JUDGED]
    if _outliers(cells, rows[0], rest, dense, FAR).mean() <= 1 / 2:
        return 0
    second, usual = (_decimals(cells, cells.column(each, dense[0])) for each in (rows[1:2], rest))
    return 2 if second.isdisjoint(usual) or _outliers(cells, rows[1], rest, dense, FAR).all() else 1
