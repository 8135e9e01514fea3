"""How a table's rows make series: along which axis, in which groups and in which order."""

from bisect import bisect_right
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, positions_by_key
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import has_order
from blockshrink.roles import names
from blockshrink.roles.axes import PossibleAxis, Rank, find_axes, given_axis, in_seconds, timed
from blockshrink.roles.columns import NUMBERS, Column, Table, Uses
from blockshrink.roles.evidence import (
    JUDGED,
    MOSTLY,
    count_distinct,
    judged,
    ratio,
    roughness,
    trend,
)
from blockshrink.roles.keys import GAPS, Key, candidate_keys, find_keys, group_codes, read_key
from blockshrink.roles.kinds import may_be_measured, only_advances
from blockshrink.roles.order import NOWHERE, Series, notes_on, order_along
from blockshrink.signals import Wishes

MEASUREMENTS_ASKED = 3
"""This many of the measurements are asked which arrangement makes them smooth."""
AXES_TRIED = 4
ON_GRID = 0.5
"""This share of equal steps makes a regular grid, from which some rows may be missing."""
LEAP = 3
"""A counter parts a recording if the steps where it changes are this many times the usual ones."""


class Panel(NamedTuple):
    """Columns that run `along` one axis, and the `series` that their rows make.

    If `is_ordered`, the axis shows that the rows are a sequence, whatever the values look like.
    """

    columns: list[Column]
    along: PossibleAxis | None
    keys: list[Key]
    series: list[Series]
    is_ordered: bool

    def arranged(self, column: Column) -> Floats:
        """The column's values, series after series."""
        parts = [each.of(column.values) for each in self.series]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def places_each_row(self) -> bool:
        """Whether a named axis gives nearly every row of a series a position of its own."""
        steps = [np.diff(each.axis.positions[:JUDGED]) for each in self.series if each.axis]
        if not (self.along and self.along.rank >= Rank.AXIS_NAME and steps):
            return False
        return bool(np.mean(np.concatenate(steps) != 0) >= MOSTLY)


def arrange(table: Table, uses: Uses, wishes: Wishes) -> list[Panel]:
    """Usually one panel. Keys or an axis that the user has named replace the search for them."""
    columns = table.columns
    if table.is_settled:
        panels = [Panel(columns, None, [], [Series(None, table.axis)], table.axis is not None)]
    else:
        reserved = set.union(*uses)
        free = [column for column in columns if column not in reserved]
        axes = [given_axis(column) for column in columns if column in uses.times]
        axes = axes or _possible_axes(table, free, wishes.rate)
        given = [read_key(column) for column in columns if column in uses.keys]
        panels = []
        for part, own in _side_by_side(columns, axes):
            candidates = [] if given else candidate_keys([c for c in part if c not in reserved])
            panels.append(_panel(part, own, given, candidates, wishes))
    return [_with_interval(panel, table.interval) for panel in panels]


def _possible_axes(table: Table, free: list[Column], rate: float | None) -> list[PossibleAxis]:
    numeric = [column for column in table.columns if column.holds == NUMBERS]
    interval = table.interval or (1 / rate if rate else None)
    # A table's only column of numbers is its measurement, unless it is plainly an axis.
    return [
        timed(each, interval) if interval else each
        for each in find_axes(free)
        if each.rank >= Rank.EVEN_STEPS or any(c not in each.columns for c in numeric)
    ]


def _with_interval(panel: Panel, interval: float | None) -> Panel:
    """The panel along time, if it has no axis and the file states the `interval` of its rows."""
    if not interval or panel.along or panel.series[0].axis:
        return panel
    series = [
        each._replace(
            axis=in_seconds("time", interval * np.arange(len(each.of(panel.columns[0].numbers))))
        )
        for each in panel.series
    ]
    return panel._replace(series=series, is_ordered=True)


def _side_by_side(
    columns: list[Column], axes: list[PossibleAxis]
) -> list[tuple[list[Column], list[PossibleAxis]]]:
    """Cut the columns wherever the axis comes again, as in `x, y, x, y`."""
    if not axes:
        return [(columns, axes)]
    places = {column: at for at, column in enumerate(columns)}
    cuts = _panel_starts(places, [along for along in axes if _is_twin(along, axes[0])])
    parts = [columns[start:stop] for start, stop in pairwise([0, *cuts, len(columns)])]
    own: list[list[PossibleAxis]] = [[] for _ in parts]
    for along in axes:
        own[bisect_right(cuts, places[along.columns[0]])].append(along)
    return list(zip(parts, own, strict=True))


def _panel_starts(places: dict[Column, int], twins: list[PossibleAxis]) -> list[int]:
    """The positions of those twins that have data on both sides."""
    in_twins = {column for along in twins for column in along.columns}
    is_data = [column.holds == NUMBERS and column not in in_twins for column in places]
    starts = sorted(min(places[column] for column in along.columns) for along in twins)
    cuts = [stop for start, stop in pairwise(starts) if any(is_data[start:stop])]
    if cuts and not any(is_data[cuts[-1] :]):
        cuts.pop()
    # Without names, only a pattern that repeats shows that a rising column is another axis.
    widths = {sum(is_data[start:stop]) for start, stop in pairwise([0, *cuts, len(places)])}
    return cuts if twins[0].columns[0].name or len(widths) == 1 else []


def _is_twin(along: PossibleAxis, best: PossibleAxis) -> bool:
    """Whether an axis is of the same kind as the best one, and is named like it."""
    ours, theirs = (set(names.words(each.columns[0].name).split()) for each in (along, best))
    named_alike = bool(ours & theirs) or not (ours or theirs)
    same_kind = along.rank == best.rank or (along.trend.is_ramp and best.trend.is_ramp)
    return along is best or (same_kind and along.trend.onward == 1 and named_alike)


