"""The names and units above a table."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.formats.table.aligned import column_borders
from blockshrink.formats.table.cells import SPACES
from blockshrink.formats.table.fields import Field, Heading
from blockshrink.formats.table.layout import Region
from blockshrink.formats.table.shapes import LABEL, Kind
from blockshrink.formats.table.text import unquote
from blockshrink.roles.names import NUMERIC, UNIT, axis_claim

DECORATION = re.compile(rb"[-=_*+~#|\s\0,;]*")
COMMENT_MARK = rb"\s*([#%!]+|~\w+)\s"
SPACED_LABELS = (rb'"[^"]*"|\S+', rb"\S+(?: \S+)*", rb"\S+(?:\s+[(\[]\S*)*")
"""A label among spaces is a word, or words up to a wider gap, or a word with its unit."""
LINES_TRIED = 4
LINES_BESIDE_KEYS = 24
"""Where the first column only says what each line is, the header may be much longer."""
LEAST_LABELLED = 1 / 3
"""A line that labels a smaller share of the columns is a title."""
CLEARLY = 0.15
"""A higher line must look this much more like names than a lower one."""
WORTH_OF_A_NUMBER, WORTH_OF_AN_AXIS = 1 / 4, 1 / 2
"""In judging a line of names, where a line of distinct words is worth 1."""
NO_HEADING = Heading(b"", stop=-1)


class _Line(NamedTuple):
    """A line of the header, with a heading and its text for each position of the table."""

    number: int
    headings: list[Heading]
    texts: list[str]

    def telling(self, what: Literal["name", "unit"]) -> "_Line":
        return self._replace(headings=[each._replace(tells=what) for each in self.headings])


def column_fields(region: Region, encoding: str) -> list[Field]:
    """The table's columns, named by the line above them that looks most like names."""
    lines = list(_header_lines(region, encoding))
    names = units = [""] * region.width
    others: list[list[str]] = []
    headings: list[list[Heading]] = []
    if lines:
        dense = region.dense.tolist()
        named, with_units = name_and_unit_lines(
            [[line.texts[at] for at in dense] for line in lines]
        )
        names, others = lines[named].texts, [line.texts for line in lines[:named]]
        lines = [*lines[:named], lines[named].telling("name")]
        if with_units is not None:
            units = [text.strip("()[] ") for text in lines[with_units].texts]
            lines[with_units] = lines[with_units].telling("unit")
        headings = [line.headings for line in lines] + _repeats(region, lines)
    tags = [_tag(region, at) for at in range(region.width)]
    return [
        Field(
            number=at + 1,
            index=region.column(at),
            name=tags[at].strip(b" :=").decode() or names[at],
            unit=units[at],
            headings=tuple(line[at] for line in headings if line[at].stop >= 0),
            other_names=tuple(line[at] for line in others),
            tag=tags[at],
        )
        for at in range(region.width)
    ]


def name_and_unit_lines(lines: list[list[str]]) -> tuple[int, int | None]:
    """Which of a header's lines, counted upwards, holds the names, and which any units."""
    scores = [_like_names(line) for line in lines]
    named = next(k for k, score in enumerate(scores) if score >= max(scores) - CLEARLY)
    counts = [sum(bool(UNIT.fullmatch(text)) for text in line) for line in lines[:named]]
    return named, max(range(named), key=lambda k: (counts[k], k)) if any(counts) else None


