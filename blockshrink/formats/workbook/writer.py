"""Put new numbers into a workbook's XML, and leave every other byte of its parts as it is."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.errors import DataError
from blockshrink.formats.archive import write_zip
from blockshrink.formats.document import Writing
from blockshrink.formats.table import Sheet, check_append
from blockshrink.formats.table.fields import Field
from blockshrink.formats.table.writer import FORMULA_STARTS, Edits, TableWriter, splice
from blockshrink.formats.workbook.parts import (
    COLUMNS,
    ERROR,
    NUMBER,
    Book,
    DeclaredTable,
    Formula,
    Worksheet,
    column_of,
    elements,
    letters_of,
)
from blockshrink.signals import Signal

TWIN = "\x1e"
"""Parts a cell from those that are appended to it. XML cannot hold this character."""
NUMERAL = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
RECALCULATED = (
    "formulas that may depend on the new values hold no result until a spreadsheet program "
    "opens the file"
)

Edit = tuple[int, int, str]
"""The bytes from a start to a stop, and the XML that they give way to."""


class Page(NamedTuple):
    """A `sheet`, the `table` that it makes as text, and the fields that formulas have `computed`.

    `prefix` stands before the names of its signals.
    """

    sheet: Worksheet
    table: Sheet
    prefix: str
    computed: set[Field]


class _PagesWriter:
    """Has the text of each page rewritten like that of any table."""

    def __init__(self, pages: list[Page], target: Path, writing: Writing) -> None:
        self._pages, self._target, self._writing = pages, target, writing
        self._page_of = {signal: page for page in pages for signal in page.table.fields}
        self._writers = {}
        for page in pages:
            check_append(page.table, writing)
            text, cells, fields, _ = page.table
            marked = replace(cells, dialect=cells.dialect._replace(delimiter=TWIN.encode()))
            self._writers[page.sheet] = TableWriter(text, marked, fields, target, writing)

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        self._writers[self._page_of[signal].sheet].put(signal, start, clean, errors)

    def _new_text(self, page: Page) -> str:
        return b"".join(self._writers[page.sheet].rewritten()).decode()


class CsvWriter(_PagesWriter):
    """Writes the sheets that have tables one below the other, with their dates and their text."""

    def finish(self) -> list[str]:
        with self._target.open("w", encoding="utf_8", newline="") as file:
            for page in self._pages:
                delimiter = "," if page.table.cells.dialect.decimal == b"." else ";"
                delimiter = "\t" if self._target.suffix.lower() == ".tsv" else delimiter
                lines = self._new_text(page).replace(TWIN, "\t").split("\n")[:-1]
                if page.prefix:
                    lines = [" ".join(page.sheet.name.split()), *lines, ""]
                rows = (map(_never_a_formula, line.split("\t")) if line else () for line in lines)
                csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
        return ["converted to CSV: only the sheets with tables, and the old results of formulas"]


def _never_a_formula(text: str) -> str:
    is_risky = text.lstrip().startswith(FORMULA_STARTS) and text.strip("- ")
    return "'" + text if is_risky and not NUMERAL.fullmatch(text.strip()) else text


class BookWriter(_PagesWriter):
    def __init__(self, book: Book, pages: list[Page], target: Path, writing: Writing) -> None:
        super().__init__(pages, target, writing)
        self._book, self._appends = book, writing.mode == "append"
        for signal in self._page_of:
            if not (signal.left_alone or self._appends) and self._is_computed(signal):
                raise DataError(
                    f"{signal.name!r} holds formulas, which are never overwritten. "
                    "Give --append, or write CSV"
                )

    def _is_computed(self, signal: Signal) -> bool:
        page = self._page_of[signal]
        return page.table.fields[signal] in page.computed

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        if not (signal.left_alone and self._is_computed(signal)):  # its heading stays true
            super().put(signal, start, clean, errors)

    def finish(self) -> list[str]:
        book, members, notes = self._book, dict(self._book.members), []
        changes = dict.fromkeys(book.sheets, NO_CHANGES)
        for page in self._pages:
            sheet, differences = page.sheet, _differences(page, self._new_text(page))
            if self._appends:
                changes[sheet] = _twins(sheet, differences, each=1 + self._writing.with_errors)
                continue
            is_computed = sheet.is_computed[differences.models]
            changes[sheet] = differences.among(~is_computed)
            if kept := np.count_nonzero(is_computed):
                notes.append(f"on {sheet.name}, formulas among the values were kept: {kept:,}")

        stale = _stale_columns(changes)
        for sheet, own in changes.items():
            edits = [*_without_results(sheet, stale[sheet])]
            if self._appends and len(own.keys):
                edits += _widened(sheet, own.keys)
            members[sheet.part] = _edited(sheet.xml, edits, *_cell_edits(sheet, own))
            for table in sheet.tables if self._writing.derivative else ():
                members[table.part] = _edited(members[table.part], _renamed(book, table, own))
        if any(stale.values()):
            members[book.main] = _edited(members[book.main], [_recalculation(members[book.main])])
            notes.append(RECALCULATED)
        write_zip(self._target, members)
        return notes


# --------------------------------------------------------------------------------------------------
# From the new text of a sheet to edits of its XML.


class _Changes(NamedTuple):
    """The cells at `keys` get new `texts`, and are stored and styled like the cells `models`."""

    keys: Integers
    texts: NDArray[np.object_]
    models: Integers

    def among(self, which: Mask | Integers) -> _Changes:
        return _Changes(self.keys[which], self.texts[which], self.models[which])


NO_CHANGES = _Changes(np.zeros(0, int), np.zeros(0, object), np.zeros(0, int))


def _differences(page: Page, new_text: str) -> _Changes:
    sheet = page.sheet
    cells = np.flatnonzero(sheet.is_filled)
    rows, columns = np.divmod(sheet.keys[cells], COLUMNS)
    new = np.array(new_text.replace("\n", "\t").split("\t"), object)[rows * sheet.width + columns]
    old = np.array(sheet.texts, object)[cells]
    return _Changes(sheet.keys[cells], new, cells).among(new != old)


def _twins(sheet: Worksheet, differences: _Changes, each: int) -> _Changes:
    """`each` new cell for an old one. They follow the last column, so that no reference shifts."""
    texts = [twin for text in differences.texts for twin in text.split(TWIN)[1 : 1 + each]]
    rows, columns = np.divmod(differences.keys, COLUMNS)
    sources, ranks = np.unique(columns, return_inverse=True)
    if sheet.width + each * len(sources) > COLUMNS:
        raise DataError(f"sheet {sheet.name} has no room for more columns. Drop --append")
    keys = np.add.outer(rows * COLUMNS + sheet.width + each * ranks, range(each))
    return _Changes(keys.ravel(), np.array(texts, object), differences.models.repeat(each))


def _cell_edits(sheet: Worksheet, changes: _Changes) -> Iterator[Edits]:
    """A number gives way to a number. Any other change writes a whole cell."""
    if not len(changes.keys):
        return
    x = _prefix(sheet.xml, sheet.starts[0])
    is_number = np.fromiter(map(bool, map(NUMERAL.fullmatch, changes.texts)), bool)
    is_number &= sheet.kinds[changes.models] == NUMBER
    values = np.empty(len(is_number), object)
    values[is_number] = [
        f"<{x}v>{text.replace(',', '.')}</{x}v>" for text in changes.texts[is_number].tolist()
    ]
    stays = is_number & (sheet.keys[changes.models] == changes.keys)
    cells = changes.models[stays]
    yield _edits(sheet.value_starts[cells], sheet.ends[cells], values[stays].tolist())

    keys, texts, models = changes.among(~stays)
    new, columns = [], (keys, texts, values[~stays], sheet.kinds[models], sheet.styles[models])
    for key, text, value, kind, style in zip(*(each.tolist() for each in columns), strict=True):
        attributes = f' s="{style}"' if style else ""
        if kind == ERROR or text == "nan":
            attributes += ' t="e"'
            value = f"<{x}v>{_escaped(text) if kind == ERROR else '#N/A'}</{x}v>"
        elif not value:
            attributes += ' t="inlineStr"'
            value = f'<{x}is><{x}t xml:space="preserve">{_escaped(_unguarded(text))}</{x}t></{x}is>'
        place = f"{letters_of(key % COLUMNS)}{key // COLUMNS + 1}"
        new.append(f'<{x}c r="{place}"{attributes}>{value}</{x}c>')
    # Each takes the place of the old cell, or else follows the cell before it in its row.
    old = sheet.keys.searchsorted(keys, "right") - 1
    stops = np.array([_stop(sheet.xml, end, f"{x}c") for end in sheet.ends[old].tolist()], int)
    yield _edits(np.where(sheet.keys[old] == keys, sheet.starts[old], stops), stops, new)


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps text from becoming a formula. Here its type does that."""
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text


