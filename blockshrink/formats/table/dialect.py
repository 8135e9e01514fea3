"""How a text is written: its encoding, its delimiter and its decimal mark."""

from __future__ import annotations

import codecs
import re
import string
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from blockshrink.errors import DataError
from blockshrink.formats.document import Reading
from blockshrink.formats.table.cells import LABEL, SPACES, Cells, Dialect, Kind, split_cells
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import MOSTLY

HEAD = 2**16
"""The encoding and the line end are judged on this many bytes."""
ENCODINGS = ["utf_8", "cp1252", "cp932", "utf_16", "utf_16_le", "utf_16_be", "latin_1"]
"""In order of preference. Bytes that are valid UTF-8 are hardly ever anything else."""
MOST_CHAOS = 0.5
"""The share of unlikely characters at which charset-normalizer rules an encoding out."""
CONTROL = bytes({*range(32)} - {*b"\t\n\r\f\x1a\x1b"})
MOST_CONTROL, STRAY_CONTROL = 0.05, 4
"""Text has at most this share of control bytes, and this many more."""


class Text(NamedTuple):
    """`data` is in `encoding`, and begins at `start`. `recoded` is the file's, if it differs."""

    data: bytes
    encoding: str
    recoded: str | None
    newline: bytes
    start: int

    def as_in_file(self, data: bytes) -> bytes:
        return data.decode().encode(self.recoded) if self.recoded else data


