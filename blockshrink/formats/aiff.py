"""AIFF and uncompressed AIFF-C."""

import math
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.grid import Coding, Grid, GridWriter, companded, plain
from blockshrink.formats.sound import (
    NO_SIZE,
    ByteRange,
    ChunkFile,
    integer_coding,
    patch,
    sound_document,
    update_peaks,
)

PLAIN_AIFF = b"\0\0\0\0"
"""Only AIFF-C names a compression type."""
UNSIGNED = b"raw "
INTEGERS = {
    **dict.fromkeys((PLAIN_AIFF, UNSIGNED, b"none", b"twos", b"in24", b"in32"), ">"),
    **dict.fromkeys((b"sowt", b"42ni", b"42n1", b"23ni"), "<"),
}
"""The compression types that are plain integers, with their byte order."""
FLOATS = {b"fl32": (">f4", "FLOAT"), b"fl64": (">f8", "DOUBLE")}
LAWS = (b"ulaw", b"alaw")
EXPONENT_BIAS = 16383 + 63
"""Of the 80-bit float that holds the rate, if its 64 digits are read as a whole number."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    file = ChunkFile(path, ">", b"SSND")
    common = file[b"COMM"].head(22)
    channels, stated, bits, exponent, digits, compression = struct.unpack(">HIHHQ4s", common)
    rate = round(math.ldexp(digits, min(exponent - EXPONENT_BIAS, 0)))
    if not channels:
        raise DataError("its header is damaged: it has 0 channels. Export it again")
    samples = _samples(file)
    coding, encoding = _coding(samples, compression.lower(), channels, bits)
    held = samples.size // (channels * coding.dtype.itemsize)
    frames = min(stated, held) or held  # a stream states none, or far too many
    grid = Grid(path, samples.start, coding, (frames, channels))

    def writer(target: Path, writing: Writing) -> GridWriter:
        copy = file.copy(target, {})
        patch(target, copy[b"COMM"].start + 2, min(frames, NO_SIZE).to_bytes(4))
        new = replace(grid, path=target, offset=_samples(copy).start)
        return GridWriter(new.lanes(), writing, lambda changed: update_peaks(copy, new))

    return sound_document("aiff", grid, reading, writer, rate=rate, encoding=encoding)


def _samples(file: ChunkFile) -> ByteRange:
    """The SSND chunk starts with two numbers, the first of which counts further bytes to skip."""
    body = file[b"SSND"]
    return body.after(8 + int.from_bytes(body.head(4)))


def _coding(samples: ByteRange, compression: bytes, channels: int, bits: int) -> tuple[Coding, str]:
    """The coding, and libsndfile's name for it."""
    if compression in FLOATS:
        dtype, name = FLOATS[compression]
        return plain(np.dtype(dtype)), name
    if compression in LAWS:
        name = compression.decode().upper()
        return companded(name), name
    if compression not in INTEGERS:
        name = compression.decode("latin-1").strip()
        raise DataError(f"it is compressed as {name!r}, which is not read here. Export it as PCM")
    size, unsigned = math.ceil(bits / 8), compression == UNSIGNED
    if not 1 < bits <= (8 if unsigned else 32):
        raise DataError(f"its header is damaged: it has samples of {bits} bits. Export it again")
    coding = integer_coding(
        samples,
        channels=channels,
        size=size,
        bits=bits,
        order=INTEGERS[compression],
        unsigned=unsigned,
    )
    if size == 1:
        return coding, "PCM_U8" if unsigned else "PCM_S8"
    return coding, f"PCM_{8 * size}"
