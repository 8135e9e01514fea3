"""Find the tables in a text: which lines are rows of data, and which are everything else."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, ranked, runs
from blockshrink.errors import DataError
from blockshrink.formats.table.cells import CELLS_AT_ONCE, Cells, Index, Kind
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import MOSTLY, is_monotone, trend

MAX_COLUMNS = 100_000
DENSE = 0.2
"""A position has a say in what a row is if it is this full, compared with the fullest."""
LEAST_SHARE = 0.02
"""Lines that are led by an axis set the pattern, unless they are a smaller share than this."""
COMMENT_MARKS = (b"#", b"%", b"//", b"!")


class Region(NamedTuple):
    """The lines that are `rows`, and the `dense` positions in them that hold numbers or times.

    It is `regular` if its rows follow each other and all have `width` cells. The table
    above it ends before the line `first`.
    """

    cells: Cells
    rows: Integers
    dense: Integers
    width: int
    regular: bool
    first: int = 0

    def column(self, position: int) -> Index:
        if not self.regular:
            return self.cells.column(self.rows, position)
        first, stop = (int(self.cells.lines[line]) for line in (self.rows[0], self.rows[-1] + 1))
        return slice(first + position, stop, self.width)

    def spoilt_axis_cells(self) -> Integers:
        """The first cells of lines amid the rows that are like them, but for text in that cell."""
        if len(self.rows) == self.rows[-1] - self.rows[0] + 1:
            return np.zeros(0, int)
        cells = self.cells
        lines = np.setdiff1d(np.arange(self.rows[0], self.rows[-1]), self.rows, assume_unique=True)
        lines = lines[
            (cells.counts[lines] == self.width) & (cells.line_kinds[lines] == Kind.NUMBER)
        ]
        firsts = cells.column(lines, int(self.dense[0]))
        is_comment = [cells.text(cell).lstrip().startswith(COMMENT_MARKS) for cell in firsts]
        return np.asarray(firsts[(cells.kinds[firsts] == Kind.TEXT) & ~np.array(is_comment, bool)])


class _Section(NamedTuple):
    """Among the lines from `first` on, those that look like rows, and those that have words."""

    first: int
    is_row: Mask
    worded: Mask
    dense: Integers


def no_numbers() -> DataError:
    return DataError(
        "it has no rows of numbers. If it should, try --delimiter, --decimal or --skip-rows"
    )


def find_regions(cells: Cells) -> list[Region]:
    """Usually one. Beside a table that is long enough to denoise, shorter ones are not listed."""
    if cells.counts.max() > MAX_COLUMNS:
        raise DataError(f"it has over {MAX_COLUMNS:,} columns. Save the data as NPY")
    if not (whole := _section(cells, 0, len(cells.counts))):
        raise no_numbers()
    sections: list[_Section | None] = [whole]
    if starts := _table_starts(cells, whole):
        ranges = list(pairwise([0, *starts, len(cells.counts)]))
        sizes = [np.count_nonzero(whole.is_row[first:stop]) for first, stop in ranges]
        long = [each for each, size in zip(ranges, sizes, strict=True) if size >= SHORTEST]
        largest = max(zip(sizes, ranges, strict=True))[1]
        sections = [_section(cells, *each) for each in long or [largest]]
    if not (tables := [_region(cells, section) for section in sections if section]):
        raise no_numbers()
    below = (each._replace(first=int(above.rows[-1]) + 1) for above, each in pairwise(tables))
    return [tables[0], *below]


def _table_starts(cells: Cells, section: _Section) -> list[int]:
    """The lines at which further tables begin: where there is text, and the rows do not go on."""
    rows = np.flatnonzero(section.is_row)
    if rows[-1] - rows[0] == len(rows) - 1:
        return []
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    filled_before = np.cumsum(cells.line_kinds > Kind.EMPTY)
    gaps = gaps[filled_before[rows[gaps]] - filled_before[rows[gaps - 1]] > 1]
    runs = np.diff(gaps, prepend=0, append=len(rows))
    gaps = gaps[np.maximum(runs[:-1], runs[1:]) >= SOLID_RUN]

    starts, header = [], cells.texts(cells.filled_above(int(rows[0])))
    for at in gaps.tolist():
        before, after = rows[max(at - SHORTEST, 0) : at], rows[at : at + SHORTEST]
        line = cells.filled_above(int(after[0]))
        goes_on = _goes_on(cells, before, after, int(section.dense[0]))
        if goes_on is None:
            goes_on = cells.texts(line) == header or not (
                section.worded[line] and _is_header(cells, line, int(after[0]))
            )
        if not goes_on:
            starts.append(int(before[-1]) + 1)
            header = cells.texts(line)
    return starts


def _goes_on(cells: Cells, before: Integers, after: Integers, position: int) -> bool | None:
    """Whether the rows `after` continue those `before`. None if no axis tells."""
    if not set(cells.counts[before[-SOLID_RUN:]]) & set(cells.counts[after[:SOLID_RUN]]):
        return False
    earlier, later = (cells.values[cells.column(each, position)] for each in (before, after))
    for values in (earlier, later):
        steps = np.diff(values)
        if len(steps) >= SOLID_RUN and (np.all(steps > 0) or np.all(steps < 0)):
            return not (later[0] - earlier[-1]) * np.sign(steps[0]) < 0
    return None


def _is_header(cells: Cells, line: int, row: int) -> bool:
    words = np.count_nonzero(cells.kinds[cells.line(line)] == Kind.TEXT)
    is_comment = cells.text(cells.lines[line]).lstrip().startswith(COMMENT_MARKS)
    return bool(words >= 2 and abs(cells.counts[line] - cells.counts[row]) <= 1 and not is_comment)


def _region(cells: Cells, section: _Section) -> Region:
    rows = _trimmed_rows(cells, *section)
    counts = cells.counts[rows]
    width, regular = int(counts[0]), bool(counts.min() == counts.max())
    if not regular and (glued := _glued(cells, rows)).any():
        rows, counts = rows[~glued], counts[~glued]
    if not regular:  # stray cells far to the right of a few rows make no columns
        width = int(ranked(counts, len(counts) - min(SHORTEST, (len(counts) + 1) // 2)))
        rows = rows[~_overflows(cells, rows, width)]
    regular = regular and rows[-1] - rows[0] == len(rows) - 1
    return Region(cells, rows, section.dense[section.dense < width], width, bool(regular))


def _glued(cells: Cells, rows: Integers) -> Mask:
    """Lines that hold several records, since their line ends were lost here and there."""
    counts = cells.counts[rows]
    usual = int(np.bincount(counts).argmax())
    is_long = counts >= max(2 * usual - 1, usual + 1)
    above = cells.filled_above(int(rows[0]))
    is_named = above >= 0 and cells.counts[above] > usual and cells.line_kinds[above] == Kind.TEXT
    if is_named or len(runs(is_long)) < 2:
        return np.zeros(len(rows), bool)
    return np.asarray(is_long & (cells.kinds[cells.column(rows, usual)] > Kind.TEXT))


def _overflows(cells: Cells, rows: Integers, width: int) -> Mask:
    """Lines of another shape: their numbers run on past the last column, and no header's do."""
    above = cells.filled_above(int(rows[0]))
    if above >= 0 and cells.counts[above] > width and _is_header(cells, above, int(rows[0])):
        return np.zeros(len(rows), bool)
    last, beyond = (cells.kinds[cells.column(rows, at)] for at in (width - 1, width))
    return np.asarray((last == Kind.NUMBER) & (beyond == Kind.NUMBER))


