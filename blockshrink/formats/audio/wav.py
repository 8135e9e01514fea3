"""WAV in all its dialects: RIFF, big-endian RIFX, RF64 and extensible."""

import struct
from functools import partial
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats import codings
from blockshrink.formats.audio.chunks import NO_SIZE, Chunk, find, patch, walk
from blockshrink.formats.audio.compressed import read_compressed
from blockshrink.formats.audio.sound import sound_document
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.grid import Grid

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
LAWS = {6: "ALAW", 7: "ULAW"}


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    order = ">" if Chunk(b"", 0, 4).head(path, 4) == b"RIFX" else "<"
    chunks = list(walk(path, order, b"data"))
    form, data = find(chunks, b"fmt ").head(path, 28), find(chunks, b"data")
    tag, channels, rate, frame, bits, valid, subtag = struct.unpack(f"{order}HHI4xHH2xH4xI", form)
    if tag == EXTENSIBLE:
        tag, bits = subtag & 0xFFFF or subtag >> 16, valid or bits
    if tag not in (PCM, FLOAT, *LAWS):
        return read_compressed("wav", path, reading, scratch, partial(_merge, path, order))

    size = frame // max(channels, 1)
    sizes = {PCM: (1, 2, 3, 4, 8), FLOAT: (4, 8)}.get(tag, (1,))
    if size not in sizes or size * channels != frame or not 1 < bits <= 8 * size:
        raise DataError(
            f"its header is damaged: {channels} channels of {bits} bits in {frame} bytes. "
            "Export it again"
        )
    if tag == PCM:
        coding = codings.pcm(size, min(bits, 53), order, unsigned=size == 1)
        encoding = "PCM_U8" if size == 1 else f"PCM_{8 * size}"
    elif tag == FLOAT:
        coding = codings.plain(np.dtype(f"{order}f{size}"))
        encoding = "FLOAT" if size == 4 else "DOUBLE"
    else:
        coding, encoding = codings.companded(LAWS[tag]), LAWS[tag]

    def complete(_: Grid, target: Path) -> None:
        """State the true sizes, which a streamed input lacks."""
        outer, first = min(chunks[-1].start + chunks[-1].size, target.stat().st_size) - 8, chunks[0]
        if first.name == b"ds64" and first.size >= 24 and not any(first.head(path, 16)[8:]):
            patch(target, {first.start: struct.pack("<3Q", outer, data.size, data.size // frame)})
        elif first.name != b"ds64" and _stated_size(path, order, data) != data.size:
            stated = {4: outer, data.start - 4: data.size}
            patch(
                target, {at: struct.pack(f"{order}I", min(n, NO_SIZE)) for at, n in stated.items()}
            )

    grid = Grid(path, data.start, coding, (data.size // frame, channels))
    return sound_document("wav", grid, rate, encoding, reading, complete)


def _stated_size(path: Path, order: str, chunk: Chunk) -> int:
    return int(struct.unpack(f"{order}I", Chunk(b"", chunk.start - 4, 4).head(path, 4))[0])


def _merge(path: Path, order: str, encoded: Path, target: Path) -> None:
    """The input's chunks, with those that describe the samples taken from `encoded`."""
    fresh = {chunk.name: chunk for chunk in walk(encoded, order, b"data")}
    body = bytearray(b"WAVE")
    for chunk in walk(path, order, b"data"):
        replaced = chunk.name in (b"fmt ", b"fact", b"data") and chunk.name in fresh
        source, chunk = (encoded, fresh[chunk.name]) if replaced else (path, chunk)
        body += struct.pack(f"{order}4sI", chunk.name, chunk.size)
        body += chunk.head(source, chunk.size + chunk.size % 2)
    magic = b"RIFF" if order == "<" else b"RIFX"
    target.write_bytes(struct.pack(f"{order}4sI", magic, len(body)) + body)
