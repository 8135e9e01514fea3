"""A field is a run of cells that is read as one series: a column, a row, or wrapped lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, median, positions_by_key
from blockshrink.formats.table.cells import (
    CHUNK,
    LABEL,
    MONTHS,
    PADDING,
    SPACES,
    TIME,
    Cells,
    Index,
    Kind,
    byte_rows,
    place_values,
    text_codes,
)
from blockshrink.formats.table.dialect import unquote
from blockshrink.formats.table.regions import Region, column_borders
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.arrangement import JUMP
from blockshrink.roles.columns import DATES, NUMBERS, Column, content
from blockshrink.roles.dates import DAY, HOUR, MINUTE, Stamps, days_since_1970
from blockshrink.roles.evidence import MOSTLY, is_monotone, ratio, roughness, runs_on
from blockshrink.roles.measurements import describes_scatter
from blockshrink.roles.names import NUMERIC, UNIT, axis_claim
from blockshrink.signals import Axis

STRAYS_SHOWN = 3
LONGEST_SHOWN = 20


class Heading(NamedTuple):
    """A header cell as it is written, the offset at which it ends, and what it tells."""

    raw: bytes
    stop: int
    tells: Literal["name", "unit", ""] = ""


@dataclass(frozen=True, eq=False)
class Field:
    """The cells `index`, in the order of the file.

    `number` counts from 1. `name` and `unit` are the file's own, and may be empty. So may
    the `other_names` from further lines of the header, and the `tag` that stands before each
    number, such as `ax:`.
    """

    number: int
    index: Index
    name: str = ""
    unit: str = ""
    headings: tuple[Heading, ...] = ()
    layout: Literal["column", "row", "wrapped"] = "column"
    other_names: tuple[str, ...] = ()
    tag: bytes = b""

    @property
    def label(self) -> str:
        """What the user sees it called."""
        if self.layout == "wrapped":
            return "values, read line by line"
        return self.name or f"{self.layout} {self.number}"

    def cell_at(self, row: int) -> int:
        if isinstance(self.index, slice):
            return int(self.index.start + (self.index.step or 1) * row)
        return int(self.index[row])

    def cells_at(self, rows: slice | Integers) -> Index:
        """The cells at some of its positions."""
        if not isinstance(self.index, slice):
            return np.asarray(self.index[rows])
        every = range(self.index.start, self.index.stop, self.index.step or 1)
        if isinstance(rows, slice):
            return slice(every[rows].start, every[rows].stop, every.step)
        return np.asarray(every.start + every.step * rows)


@dataclass(frozen=True)
class _Texts:
    cells: Cells
    field: Field
    encoding: str

    def __getitem__(self, row: int) -> str:
        return unquote(self.cells.text(self.field.cell_at(row)), self.encoding)

    def codes(self, stop: int) -> Integers:
        return text_codes(self.cells, self.field.cells_at(slice(stop)))


def read_column(cells: Cells, field: Field, encoding: str, missing: tuple[str, ...] = ()) -> Column:
    """What the field holds, for Roles to judge. The words `missing` are no cause for a note."""
    kinds, numbers = np.ascontiguousarray(cells.kinds[field.index]), cells.values[field.index]
    words, dates, count = (
        int(np.count_nonzero(kinds == kind)) for kind in (Kind.TEXT, Kind.TIME, Kind.NUMBER)
    )
    holds = content(len(kinds), numbers=count, dates=dates, words=words)
    unit = b""
    notes: tuple[str, ...] = ()
    if holds == NUMBERS and (words or dates or cells.has_units or field.tag):
        stray = (kinds == Kind.TEXT) | (kinds == Kind.TIME)
        if cells.has_units or field.tag:
            unit = cells.shapes_in(field.index)[0].unit
            is_foreign = np.array([shape.is_foreign_to(field.tag, unit) for shape in cells.shapes])
            stray |= is_foreign[cells.shape_ids[field.index]]
            numbers = np.where(stray, np.nan, numbers)
        notes = notes_on_strays(cells, field, stray, encoding, missing)
    return Column(
        number=field.number,
        label=field.label,
        numbers=numbers,
        name=field.name,
        unit=field.unit or unit.decode(encoding, "replace"),
        other_names=field.other_names,
        holds=holds,
        texts=_Texts(cells, field, encoding),
        stamps=read_stamps(cells, field.index)[0] if holds == DATES else None,
        filled=(words + dates + count) / len(kinds),
        notes=notes,
    )


def notes_on_strays(
    cells: Cells, field: Field, stray: Mask, encoding: str, missing: tuple[str, ...]
) -> tuple[str, ...]:
    found = np.asarray(field.cells_at(np.flatnonzero(stray))).tolist()
    odd = [cell for cell in found if unquote(cells.text(cell), encoding) not in missing]
    if not odd:
        return ()
    return (f"text among the numbers was left as it is: {quoted(cells, odd, encoding)}",)


def quoted(cells: Cells, some: list[int], encoding: str) -> str:
    """The first few of some cells with their lines, for a note."""
    shown = ", ".join(
        f"{unquote(cells.text(cell), encoding)[:LONGEST_SHOWN]!r} on line {cells.line_number(cell)}"
        for cell in some[:STRAYS_SHOWN]
    )
    return shown + (f" and {len(some) - STRAYS_SHOWN:,} more" if len(some) > STRAYS_SHOWN else "")


# --------------------------------------------------------------------------------------------------
# The names and units above a table.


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

    def telling(self, what: Literal["name", "unit"]) -> _Line:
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
        if (line := cells.filled_above(line)) < region.first or (
            tried >= LINES_TRIED and not found
        ):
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


# --------------------------------------------------------------------------------------------------
# Signals that run along the lines: a few long lines, or the rows of a matrix.


LONG = 1 / 4
"""A long line has at least this share of the numbers of the longest."""


def long_lines(cells: Cells, encoding: str, *, forced: bool) -> list[Field]:
    """A field for each line of numbers, if a few long lines are all that there is."""
    least = 2 if forced else SHORTEST
    if cells.counts.max() < least:
        return []
    numbers, words = (
        np.add.reduceat(cells.kinds[:-1] == kind, cells.lines[:-1], dtype=np.int32)
        for kind in (Kind.NUMBER, Kind.TEXT)
    )
    is_long = numbers >= max(LONG * numbers.max(), least)
    has_header = 2 * words.max() >= numbers.max()
    if not forced and (has_header or numbers[~is_long].sum() > numbers.max()):
        return []
    if not 0 < len(lines := np.flatnonzero(is_long)) < SHORTEST:
        return []

    skipped = _label_counts(cells, lines)
    length = int(np.max(cells.counts[lines] - skipped))
    fields = []
    for number, (line, skip) in enumerate(zip(lines.tolist(), skipped.tolist(), strict=True), 1):
        name = unquote(cells.text(cells.lines[line]), encoding) if skip else ""
        fields.append(Field(number, _row(cells, line, skip, skip + length), name, layout="row"))
    return fields


def _label_counts(cells: Cells, lines: Integers) -> Integers:
    """How many cells at the start of each line label it, and are no samples."""
    kinds = cells.kinds[cells.column(lines[:, None], np.arange(SHORTEST))]
    counts = np.argmax((kinds != Kind.TEXT) & (kinds != Kind.TIME), axis=1)
    first = cells.values[cells.lines[lines[0]] : cells.lines[lines[0] + 1]]
    axis = first[1:][np.isfinite(first[1:])]
    if len(lines) == 1 or not is_monotone(axis):
        return np.asarray(counts)
    # Below a line that is an axis, whatever stands under its corner is a label too.
    if np.all(cells.counts[lines[1:]] == len(first) + 1):
        return np.concatenate(([0], counts[1:].clip(1)))
    is_corner = not abs(first[1] - first[0]) <= JUMP * abs(first[2] - first[1])
    corner = max(int(np.isfinite(first).argmax()), 1 if is_corner else 0)
    return np.asarray(counts.clip(corner))


def _row(cells: Cells, line: int, start: int, stop: int) -> Index:
    first = int(cells.lines[line])
    if stop <= cells.counts[line]:
        return slice(first + start, first + stop)
    return cells.column(np.array(line), np.arange(start, stop))


def row_field(region: Region, number: int, span: slice) -> Field:
    """The cells `span` of the table's row `number`, counted from 1."""
    index = _row(region.cells, int(region.rows[number - 1]), span.start, span.stop)
    return Field(number, index, layout="row")


