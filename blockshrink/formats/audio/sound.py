"""What all sound files share: channels of equal length, at a sample rate."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Signal, Writing, choose
from blockshrink.formats.grid import Grid, GridWriter
from blockshrink.formats.markers import without_markers

Complete = Callable[[Grid, Path], None]
"""Finishes the target file, given the grid of its new samples."""


def sound_document(
    kind: str,
    grid: Grid,
    rate: int,
    encoding: str,
    reading: Reading,
    complete: Complete,
    spool: Path | None = None,
) -> Document:
    """`grid` is shaped (frames, channels). New samples go into a copy of its file.

    That copy is the target itself, unless the samples were decoded into the folder `spool`.
    """
    frames, channels = grid.shape
    if not (frames and rate):
        raise DataError(f"it holds no sound ({frames} frames at {rate} Hz). Export it again")

    def writer(target: Path, writing: Writing) -> GridWriter:
        mode = writing.mode
        copy = replace(grid, path=spool / f"{mode}.samples" if spool else target, access="r+")
        shutil.copyfile(grid.path, copy.path)
        return GridWriter(copy.lanes(), writing, lambda: complete(copy, target))

    columns = [
        without_markers(Signal(f"channel {number}", number, lane), reading.missing, search=False)
        for number, lane in enumerate(grid.lanes(), 1)
    ]
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    description = f"{kind.upper()}, {encoding}, {layout}, {frames / rate:.4g} s at {rate} Hz"
    return Document(kind, choose(columns, reading.columns), writer, description, rate, encoding)
