"""A table that is still being written, of which only the latest lines are kept.

Now and then those lines are read as a file, which gives their layout. Further lines are read by
that layout (`live_rows`), cut into signals, and given new numbers.

Lines are numbered from the first one of the stream. Each step is told a *horizon*, and uses no
line from there on, although such lines may have arrived already.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.errors import DataError
from blockshrink.formats.document import Reading, Writing
from blockshrink.formats.table.live_rows import (
    LINE_ENDS,
    AxisCells,
    NumberColumn,
    RowLayout,
    Rows,
    cells_of,
    find_layout,
    read_rows,
)
from blockshrink.formats.table.regions import SOLID_RUN, no_numbers
from blockshrink.formats.table.writer import NO_DIGITS, Edit, Layer, Precision, precision, spliced
from blockshrink.markers import without_markers
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import names
from blockshrink.roles.arrangement import MEASUREMENTS_ASKED, Series, order_along
from blockshrink.roles.dates import Stamps
from blockshrink.roles.measurements import completed
from blockshrink.signals import NOT_CHOSEN, Signal

GROWTH, LONGEST_WAIT = 0.5, 1024
"""The layout is found afresh once the table has grown by this share, or by this many lines."""
NO_TWIN = "no measurement in the first rows; name it with --column"


class LiveTable:
    """Keeps about the latest `history` lines of a stream, and what they show.

    Attributes
    ----------
    arrived
        The number of lines so far.
    next_reading
        The horizon from which `read_again` is due.
    """

    def __init__(self, reading: Reading, writing: Writing, history: int) -> None:
        self.finder = LayoutFinder(reading)
        self.arrived = self._last_reading = 0
        self.next_reading = reading.skip_rows + 1
        self._reading, self._writing, self._history = reading, writing, history
        self._lines: list[bytes] = []
        self._first = 0  # the number of the first of `_lines`
        self._rows: Rows | None = None
        self._writer: LiveWriter | None = None
        self._rows_forgotten = self._strays = self._first_stray = 0

    @property
    def layout(self) -> RowLayout | None:
        return self.finder.layout

    def extend(self, lines: list[bytes]) -> None:
        self._lines += lines
        self.arrived += len(lines)

    def lines(self, start: int, stop: int) -> list[bytes]:
        return self._lines[start - self._first : stop - self._first]

    def read_again(self, horizon: int, written: int) -> None:
        """Find the layout of the lines before `horizon`. Those before `written` have gone out."""
        old, kept = self.layout, max(horizon - self._history - self._first, 0)
        is_row = np.zeros(0, bool)
        if old:
            is_row = self._rows_before(horizon).is_row[: horizon - self._first]
        self._rows_forgotten += int(is_row[:kept].sum())
        self._lines, self._first, self._rows = self._lines[kept:], self._first + kept, None

        lines, unseen = self.lines(self._first, horizon), horizon - self._last_reading
        self.finder.look_at(lines, self._first, is_row[kept:], unseen)
        wait = 1
        if layout := self.layout:
            wait = min(max(int(GROWTH * len(layout.rows)), 1), LONGEST_WAIT)
            if not (old and layout.is_shaped_like(old)) or written <= self.finder.top:
                self._begin_writing(layout)
        self._last_reading, self.next_reading = horizon, horizon + wait

    def signals(self, due: range, horizon: int, most: int) -> list[RecentSignal]:
        """Each signal with samples in the lines `due`, with at most `most` of its latest."""
        if not self.layout or self.layout.is_undecided:
            return []
        found = _recent_signals(
            self.layout,
            self._rows_before(horizon),
            due=range(due.start - self._first, due.stop - self._first),
            horizon=horizon - self._first,
            most=most,
            missing=self._reading.missing,
        )
        return [
            each._replace(lines=each.lines + self._first)
            for each in found
            if not self._lacks_twin(each.signal.column - 1)
        ]

    def row_numbers(self, lines: Integers) -> Integers:
        """How many rows came before each of some lines."""
        assert self._rows
        rows = np.flatnonzero(self._rows.is_row)
        return np.asarray(self._rows_forgotten + rows.searchsorted(lines - self._first))

    def write(self, due: range, news: list[NewValues]) -> bytes:
        """The lines `due`, with their new values."""
        lines = self.lines(due.start, due.stop)
        if not (self.layout and self._writer and lines):
            return b"".join(lines)
        is_row = self._rows_before(due.stop).is_row[due.start - self._first :][: len(due)]
        for at in np.flatnonzero(~is_row).tolist():
            if due[at] > self.finder.first_row and lines[at].strip():
                self._strays += 1
                self._first_stray = self._first_stray or due[at] + 1
        news = [each._replace(lines=each.lines - due.start) for each in news]
        return self._writer.write(lines, is_row, self.layout, news)

    def left_alone(self) -> list[tuple[str, str]]:
        """The (name, reason) of each column that is not denoised, as of the latest reading."""
        if not self.layout:
            return []
        reasons = []
        for place, column in self.layout.numbers.items():
            reason = column.signal.left_alone
            if self._lacks_twin(place) and reason in ("", NOT_CHOSEN) and not self._reading.columns:
                reason = NO_TWIN
            reasons.append((column.signal.name, reason))
        return [(name, reason) for name, reason in reasons if reason] + self.layout.others

    def notes(self) -> list[str]:
        notes = []
        if self.layout and self.layout.is_undecided:
            notes.append("the rows were too few to tell one series from several. Give --by")
        if self._strays == 1:
            notes.append(f"line {self._first_stray:,} is no row, and was left as it is")
        elif self._strays:
            notes.append(
                f"{self._strays:,} lines are no rows, and were left as they are; "
                f"the first is line {self._first_stray:,}"
            )
        return notes

    def _rows_before(self, horizon: int) -> Rows:
        """The kept lines as read by the layout, up to the horizon at least."""
        assert self.layout
        done = self._first + (len(self._rows.is_row) if self._rows else 0)
        if not self._rows or done < horizon:
            # Reading many lines at once is cheaper, and these will be needed before long.
            lines = self.lines(done, horizon + LONGEST_WAIT)
            self._rows = read_rows(lines, self.layout, self._rows)
            self._rows.is_row[: max(self.finder.first_row - self._first, 0)] = False
            self._set_sections_aside(self._rows.is_row, done)
        return self._rows

    def _set_sections_aside(self, is_row: Mask, start: int) -> None:
        """From the line `start` on: the first numbers under a title may be a section's own."""
        first = max(start - SOLID_RUN, self.finder.first_row, self._first) - self._first
        for at in (first + np.flatnonzero(~is_row[first:])).tolist():
            if self._lines[at].rstrip().endswith(b":"):
                is_row[at : at + 1 + SOLID_RUN] = False

    def _begin_writing(self, layout: RowLayout) -> None:
        places = []
        if self._writing.reshapes:
            places = _reshaped_places(layout, are_chosen=bool(self._reading.columns))
        if self._writing.derivative:
            self.finder.insist_on(places)
        self._writer = LiveWriter(layout, self._writing, places)

    def _lacks_twin(self, place: int) -> bool:
        return bool(self._writing.reshapes and self._writer and place not in self._writer.reshaped)