# --------------------------------------------------------------------------------------------------
# One signal written several values to a line, as in strong-motion records and JCAMP spectra.


MOST_PER_LINE = 20
LINES_JUDGED = 10_000
ALIKE = 1.5
"""Steps within a line and on to the next differ by less than this factor."""


def wrapped_field(region: Region, columns: list[Field]) -> tuple[Field, Axis | None] | None:
    """The signal's cells in reading order, and their axis if each line begins with its position.

    None if the `columns` are signals of their own, as they are if a header names them.
    """
    cells, rows, dense = region.cells, region.rows, region.dense
    if len(rows) < SHORTEST or not 2 <= len(dense) <= MOST_PER_LINE:
        return None
    if all(columns[at].name for at in dense[1:]):
        return None
    values = cells.values[cells.column(rows[:-1][:LINES_JUDGED, None], dense)]
    has_positions = is_monotone(values[:, 0]) and not _lines_run_on(values)
    if not _lines_run_on(values[:, 1:] if has_positions else values):
        return None

    index = cells.column(rows[:, None], dense[1:] if has_positions else dense)
    filled = cells.kinds[index] > Kind.EMPTY
    index, axis = _without_uncertainties(cells, index[filled]), None
    starts = cells.values[cells.column(rows, dense[0])]
    if has_positions and is_monotone(starts):
        steps = np.diff(starts) / filled.shape[1]
        positions = starts[:, None] + np.outer(np.append(steps, steps[-1]), range(filled.shape[1]))
        axis = Axis(columns[dense[0]].label, positions[filled][: len(index)])
    return Field(number=1, index=index, layout="wrapped"), axis


