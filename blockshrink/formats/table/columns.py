"""Read what each field holds: numbers, dates or text."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blockshrink.arrays import Floats, Integers, is_whole
from blockshrink.formats.document import Reading, Signal
from blockshrink.formats.markers import with_shared_markers, without_markers
from blockshrink.formats.table import evidence, names
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.text import unquote

NUMBERS, DATES, TEXT, METADATA, EMPTY = "numbers", "dates or times", "text", "metadata", "empty"
SPARSE = 0.05
"""A column this empty, with words among its numbers, is metadata beside the data."""
STRAYS_SHOWN = 3
LONGEST_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Column:
    """A field, and what it `holds`. It may also be a row of the file.

    `numbers` has an entry for each row: the number as typed, or NaN. If it holds numbers, `signal`
    has them in the order of the file, with markers such as -9999 read as missing.
    """

    field: Field
    holds: str
    numbers: Floats
    signal: Signal | None = None

    @property
    def name(self) -> str:
        return self.field.name

    @cached_property
    def values(self) -> Floats:
        """One for each row; NaN where it is missing."""
        values = self.signal.samples[:] if self.signal else self.numbers
        lacking = len(self.numbers) - len(values)
        return np.append(values, np.full(lacking, np.nan)) if lacking else values

    @cached_property
    def head(self) -> Floats:
        """The first values that are present, on which the column is judged."""
        return np.ascontiguousarray(evidence.judged(self.values))

    @cached_property
    def trend(self) -> evidence.Trend:
        return evidence.trend(self.head)

    @cached_property
    def whole(self) -> bool:
        return is_whole(self.head)

    @cached_property
    def claim(self) -> names.Claim:
        return names.axis_claim(self.name, self.field.unit)


def read_columns(
    cells: Cells, fields: list[Field], reading: Reading, encoding: str
) -> list[Column]:
    contents = [_content(cells.kinds[field.index]) for field in fields]
    numeric = [field for field, holds in zip(fields, contents, strict=True) if holds == NUMBERS]
    found = with_shared_markers([_signal(cells, field, reading, encoding) for field in numeric])
    signals = dict(zip(numeric, found, strict=True))
    return [
        Column(field, holds, cells.values[field.index], signals.get(field))
        for field, holds in zip(fields, contents, strict=True)
    ]


def _content(kinds: Integers) -> str:
    kinds = np.ascontiguousarray(kinds)
    words, dates, numbers = (
        np.count_nonzero(kinds == kind) for kind in (Kind.TEXT, Kind.TIME, Kind.NUMBER)
    )
    if numbers > words + dates:
        sparse = numbers < SPARSE * len(kinds) and (words or numbers < evidence.SHORTEST)
        return METADATA if sparse else NUMBERS
    if dates > words:
        return DATES
    return TEXT if words else EMPTY


def _signal(cells: Cells, field: Field, reading: Reading, encoding: str) -> Signal:
    values, kinds = cells.values[field.index], cells.kinds[field.index]
    stray = (kinds == Kind.TEXT) | (kinds == Kind.TIME)
    unit = b""
    if cells.has_units:  # a number in another unit than its column's cannot be compared
        unit = cells.shapes_in(field.index)[0].unit
        other_unit = np.array([shape.unit not in (unit, b"") for shape in cells.shapes])
        stray |= other_unit[cells.shape_ids[field.index]]
        values = np.where(stray, np.nan, values)

    ends_early = 0 if kinds[-1] else int(np.argmax(kinds[::-1] > Kind.EMPTY))
    signal = Signal(
        name=field.label,
        column=field.number,
        samples=values[: len(values) - ends_early],
        unit=field.unit or unit.decode(encoding, "replace"),
        notes=_stray_notes(cells, field, stray, reading, encoding) if stray.any() else (),
    )
    missing = tuple(text.replace(cells.dialect.decimal.decode(), ".") for text in reading.missing)
    return without_markers(signal, missing)


def _stray_notes(
    cells: Cells, field: Field, stray: Integers, reading: Reading, encoding: str
) -> tuple[str, ...]:
    found = np.asarray(field.cells_at(np.flatnonzero(stray))).tolist()
    odd = [cell for cell in found if unquote(cells.text(cell), encoding) not in reading.missing]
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
