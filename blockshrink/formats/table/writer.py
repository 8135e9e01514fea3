"""Put new numbers into a table, and leave every other byte as it is.

New values are gathered cell by cell. At the end each column gets a style that suits its values,
and the file is written a chunk at a time, with all cells of one style spelled in one step.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from heapq import heappop, heappush
from itertools import pairwise
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.formats.document import Signal, Writing
from blockshrink.formats.table.bulk import positions_by_key
from blockshrink.formats.table.cells import CELLS_AT_ONCE, SPACES, Cells, Index
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.renaming import Renaming
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.splice import Edits, insertions, joined_runs, splice
from blockshrink.formats.table.style import Precision, Style, column_style, precision
from blockshrink.formats.table.text import Text

JUDGED = 20_000
"""About this many of a signal's values decide how many digits all of them get."""
SHARE_OF_CHANGE = 1 / 4
"""The last digit is this fine beside nearly all changes, so it adds under 3% of the noise."""
SHARE_OF_ERROR = 1 / 100
"""A standard error gets three significant digits."""
SHARE_OF_DERIVATIVE = 1 / 10_000
"""A derivative gets five, both of its own size and of its range."""
KEEP, COPY, FIRST_STYLE = range(3)
"""What becomes of a cell: nothing, a twin with the same text, or a number in some style."""
UNKNOWN = np.inf
"""Stands for a new value that is not known, and is spelled nan. NaN means that there is none."""


class TableWriter:
    """Writes `text` to `target`, with new values for the signals that lie in `fields`."""

    def __init__(
        self, text: Text, cells: Cells, fields: dict[Signal, Field], target: Path, writing: Writing
    ) -> None:
        self._text, self._cells, self._fields = text, cells, fields
        self._target, self._mode = target, writing.mode
        self._signals: dict[Signal, None] = {}  # those that were put, in order
        self._layers = [_Layer(text, cells, writing, errors=writing.mode == "errors")]
        if writing.mode == "append" and writing.with_errors:
            self._layers.append(_Layer(text, cells, writing, errors=True))

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        self._signals[signal] = None
        part = slice(start, start + len(clean))
        index, old = _cells_of(signal, self._fields[signal], part), signal.samples[part]
        for layer in self._layers:
            new = errors if layer.holds_errors else clean
            assert new is not None
            if self._mode == "residual":
                new = old - new
            if layer.is_new_quantity:  # the old reading must not stand in for it
                new = np.where(np.isnan(new), UNKNOWN, new)
            layer.values[index] = np.where(np.isfinite(old), new, np.nan)

    def finish(self) -> list[str]:
        cells, by_field = self._cells, defaultdict(list)
        for signal in self._signals:
            by_field[self._fields[signal]].append(signal)
        for layer in self._layers:
            for field, signals in by_field.items():
                layer.prepare(field, signals)

        # Cutting before numbers keeps the words of a header together.
        even = np.arange(CELLS_AT_ONCE, cells.lines[-1], CELLS_AT_ONCE, dtype=np.int32)
        line_starts = cells.lines[cells.lines.searchsorted(even)]
        even = np.where(cells.kinds[even] == Kind.NUMBER, even, line_starts)
        cuts = sorted({0, *even.tolist(), int(cells.lines[-1])})
        offsets = [0, *cells.starts[cuts[1:-1]].tolist(), len(cells.data)]
        with self._target.open("wb") as file:
            for (first, stop), span in zip(pairwise(cuts), pairwise(offsets), strict=True):
                edits = [each for layer in self._layers for each in layer.edits(first, stop)]
                file.write(self._text.as_in_file(splice(cells.data, *span, edits)))
        return []


def _cells_of(signal: Signal, field: Field, part: slice) -> Index:
    return field.cells_at(part if signal.rows is None else signal.rows[part])


