"""Read the axis of further rows in the way that was found for the first ones."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, median
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.reader import Sheet
from blockshrink.formats.table.times import Order, read_stamps
from blockshrink.roles.arrangement import Panel
from blockshrink.roles.columns import DATES
from blockshrink.roles.dates import DAY
from blockshrink.signals import Axis


class AxisCells(NamedTuple):
    """Where a row's position along the axis is written.

    Attributes
    ----------
    places
        The cells that hold it, counted from 0: one number, or stamps that add up to it.
    scale
        The axis's units for each unit of that number.
    order
        The order of year, month and day in the stamps; None for a number.
    """

    places: tuple[int, ...]
    scale: float = 1.0
    order: Order | None = None

    def read(self, cells: Cells, lines: Integers) -> Floats:
        """The position of each of the `lines`; NaN where it has none."""
        indices = [cells.column(lines, place) for place in self.places]
        if self.order is None:
            return np.asarray(self.scale * cells.values[indices[0]])
        seconds = np.zeros(len(lines))
        for index in indices:
            stamps, _ = read_stamps(cells, index, (self.order,))
            if stamps.days is None and stamps.clock is None:
                return np.full(len(lines), np.nan)
            seconds += 0 if stamps.days is None else DAY * stamps.days
            seconds += 0 if stamps.clock is None else stamps.clock
        return seconds


def axis_of(panel: Panel) -> Axis | None:
    """The axis of the panel's first series that has one."""
    return next((series.axis for series in panel.series if series.axis), None)


def axis_cells(sheet: Sheet, panel: Panel) -> AxisCells | None:
    """None without an axis, and for one that is put together from the parts of a date."""
    if not ((along := panel.along) and axis_of(panel)):
        return None
    first, places = along.columns[0], tuple(column.number - 1 for column in along.columns)
    if all(column.holds == DATES for column in along.columns):
        field = sheet.tables[-1][0][places[0]]
        return AxisCells(places, order=read_stamps(sheet.cells, field.index)[1])
    if len(places) > 1:
        return None
    scale = np.fmax.reduce(np.abs(along.positions)) / np.fmax.reduce(np.abs(first.numbers))
    # Numbers such as 20240131 are no multiple of their positions.
    if not np.allclose(along.positions, scale * first.numbers, rtol=1e-12, atol=0, equal_nan=True):
        return None
    return AxisCells(places, scale=float(scale))


def usual_rate(axis: Axis | None) -> float | None:
    """The samples per second along an axis, if it is one of time."""
    if not (axis and axis.seconds and len(axis.positions) > 1):
        return None
    step = median(np.abs(np.diff(axis.positions[:]))) * axis.seconds
    return 1 / step if step > 0 else None
