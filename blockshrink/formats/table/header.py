"""The names and units above a table."""

import re
from dataclasses import dataclass

from blockshrink.formats.table.cells import SPACES
from blockshrink.formats.table.layout import Table, filled_above, line_text
from blockshrink.formats.table.shapes import Kind

UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmck]?(s|V|A|m|g|Hz|Pa|W|N|T|K)(/\w+.?)?|%|°.?|deg\w*|dB\w*|a\.u\."
    r"|(?i:volts?|amps?|sec|sec(ond|und|unde)e?[sn]?|hh:mm.*|counts)"
)
DECORATION = re.compile(rb"[-=_*+~#|\s\0,;]*")
LINES_TRIED = 4


@dataclass(frozen=True)
class Header:
    """One name and unit for each position, perhaps empty, and the lines that they stand on."""

    names: list[str]
    units: list[str]
    lines: list[int]


def find_header(table: Table, encoding: str) -> Header:
    """The nearest line that names the columns, or the one above it if this one gives units."""
    cells, line = table.cells, int(table.rows[0])
    found: list[tuple[int, list[str]]] = []
    for _ in range(LINES_TRIED):
        if (line := filled_above(cells, line)) < 0 or len(found) == 2:
            break
        if DECORATION.fullmatch(b"".join(line_text(cells, line))):
            continue
        if labels := _labels(table, line, encoding):
            found.append((line, labels))
        elif found:
            break

    blank = [""] * table.width
    if not found:
        return Header(blank, blank, [])
    if len(found) == 2:
        (unit_line, units), (name_line, names) = found
        share = sum(bool(UNIT.fullmatch(units[at])) for at in table.dense) / len(table.dense)
        worded = Kind.NUMBER not in cells.kinds[cells.line(name_line)]
        if share > 0.5 or (share == 0.5 and worded):
            return Header(names, [unit.strip("()[] ") for unit in units], [name_line, unit_line])
    return Header(found[0][1], blank, [found[0][0]])


def _labels(table: Table, line: int, encoding: str) -> list[str]:
    """The line's text by position, if it has some for most of the columns."""
    parts = line_text(table.cells, line)
    if table.cells.dialect.delimiter == SPACES:
        whole = b"".join(parts).strip().lstrip(b"#%").strip()
        splits = (
            [part for part in parts if part.strip(b" \t#%")],
            re.split(rb"\s{2,}|\t", whole),
            re.split(rb"\s+(?![(\[])", whole),
        )
        parts = next((split for split in splits if len(split) == table.width), [])
    labels = [unquote(part.decode(encoding, "replace")) for part in parts[: table.width]]
    labels += [""] * (table.width - len(labels))
    if labels[0][1:].strip():
        labels[0] = labels[0].removeprefix("#").strip()
    named = sum(bool(labels[at]) for at in table.dense)
    return labels if len(parts) > table.dense[-1] and 2 * named >= len(table.dense) else []


def unquote(text: str) -> str:
    text = text.strip(" \t\r\0\ufeff")
    for quote in "\"'":
        if len(text) >= 2 and text[0] == text[-1] == quote:
            text = text[1:-1].replace(quote * 2, quote).strip()
    return text
