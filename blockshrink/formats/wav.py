"""WAV in all its dialects: RIFF, big-endian RIFX, RF64 and extensible."""

from __future__ import annotations

import struct
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.compressed import decode
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.grid import Coding, Grid, GridWriter, companded, plain
from blockshrink.formats.sound import (
    NO_SIZE,
    ByteRange,
    ChunkFile,
    integer_coding,
    sound_document,
    update_checksum,
    update_peaks,
)

LAWS = {6: "ALAW", 7: "ULAW"}

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
"""WaveFormat tags. An extensible header has the true tag further on."""
SAMPLE_SIZES = {PCM: (1, 2, 3, 4, 8), FLOAT: (4, 8), **dict.fromkeys(LAWS, (1,))}
"""The format tags whose samples can be overwritten one by one, with their sizes in bytes."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    file = _open_wav(path)
    form, data = _read_format(file), file[b"data"]
    if form.tag not in SAMPLE_SIZES:
        return _read_compressed(file, form, reading, scratch)

    coding, encoding = _coding(file, form)
    frames, spare = divmod(data.size, form.block_bytes)
    grid = Grid(path, data.start, coding, (frames, form.channels))
    if spare == 1 and data.size % 2 == 0:  # a stream's pad byte was counted among the samples
        data = data._replace(size=data.size - 1)

    def writer(target: Path, writing: Writing) -> GridWriter:
        copy = file.copy(target, {b"data": [data], **_true_lengths(file, frames, data.size)})
        new = replace(grid, path=target, offset=copy[b"data"].start)

        def complete(changed: bool) -> None:
            if changed:
                update_peaks(copy, new)
                update_checksum(file, copy)

        return GridWriter(new.lanes(), writing, complete)

    return sound_document("wav", grid, reading, writer, rate=form.rate, encoding=encoding)


def _coding(file: ChunkFile, form: WaveFormat) -> tuple[Coding, str]:
    """The coding, and libsndfile's name for it."""
    size, spare = divmod(form.block_bytes, form.channels) if form.channels else (0, 0)
    if spare or size not in SAMPLE_SIZES[form.tag] or not 1 < form.bits <= 8 * size:
        raise DataError(
            f"its header is damaged: {form.channels} channels of {form.bits} bits in "
            f"{form.block_bytes} bytes. Export it again"
        )
    if form.tag in LAWS:
        return companded(LAWS[form.tag]), LAWS[form.tag]
    if form.tag == FLOAT:
        return plain(np.dtype(f"{file.order}f{size}")), "FLOAT" if size == 4 else "DOUBLE"
    coding = integer_coding(
        file[b"data"],
        channels=form.channels,
        size=size,
        bits=form.bits,
        order=file.order,
        unsigned=size == 1,
    )
    return coding, "PCM_U8" if size == 1 else f"PCM_{8 * size}"


# --------------------------------------------------------------------------------------------------
# What the chunks of a WAV file say about its samples.


class WaveFormat(NamedTuple):
    """The `fmt ` chunk. A block is one frame, or for compressed sound one group of frames."""

    tag: int
    channels: int
    rate: int
    block_bytes: int
    bits: int


def _open_wav(path: Path) -> ChunkFile:
    is_big_endian = ByteRange(path, 0, 4).head(4) == b"RIFX"
    return ChunkFile(path, ">" if is_big_endian else "<", b"data")


def _read_format(file: ChunkFile) -> WaveFormat:
    fields = struct.unpack(f"{file.order}HHI4xHH2xH4xI", file[b"fmt "].head(28))
    tag, channels, rate, block_bytes, bits, valid_bits, subformat = fields
    if tag == EXTENSIBLE:
        tag, bits = subformat & 0xFFFF or subformat >> 16, valid_bits or bits
    return WaveFormat(tag, channels, rate, block_bytes, bits)


