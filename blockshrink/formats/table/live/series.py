"""Cut the recent rows into signals, each in the order of its axis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.table.live.clock import AxisCells
from blockshrink.formats.table.live.layout import Layout, NumberColumn
from blockshrink.formats.table.live.rows import Rows
from blockshrink.markers import without_markers
from blockshrink.roles.arrangement import MEASUREMENTS_ASKED
from blockshrink.roles.dates import Stamps
from blockshrink.roles.order import Series, order_along
from blockshrink.roles.uncertainties import completed
from blockshrink.signals import Signal


class RecentSignal(NamedTuple):
    """The latest samples of a `signal`, and the one of the `lines` that each stands in.

    `due` has the indices of those that are to be written now. `rate` is the samples per second of
    a signal that has no axis, if the table tells.
    """

    signal: Signal
    lines: Integers
    due: Integers
    rate: float | None


def recent_signals(
    layout: Layout, rows: Rows, *, due: range, horizon: int, most: int, missing: tuple[str, ...]
) -> Iterator[RecentSignal]:
    """Each signal that has a sample in the lines `due`, with its `most` latest before `horizon`.

    Numbers among the texts in `missing` stand for no reading.
    """
    every = np.flatnonzero(rows.is_row[:horizon])
    codes, groups = rows.group_codes[every], list(rows.groups)
    markers = tuple(text.replace(layout.dialect.decimal.decode(), ".") for text in missing)
    by_clock: dict[AxisCells | None, dict[int, NumberColumn]] = {}
    for place, column in layout.measurements.items():
        by_clock.setdefault(column.clock, {})[place] = column

    for code in dict.fromkeys(codes[slice(*every.searchsorted((due.start, due.stop)))].tolist()):
        for clock, columns in by_clock.items():
            lines = every[codes == code][-most:]
            series = _arranged(lines, rows, clock, columns) if clock else Series(None, None)
            lines = series.of(lines)
            is_due = np.flatnonzero((lines >= due.start) & (lines < due.stop))
            for place, column in columns.items():
                if (place, frozenset(groups[code])) in layout.spared:
                    continue
                signal = replace(
                    column.signal,
                    samples=rows.numbers[place][lines],
                    axis=series.axis,
                    breaks=series.breaks,
                    group=groups[code],
                    uncertainties=_uncertainties(rows, column, lines),
                    notes=(),
                    rows=None,
                )
                yield RecentSignal(without_markers(signal, markers), lines, is_due, column.rate)


@np.errstate(all="ignore")
def _arranged(
    lines: Integers, rows: Rows, clock: AxisCells, columns: dict[int, NumberColumn]
) -> Series:
    """The order of some lines along their axis."""
    model = next(iter(columns.values())).axis
    assert model
    positions = rows.positions[clock][lines]
    if clock.order and not model.is_date:
        positions = Stamps(days=None, clock=positions).seconds()  # which goes on past midnight
    asked = list(columns)[:MEASUREMENTS_ASKED]
    measured = np.array([rows.numbers[place][lines] for place in asked]).T
    series = order_along(model._replace(positions=positions), measured)
    if series.axis is None and np.isfinite(positions).any():  # they say only how long it all took
        evenly = np.linspace(np.nanmin(positions), np.nanmax(positions), len(lines))
        return Series(None, model._replace(positions=evenly))
    return series


def _uncertainties(rows: Rows, column: NumberColumn, lines: Integers) -> Floats | None:
    if not (number := column.signal.uncertainty_column):
        return None
    stated = rows.numbers[number - 1][lines]
    return completed(stated) if np.any(np.isfinite(stated) & (stated > 0)) else None
