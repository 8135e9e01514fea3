"""The chunks of RIFF and IFF files."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blockshrink.errors import DataError

MAX_CHUNKS = 100_000
UNKNOWN_SIZES = (range(0x7EFF_0000, 0x7F00_1000), range(0x7FFF_0000, 0x8000_1000))
"""What SoX and recorders write into a pipe, where they cannot come back with the true size."""
NO_SIZE = 0xFFFF_FFFF


class Chunk(NamedTuple):
    """A chunk whose body is `size` bytes from `start`."""

    name: bytes
    start: int
    size: int

    def head(self, path: Path, count: int) -> bytes:
        """The first `count` bytes of the body, padded with zeros."""
        with path.open("rb") as file:
            file.seek(self.start)
            return file.read(min(count, self.size)).ljust(count, b"\0")


def walk(path: Path, order: str, samples: bytes) -> Iterator[Chunk]:
    """Every chunk. The one called `samples` gets its true size, even if it was streamed."""
    total, at, long_size = path.stat().st_size, 12, None
    with path.open("rb") as file:
        outer = int.from_bytes(file.read(8)[4:], "little" if order == "<" else "big")
        for _ in range(MAX_CHUNKS):
            file.seek(at)
            if len(header := file.read(8)) < 8 or not header.strip(b"\0"):
                return
            name, size = struct.unpack(f"{order}4sI", header)
            at += 8
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            elif name == samples:
                if size == NO_SIZE and long_size:
                    size = long_size
                elif size == NO_SIZE or (outer + 8 != total and _is_placeholder(size)):
                    size = total - at
                if size > total - at:
                    raise cut_short(size, total - at, "bytes")
            yield Chunk(name, at, min(size, total - at))
            at += size + size % 2
    raise DataError(f"it has over {MAX_CHUNKS:,} chunks, so it is damaged. Export it again")


def find(chunks: list[Chunk], name: bytes) -> Chunk:
    for chunk in chunks:
        if chunk.name == name:
            return chunk
    raise DataError(f"it is damaged: there is no {name.decode().strip()} chunk. Export it again")


def cut_short(claimed: int, held: int, what: str) -> DataError:
    return DataError(
        f"it is cut short: the header claims {claimed:,} {what} of sound, and there are {held:,}. "
        "Copy it again, or save what is left with an audio editor"
    )


def patch(path: Path, fields: dict[int, bytes]) -> None:
    """Overwrite bytes at the given offsets."""
    with path.open("r+b") as file:
        for offset, value in fields.items():
            file.seek(offset)
            file.write(value)


def _is_placeholder(size: int) -> bool:
    return size == 0 or any(size in sizes for sizes in UNKNOWN_SIZES)