def _section(cells: Cells, first: int, stop: int) -> _Section | None:
    """Mark the rows among some lines. None if there are none."""
    lines = np.arange(first, stop, dtype=np.int32)
    numeric = lines[cells.line_kinds[first:stop] == Kind.NUMBER]
    if not len(numeric):
        return None
    dense, usual_count = _pattern(cells, numeric)
    leading, words, numbers = _survey(cells, lines, dense)
    worded, usual = words > 0, cells.counts[first:stop] == usual_count

    # The first filled cell tells a row from a header or a labelled total.
    is_row = (leading > Kind.TEXT) | ((leading == Kind.MISSING) & ~worded)
    is_row &= usual | (words <= numbers)
    if len(dense) == 1:  # in a single column, a word between numbers is a bad reading
        is_row[1:-1] |= worded[1:-1] & is_row[:-2] & is_row[2:] & usual[1:-1]
    elif is_row.any() and not _goes_one_way(cells, lines[is_row], int(dense[0])):
        # So is a word in a first column that is no axis, anywhere below the header.
        below_header = np.logical_or.accumulate(is_row | (usual & worded & (numbers == 0)))
        above_end = np.logical_or.accumulate(is_row[::-1])[::-1]
        is_row |= usual & (numbers >= words) & worded & below_header & above_end
    if dense[0] > 0:
        text = np.frombuffer(cells.data, np.uint8)
        is_row &= text.take(cells.starts[cells.lines[first:stop]], mode="clip") != ord("#")
    # Dashes above the first number stand for units, rather than for missing values.
    for line in np.flatnonzero(is_row[: np.argmax(leading > Kind.TEXT)]).tolist():
        is_row[line] &= numbers[line] > 0 or b"-" not in cells.texts(first + line)
    return _Section(first, is_row, worded, dense) if np.any(is_row & ~worded) else None


