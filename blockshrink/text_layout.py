"""Plain text in columns, for the command's summary and for a printed `Result`."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate

WIDTH = 80
LABEL_WIDTH = 16
NARROWEST_TEXT = 20
GAP = "  "
NAMES_WIDTH = 40
"""Columns that a list of names may fill before the rest are only counted."""
NO_BREAK = "\0"
"""Stands for a space at which a line must not be broken."""


def labelled(facts: Iterable[tuple[str, str]], width: int = WIDTH) -> list[str]:
    """Each text wrapped beside its label. A label that repeats is shown once."""
    lines, previous = [], ""
    for label, text in facts:
        for line in wrapped(text, max(width - LABEL_WIDTH, NARROWEST_TEXT)):
            lines.append(f"{'' if label == previous else label:{LABEL_WIDTH}}{line}")
            previous = label
    return lines


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most `width` columns. An option stays on one line with the word after it."""
    words = text.split(" ")
    joined = "".join(word + (NO_BREAK if word.startswith("--") else " ") for word in words)[:-1]
    for characters in range(width, 0, -1):  # wide characters leave room for fewer
        lines = textwrap.wrap(joined, characters, break_on_hyphens=False)
        if all(columns_of(line) <= width for line in lines):
            break
    return [line.replace(NO_BREAK, " ") for line in lines]


def tabulated(rows: Sequence[Sequence[str]], alignments: str, width: int = WIDTH) -> list[str]:
    """A table whose first column holds names. The others are aligned "<" or ">", as given.

    A name that would make the table too wide stands on a line of its own, above its figures.
    """
    widths = [max(map(columns_of, column)) for column in zip(*rows, strict=True)][1:]
    room = width - sum(len(GAP) + each for each in widths)
    name_width = max((used for row in rows if (used := columns_of(row[0])) <= room), default=0)
    lines = []
    for name, *figures in rows:
        if columns_of(name) > name_width:
            lines += wrapped(name, width)
            name = ""
        cells = map(_padded, figures, widths, alignments)
        lines.append(GAP.join([_padded(name, name_width, "<"), *cells]).rstrip())
    return lines


def number(value: float, digits: int = 3) -> str:
    """Rounded to significant digits, with no exponent for thousands."""
    return f"{float(f'{value:.{digits}g}'):g}"


def some_of(names: Iterable[str]) -> str:
    """The first few distinct names, and a count of the rest."""
    distinct = list(dict.fromkeys(names))
    ends = accumulate(columns_of(name) + len(", ") for name in distinct[:NAMES_WIDTH])
    listed = max(sum(end <= NAMES_WIDTH for end in ends), 1)
    if len(distinct) <= listed + 1:
        return ", ".join(distinct)
    return f"{', '.join(distinct[:listed])} and {len(distinct) - listed:,} more"


def columns_of(text: str) -> int:
    """The width of `text` in a terminal, where East Asian characters take two columns."""
    if text.isascii():
        return len(text)
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)


def _padded(text: str, width: int, alignment: str) -> str:
    padding = " " * (width - columns_of(text))
    return text + padding if alignment == "<" else padding + text
