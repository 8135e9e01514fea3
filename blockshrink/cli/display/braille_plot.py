"""A signal before and after, drawn in Braille dots."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.cli.display.plot_data import PlotData

LINES = 3
BLANK = 0x2800
DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
"""What each dot of a character adds to its code point."""


def braille_plot(plot_data: PlotData, width: int) -> tuple[list[str], list[str]]:
    """Lines of `width` characters for the input and for the output, on one scale."""
    low, high = np.fmin.reduce(plot_data.before[0]), np.fmax.reduce(plot_data.before[1])
    if not high > low or width < 1:
        return [], []
    before, after = ((high - each) / (high - low) for each in (plot_data.before, plot_data.after))
    return _draw(before, width), _draw(after, width)


def _draw(depths: Floats, width: int) -> list[str]:
    """`depths` holds each stretch's lowest and highest point, from 0 at the top to 1."""
    starts = np.arange(2 * width) * depths.shape[1] // (2 * width)
    bottom, top = np.fmax.reduceat(depths[0], starts), np.fmin.reduceat(depths[1], starts)
    rows = np.arange(4 * LINES)[:, None]
    lit = (rows >= np.rint(top * rows.max())) & (rows <= np.rint(bottom * rows.max()))
    codes = BLANK + np.einsum("lrcd,rd->lc", lit.reshape(LINES, 4, width, 2), DOTS)
    return ["".join(map(chr, line)) for line in codes]
