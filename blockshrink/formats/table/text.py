"""Bytes in which digits and separators are ASCII, whatever the file's encoding."""

import codecs
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from blockshrink.errors import DataError

MAX_BYTES = 2**31 - 2**20
HEAD = 2**16
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
CONTROL = bytes({*range(32)} - {*b"\t\n\r\f\x1a\x1b"})


class Text(NamedTuple):
    """`data` is in `encoding`, and begins at `start`. `recoded` is the file's, if it differs."""

    data: bytes
    encoding: str
    recoded: str | None
    newline: bytes
    start: int

    def as_in_file(self, data: bytes) -> bytes:
        return data.decode().encode(self.recoded) if self.recoded else data


def load_text(path: Path, encoding: str | None, skip_rows: int) -> Text:
    if path.stat().st_size > MAX_BYTES:
        raise DataError("text tables are limited to 2 GiB. Split it, or save the data as NPY")
    data = path.read_bytes()
    if not encoding:
        guess = from_bytes(data[:HEAD], cp_isolation=ENCODINGS, threshold=1.0).best()
        encoding = guess.encoding if guess else "utf_8"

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
    if len(head.translate(None, CONTROL)) < 0.95 * len(head) - 4:
        raise DataError("it is binary, and not NPY, WAV, AIFF or FLAC. Export it as one, or as CSV")

    newline = b"\r" if head.count(b"\r") > 3 * head.count(b"\n") else b"\n"
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    for _ in range(skip_rows):
        if not (start := data.find(newline, start) + 1):
            raise DataError(f"it has fewer than {skip_rows} lines. Lower --skip-rows")
    return Text(data, encoding, recoded, newline, start)
