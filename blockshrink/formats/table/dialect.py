"""Find the delimiter and the decimal mark: those under which the most of the text is numbers."""

import re

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Reading
from blockshrink.formats.table.cells import SPACES, Cells, Dialect, split_cells
from blockshrink.formats.table.shapes import LABEL, Kind

DELIMITERS = {b"\t": "tabs", b";": "semicolons", b"|": "bars", b",": "commas", SPACES: "spaces"}
"""In order of preference, where two explain the text equally well."""
WINDOW = 4096
TIE = 0.98


def find_dialect(data: bytes, start: int, newline: bytes, reading: Reading) -> Dialect:
    sample = _sample(data, start, newline)
    # A delimiter that never occurs stands for a single column.
    present = [mark for mark in DELIMITERS if mark in sample] + [b";"] * (b";" not in sample)
    delimiters = [reading.delimiter.encode()] if reading.delimiter else present
    decimals = (
        [reading.decimal.encode()] if reading.decimal else [b".", b","][: 1 + (b"," in sample)]
    )
    labels = len(re.findall(rb"(?<![\w:])%b[-+]?\d" % LABEL, sample))
    labelled = labels >= max(0.8 * sample.count(newline), 16)
    trials = [
        split_cells(sample, Dialect(delimiter, decimal, newline, labelled))
        for delimiter in delimiters
        for decimal in decimals
        if decimal != delimiter or b'"' in sample or len(delimiters) == 1
    ]
    scores = [_explained(trial) for trial in trials]
    best = trials[int(np.argmax(scores))]
    for rival, score in zip(trials, scores, strict=True):
        if score >= TIE * max(scores) > 0 and _differ(best, rival):
            best = _settle(best, rival, data[start : start + WINDOW])
    return best.dialect


def _sample(data: bytes, start: int, newline: bytes) -> bytes:
    """Whole lines from a few places, away from any preamble and footer."""
    if len(data) - start <= 3 * WINDOW:
        return data[start:]
    parts = []
    for quarter in (1, 2, 3):
        window = data[(at := start + (len(data) - start) * quarter // 4) : at + WINDOW]
        whole = window[window.find(newline) + 1 : window.rfind(newline) + 1]
        parts.append(whole if whole.strip() else window + newline)
    return b"".join(parts)


def _explained(cells: Cells) -> float:
    """Digits in numbers and times, less a penalty for tabs and semicolons left inside cells."""
    digits = np.array([shape.text.count(b"0") for shape in cells.shapes])[cells.shape_ids]
    grouped = np.array([shape.grouped for shape in cells.shapes])[cells.shape_ids]
    digits[grouped & (np.abs(cells.values) < 1000)] = 0  # 0,981 has no thousands
    delimiter = cells.dialect.delimiter
    stray = sum(cells.data.count(mark) for mark in (b"\t", b";", b"|") if mark != delimiter)
    if delimiter == SPACES:
        stray -= cells.data.count(b"\t")
    # A time is worth a little more whole than cut into numbers, as at the comma in 12:00:01,5.
    whole = np.count_nonzero(cells.kinds == Kind.TIME)
    return float(digits.sum() + 0.01 * whole - 2 * stray) * (1 - 0.01 * (delimiter == SPACES))


def _differ(one: Cells, other: Cells) -> bool:
    ours, theirs = (cells.values[cells.kinds == Kind.NUMBER] for cells in (one, other))
    return len(ours) != len(theirs) or bool(np.sum(ours != theirs) > 0.02 * len(ours))


def _settle(one: Cells, other: Cells, head: bytes) -> Cells:
    """Choose between two readings that both make numbers of everything."""
    by_delimiter = {cells.dialect.delimiter: cells for cells in (one, other)}
    if one.dialect.delimiter == other.dialect.delimiter:
        point, comma = (one, other) if one.dialect.decimal == b"." else (other, one)
        return _thousands_or_decimals(point, comma)
    if b"," not in by_delimiter:
        return one
    split = by_delimiter.pop(b",")
    (whole,) = by_delimiter.values()
    if whole.dialect.decimal == b"." or np.diff(whole.lines).mean() > 1.5:
        return one
    return _columns_or_decimals(split, whole, head)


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
    rows = np.arange(len(cells.lines) - 1)
    columns = range(min(int(np.diff(cells.lines).max()), 50))
    sizes = np.abs([cells.values[cells.column(rows, position)] for position in columns])
    larger, smaller = (
        np.maximum(sizes[:, 1:], sizes[:, :-1]),
        np.minimum(sizes[:, 1:], sizes[:, :-1]),
    )
    return int(np.count_nonzero((larger > 100 * smaller) & (smaller >= 1)))


def _columns_or_decimals(split: Cells, whole: Cells, head: bytes) -> Cells:
    """12,5 on every line: two columns of integers, or one with decimal commas."""
    numbered = re.search(rb"(?m)([^\r\n]*)[\r\n]+ *[-+]?\d+,\d", b"\n" + head)
    header = numbered[1].strip() if numbered else b""
    pairs = np.flatnonzero(
        (np.diff(split.lines) == 2) & (split.kinds[split.lines[:-1]] == Kind.NUMBER)
    )
    steps = np.diff(split.values[split.lines[pairs]])
    if np.mean(steps > 0) > 0.9 if len(steps) else True:  # the first is an axis
        return split
    if re.search(rb",0\d|\d[eE]|-0,", split.data[-WINDOW:]):
        return whole
    if re.search(rb"[A-Za-z]", header):
        return split if header.count(b",") == 1 else whole
    raise DataError(
        "each line may hold two integers, or one number with a decimal comma. "
        "Give --delimiter , for two, or --decimal , for one"
    )
