"""The names and units above a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blockshrink.formats.table.cells import SPACES
from blockshrink.formats.table.layout import Table
from blockshrink.formats.table.roles import names_axis

UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckh]?(s|V|A|m|g|Hz|Pa|W|N|T|K)(/\w+.?.?)?|%|°.?|dB\w*|a\.u\.|\d+[a-z]"
    r"|(?i:deg ?\w*|volts?|amps?|sec|sec(ond|und|unde)e?[sn]?|hh:mm.*|counts)"
)
NUMERIC = re.compile(r"[-+]?\d[\d.,:/eE+ -]*")
DECORATION = re.compile(rb"[-=_*+~#|\s\0,;]*")
ALIGNED_LABELS = (rb'"[^"]*"|\S+', rb"\S+(?: \S+)*", rb"\S+(?:\s+[(\[]\S*)*")
"""A label among spaces is a word, or words up to a wider gap, or a word with its unit."""
LINES_TRIED = 4
LINES_BESIDE_KEYS = 24
"""Where the first column only says what each line is, the header may be much longer."""
CLEARLY = 0.15
"""A higher line must look this much more like names than a lower one."""


class Label(NamedTuple):
    """A header cell as it is written, and the offset at which it ends."""

    raw: bytes = b""
    stop: int = -1

    def moved(self, distance: int) -> "Label":
        return self if self.stop < 0 else Label(self.raw, self.stop + distance)


class Header(NamedTuple):
    """A name and a unit for each position, perhaps empty, and its labels, the name's first."""

    names: list[str]
    units: list[str]
    labels: list[list[Label]]


def find_header(table: Table, encoding: str) -> Header:
    """Of the lines of labels above the rows, the one that looks most like names."""
    rows = list(_label_rows(table, encoding))
    if not rows:
        return Header([""] * table.width, [""] * table.width, [[]] * table.width)
    texts = [_texts(labels, encoding) for _, labels in rows]
    scores = [_like_names([words[at] for at in table.dense]) for words in texts]
    named = int(np.argmax(np.array(scores) >= max(scores) - CLEARLY))
    counts = [sum(bool(UNIT.fullmatch(words[at])) for at in table.dense) for words in texts[:named]]
    units = texts[named - 1 - int(np.argmax(counts[::-1]))] if any(counts) else [""] * table.width
    lines = [labels for _, labels in rows[named::-1]] + _repeats(table, rows[: named + 1])
    by_position = [
        [label for label in each if label.stop >= 0] for each in zip(*lines, strict=True)
    ]
    return Header(texts[named], [unit.strip("()[] ") for unit in units], by_position)


def _label_rows(table: Table, encoding: str) -> Iterator[tuple[int, list[Label]]]:
    """Lines that label the columns, from the nearest upwards."""
    cells, line, found, strayed = table.cells, int(table.rows[0]), False, False
    keyed = not cells.kinds[cells.lines[line]]
    for tried in range(LINES_BESIDE_KEYS if keyed else LINES_TRIED):
        if (line := cells.filled_above(line)) < 0 or (tried >= LINES_TRIED and not found):
            return
        if DECORATION.fullmatch(b"".join(cells.texts(line))):
            continue
        labels = _labels(table, line)
        texts = _texts([labels[at] for at in table.dense], encoding) if labels else []
        if not any(texts) or (not keyed and 3 * sum(map(bool, texts)) < len(texts)):
            if found:
                return
            strayed = True
            continue
        # A word beside a number may be a setting, and so the end of the preamble.
        setting = not keyed and any(map(NUMERIC.fullmatch, texts))
        pair = len(texts) == 2 and texts[0][:1].isalpha() and not (found or names_axis(texts[0]))
        if not (setting and (strayed or pair or len(set(texts)) == 1)):
            yield line, labels
        if setting:
            return
        found = True


def _like_names(texts: list[str]) -> float:
    """The share of distinct words that are no units, with a bonus for the name of an axis."""
    figures = set(filter(NUMERIC.fullmatch, texts))
    words = {text for text in texts if text and not UNIT.fullmatch(text)} - figures
    return (len(words) + len(figures) / 4) / len(texts) + any(map(names_axis, words)) / 2


def _labels(table: Table, line: int) -> list[Label]:
    """The line's labels by position; none if they do not match the columns."""
    cells = table.cells
    found = [Label(cells.text(cell), int(cells.stops(cell))) for cell in cells.line(line)]
    filled = [label for label in found if label.raw.strip()]
    splits = [filled]
    if cells.dialect.delimiter == SPACES:
        start, stop = int(cells.starts[cells.lines[line]]), found[-1].stop
        if mark := re.compile(rb"\s*([#%]+|~\w+)\s").match(cells.data, start, stop):
            start = mark.end()
        matches = (re.compile(each).finditer(cells.data, start, stop) for each in ALIGNED_LABELS)
        splits = [[Label(match[0], match.end()) for match in each] for each in matches]
    elif len(found) > table.dense[-1] and not (len(found) > len(filled) == table.width):
        return (found + [Label()] * table.width)[: table.width]
    first_row = cells.texts(int(table.rows[0]))
    if b'"' in first_row[0] and b'"' not in first_row[-1]:  # R gives its row names no label
        splits.append([Label(), *splits[0]])
    return next((split for split in splits if len(split) == table.width), [])


def _texts(labels: list[Label], encoding: str) -> list[str]:
    texts = (unquote(label.raw.decode(encoding, "replace")) for label in labels)
    return [text.lstrip("# ") or text for text in texts]


def _repeats(table: Table, rows: list[tuple[int, list[Label]]]) -> list[list[Label]]:
    """The same labels again, wherever a line of the header recurs among the rows."""
    cells, lines = table.cells, table.rows
    known = {tuple(cells.texts(line)): (line, labels) for line, labels in rows}
    found = []
    for at in np.flatnonzero(np.diff(lines) > 1):
        for line in range(lines[at] + 1, lines[at + 1]):
            if original := known.get(tuple(cells.texts(line))):
                here, there = cells.starts[cells.lines[[line, original[0]]]].tolist()
                found.append([label.moved(here - there) for label in original[1]])
    return found


def unquote(text: str) -> str:
    text = text.strip(" \t\r\0\ufeff")
    for quote in "\"'":
        if len(text) >= 2 and text[0] == text[-1] == quote:
            text = text[1:-1].replace(quote * 2, quote).strip()
    return text
