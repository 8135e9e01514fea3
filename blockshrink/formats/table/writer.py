"""Put new numbers into a table, and leave every other byte as it is.

New values are gathered cell by cell. At the end each column gets a style that suits its values,
and the file is written a chunk at a time, with all cells of one style spelled in one step.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from heapq import heappop, heappush
from itertools import pairwise
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, positions_by_key
from blockshrink.formats.document import Writing
from blockshrink.formats.table.cells import CELLS_AT_ONCE, SPACES, Cells, Index
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.renaming import Edit, Renaming
from blockshrink.formats.table.shapes import TO_SHAPE, Kind, Shape
from blockshrink.formats.table.splice import Edits, insertions, splice
from blockshrink.formats.table.style import Precision, Style, column_style, precision
from blockshrink.formats.table.text import Text
from blockshrink.signals import Axis, Signal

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
NO_DIGITS = Precision(decimals=0, mantissa=0, low=0, high=0)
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
        self._layers = [Layer(cells, text.encoding, writing, errors=writing.mode == "errors")]
        if writing.mode == "append" and writing.with_errors:
            self._layers.append(Layer(cells, text.encoding, writing, errors=True))

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        self._signals[signal] = None
        part = slice(start, start + len(clean))
        index, old = self._fields[signal].cells_at(signal.rows_at(part)), signal.samples[part]
        for layer in self._layers:
            new = errors if layer.holds_errors else clean
            assert new is not None
            layer.put(index, old, old - new if self._mode == "residual" else new)

    def finish(self) -> list[str]:
        by_field = defaultdict(list)
        for signal in self._signals:
            by_field[self._fields[signal]].append(signal)
        for layer in self._layers:
            for field, signals in by_field.items():
                needs = filter(None, (layer.precision(field, signal) for signal in signals))
                needed = reduce(Precision.merged, [*needs] or [NO_DIGITS])
                style = layer.style(field, self._cells.shapes_in(field.index), needed)
                layer.spell(field.index, style)
                layer.edit_text(layer.renamed_headings(field, signals[0].axis))
        with self._target.open("wb") as file:
            file.writelines(map(self._text.as_in_file, spliced(self._cells.data, self._layers)))
        return []


def spliced(data: bytes, layers: list["Layer"]) -> Iterator[bytes]:
    """The text in which the layers' cells lie, with their edits made, a part at a time."""
    cells = layers[0].cells
    # Cutting before numbers keeps the words of a header together.
    even = np.arange(CELLS_AT_ONCE, cells.lines[-1], CELLS_AT_ONCE, dtype=np.int32)
    line_starts = cells.lines[cells.lines.searchsorted(even)]
    even = np.where(cells.kinds[even] == Kind.NUMBER, even, line_starts)
    cuts = sorted({0, *even.tolist(), int(cells.lines[-1])})
    offsets = [0, *cells.starts[cuts[1:-1]].tolist(), len(data)]
    for (first, stop), span in zip(pairwise(cuts), pairwise(offsets), strict=True):
        yield splice(data, *span, [each for layer in layers for each in layer.edits(first, stop)])


