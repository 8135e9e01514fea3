"""A field is a run of cells that is read as one series: a column, a row, or wrapped lines."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.formats.table.cells import Index


class Heading(NamedTuple):
    """A header cell as it is written, the offset at which it ends, and what it tells."""

    raw: bytes
    stop: int
    tells: Literal["name", "unit", ""] = ""


@dataclass(frozen=True, eq=False)
class Field:
    """The cells `index`, in the order of the file.

    `number` counts from 1. `name` and `unit` are the file's own, and may be empty.
    """

    number: int
    index: Index
    name: str = ""
    unit: str = ""
    headings: tuple[Heading, ...] = ()
    layout: Literal["column", "row", "wrapped"] = "column"

    @property
    def label(self) -> str:
        """What the user sees it called."""
        if self.layout == "wrapped":
            return "values, read line by line"
        return self.name or f"{self.layout} {self.number}"

    def cells_at(self, rows: slice | Integers) -> Index:
        """The cells at some of its positions."""
        if not isinstance(self.index, slice):
            return np.asarray(self.index[rows])
        every = range(self.index.start, self.index.stop, self.index.step or 1)
        if isinstance(rows, slice):
            return slice(every[rows].start, every[rows].stop, every.step)
        return np.asarray(every.start + every.step * rows)
