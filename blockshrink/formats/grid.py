"""An array of samples inside a binary file, read and rewritten a part at a time.

No mapping of the file outlives the call that made it. Its pages would pile up in memory, and
Windows cannot replace or delete a file that is mapped.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.errors import DataError
from blockshrink.formats.codings import Coding
from blockshrink.formats.document import Writer, Writing
from blockshrink.signals import BLOCK, Signal

HELD_BYTES = 2**26
"""An array of short lanes up to this size is held in memory, which is faster for many lanes."""
MAPPED_BYTES = 2**24
"""Any other array is visited in parts of this size."""
MAX_SIGNALS = 100_000


@dataclass(frozen=True)
class Grid:
    """A C-ordered array that starts `offset` bytes into a file.

    Each line of samples along `axis` is a *lane*, and is named by its index on the other axes.
    """

    path: Path
    offset: int
    coding: Coding
    shape: tuple[int, ...]
    axis: int = 0

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    def lanes(self, first: int = 0) -> list["Lane"]:
        """Every lane, from its sample `first` on."""
        across = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        if (count := math.prod(across)) > MAX_SIGNALS:
            raise DataError(
                f"it holds {count:,} signals, and the limit is {MAX_SIGNALS:,}. "
                "Check --axis, or split the file"
            )
        return [Lane(self, index, range(first, self.length)) for index in np.ndindex(across)]

    def read(self, index: tuple[int, ...], samples: range) -> Floats:
        """The values of some of a lane's samples."""
        with np.errstate(invalid="ignore", over="ignore"):  # signalling NaNs are just missing
            parts = [self.coding.decode(stored) for stored in self._views(index, samples, "r")]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def write(self, index: tuple[int, ...], samples: range, values: Floats, where: Mask) -> None:
        """Store `values` in a lane `where` the mask is true. `flush` has to follow at the end."""
        done = 0
        for stored in self._views(index, samples, "r+"):
            part = slice(done, done + len(stored))
            chosen = slice(None) if where[part].all() else where[part]
            stored[chosen] = self.coding.encode(values[part][chosen])
            done += len(stored)

    def flush(self) -> None:
        if self._held is not None:
            with self.path.open("r+b") as file:
                file.seek(self.offset)
                file.write(self._held.reshape(-1).view(np.uint8).data)

    @cached_property
    def _held(self) -> Floats | None:
        count = math.prod(self.shape)
        if self.length > BLOCK or count * self.coding.dtype.itemsize > HELD_BYTES:
            return None
        stored = np.fromfile(self.path, self.coding.dtype, count, offset=self.offset)
        return stored.reshape(self.shape)

    def _views(
        self, index: tuple[int, ...], samples: range, access: Literal["r", "r+"]
    ) -> Iterator[Floats]:
        """The stored samples, in one or more consecutive parts."""
        stride = math.prod(self.shape[self.axis + 1 :]) * self.coding.dtype.itemsize
        at_once = max(MAPPED_BYTES // stride, 1) if self._held is None else self.length
        for start in range(0, max(len(samples), 1), at_once):
            part = samples[start : start + at_once]
            along = slice(part.start, part.stop, part.step)
            place: Any = (*index[: self.axis], along, *index[self.axis :])
            array = self._held
            if array is None:
                name = str(self.path)  # NumPy would resolve a Path anew on each call
                array = np.memmap(name, self.coding.dtype, access, self.offset, self.shape)
            yield np.asarray(array)[place]


@dataclass(frozen=True)
class Lane:
    """The `Samples` that lie at the `places` of one lane of a grid."""

    grid: Grid
    index: tuple[int, ...]
    places: range

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, part: slice) -> Floats:
        return self.grid.read(self.index, self.places[part])

    def write(self, start: int, values: Floats, where: Mask) -> None:
        self.grid.write(self.index, self.places[start : start + len(values)], values, where)


class GridWriter:
    """Writes new values over the old, in a copy of the input. Missing samples keep their bytes.

    `lanes` holds the lane of each column, all in one grid. `then` completes the file, and is told
    whether any sample was written.
    """

    def __init__(
        self,
        lanes: list[Lane],
        writing: Writing,
        then: Callable[[bool], None] = lambda changed: None,
    ) -> None:
        if writing.mode == "append":
            raise DataError("--append adds columns to text tables only. Drop it, and use -o")
        self._lanes, self._writing, self._then = lanes, writing, then
        coding = lanes[0].grid.coding
        self.integer_coding = None if coding.dtype.kind == "f" else coding
        self._changed = False
        self._clipped = 0

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        old = signal.samples[start : start + len(clean)]
        where = np.isfinite(old)
        if self._writing.mode == "errors":
            assert errors is not None
            new = errors
        elif self._writing.mode == "residual":
            new = np.where(where, old, 0) - clean
        else:
            new = clean
            if not self._writing.derivative:  # a sample that has not changed keeps its bytes
                where &= np.isfinite(clean) & (clean != old)

        lane = self._lanes[signal.column - 1]
        lowest, highest = np.array(lane.grid.coding.limits)
        if clipped := int(np.count_nonzero(where & ((new < lowest) | (new > highest)))):
            self._clipped += clipped
            new = new.clip(lowest, highest)
        self._changed |= bool(where.any())
        if signal.rows is not None and len(rows := signal.rows[start : start + len(new)]):
            start = int(rows.min())
            spread, is_new = (
                np.zeros(rows.max() + 1 - start),
                np.zeros(rows.max() + 1 - start, bool),
            )
            spread[rows - start], is_new[rows - start] = new, where
            new, where = spread, is_new
        lane.write(start, new, where)

    def finish(self) -> list[str]:
        self._lanes[0].grid.flush()
        self._then(self._changed)
        return clipping_notes(self._clipped)


def as_stored(writer: Writer) -> Callable[[Floats], Floats] | None:
    """A function that clips and rounds values as the writer will; None if it keeps them."""
    coding: Coding | None = getattr(writer, "integer_coding", None)
    return coding.rounded if coding else None


def clipping_notes(clipped: int) -> list[str]:
    return [f"{clipped:,} samples were clipped at full scale"] if clipped else []
