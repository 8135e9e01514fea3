"""How a table's rows make series: along which axis, in which groups and in which order."""

from __future__ import annotations

from bisect import bisect_right
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, median, moving_mean, positions_by_key
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import has_order
from blockshrink.roles import names
from blockshrink.roles.axes import PossibleAxis, Rank, find_axes, given_axis, in_seconds, timed
from blockshrink.roles.columns import NUMBERS, Column, Table, Uses
from blockshrink.roles.evidence import (
    CLEARLY_SMOOTHER,
    JUDGED,
    MOSTLY,
    STEP_TOLERANCE,
    count_distinct,
    follows_rows,
    judged,
    ratio,
    rises_alone,
    roughness,
    runs_on,
    trend,
)
from blockshrink.roles.keys import GAPS, Key, candidate_keys, find_keys, group_codes, read_key
from blockshrink.roles.kinds import is_exact, may_be_measured, only_advances
from blockshrink.signals import Axis, Group, Wishes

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
        if table.has_names or each.rank > Rank.MONOTONE or _is_plain_axis(each, numeric)
    ]


def _is_plain_axis(possible: PossibleAxis, columns: list[Column]) -> bool:
    """Whether it is the first column and, unlike the others, never goes back or is a grid."""
    first, *others = columns
    is_alone = rises_alone(first.trend, (each.trend for each in others))
    return first in possible.columns and (is_alone or possible.shuffled or is_exact(first.head))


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
        if axis and along and along.is_reading and not along.shuffled:
            smoothed = without_own_noise(axis, cuts, own, bar=1 / CLEARLY_SMOOTHER)
            axis, notes = smoothed or axis, notes + (SMOOTHED,) * bool(smoothed)
        coarse, is_clock = bool(along and along.coarse), not (along and along.is_reading)
        series = order_along(axis, own, cuts=cuts, coarse=coarse, is_clock=is_clock)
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
            return cuts, _notes_on(f"{counter.label} {event}", cuts)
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


# --------------------------------------------------------------------------------------------------
# Put rows in the order of their axis, find its breaks, and check its positions.


JUMP = 10
"""Among regular steps, one that is this many times as long is a break."""
REGULAR = 0.5
"""A regular step is within this share of the usual one."""
SHORTEST_SWEEP = 8
"""This many steps in one direction are a sweep. Shuffled rows hardly ever make so many."""
DRIFT = 255
"""Rows over which a summed derivative is led back to the readings."""
SMOOTHED = "the axis has noise of its own, so the signal was set against a smoothed copy of it"
STAMPS_AVERAGED = 64
"""Stamps that cannot be trusted one by one are trusted this many rows apart."""
NOWHERE = np.zeros(0, int)


class Series(NamedTuple):
    """Some `rows` in the order of their `axis`. None stands for all, in the order of the file."""

    rows: Integers | None
    axis: Axis | None
    breaks: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    group: Group = ()

    def of(self, values: Floats) -> Floats:
        return values if self.rows is None else values[self.rows]


def order_along(
    axis: Axis | None,
    measured: Floats,
    *,
    cuts: Integers = NOWHERE,
    coarse: bool = False,
    is_clock: bool = True,
) -> Series:
    """Order some rows. The series has no axis if the measurements disprove it.

    Parameters
    ----------
    axis
        The position of each row, or NaN.
    measured
        A few of the rows' measurements, shaped (rows, columns).
    cuts
        The rows at which a new part is known to begin.
    coarse
        Whether rows with equal positions are known to follow each other.
    is_clock
        Whether the axis may really advance in even steps, whatever its stamps say.
    """
    as_in_file = Series(None, None, tuple(cuts.tolist()))
    if axis is None:
        return as_in_file
    positions = np.asarray(axis.positions[:], float)
    if not np.isfinite(positions).all():
        if np.count_nonzero(np.isfinite(positions)) < 2:
            return as_in_file
        positions = _filled(positions, np.flatnonzero(np.isfinite(positions)))
    steps = positions[1:] - positions[:-1]
    low, high = (steps.min(), steps.max()) if len(steps) else (1, 1)
    if high - low < STEP_TOLERANCE * abs(high):
        return as_in_file._replace(axis=axis._replace(positions=positions))

    turns = _turns(positions) if low < 0 < high else NOWHERE
    if len(cuts):
        turns = np.setdiff1d(turns, cuts)
    parts = np.sort(np.append(turns, cuts))
    order = _sorting(positions, parts) if low < 0 < high else None
    if order is not None:
        if not _file_order_is_smoother(measured, order):
            positions, measured = positions[order], measured[order]
        elif len(turns) or follows_rows(positions):  # the stamps were late, and not the samples
            positions, order = positions[order], None
        else:
            return as_in_file

    jumps = _jumps(positions, parts)
    breaks = np.sort(np.append(parts, jumps))
    if is_clock:
        positions = _believable(positions, breaks, measured, coarse)
    notes = _notes_on("the axis starts again or turns", turns) + _notes_on("the axis jumps", jumps)
    return Series(order, axis._replace(positions=positions), tuple(breaks.tolist()), notes)


