"""Decide which columns of a panel are measurements, and cut those into signals.

A column changes only on positive evidence that it is an ordered series of measurements.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.errors import DataError
from blockshrink.formats.document import NOT_CHOSEN, Signal
from blockshrink.formats.table import roles, uncertainties
from blockshrink.formats.table.arrangement import Panel, Series, places_each_row, takes_turns
from blockshrink.formats.table.cells import Cells, text_codes
from blockshrink.formats.table.columns import NUMBERS, TEXT, Column
from blockshrink.formats.table.evidence import (
    JUDGED,
    SHORTEST,
    judged,
)
from blockshrink.noise.order import has_order, neighbour_correlation

NO_ORDER = "no order in its rows or values; --column denoises it anyway"
NAMED_ROWS = "rows with names of their own; --column denoises it anyway"
CASES = "rows that look like separate cases; --column denoises it anyway"
MIXED = "several series in turn; name their key with --by"
NAMES_PER_ROW, MANY_NAMES = 0.1, 100
"""A column of text with this many different words, for each row or in all, names things."""
KINDS = (roles.FLAG, roles.SETTING, roles.CODE)
PLAIN_ORDER = 0.85
"""Cases that are sorted by kind resemble their neighbours too, but correlate less than this."""
WIDEST_WITH_UNNAMED_ERRORS = 6
"""In a wider table, some column is of the size of its neighbour's noise by chance."""


Reasons = dict[Column, str]
"""Why each of some columns is left alone."""


class Wishes(NamedTuple):
    """The columns that the user has `chosen`, if any, and named as the `uncertainty`.

    With `only_noise`, the values are not expected to show any order. If the table `is_live`,
    its rows are known to have one.
    """

    chosen: set[Column]
    uncertainty: set[Column]
    only_noise: bool
    is_live: bool


def panel_signals(cells: Cells, panel: Panel, wishes: Wishes) -> list[tuple[Column, Signal]]:
    """A signal for each series of each measurement, and one for each other column of numbers."""
    numeric = [column for column in panel.columns if column.holds == NUMBERS]
    owners = uncertainties.named_uncertainties(numeric)
    reasons = _declared_roles(panel, wishes)
    if any(column not in reasons and column not in owners for column in numeric):
        reasons = dict.fromkeys(owners, uncertainties.UNCERTAINTY) | reasons
    if wishes.chosen:
        reasons = {c: reasons.get(c, NOT_CHOSEN) for c in numeric if c not in wishes.chosen}
    else:
        reasons |= _evident_roles(panel, [c for c in numeric if c not in reasons])
        if not wishes.only_noise:
            reasons |= _doubts(cells, panel, reasons, is_live=wishes.is_live)
        if all(reasons.get(column) in (roles.AXIS, roles.CONSTANT) for column in numeric):
            # A silent recording is still a recording.
            reasons = {c: reason for c, reason in reasons.items() if reason != roles.CONSTANT}

    measured = [column for column in numeric if column not in reasons]
    stated = _stated_uncertainties(panel, measured, owners, wishes)
    found = []
    for column in numeric:
        assert column.signal
        if column in reasons:
            reason = reasons[column]
            describes_rows = _describes_rows(column, reason)
            signal = replace(column.signal, left_alone=reason, describes_rows=describes_rows)
            found.append((column, signal))
            continue
        signals = (_signal(column, each, stated.get(column), wishes) for each in panel.series)
        found += [(column, signal) for signal in signals if signal]
    return found


def _describes_rows(column: Column, reason: str) -> bool:
    """Readings can look constant or discrete too, as a blank well's do, but are seldom whole."""
    if reason in (*KINDS, roles.CONSTANT):
        return bool(column.name) and column.whole
    return reason not in (NOT_CHOSEN, NO_ORDER, NAMED_ROWS, CASES, MIXED, roles.ANGLE)


def _declared_roles(panel: Panel, wishes: Wishes) -> Reasons:
    known = dict.fromkeys(panel.ruler.columns if panel.ruler else (), roles.AXIS)
    known |= {key.column: roles.KEY for key in panel.keys}
    return known | dict.fromkeys(wishes.uncertainty, uncertainties.UNCERTAINTY)


