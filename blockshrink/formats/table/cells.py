"""Cut a text into lines and cells, and read the numbers, without a Python step per cell."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Final, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, positions_by_key, round_up
from blockshrink.errors import DataError
from blockshrink.resources import ordered_map

SPACES = b" "
"""The delimiter that stands for any run of spaces and tabs."""
CHUNK = 2**19
"""Bytes that are cut into cells at a time, so that the work stays in the processor's cache."""
CELLS_AT_ONCE = 2**16
WIDEST = 64
"""Longer cells are text."""
WIDEST_COMPARED = 256
"""Texts of one length that differ only beyond this many bytes count as the same."""
MAX_CELL = MAX_SHAPES = 2**16 - 1
MANY_CELLS = 2**21
MOST_SEPARATORS = 0.8
"""A file with many cells is refused if more of its bytes than this only part them."""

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

    @cached_property
    def counts(self) -> Integers:
        """The number of cells in each line."""
        return np.diff(self.lines)

    @cached_property
    def line_kinds(self) -> Integers:
        """The highest kind in each line: EMPTY if it is blank, NUMBER if it has any."""
        highest = self.kinds[self.lines[1:] - 1]
        if len(unsure := np.flatnonzero(highest != Kind.NUMBER)):  # the last cell settles the rest
            ends = np.column_stack((self.lines[unsure], self.lines[unsure + 1])).ravel()
            highest[unsure] = np.maximum.reduceat(self.kinds, ends)[::2]
        return np.asarray(highest)

    @cached_property
    def has_units(self) -> bool:
        return any(shape.unit for shape in self.shapes)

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
        while line >= 0 and not self.line_kinds[line]:
            line -= 1
        return line

    def line_number(self, cell: int) -> int:
        """Counted from 1, as an editor does."""
        return self.data.count(self.dialect.newline, 0, int(self.starts[cell])) + 1

    def column(self, rows: Integers, position: int | Integers) -> Integers:
        """The cell at `position` in each of the lines `rows`. The two broadcast together."""
        return np.where(position < self.counts[rows], self.lines[rows] + position, -1)

    def shapes_in(self, index: Index) -> list[Shape]:
        """The shapes of the numbers in these cells, the most common first."""
        ids, counts = self.shape_ids[index], np.zeros(len(self.shapes), int)
        for start in range(0, len(ids), CELLS_AT_ONCE):
            counts += np.bincount(ids[start : start + CELLS_AT_ONCE], minlength=len(counts))
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        return [self.shapes[k] for k in used if self.shapes[k].kind == Kind.NUMBER]


def split_cells(
    data: bytes, dialect: Dialect, start: int = 0, *, multiline: bool = True, jobs: int = 1
) -> Cells:
    """The cells of `data` from the offset `start` on, without the blank lines at its end.

    A quoted cell may run over several lines only if `multiline` is set. `jobs` counts threads.
    """
    plain = _hide_quoted_separators(data, dialect, multiline)
    end = _end_of_content(plain, dialect, start)
    most_lines, most_cells = _room_needed(plain, dialect, start, end)
    # What stays unused of these arrays takes no memory.
    lines, starts = np.zeros(most_lines + 1, np.int32), np.zeros(most_cells + 1, np.int32)
    lengths, ids = np.zeros((2, len(starts)), np.uint16)
    values, catalogue = np.empty(len(starts)), _Catalogue()

    def read(chunk: tuple[int, int, bool]) -> tuple[Integers, Integers, Integers, list[_Shaped]]:
        first, stop, ends_line = chunk
        begins, sizes, line_ends = _boundaries(plain[first:stop], dialect)
        if sizes.max() > MAX_CELL:
            raise _cell_too_long()
        begins += first
        parts = (slice(at, at + CELLS_AT_ONCE) for at in range(0, len(begins), CELLS_AT_ONCE))
        shaped = [_by_shape(data, begins[part], sizes[part], dialect) for part in parts]
        return begins, sizes, line_ends if ends_line else line_ends[:-1], shaped

    count = line_count = 0
    chunks = [*_chunks(plain, dialect, start, end)]
    for begins, sizes, line_ends, shaped in ordered_map(read, chunks, jobs):
        total = count + len(begins)
        starts[count:total], lengths[count:total] = begins, sizes
        for part, (shapes, which, numbers) in zip(
            range(count, total, CELLS_AT_ONCE), shaped, strict=True
        ):
            new = slice(part, part + len(which))
            ids[new], values[new] = catalogue.ids_of(shapes).take(which), numbers
            if len(catalogue.shapes) == MAX_SHAPES:  # any further shape is text
                values[new][ids[new] == Kind.TEXT] = np.nan
        lines[line_count + 1 :][: len(line_ends)] = line_ends + count + 1
        count, line_count = total, line_count + len(line_ends)
    values[count] = np.nan  # the empty cell that -1 refers to
    used = slice(count + 1)
    arrays = (starts[used], lengths[used], ids[used], values[used])
    return Cells(data, dialect, lines[: line_count + 1], *arrays, catalogue.shapes)