def _widened(sheet: Worksheet, added: Integers) -> Iterator[Edit]:
    """Keep true what the sheet and its rows state about the columns that they use."""
    last = int(np.max(np.append(sheet.keys, added) % COLUMNS))
    for row in set((added // COLUMNS).tolist()) & sheet.spanned_rows.keys():
        yield _attribute(sheet.xml, sheet.spanned_rows[row], "spans", f"1:{last + 1}")
    if sheet.dimension:
        used = f"A1:{letters_of(last)}{sheet.keys[-1] // COLUMNS + 1}"
        yield _attribute(sheet.xml, sheet.dimension, "ref", used)


def _renamed(book: Book, table: DeclaredTable, changes: _Changes) -> Iterator[Edit]:
    """Excel takes a table for damaged unless it names its columns as its header cells do."""
    keys, texts, _ = changes.among(np.isin(changes.keys, list(table.columns)))
    if not len(keys):
        return
    xml = book.members[table.part]
    formulas = [each.text for each in (*elements(xml), *elements(book.members[book.main]))]
    formulas += [each.text for sheet in book.sheets for each in sheet.formulas]
    cited = set(re.findall(r"\[@?((?:'.|[^\[\]'])+)\]", " ".join(formulas).casefold()))
    for key, text in zip(keys.tolist(), texts, strict=True):
        name = table.columns[key].attributes.get("name", "")
        if re.sub(r"([\[\]#'@])", r"'\1", name.casefold()) in cited:  # as formulas escape these
            raise DataError(f"formulas refer to {name!r}, whose name would change. Give --append")
        yield _attribute(xml, table.columns[key].start, "name", _unguarded(text))


# --------------------------------------------------------------------------------------------------
# A formula's cell also holds its last result, which programs show without checking it. So that
# result is removed wherever a change may reach it, which is judged by whole columns.


_CELL = r"\$?([A-Z]{1,3})\$?\d+"
TOKEN = re.compile(
    r'"[^"]*"|#[A-Z/0]+[!?]?|(?:TRUE|FALSE)\b|(?!INDIRECT|OFFSET)[A-Za-z_][\w.]*\('
    r"|(?:('(?:[^']|'')+'|[\w.]+)!)?"
    rf"(?:{_CELL}(?::{_CELL})?|\$?([A-Z]{{1,3}}):\$?([A-Z]{{1,3}}))(?![\w.(])"
    r"|[\d.]+(?:E[-+]?\d+)?|([\w:\[]+)"
)
"""Groups: the sheet of a range, its columns as in `A1:B2` or in `A:B`, and any other reference."""
BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
"""What the schema puts before `calcPr`."""

Columns = int
"""Some columns of a sheet, as the bits of a number."""
Span = tuple[Worksheet, Columns]


def _stale_columns(changes: dict[Worksheet, _Changes]) -> dict[Worksheet, Columns]:
    """The columns whose formulas may read a changed cell, also by way of other formulas."""
    changed = {
        sheet: sum(1 << column for column in set((own.keys % COLUMNS).tolist()))
        for sheet, own in changes.items()
    }
    named = {sheet.name.casefold(): sheet for sheet in changes}
    sources: dict[Span, set[Span | None]] = defaultdict(set)
    for sheet in changes:
        for formula in sorted(sheet.formulas, key=lambda each: each.first):
            filled = _between(formula.first, formula.last)
            sources[sheet, filled].update(_sources(formula, sheet, named))
    in_use = [(sheet, _between(0, sheet.width - 1)) for sheet in changes]

    stale, is_spreading = dict.fromkeys(changes, 0), True
    while is_spreading:
        is_spreading = False
        for (sheet, filled), read in list(sources.items()):
            spans = chain(filter(None, read), in_use if None in read else ())
            if any((changed[other] | stale[other]) & columns for other, columns in spans):
                stale[sheet] |= filled
                del sources[sheet, filled]
                is_spreading = True
    return stale


def _sources(
    formula: Formula, own: Worksheet, named: dict[str, Worksheet]
) -> Iterator[Span | None]:
    """The columns that a formula reads. None stands for any reference but a plain range."""
    if not formula.text:  # a data table
        yield None
    for name, *letters, other in TOKEN.findall(formula.text):
        sheet = named.get(name.strip("'").replace("''", "'").casefold()) if name else own
        columns = [column_of(each) for each in letters if each]
        if other or not sheet or max(columns, default=0) >= COLUMNS:  # ZZZ1 is a name
            yield None
        elif columns:
            # A shared formula's references move along with each column that it fills.
            yield sheet, _between(min(columns), max(columns) + formula.last - formula.first)


def _between(first: int, last: int) -> Columns:
    return (1 << last + 1) - (1 << first)


def _without_results(sheet: Worksheet, stale: Columns) -> Iterator[Edit]:
    cells = np.column_stack((sheet.keys % COLUMNS, sheet.value_starts, sheet.ends))
    for column, start, stop in cells[sheet.is_computed].tolist():
        if stale >> column & 1:
            yield start, stop, ""


def _recalculation(xml: bytes) -> Edit:
    """Have Excel calculate when it opens the workbook, even if it is set to wait for a command."""
    found = {element.name: element for element in elements(xml)}
    if "calcPr" in found:
        return _attribute(xml, found["calcPr"].start, "fullCalcOnLoad", "1")
    last = [element for name, element in found.items() if name in BEFORE_CALCULATION][-1]
    x = _prefix(xml, last.start)
    stop = _stop(xml, last.end, x + last.name)
    return stop, stop, f'<{x}calcPr fullCalcOnLoad="1"/>'


# --------------------------------------------------------------------------------------------------
# Edits at the offsets that the parser has found.


def _edited(xml: bytes, edits: Iterable[Edit], *more: Edits) -> bytes:
    single = list(edits)
    starts, stops = np.array([edit[:2] for edit in single], int).reshape(-1, 2).T
    every = [_edits(starts, stops, [text for _, _, text in single]), *more]
    return splice(xml, 0, len(xml), every) if single or more else xml


def _edits(starts: Integers, stops: Integers, texts: list[str]) -> Edits:
    return Edits(starts, stops, "".join(texts).encode("ascii"), np.fromiter(map(len, texts), int))


def _escaped(text: str) -> str:
    """As XML in ASCII, which is right whichever encoding the part declares."""
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _attribute(xml: bytes, start: int, name: str, value: str) -> Edit:
    """Set an attribute in the start tag at `start`."""
    equals = r"""\s*=\s*(?:"[^"]*"|'[^']*')"""
    tag = rf"<[^\s/>]+(?:\s+(?!{name}\s*=)[^\s=/>]+{equals})*((?:\s+{name}{equals})?)"
    found = re.compile(tag.encode()).match(xml, start)
    assert found
    return *found.span(1), f' {name}="{_escaped(value)}"'


def _prefix(xml: bytes, start: int) -> str:
    """That of the tag at `start`, with its colon."""
    found = re.compile(rb"<([\w.-]+:)").match(xml, start)
    return found[1].decode() if found else ""


def _stop(xml: bytes, end: int, name: str) -> int:
    """The offset behind an element, given its `end`."""
    return xml.index(b">", end) + 1 if xml.startswith(f"</{name}".encode(), end) else end
