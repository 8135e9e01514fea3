"""FLAC, with its tags, pictures and cue sheet."""

import shutil
from pathlib import Path
from typing import BinaryIO

from blockshrink.formats.audio.compressed import read_compressed
from blockshrink.formats.document import Document, Reading

STREAM_INFO, SEEK_TABLE, LAST = 0, 3, 0x80


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    def merge(encoded: Path, target: Path) -> None:
        with path.open("rb") as old, encoded.open("rb") as new, target.open("wb") as out:
            # These two describe the encoded frames, which have changed.
            kept = [block for block in _blocks(old) if block[0] not in (STREAM_INFO, SEEK_TABLE)]
            blocks = [_blocks(new)[0], *kept]
            blocks[-1][0] |= LAST
            out.write(b"fLaC" + b"".join(blocks))
            shutil.copyfileobj(new, out)

    return read_compressed("flac", path, reading, scratch, merge)


def _blocks(file: BinaryIO) -> list[bytearray]:
    """The metadata blocks, none marked as the last. Leaves the file at the first frame."""
    file.seek(4)
    blocks = []
    while header := file.read(4):
        blocks.append(bytearray(header + file.read(int.from_bytes(header[1:]))))
        blocks[-1][0] &= ~LAST
        if header[0] & LAST:
            break
    return blocks
