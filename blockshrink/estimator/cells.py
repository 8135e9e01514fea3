"""Go from samples to cells and back."""

import numpy as np

from blockshrink.arrays import CELL, Floats, group_sums

_FROM_CENTRE = (np.arange(CELL, dtype=np.float32) + 0.5) / CELL - 0.5
_TENTS = np.array([(1 - np.abs(_FROM_CENTRE - cell)).clip(0) for cell in (-1, 0, 1)])
"""The weight of the cell before, the cell itself and the cell after, at each sample of a cell."""


def cell_means(values: Floats) -> Floats:
    """The mean of each cell along the last axis. The last cell may be short."""
    n = values.shape[-1]
    return np.asarray(group_sums(values) / np.minimum(n - np.arange(0, n, CELL), CELL))


def per_sample(per_cell: Floats, n: int) -> Floats:
    """Straight lines from the centre of each cell to the next, as float32 of shape (n,)."""
    around = np.empty((len(per_cell), 3), np.float32)
    around[:, 1], around[1:, 0], around[:-1, 2] = per_cell, per_cell[:-1], per_cell[1:]
    around[0, 0], around[-1, 2] = per_cell[0], per_cell[-1]
    return np.asarray(around @ _TENTS).ravel()[:n]
