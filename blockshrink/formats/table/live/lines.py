"""Cut bytes into lines, at the same places however the bytes arrive."""

import re

from blockshrink.formats.table.shapes import LABEL

LONGEST_LINE = 60_000
"""Longer lines are cut into parts, which are no rows. This bounds the memory."""
LINE_ENDS = b"\r\n"
_TEXT = rb"[^\r\n]{0,%d}+" % (LONGEST_LINE - 1)
# Whether a line feed follows a carriage return shows only with the next byte. That is not waited
# for if the line before ended without one.
_LINE = re.compile(
    rb"(?<=\r)(?=[^\r\n])%b\r|%b(?:\r\n|\n|\r(?=[^\n])|[^\r\n])" % (_TEXT, _TEXT),
)


class LineCutter:
    """Gives each line, with its line end, as soon as it is complete."""

    def __init__(self) -> None:
        self._buffer = b"\n"  # the last byte of the line before, and then the unfinished line

    def cut(self, data: bytes) -> list[bytes]:
        buffer, start, lines = self._buffer + data, 1, []
        while line := _LINE.match(buffer, start):
            lines.append(line[0])
            start = line.end()
        self._buffer = buffer[start - 1 :]
        return lines

    def take_unfinished(self) -> bytes:
        unfinished, self._buffer = self._buffer[1:], b"\n"
        return unfinished


def may_be_header(line: bytes) -> bool:
    """False if it labels its own numbers, as in `ax:0.12`."""
    return not re.search(rb"%b[-+]?\d" % LABEL, line)


def as_text(lines: list[bytes]) -> bytes:
    """The lines with each ending in a line feed, and all their other bytes at the same offsets."""
    return b"".join([line if line.endswith(b"\n") else _with_line_feed(line) for line in lines])


def _with_line_feed(line: bytes) -> bytes:
    if line.endswith(b"\r"):
        return line[:-1] + b"\n"
    if len(line) == LONGEST_LINE:
        return b"?" * (LONGEST_LINE - 1) + b"\n"
    return line + b"\n"  # only the last line can lack its end
