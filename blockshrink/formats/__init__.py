"""Files: each gives signals, and takes them back in place."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writing


class Format(NamedTuple):
    """A kind of file.

    Attributes
    ----------
    module
        Has `read(path, reading, scratch) -> Document`, and is imported when needed.
    magic
        A pattern for how its files begin. A file that matches none is taken for text.
    extensions
        Those by which it is found in a folder, and chosen for an output.
    written
        Whether it can be written from "any" input, only from its "own" kind, or "never".
    """

    module: str
    magic: bytes | None
    extensions: str
    is_sound: bool = False
    written: Literal["any", "own", "never"] = "any"


FORMATS = {
    "csv": Format("table", None, "csv tsv txt dat asc prn tab xy dpt lvm xye las mpt"),
    "npy": Format("npy", rb"\x93NUMPY", "npy"),
    "npz": Format("named.npz", rb"PK\x03\x04.{26}[^\0-\x1f]*\.npy", "npz", written="own"),
    "xlsx": Format("workbook", rb"PK\x03\x04|\xd0\xcf\x11\xe0", "xlsx xlsm", written="own"),
    "mat": Format(
        "named.mat", rb"MATLAB \d\.\d MAT-file|.{124}(\0[\1\2]IM|[\1\2]\0MI)", "mat", written="own"
    ),
    "hdf5": Format("named.hdf5", rb"\x89HDF", "h5 hdf5 nc nxs", written="own"),
    "wav": Format("wav", rb"(RIF[FX]|RF64|BW64)....WAVE", "wav wave rf64 bwf", is_sound=True),
    "aiff": Format("aiff", rb"FORM....AIF[FC]", "aif aiff aifc", is_sound=True),
    "flac": Format("flac", rb"fLaC", "flac", is_sound=True),
    "ogg": Format("lossy", rb"OggS", "ogg oga opus", is_sound=True, written="never"),
    "mp3": Format(
        "lossy",
        rb"ID3[\2-\4](?!.*(RIFF|FORM)\Z)|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]",
        "mp3",
        is_sound=True,
        written="never",
    ),
}
SOUND = tuple(name for name, each in FORMATS.items() if each.is_sound)
EXTENSIONS = {f".{end}": name for name, each in FORMATS.items() for end in each.extensions.split()}
GZIP = b"\x1f\x8b"
THROUGH_FFMPEG = "Pipe its sound in: `ffmpeg -i FILE -f wav - | blockshrink denoise -o clean.wav`"
FOREIGN = {
    GZIP + rb"|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed. Unpack it, or pipe it in",
    rb"PAR1|TDSm|CDF[\1\2]|\x0e\x03\x13\x01": "a container not read here. Export NPY or CSV",
    rb"ID3[\2-\4]": "sound behind an ID3 tag. Remove the tag",
    rb"\xff[\xf0-\xf9]|....ftyp|\x1aE\xdf\xa3": f"M4A, AAC or a video. {THROUGH_FFMPEG}",
    rb"riff\x2e\x91|caff\0|\.snd\0|wvpk": "sound in a format not read here. Convert it to WAV",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "a document or picture. Export the data as CSV",
}
"""How other kinds of file begin, and what to tell someone who brings one."""
MAGIC_BYTES = 256


def read(path: Path, reading: Reading, scratch: Path, *, may_unpack: bool = True) -> Document:
    """Open a file by its content. `scratch` is a folder that outlives the document."""
    with path.open("rb") as file:
        start = file.read(MAGIC_BYTES)
        if tag_length := id3_length(path):
            file.seek(tag_length)
            behind_tag = file.read(4)
            start = behind_tag if behind_tag == b"fLaC" else start + behind_tag
    if not start:
        raise DataError("it is empty. Check the step that wrote it")
    if start.startswith(GZIP) and may_unpack:
        from blockshrink.formats.archive import gunzip

        unpacked = gunzip(path, scratch / f"unpacked{extension_of(path)[:16]}")
        return replace(read(unpacked, reading, scratch, may_unpack=False), is_gzipped=True)
    kind = next((name for name, each in FORMATS.items() if _begins(start, each.magic)), "csv")
    if kind == "csv" and _is_hdf5_further_on(path):
        kind = "hdf5"
    if reading.format not in (None, kind, "csv"):
        raise DataError(f"it is not {reading.format}, going by its first bytes. Drop --format")
    if kind == "csv" and not reading.format:
        for magic, what in FOREIGN.items():
            if _begins(start, magic):
                raise DataError(f"it is {what}")
    module = import_module(f"{__name__}.{FORMATS[reading.format or kind].module}")
    document: Document = module.read(path, reading, scratch)
    return document


def _is_hdf5_further_on(path: Path) -> bool:
    """HDF5 may follow a block of the user's own, whose size is a power of two from 512 on."""
    with path.open("rb") as file:
        for power in range(9, path.stat().st_size.bit_length()):
            file.seek(2**power)
            if file.read(8) == b"\x89HDF\r\n\x1a\n":
                return True
    return False


def is_gzip_name(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension_of(path: Path) -> str:
    """In lower case, and before any `.gz`."""
    return (Path(path.stem) if is_gzip_name(path) else path).suffix.lower()


def format_named(path: Path) -> Format | None:
    """The format that a file's extension stands for, if any does."""
    return FORMATS.get(EXTENSIONS.get(extension_of(path), ""))


def id3_length(path: Path) -> int:
    """The bytes that an ID3v2 tag takes up at the start of a file; 0 without one."""
    with path.open("rb") as file:
        header = file.read(10)
    if len(header) < 10 or header[:4] not in (b"ID3\2", b"ID3\3", b"ID3\4"):
        return 0
    body = sum(byte << 7 * place for place, byte in enumerate(header[:5:-1]))  # 7 bits to a byte
    footer = 10 if header[5] & 0x10 else 0
    return len(header) + body + footer


def needs_floats(document: Document, writing: Writing) -> bool:
    """Whether this is sound stored as integers, which cannot hold what is to be written.

    A derivative per second lies far beyond full scale, and standard errors may lie below one step.
    """
    is_integer_sound = document.format in SOUND and document.encoding not in ("FLOAT", "DOUBLE")
    return is_integer_sound and not writes_samples(writing)


def writes_samples(writing: Writing) -> bool:
    """Whether the new values are on the scale of the input's samples."""
    return not writing.derivative and writing.mode != "errors"


def _begins(start: bytes, magic: bytes | None) -> bool:
    return magic is not None and re.match(magic, start, re.DOTALL) is not None
