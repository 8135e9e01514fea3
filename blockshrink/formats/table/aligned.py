"""In a table aligned by spaces, an empty cell leaves no trace but its position."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.shapes import Kind


def restore_empty_cells(cells: Cells) -> Cells:
    """Insert the cells that short lines lack, if the full lines show where the columns are."""
    counts = np.diff(cells.lines)
    numeric = np.logical_or.reduceat(cells.kinds[:-1] == Kind.NUMBER, cells.lines[:-1])
    if not numeric.any():
        return cells
    frequency = np.bincount(counts[numeric])
    width = int(np.flatnonzero(frequency >= min(frequency.max(), 8 + numeric.sum() // 50))[-1])
    short = np.flatnonzero(numeric & (counts < width))
    if not len(short):
        return cells

    full = cells.lines[np.flatnonzero(numeric & (counts == width))[-200:], None] + np.arange(width)
    left, right = _edges(cells, full, full[:, :1])
    if not np.all((np.ptp(left, axis=0) <= 1) | (np.ptp(right, axis=0) == 0)):
        return cells
    borders = (right.max(axis=0)[:-1] + left.min(axis=0)[1:]) / 2

    firsts = np.repeat(cells.lines[short], counts[short])
    position = np.arange(len(firsts)) - np.repeat(
        np.cumsum(counts[short]) - counts[short], counts[short]
    )
    skipped = np.searchsorted(borders, np.mean(_edges(cells, firsts + position, firsts), axis=0))
    skipped -= position
    skipped[position > 0] = np.diff(skipped)[position[1:] > 0]
    before = np.repeat(firsts + position, skipped.clip(0))
    return replace(
        cells,
        lines=cells.lines + np.searchsorted(before, cells.lines).astype(np.int32),
        starts=np.insert(cells.starts, before, cells.starts[before]),
        lengths=np.insert(cells.lengths, before, 0),
        shape_ids=np.insert(cells.shape_ids, before, Kind.EMPTY),
        values=np.insert(cells.values, before, np.nan),
    )


def _edges(cells: Cells, which: Integers, firsts: Integers) -> tuple[Integers, Integers]:
    """Where in its line each cell's word begins and ends; `firsts` are the lines' first cells."""
    words = np.array([len(shape.text.lstrip()) or 1 for shape in cells.shapes])
    right = cells.stops(which) - cells.starts[firsts]
    return right - words[cells.shape_ids[which]], right