def _stated_frames(file: ChunkFile) -> int:
    """What the `fact` chunk says, or 0 without one."""
    fact = file.get(b"fact")
    return struct.unpack(f"{file.order}I", fact.head(4))[0] if fact else 0


def _true_lengths(file: ChunkFile, frames: int, size: int) -> dict[bytes, list[bytes | ByteRange]]:
    """New bodies for the chunks that repeat the number of `frames` and their `size` in bytes."""
    bodies: dict[bytes, list[bytes | ByteRange]] = {}
    if long_sizes := file.get(b"ds64"):
        counts = struct.pack("<QQ", size, frames)
        bodies[b"ds64"] = [long_sizes.head(8), counts, long_sizes.after(24)]
    if (fact := file.get(b"fact")) and not (long_sizes and _stated_frames(file) == NO_SIZE):
        bodies[b"fact"] = [struct.pack(f"{file.order}I", min(frames, NO_SIZE)), fact.after(4)]
    return bodies


# --------------------------------------------------------------------------------------------------
# WAV files that hold ADPCM, GSM or another code that works on blocks of frames.


NAMES = {0x02: "ADPCM", 0x11: "ADPCM", 0x31: "GSM", 0x50: "MPEG", 0x55: "MP3", 0x2000: "AC-3"}
"""The commoner format tags."""
RATE_FOR_BLOCK = {256: 8000, 512: 16_000, 1024: 32_000, 2048: 64_000}
"""libsndfile picks ADPCM's block size by the samples per second, in all channels together."""


def _read_compressed(
    file: ChunkFile, form: WaveFormat, reading: Reading, scratch: Path
) -> Document:
    name = NAMES.get(form.tag, f"compression {form.tag:#x}")
    data = file[b"data"]
    # The decoder needs true sizes, and drops or misreads a last block that is short.
    block_bytes = max(form.block_bytes, 1)
    filler = bytes(-data.size % block_bytes if name == "ADPCM" else 0)
    whole = file.copy(scratch / "whole.wav", {b"data": [data, filler]})
    decoded = decode(whole.path, scratch, name)

    held, channels = decoded.grid.shape
    per_block = held * block_bytes // max(data.size + len(filler), 1)
    # The last block is filled up, and only `fact` says how much of it is sound. Some writers get
    # it wrong, so it is believed only near the end.
    frames = held - len(filler) * 2 // channels  # a byte of ADPCM holds two samples
    if held - 2 * per_block <= _stated_frames(file) < frames and _stated_frames(file):
        frames = _stated_frames(file)
    decoded = decoded._replace(grid=replace(decoded.grid, shape=(max(frames, 0), channels)))
    if name == "ADPCM" and form.block_bytes in RATE_FOR_BLOCK:
        decoded = decoded._replace(rate=RATE_FOR_BLOCK[form.block_bytes] // channels)

    def writer(target: Path, writing: Writing) -> Writer:
        def complete(encoded: Path | None) -> None:
            bodies = _new_bodies(file, _open_wav(encoded), frames) if encoded else {}
            update_checksum(
                file, file.copy(target, _true_lengths(file, frames, data.size) | bodies)
            )

        return decoded.writer(writing, complete)

    return sound_document(
        "wav", decoded.grid, reading, writer, rate=form.rate, encoding=decoded.encoding
    )


def _new_bodies(
    old: ChunkFile, new: ChunkFile, frames: int
) -> dict[bytes, list[bytes | ByteRange]]:
    """The newly encoded samples, and what has to change with them."""
    old_data, new_data = old[b"data"], new[b"data"]
    if _read_format(new).block_bytes == _read_format(old).block_bytes:
        size = min(old_data.size, new_data.size)
        return {b"data": [new_data._replace(size=size), old_data.after(size)]}
    # With blocks of another size, the sound is filled up differently, so `fact` must be there.
    fact = struct.pack(f"{old.order}I", frames)
    return {b"data": [new_data], b"fmt ": [new[b"fmt "]], b"fact": [fact]}