class _Layer:
    """One new number for each of some cells: its replacement, or a twin to put beside it."""

    def __init__(self, text: Text, cells: Cells, writing: Writing, *, errors: bool) -> None:
        self._cells, self._encoding, self._writing = cells, text.encoding, writing
        self._appends = writing.mode == "append"
        self._derivative = 0 if writing.mode == "residual" else writing.derivative
        self.holds_errors = errors
        self.is_new_quantity = errors or self._derivative > 0
        self.values = np.full(len(cells.starts), np.nan)
        self._fates = np.zeros(len(cells.starts), np.uint16)
        self._styles: dict[Style, int] = {}
        self._spans: dict[Style, Integers] = {}
        self._headings: list[tuple[int, int, bytes]] = []  # a heap of (stop, start, new text)

    def prepare(self, field: Field, signals: list[Signal]) -> None:
        """Decide what becomes of each cell of the field, and of its header."""
        cells, renaming = self._cells, self._renaming(field, signals[0])
        rewritten = self._rewritten(self.values[field.index], cells.values[field.index])
        fates = np.full(len(rewritten), COPY if self._appends else KEEP, np.uint16)
        if rewritten.any():
            style = self._style(field, signals, renaming)
            fates[rewritten] = self._styles.setdefault(style, FIRST_STYLE + len(self._styles))
        self._fates[field.index] = fates
        if self._appends or self._derivative:
            for start, stop, text in renaming.edits(added=self._appends):
                heappush(self._headings, (stop, start, text))

    def edits(self, first: int, stop: int) -> Iterator[Edits]:
        """The edits to the cells numbered from `first` to before `stop`, asked for in order."""
        cells, styles = self._cells, list(self._styles)
        found = []
        while self._headings and self._headings[0][0] <= cells.stops(stop - 1):
            found.append(heappop(self._headings))
        if found:
            stops, starts, texts = zip(*found, strict=True)
            yield insertions(np.array(stops), list(texts))._replace(starts=np.array(starts))

        touched = first + np.flatnonzero(self._fates[first:stop])
        if not len(touched):
            return
        for members in positions_by_key(self._fates[touched]):
            which = touched[members]
            fate, ends = self._fates[which[0]], cells.stops(which)
            if fate == COPY:
                yield self._copies(which)
                continue
            style = styles[fate - FIRST_STYLE]
            texts_and_lengths = style.spell(self.values[which])
            if self._appends:
                yield Edits(ends, ends, *texts_and_lengths)
            else:
                spans = self._replaced(style).take(cells.shape_ids[which], axis=1)
                yield Edits(*(cells.starts[which] + spans), *texts_and_lengths)

    def _rewritten(self, values: Floats, old: Floats) -> Mask:
        """A denoised value that equals the old one keeps the old one's text."""
        if self.is_new_quantity or self._writing.mode == "residual":
            return np.asarray(~np.isnan(values))
        return np.asarray(np.isfinite(values) & (values != old))

    def _style(self, field: Field, signals: list[Signal], renaming: Renaming) -> Style:
        needs = [*filter(None, (self._precision(field, signal) for signal in signals))]
        shapes = self._cells.shapes_in(field.index)
        style = column_style(
            shapes,
            self._cells.dialect,
            reduce(Precision.merged, needs or [Precision(decimals=0, mantissa=0, low=0, high=0)]),
            new_quantity=self.is_new_quantity,
            keeps_unit=not self._derivative,
        )
        if not self._appends:
            return style
        # A twin is a whole cell, so it brings the delimiter and all that surrounds the old numbers.
        (start, stop), model = style.replaced(shapes[0]), shapes[0].text
        if self._cells.dialect.labelled:  # a label's digits are not in the shape
            ids = self._cells.shape_ids[field.index]
            row = np.flatnonzero(ids == self._cells.shapes.index(shapes[0]))[:1]
            model = self._cells.text(int(np.asarray(field.cells_at(row))[0]))
        before = self._cells.dialect.delimiter + renaming.label(model[:start]) + style.before
        after = style.after + model[stop:]
        return replace(style, before=before.replace(b"\0", b""), after=after.replace(b"\0", b""))

    def _precision(self, field: Field, signal: Signal) -> Precision | None:
        """The digits that one signal's new values need. None if it has none."""
        index = _cells_of(signal, field, slice(len(signal.samples)))
        values, old = self.values[index], self._cells.values[index]
        if self.is_new_quantity:
            values = np.where(values == UNKNOWN, np.nan, values)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        rewritten = self._rewritten(values, old)
        if not (count := int(np.count_nonzero(rewritten))):
            return None
        stride = 1 + count // JUDGED
        some = np.append(stride * np.flatnonzero(rewritten[::stride]), rewritten.argmax())
        values = values[some]
        if self.holds_errors:
            last_digits = SHARE_OF_ERROR * values
        elif self._derivative:
            last_digits = SHARE_OF_DERIVATIVE * np.minimum(np.abs(values), high - low or np.inf)
        elif self._writing.mode == "residual":
            last_digits = SHARE_OF_CHANGE * np.abs(values)
        else:
            last_digits = SHARE_OF_CHANGE * np.abs(values - old[some])
        return precision(values, last_digits, low, high)

    def _renaming(self, field: Field, signal: Signal) -> Renaming:
        suffix = ""
        if self._appends and self.holds_errors:
            suffix = "_error"
        elif self._appends and not self._derivative:
            suffix = "_denoised"
        delimiter = self._cells.dialect.delimiter
        return Renaming(field, suffix, self._derivative, signal.axis, delimiter, self._encoding)

    def _copies(self, which: Integers) -> Edits:
        """Twins with the same text, for cells that have no new value."""
        cells, delimiter = self._cells, self._cells.dialect.delimiter
        if delimiter == SPACES:
            which = which[cells.kinds[which] != Kind.EMPTY]
        starts, ends = cells.starts[which], cells.stops(which)
        if not len(which):
            return insertions(ends, [])
        source = delimiter + cells.data[starts[0] : ends[-1]]
        run_starts, run_lengths = np.zeros((2, len(which), 2), int)
        run_starts[:, 1], run_lengths[:, 1] = starts - starts[0] + len(delimiter), ends - starts
        run_lengths[:, 0] = len(delimiter)
        texts = joined_runs(source, run_starts.ravel(), run_lengths.ravel())
        return Edits(ends, ends, texts, run_lengths.sum(axis=1))

    def _replaced(self, style: Style) -> Integers:
        """For each shape, where the part that the style replaces starts and stops: (2, shapes)."""
        if style not in self._spans:
            self._spans[style] = np.array([style.replaced(each) for each in self._cells.shapes]).T
        return self._spans[style]
