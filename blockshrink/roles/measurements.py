"""Decide which columns of a panel are measurements, and cut those into signals.

A column changes only on positive evidence that it is an ordered series of measurements.
"""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.errors import DataError
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import has_order, neighbour_correlation
from blockshrink.roles import kinds, names
from blockshrink.roles.arrangement import Panel, Series
from blockshrink.roles.columns import NUMBERS, TEXT, Column, Uses
from blockshrink.roles.evidence import JUDGED, MIXED, MOSTLY, gain_of_parting, judged, scatter_over
from blockshrink.roles.matrix import parts_of_curves
from blockshrink.roles.names import Claim
from blockshrink.signals import NOT_CHOSEN, Signal, Wishes, breaks_within

NO_ORDER = "no order in its rows or values; --column denoises it anyway"
NAMED_ROWS = "rows with names of their own; --column denoises it anyway"
CASES = "rows that look like separate cases; --column denoises it anyway"
IN_TURN = "several series in turn; name their key with --by"
CURVES = "points of one curve in each row; --axis 0 reads down the columns anyway"
NAMES_PER_ROW, MANY_NAMES = 0.1, 100
"""A column of text with this many different words, for each row or in all, names things."""
SWITCHED = (kinds.FLAG, kinds.SETTING, kinds.CODE)
PLAIN_ORDER = 0.85
"""Cases that are sorted by kind resemble their neighbours too, but correlate less than this."""
WIDEST_WITH_UNNAMED_ERRORS = 6
"""In a wider table, some column is of the size of its neighbour's noise by chance."""
Reasons = dict[Column, str]
"""Why each of some columns is left alone."""


def panel_signals(panel: Panel, uses: Uses, wishes: Wishes) -> list[Signal]:
    """A signal for each series of each measurement, and one for each other column of numbers."""
    numeric = [column for column in panel.columns if column.holds == NUMBERS]
    owners = _named_uncertainties(numeric)
    reasons = _declared_roles(panel, uses)
    if any(column not in reasons and column not in owners for column in numeric):
        reasons = dict.fromkeys(owners, UNCERTAINTY) | reasons
    if uses.chosen:
        reasons = {c: reasons.get(c, NOT_CHOSEN) for c in numeric if c not in uses.chosen}
    else:
        reasons |= _evident_roles(panel, [c for c in numeric if c not in reasons])
        if not wishes.only_noise:
            reasons |= _doubts(panel, reasons, wishes)
        if all(reasons.get(column) in (kinds.AXIS, kinds.CONSTANT) for column in numeric):
            # A silent recording is still a recording.
            reasons = {c: reason for c, reason in reasons.items() if reason != kinds.CONSTANT}

    measured = [column for column in numeric if column not in reasons]
    stated = _stated_uncertainties(panel, measured, owners, uses)
    found = []
    for column in numeric:
        if column in reasons:
            found.append(_left_alone(column, reasons[column]))
        else:
            signals = (_signal(column, each, stated.get(column), uses) for each in panel.series)
            found += filter(None, signals)
    return found


def _declared_roles(panel: Panel, uses: Uses) -> Reasons:
    known = dict.fromkeys(panel.along.columns if panel.along else uses.times, kinds.AXIS)
    known |= {key.column: kinds.KEY for key in panel.keys}
    return known | dict.fromkeys(uses.uncertainty, UNCERTAINTY)


def _evident_roles(panel: Panel, columns: list[Column]) -> Reasons:
    """The columns that their names or their values show to be something else than measurements."""
    as_in_file = panel.series[0].rows is None
    positions = panel.along.positions if panel.along else None
    # Against a reading that the user makes the axis, a steady ramp is a curve: Q(V) for dQ/dV.
    against_a_reading = panel.along and panel.along.is_reading
    reasons, likely = {}, {}
    for column in columns:
        values = column.head if as_in_file else judged(panel.arranged(column))
        role = kinds.certain_role(column, values)
        if role == kinds.AXIS and against_a_reading and column.name and column.claim < Claim.AXIS:
            likely[column] = ""
        elif role:
            reasons[column] = role
        else:
            likely[column] = kinds.likely_role(column, values, positions)
    header = [column.name for column in columns]
    likely |= {each: kinds.QUALITY for each in likely if names.rates_one_of(each.name, header)}
    if not all(likely.values()):
        reasons |= {column: role for column, role in likely.items() if role}
    elif any(role != kinds.QUALITY for role in likely.values()):
        reasons |= {column: role for column, role in likely.items() if role == kinds.QUALITY}
    if len(panel.columns) <= WIDEST_WITH_UNNAMED_ERRORS:
        for before, column in pairwise(columns):
            free = not (column.name or before in reasons or column in reasons)
            if free and describes_scatter(*map(panel.arranged, (column, before))):
                reasons[column] = PERHAPS
    return reasons


