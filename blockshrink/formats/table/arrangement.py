"""How a table's rows make series: along which axis, in which groups and in which order."""

from bisect import bisect_right
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.document import Axis
from blockshrink.formats.table import names, roles
from blockshrink.formats.table.axis import order_along
from blockshrink.formats.table.bulk import positions_by_key
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.columns import NUMBERS, Column
from blockshrink.formats.table.evidence import (
    JUDGED,
    MOSTLY,
    SHORTEST,
    count_distinct,
    judged,
    ratio,
    roughness,
    trend,
)
from blockshrink.formats.table.keys import MIXED, Key, candidate_keys, find_keys, group_codes
from blockshrink.formats.table.rulers import Rank, Ruler, find_rulers
from blockshrink.noise.order import has_order

WITNESSES = 3
"""This many of the measurements are asked which arrangement makes them smooth."""
RULERS_TRIED = 4
ON_GRID = 0.5
"""This share of equal steps makes a regular grid, from which some rows may be missing."""


class Series(NamedTuple):
    """The `rows` of one group in the order of its `axis`. None stands for all, as in the file."""

    rows: Integers | None
    axis: Axis | None
    group: tuple[tuple[str, str], ...] = ()

    def of(self, values: Floats) -> Floats:
        return values if self.rows is None else values[self.rows]


class Panel(NamedTuple):
    """Columns that share a ruler, and the `series` that their rows make.

    If `is_ordered`, the axis shows that the rows are a sequence, whatever the values look like.
    """

    columns: list[Column]
    ruler: Ruler | None
    keys: list[Key]
    series: list[Series]
    is_ordered: bool

    def arranged(self, column: Column) -> Floats:
        """The column's values, series after series."""
        parts = [each.of(column.values) for each in self.series]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def arrange(
    cells: Cells, columns: list[Column], given: list[Key], taken: set[Column], encoding: str
) -> list[Panel]:
    """Usually one panel. `given` keys replace the search; `taken` columns are no axis or key."""
    reserved = taken | {key.column for key in given}
    free = [column for column in columns if column not in reserved]
    numeric = {column for column in columns if column.holds == NUMBERS}
    # A table's only column of numbers is its measurement, unless it is plainly an axis.
    rulers = [
        ruler
        for ruler in find_rulers(cells, free)
        if ruler.rank >= Rank.EVEN_STEPS or any(c not in ruler.columns for c in numeric)
    ]
    candidates = [] if given else candidate_keys(cells, free, encoding)
    return [
        _panel(part, own_rulers, given, [key for key in candidates if key.column in part])
        for part, own_rulers in _side_by_side(columns, rulers)
    ]


def _side_by_side(
    columns: list[Column], rulers: list[Ruler]
) -> list[tuple[list[Column], list[Ruler]]]:
    """Cut the columns wherever the axis comes again, as in `x, y, x, y`."""
    if not rulers:
        return [(columns, rulers)]
    places = {column: at for at, column in enumerate(columns)}
    cuts = _panel_starts(places, [ruler for ruler in rulers if _is_twin(ruler, rulers[0])])
    parts = [columns[start:stop] for start, stop in pairwise([0, *cuts, len(columns)])]
    own: list[list[Ruler]] = [[] for _ in parts]
    for ruler in rulers:
        own[bisect_right(cuts, places[ruler.columns[0]])].append(ruler)
    return list(zip(parts, own, strict=True))


def _panel_starts(places: dict[Column, int], twins: list[Ruler]) -> list[int]:
    """The positions of those twins that have data on both sides."""
    in_twins = {column for ruler in twins for column in ruler.columns}
    is_data = [column.holds == NUMBERS and column not in in_twins for column in places]
    starts = sorted(min(places[column] for column in ruler.columns) for ruler in twins)
    cuts = [stop for start, stop in pairwise(starts) if any(is_data[start:stop])]
    if cuts and not any(is_data[cuts[-1] :]):
        cuts.pop()
    # Without names, only a pattern that repeats shows that a rising column is another axis.
    widths = {sum(is_data[start:stop]) for start, stop in pairwise([0, *cuts, len(places)])}
    return cuts if twins[0].columns[0].name or len(widths) == 1 else []


def _is_twin(ruler: Ruler, best: Ruler) -> bool:
    """Whether a ruler is of the same kind as the best one, and is named like it."""
    ours, theirs = (set(names.words(each.columns[0].name).split()) for each in (ruler, best))
    named_alike = bool(ours & theirs) or not (ours or theirs)
    same_kind = ruler.rank == best.rank or (ruler.trend.is_ramp and best.trend.is_ramp)
    return ruler is best or (same_kind and ruler.trend.onward == 1 and named_alike)