# --------------------------------------------------------------------------------------------------
# Keep finding a stream's layout: that of all its first lines, and later of its latest rows.


PLAINLY_A_TABLE = 100
"""Fewer rows than this may still be a list of settings, or a few messages with numbers in them."""
LONGEST_HEAD = 256
"""Lines above the rows that are remembered, for the names and the sample rate in them."""


class LayoutFinder:
    """Lines are numbered from the first one of the stream.

    Attributes
    ----------
    layout, failure
        The latest layout; or None, and why there is none.
    top, first_row
        The lines at which the table's header and its rows begin.
    """

    def __init__(self, reading: Reading) -> None:
        self.layout: RowLayout | None = None
        self.failure = no_numbers()
        self.top = self.first_row = 0
        self._reading = self._table_reading = reading
        self._head: list[bytes] = []
        self._is_settled = False
        self._ordered: set[int] = set()

    def insist_on(self, places: list[int]) -> None:
        """Take these columns for the measurements from now on, whatever their values."""
        columns = tuple(str(place + 1) for place in places)
        self._table_reading = replace(self._reading, columns=columns)

    def look_at(self, lines: list[bytes], first: int, is_row: Mask, unseen: int) -> None:
        """Find the layout of `lines`, which start at line `first`.

        `is_row` marks the rows by the layout so far. The last `unseen` lines are new to it.
        """
        if not self._is_settled:
            skipped = max(self._reading.skip_rows - first, 0)
            self._read_from(lines[skipped:], first + skipped, fewest_rows=1)
            return
        rows = np.flatnonzero(is_row).tolist()
        if is_row[-unseen:].mean() < 1 / 2:  # another table may have begun
            end = rows[-1] + 1 if rows else 0
            if self._read_from(lines[end:], first + end, fewest_rows=PLAINLY_A_TABLE):
                return
        if len(rows) >= SHORTEST:
            self._read_rows([lines[row] for row in rows])

    def _read_from(self, lines: list[bytes], first: int, *, fewest_rows: int) -> bool:
        """Take the layout from lines among which a table begins. False if none does."""
        try:
            found = find_layout(lines, self._reading)
        except DataError as error:
            if not self.layout:
                self.failure = error
                self._check_options(lines)
            return False
        if len(found.rows) < fewest_rows:
            return False
        first_row = int(found.rows[0])
        self.layout, self.top, self.first_row = found, first + found.top, first + first_row
        self._head = lines[:first_row][-LONGEST_HEAD:]
        self._is_settled = len(found.rows) >= PLAINLY_A_TABLE
        self._ordered = set()
        return True

    def _read_rows(self, rows: list[bytes]) -> None:
        """Judge the columns afresh. The first header serves, so that no message passes for one."""
        assert self.layout
        self._ordered |= set(self.layout.measurements)
        reading = replace(self._table_reading, encoding=self.layout.encoding)
        try:
            found = find_layout([*self._head, *rows], reading, self._ordered)
        except DataError:  # such as for a chosen column that has been empty for long
            return
        if found.is_shaped_like(self.layout):
            self.layout = found

    def _check_options(self, lines: list[bytes]) -> None:
        """Raise the failure if there is plainly a table, and the options do not fit it."""
        without_names = replace(self._reading, columns=(), by=(), uncertainty=None)
        if without_names == self._reading or len(lines) < PLAINLY_A_TABLE:
            return
        try:
            rows = len(find_layout(lines, without_names).rows)
        except DataError:
            return
        if rows >= PLAINLY_A_TABLE:
            raise self.failure


