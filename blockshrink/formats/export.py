"""Write signals as a new file, for a change of format or a generated signal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.formats import FORMATS, SOUND, writes_samples
from blockshrink.formats.document import Document, Writing
from blockshrink.formats.grid import Grid, GridWriter, Lane, clipping_notes, pcm, plain
from blockshrink.formats.npy import write_header
from blockshrink.roles.names import derivative_name
from blockshrink.signals import BLOCK, Signal

RIFF_LIMIT = 2**32 - 2**16
"""More bytes of samples than this need RF64."""
HIGHEST_RATE = 2**30
NOT_SOUND = 2.0
"""A sample beyond this is on another scale than sound, and clipping it would destroy the signal."""


class ConvertingWriter:
    """Gathers a document's new values in the scratch file `spool`, and exports them as `kind`."""

    def __init__(
        self,
        document: Document,
        kind: str,
        rate: float | None,
        target: Path,
        writing: Writing,
        spool: Path,
    ) -> None:
        self._kind, self._target, self._rate = kind, target, document.rate or rate
        self._may_be_unknown = not writes_samples(writing)
        self._encoding = document.encoding if writes_samples(writing) else "FLOAT"
        self._tags = document.tags if kind in SOUND else {}
        columns = document.columns
        if kind in SOUND:
            _sound_rate(self._rate)
            if document.format not in SOUND:  # an axis belongs in an array, but not in sound
                columns = document.signals
        if not columns:
            raise DataError("no column looks like a measurement. Name one with --column")
        lanes = _spooled(columns, spool)
        self._lane_writer = GridWriter(lanes, writing)
        self._numbers = {column: number for number, column in enumerate(columns, 1)}
        self._columns = [
            replace(column, samples=lane, name=_new_name(column, writing, self._rate))
            for column, lane in zip(columns, lanes, strict=True)
        ]
        bits = _integer_bits(kind, self._encoding) if kind in SOUND else None
        self.integer_coding = pcm(4, bits, "=") if bits else None

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        if number := self._numbers.get(signal):
            self._lane_writer.put(replace(signal, column=number, rows=None), start, clean, errors)

    def finish(self) -> list[str]:
        self._lane_writer.finish()
        columns, form = self._columns, self._kind.upper()
        if self._kind not in SOUND:
            columns = _in_file_order(columns)
        elif not self.integer_coding:
            form += " of 32-bit floats"
        notes = export(
            self._target,
            self._kind,
            columns,
            self._rate,
            self._encoding,
            allow_nan=self._may_be_unknown,
            tags=self._tags,
        )
        carried = "the sound and its main tags" if self._tags else "the numbers"
        return [f"converted to {form}: only {carried} were carried over", *notes]


def export(
    target: Path,
    kind: str,
    columns: list[Signal],
    rate: float | None,
    encoding: str = "FLOAT",
    *,
    allow_nan: bool = False,
    tags: dict[str, str] | None = None,
) -> list[str]:
    """Write the columns side by side, and return any notes about damage.

    With a `rate`, a table gets a column of times. Sound keeps the `encoding` if it is common, and
    holds NaN only with `allow_nan`, for errors and derivatives, which nobody plays.
    """
    if FORMATS[kind].written != "any":
        raise DataError(f"{kind.upper()} is not written from other data. Use .csv, .npy or .wav")
    if kind in SOUND:
        return _export_sound(
            target, kind, columns, _sound_rate(rate), encoding, allow_nan, tags or {}
        )
    if kind == "npy":
        _export_array(target, columns)
    else:
        _export_table(target, columns, rate)
    return []


def _spooled(columns: list[Signal], spool: Path) -> list[Lane]:
    """Copies of the columns' samples, one after the other in a scratch file."""
    with spool.open("wb") as file:
        for column in columns:
            file.writelines(block.data for _, block in _blocks([column]))
    bounds = list(accumulate((len(column.samples) for column in columns), initial=0))
    grid = Grid(spool, 0, plain(np.dtype(float)), (bounds[-1],))
    return [Lane(grid, (), range(start, stop)) for start, stop in pairwise(bounds)]


def _new_name(column: Signal, writing: Writing, rate: float | None) -> str:
    """The column's own name, or one such as `d2(height)/d(time)2` for a derivative."""
    if column.left_alone or not writing.derivative:
        return column.name
    along = column.axis.name if column.axis else "time" if rate else "sample"
    return derivative_name(column.name, along, writing.derivative)


