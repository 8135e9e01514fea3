"""Spell new numbers the way their column spells the old."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked
from blockshrink.formats.table.cells import SPACES, Cells, Index
from blockshrink.formats.table.numerals import fixed, scientific
from blockshrink.formats.table.shapes import Shape

DIGITS = 17
"""As many as a float64 can have."""
FINENESS = 4
"""The last digit is this much finer than the smallest tenth of the changes: 3% of the noise."""


class Style(NamedTuple):
    """`numerals` go between `before` and `after`; `translation` sets marks and drops padding.

    If `aligned`, numbers take up the spaces before them. If `quoted`, they bring their own quotes,
    since their decimal mark is also the delimiter.
    """

    numerals: Callable[[Floats], Integers]
    before: bytes
    after: bytes
    translation: bytes
    aligned: bool
    quoted: bool

    def spell(self, values: Floats) -> Integers:
        """One row of bytes for each value, in which zeros stand for nothing."""
        text = self.numerals(values).tobytes().translate(self.translation)
        rows = np.frombuffer(text, np.uint8).reshape(len(values), -1)
        return framed(self.before, rows, self.after)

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
    needed = -math.floor(math.log10(max(ranked(changes, len(changes) // 10) / FINENESS, 1e-300)))
    extremes = (float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
    magnitude = math.floor(math.log10(max(*map(abs, extremes), 1e-300)))

    if usual.exponent or needed > DIGITS or magnitude >= DIGITS:
        kept = usual.decimals if usual.exponent else 0
        notation, decimals = scientific, min(max(kept, magnitude + needed, 0), DIGITS - 1)
    else:
        notation, decimals = fixed, max(min(max(usual.decimals, needed), DIGITS - 1 - magnitude), 0)
    plus = any(shape.sign == b"+" for shape in shapes)

    quoted = dialect.decimal == dialect.delimiter
    aligned = (
        not quoted
        and len({shape.span[1] for shape in shapes}) == 1
        and any(shape.span[0] for shape in shapes)
        and not any(shape.text[: shape.span[0]].strip(b" ") for shape in shapes)
    )
    before, after, width = b"", b"", 0
    if quoted:
        before, after = b'"', usual.text[usual.span[1] :].rstrip(b'" \t') + b'"'
    elif aligned:  # the gap that every old number had, or one space, must remain
        gap = min(shape.span[0] for shape in shapes)
        before = b" " * min(gap, 1 if dialect.delimiter == SPACES or gap == 1 else 0)
        width = notation(np.array(extremes), decimals, usual.span[1] - len(before), plus).shape[1]
    marks = dialect.decimal + (usual.exponent or b"e") + (b" " if aligned else b"\0")
    numerals = partial(notation, decimals=decimals, width=width, plus=plus)
    return Style(numerals, before, after, bytes.maketrans(b".e ", marks), aligned, quoted)


def framed(before: bytes, rows: Integers, after: bytes) -> Integers:
    """Each row of bytes, with the same text around it."""
    if not (before or after):
        return rows
    left, right = (
        np.tile(np.frombuffer(edge, np.uint8), (len(rows), 1)) for edge in (before, after)
    )
    return np.hstack((left, rows, right))
