"""XLSX and XLSM workbooks. Each sheet is read and rewritten as the text table that it would make.

1. `parts`: the cells in each sheet's XML.
2. Here they are laid out as text, in which `formats.table` finds the signals and spells new values.
3. `writer` puts the cells that differ in that text back into the XML.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.archive import check_unpacked_size
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.table import Sheet, Unjudged, find_tables, judge
from blockshrink.formats.table.cells import MANY_CELLS, Dialect, Kind, split_cells
from blockshrink.formats.table.dialect import Text, decode, find_dialect
from blockshrink.formats.workbook.parts import COLUMNS, TEXT, Worksheet, read_book
from blockshrink.formats.workbook.writer import BookWriter, CsvWriter, Page
from blockshrink.noise.model import SHORTEST
from blockshrink.text_layout import some_of

FORMULAS = "formulas"
LEAST_FILLED = 0.01
"""A large sheet that is emptier than this would cost far more to read than its size suggests."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    book = read_book(path)
    check_unpacked_size(sum(sum(map(len, sheet.texts)) for sheet in book.sheets))
    found, unread = {}, []
    for sheet in book.sheets:
        try:
            if tables := _tables(sheet, reading, free_cells=MANY_CELLS // len(book.sheets)):
                found[sheet] = tables
        except DataError as error:
            unread.append((f"sheet {sheet.name}", str(error)))
    if not found:
        faults = (f"in {name}, {fault}" for name, fault in unread)
        raise DataError(next(faults, "it has no rows of numbers. Check that it holds the data"))

    pages = [
        _page(sheet, table, f"{sheet.name}!" if len(found) > 1 else "", reading)
        for sheet, table in zip(found, _judged(found, reading), strict=True)
    ]

    def writer(target: Path, writing: Writing) -> Writer:
        suffix, own = target.suffix.lower(), ".xlsm" if book.has_macros else ".xlsx"
        if suffix in (".xlsx", ".xlsm") and suffix not in (own, path.suffix.lower()):
            raise DataError(f"Excel would not open it as {suffix}. End the output's name in {own}")
        return BookWriter(book, pages, target, writing)

    others = [(page.prefix + name, held) for page in pages for name, held in page.table.others]
    return Document(
        "xlsx",
        [signal for page in pages for signal in page.table.fields],
        writer,
        f"workbook, with tables on {some_of(sheet.name for sheet in found)}",
        text_columns=others + unread,
        text_writer=partial(CsvWriter, pages),
    )


def _tables(sheet: Worksheet, reading: Reading, free_cells: int) -> Unjudged | None:
    """The tables in a text that has a line for each row, and `sheet.width` cells in each line."""
    filled = np.flatnonzero(sheet.is_filled)
    rows, columns = np.divmod(sheet.keys[filled], COLUMNS)
    if not len(filled) or (height := int(rows[-1]) + 1) <= reading.skip_rows:
        return None
    if height * sheet.width > max(free_cells, len(filled) / LEAST_FILLED):
        raise DataError(
            "nearly all of its cells are empty. Delete the stray ones far from the data"
        )

    decimal = reading.decimal or _decimal_mark(compress(sheet.texts, sheet.kinds == TEXT))
    sheet.spell_decimals(decimal)
    grid = np.full((height, sheet.width), "", object)
    grid[rows, columns] = np.array(sheet.texts, object)[filled]
    data = "".join(f"{line}\n" for line in map("\t".join, grid.tolist())).encode()

    text = decode(data, "utf_8", reading.skip_rows)
    dialect = Dialect(b"\t", decimal.encode(), b"\n", labelled=False)
    # A quote in a sheet is a character like any other, and must not join cells.
    cells = replace(split_cells(data.replace(b'"', b"'"), dialect, text.start), data=data)
    try:
        return find_tables(text, cells, reading)
    except DataError:  # a sheet of notes beside those with the data is no fault
        return None


def _decimal_mark(texts: Iterable[str]) -> str:
    """That of the numbers which are stored as text. The others have none of their own."""
    numerals = list(filter(re.compile(r"[-+ ]*\d[\d.,]*([eE][-+]?\d+)? *").fullmatch, texts))
    if sum("," in numeral for numeral in numerals) < SHORTEST:
        return "."
    text = Text("\n".join(numerals).encode(), "utf_8", None, b"\n", start=0)
    return find_dialect(text, Reading(delimiter="\t")).decimal.decode()


def _judged(found: dict[Worksheet, Unjudged], reading: Reading) -> list[Sheet]:
    """Each sheet is judged by itself, unless options name columns, which only some need have."""
    if not (reading.columns or reading.by or reading.times or reading.uncertainty):
        return [judge([each], reading)[0] for each in found.values()]
    for sheet, each in found.items():
        for columns in (table.columns for table, _, _ in each.found):
            for at, column in enumerate(columns):
                if (label := f"{sheet.name}!{column.label}") in reading.columns:
                    columns[at] = replace(column, label=label)
    return judge([*found.values()], reading)


def _page(sheet: Worksheet, table: Sheet, prefix: str, reading: Reading) -> Page:
    """With its signals named after the sheet, and those that formulas compute left alone."""
    rows, columns = np.divmod(sheet.keys[sheet.is_computed], COLUMNS)
    places = (rows - reading.skip_rows) * sheet.width + columns
    is_number = table.cells.kinds == Kind.NUMBER
    is_computed = np.zeros(len(is_number), bool)
    is_computed[places[(places >= 0) & (places < len(is_number))]] = True
    computed = {
        field
        for field in set(table.fields.values())
        if 2 * is_computed[field.index].sum() > is_number[field.index].sum()
    }
    fields = {}
    for signal, field in table.fields.items():
        name = prefix + signal.name.removeprefix(f"{sheet.name}!")
        reason = FORMULAS if field in computed and not reading.columns else ""
        fields[replace(signal, name=name, left_alone=signal.left_alone or reason)] = field
    return Page(sheet, table._replace(fields=fields), prefix, computed)
