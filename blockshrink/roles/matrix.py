"""Tables whose signals run along the rows, such as a stack of spectra."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.direction import choose_axis
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.columns import DATES, NUMBERS, Column, Table, content
from blockshrink.roles.evidence import MOSTLY, is_monotone
from blockshrink.roles.names import seconds_in
from blockshrink.signals import Axis

_NUMBERED = re.compile(
    r"(?P<stem>\D*?)(?P<number>(?:(?<![^\s(\[=])[-+])?(?:\d+[.,]?\d*|(?<!\w)\.\d+)(?:[eE][-+]?\d+)?)"
    r" ?(?P<unit>\D*)"
)
"""Such as `400.5`, `400 nm` or `g[12] (V)`."""


class Matrix(NamedTuple):
    """The columns `span` of a table hold one signal in each row, along the `axis` in its header."""

    span: slice
    axis: Axis | None


class _Family(NamedTuple):
    """Neighbouring columns whose names differ only in a number that rises or falls.

    The numbers `may_be_labels`, and no positions, if they follow a `stem` or go up by one.
    """

    span: slice
    stem: str
    may_be_labels: bool
    axis: Axis | None


def find_matrix(columns: list[Column], *, forced: bool) -> Matrix | None:
    """None if the signals run down the columns.

    An axis on only one side of the table settles that. With one on both sides or on neither,
    the values decide, as they do for an array. So they do for numbered names such as `ch1`, while
    columns with names of their own are never read across unless `forced`.
    """
    dense = [at for at, column in enumerate(columns) if column.holds in (NUMBERS, DATES)]
    if not dense or (len(dense) < SHORTEST and not forced):
        return None
    axis_down = _is_axis(columns[dense[0]], beside=columns[min(dense[0] + 1, dense[-1])])
    span = slice(dense[0] + 1 if axis_down else dense[0], dense[-1] + 1)
    if not (width := span.stop - span.start):
        return None

    families = _families(columns, span)
    if family := next((each for each in families if 2 * len(columns[each.span]) >= width), None):
        span, axis = family.span, family.axis
        only_numbers_them = axis_down and not (axis or family.stem)
        in_doubt = (family.may_be_labels or axis_down == bool(axis)) and not only_numbers_them
    else:
        axis, in_doubt = None, not (axis_down or any(column.name for column in columns[span]))
    across = _runs_across(columns[span]) if in_doubt else axis is not None
    return Matrix(span, axis) if across or forced else None


def _is_axis(first: Column, *, beside: Column) -> bool:
    """Whether a column goes one way, and is named as an axis or is unlike the one `beside` it."""
    if first.is_index or len(first.numbers) < SHORTEST:
        return first.is_index
    is_alike = beside.trend.onward >= MOSTLY and beside.trend.is_ramp == first.trend.is_ramp
    is_apart = bool(first.name) and not _NUMBERED.fullmatch(first.name)
    return first.holds == DATES or (first.trend.onward >= MOSTLY and (is_apart or not is_alike))


def turned(table: Table, matrix: Matrix) -> Table:
    """The table whose columns are the rows of the matrix, named by what stands before each."""
    columns, rows = table.columns[matrix.span], []
    units = {column.unit for column in columns}
    for at, numbers in enumerate(_values(columns)):
        name = table.columns[0].text(at) if matrix.span.start else ""
        holds = content(len(numbers), numbers=int(np.count_nonzero(np.isfinite(numbers))))
        unit = columns[0].unit if len(units) == 1 else ""
        rows.append(Column(at + 1, name or f"row {at + 1}", numbers, name, unit, holds=holds))
    return table._replace(columns=rows, is_settled=True, axis=matrix.axis, doubt="")


def parts_of_curves(columns: list[Column]) -> Iterator[Column]:
    """The columns of those families that hold a curve in each row, beside much else."""
    for family in _families(columns, slice(0, len(columns))):
        members = columns[family.span]
        if len(members) >= SHORTEST and _runs_across(members):
            yield from members


def _families(columns: list[Column], span: slice) -> Iterator[_Family]:
    start = span.start
    parsed = (_NUMBERED.fullmatch(column.name) for column in columns[span])
    for frame, members in groupby(parsed, lambda name: name.group("stem", "unit") if name else ()):
        found = list(members)
        own, start = slice(start, start + len(found)), start + len(found)
        positions = np.array([name["number"].replace(",", ".") for name in found if name], float)
        if not (frame and is_monotone(positions)):
            continue
        stem, unit = frame
        unit = unit if unit.isalpha() else ""
        axis = Axis(f"header ({unit})" if unit else "header", positions, unit, seconds_in(unit))
        # A header that counts 1, 2, 3 is no axis, and one that counts from 101 may not be.
        counts = bool(np.all(np.diff(positions) == 1))
        yield _Family(
            own, stem, bool(stem) or counts, None if counts and positions[0] <= 1 else axis
        )


def _runs_across(columns: list[Column]) -> bool:
    return choose_axis(_values(columns)) == 1


def _values(columns: list[Column]) -> Floats:
    """Shaped (rows, columns)."""
    return np.column_stack([column.numbers for column in columns])
