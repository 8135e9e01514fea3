"""WAV files that hold ADPCM, GSM or another code that works on blocks of frames."""

import struct
from dataclasses import replace
from pathlib import Path

from blockshrink.formats.audio.chunks import ChunkFile, Span
from blockshrink.formats.audio.compressed import decode
from blockshrink.formats.audio.sound import sound_document
from blockshrink.formats.audio.summaries import update_checksum
from blockshrink.formats.audio.wav_header import (
    Format,
    open_wav,
    read_format,
    stated_frames,
    true_lengths,
)
from blockshrink.formats.document import Document, Reading, Writer, Writing

NAMES = {0x02: "ADPCM", 0x11: "ADPCM", 0x31: "GSM", 0x50: "MPEG", 0x55: "MP3", 0x2000: "AC-3"}
"""The commoner format tags."""
RATE_FOR_BLOCK = {256: 8000, 512: 16_000, 1024: 32_000, 2048: 64_000}
"""libsndfile picks ADPCM's block size by the samples per second, in all channels together."""


def read_compressed(file: ChunkFile, form: Format, reading: Reading, scratch: Path) -> Document:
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
    if held - 2 * per_block <= stated_frames(file) < frames and stated_frames(file):
        frames = stated_frames(file)
    decoded = decoded._replace(grid=replace(decoded.grid, shape=(max(frames, 0), channels)))
    if name == "ADPCM" and form.block_bytes in RATE_FOR_BLOCK:
        decoded = decoded._replace(rate=RATE_FOR_BLOCK[form.block_bytes] // channels)

    def writer(target: Path, writing: Writing) -> Writer:
        def complete(encoded: Path | None) -> None:
            bodies = _new_bodies(file, open_wav(encoded), frames) if encoded else {}
            update_checksum(file, file.copy(target, true_lengths(file, frames, data.size) | bodies))

        return decoded.writer(writing, complete)

    return sound_document(
        "wav", decoded.grid, reading, writer, rate=form.rate, encoding=decoded.encoding
    )


def _new_bodies(old: ChunkFile, new: ChunkFile, frames: int) -> dict[bytes, list[bytes | Span]]:
    """The newly encoded samples, and what has to change with them."""
    old_data, new_data = old[b"data"], new[b"data"]
    if read_format(new).block_bytes == read_format(old).block_bytes:
        size = min(old_data.size, new_data.size)
        return {b"data": [new_data._replace(size=size), old_data.after(size)]}
    # With blocks of another size, the sound is filled up differently, so `fact` must be there.
    fact = struct.pack(f"{old.order}I", frames)
    return {b"data": [new_data], b"fmt ": [new[b"fmt "]], b"fact": [fact]}
