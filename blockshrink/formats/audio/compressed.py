"""Sound that libsndfile has to decode and encode as a whole: FLAC, ADPCM and the like."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats import codings
from blockshrink.formats.audio.chunks import cut_short
from blockshrink.formats.audio.sound import sound_document
from blockshrink.formats.document import BLOCK, Document, Reading
from blockshrink.formats.grid import Grid

BITS = {"PCM_S8": 8, "PCM_24": 24, "PCM_32": 32}
UNKNOWN_FRAMES = 2**62


def read_compressed(
    kind: str, path: Path, reading: Reading, scratch: Path, merge: Callable[[Path, Path], None]
) -> Document:
    """`merge` writes a target from a newly encoded file and the input's metadata."""
    import soundfile

    decoded, frames = scratch / "decoded.samples", 0
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound, decoded.open("wb") as out:
            sound.seekable = lambda: False  # or it seeks after each read, which a stream refuses
            while len(block := sound.read(BLOCK, "int32")):
                out.write(block)
                frames += len(block)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(". ")
        raise DataError(f"it cannot be decoded ({cause}). Export it again as PCM WAV") from error
    if frames < sound.frames < UNKNOWN_FRAMES:
        raise cut_short(sound.frames, frames, "frames")

    def complete(grid: Grid, target: Path) -> None:
        encoded = scratch / "encoded"
        form = (sound.samplerate, sound.channels, sound.subtype, sound.endian, sound.format)
        try:
            with soundfile.SoundFile(encoded, "w", *form) as out, grid.path.open("rb") as source:
                while block := source.read(4 * sound.channels * BLOCK):
                    out.write(np.frombuffer(block, np.int32).reshape(-1, sound.channels))
        except (soundfile.LibsndfileError, ValueError) as error:
            raise DataError(
                f"it cannot be written as {sound.subtype} ({error}). Free some disk space, "
                "or convert it to PCM WAV first"
            ) from error
        merge(encoded, target)

    coding = codings.pcm(4, BITS.get(sound.subtype, 16), "=")
    grid = Grid(decoded, 0, coding, (frames, sound.channels))
    return sound_document(kind, grid, sound.samplerate, sound.subtype, reading, complete, scratch)
