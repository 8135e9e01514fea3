"""What all sound files share: channels at a sample rate, and the chunks that hold them."""

from __future__ import annotations

import re
import shutil
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.grid import Coding, Grid, Lane, low_pcm, pcm
from blockshrink.markers import without_markers
from blockshrink.signals import BLOCK, Signal, choose


def sound_document(
    kind: str,
    grid: Grid,
    reading: Reading,
    writer: Callable[[Path, Writing], Writer],
    *,
    rate: int,
    encoding: str,
) -> Document:
    """`grid` is shaped (frames, channels), and `encoding` is libsndfile's name for its coding."""
    frames, channels = grid.shape
    if not (frames and rate):
        raise DataError(f"it holds no sound ({frames} frames at {rate} Hz). Export it again")
    if reading.by or reading.times or reading.uncertainty:
        raise DataError("sound has no columns for --by, --times or --uncertainty. Drop the option")
    columns = [
        without_markers(Signal(f"channel {number}", number, lane), reading.missing, search=False)
        for number, lane in enumerate(grid.lanes(), 1)
    ]
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    description = f"{kind.upper()}, {encoding}, {layout}, {frames / rate:.4g} s at {rate} Hz"
    return Document(kind, choose(columns, reading.columns), writer, description, rate, encoding)


# --------------------------------------------------------------------------------------------------
# The chunks of WAV and AIFF files: a name of four letters, a size, a body, and a pad byte.


FILE_HEADER, CHUNK_HEADER = 12, 8
"""Their sizes in bytes."""
NAME = re.compile(rb"[ -~]{4}")
MAX_CHUNKS = 100_000
NO_SIZE = 0xFFFF_FFFF
UNKNOWN_SIZES = (range(0x7EFF_0000, 0x7F00_1000), range(0x7FFF_0000, 0x8000_1000))
"""What SoX and recorders write into a pipe, where they cannot come back with the true size."""
PART_BYTES = 2**20


class ByteRange(NamedTuple):
    """`size` bytes of a file, from `start`."""

    path: Path
    start: int
    size: int

    def head(self, count: int) -> bytes:
        """The first `count` bytes, filled up with zeros."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(min(count, self.size)).ljust(count, b"\0")

    def after(self, count: int) -> ByteRange:
        """All but the first `count` bytes."""
        count = min(count, self.size)
        return ByteRange(self.path, self.start + count, self.size - count)

    def parts(self) -> Iterator[bytes]:
        """All the bytes, some at a time."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            for done in range(0, self.size, PART_BYTES):
                yield file.read(min(PART_BYTES, self.size - done))


class FileChunk(NamedTuple):
    """`body` has its true size, and `end` lies past any pad byte."""

    name: bytes
    body: ByteRange
    end: int