def decode(data: bytes, encoding: str | None, skip_rows: int) -> Text:
    if not encoding:
        # An even number of bytes, up to a line end, cuts no character in half.
        lines = data[: (data.rfind(b"\n", 0, HEAD) + 1) // 2 * 2 or HEAD]
        matches = from_bytes(lines, cp_isolation=ENCODINGS, threshold=MOST_CHAOS)
        possible = {name for match in matches for name in match.could_be_from_charset}
        encoding = min(possible, key=ENCODINGS.index, default="utf_8")

    recoded = None
    if (name := codecs.lookup(encoding).name).startswith(("utf-16", "utf-32")):
        # With the byte order named, the mark is read and written as a character like any other.
        order = "-be" if data.lstrip(b"\0").startswith(codecs.BOM_UTF16_BE) else "-le"
        recoded, encoding = name if name.endswith("e") else name + order, "utf_8"
        try:
            data = data.decode(recoded).encode()
        except UnicodeError as error:
            raise DataError(f"it is not valid {name} text. Give --encoding") from error
    head = data[:HEAD]
    if len(head) - len(head.translate(None, CONTROL)) > MOST_CONTROL * len(head) + STRAY_CONTROL:
        raise DataError("it is binary, and in no format that is read here. Export CSV, NPY or WAV")

    newline = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    for _ in range(skip_rows):
        if not (start := data.find(newline, start) + 1):
            raise DataError(f"it has fewer than {skip_rows} lines. Lower --skip-rows")
    return Text(data, encoding, recoded, newline, start)


def unquote(cell: bytes, encoding: str) -> str:
    """A cell's words, without padding and quotes."""
    text = cell.decode(encoding, "replace").strip(" \t\r\0\ufeff")
    for quote in "\"'":
        if len(text) >= 2 and text[0] == text[-1] == quote:
            text = text[1:-1].replace(quote * 2, quote).strip()
    return text


# --------------------------------------------------------------------------------------------------
# Find the delimiter and the decimal mark: those under which the most of the text is numbers.


DELIMITERS = {b"\t": "tabs", b";": "semicolons", b"|": "bars", b",": "commas", SPACES: "spaces"}
"""In order of preference, where two explain the text equally well."""
WINDOW = 4096
WINDOWS = 3
"""The dialect is judged on this many runs of WINDOW bytes."""
WINDOWS_SCORED = 256
TIE = 0.98
"""A dialect that explains this share of what the best one does is its rival."""
NUDGE = 0.01
"""A bonus that settles a tie, and nothing else."""
LEAP = 100
"""Neighbours that differ by this factor show a misread mark for thousands."""
COLUMNS_JUDGED = 50
_NOT_DIGITS = bytes(range(256)).translate(None, string.digits.encode())
_NOT_LETTERS = bytes(range(256)).translate(None, string.ascii_letters.encode())
_WORD = re.compile(rb"[A-Za-z]{4}")


def find_dialect(text: Text, reading: Reading) -> Dialect:
    sample = _sample(text)
    delimiters = [mark for mark in DELIMITERS if mark in sample]
    if b";" not in delimiters:  # a delimiter that never occurs stands for a single column
        delimiters.append(b";")
    decimals = [b".", b","] if b"," in sample else [b"."]
    delimiters = [reading.delimiter.encode()] if reading.delimiter else delimiters
    decimals = [reading.decimal.encode()] if reading.decimal else decimals
    labels = len(re.findall(rb"(?<![\w:])%b[-+]?\d" % LABEL, sample))
    labelled = labels >= max(MOSTLY * sample.count(text.newline), SHORTEST)

    trials = [
        split_cells(sample, Dialect(delimiter, decimal, text.newline, labelled))
        for delimiter in delimiters
        for decimal in decimals
        if decimal != delimiter or b'"' in sample or len(delimiters) == 1
    ]
    scores = [_explained(trial) for trial in trials]
    best = trials[int(np.argmax(scores))]
    for rival, score in zip(trials, scores, strict=True):
        if score >= TIE * max(scores) > 0 and _differ(best, rival):
            best = _settle(best, rival, text.data[text.start : text.start + WINDOW])
    return best.dialect


def _sample(text: Text) -> bytes:
    """Whole lines from where it is most like a table, and so away from preambles and empty rows."""
    data, newline = text.data, text.newline
    sample = data[text.start : text.start + WINDOWS * WINDOW]
    if len(data) - text.start > len(sample):
        count = min(len(data) // WINDOW + 1, WINDOWS_SCORED)
        starts = np.linspace(text.start, len(data) - WINDOW, count).astype(int).tolist()
        scores = np.array([_numeracy(data[start : start + WINDOW]) for start in starts])
        good = np.flatnonzero(scores >= MOSTLY * scores.max())
        parts = []
        for some in np.array_split(good, min(WINDOWS, len(good))):
            window = data[(start := starts[some[len(some) // 2]]) : start + WINDOW]
            whole = window[window.find(newline) + 1 : window.rfind(newline) + 1]
            parts.append(whole if whole.strip() else window + newline)
        sample = b"".join(parts)
    # Numbers in sentences may be spelled in another way than those in the table.
    lines = sample.split(newline)
    plain = [line for line in lines if line.translate(None, _NOT_DIGITS) and not _WORD.search(line)]
    return newline.join([*plain, b""]) if len(plain) >= max(SHORTEST, len(lines) / 4) else sample


def _numeracy(text: bytes) -> float:
    """The number of digits, times their share among the digits and letters."""
    digits, letters = (len(text.translate(None, others)) for others in (_NOT_DIGITS, _NOT_LETTERS))
    return digits**2 / (digits + letters or 1)


def _explained(cells: Cells) -> float:
    """The digits in numbers and times, less two for each tab, semicolon or bar inside a cell."""
    digits = np.array([shape.text.count(b"0") for shape in cells.shapes])[cells.shape_ids]
    grouped = np.array([shape.grouped for shape in cells.shapes])[cells.shape_ids]
    digits[grouped & (np.abs(cells.values) < 1000)] = 0  # 0,981 has no thousands
    spaced = cells.dialect.delimiter == SPACES
    used = b"\t" if spaced else cells.dialect.delimiter
    stray = sum(cells.data.count(mark) for mark in (b"\t", b";", b"|") if mark != used)
    # A time is worth a little more whole than cut into numbers, as at the comma in 12:00:01,5.
    score = float(digits.sum() + NUDGE * np.count_nonzero(cells.kinds == Kind.TIME) - 2 * stray)
    return score * (1 - NUDGE) if spaced else score


def _differ(one: Cells, other: Cells) -> bool:
    ours, theirs = (cells.values[cells.kinds == Kind.NUMBER] for cells in (one, other))
    return len(ours) != len(theirs) or bool(np.sum(ours == theirs) < TIE * len(ours))


def _settle(one: Cells, other: Cells, head: bytes) -> Cells:
    """Choose between two readings that both make numbers of everything."""
    if one.dialect.delimiter == other.dialect.delimiter:
        point, comma = (one, other) if one.dialect.decimal == b"." else (other, one)
        return _thousands_or_decimals(point, comma)
    split, whole = (one, other) if one.dialect.delimiter == b"," else (other, one)
    if split.dialect.delimiter != b"," or whole.dialect.decimal != b"," or has_columns(whole):
        return one
    return _columns_or_decimals(split, whole, head)


def has_columns(cells: Cells) -> bool:
    """Whether most lines with numbers have more than one cell."""
    counts = cells.counts[cells.line_kinds == Kind.NUMBER]
    return bool(2 * np.count_nonzero(counts > 1) > len(counts))


def _thousands_or_decimals(point: Cells, comma: Cells) -> Cells:
    """1,234 or 1.234: a misread mark makes the values leap by a factor of 1000 near 999."""
    leaps = [_leaps(cells) for cells in (point, comma)]
    if leaps[0] != leaps[1]:
        return point if leaps[0] < leaps[1] else comma
    if not any(shape.grouped for shape in point.shapes):
        return point
    if point.dialect.delimiter == b";" and b";" in point.data:
        return comma
    example = next(point.text(k) for k, i in enumerate(point.shape_ids) if point.shapes[i].grouped)
    raise DataError(
        f"the comma in {example.decode(errors='replace').strip()} may mark decimals or thousands. "
        "Give --decimal , for decimals, or --decimal . for thousands"
    )


def _leaps(cells: Cells) -> int:
    rows = np.arange(len(cells.counts))
    positions = np.arange(min(cells.counts.max(), COLUMNS_JUDGED))
    sizes = np.abs(cells.values[cells.column(rows[:, None], positions)])
    larger, smaller = np.maximum(sizes[1:], sizes[:-1]), np.minimum(sizes[1:], sizes[:-1])
    return int(np.count_nonzero((larger > LEAP * smaller) & (smaller >= 1)))


def _columns_or_decimals(split: Cells, whole: Cells, head: bytes) -> Cells:
    """12,5 on every line: two columns of integers, or one with decimal commas."""
    firsts = split.lines[:-1][(split.counts == 2) & (split.kinds[split.lines[:-1]] == Kind.NUMBER)]
    steps = np.diff(split.values[firsts])
    if np.count_nonzero(steps > 0) >= MOSTLY * len(steps):  # the first is an axis
        return split
    if not (steps.any() or np.diff(split.values[firsts + 1]).any()):  # nothing will change anyway
        return split
    if re.search(rb",0\d|\d[eE]|-0,", split.data[-WINDOW:]):  # no integer is written so
        return whole
    above_numbers = re.search(rb"(?m)([^\r\n]*)[\r\n]+ *[-+]?\d+,\d", b"\n" + head)
    header = above_numbers[1].strip() if above_numbers else b""
    if re.search(rb"[A-Za-z]", header):
        return split if header.count(b",") == 1 else whole
    raise DataError(
        "each line may hold two integers, or one number with a decimal comma. "
        "Give --delimiter , for two, or --decimal , for one"
    )
