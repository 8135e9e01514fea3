"""Keep finding a stream's layout: that of all its first lines, and later of its latest rows."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Mask
from blockshrink.errors import DataError
from blockshrink.formats.document import Reading
from blockshrink.formats.table.layout import no_numbers
from blockshrink.formats.table.live.layout import Layout, find_layout
from blockshrink.noise.model import SHORTEST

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
        self.layout: Layout | None = None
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
