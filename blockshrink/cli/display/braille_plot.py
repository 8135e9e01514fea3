"""A signal before and after, drawn in Braille dots."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.cli.display.plot_data import Curves

LINES = 3
BLANK = 0x2800
DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
"""What each of a character's four rows of two dots adds to its code point."""


def braille_plot(curves: Curves, width: int) -> tuple[list[str], list[str]]:
    """Lines of `width` characters for the input and for the output, on one scale."""
    low, high = np.fmin.reduce(curves.before[0]), np.fmax.reduce(curves.before[1])
    if not high > low or width < 1:
        return [], []
    before, after = ((high - each) / (high - low) for each in (curves.before, curves.after))
    return _draw(before, width), _draw(after, width)


def _draw(depths: Floats, width: int) -> list[str]:
    """`depths`, shape (2, points), holds each lowest and highest value, from 0 at the top to 1."""
    starts = np.arange(2 * width) * depths.shape[1] // (2 * width)
    bottom, top = np.fmax.reduceat(depths[0], starts), np.fmin.reduceat(depths[1], starts)
    rows = np.arange(4 * LINES)[:, None]
    lit = (rows >= np.rint(top * rows.max())) & (rows <= np.rint(bottom * rows.max()))
    codes = BLANK + np.einsum("lrcd,rd->lc", lit.reshape(LINES, 4, width, 2), DOTS)
    return ["".join(map(chr, line)) for line in codes]