class Layer:
    """One new number for each of some cells: its replacement, or a twin to put beside it."""

    def __init__(
        self, cells: Cells, encoding: str, writing: Writing, *, errors: bool = False
    ) -> None:
        self.cells, self.holds_errors, self._mode = cells, errors, writing.mode
        self._appends = writing.mode == "append"
        self._derivative = 0 if writing.mode == "residual" else writing.derivative
        self._is_new_quantity = errors or self._derivative > 0
        suffix = "_error" if errors else "" if self._derivative else "_denoised"
        self._renaming = Renaming(
            suffix if self._appends else "", self._derivative, cells.dialect.delimiter, encoding
        )
        self._values = np.full(len(cells.starts), np.nan)
        self._fates = np.zeros(len(cells.starts), np.uint16)
        self._styles: dict[Style, int] = {}
        self._spans: dict[Style, Integers] = {}
        self._texts: list[tuple[int, int, bytes]] = []  # a heap of (stop, start, new text)

    def put(self, index: Index, old: Floats, new: Floats) -> None:
        """Take `new` values for some cells. One whose `old` value is missing stays as typed."""
        if self._is_new_quantity:  # the old reading must not stand in for it
            new = np.where(np.isnan(new), UNKNOWN, new)
        self._values[index] = np.where(np.isfinite(old), new, np.nan)

    def spell(self, index: Index, style: Style) -> None:
        """Have the new values of some cells written in a style. A twin without one is a copy."""
        rewritten = self._rewritten(self._values[index], self.cells.values[index])
        fate = self._styles.setdefault(style, FIRST_STYLE + len(self._styles))
        self._fates[index] = np.where(rewritten, fate, COPY if self._appends else KEEP)

    def renamed_headings(self, field: Field, axis: Axis | None) -> list[Edit]:
        """What becomes of the header of a field, whose signal runs along `axis`."""
        if not (self._appends or self._derivative):
            return []
        return list(self._renaming.edits(field, axis, added=self._appends))

    def edit_text(self, edits: Iterable[Edit]) -> None:
        for start, stop, text in edits:
            heappush(self._texts, (stop, start, text))

    def edits(self, first: int, stop: int) -> Iterator[Edits]:
        """The edits to the cells numbered from `first` to before `stop`, asked for in order."""
        cells, styles = self.cells, list(self._styles)
        found = []
        while self._texts and self._texts[0][0] <= cells.stops(stop - 1):
            found.append(heappop(self._texts))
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
            texts_and_lengths = style.spell(self._values[which])
            if self._appends:
                yield Edits(ends, ends, *texts_and_lengths)
            else:
                spans = self._replaced(style).take(cells.shape_ids[which], axis=1)
                yield Edits(*(cells.starts[which] + spans), *texts_and_lengths)

    def _rewritten(self, values: Floats, old: Floats) -> Mask:
        """A denoised value that equals the old one keeps the old one's text."""
        if self._is_new_quantity or self._mode == "residual":
            return np.asarray(~np.isnan(values))
        return np.asarray(np.isfinite(values) & (values != old))

    def style(self, field: Field, shapes: list[Shape], needed: Precision) -> Style:
        """For a field whose old numbers have these `shapes`, the most common first."""
        dialect = self.cells.dialect
        style = column_style(
            shapes,
            dialect,
            needed,
            new_quantity=self._is_new_quantity,
            keeps_unit=not self._derivative,
        )
        if not self._appends:
            return style
        # A twin is a whole cell, so it brings the delimiter and all that surrounds the old numbers.
        (start, stop), model = style.replaced(shapes[0]), shapes[0].text
        front = model[:start].replace(field.tag.translate(TO_SHAPE), field.tag, 1)
        before = dialect.delimiter + self._renaming.tagged(front) + style.before
        after = style.after + model[stop:]
        return replace(style, before=before.replace(b"\0", b""), after=after.replace(b"\0", b""))

    def precision(self, field: Field, signal: Signal) -> Precision | None:
        """The digits that one signal's new values need. None if it has none."""
        index = field.cells_at(signal.rows_at(slice(len(signal.samples))))
        values, old = self._values[index], self.cells.values[index]
        if self._is_new_quantity:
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
        elif self._mode == "residual":
            last_digits = SHARE_OF_CHANGE * np.abs(values)
        else:
            last_digits = SHARE_OF_CHANGE * np.abs(values - old[some])
        return precision(values, last_digits, low, high)

    def _copies(self, which: Integers) -> Edits:
        """Twins with the same text, for cells that have no new value."""
        cells, delimiter = self.cells, self.cells.dialect.delimiter
        if delimiter == SPACES:
            which = which[cells.kinds[which] != Kind.EMPTY]
        ends = cells.stops(which)
        spans = zip(cells.starts[which].tolist(), ends.tolist(), strict=True)
        texts = [delimiter + cells.data[start:stop] for start, stop in spans]
        if cells.dialect.labelled:
            texts = list(map(self._renaming.tagged, texts))
        return insertions(ends, texts)

    def _replaced(self, style: Style) -> Integers:
        """For each shape, where the part that the style replaces starts and stops: (2, shapes)."""
        if style not in self._spans:
            self._spans[style] = np.array([style.replaced(each) for each in self.cells.shapes]).T
        return self._spans[style]