class ChunkFile:
    """A file of chunks, with numbers in the byte `order` "<" or ">".

    The chunk called `samples` holds the sound. It gets its true size even if it was streamed.
    """

    def __init__(self, path: Path, order: str, samples: bytes) -> None:
        self.path, self.order, self.samples = path, order, samples
        self._size = path.stat().st_size
        with path.open("rb") as file:
            (self._stated_size,) = struct.unpack(f"{order}4xI", file.read(CHUNK_HEADER))
            self.chunks = list(self._walk(file))

    def get(self, name: bytes) -> ByteRange | None:
        """The body of the first chunk of that name."""
        return next((chunk.body for chunk in self.chunks if chunk.name == name), None)

    def __getitem__(self, name: bytes) -> ByteRange:
        if (body := self.get(name)) is None:
            missing = name.decode().strip()
            raise DataError(f"it is damaged: there is no {missing} chunk. Export it again")
        return body

    def copy(self, target: Path, new_bodies: Mapping[bytes, list[bytes | ByteRange]]) -> ChunkFile:
        """Write the file again with true sizes and pad bytes, and with some bodies replaced.

        A new body is given in parts. One without an old chunk of its name goes before the samples.
        """
        with self.path.open("rb") as source, target.open("wb") as file:
            file.write(source.read(FILE_HEADER))
            unused = dict(new_bodies)
            for chunk in self.chunks:
                if chunk.name == self.samples:
                    for name in [name for name in unused if self.get(name) is None]:
                        self._write_chunk(file, name, unused.pop(name), pad=b"\0")
                source.seek(chunk.body.start + chunk.body.size)
                pad = source.read(chunk.end - source.tell()) or b"\0"
                self._write_chunk(file, chunk.name, unused.pop(chunk.name, [chunk.body]), pad)
            size = file.tell() - CHUNK_HEADER
            source.seek(self.chunks[-1].end)
            shutil.copyfileobj(source, file)  # whatever follows the chunks, such as a tag
        samples = self[self.samples]
        if samples.start + samples.size <= CHUNK_HEADER + self._stated_size <= self._size:
            # The file knew its size, and chunks may have been appended that it does not count.
            size = self._stated_size + target.stat().st_size - self._size
        patch(target, 4, self._size_field(size))
        if long_sizes := self.get(b"ds64"):
            patch(target, long_sizes.start, struct.pack("<Q", size))
        return ChunkFile(target, self.order, self.samples)

    def _write_chunk(
        self, file: BinaryIO, name: bytes, body: list[bytes | ByteRange], pad: bytes
    ) -> None:
        size = sum(part.size if isinstance(part, ByteRange) else len(part) for part in body)
        file.write(name)
        file.write(self._size_field(size) if name == self.samples else self._number(size))
        for part in body:
            file.writelines(part.parts() if isinstance(part, ByteRange) else [part])
        if size % 2:
            file.write(pad)

    def _size_field(self, size: int) -> bytes:
        """RF64 keeps the sizes that may be large in its ds64 chunk."""
        return self._number(NO_SIZE if self.get(b"ds64") else min(size, NO_SIZE))

    def _number(self, value: int) -> bytes:
        return struct.pack(f"{self.order}I", value)

    def _walk(self, file: BinaryIO) -> Iterator[FileChunk]:
        start, long_size, has_samples = FILE_HEADER, 0, False
        for _ in range(MAX_CHUNKS):
            file.seek(start)
            header = file.read(CHUNK_HEADER)
            if len(header) < CHUNK_HEADER or not header.strip(b"\0"):
                return
            name, size = struct.unpack(f"{self.order}4sI", header)
            start += CHUNK_HEADER
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            if name == self.samples and not has_samples:
                size = self._size_of_samples(file, start, size, long_size)
                has_samples = True
            elif size > self._size - start or (has_samples and not NAME.match(name)):
                return  # what is left is no chunk
            end = start + size
            # Some writers forget the pad byte.
            if size % 2 and end < self._size and not self._fits_chunk(file, end):
                end += 1
            yield FileChunk(name, ByteRange(self.path, start, size), end)
            start = end
        raise DataError(f"it has over {MAX_CHUNKS:,} chunks, so it is damaged. Export it again")

    def _fits_chunk(self, file: BinaryIO, start: int) -> bool:
        """Whether a chunk could begin at `start`: it has a name, and ends within the file."""
        file.seek(start)
        header = file.read(CHUNK_HEADER)
        if len(header) < CHUNK_HEADER or not NAME.match(header):
            return False
        name, size = struct.unpack(f"{self.order}4sI", header)
        return bool(name == self.samples or start + CHUNK_HEADER + size <= self._size)

    def _size_of_samples(self, file: BinaryIO, start: int, stated: int, long_size: int) -> int:
        held = self._size - start
        is_placeholder = stated == 0 or any(stated in sizes for sizes in UNKNOWN_SIZES)
        is_complete = self._stated_size + CHUNK_HEADER == self._size
        if stated == NO_SIZE and long_size:
            stated = long_size
        elif stated == NO_SIZE or (is_placeholder and not is_complete):
            return held - self._closing_tags(file, held)
        if stated > held:
            raise cut_short(stated, held, "bytes")
        return stated

    def _closing_tags(self, file: BinaryIO, held: int) -> int:
        """The length of a LIST chunk with which a stream ends, as GStreamer's do; or 0."""
        file.seek(self._size - min(held, 2**16))
        ending = file.read()
        for found in re.finditer(rb"LIST(....)INFO", ending, re.DOTALL):
            length = len(ending) - found.start()
            if found[1] == self._number(length - CHUNK_HEADER):
                return length
        return 0


