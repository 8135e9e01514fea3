"""Decide which columns of a panel are measurements, and cut those into signals.

A column changes only on positive evidence that it is an ordered series of measurements.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Signal
from blockshrink.formats.table import roles, uncertainties
from blockshrink.formats.table.arrangement import Panel, Series, takes_turns
from blockshrink.formats.table.cells import Cells, text_codes
from blockshrink.formats.table.columns import NUMBERS, TEXT, Column
from blockshrink.formats.table.evidence import (
    JUDGED,
    SHORTEST,
    has_order,
    judged,
    neighbour_correlation,
)

NOT_CHOSEN = "not chosen"
NO_ORDER = "no axis, and no order in its values; --column denoises it anyway"
NAMED_ROWS = "no axis, and rows with names of their own; --column denoises it anyway"
MIXED = "several series in turn; name their key with --by"
NAMES_PER_ROW, MANY_NAMES = 0.1, 100
"""A column of text with this many different words, for each row or in all, names things."""
PLAIN_ORDER = 0.5
"""Rows with words in them are often cases sorted by kind, whose neighbours correlate less."""
WIDEST_WITH_UNNAMED_ERRORS = 6
"""In a wider table, some column is of the size of its neighbour's noise by chance."""


class Wishes(NamedTuple):
    """The columns that the user has `chosen`, if any, and named as the `uncertainty`.

    With `only_noise`, the values are not expected to show any order.
    """

    chosen: set[Column]
    uncertainty: set[Column]
    only_noise: bool


def panel_signals(cells: Cells, panel: Panel, wishes: Wishes) -> list[tuple[Column, Signal]]:
    """A signal for each series of each measurement, and one for each other column of numbers."""
    numeric = [column for column in panel.columns if column.holds == NUMBERS]
    reasons = _declared_roles(panel, numeric, wishes)
    owners = uncertainties.named_uncertainties(numeric)
    for column in owners:
        if list(reasons.values()).count("") > 1 and column not in wishes.chosen:
            reasons[column] = reasons[column] or uncertainties.UNCERTAINTY
    if wishes.chosen:
        reasons = {c: "" if c in wishes.chosen else reasons[c] or NOT_CHOSEN for c in numeric}
    else:
        _judge_values(cells, panel, reasons, wishes)

    measured = [column for column in numeric if not reasons[column]]
    stated = _stated_uncertainties(panel, measured, owners, wishes)
    found = []
    for column in numeric:
        assert column.signal
        if reasons[column]:
            found.append((column, replace(column.signal, left_alone=reasons[column])))
            continue
        signals = (_signal(column, each, stated.get(column), wishes) for each in panel.series)
        found += [(column, signal) for signal in signals if signal]
    return found


def _declared_roles(panel: Panel, numeric: list[Column], wishes: Wishes) -> dict[Column, str]:
    known = dict.fromkeys(panel.ruler.columns if panel.ruler else (), roles.AXIS)
    known |= {key.column: roles.KEY for key in panel.keys}
    known |= dict.fromkeys(wishes.uncertainty, uncertainties.UNCERTAINTY)
    return {column: known.get(column, "") for column in numeric}


def _judge_values(cells: Cells, panel: Panel, reasons: dict[Column, str], wishes: Wishes) -> None:
    """Give a reason to each column that has none yet, and is no ordered measurement."""

    def remaining() -> list[Column]:
        return [column for column, reason in reasons.items() if not reason]

    as_in_file = panel.series[0].rows is None
    for column in remaining():
        values = column.head if as_in_file else judged(panel.arranged(column))
        reasons[column] = roles.certain_role(column, values)
    likely = {column: roles.likely_role(column) for column in remaining()}
    if not all(likely.values()):
        reasons |= likely
    if len(reasons) <= WIDEST_WITH_UNNAMED_ERRORS:
        for pair in pairwise(reasons):
            free = all(not (each.name or reasons[each]) for each in pair)
            if free and uncertainties.describes_scatter(*map(panel.arranged, pair[::-1])):
                reasons[pair[1]] = uncertainties.PERHAPS

    needs_order = not (panel.is_ordered or wishes.only_noise)
    names_things = needs_order and any(_names_things(cells, each) for each in panel.columns)
    for column in remaining():
        if takes_turns(panel, column):
            reasons[column] = MIXED
        elif names_things:
            reasons[column] = NAMED_ROWS
        elif needs_order and not _shows_order(panel, column):
            reasons[column] = NO_ORDER
    if set(reasons.values()) <= {roles.AXIS, roles.CONSTANT}:  # a silent recording is still one
        reasons |= {column: "" for column, reason in reasons.items() if reason == roles.CONSTANT}


def _names_things(cells: Cells, column: Column) -> bool:
    """Whether a column holds many different words, as a list of people or products does."""
    if column.holds != TEXT:
        return False
    words = len(text_codes(cells, column.field.index, ignore_digits=True)[1])
    return words >= max(SHORTEST, min(NAMES_PER_ROW * len(column.numbers), MANY_NAMES))


def _shows_order(panel: Panel, column: Column) -> bool:
    """Whether there is order within the series. One too short to tell is never changed anyway."""
    parts = [judged(series.of(column.values)) for series in panel.series]
    long = [part - part.mean() for part in parts if len(part) >= SHORTEST]
    if not long:
        return True
    values = np.concatenate(long)[:JUDGED]
    if any(each.holds == TEXT for each in panel.columns):
        return neighbour_correlation(values) >= PLAIN_ORDER
    return has_order(values)


def _stated_uncertainties(
    panel: Panel, measured: list[Column], owners: dict[Column, Column | None], wishes: Wishes
) -> dict[Column, Column]:
    """The column of uncertainties for each measurement that has one."""
    stated: dict[Column, Column] = {}
    for column, owner in owners.items():
        if not owner or owner not in measured or column in measured:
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
    )
