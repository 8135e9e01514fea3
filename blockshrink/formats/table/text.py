"""Bytes in which digits and separators are ASCII, whatever the file's encoding."""

import codecs
from typing import NamedTuple

from charset_normalizer import from_bytes

from blockshrink.errors import DataError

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
        raise DataError("it is binary, and not NPY, WAV, AIFF or FLAC. Export it as one, or as CSV")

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