def _lines_run_on(values: Floats) -> bool:
    """Whether the step from a line's end to the next line's start is like those along a line."""
    if values.shape[1] < 2:
        return False
    along = np.append(_usual(np.diff(values, axis=1)), _usual(values[1:, :1] - values[:-1, -1:]))
    down = _usual(np.diff(values, axis=0))
    alike = along.max() < ALIKE * along.min() and along.mean() < down.mean()
    return bool(alike) and runs_on(values[:, 0], values[:, -1])


def _usual(steps: Floats) -> Floats:
    """The usual size of the steps in each column. Square roots keep peaks from deciding it."""
    return np.asarray(roughness(np.zeros(1), np.sqrt(np.abs(steps))) ** 2)


def records_wrap(region: Region) -> bool:
    """Whether each record runs over several lines, so that a column holds several quantities."""
    cells, rows = region.cells, region.rows[:LINES_JUDGED]
    counts = cells.counts[rows]
    if region.regular or counts.min() == counts.max():
        return False
    firsts = cells.values[cells.column(rows, region.dense[0]), None]
    for lines in range(2, min(SHORTEST, len(rows) // 2)):
        if np.mean(counts[lines:] == counts[:-lines]) >= MOSTLY:
            apart = roughness(firsts[:-lines], firsts[lines:])
            if ratio(apart, roughness(firsts[:-1], firsts[1:])) < 1 - MOSTLY:
                return True
    return False


def _without_uncertainties(cells: Cells, index: Integers) -> Integers:
    """Only the first half, if the second holds an uncertainty for each of its values."""
    half = len(index) // 2
    if len(index) % 2:
        return index
    first, second = cells.values[index[:half]], cells.values[index[half:]]
    ours, theirs = ({s.decimals for s in cells.shapes_in(part)} for part in np.split(index, 2))
    follows = np.corrcoef(first, second)[0, 1] >= MOSTLY and describes_scatter(second, first)
    return index[:half] if follows or ours.isdisjoint(theirs) else index


# --------------------------------------------------------------------------------------------------
# Dates and clock times, however they are written, as seconds.


Order = tuple[int, int, int]
ORDERS: tuple[Order, ...] = ((2, 1, 0), (2, 0, 1), (0, 1, 2))
"""Where year, month and day may stand among a date's three numbers."""
SUMMER_TIME = re.compile(rb"[A-Z]+DT|[CEMW]ES[TZ]|BST")
"""The name of a zone matters only where it changes, as from EST to EDT."""
ANY_YEAR = 2000
"""Stands in where a date has none. It is a leap year, so that every day exists."""


def read_stamps(
    cells: Cells, index: Index, orders: tuple[Order, ...] = ORDERS
) -> tuple[Stamps, Order]:
    """The dates and clock times in these cells, or NaN; and which of the `orders` they are in."""
    ids, starts = cells.shape_ids[index], cells.starts[index]
    dates, clock = np.zeros((3, len(ids)), np.int16), np.full(len(ids), np.nan)
    forms = []
    for group in positions_by_key(ids):
        if (shape := cells.shapes[ids[group[0]]]).kind != Kind.TIME:
            continue
        core = shape.text.strip(PADDING)
        form = re.fullmatch(TIME, core)
        assert form
        forms.append(form)
        weights, constants = _weights(form)
        for members in np.array_split(group, 1 + len(group) * len(core) // CHUNK):
            texts = byte_rows(cells.data, starts[members] + shape.text.index(core), len(core))
            *date, time, offset = weights @ (texts.T - float(ord("0"))) + constants[:, None]
            if form["half"]:
                time = time % (DAY / 2) + (DAY / 2 if form["half"][:1] in b"pP" else 0)
            dates[:, members], clock[members] = date, time - offset

    def has(*parts: str) -> bool:
        return any(form[part] for form in forms for part in parts)

    if any(re.search(rb"[A-Za-z]{3}", form["date"] or b"") for form in forms):
        orders = tuple(order for order in orders if order[1] == 1) or orders
    days, order = _steadiest_days(dates, orders) if has("date") else (None, orders[0])
    is_sure = has("second", "fraction", "half")
    return Stamps(days, clock if has("clock") else None, is_sure, has("days")), order


def _weights(form: re.Match[bytes]) -> tuple[Floats, Floats]:
    """`weights @ digits + constants` are a date's three numbers, the clock and its UTC offset."""
    text = form.string
    weights, constants = np.zeros((5, len(text))), np.zeros(5)
    for row, part in enumerate(_date_parts(form) if form["date"] else ()):
        if isinstance(part, int):
            constants[row] = part
        else:
            weights[row] = place_values(text, *part)
    # Two fields are hours and minutes, unless a fraction shows them to end in seconds.
    first, second = (MINUTE, 1.0) if form["fraction"] and not form["second"] else (HOUR, MINUTE)
    days = -DAY if (form["days"] or b"").startswith(b"-") else DAY
    worths = {"days": days, "hour": first, "minute": second, "second": 1.0}
    worths["fraction"] = 10.0 ** -len(form["fraction"] or b"")
    for name, worth in worths.items():
        weights[3] += worth * place_values(text, *form.span(name))
    for name, worth in {"offset_hours": HOUR, "offset_minutes": MINUTE}.items():
        weights[4] += worth * place_values(text, *form.span(name))
    weights[4] *= -1 if form["offset_sign"] == b"-" else 1
    if SUMMER_TIME.fullmatch(form["zone"] or b"") and not form["offset_sign"]:
        constants[4] = HOUR
    return weights, constants


def _date_parts(form: re.Match[bytes]) -> list[int | tuple[int, int]]:
    """A date's three numbers, or where each is written. A month's name goes in the middle."""
    start, stop = form.span("date")
    if form["packed"]:
        return [(start, start + 4), (start + 4, start + 6), (start + 6, stop)]
    spans = [digits.span() for digits in re.compile(rb"0+").finditer(form.string, start, stop)]
    name = re.search(b"|".join(MONTHS), form["date"].lower())
    if not name:  # a month and its year stand for the first of the month
        return [*spans] if len(spans) == 3 else [*spans, 1]
    month = MONTHS.index(name[0]) + 1
    if len(spans) == 2:
        return [spans[0], month, spans[1]]
    if form["date"].endswith(b"0000"):
        return [1, month, spans[0]]
    return [spans[0], month, form.span("year") if form["year"] else ANY_YEAR]


def _steadiest_days(dates: Floats, orders: tuple[Order, ...]) -> tuple[Floats, Order]:
    """Days since 1970, in that one of the `orders` that is valid and leaps least."""
    changes = np.flatnonzero(np.append(True, np.any(dates[:, 1:] != dates[:, :-1], axis=0)))

    def faults(days: Floats) -> tuple[int, int, float]:
        steps = np.diff(np.sort(days))
        steps = steps[steps > 0]
        leap = round(np.log(steps.max() / median(steps))) if len(steps) else 0
        return int(np.isnan(days).sum()), leap, steps.sum()

    days = {order: days_since_1970(*dates[list(order)][:, changes]) for order in orders}
    best = min(orders, key=lambda order: faults(days[order]))
    return np.repeat(days[best], np.diff(changes, append=dates.shape[1])), best