def _end_of_content(data: bytes, dialect: Dialect, start: int) -> int:
    """The end of the last line that has anything but separators. Spreadsheets leave thousands."""
    for stop in range(len(data), start, -CHUNK):
        first = max(stop - CHUNK, start)
        if kept := len(data[first:stop].rstrip(b" \t\r\n" + dialect.delimiter)):
            return data.find(dialect.newline, first + kept) + 1 or len(data)
    return data.find(dialect.newline, start) + 1 or len(data)


def _room_needed(data: bytes, dialect: Dialect, start: int, end: int) -> tuple[int, int]:
    """The most lines and the most cells that there can be."""
    lines, delimiters = 1, 0
    for first in range(start, end, CHUNK):
        chunk = np.frombuffer(data, np.uint8, min(CHUNK, end - first), first)
        lines += int(np.count_nonzero(chunk == ord(dialect.newline)))
        if dialect.delimiter == SPACES:
            delimiters += 1 + int(np.count_nonzero(np.diff(chunk > ord(" ")))) // 2
        else:
            delimiters += int(np.count_nonzero(chunk == ord(dialect.delimiter)))
    if lines + delimiters > max(MANY_CELLS, MOST_SEPARATORS * (end - start)):
        raise DataError(
            f"nearly all of its {lines + delimiters:,} cells are empty. "
            "Delete the empty rows and columns"
        )
    return lines, lines + delimiters


def _hide_quoted_separators(data: bytes, dialect: Dialect, multiline: bool) -> bytes:
    """The same bytes, but for delimiters and line ends within quotes."""
    if b'"' not in data:
        return data
    separators = dialect.newline + (b" \t" if dialect.delimiter == SPACES else dialect.delimiter)
    hide, marks = bytes.maketrans(separators, b"_" * len(separators)), re.escape(separators)
    # A quote counts only at the edges of a cell, so a stray inch mark swallows nothing.
    quoted = rb'"(?<![^%b \xbf]")(?:[^"%b]|"")*+[%b](?:[^"]|""){0,9999}+"(?= *(?:[%b\r]|$))'
    pattern = re.compile(quoted % ((marks,) * 4))
    parts = [data] if multiline else data.split(dialect.newline)
    return dialect.newline.join(pattern.sub(lambda c: c[0].translate(hide), p) for p in parts)


