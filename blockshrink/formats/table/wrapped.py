"""One signal written several values to a line, as in strong-motion records and JCAMP spectra."""

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.formats.table.edges import SHORTEST_TABLE
from blockshrink.formats.table.layout import Table
from blockshrink.formats.table.shapes import Kind

JUDGED = 2000
SMOOTHER = 0.7
"""Steps along the lines, and on to the next, must be this much smaller than down the columns."""


def wrapped_cells(table: Table) -> Integers | None:
    """The signal's cells in reading order; None if the columns are signals of their own."""
    cells, rows = table.cells, table.rows
    if len(rows) < 2 * SHORTEST_TABLE or not 2 <= len(table.dense) <= 20:
        return None
    some = rows[:-1][max(len(rows) - JUDGED, 0) // 2 :][:JUDGED]
    values = cells.values[cells.column(some[:, None], table.dense)]
    if not np.all(np.abs(values) < 1e300):
        return None
    steps = np.diff(values[:, 0])
    axes = int(np.all(steps > 0) or np.all(steps < 0))  # a line may begin with its position
    values = values[:, axes:]
    if values.shape[1] < 2:
        return None
    across, down = (np.abs(np.diff(values, axis=axis)).mean(axis=0) for axis in (1, 0))
    onward = np.abs(values[1:, 0] - values[:-1, -1]).mean()
    if max(across.max(), onward) >= SMOOTHER * down.min():
        return None
    index = np.asarray(cells.column(rows[:, None], table.dense[axes:])).ravel()
    return np.asarray(index[cells.kinds[index] > Kind.EMPTY])
