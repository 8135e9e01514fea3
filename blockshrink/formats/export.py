"""Write signals as a new file, for a change of format or a generated signal."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.formats import SOUND, codings, writes_samples
from blockshrink.formats.audio.chunks import patch, walk
from blockshrink.formats.document import BLOCK, Document, Signal, Writing
from blockshrink.formats.grid import Grid, GridWriter, clipping_notes
from blockshrink.formats.npy import write_header

RIFF_LIMIT = 2**32 - 2**16


def export(
    target: Path, kind: str, columns: list[Signal], rate: float | None, encoding: str = "FLOAT"
) -> list[str]:
    """Write the columns side by side, and return any notes about damage."""
    if kind in SOUND:
        return _export_sound(target, kind, columns, _needed(rate), encoding)
    length = max(len(column.samples) for column in columns)
    with target.open("wb") as file:
        if kind == "npy":
            write_header(file, (length, len(columns)) if columns[1:] else (length,))
            file.writelines(block.tobytes() for _, block in _blocks(columns))
            return []
        mark = "\t" if target.suffix.lower() == ".tsv" else ","
        names = ["time (s)"] * bool(rate) + [column.name.replace(",", "") for column in columns]
        file.write(f"{mark.join(names)}\n".encode())
        row = mark.join(["%r"] * len(names)).encode() + b"\n"
        for start, block in _blocks(columns):
            if rate:
                block = np.column_stack((np.arange(start, start + len(block)) / rate, block))
            file.write(row * len(block) % tuple(block.ravel().tolist()))
    return []


class ConvertingWriter:
    """Gathers a document's new values in a scratch file, and exports them in another format."""

    def __init__(
        self,
        document: Document,
        kind: str,
        rate: float | None,
        target: Path,
        writing: Writing,
        spool: Path,
    ) -> None:
        rate = document.rate or rate
        # An axis belongs in an array, but not in sound.
        tabular = kind in SOUND and document.format == "csv"
        columns = document.signals if tabular else document.columns
        if kind in SOUND:
            _needed(rate)
        with spool.open("wb") as file:
            file.writelines(block.tobytes() for _, block in _blocks(columns))
        shape = (max(len(column.samples) for column in columns), len(columns))
        lanes = Grid(spool, 0, codings.plain(np.dtype(float)), shape, access="r+").lanes()
        self._numbers = {column: number for number, column in enumerate(columns, 1)}
        self._grid = GridWriter(lanes, writing)
        new = [
            replace(old, samples=lane, name=_new_name(old, writing))
            for old, lane in zip(columns, lanes, strict=True)
        ]
        encoding = document.encoding if writes_samples(writing) else "FLOAT"
        self._export = partial(export, target, kind, new, rate, encoding)
        self._note = f"converted to {kind.upper()}: only the numbers were carried over"

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        self._grid.put(replace(signal, column=self._numbers[signal]), start, clean, errors)

    def finish(self) -> list[str]:
        return [self._note, *self._export()]


def _new_name(column: Signal, writing: Writing) -> str:
    if column.left_alone or not writing.derivative:
        return column.name
    return f"{column.name}_d{writing.derivative}"


def _needed(rate: float | None) -> int:
    if not rate:
        raise DataError("a sound file needs a sample rate, and the input has none. Give --rate")
    if rate != int(rate) or rate > 2**30:
        raise DataError(f"a sound file cannot have {rate:g} samples a second. Give a whole --rate")
    return int(rate)


def _blocks(columns: list[Signal]) -> Iterator[tuple[int, Floats]]:
    """Rows of all columns, some at a time, with the first row's index. Short ones end in NaN."""
    length, rows = max(len(each.samples) for each in columns), max(BLOCK // len(columns), 1024)
    for start in range(0, length, rows):
        block = np.full((min(rows, length - start), len(columns)), np.nan)
        for place, column in zip(block.T, columns, strict=True):
            values = column.samples[start : start + rows]
            place[: len(values)] = values
        yield start, block


def _export_sound(
    target: Path, kind: str, columns: list[Signal], rate: int, encoding: str
) -> list[str]:
    import soundfile

    bits = {"PCM_16": 16, "PCM_24": 24}.get(encoding, 24 if kind == "flac" else 0)
    large = 4 * len(columns) * len(columns[0].samples) > RIFF_LIMIT
    container = "RF64" if large and kind == "wav" else kind.upper()
    form = (rate, len(columns), f"PCM_{bits}" if bits else "FLOAT", None, container)
    coding, clipped = codings.pcm(4, bits or 32, "="), 0
    try:
        with soundfile.SoundFile(target, "w", *form) as out:
            for _, block in _blocks(columns):
                if not np.isfinite(block).all():
                    raise DataError("sound cannot hold missing values. Write NPY or CSV instead")
                if bits and np.abs(block).max() > 2:
                    raise DataError(f"{kind.upper()} holds only -1 to 1. Write WAV instead")
                within = block.clip(*coding.limits) if bits else block
                clipped += int(np.count_nonzero(within != block))
                out.write(coding.encode(within).astype(np.int32) if bits else block)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(". ")
        raise DataError(f"it cannot be written as {container} ({cause}). Try NPY") from error
    if not bits:  # libsndfile stamps the time on float files, which would make each run differ
        chunks = walk(target, "<" if kind == "wav" else ">", b"data")
        patch(target, {chunk.start + 4: bytes(4) for chunk in chunks if chunk.name == b"PEAK"})
    return clipping_notes(clipped)