def _panel(
    columns: list[Column], rulers: list[Ruler], given: list[Key], candidates: list[Key]
) -> Panel:
    """The arrangement along the first ruler that holds up, or else that of the file."""
    for ruler in [*rulers[:RULERS_TRIED], None]:
        used = ruler.columns if ruler else ()
        others = [key for key in candidates if key.column not in used]
        witnesses = _witnesses(columns, {*used, *(key.column for key in given)}, others)
        others = [key for key in others if any(each is not key.column for each in witnesses)]
        keys = given or find_keys(others, ruler.positions if ruler else None, witnesses)
        witnesses = [each for each in witnesses if all(each is not key.column for key in keys)]

        series = _series(len(columns[0].numbers), ruler, keys, witnesses)
        is_ordered = ruler is not None and _shows_sequence(ruler, series)
        panel = Panel(columns, ruler, keys, series, is_ordered)
        if not ruler or _holds_up(panel, ruler, witnesses):
            break
    return panel


def _shows_sequence(ruler: Ruler, series: list[Series]) -> bool:
    """Whether the axis alone shows that the rows are samples, and not separate cases.

    Shuffled rows are samples if a named axis has one of them at each step of a regular grid.
    """
    if not ruler.shuffled:
        return ruler.rank > Rank.ROW_COUNT
    return (
        places_each_row(ruler, series) and trend(np.unique(judged(ruler.positions))).even >= ON_GRID
    )


def places_each_row(ruler: Ruler, series: list[Series]) -> bool:
    """Whether a named axis gives nearly every row of a series a position of its own."""
    steps = [np.diff(each.axis.positions[:JUDGED]) for each in series if each.axis]
    if ruler.rank < Rank.AXIS_NAME or not steps:
        return False
    return bool(np.mean(np.concatenate(steps) != 0) >= MOSTLY)


def _witnesses(columns: list[Column], used: set[Column], candidates: list[Key]) -> list[Column]:
    """A few columns that are probably measurements. Possible keys serve only if no others do."""
    doubtful = {key.column for key in candidates}
    unused = [column for column in columns if column.holds == NUMBERS and column not in used]
    sure = (each for each in unused if each not in doubtful and roles.may_be_measured(each))
    possible = (each for each in unused if roles.may_be_measured(each))
    return list(islice(sure, WITNESSES)) or list(islice(possible, WITNESSES))


def _series(
    count: int, ruler: Ruler | None, keys: list[Key], witnesses: list[Column]
) -> list[Series]:
    groups: list[Integers | None] = [None]
    if keys:
        groups = list(positions_by_key(group_codes(keys, count)))
    values = np.empty((count, 0))
    if witnesses:
        values = np.array([column.values for column in witnesses]).T

    found = []
    for rows in groups:
        group: tuple[tuple[str, str], ...] = ()
        if rows is not None:
            group = tuple((key.column.field.label, key.labels[key.codes[rows[0]]]) for key in keys)
        series = Series(rows, None, group)
        if ruler:
            unordered = ruler.axis._replace(positions=series.of(ruler.positions))
            order, axis = order_along(unordered, series.of(values), coarse=ruler.coarse)
            if order is not None:
                rows = order if rows is None else rows[order]
            series = Series(rows, axis, group)
        found.append(series)
    return found


def _holds_up(panel: Panel, ruler: Ruler, witnesses: list[Column]) -> bool:
    """Whether the rows make series along the ruler. Shuffled rows have to show it."""
    if all(each.axis is None for each in panel.series):
        return False
    if not ruler.shuffled or (panel.keys and ruler.rank >= Rank.AXIS_NAME):
        return True
    if count_distinct(judged(ruler.positions)) < SHORTEST:
        return False
    for column in witnesses:
        old, new = column.values, panel.arranged(column)
        if roughness(new[:-1], new[1:]) < roughness(old[:-1], old[1:]) and has_order(judged(new)):
            return True
    return False


def takes_turns(panel: Panel, column: Column) -> bool:
    """Whether rows with one position hold different series in turn, with no key to say so."""
    if not panel.ruler or not 1 < (turn := round(1 / panel.ruler.trend.moving)) < SHORTEST:
        return False
    values = judged(panel.series[0].of(column.values))[:, None]
    apart = roughness(values[:-turn], values[turn:])
    return not panel.keys and ratio(apart, roughness(values[:-1], values[1:])) < MIXED


def plain_panel(columns: list[Column], axis: Axis | None) -> Panel:
    """Columns that are known to hold one series each, in the order of the file."""
    return Panel(columns, None, [], [Series(None, axis)], is_ordered=axis is not None)