def _notes_on(event: str, rows: Integers) -> tuple[str, ...]:
    if not len(rows):
        return ()
    where = f"before sample {rows[0] + 1:,}" if len(rows) == 1 else f"{len(rows):,} times"
    return (f"{event} {where}, so the parts were treated apart",)


def _filled(positions: Floats, known: Integers) -> Floats:
    """Straight lines through the positions at the rows `known`, continued past both ends."""
    rows, values = np.arange(len(positions)), positions[known]
    usual_step = median(np.diff(values) / np.diff(known))
    beyond = rows - rows.clip(known[0], known[-1])
    return np.asarray(np.interp(rows, known, values) + usual_step * beyond)


def _turns(positions: Floats) -> Integers:
    """The rows at which the axis starts again or reverses, and so covers the same ground twice."""
    moved = np.flatnonzero(np.diff(positions))
    signs = np.sign(positions[moved + 1] - positions[moved])
    edges = np.flatnonzero(np.diff(signs, prepend=0, append=0))
    sweeps = np.diff(edges) >= SHORTEST_SWEEP
    firsts, stops = edges[:-1][sweeps], edges[1:][sweeps]
    if 2 * np.sum(stops - firsts) < len(moved):
        return np.zeros(0, int)
    last_steps, first_steps = stops[:-1] - 1, firsts[1:]
    reverses = signs[last_steps] != signs[first_steps]
    # One row out of place covers no ground twice, so each sweep's outermost row is left out.
    advance = positions[moved[first_steps] + 1] - positions[moved[last_steps]]
    restarts = advance * signs[first_steps] <= 0
    return np.asarray(moved[last_steps[reverses | restarts] + 1] + 1)


def _sorting(positions: Floats, turns: Integers) -> Integers | None:
    """The order that sorts the rows between turns, each part in its main direction."""
    parts = []
    for start, stop in pairwise([0, *turns.tolist(), len(positions)]):
        part = positions[start:stop]
        steps = np.diff(part)
        falls = np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0)
        parts.append(start + np.argsort(-part if falls else part, kind="stable"))
    order = np.concatenate(parts)
    return order if np.any(np.diff(order) != 1) else None


def _file_order_is_smoother(measured: Floats, order: Integers) -> bool:
    in_order = measured[order]
    gain = ratio(roughness(measured[:-1], measured[1:]), roughness(in_order[:-1], in_order[1:]))
    return gain < CLEARLY_SMOOTHER and any(has_order(judged(each)) for each in measured.T)


def _jumps(positions: Floats, turns: Integers) -> Integers:
    """The rows before which regular sampling was interrupted.

    Among irregular steps, a long one is just a long step. So is one that would cut off too few
    rows to denoise.
    """
    steps = np.abs(np.diff(positions))
    moves = steps[:JUDGED][steps[:JUDGED] > 0]
    if len(moves) < SHORTEST:
        return np.zeros(0, int)
    usual = median(moves)
    if np.mean(np.abs(moves - usual) <= REGULAR * usual) < MOSTLY:
        return np.zeros(0, int)
    edges = np.zeros(len(positions) + 1, bool)
    edges[1:-1] = steps > JUMP * usual
    edges[turns] = edges[0] = edges[-1] = True
    rows = np.flatnonzero(edges)
    lengths = np.diff(rows)
    rows = rows[1:-1][np.minimum(lengths[:-1], lengths[1:]) >= SHORTEST]
    edges[turns] = False
    return np.asarray(rows[edges[rows]])


