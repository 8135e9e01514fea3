"""A table that is still being written, of which only the latest lines are kept.

Now and then those lines are read as a file, which gives their `layout` (`finder`). Further lines
are read by that layout (`rows`, `clock`), cut into signals (`series`), and given new numbers
(`writer`).

Lines are numbered from the first one of the stream. Each step is told a *horizon*, and uses no line
from there on, although such lines may have arrived already.
"""

import numpy as np

from blockshrink.arrays import Integers, Mask
from blockshrink.formats.document import Reading, Writing
from blockshrink.formats.table.edges import SOLID_RUN
from blockshrink.formats.table.live.finder import LayoutFinder
from blockshrink.formats.table.live.layout import Layout
from blockshrink.formats.table.live.rows import Rows, read_rows
from blockshrink.formats.table.live.series import RecentSignal, recent_signals
from blockshrink.formats.table.live.writer import LiveWriter, NewValues, reshaped_places
from blockshrink.signals import NOT_CHOSEN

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
    def layout(self) -> Layout | None:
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
        found = recent_signals(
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

    def _begin_writing(self, layout: Layout) -> None:
        places = []
        if self._writing.reshapes:
            places = reshaped_places(layout, are_chosen=bool(self._reading.columns))
        if self._writing.derivative:
            self.finder.insist_on(places)
        self._writer = LiveWriter(layout, self._writing, places)

    def _lacks_twin(self, place: int) -> bool:
        return bool(self._writing.reshapes and self._writer and place not in self._writer.reshaped)
