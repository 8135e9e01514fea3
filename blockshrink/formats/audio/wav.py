"""WAV in all its dialects: RIFF, big-endian RIFX, RF64 and extensible."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats import codings
from blockshrink.formats.audio.chunks import ChunkFile
from blockshrink.formats.audio.integers import integer_coding
from blockshrink.formats.audio.sound import sound_document
from blockshrink.formats.audio.summaries import update_checksum, update_peaks
from blockshrink.formats.audio.wav_header import (
    FLOAT,
    PCM,
    Format,
    open_wav,
    read_format,
    true_lengths,
)
from blockshrink.formats.codings import Coding
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.grid import Grid, GridWriter

LAWS = {6: "ALAW", 7: "ULAW"}
SAMPLE_SIZES = {PCM: (1, 2, 3, 4, 8), FLOAT: (4, 8), **dict.fromkeys(LAWS, (1,))}
"""The format tags whose samples can be overwritten one by one, with their sizes in bytes."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    file = open_wav(path)
    form, data = read_format(file), file[b"data"]
    if form.tag not in SAMPLE_SIZES:
        from blockshrink.formats.audio.wav_compressed import read_compressed

        return read_compressed(file, form, reading, scratch)

    coding, encoding = _coding(file, form)
    frames, spare = divmod(data.size, form.block_bytes)
    grid = Grid(path, data.start, coding, (frames, form.channels))
    if spare == 1 and data.size % 2 == 0:  # a stream's pad byte was counted among the samples
        data = data._replace(size=data.size - 1)

    def writer(target: Path, writing: Writing) -> GridWriter:
        copy = file.copy(target, {b"data": [data], **true_lengths(file, frames, data.size)})
        new = replace(grid, path=target, offset=copy[b"data"].start)

        def complete(changed: bool) -> None:
            if changed:
                update_peaks(copy, new)
                update_checksum(file, copy)

        return GridWriter(new.lanes(), writing, complete)

    return sound_document("wav", grid, reading, writer, rate=form.rate, encoding=encoding)


def _coding(file: ChunkFile, form: Format) -> tuple[Coding, str]:
    """The coding, and libsndfile's name for it."""
    size, spare = divmod(form.block_bytes, form.channels) if form.channels else (0, 0)
    if spare or size not in SAMPLE_SIZES[form.tag] or not 1 < form.bits <= 8 * size:
        raise DataError(
            f"its header is damaged: {form.channels} channels of {form.bits} bits in "
            f"{form.block_bytes} bytes. Export it again"
        )
    if form.tag in LAWS:
        return codings.companded(LAWS[form.tag]), LAWS[form.tag]
    if form.tag == FLOAT:
        return codings.plain(np.dtype(f"{file.order}f{size}")), "FLOAT" if size == 4 else "DOUBLE"
    coding = integer_coding(
        file[b"data"],
        channels=form.channels,
        size=size,
        bits=form.bits,
        order=file.order,
        unsigned=size == 1,
    )
    return coding, "PCM_U8" if size == 1 else f"PCM_{8 * size}"