def _evident_roles(panel: Panel, columns: list[Column]) -> Reasons:
    """The columns that their names or their values show to be something else than measurements."""
    as_in_file = panel.series[0].rows is None
    reasons, likely = {}, {}
    for column in columns:
        values = column.head if as_in_file else judged(panel.arranged(column))
        if role := roles.certain_role(column, values):
            reasons[column] = role
        else:
            likely[column] = roles.likely_role(column, values)
    for column in likely:
        if panel.ruler and roles.keeps_step(column, panel.ruler.positions):
            likely[column] = roles.AXIS
    if not all(likely.values()):
        reasons |= {column: role for column, role in likely.items() if role}
    if len(panel.columns) <= WIDEST_WITH_UNNAMED_ERRORS:
        for before, column in pairwise(columns):
            free = not (column.name or before in reasons or column in reasons)
            stated, values = panel.arranged(column), panel.arranged(before)
            if free and uncertainties.describes_scatter(stated, values):
                reasons[column] = uncertainties.PERHAPS
    return reasons


def _doubts(cells: Cells, panel: Panel, known: Reasons, *, is_live: bool) -> Reasons:
    """The other columns of which nothing shows that their rows are one ordered series."""
    columns = [each for each in panel.columns if each.holds == NUMBERS and each not in known]
    doubts = {column: MIXED for column in columns if takes_turns(panel, column)}
    if panel.is_ordered or not columns:
        return doubts
    words = max(_count_words(cells, each) for each in panel.columns)
    if words >= max(SHORTEST, min(NAMES_PER_ROW * len(columns[0].numbers), MANY_NAMES)):
        return dict.fromkeys(columns, NAMED_ROWS)
    if is_live:
        return doubts
    series = {column: _within_series(panel, column) for column in columns}
    series = {column: values for column, values in series.items() if len(values)}
    has_kinds = words > 1 or any(reason in KINDS for reason in known.values())
    is_placed = panel.ruler and places_each_row(panel.ruler, panel.series)
    if series and has_kinds and not is_placed:
        correlations = np.array([neighbour_correlation(values) for values in series.values()])
        if median(correlations) < PLAIN_ORDER:
            return dict.fromkeys(columns, CASES)
    unordered = (column for column, values in series.items() if not has_order(values))
    return doubts | dict.fromkeys(unordered, NO_ORDER)


def _count_words(cells: Cells, column: Column) -> int:
    """How many different texts a column holds, whatever their digits. 0 unless it holds text."""
    if column.holds != TEXT:
        return 0
    return len(text_codes(cells, column.field.index, ignore_digits=True)[1])


def _within_series(panel: Panel, column: Column) -> Floats:
    """The first values, less their series' mean. A series too short to denoise is left out."""
    parts = [judged(series.of(column.values)) for series in panel.series]
    long = [part - part.mean() for part in parts if len(part) >= SHORTEST]
    return np.concatenate(long)[:JUDGED] if long else np.zeros(0)


def _stated_uncertainties(
    panel: Panel, measured: list[Column], owners: dict[Column, Column | None], wishes: Wishes
) -> dict[Column, Column]:
    """The column of uncertainties for each measurement that has one."""
    stated: dict[Column, Column] = {}
    is_measured = set(measured)
    for column, owner in owners.items():
        if not owner or owner not in is_measured or column in is_measured:
            continue
        if uncertainties.is_usable(column, owner, panel.arranged(column), panel.arranged(owner)):
            stated.setdefault(owner, column)
    for column in (each for each in panel.columns if each in wishes.uncertainty):
        if not np.any(column.head > 0):
            raise DataError(f"{column.field.label!r} has no value above 0. Check --uncertainty")
        before = [each for each in measured if each.field.number < column.field.number]
        owner = owners.get(column)
        own = [owner] if owner and owner in measured else before[-1:] or measured[:1]
        stated |= dict.fromkeys(measured if wishes.chosen else own, column)
    return stated


def _signal(column: Column, series: Series, stated: Column | None, wishes: Wishes) -> Signal | None:
    """None for a group that has no values in this column."""
    assert column.signal
    samples = column.signal.samples if series.rows is None else series.of(column.values)
    left_alone, notes = "", column.signal.notes
    if series.group:
        if not len(present := judged(samples[:])):
            return None
        if np.isfinite(samples[:]).all():  # the column's notes are about cells that it lacks
            notes = ()
        if not wishes.chosen:  # one group may be a switch, while the others are measurements
            left_alone = roles.discrete_role(present)
    axis, spread = series.axis, None
    if axis and len(axis.positions) > len(samples):
        axis = axis._replace(positions=axis.positions[: len(samples)])
    if stated and np.any((given := series.of(stated.values)[: len(samples)]) > 0):
        spread = uncertainties.completed(given)
    return replace(
        column.signal,
        samples=samples,
        axis=axis,
        left_alone=left_alone,
        notes=notes,
        uncertainties=spread,
        group=series.group,
        rows=series.rows,
        uncertainty_column=stated.field.number if stated and spread is not None else None,
    )