def _doubts(panel: Panel, known: Reasons, wishes: Wishes) -> Reasons:
    """The other columns of which nothing shows that their rows are one ordered series."""
    columns = [each for each in panel.columns if each.holds == NUMBERS and each not in known]
    doubts = {column: IN_TURN for column in columns if _takes_turns(panel, column)}
    if wishes.axis is None and panel.along:
        doubts |= {each: CURVES for each in parts_of_curves(panel.columns) if each not in known}
    if panel.is_ordered or wishes.rate or not columns:
        return doubts
    words = max(map(_count_words, panel.columns))
    if words >= max(SHORTEST, min(NAMES_PER_ROW * len(columns[0].numbers), MANY_NAMES)):
        return dict.fromkeys(columns, NAMED_ROWS)

    series = {column: _within_series(panel, column) for column in columns}
    series = {column: values for column, values in series.items() if len(values)}
    unproven = [column for column in columns if column.number not in wishes.in_order]
    has_classes = words > 1 or any(reason in SWITCHED for reason in known.values())
    if series and has_classes and not panel.places_each_row:
        correlations = np.array([neighbour_correlation(values) for values in series.values()])
        if median(correlations) < PLAIN_ORDER:
            return doubts | dict.fromkeys(unproven, CASES)
    unordered = (each for each in unproven if each in series and not has_order(series[each]))
    return doubts | dict.fromkeys(unordered, NO_ORDER)


def _takes_turns(panel: Panel, column: Column) -> bool:
    """Whether rows with one position hold different series in turn, with no key to say so."""
    if panel.keys or not panel.along:
        return False
    if not 1 < (count := round(1 / (panel.along.trend.moving or 1))) < SHORTEST:
        return False
    values = judged(panel.series[0].of(column.values))
    return gain_of_parting(values, np.arange(len(values)) % count) < MIXED


