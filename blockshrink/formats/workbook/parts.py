"""The XML parts of a workbook (ECMA-376): what each cell holds, and which bytes it lies in."""

from __future__ import annotations

import posixpath
import re
from array import array
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string import digits
from typing import NamedTuple, NoReturn
from urllib.parse import unquote
from xml.parsers import expat
from zipfile import BadZipFile, ZipInfo

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, positions_by_key
from blockshrink.errors import DataError
from blockshrink.formats.archive import Members, read_zip
from blockshrink.formats.table.cells import MAX_CELL
from blockshrink.roles.dates import DAY

COLUMNS = 2**14
"""As many as a sheet can have. A cell's key is its row times this plus its column, both from 0."""
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How an XLS file begins, and also the envelope of an encrypted XLSX file."""
SAVE_AGAIN = "Open it in a spreadsheet program, and save it as XLSX"


class Book(NamedTuple):
    """The archive's `members`, the `main` one that lists the `sheets`, and the file's kind."""

    members: Members
    main: ZipInfo
    sheets: list[Worksheet]
    has_macros: bool


class DeclaredTable(NamedTuple):
    """The `part` that declares it, and the element for each column by its header cell's key."""

    part: ZipInfo
    columns: dict[int, Element]


def read_book(path: Path) -> Book:
    _refuse_compound_file(path)
    try:
        return _book(read_zip(path))
    except DataError:
        raise
    except (BadZipFile, expat.ExpatError, LookupError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DataError(
            f"it is a damaged spreadsheet or archive ({cause}). "
            "Copy it again, or have a spreadsheet program repair it"
        ) from error


def _refuse_compound_file(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(COMPOUND_FILE)) != COMPOUND_FILE:
            return
        file.seek(0)
        # The names of its streams lie within sectors, and so within these blocks.
        blocks = iter(lambda: file.read(2**20), b"")
        if any("EncryptedPackage".encode("utf-16-le") in block for block in blocks):
            raise DataError("it is an encrypted workbook. Save a copy without the password")
    raise DataError(f"it is a legacy XLS workbook, or another old Office file. {SAVE_AGAIN}")


def _book(members: Members) -> Book:
    named = {member.filename.replace("\\", "/").lower(): member for member in members}

    def related(source: str, kind: str) -> dict[str, ZipInfo]:
        """The parts of one kind that a part refers to, by their ids."""
        folder, name = posixpath.split(source.replace("\\", "/").lower())
        listing = named.get(posixpath.join(folder, "_rels", f"{name}.rels"))
        found = {}
        for link in _attributes(members[listing], "Relationship") if listing else ():
            if link["Type"].endswith(f"/{kind}") and link.get("TargetMode") != "External":
                target = posixpath.join("/", folder, unquote(link["Target"]).lower())
                found[link["Id"]] = named[posixpath.normpath(target).lstrip("/")]
        return found

    def content(kind: str) -> bytes:
        return next((members[part] for part in related(main.filename, kind).values()), b"<none/>")

    mains = [*related("", "officeDocument").values()]
    if not mains or not re.search(r"(?i)^xl\b.*\.xml$|workbook\.xml$", mains[0].filename):
        raise DataError(
            "it is a ZIP archive, such as ODS or XLSB, but no XLSX workbook. "
            "Save the data as XLSX, CSV or NPY"
        )
    main = mains[0]
    settings = _attributes(members[main], "workbookPr")
    is_1904 = any(each.get("date1904") in ("1", "true") for each in settings)
    strings, dates = _shared_strings(content("sharedStrings")), _date_styles(content("styles"))
    parts, sheets = related(main.filename, "worksheet"), []
    if len(set(parts.values())) < len(parts):
        raise ValueError("two sheets share a part")
    for entry in _attributes(members[main], "sheet"):
        link = next((value for name, value in entry.items() if name.endswith(":id")), "")
        if part := parts.pop(link, None):  # the others hold a chart or a dialog, and no cells
            tables = [
                _table(each, members[each]) for each in related(part.filename, "table").values()
            ]
            sheets.append(Worksheet(entry["name"], part, members[part], tables, strings))
            sheets[-1].spell_dates(dates, is_1904)
    has_macros = b".macroEnabled.main" in members[named["[content_types].xml"]]
    return Book(members, main, sheets, has_macros)


def _table(part: ZipInfo, xml: bytes) -> DeclaredTable:
    *inner, table = elements(xml)
    top, left, _, _ = range_of(table.attributes["ref"])
    has_header = table.attributes.get("headerRowCount") != "0"
    columns = (each for each in inner if each.name == "tableColumn" and has_header)
    return DeclaredTable(part, dict(enumerate(columns, top * COLUMNS + left)))


def _shared_strings(xml: bytes) -> list[str]:
    strings, runs = [], []
    for element in elements(xml):
        if element.name == "t" and element.parent != "rPh":  # which only says how to pronounce it
            runs.append(element.text)
        elif element.name == "si":
            strings.append(_on_one_line("".join(runs)))
            runs.clear()
    return strings


def _on_one_line(text: str) -> str:
    """Text that fits into one cell of a table separated by tabs."""
    return re.sub(r"[\t\r\n]+", " ", text[: MAX_CELL // 4])


# --------------------------------------------------------------------------------------------------
# The cells of one sheet.


NUMBER, TEXT, ERROR = range(3)
"""How a cell is stored. A date counts as text, since that is how it is read."""
DIGITS = 15
"""Further digits are not the user's: Excel stores 0.07 as 7.0000000000000007E-2."""
PLAIN = digits + ".-"
"""A short number of these characters, with no zero at its end, is spelled as it is shown."""

_Computed = tuple[int, str, str | None, str | None]
"""The index of a cell, and its formula's text, type and range."""


class Formula(NamedTuple):
    """Its `text`, and the `first` and the `last` of the columns that it fills."""

    text: str
    first: int
    last: int


class Worksheet:
    """A sheet, with an entry in `texts` and in each array for each cell of its `xml`.

    Attributes
    ----------
    tables
        The ranges of it that are declared to be tables.
    texts
        The cells as they would be saved in a CSV file.
    keys, kinds, styles
        Where each cell stands, how it is stored, and the number of its format.
    starts, value_starts, ends
        The offsets of its start tag, of its value and of its end tag.
    is_computed
        Whether a formula fills it.
    spanned_rows, dimension
        The offsets of the tags that state which columns each row uses, and the whole sheet.
    width
        The columns up to the last that holds anything, or that is part of a merged cell.
    """

    def __init__(
        self, name: str, part: ZipInfo, xml: bytes, tables: list[DeclaredTable], strings: list[str]
    ) -> None:
        self.name, self.part, self.xml, self.tables = name, part, xml, tables
        self.texts: list[str] = []
        self.formulas: set[Formula] = set()
        self.spanned_rows: dict[int, int] = {}
        self.dimension = self.width = 0
        figures, formulas = self._parse(strings)
        self.keys, self.kinds, self.styles, self.starts, self.value_starts, self.ends = figures
        if np.any(np.diff(self.keys, prepend=-1) <= 0):
            raise ValueError(f"the cells of {name!r} are out of order")
        self.is_filled: Mask = np.fromiter(map(bool, self.texts), bool, len(self.texts))
        self.is_computed: Mask = np.zeros(len(self.keys), bool)
        for formula in formulas:
            self._add_formula(*formula)
        used = self.keys[self.is_filled | self.is_computed] % COLUMNS
        self.width = max(self.width, int(used.max(initial=-1)) + 1)

    def _parse(self, strings: list[str]) -> tuple[Integers, list[_Computed]]:
        """Six figures for each cell, and the formulas. This takes half the time of `elements`."""
        pieces: list[str] = []
        parser, figures, texts, formulas = _parser(self.xml, pieces), array("q"), self.texts, []
        cell: dict[str, str] = {}
        formula: dict[str, str] = {}
        row = column = start = -1
        value, value_start, is_numbered, is_phonetic = "", 0, True, False

        def on_start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal cell, formula, row, column, start, value, value_start, is_numbered, is_phonetic
            pieces.clear()
            if (name := _local(tag)) == "c":
                cell, start, value, value_start = attributes, parser.CurrentByteIndex, "", 0
                reference, is_phonetic = attributes.get("r"), False
                column = column_of(reference.rstrip(digits)) if reference else column + 1
                if not is_numbered and reference:
                    row = place_of(reference)[0]
            elif name == "v" or name == "is":
                value_start = value_start or parser.CurrentByteIndex
            elif name == "row":
                is_numbered = "r" in attributes
                row, column = int(attributes["r"]) - 1 if is_numbered else row + 1, -1
                if "spans" in attributes:
                    self.spanned_rows[row] = parser.CurrentByteIndex
            elif name == "f":
                formula = attributes
            elif name == "rPh":
                is_phonetic = True
            elif name == "dimension":
                self.dimension = parser.CurrentByteIndex
            elif name == "mergeCell":  # one that takes up whole rows leaves no room to avoid it
                self.width = max(self.width, (range_of(attributes["ref"])[3] + 1) % COLUMNS)

        def on_end(tag: str) -> None:
            nonlocal value, start
            if (name := _local(tag)) == "v" or (name == "t" and not is_phonetic):
                value += "".join(pieces)
            elif name == "c":
                kind, stored_as = NUMBER, cell.get("t", "n")
                is_plain = 0 < len(value) <= DIGITS and not value.strip(PLAIN) and value[-1] != "0"
                if stored_as != "n" or not is_plain:
                    kind, value = _spelled(stored_as, value, strings)
                texts.append(value)
                key, end = row * COLUMNS + column, parser.CurrentByteIndex
                figures.fromlist(
                    [key, kind, int(cell.get("s") or 0), start, value_start or end, end]
                )
                start = -1
            elif name == "f" and start >= 0:  # sparklines and rules have formulas too
                formulas.append((len(texts), "".join(pieces), formula.get("t"), formula.get("ref")))

        parser.StartElementHandler, parser.EndElementHandler = on_start, on_end
        parser.Parse(self.xml, True)
        return np.frombuffer(figures, np.int64).reshape(-1, 6).T, formulas

    def _add_formula(self, cell: int, text: str, kind: str | None, filled: str | None) -> None:
        self.is_computed[cell] = True
        first = last = int(self.keys[cell]) % COLUMNS
        if filled:
            top, first, bottom, last = range_of(filled)
            if kind != "shared":  # the other cells of an array look like plain numbers
                rows = slice(*self.keys.searchsorted([top * COLUMNS, (bottom + 1) * COLUMNS]))
                columns = self.keys[rows] % COLUMNS
                self.is_computed[rows] |= (columns >= first) & (columns <= last)
        if text or kind != "shared":  # the first cell of a shared formula speaks for all
            self.formulas.add(Formula(text, first, last))

    def spell_decimals(self, mark: str) -> None:
        for cell in np.flatnonzero(self.kinds == NUMBER).tolist() if mark != "." else ():
            self.texts[cell] = self.texts[cell].replace(".", mark)

    def spell_dates(self, dates: dict[int, bool], is_1904: bool) -> None:
        """Spell the numbers in the styles `dates`, each of which says whether it shows a day."""
        cells = np.flatnonzero((self.kinds == NUMBER) & np.isin(self.styles, list(dates)))
        serials = np.array([float(self.texts[cell]) for cell in cells.tolist()])
        is_date = (serials >= 0) & (serials < LAST_SERIAL)
        cells, serials = cells[is_date], serials[is_date]
        self.kinds[cells] = TEXT
        for some in positions_by_key(self.keys[cells] % COLUMNS) if len(cells) else ():
            has_day = np.isin(self.styles[cells[some]], [at for at in dates if dates[at]])
            has_day |= serials[some] > LONGEST_DURATION
            for alike, spell_day in ((some[has_day], True), (some[~has_day], False)):
                texts = _moments(serials[alike], is_1904) if spell_day else _clocks(serials[alike])
                for cell, text in zip(cells[alike].tolist(), texts, strict=True):
                    self.texts[cell] = text


def _spelled(stored_as: str, value: str, strings: list[str]) -> tuple[int, str]:
    """The kind and the text of a cell."""
    if not value or value.isspace():
        return TEXT, ""
    if stored_as == "n":
        try:
            return NUMBER, value if value.isdigit() else f"{float(value):.{DIGITS}g}"
        except ValueError:  # some programs write text without saying so
            return TEXT, _on_one_line(value)
    if stored_as == "s":
        return TEXT, strings[int(value)]
    if stored_as == "b":
        return TEXT, "TRUE" if value in ("1", "true") else "FALSE"
    return ERROR if stored_as == "e" else TEXT, _on_one_line(value)


def place_of(reference: str) -> tuple[int, int]:
    """The row and the column of a cell such as `B7`, from 0."""
    letters = reference.rstrip(digits)
    return int(reference[len(letters) :]) - 1, column_of(letters)


def range_of(reference: str) -> tuple[int, int, int, int]:
    """The top row, left column, bottom row and right column of a range such as `B7:C9`."""
    corners = reference.replace("$", "").split(":")
    return *place_of(corners[0]), *place_of(corners[-1])


@cache
def column_of(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters[:9]!r} is no column")
    return sum((int(each, 36) - 9) * 26**at for at, each in enumerate(letters[::-1])) - 1


@cache
def letters_of(column: int) -> str:
    return (letters_of(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


# --------------------------------------------------------------------------------------------------
# A date is a serial number of days, and only its format says so.


BUILT_IN_FORMATS = dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59)], "d")
BUILT_IN_FORMATS |= dict.fromkeys([*range(18, 22), 32, 33, 45, 46, 47], "h")
"""Formats that need no definition, each by a code that shows as much: a day, or only a time."""
LITERALS = r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]'
"""Words, padding, colours and conditions in a format. `[h]` is a count of hours."""
LAST_SERIAL = 2_958_466
"""The end of the year 9999."""
LONGEST_DURATION = 10_000
"""More days than this are a date, even under a format that shows only the time."""
FALSE_LEAP_DAY = 60
"""The 1900 system counts a 29 February 1900."""


def _date_styles(xml: bytes) -> dict[int, bool]:
    """The numbers of the styles that show a date or a time, and whether each shows a day."""
    codes, formats = dict(BUILT_IN_FORMATS), []
    for name, parent, attributes, *_ in elements(xml):
        if parent == "numFmts":
            code = attributes.get("formatCode", "").lower()
            codes[int(attributes["numFmtId"])] = re.sub(LITERALS + "|standard", "", code)
        elif name == "xf" and parent == "cellXfs":
            formats.append(int(attributes.get("numFmtId", 0)))
    return {
        style: bool(letters & set("yd") or letters == {"m"})
        for style, number in enumerate(formats)
        if (letters := set(codes.get(number, "")) & set("ymdhs"))
    }


def _moments(serials: Floats, is_1904: bool) -> list[str]:
    days = serials if is_1904 else serials + (serials < FALSE_LEAP_DAY)
    epoch = np.datetime64("1904-01-01" if is_1904 else "1899-12-30")
    moments = epoch + np.rint(days * DAY * 1000).astype("m8[ms]")
    coarser = (moments.astype(f"M8[{unit}]") for unit in ("D", "s", "ms"))
    shortest = next(each for each in coarser if np.array_equal(each, moments))
    return [text.replace("T", " ") for text in np.datetime_as_string(shortest).tolist()]


def _clocks(serials: Floats) -> list[str]:
    """Times of day, or durations whose hours run on past 24."""
    minutes, milliseconds = np.divmod(np.rint(serials * DAY * 1000), 60_000)
    form = "%02d:%02d:%06.3f" if np.any(milliseconds % 1000) else "%02d:%02d:%02d"
    fields = np.column_stack((*np.divmod(minutes, 60), milliseconds / 1000))
    return [form % tuple(each) for each in fields.tolist()]


# --------------------------------------------------------------------------------------------------
# XML with its offsets. Parts are edited in place, since writing a tree back would rename the
# prefixes that Excel refers to in attributes.


BYTES_AT_ONCE = 2**17


class Element(NamedTuple):
    """Names are without their prefix. `text` is that of an element without children.

    `start` is the offset of its start tag, and `end` that of its end tag or else of what follows.
    """

    name: str
    parent: str
    attributes: dict[str, str]
    start: int
    end: int
    text: str


def elements(xml: bytes) -> Iterator[Element]:
    """The elements in the order in which they end."""
    opened: list[tuple[str, dict[str, str], int]] = [("", {}, 0)]
    ended: list[Element] = []
    pieces: list[str] = []

    def on_start(tag: str, attributes: dict[str, str]) -> None:
        opened.append((_local(tag), attributes, parser.CurrentByteIndex))
        pieces.clear()

    def on_end(_: str) -> None:
        (name, attributes, start), end = opened.pop(), parser.CurrentByteIndex
        ended.append(Element(name, opened[-1][0], attributes, start, end, "".join(pieces)))
        pieces.clear()

    parser = _parser(xml, pieces)
    parser.StartElementHandler, parser.EndElementHandler = on_start, on_end
    for first in range(0, len(xml) + 1, BYTES_AT_ONCE):
        parser.Parse(xml[first : first + BYTES_AT_ONCE], first + BYTES_AT_ONCE > len(xml))
        yield from ended
        ended.clear()


def _parser(xml: bytes, pieces: list[str]) -> expat.XMLParserType:
    """One that adds all text to `pieces`, and never expands or fetches an entity."""

    def refuse_doctype(*_: object) -> NoReturn:
        raise DataError(f"its XML declares a DTD, whose entities are not read. {SAVE_AGAIN}")

    if b"\0" in xml[:4]:
        raise DataError(f"its XML is not in UTF-8. {SAVE_AGAIN}")
    parser = expat.ParserCreate()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = pieces.append, refuse_doctype
    return parser


@cache
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


def _attributes(xml: bytes, name: str) -> list[dict[str, str]]:
    return [element.attributes for element in elements(xml) if element.name == name]
