"""Sound that libsndfile has to decode and encode as a whole: FLAC, ADPCM and the like."""

import io
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from blockshrink.errors import DataError
from blockshrink.formats.document import Writing
from blockshrink.formats.grid import Grid, GridWriter, pcm, plain
from blockshrink.formats.sound import cut_short
from blockshrink.signals import BLOCK

BITS = {"PCM_S8": 8, "PCM_24": 24, "PCM_32": 32}
"""Every other encoding decodes to 16 bits."""
UNKNOWN_FRAMES = 2**62
"""libsndfile gives more than this as the length of a stream."""


class Decoded(NamedTuple):
    """Samples in a scratch file, shaped (frames, channels), and how they had been encoded."""

    grid: Grid
    rate: int
    encoding: str
    endian: str
    container: str
    tags: dict[str, str]

    def writer(self, writing: Writing, complete: Callable[[Path | None], None]) -> GridWriter:
        """`complete` is given a newly encoded file, or None if no sample has changed."""
        self._refuse_unwritable()
        copy = replace(self.grid, path=self.grid.path.with_name(f"{writing.mode}.samples"))
        shutil.copyfile(self.grid.path, copy.path)
        return GridWriter(
            copy.lanes(), writing, lambda changed: complete(self._encode(copy) if changed else None)
        )

    def _encode(self, grid: Grid) -> Path:
        encoded, (frames, channels) = grid.path.with_suffix(".encoded"), grid.shape
        try:
            with self._encoder(encoded) as encoder, grid.path.open("rb") as source:
                for start in range(0, frames, BLOCK):
                    block = source.read(4 * channels * min(BLOCK, frames - start))
                    encoder.write(np.frombuffer(block, np.int32).reshape(-1, channels))
        except soundfile.LibsndfileError as error:
            raise DataError(
                f"it cannot be encoded ({cause_of(error)}). Free some space in TMPDIR"
            ) from error
        return encoded

    def _encoder(self, file: Path | io.BytesIO) -> Any:
        channels = self.grid.shape[1]
        return soundfile.SoundFile(
            file, "w", self.rate, channels, self.encoding, self.endian, self.container
        )

    def _refuse_unwritable(self) -> None:
        try:
            self._encoder(io.BytesIO()).close()
        except (soundfile.LibsndfileError, ValueError) as error:
            name = "MP3" if self.encoding == "MPEG_LAYER_III" else self.encoding
            raise DataError(
                f"it holds {name} sound, which cannot be written back into {self.container}. "
                "Convert it to PCM, or write another format, such as -o clean.flac"
            ) from error


def decode(path: Path, scratch: Path, what: str, *, as_floats: bool = False) -> Decoded:
    """Decode a file into the folder `scratch`. `what` names its compression, for an error."""
    samples, frames = scratch / "decoded.samples", 0
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound, samples.open("wb") as out:
            sound.seekable = lambda: False  # or it seeks after each read, which a stream refuses
            tags = sound.copy_metadata()
            while len(block := sound.read(BLOCK, "float32" if as_floats else "int32")):
                out.write(block)
                frames += len(block)
    except soundfile.LibsndfileError as error:
        raise DataError(
            f"its {what} cannot be decoded ({cause_of(error)}). Export it again as PCM WAV"
        ) from error
    # The length of MPEG sound is only an estimate.
    if frames < sound.frames < UNKNOWN_FRAMES and "MPEG" not in sound.subtype:
        raise cut_short(sound.frames, frames, "frames")
    coding = plain(np.dtype("f4")) if as_floats else pcm(4, BITS.get(sound.subtype, 16), "=")
    grid = Grid(samples, 0, coding, (frames, sound.channels))
    return Decoded(grid, sound.samplerate, sound.subtype, sound.endian, sound.format, tags)


def cause_of(error: soundfile.LibsndfileError) -> str:
    return str(error.error_string.rstrip(". "))