def _in_file_order(signals: list[Signal]) -> list[Signal]:
    """The columns as the table had them: groups joined again, and rows back in their order."""
    columns: dict[tuple[int, str, int], list[Signal]] = {}
    seen: Counter[object] = Counter()  # several tables in a file may have like columns
    for signal in signals:
        identity = (signal.column, signal.name, signal.group)
        columns.setdefault((signal.column, signal.name, seen[identity]), []).append(signal)
        seen[identity] += 1

    joined = []
    for groups in columns.values():
        placed = [(group.rows, group.samples) for group in groups if group.rows is not None]
        if not placed:
            joined += groups
            continue
        values = np.full(1 + max(rows.max() for rows, _ in placed), np.nan)
        for rows, samples in placed:
            values[rows] = samples[:]
        joined.append(replace(groups[0], samples=values))
    return joined


def _blocks(columns: list[Signal]) -> Iterator[tuple[int, Floats]]:
    """Rows of all columns, some at a time, with the first row's index. Short ones end in NaN."""
    length = max(len(column.samples) for column in columns)
    rows = max(BLOCK // len(columns), 1024)
    for start in range(0, length, rows):
        block = np.full((min(rows, length - start), len(columns)), np.nan)
        for place, column in zip(block.T, columns, strict=True):
            values = column.samples[start : start + rows]
            place[: len(values)] = values
        yield start, block


def _export_array(target: Path, columns: list[Signal]) -> None:
    length = max(len(column.samples) for column in columns)
    with target.open("wb") as file:
        write_header(file, (length, len(columns)) if len(columns) > 1 else (length,))
        file.writelines(block.data for _, block in _blocks(columns))


def _export_table(target: Path, columns: list[Signal], rate: float | None) -> None:
    delimiter = "\t" if target.suffix.lower() == ".tsv" else ","
    names = [column.name.replace(",", "") for column in columns]
    if rate:
        names.insert(0, "time (s)")
    row = delimiter.join(["%r"] * len(names)).encode() + b"\n"
    with target.open("wb") as file:
        file.write(f"{delimiter.join(names)}\n".encode())
        for start, block in _blocks(columns):
            if rate:
                block = np.column_stack((np.arange(start, start + len(block)) / rate, block))
            file.write(row * len(block) % tuple(block.ravel().tolist()))


def _export_sound(
    target: Path,
    kind: str,
    columns: list[Signal],
    rate: int,
    encoding: str,
    allow_nan: bool,
    tags: dict[str, str],
) -> list[str]:
    import soundfile

    from blockshrink.formats.compressed import cause_of
    from blockshrink.formats.sound import ChunkFile, patch

    bits = _integer_bits(kind, encoding)
    coding = pcm(4, bits, "=") if bits else plain(np.dtype(np.float32))
    is_large = 4 * len(columns) * len(columns[0].samples) > RIFF_LIMIT
    container = "RF64" if is_large and kind == "wav" else kind.upper()
    subtype, clipped = f"PCM_{bits}" if bits else "FLOAT", 0
    try:
        with soundfile.SoundFile(target, "w", rate, len(columns), subtype, format=container) as out:
            for name, text in tags.items():
                with suppress(soundfile.LibsndfileError):  # a tag that does not fit is left out
                    setattr(out, name, text)
            for _, block in _blocks(columns):
                if (bits or not allow_nan) and not np.isfinite(block).all():
                    raise DataError("sound cannot hold missing values. Write NPY or CSV instead")
                if bits and np.abs(block).max() > NOT_SOUND:
                    raise DataError(f"{kind.upper()} holds only -1 to 1. Write WAV instead")
                within = block.clip(*coding.limits)
                clipped += int(np.count_nonzero(np.abs(within - block) > 0))
                out.write(coding.encode(within).astype(coding.dtype))
    except soundfile.LibsndfileError as error:
        raise DataError(
            f"it cannot be written as {container} ({cause_of(error)}). Try NPY"
        ) from error
    if not bits:  # libsndfile stamps the time on float files, which would make each run differ
        file = ChunkFile(target, "<", b"data") if kind == "wav" else ChunkFile(target, ">", b"SSND")
        if peaks := file.get(b"PEAK"):
            patch(target, peaks.start + 4, bytes(4))
    return clipping_notes(clipped)


def _integer_bits(kind: str, encoding: str) -> int | None:
    """The depth of exported sound, or None for floats, which FLAC does not have."""
    return {"PCM_16": 16, "PCM_24": 24}.get(encoding, 24 if kind == "flac" else None)


def _sound_rate(rate: float | None) -> int:
    if not rate:
        raise DataError("a sound file needs a sample rate, and the input has none. Give --rate")
    if rate != int(rate) or rate > HIGHEST_RATE:
        raise DataError(f"a sound file cannot have {rate:g} samples a second. Give a whole --rate")
    return int(rate)