def cut_short(claimed: int, held: int, what: str) -> DataError:
    return DataError(
        f"it is cut short: the header claims {claimed:,} {what} of sound, and there are {held:,}. "
        "Copy it again, or save what is left with an audio editor"
    )


def patch(path: Path, offset: int, content: bytes) -> None:
    """Overwrite some bytes of a file."""
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


# --------------------------------------------------------------------------------------------------
# Where a sample's bits lie, if there are fewer of them than its bytes have room for.
#
# The standards put them at the top. `arecord -f S24_LE` writes the same header and puts them at the
# bottom, and some programs use more bits than they state. So the samples themselves are asked.


EXACT_BITS = 53
"""As many as float64 holds."""


def integer_coding(
    samples: ByteRange, *, channels: int, size: int, bits: int, order: str, unsigned: bool = False
) -> Coding:
    """The coding of integers of `size` bytes, of which the header says that `bits` are used."""
    every_bit = pcm(size, min(8 * size, EXACT_BITS), order, unsigned=unsigned)
    count = samples.size // size
    if bits >= min(8 * size, EXACT_BITS) or not count:
        return every_bit

    (lane,) = Grid(samples.path, samples.start, every_bit, (count,)).lanes()
    uses_low_bits, lowest, highest = False, 0.0, 0.0
    leaps, wrapped_leaps = 0.0, 0.0
    for start in range(0, count, BLOCK):
        values = lane[start : start + BLOCK]
        uses_low_bits |= bool(np.any(values * 2.0 ** (bits - 1) % 1))
        as_low = values * 2.0 ** (8 * size - bits)
        lowest, highest = min(lowest, as_low.min()), max(highest, as_low.max())
        if lowest >= 0 and highest < 2:
            wrapped = np.where(as_low >= 1, as_low - 2, as_low)
            leaps += np.abs(as_low[channels:] - as_low[:-channels]).sum()
            wrapped_leaps += np.abs(wrapped[channels:] - wrapped[:-channels]).sum()

    if not unsigned:
        # With zeros above them, negative samples read as large ones, so the sound seems to leap.
        if lowest >= 0 and highest < 2 and wrapped_leaps < leaps:
            return low_pcm(size, bits, order, sign_extended=False)
        if uses_low_bits and lowest >= -1 and highest < 1:
            return low_pcm(size, bits, order, sign_extended=True)
    return every_bit if uses_low_bits else pcm(size, bits, order, unsigned=unsigned)


# --------------------------------------------------------------------------------------------------
# Chunks that summarise the samples, and so go stale when these change.


def update_checksum(old: ChunkFile, new: ChunkFile) -> None:
    """The `MD5 ` chunk of a broadcast WAV holds the sum of the samples, in either byte order."""
    stated = new.get(b"MD5 ")
    if stated and stated.size == 16:
        is_reversed = stated.head(16) == _md5(old[old.samples])[::-1]
        digest = _md5(new[new.samples])
        patch(new.path, stated.start, digest[::-1] if is_reversed else digest)


def update_peaks(file: ChunkFile, grid: Grid) -> None:
    """A PEAK chunk holds a version and a time, then each channel's peak and its frame."""
    stated, lanes = file.get(b"PEAK"), grid.lanes()
    if stated and stated.size == 8 + 8 * len(lanes):
        peaks = (struct.pack(f"{file.order}fI", *_peak(lane)) for lane in lanes)
        patch(file.path, stated.start + 8, b"".join(peaks))


def _md5(body: ByteRange) -> bytes:
    import hashlib

    checksum = hashlib.md5(usedforsecurity=False)
    for part in body.parts():
        checksum.update(part)
    return checksum.digest()


def _peak(lane: Lane) -> tuple[float, int]:
    peak, frame = 0.0, 0
    for start in range(0, len(lane), BLOCK):
        sizes = np.nan_to_num(np.abs(lane[start : start + BLOCK]), posinf=0)
        if sizes.max() > peak:
            peak, frame = float(sizes.max()), start + int(sizes.argmax())
    return min(peak, float(np.finfo(np.float32).max)), frame % 2**32
