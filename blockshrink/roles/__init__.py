"""From plain named arrays to their roles: axis, keys, breaks, uncertainties and measurements.

Text tables, arrays, live rows and DataFrames each hand `find_roles` their `columns`. It asks:

1. `matrix`: whether the signals run along the rows instead.
2. `axes`, `keys`: which columns could be the axis, and which part the rows into groups.
3. `arrangement`: which of those hold up, and the order and the breaks that they give.
4. `kinds`, `measurements`: which of the other columns are measurements.

`stacks` adapts this to arrays of any size. `names`, `dates` and `evidence` say what a name, a
date and a run of numbers mean.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.roles import kinds
from blockshrink.roles.arrangement import Panel, arrange
from blockshrink.roles.columns import DATES, EMPTY, NUMBERS, Column, Table, Uses, with_markers
from blockshrink.roles.keys import GAPS
from blockshrink.roles.matrix import Matrix, find_matrix, turned
from blockshrink.roles.measurements import panel_signals
from blockshrink.signals import Signal, Wishes, matching

SUMMARY_SHARE, LONGEST_SUMMARY = 0.1, 100
"""A table this much shorter than another, and this short, lists results such as its peaks."""
SUMMARY = "a short table beside the data"
ALONG_LINES = "values that run along the lines; --axis 0 reads down the columns anyway"
SHUFFLED = "rows out of their axis's order, which --live cannot sort"
UNNAMED_TURNS = "series told apart only by their empty cells, which --live cannot part"
BESIDE_A_MATRIX = "beside the matrix"


class Roles(NamedTuple):
    """A table as it was understood.

    Attributes
    ----------
    signals
        Every column of numbers, as one or more signals. Those that are no measurements say why.
    others
        The label of each remaining column, with what it holds.
    panels
        How the rows were arranged.
    across
        The columns over which the signals run, if each is a row. `Signal.column` then counts rows.
    """

    signals: list[Signal]
    others: list[tuple[str, str]]
    panels: list[Panel]
    across: slice | None


@np.errstate(all="ignore")  # numbers near the limits of float64 are judged like any others
def find_roles(tables: list[Table], wishes: Wishes) -> list[Roles]:
    """The roles in each of the tables of one file."""
    if wishes.axis not in (None, 0, 1, -1):
        raise DataError(f"a table has no axis {wishes.axis}. Use 0 for columns, or 1 for rows")
    oriented = [_oriented(table, wishes) for table in tables]
    uses = _uses([column for table, _ in oriented for column in table.columns], wishes)
    longest = max(table.length for table, _ in oriented)

    found = []
    for given, (table, matrix) in zip(tables, oriented, strict=True):
        if table.length < min(SUMMARY_SHARE * longest, LONGEST_SUMMARY):
            table = table._replace(doubt=SUMMARY)
        panels = arrange(table, uses, wishes)
        signals = [each for panel in panels for each in _signals(table, panel, uses, wishes)]
        others = [each for panel in panels for each in _others(panel)]
        if matrix:
            beside = given.columns[: matrix.span.start] + given.columns[matrix.span.stop :]
            others += [(column.label, BESIDE_A_MATRIX) for column in beside]
        found.append(Roles(signals, others, panels, matrix.span if matrix else None))
    return found


def _oriented(table: Table, wishes: Wishes) -> tuple[Table, Matrix | None]:
    """The table with its signals down its columns, and its missing values known."""
    matrix = None
    if not (table.is_upright or table.is_settled or wishes.is_upright):
        matrix = find_matrix(table.columns, forced=bool(wishes.axis))
    if matrix and wishes.is_live:
        table, matrix = table._replace(doubt=ALONG_LINES), None
    elif matrix:
        table = turned(table, matrix)
    return table._replace(columns=with_markers(table.columns, wishes.missing)), matrix


def _uses(columns: list[Column], wishes: Wishes) -> Uses:
    def named(wanted: tuple[str | None, ...], kind: str, *holds: str) -> set[Column]:
        among = [column for column in columns if not holds or column.holds in holds]
        labels = [(column.number, column.label) for column in among]
        return {among[at] for key in wanted if key for at in matching(labels, key, kind)}

    uses = Uses(
        chosen=named(wishes.columns, "column of numbers", NUMBERS),
        keys=named(wishes.by, "column"),
        times=named((wishes.times,), "column of numbers or dates", NUMBERS, DATES),
        uncertainty=named((wishes.uncertainty,), "column of numbers", NUMBERS),
    )
    for column in set.union(*uses):
        if sum(column in use for use in uses) > 1:
            raise DataError(f"two options name {column.label!r}. Give each its own column")
    return uses


def _signals(table: Table, panel: Panel, uses: Uses, wishes: Wishes) -> list[Signal]:
    not_live = ""
    if wishes.is_live and panel.along and panel.along.shuffled:
        not_live = SHUFFLED
    elif wishes.is_live and any(key.column.number == GAPS for key in panel.keys):
        not_live = UNNAMED_TURNS
    found = []
    for signal in panel_signals(panel, uses, wishes):
        if (table.doubt or (not_live and not signal.left_alone)) and not uses.chosen:
            signal = replace(signal, left_alone=table.doubt or not_live)
        found.append(replace(signal, notes=signal.notes + table.notes) if table.notes else signal)
    return found


def _others(panel: Panel) -> list[tuple[str, str]]:
    keys = {key.column for key in panel.keys}
    return [
        (column.label, kinds.KEY if column in keys else column.holds)
        for column in panel.columns
        if column.holds != NUMBERS and (column.holds != EMPTY or column.name)
    ]
