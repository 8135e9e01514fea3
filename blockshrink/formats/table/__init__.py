"""Text tables, as instruments and spreadsheets write them.

1. `dialect`: the encoding, the delimiter and the decimal mark.
2. `cells`: where each cell lies, and the number in it.
3. `regions`: which lines are the rows of which table.
4. `fields`: the cells of each column or long line, what it is called, and what it holds.

Roles then judges the columns, and `writer` splices new numbers into the old bytes. `live` does
all this for a table that is still being written.
"""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.table.cells import SPACES, Cells, Kind, split_cells
from blockshrink.formats.table.dialect import (
    DELIMITERS,
    HEAD,
    Text,
    decode,
    find_dialect,
    has_columns,
)
from blockshrink.formats.table.fields import (
    Field,
    column_fields,
    long_lines,
    notes_on_strays,
    quoted,
    read_column,
    records_wrap,
    row_field,
    wrapped_field,
)
from blockshrink.formats.table.regions import Region, find_regions, no_numbers, restore_empty_cells
from blockshrink.formats.table.writer import TableWriter
from blockshrink.roles import ALONG_LINES, Roles, find_roles
from blockshrink.roles.columns import NUMBERS, Table
from blockshrink.roles.names import seconds_in
from blockshrink.signals import Signal

MAX_BYTES = 2**31 - 2**20
"""Offsets are 32-bit integers."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise DataError("text tables are limited to 2 GiB. Split it, or save the data as NPY")
    sheet = read_sheet(path.read_bytes(), reading)

    def writer(target: Path, writing: Writing) -> TableWriter:
        check_append(sheet, writing)
        return TableWriter(sheet.text, sheet.cells, sheet.fields, target, writing, reading.jobs)

    return Document("csv", list(sheet.fields), writer, describe(sheet), text_columns=sheet.others)


def check_append(sheet: Sheet, writing: Writing) -> None:
    in_lines = (f.layout != "column" for s, f in sheet.fields.items() if not s.left_alone)
    if writing.mode == "append" and any(in_lines):
        raise DataError("its signals run along rows, and --append adds columns. Drop it")


# --------------------------------------------------------------------------------------------------
# From the bytes of a text to its signals, and the cells that each of them lies in.


WRAPPED_RECORDS = "records that run over several lines; save them one to a line"
MARKUP = {"JSON": (rb'\s*(\{\s*"|\[\s*[\[{])', b"]}"), "XML or GPX": (rb"\s*<[?!a-zA-Z]", b">")}
"""How nested formats begin and end. Their lines of numbers are no rows of one table."""
_STATEMENT = (
    r"(?i:sampl(?:e|ing)[ _]?(?:(?P<rate>rate|freq\w*)|interval|period))"
    r" *(?:[(\[](?P<before>[\w/]+)[)\]])?[\"' \t]*[:=,;\t ][\"'=,;\t ]*"
    r"(?P<number>\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)(?!,\d)[\"',;\t ]*(?P<after>[\w/]*)"
)
_RATE_UNIT = r"(?P<prefix>[kMG]?)(?i:hz|sa?/s|sps)|"
_PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9}


class Sheet(NamedTuple):
    """A text as it was understood.

    Attributes
    ----------
    fields
        Every column of numbers as one or more signals, each with the cells that it lies in.
    tables
        The fields of each table, and their roles.
    """

    text: Text
    cells: Cells
    fields: dict[Signal, Field]
    tables: list[tuple[list[Field], Roles]]

    @property
    def others(self) -> list[tuple[str, str]]:
        """The columns that hold no signal, with what they do hold."""
        return [each for _, roles in self.tables for each in roles.others]


class _Found(NamedTuple):
    """A `table` for Roles, its `fields`, and the `region` of lines that it was read down."""

    table: Table
    fields: list[Field]
    region: Region | None = None


class Unjudged(NamedTuple):
    """A text, and the tables that were `found` in it."""

    text: Text
    cells: Cells
    found: list[_Found]


@np.errstate(all="ignore")  # a garbled number may be huge or infinite
def read_sheet(data: bytes, reading: Reading) -> Sheet:
    text = decode(data, reading.encoding, reading.skip_rows)
    _refuse_markup(text)
    cells = split_cells(text.data, find_dialect(text, reading), text.start, jobs=reading.jobs)
    return judge([find_tables(text, cells, reading)], reading)[0]


@np.errstate(all="ignore")
def find_tables(text: Text, cells: Cells, reading: Reading) -> Unjudged:
    cells, found = _tables(cells, reading, text.encoding)
    if not any(column.holds == NUMBERS for each in found for column in each.table.columns):
        raise no_numbers()

    preamble = text.data[: min(int(cells.starts[found[0].fields[0].cell_at(0)]), HEAD)]
    interval = _stated_interval(preamble.decode(text.encoding, "replace"))
    found = [each._replace(table=each.table._replace(interval=interval)) for each in found]
    return Unjudged(text, cells, found)


def judge(texts: list[Unjudged], reading: Reading) -> list[Sheet]:
    """Find the roles in some texts, as in the tables of one file."""
    _, cells, found = texts[0]
    decimal = cells.dialect.decimal.decode()
    wishes = replace(reading, missing=tuple(m.replace(decimal, ".") for m in reading.missing))
    if reading.is_live and (cells.dialect.labelled or _is_one_bare_column(found[-1].fields)):
        # That is how sensors print, and lists seldom do.
        wishes = replace(wishes, in_order=range(1, len(found[-1].fields) + 1))
    judged = iter(find_roles([each.table for text in texts for each in text.found], wishes))
    return [_sheet(text, [next(judged) for _ in text.found], reading) for text in texts]


def _sheet(unjudged: Unjudged, judged: list[Roles], reading: Reading) -> Sheet:
    text, cells, found = unjudged
    sheet = Sheet(text, cells, fields={}, tables=[])
    for (_, fields, region), roles in zip(found, judged, strict=True):
        sheet.tables.append((fields, roles))
        for signal in roles.signals:
            if region and roles.across:
                field = row_field(region, signal.column, roles.across)
                is_text = cells.kinds[field.index] == Kind.TEXT
                notes = notes_on_strays(cells, field, is_text, text.encoding, reading.missing)
                sheet.fields[replace(signal, notes=notes + signal.notes)] = field
            else:
                sheet.fields[signal] = fields[signal.column - 1]
    return sheet


def describe(sheet: Sheet) -> str:
    """How the text was read, in a few words."""
    dialect = sheet.cells.dialect
    delimiter = DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter.decode()))
    parts = [f"table separated by {delimiter}" if has_columns(sheet.cells) else "table"]
    if dialect.decimal == b",":
        parts.append("decimal commas")
    if any(field.layout == "row" for field in sheet.fields.values()):
        parts.append("one signal per row")
    if keys := next((signal.group for signal in sheet.fields if signal.group), ()):
        parts.append("one signal per " + " and ".join(name for name, _ in keys))
    return ", ".join(parts)


def _refuse_markup(text: Text) -> None:
    if text.start == len(text.data):
        raise no_numbers()
    last = text.data[-HEAD:].rstrip()[-1:]
    for name, (opening, closings) in MARKUP.items():
        if re.compile(opening).match(text.data, text.start) and last in closings:
            raise DataError(f"it is {name}, and no table. Export the signal as CSV")


def _tables(cells: Cells, reading: Reading, encoding: str) -> tuple[Cells, list[_Found]]:
    """The text's tables, and its cells, to which finding them may add empty ones."""

    def table_of(fields: list[Field]) -> Table:
        return Table([read_column(cells, field, encoding, reading.missing) for field in fields])

    may_be_lines = reading.axis != 0 and not reading.is_live
    if may_be_lines and (lines := long_lines(cells, encoding, forced=bool(reading.axis))):
        return cells, [_Found(table_of(lines)._replace(is_upright=True), lines)]
    if cells.dialect.delimiter == SPACES:
        cells = restore_empty_cells(cells)

    found = []
    for region in find_regions(cells):
        fields, axis, doubt, is_wrapped = column_fields(region, encoding), None, "", False
        if not reading.is_upright:
            wrapped = None if reading.axis else wrapped_field(region, fields)
            if wrapped and reading.is_live:
                doubt = ALONG_LINES
            elif wrapped:
                fields, axis, is_wrapped = [wrapped[0]], wrapped[1], True
            elif records_wrap(region):
                doubt = WRAPPED_RECORDS
        notes = _notes_on_spoilt_rows(region, encoding)
        table = table_of(fields)._replace(
            is_settled=is_wrapped, axis=axis, doubt=doubt, notes=notes
        )
        found.append(_Found(table, fields, region))
    return cells, found


def _notes_on_spoilt_rows(region: Region, encoding: str) -> tuple[str, ...]:
    if not len(spoilt := region.spoilt_axis_cells()):
        return ()
    where = quoted(region.cells, spoilt.tolist(), encoding)
    return (f"rows with text in place of their axis were left as they are: {where}",)


def _is_one_bare_column(fields: list[Field]) -> bool:
    return len(fields) == 1 and not fields[0].name


def _stated_interval(preamble: str) -> float | None:
    """The seconds between samples, if all statements agree. A rate without a unit is in Hz."""
    if "sampl" not in preamble.lower():
        return None
    intervals = set()
    for found in re.finditer(_STATEMENT, preamble):
        number, unit = float(found["number"]), found["before"] or found["after"]
        if not found["rate"]:
            intervals.add(number * (seconds_in(unit) or 0))
        elif number and (hertz := re.fullmatch(_RATE_UNIT, unit)):
            intervals.add(1 / (number * _PREFIXES.get(hertz["prefix"], 1)))
    interval = intervals.pop() if len(intervals) == 1 else 0
    return interval if 0 < interval < np.inf else None