# --------------------------------------------------------------------------------------------------
# Cut the recent rows into signals, each in the order of its axis.


class RecentSignal(NamedTuple):
    """The latest samples of a `signal`, and the one of the `lines` that each stands in.

    `due` has the indices of those that are to be written now. `rate` is the samples per second of
    a signal that has no axis, if the table tells.
    """

    signal: Signal
    lines: Integers
    due: Integers
    rate: float | None


def _recent_signals(
    layout: RowLayout, rows: Rows, *, due: range, horizon: int, most: int, missing: tuple[str, ...]
) -> Iterator[RecentSignal]:
    """Each signal that has a sample in the lines `due`, with its `most` latest before `horizon`.

    Numbers among the texts in `missing` stand for no reading.
    """
    every = np.flatnonzero(rows.is_row[:horizon])
    codes, groups = rows.group_codes[every], list(rows.groups)
    markers = tuple(text.replace(layout.dialect.decimal.decode(), ".") for text in missing)
    by_clock: dict[AxisCells | None, dict[int, NumberColumn]] = {}
    for place, column in layout.measurements.items():
        by_clock.setdefault(column.clock, {})[place] = column

    for code in dict.fromkeys(codes[slice(*every.searchsorted((due.start, due.stop)))].tolist()):
        for clock, columns in by_clock.items():
            lines = every[codes == code][-most:]
            series = _arranged(lines, rows, clock, columns) if clock else Series(None, None)
            lines = series.of(lines)
            is_due = np.flatnonzero((lines >= due.start) & (lines < due.stop))
            for place, column in columns.items():
                if (place, frozenset(groups[code])) in layout.spared:
                    continue
                signal = replace(
                    column.signal,
                    samples=rows.numbers[place][lines],
                    axis=series.axis,
                    breaks=series.breaks,
                    group=groups[code],
                    uncertainties=_uncertainties(rows, column, lines),
                    notes=(),
                    rows=None,
                )
                yield RecentSignal(without_markers(signal, markers), lines, is_due, column.rate)


@np.errstate(all="ignore")
def _arranged(
    lines: Integers, rows: Rows, clock: AxisCells, columns: dict[int, NumberColumn]
) -> Series:
    """The order of some lines along their axis."""
    model = next(iter(columns.values())).axis
    assert model
    positions = rows.positions[clock][lines]
    if clock.order and not model.is_date:
        positions = Stamps(days=None, clock=positions).seconds()  # which goes on past midnight
    asked = list(columns)[:MEASUREMENTS_ASKED]
    measured = np.array([rows.numbers[place][lines] for place in asked]).T
    series = order_along(model._replace(positions=positions), measured)
    if series.axis is None and np.isfinite(positions).any():  # they say only how long it all took
        evenly = np.linspace(np.nanmin(positions), np.nanmax(positions), len(lines))
        return Series(None, model._replace(positions=evenly))
    return series


