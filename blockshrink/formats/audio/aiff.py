"""AIFF and uncompressed AIFF-C."""

import math
import struct
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats import codings
from blockshrink.formats.audio.chunks import NO_SIZE, find, patch, walk
from blockshrink.formats.audio.sound import sound_document
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.grid import Grid

INTEGERS = {b"\0\0\0\0": ">", b"none": ">", b"twos": ">", b"in24": ">", b"in32": ">", b"sowt": "<"}
FLOATS = {b"fl32": (">f4", "FLOAT"), b"fl64": (">f8", "DOUBLE")}


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    chunks = list(walk(path, ">", b"SSND"))
    common, data = find(chunks, b"COMM"), find(chunks, b"SSND")
    channels, stated, bits, power, digits, kind = struct.unpack(">HIHHQ4s", common.head(path, 22))
    rate = round(math.ldexp(digits, min(power - 16446, 0)))  # an 80-bit float
    kind = kind.lower()
    if kind in INTEGERS and 1 < bits <= 32 and channels:
        size = -(-bits // 8)
        coding = codings.pcm(size, bits, INTEGERS[kind])
        encoding = "PCM_S8" if size == 1 else f"PCM_{8 * size}"
    elif kind in FLOATS and channels:
        coding, encoding = codings.plain(np.dtype(FLOATS[kind][0])), FLOATS[kind][1]
    elif kind in (b"ulaw", b"alaw") and channels:
        coding = codings.companded(encoding := kind.decode().upper())
    else:
        raise DataError("it is damaged, or compressed in a way not read here. Export it as PCM")

    skipped = 8 + int.from_bytes(data.head(path, 4))
    held = max(data.size - skipped, 0) // (channels * coding.dtype.itemsize)
    frames = min(stated, held) or held

    def complete(_: Grid, target: Path) -> None:
        """State the true sizes, which a streamed input lacks."""
        if frames != stated:
            sizes = {
                4: target.stat().st_size - 8,
                common.start + 2: frames,
                data.start - 4: data.size,
            }
            patch(target, {at: min(size, NO_SIZE).to_bytes(4) for at, size in sizes.items()})

    grid = Grid(path, data.start + skipped, coding, (frames, channels))
    return sound_document("aiff", grid, rate, encoding, reading, complete)
