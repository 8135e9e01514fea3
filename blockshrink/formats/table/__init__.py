"""Text tables, as instruments and spreadsheets write them."""

from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Mode, Reading, Signal, choose
from blockshrink.formats.table.aligned import restore_empty_cells
from blockshrink.formats.table.cells import SPACES, Cells, split_cells
from blockshrink.formats.table.columns import Series, row_series, table_series, to_signals
from blockshrink.formats.table.dialect import DELIMITERS, find_dialect
from blockshrink.formats.table.header import Header, find_header
from blockshrink.formats.table.layout import Table, find_tables, line_text, no_numbers
from blockshrink.formats.table.text import load_text
from blockshrink.formats.table.writer import Place, TableWriter


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    text = load_text(path, reading.encoding, reading.skip_rows)
    if text.start == len(text.data):
        raise no_numbers()
    if reading.axis not in (None, 0, 1, -1):
        raise DataError(f"a table has no axis {reading.axis}. Use 0 for columns, or 1 for rows")
    dialect = find_dialect(text.data, text.start, text.newline, reading)
    cells = split_cells(text.data, dialect, text.start)

    rows = [] if reading.axis == 0 else row_series(cells, text.encoding, forced=bool(reading.axis))
    groups: list[tuple[list[Series], list[int]]] = [(rows, [])]
    if not rows:
        cells = restore_empty_cells(cells) if dialect.delimiter == SPACES else cells
        tables = [(table, find_header(table, text.encoding)) for table in find_tables(cells)]
        groups = [(table_series(*each), _header_lines(*each)) for each in tables]

    found: list[tuple[Signal, Place]] = []
    others: list[tuple[str, str]] = []
    for series, lines in groups:
        signals, skipped = to_signals(cells, series, reading, text.encoding)
        found += [(signal, _place(cells, each, lines)) for signal, each in signals.items()]
        others += skipped
    if not found:
        raise no_numbers()
    columns = choose([signal for signal, _ in found], reading.columns)
    places = {column: place for column, (_, place) in zip(columns, found, strict=True)}

    def writer(target: Path, mode: Mode) -> TableWriter:
        if rows and mode == "append":
            raise DataError("its signals are rows, and --append adds columns. Drop it, and use -o")
        return TableWriter(cells, places, text.recoded, target, mode)

    return Document("csv", columns, writer, _describe(cells, bool(rows)), text_columns=others)


def _header_lines(table: Table, header: Header) -> list[int]:
    """The header's lines and their repeats among the rows, where they have a cell per column."""
    cells, rows = table.cells, table.rows
    lines = header.lines
    if cells.dialect.delimiter == SPACES:
        lines = [line for line in lines if len(cells.line(line)) == table.width]
    texts = [line_text(cells, line) for line in lines]
    gaps = (range(rows[at] + 1, rows[at + 1]) for at in np.flatnonzero(np.diff(rows) > 1))
    return lines + [line for gap in gaps for line in gap if line_text(cells, line) in texts]


def _place(cells: Cells, series: Series, header_lines: list[int]) -> Place:
    lines = map(cells.line, header_lines)
    return Place(series.index, [line[series.number - 1] for line in lines])


def _describe(cells: Cells, in_rows: bool) -> str:
    delimiter = cells.dialect.delimiter
    separated = DELIMITERS.get(delimiter, repr(delimiter.decode()))
    parts = [f"table separated by {separated}" if np.diff(cells.lines).mean() > 1.5 else "table"]
    parts += ["decimal commas"] * (cells.dialect.decimal == b",")
    return ", ".join(parts + ["one signal per row"] * in_rows)
