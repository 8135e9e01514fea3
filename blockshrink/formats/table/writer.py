"""Splice new numbers into a table, and leave every other byte as it is."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.document import Mode, Signal
from blockshrink.formats.table.cells import SPACES, Cells
from blockshrink.formats.table.columns import Series
from blockshrink.formats.table.style import column_style, framed

CELLS_AT_ONCE = 2**16
ROWS_AT_ONCE = 256
"""However wide the table, at least this many rows are spliced together."""
JUDGED = 100_000
SUFFIX = b"_denoised"


class Edits(NamedTuple):
    """Bytes from each start to each stop give way to a row of `texts`, less its zeros."""

    starts: Integers
    stops: Integers
    texts: Integers


class TableWriter:
    """`recode` is the file's encoding, if `cells` had to be transcoded from it to UTF-8."""

    def __init__(
        self,
        cells: Cells,
        places: dict[Signal, Series],
        recode: str | None,
        target: Path,
        mode: Mode,
    ) -> None:
        self._cells, self._places, self._recode = cells, places, recode
        self._target, self._mode = target, mode
        self._clean: dict[Signal, Floats] = {}

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        if signal not in self._clean:
            self._clean[signal] = np.empty(len(signal.samples))
        self._clean[signal][start : start + len(clean)] = clean

    def finish(self) -> list[str]:
        cells = self._cells
        columns = [
            _Column(cells, self._places[signal], signal, clean, self._mode)
            for signal, clean in self._clean.items()
        ]
        step = max(CELLS_AT_ONCE, ROWS_AT_ONCE * min(len(columns), 10_000))
        # Cutting at the starts of lines keeps a cell and what is appended to it together.
        lines = np.searchsorted(cells.lines[:-1], np.arange(0, cells.lines[-1], step))
        cuts = sorted({*cells.lines[lines].tolist(), int(cells.lines[-1])})
        offsets = [0, *cells.starts[cuts[1:-1]].tolist(), len(cells.data)]
        with self._target.open("wb") as file:
            for k in range(len(cuts) - 1):
                edits = [each for column in columns for each in column.edits(cuts[k], cuts[k + 1])]
                text = _splice(cells.data, offsets[k], offsets[k + 1], edits)
                file.write(codecs.decode(text).encode(self._recode) if self._recode else text)
        return []


class _Column:
    """The new values of one signal, as edits."""

    def __init__(self, cells: Cells, place: Series, signal: Signal, clean: Floats, mode: Mode):
        self._cells, self._headings, self._append = cells, place.headings, mode == "append"
        old, index = signal.samples[:], place.index
        self._present = np.isfinite(clean)
        moved = self._present & (clean != old)
        stride = 1 + np.count_nonzero(moved) // JUDGED
        sample = np.flatnonzero(moved[::stride]) * stride
        changes = np.abs(clean[sample] - old[sample]) if len(sample) else np.ones(1)
        if mode == "residual":
            np.subtract(old, clean, clean, where=self._present)
        clean[~self._present] = np.nan
        self._changed = self._present if mode == "residual" else moved
        self._values = clean
        self._style = column_style(cells, index, clean, changes) if self._changed.any() else None

        if isinstance(index, slice):
            index = np.arange(index.start, index.stop, index.step or 1, dtype=np.int32)
        self._index, self._order = index, np.maximum.accumulate(index) if index.min() < 0 else index
        if self._style:
            self._spans = np.array([self._style.replaced(shape) for shape in cells.shapes])

    def edits(self, first: int, stop: int) -> Iterator[Edits]:
        """Those of the cells numbered from `first` to before `stop`."""
        low, high = self._order.searchsorted(np.array([first, stop], self._order.dtype))
        rows = low + np.flatnonzero(self._changed[low:high])
        which = self._index[rows]
        if self._append:
            rest = np.setdiff1d(self._index[low:high], np.append(which, -1))
            yield from self._copies(rest, first, stop)
        if not (self._style and len(rows)):
            return
        texts, starts = self._style.spell(self._values[rows]), self._cells.starts[which]
        if self._append:
            ends = self._cells.stops(which)
            yield Edits(ends, ends, self._as_cells(texts, which[0]))
        else:
            spans = self._spans[self._cells.shape_ids[which]]
            yield Edits(starts + spans[:, 0], starts + spans[:, 1], texts)

    def _as_cells(self, texts: Integers, model: int) -> Integers:
        """The numbers, with what stands around the one in the cell `model`."""
        start, stop = self._spans[self._cells.shape_ids[model]]
        before, after = self._cells.text(model)[:start], self._cells.text(model)[stop:]
        before = re.sub(rb"\b(?= ?[:=])", SUFFIX, before)
        return framed(self._delimiter + before, texts, after)

    @property
    def _delimiter(self) -> bytes:
        return self._cells.dialect.delimiter

    def _copies(self, unchanged: Integers, first: int, stop: int) -> Iterator[Edits]:
        """For `--append`: cells that keep their text get a twin, and the name gets a suffix."""
        cells = self._cells
        low, high = cells.starts[first], cells.stops(stop - 1)
        headings = [label for label in self._headings if low <= label.stop <= high]
        texts = [_heading(h.raw, SUFFIX * (h.raw == self._headings[0].raw)) for h in headings]
        if not (texts := texts + [cells.text(cell) for cell in unchanged]):
            return
        blank = b"" if self._delimiter == SPACES else self._delimiter
        twins = np.array([self._delimiter + text if text else blank for text in texts])
        stops = np.array([label.stop for label in headings], int)
        ends = np.append(stops, cells.stops(unchanged))
        yield Edits(ends, ends, twins.view(np.uint8).reshape(len(ends), -1))


def _heading(text: bytes, suffix: bytes) -> bytes:
    """A copy of a header cell that no spreadsheet will take for a formula."""
    core = text.strip(b" \t\"'\0")
    if not core:
        return text
    guard = b"'" if core[:1] in b"=+-@" and core.strip(b"-") else b""
    return text.replace(core, guard + core + suffix, 1)


def _splice(data: bytes, first: int, stop: int, edits: list[Edits]) -> bytes:
    if not edits:
        return data[first:stop]
    starts = np.concatenate([each.starts for each in edits])
    stops = np.concatenate([each.stops for each in edits])
    texts = edits[0].texts
    if edits[1:]:
        width, order = max(each.texts.shape[1] for each in edits), np.argsort(starts, kind="stable")
        padded = [np.pad(each.texts, ((0, 0), (0, width - each.texts.shape[1]))) for each in edits]
        starts, stops, texts = starts[order], stops[order], np.concatenate(padded)[order]

    used = texts != 0
    # Stretches alternate: kept, replaced, kept, ..., kept.
    lengths = np.diff(np.column_stack((starts, stops)).ravel(), prepend=first, append=stop)
    keeps = np.arange(len(lengths)) % 2 == 0
    kept = np.frombuffer(data, np.uint8, stop - first, first)[np.repeat(keeps, lengths)]
    lengths[1::2] = used @ np.ones(texts.shape[1], np.float32)
    is_kept = np.repeat(keeps, lengths)
    result = np.empty(len(is_kept), np.uint8)
    result[is_kept], result[~is_kept] = kept, texts[used]
    return result.tobytes()
