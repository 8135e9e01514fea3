"""From the bytes of a text to its signals, and the cells that each of them lies in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Axis, Reading, Signal, matching
from blockshrink.formats.table import roles
from blockshrink.formats.table.aligned import restore_empty_cells
from blockshrink.formats.table.arrangement import Panel, arrange, plain_panel
from blockshrink.formats.table.cells import SPACES, Cells, split_cells
from blockshrink.formats.table.columns import EMPTY, Column, quoted, read_columns
from blockshrink.formats.table.dialect import DELIMITERS, find_dialect, has_columns
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.header import column_fields
from blockshrink.formats.table.keys import read_key
from blockshrink.formats.table.layout import Table, find_tables, no_numbers
from blockshrink.formats.table.rate import stated_interval, with_interval
from blockshrink.formats.table.rowwise import long_lines, matrix_rows
from blockshrink.formats.table.signals import Wishes, panel_signals
from blockshrink.formats.table.text import HEAD, Text, decode
from blockshrink.formats.table.wrapped import records_wrap, wrapped_field

SUMMARY_SHARE, LONGEST_SUMMARY = 0.1, 100
"""A table this much shorter than another, and this short, lists results such as its peaks."""
SUMMARY = "a short table beside the data"
WRAPPED_RECORDS = "records that run over several lines; save them one to a line"
ALONG_LINES = "values that run along the lines; --axis 0 reads down the columns anyway"
SHUFFLED = "rows out of their axis's order, which --live cannot sort"
BESIDE_A_MATRIX = "beside the matrix"


class Sheet(NamedTuple):
    """A text as it was understood.

    `fields` has every column of numbers as one or more signals, each with the cells it lies in.
    `others` names the remaining columns, with what they hold. `panels` shows how the rows were
    arranged, and `interval` is the seconds between samples if the preamble states them.
    """

    text: Text
    cells: Cells
    fields: dict[Signal, Field]
    others: list[tuple[str, str]]
    panels: list[Panel]
    interval: float | None


class _Block(NamedTuple):
    """The columns of one table. If it is `settled`, each is one series along `axis`.

    A `doubt` is a reason to leave them all alone, and the `notes` hold for each of them.
    """

    columns: list[Column]
    settled: bool = False
    axis: Axis | None = None
    beside: tuple[Field, ...] = ()
    doubt: str = ""
    notes: tuple[str, ...] = ()


@np.errstate(all="ignore")  # numbers near the limits of float64 are judged like any others
def read_sheet(data: bytes, reading: Reading) -> Sheet:
    if reading.axis not in (None, 0, 1, -1):
        raise DataError(f"a table has no axis {reading.axis}. Use 0 for columns, or 1 for rows")
    text = decode(data, reading.encoding, reading.skip_rows)
    if text.start == len(text.data):
        raise no_numbers()
    cells = split_cells(text.data, find_dialect(text, reading), text.start)
    cells, blocks = _blocks(cells, reading, text.encoding)

    columns = [column for block in blocks for column in block.columns]
    if not (numeric := [column for column in columns if column.signal]):
        raise no_numbers()
    keys = _named(columns, reading.by, "column")
    uncertainty = (reading.uncertainty,) if reading.uncertainty else ()
    wishes = Wishes(
        chosen=_named(numeric, reading.columns, "column of numbers"),
        uncertainty=_named(numeric, uncertainty, "column of numbers"),
        only_noise=reading.only_noise,
        is_live=reading.is_live,
    )
    if twice := keys & wishes.chosen or (keys | wishes.chosen) & wishes.uncertainty:
        raise DataError(f"two options name {twice.pop().field.label!r}. Give each its own column")

    longest = max(len(column.numbers) for column in columns)
    interval = _interval(text, cells, blocks[0])
    sheet = Sheet(text, cells, fields={}, others=[], panels=[], interval=interval)
    for block in blocks:
        doubt = block.doubt
        if len(block.columns[0].numbers) < min(SUMMARY_SHARE * longest, LONGEST_SUMMARY):
            doubt = SUMMARY
        for panel in _panels(cells, block, keys, wishes, text.encoding):
            panel = with_interval(panel, interval) if interval else panel
            is_shuffled = reading.is_live and panel.ruler and panel.ruler.shuffled
            for column, signal in panel_signals(cells, panel, wishes):
                if (doubt or (is_shuffled and not signal.left_alone)) and not wishes.chosen:
                    signal = replace(signal, left_alone=doubt or SHUFFLED)
                if block.notes:
                    signal = replace(signal, notes=signal.notes + block.notes)
                sheet.fields[signal] = column.field
            sheet.others.extend(_others(panel))
            sheet.panels.append(panel)
        sheet.others.extend((field.label, BESIDE_A_MATRIX) for field in block.beside)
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


def _blocks(cells: Cells, reading: Reading, encoding: str) -> tuple[Cells, list[_Block]]:
    """The text's tables, and its cells, to which finding them may add empty ones."""
    may_be_lines = reading.axis != 0 and not reading.is_live
    if may_be_lines and (rows := long_lines(cells, encoding, forced=bool(reading.axis))):
        return cells, [_Block(read_columns(cells, rows, reading, encoding))]
    if cells.dialect.delimiter == SPACES:
        cells = restore_empty_cells(cells)
    return cells, [
        _block(table, reading, encoding)._replace(notes=_spoilt_rows(table, encoding))
        for table in find_tables(cells)
    ]


