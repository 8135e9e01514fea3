"""Ogg Vorbis, Opus and MP3. They are only read: encoding again would add noise of its own."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from blockshrink.errors import DataError
from blockshrink.formats import THROUGH_FFMPEG, id3_length
from blockshrink.formats.compressed import decode
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.sound import sound_document

CUT_SHORT = "it is cut short. Copy it again, or take what is left"
FIRST_PAGE, LATER_PAGE = b"OggS\0\2" + bytes(8), b"OggS\0\0"
"""How the pages of an Ogg stream begin."""
LAYER_III = re.compile(rb"\0*+(\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..)", re.DOTALL)
"""The header of an MP3 frame, behind any padding."""
XING = re.compile(rb"(?:Xing|Info)...[\3\7\x0b\x0f]....(....)", re.DOTALL)
"""What a first frame says of the whole: flags, and then its frames and its bytes."""
SHORTEST_FRAME, CLOSING_TAGS = 24, 1024
"""In bytes. More than the second behind the stated end may be further sound."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    content = path.read_bytes()
    if content.startswith(FIRST_PAGE):
        if content.find(FIRST_PAGE, content.find(LATER_PAGE)) > 0:
            raise DataError(f"it chains several streams, which is not read here. {THROUGH_FFMPEG}")
        if not _has_last_page(content):
            raise DataError(f"{CUT_SHORT}. {THROUGH_FFMPEG}")
    elif whole := _with_room_for_all(content, id3_length(path)):
        (path := scratch / "whole.mp3").write_bytes(whole)
    del content
    # A lossy decoder can overshoot full scale, which whole numbers would wrap or clip.
    grid, rate, encoding, _, container, tags = decode(path, scratch, "sound", as_floats=True)

    def refuse(target: Path, writing: Writing) -> NoReturn:
        raise DataError(f"{container} is not written here. Give -o a name ending in .flac or .wav")

    document = sound_document(
        container.lower(), grid, reading, refuse, rate=rate, encoding=encoding
    )
    return replace(document, tags={k: text for k, text in tags.items() if text and k != "software"})


def _has_last_page(content: bytes) -> bool:
    """A page has 27 bytes, the last of which counts the lengths of its parts, and then those."""
    page = content[content.rfind(b"OggS\0") :]
    lengths = page[27 : 27 + sum(page[26:27])]
    return len(page) > 27 and bool(page[5] & 4) and len(page) >= 27 + len(lengths) + sum(lengths)


def _with_room_for_all(content: bytes, start: int) -> bytes | None:
    """An MP3 behind a Xing frame that overstates its length; None if it has a true one.

    The decoder stops at the stated length, or else at a guess from the first frame's bit rate.
    """
    if not (found := LAYER_III.match(content, start)):
        return None
    start, (_, kind, rates, mode) = found.start(1), found[1]
    is_first_version, size = kind & 0x18 == 0x18, len(content) - start
    side_info = ((17, 9), (32, 17))[mode >> 6 != 3][not is_first_version]
    stated = XING.match(content, start + 4 + side_info)
    if stated and size < int.from_bytes(stated[1]) - start - 128:  # some count both ID3 tags
        raise DataError(f"{CUT_SHORT}. {THROUGH_FFMPEG}")
    is_true = stated and size - int.from_bytes(stated[1]) <= CLOSING_TAGS
    if is_true or rates & 0xC == 0xC:  # the latter is no sample rate, which the decoder will say
        return None
    rate = (44100, 48000, 32000)[rates >> 2 & 3] >> (2, 0, 1, 0)[kind >> 3 & 3]
    length = (144 * 128_000 if is_first_version else 72 * 80_000) // rate  # at the ninth bit rate
    header = bytes((0xFF, kind | 1, 0x90 | rates & 0xC, mode)) + bytes(side_info)
    frame = header + b"Xing" + struct.pack(">II", 1, size // SHORTEST_FRAME)
    return content[:start] + frame.ljust(length, b"\0") + content[start:]
