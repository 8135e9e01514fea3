"""Cut a text into lines and cells, and read the numbers, without a Python step per cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, Integers, round_up
from blockshrink.errors import DataError
from blockshrink.formats.table.shapes import (
    EMPTY,
    MISSING,
    TEXT,
    TO_SHAPE,
    Kind,
    Shape,
    parse_shape,
)

SPACES = b" "
"""The delimiter that stands for any run of spaces and tabs."""
CHUNK = 2**19
WIDEST = 64
"""Longer cells are text."""
MAX_CELL = MAX_SHAPES = 2**16 - 1
MAX_LINE = 2**28
_MIXERS = np.array(
    [0x9E3779B97F4A7C15 * (2 * k + 1) ** 5 % 2**64 for k in range(WIDEST // 8)], "u8"
)
_PREFIXES = np.tri(WIDEST + 1, WIDEST, -1, np.uint8) * np.uint8(255)

Index = slice | Integers
"""Some cells. -1 stands for one that a short line lacks, and reads as empty."""


class Dialect(NamedTuple):
    """If `labelled`, a number may have its name before it, as in `ax:0.12`."""

    delimiter: bytes
    decimal: bytes
    newline: bytes
    labelled: bool


@dataclass(frozen=True)
class Cells:
    """Every cell of `data`, in order. Line i has the cells from `lines[i]` to `lines[i + 1]`.

    `shape_ids` index into `shapes`. `values` are NaN where a cell holds no number.
    """

    data: bytes
    dialect: Dialect
    lines: Integers
    starts: Integers
    lengths: Integers
    shape_ids: Integers
    values: Floats
    shapes: list[Shape]

    @cached_property
    def kinds(self) -> Integers:
        return np.array([shape.kind for shape in self.shapes], np.uint8)[self.shape_ids]

    def text(self, cell: int) -> bytes:
        start = int(self.starts[cell])
        return self.data[start : start + int(self.lengths[cell])]

    def stops(self, which: int | Integers) -> Integers:
        """The offset at which each cell ends."""
        return np.asarray(self.starts[which] + self.lengths[which])

    def line(self, number: int) -> range:
        return range(self.lines[number], self.lines[number + 1])

    def texts(self, line: int) -> list[bytes]:
        return [self.text(cell) for cell in self.line(line)] if line >= 0 else []

    def filled_above(self, line: int) -> int:
        """The nearest line above that is not blank, or -1."""
        line -= 1
        while line >= 0 and not self.kinds[self.line(line)].any():
            line -= 1
        return line

    def line_number(self, cell: int) -> int:
        """Counted from 1, as an editor does."""
        return self.data.count(self.dialect.newline, 0, int(self.starts[cell])) + 1

    def column(self, rows: Integers, position: int | Integers) -> Index:
        """The cell at `position` in each of the lines `rows`."""
        cells = self.lines[rows] + position
        return np.where(cells < self.lines[rows + 1], cells, -1)

    def shapes_in(self, index: Index) -> dict[Shape, int]:
        """How often each shape of a number occurs, the most common first."""
        counts = np.zeros(len(self.shapes), int)
        for part in np.array_split(ids := self.shape_ids[index], len(ids) // CHUNK + 1):
            counts += np.bincount(part, minlength=len(counts))
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.shapes[k]: counts[k] for k in used if self.shapes[k].kind == Kind.NUMBER}


def split_cells(data: bytes, dialect: Dialect, start: int = 0) -> Cells:
    """The cells of `data` from the offset `start` on."""
    plain = _hide_quoted_separators(data, dialect)
    newlines = plain.count(dialect.newline) + 1
    most = len(data) // 2 if dialect.delimiter == SPACES else plain.count(dialect.delimiter)
    # Room for the most there can be; what stays unused takes no memory.
    lines, starts = np.zeros(newlines + 1, np.int32), np.zeros(most + newlines + 1, np.int32)
    lengths, ids = np.zeros((2, len(starts)), np.uint16)
    values, catalogue = np.empty(len(starts)), _Catalogue(dialect)

    count = line_count = 0
    for first, stop in _chunks(plain, dialect.newline, start):
        begins, sizes, line_ends = _boundaries(plain[first:stop], dialect)
        if sizes.max() > MAX_CELL:
            raise DataError(f"a cell is over {MAX_CELL:,} bytes long. Check --delimiter")
        new = slice(count, count + len(begins))
        starts[new], lengths[new] = begins + first, sizes
        ids[new], values[new] = catalogue.read(data[first:stop], begins, sizes)
        lines[line_count + 1 :][: len(line_ends)] = line_ends + count + 1
        count, line_count = new.stop, line_count + len(line_ends)
    values[count] = np.nan  # the empty cell that -1 refers to
    used = slice(count + 1)
    arrays = (starts[used], lengths[used], ids[used], values[used])
    return Cells(data, dialect, lines[: line_count + 1], *arrays, catalogue.shapes)


def _hide_quoted_separators(data: bytes, dialect: Dialect) -> bytes:
    if b'"' not in data:
        return data
    separators = dialect.delimiter + dialect.newline + b"\t" * (dialect.delimiter == SPACES)
    hide, marks = bytes.maketrans(separators, b"_" * len(separators)), re.escape(separators)
    # A quote counts only at the edges of a cell, so a stray inch mark swallows nothing.
    quoted = rb'"(?<![^%b \xbf]")(?:[^"%b]|"")*+[%b](?:[^"]|""){0,9999}+"(?= *(?:[%b\r]|$))'
    return re.sub(quoted % ((marks,) * 4), lambda cell: cell[0].translate(hide), data)


def _chunks(data: bytes, newline: bytes, start: int) -> Iterator[tuple[int, int]]:
    while start < len(data):
        stop = data.find(newline, start + CHUNK) + 1 or len(data)
        if stop - start > MAX_LINE:
            raise DataError(f"a line is over {MAX_LINE >> 20} MiB long. Save the data as NPY")
        yield start, stop
        start = stop


def _boundaries(chunk: bytes, dialect: Dialect) -> tuple[Integers, Integers, Integers]:
    """Where each cell starts, its length, and which cells end a line."""
    if not chunk.endswith(dialect.newline):
        chunk += dialect.newline
    text = np.frombuffer(chunk, np.uint8)
    newline = text == ord(dialect.newline)
    if dialect.delimiter != SPACES:
        ends = np.flatnonzero(newline | (text == ord(dialect.delimiter)))
        starts, last = np.append(0, ends[:-1] + 1), newline[ends]
        ends -= last & (text[ends - 1] == ord("\r")) & (ends > starts)
        return starts, ends - starts, np.flatnonzero(last)

    # A cell is a word with the spaces before it. A line without words has one empty cell.
    word, breaks = text > ord(" "), np.flatnonzero(newline)
    ends = np.flatnonzero(word[:-1] & ~word[1:]) + 1
    counts = np.diff(np.searchsorted(ends, breaks, "right"), prepend=0)
    line_starts = np.append(0, breaks[:-1] + 1)
    ends = np.insert(ends, np.cumsum(counts)[counts == 0], line_starts[counts == 0])
    last = np.cumsum(np.maximum(counts, 1)) - 1
    starts = np.append(0, ends[:-1])
    starts[np.append(0, last[:-1] + 1)] = line_starts
    return starts, ends - starts, last


def cell_bytes(text: bytes, starts: Integers, width: int) -> Integers:
    """`width` bytes from each start, one row each."""
    return sliding_window_view(np.frombuffer(text + bytes(width), np.uint8), width)[starts]


def byte_windows(text: bytes | bytearray, length: int) -> Integers:
    """A view whose item i is the `length` bytes from offset i on."""
    return np.ndarray((len(text) - length + 1,), f"V{length}", text, strides=(1,))


def positions_by_key(keys: Integers) -> list[Integers]:
    """For each distinct key, from the least on, the positions that hold it. No key is negative."""
    if keys.max() >= 2**16:  # NumPy sorts in linear time only up to 16 bits
        ordered = np.sort(keys)
        keys = np.searchsorted(ordered[1:][ordered[1:] != ordered[:-1]], keys, "right")
    keys = keys.astype(np.min_scalar_type(keys.max()))
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)]
    return [order[start:stop] for start, stop in pairwise(edges)]


class _Catalogue:
    """The shapes met so far."""

    def __init__(self, dialect: Dialect) -> None:
        self.shapes = [EMPTY, MISSING, TEXT]
        self._spelling = dialect.decimal, dialect.labelled
        self._ids: dict[bytes, int] = {}

    def read(self, chunk: bytes, starts: Integers, lengths: Integers) -> tuple[Integers, Floats]:
        """The shape and the value of each cell."""
        width = round_up(int(lengths.max(initial=1, where=lengths <= WIDEST)), 8)
        shaped = chunk.translate(TO_SHAPE)
        words = cell_bytes(shaped, starts, width).view(np.uint64)
        words &= _PREFIXES[:, :width].copy().view(np.uint64).take(lengths, 0, mode="clip")
        keys = np.minimum(lengths, WIDEST + 1).astype(np.uint64)
        for word, mixer in zip(words.T, _MIXERS, strict=False):
            keys = (keys ^ word) * mixer
            keys ^= keys >> np.uint64(29)

        ids, values = np.empty(len(starts), np.uint16), np.full(len(starts), np.nan)
        digits = np.frombuffer(chunk, np.uint8) - np.uint8(ord("0"))
        for members in positions_by_key(keys):
            start, length = starts[members[0]], lengths[members[0]]
            ids[members] = found = self._identify(shaped[start : start + length])
            if self.shapes[found].kind == Kind.NUMBER:
                rows = sliding_window_view(digits, length)[starts[members]]
                values[members] = self.shapes[found].values(rows.astype(float))
        return ids, values

    def _identify(self, text: bytes) -> int:
        if text not in self._ids:
            shape = parse_shape(text, *self._spelling) if len(text) <= WIDEST else TEXT
            if shape.kind <= Kind.TEXT or len(self.shapes) == MAX_SHAPES:
                return int(min(shape.kind, Kind.TEXT))
            self._ids[text] = len(self.shapes)
            self.shapes.append(shape)
        return self._ids[text]
