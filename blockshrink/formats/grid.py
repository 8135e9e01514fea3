"""An array of samples inside a binary file, read and rewritten a part at a time.

No mapping of the file outlives the call that made it. Its pages would pile up in memory, and
Windows cannot replace or delete a file that is mapped.
"""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.errors import DataError
from blockshrink.formats.document import Writer, Writing
from blockshrink.signals import BLOCK, Signal

HELD_BYTES = 2**26
"""An array of short lanes up to this size is held in memory, which is faster for many lanes."""
MAPPED_BYTES = 2**24
"""Any other array is visited in parts of this size, or held if it is no larger."""
MAX_SIGNALS = 100_000


@dataclass(frozen=True)
class Grid:
    """A C-ordered array that starts `offset` bytes into a file.

    Each line of samples along `axis` is a *lane*, and is named by its index on the other axes.
    A grid that is given an `array` lies in that, and in no file.
    """

    path: Path
    offset: int
    coding: Coding
    shape: tuple[int, ...]
    axis: int = 0
    array: Floats | None = field(default=None, compare=False)

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    def lanes(self, first: int = 0) -> list[Lane]:
        """Every lane, from its sample `first` on."""
        _ = self._held  # now, or each worker would read its own copy
        places = range(first, self.length)
        return [Lane(self, index, places) for index in lane_indices(self.shape, self.axis)]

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
        if self.array is None and self._held is not None:
            with self.path.open("r+b") as file:
                file.seek(self.offset)
                file.write(self._held.reshape(-1).view(np.uint8).data)

    @cached_property
    def _held(self) -> Floats | None:
        if self.array is not None:
            return self.array
        count = math.prod(self.shape)
        most = HELD_BYTES if self.length <= BLOCK else MAPPED_BYTES
        if count * self.coding.dtype.itemsize > most:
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


def lane_indices(shape: tuple[int, ...], axis: int) -> list[tuple[int, ...]]:
    """The index of each lane along an `axis`, on the other axes."""
    across = shape[:axis] + shape[axis + 1 :]
    if (count := math.prod(across)) > MAX_SIGNALS:
        raise DataError(
            f"it holds {count:,} signals, and the limit is {MAX_SIGNALS:,}. "
            "Check --axis, or split the file"
        )
    return [*np.ndindex(across)]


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
        refuse_append(writing)
        self._lanes, self._writing, self._then = lanes, writing, then
        coding = lanes[0].grid.coding
        self.integer_coding = None if coding.dtype.kind == "f" else coding
        self.has_changed = False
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
        self.has_changed |= bool(where.any())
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
        self._then(self.has_changed)
        return clipping_notes(self._clipped)


def refuse_append(writing: Writing) -> None:
    if writing.mode == "append":
        raise DataError("--append adds columns to tables and workbooks only. Drop it, and use -o")


def as_stored(writer: Writer) -> Callable[[Floats], Floats] | None:
    """A function that clips and rounds values as the writer will; None if it keeps them."""
    coding: Coding | None = getattr(getattr(writer, "inner", writer), "integer_coding", None)
    return coding.rounded if coding else None


def clipping_notes(clipped: int) -> list[str]:
    return [f"{clipped:,} samples were clipped at full scale"] if clipped else []


# --------------------------------------------------------------------------------------------------
# How a binary file stores one sample. Sound reads as values from -1 to 1.


class Coding(NamedTuple):
    """The way from stored samples of type `dtype` to floats, and back.

    `decode` returns a new array. `encode` takes values within `limits`, and rounds them to the
    nearest that can be stored.
    """

    dtype: np.dtype[Any]
    decode: Callable[[Floats], Floats]
    encode: Callable[[Floats], Floats]
    limits: tuple[float, float]

    def rounded(self, values: Floats) -> Floats:
        """What the values would read as after being stored. Missing ones stay missing."""
        present = np.isfinite(values)
        if not present.all():
            return np.where(present, self.rounded(np.where(present, values, 0)), values)
        return self.decode(self.encode(values.clip(*self.limits)).astype(self.dtype))


def plain(dtype: np.dtype[Any]) -> Coding:
    """Numbers that mean what they say."""
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        highest = float(np.nextafter(float(bounds.max), 0))  # the maximum itself may round up
        return Coding(dtype, lambda stored: stored.astype(float), np.rint, (bounds.min, highest))
    is_narrow = dtype.kind == "f" and dtype.itemsize <= 4
    # Single precision is kept, so that a marker such as -99.99 still equals itself.
    working = np.float32 if is_narrow else float
    largest = float(np.finfo(dtype if is_narrow else float).max)
    return Coding(
        dtype, lambda stored: stored.astype(working), lambda new: new, (-largest, largest)
    )


def pcm(size: int, bits: int, order: str, *, unsigned: bool = False) -> Coding:
    """Integers of `size` bytes in the byte `order` "<" or ">", of which the top `bits` are used."""
    full_scale, levels = 2.0 ** (8 * size - 1), 2.0 ** (bits - 1)
    zero = full_scale if unsigned else 0.0
    limits = (-1.0, 1 - 1 / levels)

    def to_integers(values: Floats) -> Floats:
        return np.asarray(np.rint(values * levels) * (full_scale / levels) + zero)

    if size != 3:
        dtype = np.dtype(f"{order}{'u' if unsigned else 'i'}{size}")
        return Coding(dtype, lambda stored: (stored - zero) / full_scale, to_integers, limits)

    # NumPy has no integer of three bytes, so it is a record of two parts.
    parts = [("low", f"{order}u2"), ("high", "i1")]
    record = np.dtype(parts if order == "<" else parts[::-1])

    def unpack(stored: Floats) -> Floats:
        return np.asarray((stored["high"] * 65536.0 + stored["low"]) / full_scale)

    def pack(values: Floats) -> Floats:
        stored, integers = np.empty(len(values), record), to_integers(values).astype(np.int32)
        stored["low"], stored["high"] = integers & 0xFFFF, integers >> 16
        return stored

    return Coding(record, unpack, pack, limits)


def low_pcm(size: int, bits: int, order: str, *, sign_extended: bool) -> Coding:
    """Signed integers in the low `bits` of `size` bytes, as ALSA's S24_LE has them.

    The bits above repeat the sign if `sign_extended`, and are zero otherwise.
    """
    container = pcm(size, 8 * size, order)
    gain, levels = 2.0 ** (8 * size - bits), 2.0 ** (bits - 1)

    def decode(stored: Floats) -> Floats:
        values = container.decode(stored) * gain
        return np.where(values >= 1, values - 2, values)

    def encode(values: Floats) -> Floats:
        rounded = np.rint(values * levels) / levels
        return container.encode((rounded if sign_extended else rounded % 2) / gain)

    return Coding(container.dtype, decode, encode, (-1.0, 1 - 1 / levels))


def companded(law: str) -> Coding:
    """The telephone codes "ULAW" and "ALAW" of ITU-T G.711, whose 256 levels libsndfile knows."""
    import soundfile

    every_code = io.BytesIO(bytes(range(256)))
    levels, _ = soundfile.read(every_code, samplerate=1, channels=1, subtype=law, format="RAW")
    codes = np.argsort(levels, kind="stable")
    midpoints = (levels[codes][1:] + levels[codes][:-1]) / 2
    return Coding(
        np.dtype("u1"),
        decode=lambda stored: levels[stored],
        encode=lambda values: codes[np.searchsorted(midpoints, values)],
        limits=(levels.min(), levels.max()),
    )
