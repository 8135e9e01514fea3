"""The key columns of a long table, such as `sensor` in `time,sensor,value`."""

import unicodedata
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.formats.table import names
from blockshrink.formats.table.cells import Cells, text_codes
from blockshrink.formats.table.columns import NUMBERS, TEXT, Column
from blockshrink.formats.table.date_parts import is_date_part
from blockshrink.formats.table.evidence import (
    JUDGED,
    MOSTLY,
    SHORTEST,
    count_distinct,
    ratio,
    roughness,
)
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.text import unquote

UNNAMED_TRIED = 12
"""Keys stand near the left edge. Further on, only a name makes a column a candidate."""
MOST_UNEQUAL = 4
"""An unnamed numeric key's commonest value is at most this many times as common as its rarest."""
MOST_UNBALANCED = 12
"""This few whole numbers may be less equal, since sensors report at different rates. Only
smoother series then show that they are a key."""
MIXED = 0.6
"""Series were mixed if parting them makes the steps this much smaller."""
SMOOTHER = 0.9
"""The same, if there is other evidence for the key as well."""


class Key(NamedTuple):
    """Row i of `column` says `labels[codes[i]]`. Labels are in the order of first appearance."""

    column: Column
    codes: Integers
    labels: list[str]

    @property
    def is_declared(self) -> bool:
        """Whether the file itself says that this is no measurement."""
        return self.column.holds == TEXT or names.is_key(self.column.name)


class _Grouping(NamedTuple):
    """Rows put into groups: how many repeat a position in theirs, and how rough the series are."""

    keys: list[Key]
    groups: int
    repeats: int
    roughness: Floats


def read_key(cells: Cells, column: Column, encoding: str) -> Key:
    codes, firsts = text_codes(cells, column.field.index)
    examples = np.asarray(column.field.cells_at(firsts)).tolist()
    texts = [unquote(cells.text(cell), encoding) for cell in examples]
    counts = np.bincount(codes).tolist()
    # A rare spelling that differs from a common one only in case or a final stop is a slip.
    common = {_loosely(text): text for text, n in zip(texts, counts, strict=True) if n >= SHORTEST}
    numbers: dict[str, int] = {}
    merged = [
        numbers.setdefault(
            text if n >= SHORTEST else common.get(_loosely(text), text), len(numbers)
        )
        for text, n in zip(texts, counts, strict=True)
    ]
    return Key(column, np.array(merged)[codes], list(numbers))


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def group_codes(keys: list[Key], rows: int) -> Integers:
    """A number for each row, from 0 on, that is the same where all the keys are."""
    codes = keys[0].codes if keys else np.zeros(rows, int)
    for key in keys[1:]:
        codes = np.unique(codes * len(key.labels) + key.codes, return_inverse=True)[1]
    return codes


def candidate_keys(cells: Cells, columns: list[Column], encoding: str) -> list[Key]:
    """Filled columns with a few values, each in many rows."""
    found = []
    for column in columns:
        named = names.is_key(column.name)
        if column.holds not in (TEXT, NUMBERS) or not (
            named or column.field.number <= UNNAMED_TRIED
        ):
            continue
        if is_date_part(column, columns) or not _may_repeat(cells, column):
            continue
        key = read_key(cells, column, encoding)
        if 1 < len(key.labels) <= len(key.codes) / 2:
            found.append(key)
    return found


def _may_repeat(cells: Cells, column: Column) -> bool:
    """A quick look, which spares reading all the text of most columns."""
    if column.holds == TEXT:
        first_rows = column.field.cells_at(slice(JUDGED))
        judged = len(kinds := cells.kinds[first_rows])
        filled = np.mean(kinds > Kind.MISSING) >= MOSTLY
        return bool(filled and len(text_codes(cells, first_rows)[1]) <= judged / 2)
    if len(column.head) <= SHORTEST or count_distinct(column.head) > len(column.head) / 2:
        return False
    if names.is_key(column.name):
        return True
    is_interleaved = column.whole and column.trend.moving >= 1 / SHORTEST
    return _is_balanced(column) or (
        is_interleaved and count_distinct(column.head) <= MOST_UNBALANCED
    )


def _is_balanced(column: Column) -> bool:
    counts = np.unique(column.numbers, return_counts=True)[1]
    return bool(counts.max() <= MOST_UNEQUAL * counts.min())


def find_keys(
    candidates: list[Key], positions: Floats | None, witnesses: list[Column]
) -> list[Key]:
    """The keys that plainly part the rows into series, given the `positions` on their axis.

    Keys are plain if they explain why positions repeat, if their names say so, or if the
    measurements in `witnesses` are far smoother once parted.
    """
    if not candidates:
        return []
    rows = len(candidates[0].codes)
    along = np.arange(rows) if positions is None else positions
    by_position = np.argsort(along, kind="stable")

    def grouping(keys: list[Key]) -> _Grouping:
        codes = group_codes(keys, rows)
        narrow = codes.astype(np.min_scalar_type(codes.max()))
        order = by_position[np.argsort(narrow[by_position], kind="stable")]
        within = np.flatnonzero(np.diff(codes[order]) == 0)
        earlier, later = order[within], order[within + 1]
        parted = {key.column for key in keys}
        steps = [
            np.nan if each in parted else roughness(each.values[earlier], each.values[later])
            for each in witnesses
        ]
        repeats = int(np.count_nonzero(along[earlier] == along[later]))
        return _Grouping(keys, rows - len(within), repeats, np.array(steps, float))

    best = ungrouped = grouping([])
    if ungrouped.repeats > (1 - MOSTLY) * rows:
        for key in sorted(candidates, key=_doubt):
            if not (key.is_declared or _is_balanced(key.column)):
                continue
            tried = grouping([*best.keys, key])
            # An unnamed number that makes the series far rougher is a finer part of the time.
            helps = key.is_declared or ratio(tried.roughness, best.roughness) < 1 / MIXED
            if helps and rows - best.repeats < MOSTLY * (rows - tried.repeats):
                best = tried
        if best.repeats > (1 - MOSTLY) * ungrouped.repeats:
            best = ungrouped

    for key in sorted(candidates, key=_doubt):
        if any(key.column is each.column for each in best.keys):
            continue
        tried = grouping([*best.keys, key])
        if best.groups < tried.groups <= rows / SHORTEST:
            gain = ratio(tried.roughness, best.roughness)
            if _parts_series(key, gain, has_axis=positions is not None):
                best = tried
    return sorted(best.keys, key=lambda key: key.column.field.number)


def _doubt(key: Key) -> tuple[bool, bool]:
    return not names.is_key(key.column.name), key.column.holds != TEXT


def _parts_series(key: Key, gain: float, *, has_axis: bool) -> bool:
    """Whether a key that explains no repeats is one all the same. `gain` is that in roughness."""
    is_text = key.column.holds == TEXT
    changes = np.count_nonzero(np.diff(key.codes))
    in_blocks, interleaved = changes == len(key.labels) - 1, changes >= len(key.codes) / SHORTEST
    if names.is_key(key.column.name):
        return is_text or (key.column.whole and (in_blocks or gain < SMOOTHER))
    needed = SMOOTHER if names.hints_at_key(key.column.name) else MIXED
    # Without an axis, nothing says that one block of rows continues another.
    return (interleaved and gain < needed) or (is_text and in_blocks and not has_axis)
