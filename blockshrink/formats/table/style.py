"""Spell new numbers the way their column spells the old."""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.table.cells import SPACES, Cells, Index
from blockshrink.formats.table.shapes import Shape

DIGITS = 17
"""As many as a float64 can have."""
FINENESS = 4
"""The last digit is this much finer than the smallest tenth of the changes: 3% of the noise."""


class Style(NamedTuple):
    """A %-format of fixed width, and a translation that sets marks and drops unwanted padding.

    If `aligned`, numbers take up the spaces before them.
    If `quoted`, they bring their own quotes, since their decimal mark is also the delimiter.
    Values up to `zero` round to nothing.
    """

    template: bytes
    width: int
    translation: bytes
    aligned: bool
    quoted: bool
    zero: float

    def spell(self, values: Floats) -> Integers:
        """One row of bytes for each value, in which zeros stand for nothing."""
        values = np.where(np.abs(values) <= self.zero, 0.0, values)  # or it would be -0
        text = (self.template * len(values) % tuple(values.tolist())).translate(self.translation)
        return np.frombuffer(text, np.uint8).reshape(len(values), self.width)

    def replaced(self, shape: Shape) -> tuple[int, int]:
        """The part of a cell that a new number takes the place of."""
        start, stop = shape.span
        if self.quoted and b'"' in shape.text:
            return shape.text.index(b'"'), shape.text.rindex(b'"') + 1
        return 0 if self.aligned else start, stop


def column_style(cells: Cells, index: Index, values: Floats, changes: Floats) -> Style:
    """The style for a column's new `values`, which lie `changes` (all above 0) from the truth."""
    shapes, dialect = cells.shapes_in(index), cells.dialect
    usual = next(iter(shapes))
    tenth = len(changes) // 10
    needed = -math.floor(math.log10(max(np.partition(changes, tenth)[tenth] / FINENESS, 1e-300)))
    extremes = (float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
    magnitude = math.floor(math.log10(max(*map(abs, extremes), 1e-300)))

    plus = "+" * any(shape.sign == b"+" for shape in shapes)
    if usual.exponent or needed > DIGITS or magnitude >= DIGITS:
        kept = usual.decimals if usual.exponent else 0
        decimals = min(max(kept, magnitude + needed, 0), DIGITS - 1)
        form, width = f".{decimals}e", decimals + 8
    else:
        decimals = max(min(max(usual.decimals, needed), DIGITS - 1 - magnitude), 0)
        form = f".{decimals}f"
        width = max(len(format(value, plus + form)) for value in extremes)

    quoted = dialect.decimal == dialect.delimiter
    aligned = (
        not quoted
        and len({shape.span[1] for shape in shapes}) == 1
        and any(shape.span[0] for shape in shapes)
        and not any(shape.text[: shape.span[0]].strip(b" ") for shape in shapes)
    )
    lead = b""
    if aligned:  # the gap that every old number had, or one space, must remain
        gap = min(shape.span[0] for shape in shapes)
        lead = b" " * min(gap, 1 if dialect.delimiter == SPACES or gap == 1 else 0)
        width -= (
            "e" in form and all(1e-90 < abs(value) < 1e90 for value in extremes) and needed < 70
        )
        width = max(width, usual.span[1] - len(lead))
    quote = b'"' * quoted
    unit = usual.text[usual.span[1] :].rstrip(b'" \t') * quoted
    template = b"%b%%%b%d%b%b" % (
        lead + quote,
        plus.encode(),
        width,
        form.encode(),
        unit.replace(b"%", b"%%") + quote,
    )
    marks = dialect.decimal + (usual.exponent or b"e") + (b" " if aligned else b"\0")
    total = len(template % 0.0)
    zero = 0.5 * 10.0**-decimals * ("f" in form)
    return Style(template, total, bytes.maketrans(b".e ", marks), aligned, quoted, zero)
