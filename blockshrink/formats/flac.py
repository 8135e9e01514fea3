"""FLAC, with its tags, pictures and cue sheet."""

import shutil
from pathlib import Path
from typing import BinaryIO

from blockshrink.errors import DataError
from blockshrink.formats import id3_length
from blockshrink.formats.compressed import decode
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.sound import ByteRange, sound_document

MAGIC = b"fLaC"
STREAM_INFO, SEEK_TABLE = 0, 3
"""The types of the metadata blocks that describe the encoded frames, and so go stale."""
LAST = 0x80
"""The flag on the type of the last metadata block."""
DEPTHS = (8, 16, 24)
"""The bits per sample that libsndfile takes."""
CLOSING_TAG = 128
"""The size of an ID3v1 tag, which some programs append."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    opening, stream, closing = _split_off_tags(path)
    bits = (int.from_bytes(stream.head(22)[20:]) >> 4 & 0x1F) + 1  # a field of STREAMINFO
    if bits not in DEPTHS and stream.size > 22:
        raise DataError(
            f"it has {bits} bits per sample, and FLAC is read only with 8, 16 or 24. "
            "Convert it to WAV, as `flac -d` does"
        )
    bare = path
    if opening.size or closing.size:  # they are no part of FLAC, and confuse the decoder
        bare = scratch / "bare.flac"
        with bare.open("wb") as file:
            file.writelines(stream.parts())
    decoded = decode(bare, scratch, "FLAC")

    def writer(target: Path, writing: Writing) -> Writer:
        def complete(encoded: Path | None) -> None:
            with target.open("wb") as file:
                file.writelines(opening.parts())
                if encoded:
                    _merge(bare, encoded, file)
                else:
                    file.writelines(stream.parts())
                file.writelines(closing.parts())

        return decoded.writer(writing, complete)

    return sound_document(
        "flac", decoded.grid, reading, writer, rate=decoded.rate, encoding=decoded.encoding
    )


def _split_off_tags(path: Path) -> tuple[ByteRange, ByteRange, ByteRange]:
    """Any opening ID3 tag, the FLAC stream, and any closing tag."""
    start, size = id3_length(path), path.stat().st_size
    end = size - CLOSING_TAG
    if end <= start or ByteRange(path, end, 3).head(3) != b"TAG":
        end = size
    return (
        ByteRange(path, 0, start),
        ByteRange(path, start, end - start),
        ByteRange(path, end, size - end),
    )


def _merge(original: Path, encoded: Path, file: BinaryIO) -> None:
    """Write the newly encoded frames under the original's metadata."""
    with original.open("rb") as old, encoded.open("rb") as new:
        kept = [block for block in _metadata(old) if block[0] not in (STREAM_INFO, SEEK_TABLE)]
        blocks = [_metadata(new)[0], *kept]
        blocks[-1][0] |= LAST
        file.write(MAGIC + b"".join(blocks))
        shutil.copyfileobj(new, file)


def _metadata(file: BinaryIO) -> list[bytearray]:
    """The metadata blocks, none marked as the last. Leaves the file at the first frame."""
    file.seek(len(MAGIC))
    blocks = []
    while header := file.read(4):
        blocks.append(bytearray(header + file.read(int.from_bytes(header[1:]))))
        blocks[-1][0] &= ~LAST
        if header[0] & LAST:
            break
    return blocks