def _panel(
    columns: list[Column],
    axes: list[PossibleAxis],
    given: list[Key],
    candidates: list[Key],
    wishes: Wishes,
) -> Panel:
    """The arrangement along the first axis that holds up, or else that of the file."""
    for along in [*axes[:AXES_TRIED], None]:
        used = along.columns if along else ()
        others = [key for key in candidates if key.column not in used]
        measured = _some_measurements(columns, {*used, *(key.column for key in given)}, others)
        others = [key for key in others if any(each is not key.column for each in measured)]
        keys = given or find_keys(others, along.positions if along else None, measured)
        measured = [each for each in measured if all(each is not key.column for key in keys)]

        taken = {*used, *measured, *(key.column for key in keys)}
        counters = [each for each in columns if each not in taken and _may_count_parts(each)]
        series = _series(columns, along, keys, measured, counters, wishes.breaks)
        panel = Panel(columns, along, keys, series, is_ordered=False)
        if not along or _holds_up(panel, along, measured):
            break
    return panel._replace(is_ordered=_shows_sequence(panel))


def _shows_sequence(panel: Panel) -> bool:
    """Whether the axis alone shows that the rows are samples, and not separate cases.

    Shuffled rows are samples if a named axis has one of them at each step of a regular grid.
    """
    if not (along := panel.along):
        return False
    if not along.shuffled or along.rank == Rank.GIVEN:
        return along.rank > Rank.ROW_COUNT
    return panel.places_each_row and trend(np.unique(judged(along.positions))).even >= ON_GRID


def _some_measurements(
    columns: list[Column], used: set[Column], candidates: list[Key]
) -> list[Column]:
    """A few columns that are probably measurements. Possible keys serve only if no others do."""
    doubtful = {key.column for key in candidates}
    unused = [column for column in columns if column.holds == NUMBERS and column not in used]
    sure = (each for each in unused if each not in doubtful and may_be_measured(each))
    possible = (each for each in unused if may_be_measured(each))
    return list(islice(sure, MEASUREMENTS_ASKED)) or list(islice(possible, MEASUREMENTS_ASKED))


def _series(
    columns: list[Column],
    along: PossibleAxis | None,
    keys: list[Key],
    measured: list[Column],
    counters: list[Column],
    breaks: tuple[int, ...],
) -> list[Series]:
    """One for each group of rows, parted by the `counters` and before the rows `breaks`."""
    count = len(columns[0].numbers)
    values = np.array([column.values for column in measured]).reshape(-1, count).T
    named = [key for key in keys if key.column.number != GAPS]
    # Series that only their empty cells tell apart have no names, so they are parts of one.
    unnamed = next((key.codes for key in keys if key.column.number == GAPS), None)
    found = []
    for rows in positions_by_key(group_codes(named, count)) if keys else [None]:
        if rows is not None and unnamed is not None:
            rows = rows[np.argsort(unnamed[rows], kind="stable")]
        group = Series(rows, None)
        own = group.of(values)
        cuts, notes = _cuts(group, own, counters)
        if unnamed is not None:
            cuts = np.union1d(cuts, _changes(group.of(unnamed)))
            notes += ("rows with different empty cells were treated apart",)
        if breaks:
            parts = np.searchsorted(sorted(breaks), group.of(np.arange(count)), "right")
            cuts = np.union1d(cuts, _changes(parts))
        axis = along.axis._replace(positions=group.of(along.positions)) if along else None
        series = order_along(axis, own, cuts=cuts, coarse=bool(along and along.coarse))
        if rows is not None:
            series = series._replace(
                rows=series.of(rows),
                group=tuple((key.column.label, key.labels[key.codes[rows[0]]]) for key in named),
            )
        found.append(series._replace(notes=notes + series.notes))
    return found


def _may_count_parts(column: Column) -> bool:
    """Whether it holds whole numbers that seldom change, or that seldom start again."""
    if not (column.holds == NUMBERS and column.whole and only_advances(column)):
        return False
    share = min(column.trend.moving, 1 - column.trend.onward or 1)
    return share <= 1 / SHORTEST and not names.date_parts(column.name)


def _cuts(
    group: Series, measured: Floats, counters: list[Column]
) -> tuple[Integers, tuple[str, ...]]:
    """Where a counter begins a new part, by its name or because the measurements leap there."""
    for counter in counters:
        values, is_slow = group.of(counter.values), counter.trend.moving <= 1 / SHORTEST
        cuts = _changes(values) if is_slow else 1 + np.flatnonzero(np.diff(values) < 0)
        leaps = roughness(measured[cuts - 1], measured[cuts])
        usual = roughness(measured[:-1], measured[1:])
        if names.numbers_parts(counter.name) or ratio(leaps, usual) > LEAP:
            event = "changes" if is_slow else "starts again"
            return cuts, notes_on(f"{counter.label} {event}", cuts)
    return NOWHERE, ()


def _changes(values: Floats) -> Integers:
    return 1 + np.flatnonzero(np.abs(np.diff(values)) > 0)


def _holds_up(panel: Panel, along: PossibleAxis, measured: list[Column]) -> bool:
    """Whether the rows make series along the axis. Shuffled rows have to show it."""
    if all(each.axis is None for each in panel.series):
        return False
    if not along.shuffled or along.rank >= (Rank.AXIS_NAME if panel.keys else Rank.GIVEN):
        return True
    if count_distinct(judged(along.positions)) < SHORTEST:
        return False
    for column in measured:
        old, new = column.values, panel.arranged(column)
        if roughness(new[:-1], new[1:]) < roughness(old[:-1], old[1:]) and has_order(judged(new)):
            return True
    return False