def _uncertainties(rows: Rows, column: NumberColumn, lines: Integers) -> Floats | None:
    if not (number := column.signal.uncertainty_column):
        return None
    stated = rows.numbers[number - 1][lines]
    return completed(stated) if np.any(np.isfinite(stated) & (stated > 0)) else None


# --------------------------------------------------------------------------------------------------
# Put new numbers into lines as they pass, and leave every other byte as it is.


class NewValues(NamedTuple):
    """For the cells at `place` in some `lines`. Their last digit must be `resolution` or finer."""

    place: int
    lines: Integers
    values: Floats
    resolution: float


def _reshaped_places(layout: RowLayout, *, are_chosen: bool) -> list[int]:
    """The columns that get a twin or a derivative.

    Too few rows cannot show which those are. Then only a name spares a column its twin.
    """
    if are_chosen or len(layout.rows) >= SHORTEST:
        return list(layout.measurements)
    has_axis = 0 in layout.axis_places and len(layout.numbers) > 1
    unmeasured = (names.is_time, names.is_key, names.is_identifier)
    return [
        place
        for place, column in layout.numbers.items()
        if (place or not has_axis) and not any(says(column.field.name) for says in unmeasured)
    ]


class LiveWriter:
    """Writes the rows of one table.

    The columns at the places `reshaped` get a twin, or hold a derivative, as `writing` says. They
    do so in every row, whatever is learned about them later, since the header cannot be recalled.
    """

    def __init__(self, layout: RowLayout, writing: Writing, reshaped: list[int]) -> None:
        self.reshaped, self._writing = reshaped, writing
        self._headers = self._header_edits(layout)
        self._digits: dict[int, Precision] = {}

    def write(
        self, lines: list[bytes], is_row: Mask, layout: RowLayout, news: list[NewValues]
    ) -> bytes:
        """The lines, with the `news`, whose line numbers count within `lines`."""
        cells, rows = cells_of(lines, layout), np.flatnonzero(is_row)
        layer = Layer(cells, layout.encoding, self._writing)

        def put(place: int, lines: Integers, values: Floats, needed: Precision) -> None:
            index, column = cells.column(lines, place), layout.numbers[place]
            layer.put(index, cells.values[index], values)
            layer.spell(index, layer.style(column.field, column.shapes, needed))

        for place in self.reshaped:
            filled = rows[cells.counts[rows] > place]
            put(place, filled, np.full(len(filled), np.nan), NO_DIGITS)
        for new in news:
            if needed := self._needed(new, cells.values[cells.column(new.lines, new.place)]):
                put(new.place, new.lines, new.values, needed)
        for line in np.flatnonzero(~is_row).tolist():
            at = int(cells.starts[cells.lines[line]])
            edits = self._headers.get(lines[line].rstrip(LINE_ENDS), [])
            layer.edit_text((at + start, at + stop, text) for start, stop, text in edits)
        return b"".join(spliced(b"".join(lines), [layer]))

    def _needed(self, new: NewValues, old: Floats) -> Precision | None:
        """A column's digits only ever grow in number, so that they do not come and go."""
        changes = np.isfinite(new.values) & ((new.values != old) | (self._writing.derivative > 0))
        if not len(values := new.values[changes]):
            return None
        low, high = float(values.min()), float(values.max())
        needed = precision(values, np.full(len(values), new.resolution), low, high)
        needed = needed.merged(self._digits.get(new.place, needed))._replace(low=low, high=high)
        self._digits[new.place] = needed
        return needed

    def _header_edits(self, layout: RowLayout) -> dict[bytes, list[Edit]]:
        """For each line of the header, which a restarted device may send again."""
        layer, text = Layer(cells_of([], layout), layout.encoding, self._writing), layout.text
        by_line: dict[int, list[Edit]] = defaultdict(list)
        for column in (layout.numbers[place] for place in self.reshaped):
            for start, stop, new in layer.renamed_headings(column.field, column.axis):
                line = text.rfind(b"\n", 0, start) + 1
                by_line[line].append((start - line, stop - line, new))
        return {text[at : text.find(b"\n", at)].rstrip(b"\r"): each for at, each in by_line.items()}
