"""A field is a run of cells that is read as one series: a column, a row, or wrapped lines."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Integers, Mask
from blockshrink.formats.table.cells import Cells, Index, text_codes
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.text import unquote
from blockshrink.formats.table.times import read_stamps
from blockshrink.roles.columns import DATES, NUMBERS, Column, content

STRAYS_SHOWN = 3
LONGEST_SHOWN = 20


class Heading(NamedTuple):
    """A header cell as it is written, the offset at which it ends, and what it tells."""

    raw: bytes
    stop: int
    tells: Literal["name", "unit", ""] = ""


@dataclass(frozen=True, eq=False)
class Field:
    """The cells `index`, in the order of the file.

    `number` counts from 1. `name` and `unit` are the file's own, and may be empty. So may
    the `other_names` from further lines of the header, and the `tag` that stands before each
    number, such as `ax:`.
    """

    number: int
    index: Index
    name: str = ""
    unit: str = ""
    headings: tuple[Heading, ...] = ()
    layout: Literal["column", "row", "wrapped"] = "column"
    other_names: tuple[str, ...] = ()
    tag: bytes = b""

    @property
    def label(self) -> str:
        """What the user sees it called."""
        if self.layout == "wrapped":
            return "values, read line by line"
        return self.name or f"{self.layout} {self.number}"

    def cell_at(self, row: int) -> int:
        if isinstance(self.index, slice):
            return int(self.index.start + (self.index.step or 1) * row)
        return int(self.index[row])

    def cells_at(self, rows: slice | Integers) -> Index:
        """The cells at some of its positions."""
        if not isinstance(self.index, slice):
            return np.asarray(self.index[rows])
        every = range(self.index.start, self.index.stop, self.index.step or 1)
        if isinstance(rows, slice):
            return slice(every[rows].start, every[rows].stop, every.step)
        return np.asarray(every.start + every.step * rows)


@dataclass(frozen=True)
class _Texts:
    cells: Cells
    field: Field
    encoding: str

    def __getitem__(self, row: int) -> str:
        return unquote(self.cells.text(self.field.cell_at(row)), self.encoding)

    def codes(self, stop: int) -> Integers:
        return text_codes(self.cells, self.field.cells_at(slice(stop)))


def read_column(cells: Cells, field: Field, encoding: str, missing: tuple[str, ...] = ()) -> Column:
    """What the field holds, for Roles to judge. The words `missing` are no cause for a note."""
    kinds, numbers = np.ascontiguousarray(cells.kinds[field.index]), cells.values[field.index]
    words, dates, count = (
        int(np.count_nonzero(kinds == kind)) for kind in (Kind.TEXT, Kind.TIME, Kind.NUMBER)
    )
    holds = content(len(kinds), numbers=count, dates=dates, words=words)
    unit = b""
    notes: tuple[str, ...] = ()
    if holds == NUMBERS and (words or dates or cells.has_units or field.tag):
        stray = (kinds == Kind.TEXT) | (kinds == Kind.TIME)
        if cells.has_units or field.tag:
            unit = cells.shapes_in(field.index)[0].unit
            is_foreign = np.array([shape.is_foreign_to(field.tag, unit) for shape in cells.shapes])
            stray |= is_foreign[cells.shape_ids[field.index]]
            numbers = np.where(stray, np.nan, numbers)
        notes = notes_on_strays(cells, field, stray, encoding, missing)
    return Column(
        number=field.number,
        label=field.label,
        numbers=numbers,
        name=field.name,
        unit=field.unit or unit.decode(encoding, "replace"),
        other_names=field.other_names,
        holds=holds,
        texts=_Texts(cells, field, encoding),
        stamps=read_stamps(cells, field.index)[0] if holds == DATES else None,
        filled=(words + dates + count) / len(kinds),
        notes=notes,
    )


def notes_on_strays(
    cells: Cells, field: Field, stray: Mask, encoding: str, missing: tuple[str, ...]
) -> tuple[str, ...]:
    found = np.asarray(field.cells_at(np.flatnonzero(stray))).tolist()
    odd = [cell for cell in found if unquote(cells.text(cell), encoding) not in missing]
    if not odd:
        return ()
    return (f"text among the numbers was left as it is: {quoted(cells, odd, encoding)}",)


def quoted(cells: Cells, some: list[int], encoding: str) -> str:
    """The first few of some cells with their lines, for a note."""
    shown = ", ".join(
        f"{unquote(cells.text(cell), encoding)[:LONGEST_SHOWN]!r} on line {cells.line_number(cell)}"
        for cell in some[:STRAYS_SHOWN]
    )
    return shown + (f" and {len(some) - STRAYS_SHOWN:,} more" if len(some) > STRAYS_SHOWN else "")
