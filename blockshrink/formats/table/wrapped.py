"""One signal written several values to a line, as in strong-motion records and JCAMP spectra."""

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.layout import Region
from blockshrink.formats.table.shapes import Kind
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import MOSTLY, is_monotone, ratio, roughness, runs_on
from blockshrink.roles.uncertainties import describes_scatter
from blockshrink.signals import Axis

MOST_PER_LINE = 20
LINES_JUDGED = 10_000
ALIKE = 1.5
"""Steps within a line and on to the next differ by less than this factor."""


def wrapped_field(region: Region, columns: list[Field]) -> tuple[Field, Axis | None] | None:
    """The signal's cells in reading order, and their axis if each line begins with its position.

    None if the `columns` are signals of their own, as they are if a header names them.
    """
    cells, rows, dense = region.cells, region.rows, region.dense
    if len(rows) < SHORTEST or not 2 <= len(dense) <= MOST_PER_LINE:
        return None
    if all(columns[at].name for at in dense[1:]):
        return None
    values = cells.values[cells.column(rows[:-1][:LINES_JUDGED, None], dense)]
    has_positions = is_monotone(values[:, 0]) and not _lines_run_on(values)
    if not _lines_run_on(values[:, 1:] if has_positions else values):
        return None

    index = cells.column(rows[:, None], dense[1:] if has_positions else dense)
    filled = cells.kinds[index] > Kind.EMPTY
    index, axis = _without_uncertainties(cells, index[filled]), None
    starts = cells.values[cells.column(rows, dense[0])]
    if has_positions and is_monotone(starts):
        steps = np.diff(starts) / filled.shape[1]
        positions = starts[:, None] + np.outer(np.append(steps, steps[-1]), range(filled.shape[1]))
        axis = Axis(columns[dense[0]].label, positions[filled][: len(index)])
    return Field(number=1, index=index, layout="wrapped"), axis


def _lines_run_on(values: Floats) -> bool:
    """Whether the step from a line's end to the next line's start is like those along a line."""
    if values.shape[1] < 2:
        return False
    along = np.append(_usual(np.diff(values, axis=1)), _usual(values[1:, :1] - values[:-1, -1:]))
    down = _usual(np.diff(values, axis=0))
    alike = along.max() < ALIKE * along.min() and along.mean() < down.mean()
    return bool(alike) and runs_on(values[:, 0], values[:, -1])


def _usual(steps: Floats) -> Floats:
    """The usual size of the steps in each column. Square roots keep peaks from deciding it."""
    return np.asarray(roughness(np.zeros(1), np.sqrt(np.abs(steps))) ** 2)


def records_wrap(region: Region) -> bool:
    """Whether each record runs over several lines, so that a column holds several quantities."""
    cells, rows = region.cells, region.rows[:LINES_JUDGED]
    counts = cells.counts[rows]
    if region.regular or counts.min() == counts.max():
        return False
    firsts = cells.values[cells.column(rows, region.dense[0]), None]
    for lines in range(2, min(SHORTEST, len(rows) // 2)):
        if np.mean(counts[lines:] == counts[:-lines]) >= MOSTLY:
            apart = roughness(firsts[:-lines], firsts[lines:])
            if ratio(apart, roughness(firsts[:-1], firsts[1:])) < 1 - MOSTLY:
                return True
    return False


def _without_uncertainties(cells: Cells, index: Integers) -> Integers:
    """Only the first half, if the second holds an uncertainty for each of its values."""
    half = len(index) // 2
    if len(index) % 2:
        return index
    first, second = cells.values[index[:half]], cells.values[index[half:]]
    ours, theirs = ({s.decimals for s in cells.shapes_in(part)} for part in np.split(index, 2))
    follows = np.corrcoef(first, second)[0, 1] >= MOSTLY and describes_scatter(second, first)
    return index[:half] if follows or ours.isdisjoint(theirs) else index
