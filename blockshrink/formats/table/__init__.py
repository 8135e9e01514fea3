"""Text tables, as instruments and spreadsheets write them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Signal, Writing, choose
from blockshrink.formats.table.aligned import restore_empty_cells
from blockshrink.formats.table.cells import SPACES, Cells, split_cells
from blockshrink.formats.table.columns import row_series, table_series, to_signals
from blockshrink.formats.table.dialect import DELIMITERS, find_dialect
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.layout import find_tables, no_numbers
from blockshrink.formats.table.text import load_text
from blockshrink.formats.table.writer import TableWriter


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    text = load_text(path, reading.encoding, reading.skip_rows)
    if text.start == len(text.data):
        raise no_numbers()
    if reading.axis not in (None, 0, 1, -1):
        raise DataError(f"a table has no axis {reading.axis}. Use 0 for columns, or 1 for rows")
    dialect = find_dialect(text.data, text.start, text.newline, reading)
    cells = split_cells(text.data, dialect, text.start)

    rows = [] if reading.axis == 0 else row_series(cells, text.encoding, forced=bool(reading.axis))
    groups = [rows]
    if not rows:
        cells = restore_empty_cells(cells) if dialect.delimiter == SPACES else cells
        groups = [
            table_series(table, text.encoding, forced=reading.axis == 0)
            for table in find_tables(cells)
        ]

    found: dict[Signal, Field] = {}
    others: list[tuple[str, str]] = []
    for series in groups:
        signals, skipped = to_signals(cells, series, reading, text.encoding)
        found |= signals
        others += skipped
    if not found:
        raise no_numbers()
    columns = list(found)
    columns = choose(_without_summaries(columns) if groups[1:] else columns, reading.columns)
    places = dict(zip(columns, found.values(), strict=True))

    def writer(target: Path, writing: Writing) -> TableWriter:
        mode = writing.mode
        if groups[0][0].layout != "column" and mode == "append":
            raise DataError("its signals run along rows, and --append adds columns. Drop it")
        return TableWriter(text, cells, places, target, writing)

    return Document("csv", columns, writer, _describe(cells, bool(rows)), text_columns=others)


def _without_summaries(columns: list[Signal]) -> list[Signal]:
    """A few rows beside a long trace are results, such as a list of its peaks."""
    few = min(max(len(column.samples) for column in columns) / 10, 100)
    reason = "a short table beside the data"
    return [replace(c, left_alone=reason) if len(c.samples) < few else c for c in columns]


def _describe(cells: Cells, in_rows: bool) -> str:
    delimiter = cells.dialect.delimiter
    separated = DELIMITERS.get(delimiter, repr(delimiter.decode()))
    parts = [f"table separated by {separated}" if np.diff(cells.lines).mean() > 1.5 else "table"]
    parts += ["decimal commas"] * (cells.dialect.decimal == b",")
    return ", ".join(parts + ["one signal per row"] * in_rows)
