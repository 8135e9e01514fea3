"""What the chunks of a WAV file say about its samples."""

import struct
from pathlib import Path
from typing import NamedTuple

from blockshrink.formats.audio.chunks import NO_SIZE, ChunkFile, Span

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
"""Format tags. An extensible header has the true tag further on."""


class Format(NamedTuple):
    """The `fmt ` chunk. A block is one frame, or for compressed sound one group of frames."""

    tag: int
    channels: int
    rate: int
    block_bytes: int
    bits: int


def open_wav(path: Path) -> ChunkFile:
    is_big_endian = Span(path, 0, 4).head(4) == b"RIFX"
    return ChunkFile(path, ">" if is_big_endian else "<", b"data")


def read_format(file: ChunkFile) -> Format:
    fields = struct.unpack(f"{file.order}HHI4xHH2xH4xI", file[b"fmt "].head(28))
    tag, channels, rate, block_bytes, bits, valid_bits, subformat = fields
    if tag == EXTENSIBLE:
        tag, bits = subformat & 0xFFFF or subformat >> 16, valid_bits or bits
    return Format(tag, channels, rate, block_bytes, bits)


def stated_frames(file: ChunkFile) -> int:
    """What the `fact` chunk says, or 0 without one."""
    fact = file.get(b"fact")
    return struct.unpack(f"{file.order}I", fact.head(4))[0] if fact else 0


def true_lengths(file: ChunkFile, frames: int, size: int) -> dict[bytes, list[bytes | Span]]:
    """New bodies for the chunks that repeat the number of `frames` and their `size` in bytes."""
    bodies: dict[bytes, list[bytes | Span]] = {}
    if long_sizes := file.get(b"ds64"):
        counts = struct.pack("<QQ", size, frames)
        bodies[b"ds64"] = [long_sizes.head(8), counts, long_sizes.after(24)]
    if (fact := file.get(b"fact")) and not (long_sizes and stated_frames(file) == NO_SIZE):
        bodies[b"fact"] = [struct.pack(f"{file.order}I", min(frames, NO_SIZE)), fact.after(4)]
    return bodies
