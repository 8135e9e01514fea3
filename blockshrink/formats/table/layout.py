"""Find the tables in a text: which lines are rows of data, and which are everything else."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, Mask, ranked, runs
from blockshrink.errors import DataError
from blockshrink.formats.table.cells import CELLS_AT_ONCE, Cells, Index
from blockshrink.formats.table.edges import SOLID_RUN, goes_one_way, trimmed_rows
from blockshrink.formats.table.shapes import Kind
from blockshrink.noise.model import SHORTEST

MAX_COLUMNS = 100_000
DENSE = 0.2
"""A position has a say in what a row is if it is this full, compared with the fullest."""
LEAST_SHARE = 0.02
"""Lines that are led by an axis set the pattern, unless they are a smaller share than this."""
COMMENT_MARKS = (b"#", b"%", b"//", b"!")


class Region(NamedTuple):
    """The lines that are `rows`, and the `dense` positions in them that hold numbers or times.

    It is `regular` if its rows follow each other and all have `width` cells.
    """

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
    return tables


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
    rows = trimmed_rows(cells, *section)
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
    return np.asarray(is_long & (cells.kinds[cells.lines[rows + 1] - 1] == Kind.NUMBER))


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
    elif is_row.any() and not goes_one_way(cells, lines[is_row], int(dense[0])):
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
    if len(led) >= max(SHORTEST, LEAST_SHARE * len(numeric)) and goes_one_way(cells, led, 0):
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