def _tag(region: Region, position: int) -> bytes:
    """What stands before each number, such as `ax:`."""
    cells = region.cells
    if not cells.dialect.labelled:
        return b""
    index = cells.column(region.rows, position)
    if not len(index := index[cells.kinds[index] == Kind.NUMBER]):
        index = cells.column(region.rows, position)
    found = re.match(rb"\s*(%b)" % LABEL, cells.text(index[len(index) // 2]))
    return found[1].rstrip() if found else b""


def _header_lines(region: Region, encoding: str) -> Iterator[_Line]:
    """The lines that label the columns, from the nearest upwards."""
    cells, line = region.cells, int(region.rows[0])
    beside_keys = cells.kinds[cells.lines[line]] == Kind.EMPTY
    found = passed_other_text = False
    for tried in range(LINES_BESIDE_KEYS if beside_keys else LINES_TRIED):
        if (line := cells.filled_above(line)) < 0 or (tried >= LINES_TRIED and not found):
            return
        if DECORATION.fullmatch(b"".join(cells.texts(line))):
            continue
        headings = _headings(region, line)
        texts = [unquote(heading.raw, encoding) for heading in headings]
        texts = [text.lstrip("# ") or text for text in texts]
        labels = [texts[at] for at in region.dense.tolist()] if texts else []
        # A sparse line is a title, unless it stands between two lines of the header.
        if not any(labels) or not (found or beside_keys or _is_full(labels)):
            if found:
                return
            passed_other_text = True
            continue
        # A line with numbers may be a header, a garbled first row, or a setting that ends the
        # preamble.
        has_numbers = not beside_keys and any(map(NUMERIC.fullmatch, labels))
        if has_numbers and not tried and _is_garbled_row(region, line, labels[0]):
            continue
        if not (has_numbers and (passed_other_text or _is_setting(labels, found))):
            yield _Line(line, headings, texts)
        if has_numbers:
            return
        found = True


def _is_garbled_row(region: Region, line: int, first_label: str) -> bool:
    """Whether a line has a spoilt first number, and numbers for the others."""
    index = region.cells.column(np.array(line), region.dense)
    first, *others = region.cells.kinds[index].tolist()
    is_spoilt = re.search(r"\d[.,\uff0e]\d", first_label)  # digits and points may be full-width
    return bool(first == Kind.TEXT and is_spoilt and set(others) == {Kind.NUMBER})


def _is_full(labels: list[str]) -> bool:
    return sum(map(bool, labels)) >= LEAST_LABELLED * len(labels)


def _is_setting(labels: list[str], above_header: bool) -> bool:
    """Whether a line with numbers is a word and its value, or one value for every column."""
    if labels[0].endswith((":", "=")):
        return True
    is_pair = len(labels) == 2 and labels[0][:1].isalpha()
    return (is_pair and not above_header and not axis_claim(labels[0])) or len(set(labels)) == 1


def _like_names(texts: list[str]) -> float:
    """The share of distinct words that are no units, with a bonus for the name of an axis."""
    if not _is_full(texts):
        return 0
    numbers = set(filter(NUMERIC.fullmatch, texts))
    words = {text for text in texts if text and not UNIT.fullmatch(text)} - numbers
    share = (len(words) + WORTH_OF_A_NUMBER * len(numbers)) / len(texts)
    return share + WORTH_OF_AN_AXIS if len(texts) > 1 and any(map(axis_claim, words)) else share


def _headings(region: Region, line: int) -> list[Heading]:
    """The line's headings by position; none if they do not match the columns."""
    cells = region.cells
    stops = cells.stops(np.array(cells.line(line))).tolist()
    found = [Heading(*each) for each in zip(cells.texts(line), stops, strict=True)]
    filled = [heading for heading in found if heading.raw.strip()]
    splits = [filled]
    if cells.dialect.delimiter == SPACES:
        start = int(cells.starts[cells.lines[line]])
        if mark := re.compile(COMMENT_MARK).match(cells.data, start, stops[-1]):
            start = mark.end()
        matches = (
            re.compile(form).finditer(cells.data, start, stops[-1]) for form in SPACED_LABELS
        )
        splits = [[Heading(match[0], match.end()) for match in each] for each in matches]
        splits.append(_placed_units(region, line, splits[0]))
    elif len(found) > region.dense[-1] and not len(found) > len(filled) == region.width:
        return (found + [NO_HEADING] * region.width)[: region.width]

    # R gives its row names no label, and a matrix may have no corner.
    first_row = cells.texts(int(region.rows[0]))
    has_row_names = b'"' in first_row[0] and b'"' not in first_row[-1]
    if has_row_names or (len(filled) > 1 and Kind.TEXT not in cells.kinds[cells.line(line)]):
        splits.append([NO_HEADING, *splits[0]])
    return next((split for split in splits if len(split) == region.width), [])


def _placed_units(region: Region, line: int, words: list[Heading]) -> list[Heading]:
    """Units in brackets above only some aligned columns, each at the position that it is above."""
    cells = region.cells
    if not all(word.raw[:1] in b"([" and word.raw[-1:] in b")]" for word in words):
        return []
    full = region.rows[cells.counts[region.rows] == region.width]
    if not len(full) or (borders := column_borders(cells, full)) is None:
        return []
    start = cells.starts[cells.lines[line]]
    positions = np.searchsorted(borders, [word.stop - len(word.raw) / 2 - start for word in words])
    placed = dict(zip(positions.tolist(), words, strict=True))
    return [placed.get(at, NO_HEADING) for at in range(region.width) if len(placed) == len(words)]


def _repeats(region: Region, header: list[_Line]) -> list[list[Heading]]:
    """The same headings again, wherever a line of the header recurs among the rows."""
    if region.regular:
        return []
    cells, rows = region.cells, region.rows
    known = {tuple(cells.texts(line.number)): line for line in header}
    between = np.zeros(len(cells.counts), bool)
    between[rows[0] : rows[-1]] = True
    between[rows] = False
    found = []
    for number in np.flatnonzero(between & (cells.line_kinds > Kind.EMPTY)).tolist():
        if line := known.get(tuple(cells.texts(number))):
            here, there = cells.starts[cells.lines[[number, line.number]]].tolist()
            moved = (
                h._replace(stop=h.stop + here - there) if h.stop >= 0 else h for h in line.headings
            )
            found.append(list(moved))
    return found
