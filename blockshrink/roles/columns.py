"""What Roles is given: tables of plain named arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from blockshrink.arrays import Floats, Integers, in_order_of_appearance, is_whole
from blockshrink.markers import find_shared_markers, masked, notes_on, numbers_among
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import evidence, names
from blockshrink.roles.dates import Stamps
from blockshrink.signals import Axis

NUMBERS, DATES, TEXT, METADATA, EMPTY = "numbers", "dates or times", "text", "metadata", "empty"
SPARSE = 0.05
"""A column this empty, with words among its numbers, is metadata beside the data."""


class Texts(Protocol):
    """How the cells of a column are spelled."""

    def __getitem__(self, row: int, /) -> str: ...

    def codes(self, stop: int) -> Integers:
        """A number for each row before `stop`, equal where the texts are."""
        ...


@dataclass(frozen=True, eq=False)
class Column:
    """A named array. It may also be a row of the file.

    Attributes
    ----------
    number, label
        Its place, counted from 1, and what the user sees it called.
    numbers
        For each row, the number that it holds, or NaN.
    name, unit, other_names
        The file's own words above it. They may be empty.
    holds
        NUMBERS, DATES, TEXT, METADATA or EMPTY.
    texts, stamps
        The spelling of its cells, unless the numbers say it all; and the dates that it holds.
    filled
        The share of the rows that hold anything.
    is_index
        True if the file declares that it labels the rows, so that it is no measurement.
    markers, notes
        The numbers that stand for a missing value, and remarks on its cells.
    """

    number: int
    label: str
    numbers: Floats
    name: str = ""
    unit: str = ""
    other_names: tuple[str, ...] = ()
    holds: str = NUMBERS
    texts: Texts | None = None
    stamps: Stamps | None = None
    filled: float = 1.0
    is_index: bool = False
    markers: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def values(self) -> Floats:
        """The numbers, with NaN in place of the markers."""
        return masked(self.numbers, list(self.markers))[:]

    @cached_property
    def head(self) -> Floats:
        """The first values that are present, on which the column is judged."""
        return np.ascontiguousarray(evidence.judged(self.values), float)

    @cached_property
    def trend(self) -> evidence.Trend:
        return evidence.trend(self.head)

    @cached_property
    def whole(self) -> bool:
        return is_whole(self.head)

    @cached_property
    def claim(self) -> names.Claim:
        return names.axis_claim(self.name, self.unit)

    def text(self, row: int) -> str:
        return f"{self.numbers[row]:.15g}" if self.texts is None else self.texts[row]

    def codes(self, stop: int | None = None) -> tuple[Integers, Integers]:
        """For each row before `stop`, the number of its text; and the first row of each text."""
        numbers = self.numbers[:stop]
        return in_order_of_appearance(
            numbers if self.texts is None else self.texts.codes(len(numbers))
        )


class Table(NamedTuple):
    """Columns of equal length.

    Attributes
    ----------
    is_upright
        Whether the signals are known to run down the columns.
    is_settled, axis
        Whether each column is known to be one series as it stands, and along which axis.
    has_names
        False for an array, whose columns could not say that one of them is an axis.
    interval
        The seconds between samples, if the file states them.
    doubt, notes
        A reason to leave all columns alone, and remarks that hold for each.
    """

    columns: list[Column]
    is_upright: bool = False
    is_settled: bool = False
    axis: Axis | None = None
    has_names: bool = True
    interval: float | None = None
    doubt: str = ""
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return len(self.columns[0].numbers)


class Uses(NamedTuple):
    """The columns that the wishes name."""

    chosen: set[Column]
    keys: set[Column]
    times: set[Column]
    uncertainty: set[Column]


def content(rows: int, *, numbers: int, dates: int = 0, words: int = 0) -> str:
    """What a column holds, given how many of its `rows` hold what."""
    if numbers > words + dates:
        sparse = numbers < SPARSE * rows and (words or numbers < SHORTEST)
        return METADATA if sparse else NUMBERS
    if dates > words:
        return DATES
    return TEXT if words else EMPTY


def with_markers(columns: list[Column], missing: tuple[str, ...]) -> list[Column]:
    """The columns, knowing which of their numbers stand for a missing value."""
    given, numeric = numbers_among(missing), [each for each in columns if each.holds == NUMBERS]
    found = find_shared_markers([masked(column.numbers, given) for column in numeric])
    marked = {
        column: replace(column, markers=(*given, *own), notes=column.notes + notes_on(own))
        for column, own in zip(numeric, found, strict=True)
        if given or own
    }
    return [marked.get(column, column) for column in columns]