def _chunks(data: bytes, dialect: Dialect, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """The start and the stop of runs of whole cells, and whether each ends its last line."""
    while start < end:
        stop = data.find(dialect.newline, start + CHUNK, end) + 1 or end
        if stop - start <= 2 * CHUNK:
            yield start, stop, True
            start = stop
            continue
        gap = rb"(?<=\S)[ \t]" if dialect.delimiter == SPACES else re.escape(dialect.delimiter)
        if not (cut := re.compile(gap).search(data, start + CHUNK + 1, start + 2 * CHUNK)):
            raise _cell_too_long()
        yield start, cut.start(), False
        start = cut.start() if dialect.delimiter == SPACES else cut.end()


def _cell_too_long() -> DataError:
    return DataError(f"a cell is over {MAX_CELL:,} bytes long. Check --delimiter")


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


def text_codes(cells: Cells, index: Index) -> Integers:
    """A number for each of some cells, equal where their texts are."""
    starts, lengths, parts = cells.starts[index], cells.lengths[index], []
    for first in range(0, len(starts), CELLS_AT_ONCE):
        some, sizes = starts[first:][:CELLS_AT_ONCE], lengths[first:][:CELLS_AT_ONCE]
        text = cells.data[some.min() : (some + sizes).max()]
        parts.append(_fingerprints(text, some - some.min(), sizes, WIDEST_COMPARED))
    return np.concatenate(parts)


class _Shaped(NamedTuple):
    """The `shapes` among some cells, `which` of them each cell has, and each cell's number."""

    shapes: list[Shape]
    which: Integers
    numbers: Floats


def _by_shape(data: bytes, starts: Integers, lengths: Integers, dialect: Dialect) -> _Shaped:
    """Read some consecutive cells."""
    text = data[starts[0] : starts[-1] + lengths[-1]]
    shaped, starts = text.translate(TO_SHAPE), starts - starts[0]
    # Cells that are too long to be anything but text are all taken as one, at no cost.
    too_long = lengths > WIDEST
    keys = _fingerprints(shaped, starts, np.where(too_long, 0, lengths), WIDEST)
    keys[too_long] = 1

    found = _Shaped([], np.empty(len(starts), np.uint16), np.full(len(starts), np.nan))
    for members in positions_by_key(keys):
        start, length, shape = int(starts[members[0]]), int(lengths[members[0]]), TEXT
        if length <= WIDEST:
            shape = _parse_shape(shaped[start : start + length], dialect.decimal, dialect.labelled)
        found.which[members] = len(found.shapes)
        found.shapes.append(shape)
        if shape.kind == Kind.NUMBER:
            digits = byte_rows(text, starts[members], length) - np.uint8(ord("0"))
            found.numbers[members] = shape.values(digits.astype(float))
    return found


class _Catalogue:
    """The shapes met so far."""

    def __init__(self) -> None:
        self.shapes = [EMPTY, MISSING, TEXT]
        self._ids: dict[bytes, int] = {}

    def ids_of(self, shapes: list[Shape]) -> Integers:
        return np.array([*map(self._identify, shapes)], np.uint16)

    def _identify(self, shape: Shape) -> int:
        if shape.text not in self._ids:
            if shape.kind <= Kind.TEXT or len(self.shapes) == MAX_SHAPES:
                return min(shape.kind, Kind.TEXT)  # the first three shapes are numbered as kinds
            self._ids[shape.text] = len(self.shapes)
            self.shapes.append(shape)
        return self._ids[shape.text]


# --------------------------------------------------------------------------------------------------
# What a cell holds, told from its shape: its bytes with every digit replaced by 0.
#
# A million cells have a few dozen shapes, so each shape is parsed once, and gives the weights that
# turn the digits of all its cells into numbers.


TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
PADDING = b" \t\r\0\"'\xef\xbb\xbf"
"""What may stand around a cell's content. Some loggers begin each line with a byte order mark."""
LABEL = rb"[A-Za-z]\w*(?: [A-Za-z]\w*){0,3}(?: ?\([^()]{1,9}\))? ?[:=] *"
"""What a microcontroller prints before each value."""
MONTHS = tuple(b"jan feb mar apr may jun jul aug sep oct nov dec".split())

_MISSING = re.compile(
    rb"[-+]?(nan|inf|infinity|0\.#(inf|ind|qnan)0*)|#?n/?a|n\.a\.|null|none|nat|<na>|-+|\?|\."
    rb"|#(div/0|value|num|ref|null)!",
    re.IGNORECASE,
)
_MONTH = rb"(?:%b)[a-z]*\.?" % b"|".join(MONTHS)
_DAY = rb"00?(?:st|nd|rd|th|\.)?"
_DATE = (
    rb"0{1,4}(?P<mark>[-/.])0{1,2}(?P=mark)0{1,4}|0000-00|(?P<packed>0{8})(?=[-T_ ]00)"
    rb"|(?:%b|0000)[-/ ]?%b[-/ ,]*(?:0000|00(?![0:]))"
    rb"|%b[-/ ]+%b[-/ ,]+0000|%b[- ]0000|%b +%b(?= +0+:)"
    % (_DAY, _MONTH, _MONTH, _DAY, _MONTH, _MONTH, _DAY)
)
_CLOCK = (
    rb"(?P<hour>(?(packed)00|0+))(?P<colon>(?(packed)[-.:]?|(?(date)[-.:]|:)))(?P<minute>00?)"
    rb"(?:(?P=colon)(?P<second>00?))?(?:[.,:](?P<fraction>0+))? ?(?P<half>[ap]\.?m\.?)?"
)
_ZONE = (
    rb"(?P<zone>(?-i:Z|UTC|MES?Z|[A-Z]{1,4}T))?"
    rb"(?:(?P<offset_sign>[-+])(?P<offset_hours>00?):?(?P<offset_minutes>00)?)?"
)
TIME = (
    rb"(?i)\[?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rb"(?:(?P<date>%b)|(?P<days>-?0+) days?,? +\+?(?=0))?"
    rb"(?:(?(date)(?:[-T_,: ]+| at ))(?P<clock>%b))?(?<=[0m. ]) ?%b(?(date)(?: (?P<year>0000))?)\]?"
    % (_DATE, _CLOCK, _ZONE)
)
"""The shape of a date, a time of day, both, or a duration."""
LARGEST_POWER = 308


class Kind:
    """What a cell holds. Plain integers, since NumPy compares an enum's members far more slowly."""

    EMPTY: Final = 0
    MISSING: Final = 1
    TEXT: Final = 2
    TIME: Final = 3
    NUMBER: Final = 4


@dataclass(frozen=True, eq=False)
class Shape:
    """The number, if any, lies at `span` within `text`. `exponent` is its letter, or empty.

    A `grouped` number has marks between its thousands. `weights`, shaped (2, bytes), holds what
    each byte is worth in the mantissa and in the exponent.
    """

    kind: int
    text: bytes = b""
    span: tuple[int, int] = (0, 0)
    sign: bytes = b""
    decimals: int = 0
    exponent: bytes = b""
    exponent_digits: int = 0
    grouped: bool = False
    unit: bytes = b""
    weights: Floats | None = None

    def is_foreign_to(self, tag: bytes, unit: bytes) -> bool:
        """Whether it is a number of another quantity than a column with this tag and unit holds."""
        own_tag = self.text[: self.span[0]].strip(PADDING)
        has_other_tag = tag and own_tag not in (tag.translate(TO_SHAPE), b"")
        return bool(has_other_tag or self.unit not in (unit, b""))

    def values(self, digits: Floats) -> Floats:
        """The numbers in cells of this shape, given their bytes less 48, one cell to a row."""
        assert self.weights is not None
        mantissa = digits @ self.weights[0]
        if not self.exponent:
            return np.asarray(mantissa / 10.0**self.decimals)
        power = (digits @ self.weights[1] - self.decimals).clip(-LARGEST_POWER, LARGEST_POWER)
        scale = 10.0 ** np.abs(power)  # dividing by an exact power keeps short decimals exact
        with np.errstate(over="ignore"):
            return np.asarray(np.where(power < 0, mantissa / scale, mantissa * scale))


EMPTY, MISSING, TEXT = Shape(Kind.EMPTY), Shape(Kind.MISSING), Shape(Kind.TEXT)


@cache
def _number(decimal: bytes, labelled: bool) -> re.Pattern[bytes]:
    """The shape of a number, with any padding, quotes, label and unit around it."""
    group = rb"(?:[%b' ]|\xc2?\xa0|\xe2\x80\xaf)" % (b"." if decimal == b"," else b",")
    return re.compile(
        rb"(?:\xef\xbb\xbf)?[ \t\0\"']*(?:%b)?"
        rb"(?P<number>(?P<sign>[-+]|\xe2\x88\x92|(?P<bracket>\())?(?=\%b?0)"
        rb"(?P<whole>(?P<grouped>0{1,3}(?:%b000)+)|0*)(?:\%b(?P<fraction>0*))?"
        rb"(?:(?P<letter>[eEdD])(?P<power>[-+]?0{1,4}))?"
        rb"(?(bracket)\)|(?(sign)|(?P<trailing>-)?)))"  # the negatives of bookkeepers
        rb" ?(?P<unit>[%%A-Za-z\x80-\xff][A-Za-z/\x80-\xff]{0,4})?[ \t\r\0\"';]*"
        % (LABEL if labelled else b"", decimal, group, decimal)
    )


@lru_cache(maxsize=4096)
def _parse_shape(text: bytes, decimal: bytes, labelled: bool) -> Shape:
    """Read a cell whose digits are all 0."""
    core = text.strip(PADDING)
    if not core:
        return MISSING if b'""' in text else EMPTY
    if _MISSING.fullmatch(core):
        return MISSING
    if not (number := _number(decimal, labelled).fullmatch(text)):
        # The first test spares most runs the time that it takes to compile the pattern.
        may_be_time = b":" in core or (b"0" in core and (b"," not in core or b" " in core))
        return Shape(Kind.TIME, text) if may_be_time and re.fullmatch(TIME, core) else TEXT

    sign, power = number["sign"] or number["trailing"] or b"", number["power"] or b""
    mantissa_end = number.start("letter") if power else number.end("number")
    weights = np.zeros((2, len(text)))
    weights[0] = place_values(text, number.start("whole"), mantissa_end)
    weights[0] *= 1 if sign in (b"", b"+") else -1
    if power:
        weights[1] = place_values(text, *number.span("power")) * (-1 if b"-" in power else 1)
    return Shape(
        Kind.NUMBER,
        text,
        span=number.span("number"),
        sign=sign,
        decimals=len(number["fraction"] or b""),
        exponent=number["letter"] or b"",
        exponent_digits=power.count(b"0"),
        grouped=bool(number["grouped"]),
        unit=number["unit"] or b"",
        weights=weights,
    )


def place_values(text: bytes, start: int, stop: int) -> Floats:
    """What each byte is worth if the digits from `start` to `stop` are read as one integer."""
    digits = [at for at in range(start, stop) if text[at] == ord("0")]
    weights = np.zeros(len(text))
    weights[digits[::-1]] = 10.0 ** np.arange(len(digits))
    return weights


# --------------------------------------------------------------------------------------------------
# Gather, hash and group many short runs of bytes at once.


WORD = 8
"""Bytes are compared this many at a time, as one integer."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio, as in Knuth's multiplicative hashing."""


def byte_rows(text: bytes, starts: Integers, length: int) -> Integers:
    """`length` bytes from each start, shaped (starts, length)."""
    return byte_windows(text, length)[starts].view(np.uint8).reshape(len(starts), length)


def byte_windows(text: bytes | bytearray, length: int) -> Integers:
    """A view whose item i is the `length` bytes from offset i on."""
    return np.ndarray((len(text) - length + 1,), f"V{length}", text, strides=(1,))


def _fingerprints(text: bytes, starts: Integers, lengths: Integers, widest: int) -> Integers:
    """A 64-bit hash of each cell's length and of its first `widest` bytes."""
    width = round_up(min(max(int(lengths.max()), 1), widest), WORD)
    words = byte_rows(text + bytes(width), starts, width).view(np.uint64)
    prefixes = np.tri(width + 1, width, -1, np.uint8) * np.uint8(0xFF)
    words &= prefixes.view(np.uint64).take(lengths, axis=0, mode="clip")
    keys = lengths.astype(np.uint64) * _MIXER
    for word in words.T:
        keys ^= word
        keys *= _MIXER
        keys ^= keys >> np.uint64(32)
    return keys
