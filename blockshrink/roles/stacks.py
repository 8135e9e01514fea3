"""The lines of a plain matrix, which has no names and may be too large to hold in memory.

A few lines are the columns of a table. More are a stack of like signals, with at most an axis.
"""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.markers import without_markers
from blockshrink.roles import Roles, find_roles, kinds
from blockshrink.roles.arrangement import SHORTEST_SWEEP, Series, order_along
from blockshrink.roles.columns import Column, Table
from blockshrink.roles.evidence import JUDGED, judged, rises_alone, trend
from blockshrink.signals import Axis, Signal, Wishes, choose

TABLE_LIKE = 16
"""More lines than this are a stack."""
MOST_HELD = 2**22
"""So many samples are held in memory: a table's, to sort and to group it, or else its axis's."""
TOO_LONG_TO_GROUP = "several series in turn, in an array too long to part; split it"


@np.errstate(all="ignore")
def begins_with_axis(matrix: Floats) -> bool:
    """Whether the first row is an axis, by being unlike the next ones. The corner is left out."""
    if len(matrix) < 2 or matrix.shape[1] <= SHORTEST_SWEEP:
        return False
    first, *others = (trend(judged(row.astype(float))) for row in matrix[:TABLE_LIKE, 1:JUDGED])
    if first.is_ramp:
        return not any(each.is_ramp for each in others[1:] or others)
    return first.moving > 1 / 2 and rises_alone(first, others)


def judge_lines(lines: list[Signal], wishes: Wishes) -> list[Signal]:
    """The lines as signals, each with its role. Their order is known to be that of a recording."""
    length, is_stack = len(lines[0].samples), len(lines) > TABLE_LIKE
    wishes = replace(wishes, axis=0, in_order=range(1, len(lines) + 1))
    if not is_stack and 0 < length * len(lines) <= MOST_HELD:
        signals = _roles(lines, length, wishes).signals
        return [_with_silence(each, lines[each.column - 1]) for each in signals]

    asked = [*lines[:TABLE_LIKE], *lines[TABLE_LIKE:][-1:]]
    roles = _roles(asked, JUDGED, Wishes(axis=0, missing=wishes.missing, in_order=wishes.in_order))
    panel = roles.panels[0]
    if wishes.by or (panel.keys and not is_stack):
        return [replace(line, left_alone=TOO_LONG_TO_GROUP) for line in lines]
    spared = {
        each.column: each
        for each in roles.signals
        if each.left_alone not in ("", kinds.CONSTANT) and not is_stack
    }
    series = Series(None, None)
    if wishes.times:
        line = next(each for each in choose(lines, (wishes.times,)) if not each.left_alone)
        spared[line.column] = replace(line, left_alone=kinds.AXIS, describes_rows=True)
        if not (series := _along(line)).axis:
            raise DataError(
                f"{line.name} is out of order, and the array too large to sort. Sort it"
            )
    elif panel.along and panel.series[0].rows is None and len(roles.panels) == 1:
        line = lines[panel.along.columns[0].number - 1]
        if not is_stack or sum(each.left_alone == kinds.AXIS for each in roles.signals) <= 2:
            spared[line.column] = replace(line, left_alone=kinds.AXIS, describes_rows=True)
            series = _along(line) if length <= MOST_HELD else series

    found = []
    for line in lines:
        line = replace(line, axis=series.axis, breaks=series.breaks, notes=series.notes)
        if role := spared.get(line.column):
            line = replace(line, left_alone=role.left_alone, describes_rows=role.describes_rows)
        found.append(line)
    chosen = choose(found, wishes.columns)
    return [each if each.left_alone else without_markers(each, wishes.missing) for each in chosen]


def _with_silence(signal: Signal, line: Signal) -> Signal:
    """A constant line of an array is a silent channel, which has its place in the report."""
    is_silent = signal.left_alone == kinds.CONSTANT
    return replace(line, notes=signal.notes) if is_silent else signal


def _roles(lines: list[Signal], length: int, wishes: Wishes) -> Roles:
    columns = [Column(line.column, line.name, line.samples[:length]) for line in lines]
    return find_roles([Table(columns, has_names=False)], wishes)[0]


@np.errstate(all="ignore")
def _along(line: Signal) -> Series:
    """The samples along an axis, if they are in its order."""
    series = order_along(Axis(line.name, line.samples), np.empty((len(line.samples), 0)))
    return series if series.rows is None else Series(None, None)
