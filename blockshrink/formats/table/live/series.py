"""Cut the recent rows into signals, each in the order of its axis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.document import Axis, Signal
from blockshrink.formats.markers import without_markers
from blockshrink.formats.table.arrangement import WITNESSES
from blockshrink.formats.table.axis import order_along
from blockshrink.formats.table.live.clock import Clock
from blockshrink.formats.table.live.layout import Layout, NumberColumn
from blockshrink.formats.table.live.rows import Rows
from blockshrink.formats.table.times import Stamps
from blockshrink.formats.table.uncertainties import completed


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
    by_clock: dict[Clock | None, dict[int, NumberColumn]] = {}
    for place, column in layout.measurements.items():
        by_clock.setdefault(column.clock, {})[place] = column

    for code in dict.fromkeys(codes[slice(*every.searchsorted((due.start, due.stop)))].tolist()):
        for clock, columns in by_clock.items():
            lines, axis = every[codes == code][-most:], None
            if clock:
                lines, axis = _arranged(lines, rows, clock, columns)
            is_due = np.flatnonzero((lines >= due.start) & (lines < due.stop))
            for place, column in columns.items():
                if (place, frozenset(groups[code])) in layout.spared:
                    continue
                signal = replace(
                    column.signal,
                    samples=rows.numbers[place][lines],
                    axis=axis,
                    group=groups[code],
                    uncertainties=_uncertainties(rows, column, lines),
                    notes=(),
                    rows=None,
                )
                yield RecentSignal(without_markers(signal, markers), lines, is_due, column.rate)


@np.errstate(all="ignore")
def _arranged(
    lines: Integers, rows: Rows, clock: Clock, columns: dict[int, NumberColumn]
) -> tuple[Integers, Axis | None]:
    """The lines in the order of their axis, and that axis."""
    model = next(iter(columns.values())).axis
    assert model
    positions = rows.positions[clock][lines]
    if clock.order and not model.is_date:
        positions = Stamps(days=None, clock=positions).seconds()  # which goes on past midnight
    unordered = model._replace(positions=positions, breaks=(), notes=())
    witnesses = np.array([rows.numbers[place][lines] for place in list(columns)[:WITNESSES]]).T
    order, axis = order_along(unordered, witnesses)
    if axis is None and np.isfinite(positions).any():  # the stamps say only how long it all took
        evenly = np.linspace(np.nanmin(positions), np.nanmax(positions), len(lines))
        axis = unordered._replace(positions=evenly)
    return lines if order is None else lines[order], axis


def _uncertainties(rows: Rows, column: NumberColumn, lines: Integers) -> Floats | None:
    if not (number := column.signal.uncertainty_column):
        return None
    stated = rows.numbers[number - 1][lines]
    return completed(stated) if np.any(np.isfinite(stated) & (stated > 0)) else None
