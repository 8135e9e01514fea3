"""The key columns of a long table, such as `sensor` in `time,sensor,value`."""

import unicodedata
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, in_order_of_appearance
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import names
from blockshrink.roles.axes import is_date_part
from blockshrink.roles.columns import METADATA, NUMBERS, TEXT, Column
from blockshrink.roles.evidence import (
    CLEARLY_SMOOTHER,
    JUDGED,
    MIXED,
    MOSTLY,
    count_distinct,
    gain_of_parting,
    ratio,
    roughness,
)

GAPS = 0
"""The number of the key that is no column, but tells which of a row's cells are empty."""
UNNAMED_TRIED = 12
"""Keys stand near the left edge. Further on, only a name makes a column a candidate."""
MOST_UNEQUAL = 4
"""An unnamed numeric key's commonest value is at most this many times as common as its rarest."""
MOST_UNBALANCED = 12
"""This few whole numbers may be less equal, since sensors report at different rates. Only
smoother series then show that they are a key."""
SMOOTHER = 0.9
"""The same, if there is other evidence for the key as well."""
ROWS_PER_KEY = 2 * SHORTEST
"""With this many rows for each of its values, a column has shown whether it is a key."""
MOST_KEYS = 32
"""Nothing waits for a possible key to show more values than this."""
NEVER_REPEATS = 100
"""A column that has mostly new values for this many rows is no key."""


class Key(NamedTuple):
    """Row i of `column` says `labels[codes[i]]`. Labels are in the order of first appearance."""

    column: Column
    codes: Integers
    labels: list[str]

    @property
    def is_declared(self) -> bool:
        """Whether the file itself says that this is no measurement."""
        return self.column.holds == TEXT or self.column.is_index or names.is_key(self.column.name)


class _Grouping(NamedTuple):
    """Rows put into groups: how many repeat a position in theirs, and how rough the series are."""

    keys: list[Key]
    groups: int
    repeats: int
    roughness: Floats


def read_key(column: Column) -> Key:
    codes, firsts = column.codes()
    texts, counts = [column.text(row) for row in firsts.tolist()], np.bincount(codes).tolist()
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


def candidate_keys(columns: list[Column]) -> list[Key]:
    """Filled columns with a few values, each in many rows; and the pattern of empty cells."""
    found = []
    for column in columns:
        is_tried = names.is_key(column.name) or column.number <= UNNAMED_TRIED
        if is_tried and _may_repeat(column) and not is_date_part(column, columns):
            key = read_key(column)
            if 1 < len(key.labels) <= len(key.codes) / 2:
                found.append(key)
    return found + _gap_keys(columns)


def _gap_keys(columns: list[Column]) -> list[Key]:
    """If cells keep being empty and filled in turn, a key that says which is a row's first gap."""
    patchy = []
    for column in (each for each in columns if each.holds == NUMBERS):
        gaps = np.isnan(column.numbers[:JUDGED])
        if np.count_nonzero(gaps[1:] != gaps[:-1]) > max(len(gaps) / SHORTEST, SHORTEST):
            patchy.append(column)
    if not patchy:
        return []
    first_gap = np.full(len(patchy[0].numbers), len(patchy))
    for at, column in reversed(list(enumerate(patchy))):
        first_gap[np.isnan(column.numbers)] = at
    codes, firsts = in_order_of_appearance(first_gap)
    labels = [*(column.label for column in patchy), "none"]
    made_up = Column(GAPS, "empty cell", first_gap, holds=METADATA)
    return [Key(made_up, codes, [labels[at] for at in first_gap[firsts]])]


def _may_repeat(column: Column) -> bool:
    """A quick look, which spares reading all the text of most columns."""
    if column.holds == TEXT:
        codes, firsts = column.codes(JUDGED)
        return column.filled >= MOSTLY and len(firsts) <= len(codes) / 2
    if column.holds != NUMBERS:
        return False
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


def find_keys(candidates: list[Key], positions: Floats | None, measured: list[Column]) -> list[Key]:
    """The keys that plainly part the rows into series, given the `positions` on their axis.

    Keys are plain if they explain why positions repeat, if their names say so, or if the
    measurements in `measured` are far smoother once parted.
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
            for each in measured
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
            # One measurement may differ between the series, while the others are common to all.
            gains = zip(tried.roughness[:, None], best.roughness[:, None], strict=True)
            gain = min((ratio(*each) for each in gains), default=1.0)
            if _parts_series(key, gain, has_axis=positions is not None):
                best = tried
    return sorted(best.keys, key=lambda key: key.column.number)


def _doubt(key: Key) -> tuple[bool, bool]:
    return not names.is_key(key.column.name), key.column.holds != TEXT


def _parts_series(key: Key, gain: float, *, has_axis: bool) -> bool:
    """Whether a key that explains no repeats is one all the same. `gain` is that in roughness."""
    is_text = key.column.holds == TEXT
    changes = np.count_nonzero(np.diff(key.codes))
    in_blocks, interleaved = changes == len(key.labels) - 1, changes >= len(key.codes) / SHORTEST
    if names.is_key(key.column.name):
        return is_text or (key.column.whole and (in_blocks or gain < SMOOTHER))
    has_words = key.column.filled - np.isfinite(key.column.numbers).mean() > 1 - MOSTLY
    needed = CLEARLY_SMOOTHER if has_words else MIXED
    if names.hints_at_key(key.column.name):
        needed = SMOOTHER
    # Without an axis, nothing says that one block of rows continues another.
    return (interleaved and gain < needed) or (is_text and in_blocks and not has_axis)


def is_resting_key(column: Column) -> bool:
    """Whether a column of a growing table is named like a key, and has had one value so far."""
    return names.is_key(column.name) and len(column.codes()[1]) == 1


def may_become_key(column: Column, measured: list[Column]) -> bool:
    """Whether its values, each with only a few rows so far, may name series that take turns."""
    if column.holds != TEXT and not (column.holds == NUMBERS and column.whole):
        return False
    codes, firsts = column.codes()
    rows, values = len(codes), len(firsts)
    if values > rows / 2:
        # Numbers that never repeat count the rows, while names may still come round again.
        return rows < NEVER_REPEATS and (column.holds == TEXT or names.is_key(column.name))
    keeps_changing = np.count_nonzero(np.diff(codes)) > rows / 2
    if not keeps_changing or rows >= ROWS_PER_KEY * min(values, MOST_KEYS):
        return False
    return any(gain_of_parting(each.values, codes) < MIXED for each in measured)
