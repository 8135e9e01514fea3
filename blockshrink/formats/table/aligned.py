"""In a table aligned by spaces, an empty cell leaves no trace but its position."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.edges import SOLID_RUN
from blockshrink.formats.table.shapes import Kind

LEAST_FULL = 0.02
"""At least this share of the lines must have all their cells."""
LINES_JUDGED = 200


def restore_empty_cells(cells: Cells) -> Cells:
    """Insert the cells that short lines lack, if the full lines show where the columns are."""
    numeric = np.flatnonzero(cells.line_kinds == Kind.NUMBER)
    if not len(numeric):
        return cells
    counts = cells.counts[numeric]
    frequency = np.bincount(counts)
    enough = min(frequency.max(), SOLID_RUN + LEAST_FULL * len(numeric))
    width = int(np.flatnonzero(frequency >= enough)[-1])
    short = numeric[counts < width]
    if not len(short) or (borders := column_borders(cells, numeric[counts == width])) is None:
        return cells

    # Each cell of a short line belongs to the column that its middle lies in.
    sizes = cells.counts[short]
    firsts = np.repeat(cells.lines[short], sizes)
    positions = np.arange(len(firsts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    middles = np.mean(_edges(cells, firsts + positions, firsts), axis=0)
    skipped = np.searchsorted(borders, middles) - positions
    skipped[positions > 0] = np.diff(skipped)[positions[1:] > 0]
    before = np.repeat(firsts + positions, skipped.clip(0))
    return replace(
        cells,
        lines=cells.lines + np.searchsorted(before, cells.lines).astype(np.int32),
        starts=np.insert(cells.starts, before, cells.starts[before]),
        lengths=np.insert(cells.lengths, before, 0),
        shape_ids=np.insert(cells.shape_ids, before, Kind.EMPTY),
        values=np.insert(cells.values, before, np.nan),
    )


def column_borders(cells: Cells, lines: Integers) -> Floats | None:
    """Where in a line the gaps between columns lie, given lines with equally many cells.

    None unless each column is aligned: on the right, or on the left but for a sign.
    """
    which = cells.lines[lines[-LINES_JUDGED:], None] + np.arange(cells.counts[lines[0]])
    left, right = _edges(cells, which, which[:, :1])
    if not np.all((np.ptp(left, axis=0) <= 1) | (np.ptp(right, axis=0) == 0)):
        return None
    return np.asarray((right.max(axis=0)[:-1] + left.min(axis=0)[1:]) / 2)


def _edges(cells: Cells, which: Integers, firsts: Integers) -> tuple[Integers, Integers]:
    """Where in its line each cell's word begins and ends; `firsts` are the lines' first cells."""
    words = np.array([len(shape.text.lstrip()) or 1 for shape in cells.shapes])
    right = cells.stops(which) - cells.starts[firsts]
    return right - words[cells.shape_ids[which]], right
