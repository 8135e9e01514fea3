"""Chunks that summarise the samples, and so go stale when these change."""

import struct

import numpy as np

from blockshrink.formats.audio.chunks import ChunkFile, Span, patch
from blockshrink.formats.grid import Grid, Lane
from blockshrink.signals import BLOCK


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


def _md5(body: Span) -> bytes:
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
