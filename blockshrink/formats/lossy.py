"""Ogg Vorbis, Opus and MP3. They are only read: encoding again would add noise of its own."""

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from blockshrink.errors import DataError
from blockshrink.formats.compressed import decode
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.sound import sound_document


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    # A lossy decoder can overshoot full scale, which whole numbers would wrap or clip.
    grid, rate, encoding, _, container, tags = decode(path, scratch, "sound", as_floats=True)

    def refuse(target: Path, writing: Writing) -> NoReturn:
        raise DataError(f"{container} is not written here. Give -o a name ending in .flac or .wav")

    document = sound_document(
        container.lower(), grid, reading, refuse, rate=rate, encoding=encoding
    )
    return replace(document, tags={name: text for name, text in tags.items() if name != "software"})