def _count_words(column: Column) -> int:
    """How many different texts a column holds, whatever their digits, up to MANY_NAMES."""
    words: set[str] = set()
    if column.holds == TEXT:
        firsts = column.codes(JUDGED)[1]
        for row in firsts[:: 1 + len(firsts) // (SHORTEST * MANY_NAMES)].tolist():
            words.add(re.sub(r"\d", "0", column.text(row)))
    return min(len(words), MANY_NAMES)


def _within_series(panel: Panel, column: Column) -> Floats:
    """The first values, less their series' mean. A series too short to denoise is left out."""
    parts = [judged(series.of(column.values)) for series in panel.series]
    long = [part - part.mean() for part in parts if len(part) >= SHORTEST]
    return np.concatenate(long)[:JUDGED] if long else np.zeros(0)


def _stated_uncertainties(
    panel: Panel, measured: list[Column], owners: dict[Column, Column | None], uses: Uses
) -> dict[Column, Column]:
    """The column of uncertainties for each measurement that has one."""
    stated: dict[Column, Column] = {}
    is_measured = set(measured)
    for column, owner in owners.items():
        if not owner or owner not in is_measured or column in is_measured:
            continue
        if _is_usable(column, owner, panel.arranged(column), panel.arranged(owner)):
            stated.setdefault(owner, column)
    for column in (each for each in panel.columns if each in uses.uncertainty):
        if not np.any(column.head > 0):
            raise DataError(f"{column.label!r} has no value above 0. Check --uncertainty")
        before = [each for each in measured if each.number < column.number]
        owner = owners.get(column)
        own = [owner] if owner and owner in measured else before[-1:] or measured[:1]
        stated |= dict.fromkeys(measured if uses.chosen else own, column)
    return stated


def _left_alone(column: Column, reason: str) -> Signal:
    # Readings can look constant or discrete too, as a blank well's do, but are seldom whole.
    if reason in (*SWITCHED, kinds.CONSTANT):
        describes_rows = bool(column.name) and column.whole
    else:
        readings = (NOT_CHOSEN, NO_ORDER, NAMED_ROWS, CASES, IN_TURN, CURVES)
        describes_rows = reason not in readings
    return Signal(
        column.label,
        column.number,
        _without_empty_end(column),
        column.unit,
        left_alone=reason,
        notes=column.notes,
        describes_rows=describes_rows or column.is_index,
    )


def _signal(column: Column, series: Series, stated: Column | None, uses: Uses) -> Signal | None:
    """None for a group that has no values in this column."""
    samples = _without_empty_end(column) if series.rows is None else series.of(column.values)
    left_alone, notes, axis, spread = "", column.notes, series.axis, None
    if series.group:
        if not len(present := judged(samples)):
            return None
        if np.isfinite(samples).all():  # the column's notes are about cells that it lacks
            notes = ()
        if not uses.chosen:  # one group may be a switch, while the others are measurements
            left_alone = kinds.discrete_role(present)
    if stated and np.any((given := series.of(stated.values)[: len(samples)]) > 0):
        spread = completed(given)
    return Signal(
        column.label,
        column.number,
        samples,
        column.unit,
        axis=axis and axis._replace(positions=axis.positions[: len(samples)]),
        breaks=breaks_within(series.breaks, len(samples)),
        left_alone=left_alone,
        notes=notes + series.notes,
        uncertainties=spread,
        group=series.group,
        rows=series.rows,
        uncertainty_column=stated.number if stated and spread is not None else None,
    )


def _without_empty_end(column: Column) -> Floats:
    """A column that is shorter than the others does not lack the rest of its values."""
    if not np.isnan(column.numbers[-1]):
        return column.values
    return column.values[: len(column.numbers) - int(np.isnan(column.numbers[::-1]).argmin())]


# --------------------------------------------------------------------------------------------------
# Columns of uncertainties, and the measurements that they belong to.


UNCERTAINTY = "an uncertainty"
PERHAPS = "perhaps an uncertainty; say so with --uncertainty, or denoise it with --column"
LEAST_SCATTER = 0.7
"""Values that scatter less than this, in stated uncertainties, have a smaller random error."""
SAME_SIZE = 2
"""An unnamed column within this factor of the scatter in the column before it may describe that."""
FOLLOWS, SIMILAR_SIZE = 0.5, 8
"""If it correlates this well with the size of the values, this factor is enough."""


def _named_uncertainties(columns: list[Column]) -> dict[Column, Column | None]:
    """The columns of numbers whose names call them uncertainties, each with its owner if known."""
    by_words = {names.words(column.name): column for column in reversed(columns)}
    found: dict[Column, Column | None] = {}
    for before, column in zip([None, *columns], columns, strict=False):
        owner = None
        for words in names.uncertainty_of(column.name):
            follows_owner = before and f"{names.words(before.name)} ".startswith(f"{words} ")
            owner = owner or (before if follows_owner else by_words.get(words))
        if not owner and names.is_bare_uncertainty(column.name):
            owner = before
        if (owner or names.is_uncertainty(column.name)) and np.mean(column.head >= 0) >= MOSTLY:
            found[column] = owner
    return found


def _is_usable(uncertainty: Column, owner: Column, stated: Floats, values: Floats) -> bool:
    """Whether it is the noise of each value, and not a tolerance or a percentage."""
    ours, theirs = (c.unit or names.split_unit(c.name)[1] for c in (uncertainty, owner))
    same_unit = ours == theirs or not ((ours and theirs) or "%" in ours)
    mostly_given = np.mean(stated[np.isfinite(values)] > 0) >= MOSTLY
    return bool(same_unit and mostly_given and scatter_over(values, stated) >= LEAST_SCATTER)


def describes_scatter(stated: Floats, values: Floats) -> bool:
    """Whether unnamed numbers are of the size of the noise in `values`, and smaller than those."""
    head = judged(stated)
    if len(head) < SHORTEST or head.min() < 0 or not head.any():
        return False
    smaller = median(head) < median(np.abs(judged(values))) / 2
    both = (stated > 0) & (np.abs(values) > 0)
    if not smaller or np.count_nonzero(both) < SHORTEST:
        return False
    follows = abs(np.corrcoef(np.log([stated[both], np.abs(values[both])]))[0, 1]) >= FOLLOWS
    factor = SIMILAR_SIZE if follows else SAME_SIZE
    return 1 / factor < scatter_over(values, stated) < factor


def completed(stated: Floats) -> Floats:
    """Uncertainties that are all above zero: the usual one stands in where none is given."""
    given = np.isfinite(stated) & (stated > 0)
    return stated if given.all() else np.where(given, stated, median(stated[given]))
