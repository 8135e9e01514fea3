"""Spell new numbers the way their column spells the old, with as many digits as they deserve."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked
from blockshrink.formats.table.cells import SPACES, Dialect
from blockshrink.formats.table.numerals import fixed, scientific
from blockshrink.formats.table.shapes import Shape

MOST_DIGITS = 17
"""As many as a float64 can have."""
MOST_ADDED_DECIMALS = 4
"""Rounded data hold no detail finer than this beyond their own last digit."""
MOST_FIXED_DECIMALS = 12
"""A new quantity that needs more is written with an exponent."""


class Precision(NamedTuple):
    """The `decimals` that numbers need in fixed notation, and the `mantissa`'s with an exponent.

    `low` and `high` are the extremes of the numbers.
    """

    decimals: int
    mantissa: int
    low: float
    high: float

    def merged(self, other: "Precision") -> "Precision":
        return Precision(
            decimals=max(self.decimals, other.decimals),
            mantissa=max(self.mantissa, other.mantissa),
            low=min(self.low, other.low),
            high=max(self.high, other.high),
        )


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


def column_style(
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