def _pattern(cells: Cells, numeric: Integers) -> tuple[Integers, int]:
    """The dense positions of some lines that have numbers, and their usual count of cells."""
    numeric = numeric[:: 1 + len(numeric) * int(cells.counts[numeric].max()) // CELLS_AT_ONCE]
    # A long list of settings must not outvote the table below it.
    led = numeric[(cells.kinds[cells.lines[numeric]] > Kind.TEXT) & (cells.counts[numeric] > 1)]
    worded = cells.kinds[cells.lines[numeric]] == Kind.TEXT
    if len(led) >= max(SHORTEST, LEAST_SHARE * len(numeric)) and _goes_one_way(cells, led, 0):
        numeric = numeric[~worded]

    counts = cells.counts[numeric]
    kinds = cells.kinds[cells.column(numeric[:, None], np.arange(counts.max()))]
    filled, words = np.sum(kinds > Kind.TEXT, axis=0), np.sum(kinds == Kind.TEXT, axis=0)
    dense = filled >= DENSE * filled.max()
    if np.any(dense & (filled > words)):
        dense &= filled > words
    return np.flatnonzero(dense), int(np.bincount(counts).argmax())


def _survey(cells: Cells, lines: Integers, dense: Integers) -> tuple[Integers, Integers, Integers]:
    """In each line's dense positions: the kind of the first filled cell, its words, its numbers."""
    leading = np.empty(len(lines), np.uint8)
    words, numbers = np.empty((2, len(lines)), np.min_scalar_type(len(dense)))
    step = 1 + CELLS_AT_ONCE // len(dense)
    for start in range(0, len(lines), step):
        part = slice(start, start + step)
        kinds = cells.kinds.take(cells.column(lines[part], dense[:, None]))
        words[part] = (kinds == Kind.TEXT).sum(axis=0, dtype=words.dtype)
        numbers[part] = (kinds == Kind.NUMBER).sum(axis=0, dtype=words.dtype)
        leading[part], blank = kinds[0], np.flatnonzero(kinds[0] == Kind.EMPTY)
        leading[part][blank] = kinds[np.argmax(kinds[:, blank] > Kind.EMPTY, axis=0), blank]
    return leading, words, numbers


# --------------------------------------------------------------------------------------------------
# Where a table's rows begin and end, among lines that only look like them.


SOLID_RUN = 8
"""Fewer rows than this, apart from the rest, must resemble the rest to count."""
ROWS_JUDGED, COLUMNS_JUDGED = 1000, 200
NEAR = 1.5
"""A number within this many of its column's ranges from their middle may belong to it."""
FAR = 20
"""A first row this many ranges away from all the others is no reading."""
MOST_TOTALS = 2


def _goes_one_way(cells: Cells, rows: Integers, position: int) -> bool:
    """Whether a column holds times, or numbers that mostly rise or mostly fall."""
    index = cells.column(rows[-ROWS_JUDGED:], position)
    if np.mean(cells.kinds[index] == Kind.TIME) >= MOSTLY:
        return True
    values = cells.values[index]
    return trend(values[np.isfinite(values)]).onward >= MOSTLY


def _trimmed_rows(
    cells: Cells, first: int, is_row: Mask, worded: Mask, dense: Integers
) -> Integers:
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


# --------------------------------------------------------------------------------------------------
# In a table aligned by spaces, an empty cell leaves no trace but its position.


LEAST_FULL = 0.02
"""At least this share of the lines must have all their cells."""
LINES_JUDGED = 200


def restore_empty_cells(cells: Cells) -> Cells:
    """Insert the cells that short lines lack, if the full lines show where the columns are."""
    numeric = np.flatnonzero(cells.line_kinds == Kind.NUMBER)
    if not len(numeric):
        return cells
    counts = cells.counts[numeric]
    frequency = np.bincount(counts)
    enough = min(frequency.max(), SOLID_RUN + LEAST_FULL * len(numeric))
    width = int(np.flatnonzero(frequency >= enough)[-1])
    short = numeric[counts < width]
    if not len(short) or (borders := column_borders(cells, numeric[counts == width])) is None:
        return cells

    # Each cell of a short line belongs to the column that its middle lies in.
    sizes = cells.counts[short]
    firsts = np.repeat(cells.lines[short], sizes)
    positions = np.arange(len(firsts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    middles = np.mean(_edges(cells, firsts + positions, firsts), axis=0)
    skipped = np.searchsorted(borders, middles) - positions
    skipped[positions > 0] = np.diff(skipped)[positions[1:] > 0]
    before = np.repeat(firsts + positions, skipped.clip(0))
    return replace(
        cells,
        lines=cells.lines + np.searchsorted(before, cells.lines).astype(np.int32),
        starts=np.insert(cells.starts, before, cells.starts[before]),
        lengths=np.insert(cells.lengths, before, 0),
        shape_ids=np.insert(cells.shape_ids, before, Kind.EMPTY),
        values=np.insert(cells.values, before, np.nan),
    )


def column_borders(cells: Cells, lines: Integers) -> Floats | None:
    """Where in a line the gaps between columns lie, given lines with equally many cells.

    None unless each column is aligned: on the right, or on the left but for a sign.
    """
    which = cells.lines[lines[-LINES_JUDGED:], None] + np.arange(cells.counts[lines[0]])
    left, right = _edges(cells, which, which[:, :1])
    if not np.all((np.ptp(left, axis=0) <= 1) | (np.ptp(right, axis=0) == 0)):
        return None
    return np.asarray((right.max(axis=0)[:-1] + left.min(axis=0)[1:]) / 2)


def _edges(cells: Cells, which: Integers, firsts: Integers) -> tuple[Integers, Integers]:
    """Where in its line each cell's word begins and ends; `firsts` are the lines' first cells."""
    words = np.array([len(shape.text.lstrip()) or 1 for shape in cells.shapes])
    right = cells.stops(which) - cells.starts[firsts]
    return right - words[cells.shape_ids[which]], right