def without_own_noise(axis: Axis, cuts: Integers, measured: Floats, *, bar: float) -> Axis | None:
    """A measured axis, smoothed down the rows; None if the other measurements follow its scatter.

    They do if the gain of evening its steps reaches the `bar`. Those steps will divide the steps
    of the others, so the axis is rebuilt from its own derivative.
    """
    positions = np.array(axis.positions[:], float)
    if _gain_of_evening(positions, cuts, measured) >= bar:
        return None
    channel = Channel(values=positions, breaks=tuple(cuts.tolist()))
    ((slopes, _, found),) = denoise_in_memory([channel], Settings(derivative=1))
    for segment in channel.segments():
        if len(rows := segment.start + np.flatnonzero(np.isfinite(slopes[segment]))) > 1:
            steps = np.diff(rows) * (slopes[rows[1:]] + slopes[rows[:-1]]) / 2
            path = np.cumsum(np.append(0, steps))
            positions[rows] = path + moving_mean(moving_mean(positions[rows] - path, DRIFT), DRIFT)
    return axis._replace(positions=positions) if found.sigma else None


def _believable(positions: Floats, breaks: Integers, measured: Floats, coarse: bool) -> Floats:
    """The positions, evened out if the measurements show that the samples were not taken there.

    A clock that ticks more slowly than the samples come gives many of them one stamp. A computer
    that stamps samples as they arrive adds jitter that is not in the samples.
    """
    ticks = np.flatnonzero(np.diff(positions, prepend=np.nan))
    if len(ticks) < len(positions) and (coarse or _clock_is_slow(ticks, measured)):
        positions = _evened(positions, breaks, ticks)
    if _gain_of_evening(positions, breaks, measured) < CLEARLY_SMOOTHER:
        positions = _evened(positions, breaks, ticks[::STAMPS_AVERAGED])
    return positions


def _clock_is_slow(ticks: Integers, measured: Floats) -> bool:
    """Whether rows with one stamp follow each other in time, rather than repeat a measurement."""
    if len(measured) >= SHORTEST * len(ticks):
        return True
    lasts = np.append(ticks[1:], len(measured)) - 1
    return any(runs_on(each[ticks], each[lasts]) for each in measured.T)


def _gain_of_evening(positions: Floats, breaks: Integers, measured: Floats) -> float:
    """How badly a sample is predicted halfway between its neighbours, and not at its place."""
    positions, measured = positions[:JUDGED], measured[:JUDGED]
    spans = positions[2:] - positions[:-2]
    shares = (positions[1:-1] - positions[:-2]) / np.where(spans == 0, np.nan, spans)
    uneven = np.abs(shares - 0.5) > STEP_TOLERANCE
    uneven[np.append(breaks - 1, breaks - 2).clip(0, len(uneven) - 1)[: 2 * len(uneven)]] = False
    if len(rows := np.flatnonzero(uneven)) < SHORTEST:
        return 1.0

    def misses(share: Floats) -> Floats:
        """In units in which noise alone gives the same, whatever the share."""
        predicted = (1 - share) * measured[rows] + share * measured[rows + 2]
        noise_gain = np.sqrt(1 + share**2 + (1 - share) ** 2)
        return roughness(predicted / noise_gain, measured[rows + 1] / noise_gain)

    return ratio(misses(np.array(0.5)), misses(shares[rows, None]))


def _evened(positions: Floats, breaks: Integers, trusted: Integers) -> Floats:
    """Each segment's positions, on straight lines through those of its `trusted` rows."""
    evened = positions.copy()
    for start, stop in pairwise([0, *breaks.tolist(), len(positions)]):
        known = trusted[slice(*np.searchsorted(trusted, [start + 1, stop]))] - start
        if len(known) < 2:
            known = np.array([0, stop - start - 1])
        if stop - start > 1:
            evened[start:stop] = _filled(positions[start:stop], known)
    return evened
