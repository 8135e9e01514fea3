"""Put new numbers into a table, and leave every other byte as it is.

New values are gathered cell by cell. At the end each column gets a style that suits its values,
and the file is written a chunk at a time, with all cells of one style spelled in one step.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, positions_by_key, ranked
from blockshrink.formats.document import Writing
from blockshrink.formats.table.cells import (
    CELLS_AT_ONCE,
    SPACES,
    TO_SHAPE,
    Cells,
    Dialect,
    Index,
    Kind,
    Shape,
    byte_windows,
)
from blockshrink.formats.table.dialect import Text
from blockshrink.formats.table.fields import Field, Heading
from blockshrink.resources import ordered_map
from blockshrink.roles.names import derivative_name, derivative_unit, split_unit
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


class Precision(NamedTuple):
    """The `decimals` that numbers need in fixed notation, and the `mantissa`'s with an exponent.

    `low` and `high` are the extremes of the numbers.
    """

    decimals: int
    mantissa: int
    low: float
    high: float

    def merged(self, other: Precision) -> Precision:
        return Precision(
            decimals=max(self.decimals, other.decimals),
            mantissa=max(self.mantissa, other.mantissa),
            low=min(self.low, other.low),
            high=max(self.high, other.high),
        )


NO_DIGITS = Precision(decimals=0, mantissa=0, low=0, high=0)
UNKNOWN = np.inf
"""Stands for a new value that is not known, and is spelled nan. NaN means that there is none."""


class TableWriter:
    """Writes `text` to `target`, with new values for the signals that lie in `fields`."""

    def __init__(
        self,
        text: Text,
        cells: Cells,
        fields: dict[Signal, Field],
        target: Path,
        writing: Writing,
        jobs: int = 1,
    ) -> None:
        self._text, self._cells, self._fields = text, cells, fields
        self._target, self._mode, self._jobs = target, writing.mode, jobs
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
        with self._target.open("wb") as file:
            file.writelines(map(self._text.as_in_file, self.rewritten()))
        return []

    def rewritten(self) -> Iterator[bytes]:
        """The new text, a part at a time."""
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
        return spliced(self._cells.data, self._layers, self._jobs)


def spliced(data: bytes, layers: list[Layer], jobs: int = 1) -> Iterator[bytes]:
    """The text in which the layers' cells lie, with their edits made, a part at a time."""
    cells = layers[0].cells
    # Cutting before numbers keeps the words of a header together.
    even = np.arange(CELLS_AT_ONCE, cells.lines[-1], CELLS_AT_ONCE, dtype=np.int32)
    line_starts = cells.lines[cells.lines.searchsorted(even)]
    even = np.where(cells.kinds[even] == Kind.NUMBER, even, line_starts)
    cuts = sorted({0, *even.tolist(), int(cells.lines[-1])})
    offsets = [0, *cells.starts[cuts[1:-1]].tolist(), len(data)]

    def part(k: int) -> bytes:
        edits = [each for layer in layers for each in layer.edits(cuts[k], cuts[k + 1])]
        return splice(data, offsets[k], offsets[k + 1], edits)

    return ordered_map(part, range(len(cuts) - 1), jobs)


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
        self._texts: list[tuple[int, int, bytes]] = []  # (stop, start, new text), in order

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
            insort(self._texts, (stop, start, text))

    def edits(self, first: int, stop: int) -> Iterator[Edits]:
        """The edits to the cells numbered from `first` to before `stop`."""
        cells, styles = self.cells, list(self._styles)
        after, until = cells.stops(first - 1) if first else -1, cells.stops(stop - 1)
        own = slice(*(bisect_left(self._texts, (end + 1,)) for end in (after, until)))
        if found := self._texts[own]:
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
        style = _column_style(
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


# --------------------------------------------------------------------------------------------------
# Header cells for columns that were added, or that now hold a derivative.


_FRAME = rb"""(?s)([ \t\0#]*+["']*+ *+)(.*?)( *["']*[ \t\r\0]*)"""
"""Padding, a comment mark and quotes; then the words; then quotes and padding again."""
FORMULA_STARTS = tuple("=+-@")


Edit = tuple[int, int, bytes]
"""The bytes from a start to a stop, and the text that they give way to."""


class Renaming(NamedTuple):
    """How headers change for values that get a `suffix`, or are a `derivative` if that is not 0."""

    suffix: str
    derivative: int
    delimiter: bytes
    encoding: str

    def edits(self, field: Field, axis: Axis | None, *, added: bool) -> Iterator[Edit]:
        """A new cell for each of the field's header cells, `added` after it or in its place."""
        # Two spaces part names that have single spaces in them.
        separator = b"  " if self.delimiter == SPACES else self.delimiter
        for heading in field.headings:
            text = self._heading(heading, axis, added=added)
            if added:
                yield heading.stop, heading.stop, separator + text
            else:
                yield heading.stop - len(heading.raw), heading.stop, text

    def tagged(self, text: bytes) -> bytes:
        """The text of a cell with its tag, such as `ax:`, under the new name."""
        suffix = f"_d{self.derivative}{self.suffix}" if self.derivative else self.suffix
        return re.sub(rb"(?<=[\w)])(?= ?[:=])", suffix.encode(), text, count=1)

    def _heading(self, heading: Heading, axis: Axis | None, *, added: bool) -> bytes:
        framed = re.fullmatch(_FRAME, heading.raw)
        assert framed
        before, words, after = framed.groups()
        old = new = words.decode(self.encoding, "surrogateescape")
        if heading.tells == "name" and old:
            new = self._name(old, axis) + self.suffix
        elif heading.tells == "unit" and self.derivative and old:
            bare = old.strip("()[] ")
            new = old.replace(bare, self._unit(bare, axis) or "-")
        if new.startswith(FORMULA_STARTS) and new.strip("-") and (added or new != old):
            new = "'" + new
        if added:
            before = before.replace(b"#", b"") if words else before
        return before + new.encode(self.encoding, "surrogateescape") + after

    def _name(self, old: str, axis: Axis | None) -> str:
        if not self.derivative:
            return old
        quantity, unit = split_unit(old)
        along = self._plain(split_unit(axis.name)[0]) if axis else "sample"
        name, unit = derivative_name(quantity, along, self.derivative), self._unit(unit, axis)
        return f"{name} ({unit})" if unit else name

    def _unit(self, unit: str, axis: Axis | None) -> str:
        along = self._plain(axis.stated_unit) if axis else "sample"
        return derivative_unit(unit, along, self.derivative)

    def _plain(self, text: str) -> str:
        """Words from another cell, without anything that would end this one."""
        marks = r"\s" if self.delimiter == SPACES else re.escape(self.delimiter.decode())
        text = re.sub(rf"""[{marks}"'\r\n]+""", "_", text)
        return text.encode(self.encoding, "replace").decode(self.encoding)


# --------------------------------------------------------------------------------------------------
# Spell new numbers the way their column spells the old, with as many digits as they deserve.


MOST_DIGITS = 17
"""As many as a float64 can have."""
MOST_ADDED_DECIMALS = 4
"""Rounded data hold no detail finer than this beyond their own last digit."""
MOST_FIXED_DECIMALS = 12
"""A new quantity that needs more is written with an exponent."""


def precision(values: Floats, last_digits: Floats, low: float, high: float) -> Precision:
    """What it takes for nine in ten `values` to end in a digit no coarser than `last_digits`."""
    wanted = last_digits > 0
    if not wanted.any():
        return Precision(decimals=0, mantissa=0, low=low, high=high)
    decimals = -np.floor(np.log10(last_digits[wanted]))
    powers = np.floor(np.log10(np.maximum(np.abs(values[wanted]), last_digits[wanted])))
    rank = len(decimals) - 1 - len(decimals) // 10
    return Precision(int(ranked(decimals, rank)), int(ranked(decimals + powers, rank)), low, high)


@dataclass(frozen=True)
class Style:
    """How to spell numbers. Columns that are spelled alike have equal styles.

    `exponent` is its letter, or empty for fixed notation. With a `width`, numbers are aligned on
    the right and take up the spaces before them. `before` and `after` frame each number.
    """

    decimals: int
    mark: bytes = b"."
    exponent: bytes = b""
    exponent_digits: int = 2
    plus: bool = False
    width: int = 0
    before: bytes = b""
    after: bytes = b""
    keeps_unit: bool = True

    def spell(self, values: Floats) -> tuple[bytes, Integers]:
        """The numbers' texts end to end, and the length of each."""
        padding = b" " if self.width else b"\0"
        marks = bytes.maketrans(b".e ", self.mark + (self.exponent or b"e") + padding)
        text = self.numerals(values).tobytes().translate(marks)
        rows = np.frombuffer(text, np.uint8).reshape(len(values), -1)
        lengths = np.full(len(rows), len(self.before) + rows.shape[1] + len(self.after))
        for place in rows.T:
            if place.all():
                break
            lengths -= place == 0
        if self.before or self.after:
            before, after = (
                np.tile(np.frombuffer(edge, np.uint8), (len(rows), 1))
                for edge in (self.before, self.after)
            )
            text = np.hstack((before, rows, after)).tobytes()
        return text.translate(None, b"\0"), lengths

    def numerals(self, values: Floats) -> Integers:
        """A row of bytes for each value, with spaces in front. Any that is not finite is nan."""
        if not (known := np.isfinite(values)).all():
            rows = self.numerals(np.where(known, values, 0))
            rows = np.pad(rows, ((0, 0), (max(3 - rows.shape[1], 0), 0)), constant_values=ord(" "))
            rows[~known] = np.frombuffer(b"nan".rjust(rows.shape[1]), np.uint8)
            return rows
        if self.exponent:
            return scientific(values, self.decimals, self.width, self.plus, self.exponent_digits)
        return fixed(values, self.decimals, self.width, self.plus)

    def replaced(self, shape: Shape) -> tuple[int, int]:
        """The part of a cell that a new number takes the place of."""
        start, stop = shape.span
        if shape.unit and not self.keeps_unit:
            stop = shape.text.index(shape.unit, stop) + len(shape.unit)
        if self.before == b'"' and b'"' in shape.text:
            return shape.text.index(b'"'), shape.text.rindex(b'"') + 1
        return 0 if self.width else start, stop


def _column_style(
    shapes: list[Shape],
    dialect: Dialect,
    needed: Precision,
    *,
    new_quantity: bool,
    keeps_unit: bool,
) -> Style:
    """The style for a column whose old numbers have these `shapes`, the most common first.

    A `new_quantity`, such as a derivative, owes nothing to the old number of decimals.
    """
    usual = shapes[0]
    largest = max(abs(needed.low), abs(needed.high))
    whole_digits = math.floor(math.log10(largest)) + 1 if largest else 1
    decimals, mantissa = needed.decimals, needed.mantissa
    if not new_quantity:
        mantissa = max(mantissa, usual.decimals if usual.exponent else 0)
        decimals = max(decimals, usual.decimals)
        if not any(shape.exponent for shape in shapes):
            decimals = min(decimals, max(shape.decimals for shape in shapes) + MOST_ADDED_DECIMALS)

    too_small = needed.decimals > max(MOST_FIXED_DECIMALS, usual.decimals + MOST_ADDED_DECIMALS)
    if usual.exponent or whole_digits > MOST_DIGITS or (too_small and decimals == needed.decimals):
        style = Style(
            decimals=min(max(mantissa, 0), MOST_DIGITS - 1),
            exponent=usual.exponent or b"e",
            exponent_digits=usual.exponent_digits or 2,
        )
    else:
        style = Style(decimals=max(min(decimals, MOST_DIGITS - whole_digits), 0))
    plus = any(shape.sign == b"+" for shape in shapes)
    style = replace(style, mark=dialect.decimal, plus=plus, keeps_unit=keeps_unit)

    if dialect.decimal == dialect.delimiter:  # a number with a decimal comma needs its quotes
        unit = usual.text[usual.span[1] :].rstrip(b'" \t\0') if keeps_unit else b""
        return replace(style, before=b'"', after=unit + b'"')
    return _aligned(style, shapes, dialect, needed) if _is_aligned(shapes) else style


def _is_aligned(shapes: list[Shape]) -> bool:
    """Whether spaces in front make all the numbers end at the same place in their cells."""
    fronts = {shape.text[: shape.span[0]] for shape in shapes}
    only_spaces = any(fronts) and not b"".join(fronts).strip(b" ")
    return only_spaces and len({shape.span[1] for shape in shapes}) == 1


def _aligned(style: Style, shapes: list[Shape], dialect: Dialect, needed: Precision) -> Style:
    """The style with the old width, or with the least width that holds all the new numbers."""
    gap = min(shape.span[0] for shape in shapes)
    # One space stays if it parts the columns, or if it follows the delimiter by habit.
    before = b" " if gap == 1 or (gap and dialect.delimiter == SPACES) else b""
    style = replace(style, before=before, width=shapes[0].span[1] - len(before))
    return replace(style, width=style.numerals(np.array([needed.low, needed.high])).shape[1])


# --------------------------------------------------------------------------------------------------
# Numbers as rows of bytes, without a Python step for each.


SPACE, ZERO = b" 0"
SMALLEST_POWER = -307
"""Ten to any lower power is no normal float64, and would not divide accurately."""


def fixed(values: Floats, decimals: int, width: int, plus: bool) -> Integers:
    """Like `%*.*f`, but never -0. The rows are `width` long, or longer if they need to be."""
    scaled = np.rint(np.abs(values) * 10.0**decimals)
    rest = scaled.astype(np.min_scalar_type(int(scaled.max())))  # narrow types divide faster
    signs = np.full(len(values), ord("+") if plus else SPACE, np.uint8)
    signs[(values < 0) & (rest > 0)] = ord("-")
    places: list[Integers] = []  # from the last digit leftwards
    while len(places) <= decimals or rest.any() or np.any(signs != SPACE):
        higher = rest // 10
        place = (rest - 10 * higher).astype(np.uint8) + ZERO
        if len(places) > decimals:  # a sign takes the place of the first leading zero
            place, signs = np.where(rest, place, signs), np.where(rest, signs, np.uint8(SPACE))
        places.append(place)
        rest = higher
    if decimals:
        places.insert(decimals, np.full_like(signs, ord(".")))
    padding = [np.full_like(signs, SPACE)] * (width - len(places))
    return np.column_stack(padding + places[::-1])


def scientific(
    values: Floats, decimals: int, width: int, plus: bool, exponent_digits: int = 2
) -> Integers:
    """Like `%*.*e`, with at least `exponent_digits` in the exponent."""
    sizes = np.where(values == 0, 1, np.abs(values))
    powers = np.floor(np.log10(sizes)).clip(SMALLEST_POWER)
    powers += np.rint(sizes / 10**powers * 10.0**decimals) >= 10.0 ** (decimals + 1)
    digits = max(exponent_digits, len(str(int(np.abs(powers).max()))))
    # A leading 1 keeps the exponent's zeros. The sign then takes its place, and "e" the sign's.
    led_by_one = np.copysign(10**digits, powers + 0.5) + powers
    exponents = fixed(led_by_one, decimals=0, width=0, plus=True)
    exponents[:, 1], exponents[:, 0] = exponents[:, 0], ord("e")
    mantissas = fixed(values / 10**powers, decimals, width - exponents.shape[1], plus)
    return np.hstack((mantissas, exponents))


# --------------------------------------------------------------------------------------------------
# Replace many short runs of bytes at once.


class Edits(NamedTuple):
    """The bytes from each start to each stop give way to a new text.

    `texts` holds the new texts end to end, and `lengths` the length of each.
    """

    starts: Integers
    stops: Integers
    texts: bytes
    lengths: Integers


def insertions(offsets: Integers, texts: list[bytes]) -> Edits:
    return Edits(offsets, offsets, b"".join(texts), np.fromiter(map(len, texts), int, len(texts)))


def splice(data: bytes, first: int, stop: int, edits: list[Edits]) -> bytes:
    """`data[first:stop]` with the edits made. Those at one offset keep the order of the list."""
    if not edits:
        return data[first:stop]
    starts = np.concatenate([each.starts for each in edits]) - first
    stops = np.concatenate([each.stops for each in edits]) - first
    lengths = np.concatenate([each.lengths for each in edits])
    source = b"".join([data[first:stop], *(each.texts for each in edits)])
    origins = stop - first + np.cumsum(lengths) - lengths
    if len(edits) > 1:
        order = np.argsort(starts, kind="stable")
        starts, stops, lengths, origins = (
            each[order] for each in (starts, stops, lengths, origins)
        )

    # The result alternates between what is kept and what is new, and ends with what is kept.
    run_starts, run_lengths = np.empty((2, 2 * len(starts) + 1), int)
    run_starts[0], run_starts[1::2], run_starts[2::2] = 0, origins, stops
    run_lengths[0::2] = np.concatenate((starts, [stop - first])) - run_starts[0::2]
    run_lengths[1::2] = lengths
    return _joined_runs(source, run_starts, run_lengths)


def _joined_runs(source: bytes, starts: Integers, lengths: Integers) -> bytes:
    """The slices of `source` with these starts and lengths, end to end.

    All slices of one length are copied in one step.
    """
    ends = np.cumsum(lengths)
    result = bytearray(int(ends[-1]))
    for members in positions_by_key(lengths):
        if length := int(lengths[members[0]]):
            copied = byte_windows(source, length)[starts[members]]
            byte_windows(result, length)[ends[members] - length] = copied
    return bytes(result)