def _spoilt_rows(table: Table, encoding: str) -> tuple[str, ...]:
    if not len(spoilt := table.spoilt_axis_cells()):
        return ()
    where = quoted(table.cells, spoilt.tolist(), encoding)
    return (f"rows with text in place of their axis were left as they are: {where}",)


def _block(table: Table, reading: Reading, encoding: str) -> _Block:
    """A table read down its columns, unless its rows are the signals or all run on as one."""

    def read(fields: list[Field]) -> list[Column]:
        return read_columns(table.cells, fields, reading, encoding)

    fields = column_fields(table, encoding)
    if reading.axis == 0 or reading.by or reading.uncertainty:
        return _Block(read(fields))
    if reading.is_live and (
        wrapped_field(table, fields) or matrix_rows(table, fields, encoding, forced=False)
    ):
        return _Block(read(fields), doubt=ALONG_LINES)
    if not reading.axis and (wrapped := wrapped_field(table, fields)):
        return _Block(read([wrapped[0]]), settled=True, axis=wrapped[1])
    if matrix := matrix_rows(table, fields, encoding, forced=bool(reading.axis)):
        return _Block(
            read(matrix.rows), settled=True, axis=matrix.axis, beside=tuple(matrix.beside)
        )
    return _Block(read(fields), doubt=WRAPPED_RECORDS if records_wrap(table) else "")


def _panels(
    cells: Cells, block: _Block, keys: set[Column], wishes: Wishes, encoding: str
) -> list[Panel]:
    if block.settled:
        return [plain_panel(block.columns, block.axis)]
    given = [read_key(cells, column, encoding) for column in block.columns if column in keys]
    return arrange(cells, block.columns, given, wishes.chosen | wishes.uncertainty, encoding)


def _named(columns: list[Column], wanted: tuple[str, ...], kind: str) -> set[Column]:
    """The columns with these names or numbers. `kind` says in an error what was looked for."""
    labels = [(column.field.number, column.field.label) for column in columns]
    return {columns[at] for key in wanted for at in matching(labels, key, kind)}


def _interval(text: Text, cells: Cells, first: _Block) -> float | None:
    cell = int(np.asarray(first.columns[0].field.cells_at(np.zeros(1, int)))[0])
    preamble = text.data[: min(int(cells.starts[cell]), HEAD)]
    return stated_interval(preamble.decode(text.encoding, "replace"))


def _others(panel: Panel) -> list[tuple[str, str]]:
    keys = {key.column for key in panel.keys}
    return [
        (column.field.label, roles.KEY if column in keys else column.holds)
        for column in panel.columns
        if not column.signal and (column.holds != EMPTY or column.name)
    ]
