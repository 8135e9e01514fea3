"""Files: each gives signals, and takes them back in place."""

import re
from importlib import import_module
from pathlib import Path

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writing

READERS = {
    "csv": ("table", rb""),
    "npy": ("npy", rb"\x93NUMPY"),
    "wav": ("audio.wav", rb"(RIF[FX]|RF64|BW64)....WAVE"),
    "aiff": ("audio.aiff", rb"FORM....AIF[FC]"),
    "flac": ("audio.flac", rb"fLaC"),
}
"""Each format's module, imported when needed, and how its files begin. The last match wins."""
EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".tab", ".xy"), "csv"),
    **dict.fromkeys((".dpt", ".lvm", ".xye", ".las", ".mpt"), "csv"),
    **dict.fromkeys((".wav", ".wave", ".rf64", ".bwf"), "wav"),
    **dict.fromkeys((".aif", ".aiff", ".aifc"), "aiff"),
    ".npy": "npy",
    ".flac": "flac",
}
SOUND = ("wav", "aiff", "flac")
FOREIGN = {
    rb"PK\x03\x04": "a spreadsheet, .npz or ZIP archive. Save the signal as CSV or NPY",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed. Unpack it, or pipe it in",
    rb"\x89HDF|MATLAB \d|PAR1|TDSm|CDF[\x01\x02]": "a container not read here. Export NPY or CSV",
    rb"ID3[\x02-\x04]|OggS|....ftyp": "compressed sound. Convert it to WAV",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "a document or picture. Export the data as CSV",
}


def needs_floats(document: Document, writing: Writing) -> bool:
    """Whether this is sound stored as integers, which cannot hold what is to be written.

    A derivative per second lies far beyond full scale, and standard errors may lie below one step.
    """
    is_integer_sound = document.format in SOUND and document.encoding not in ("FLOAT", "DOUBLE")
    return is_integer_sound and not writes_samples(writing)


def writes_samples(writing: Writing) -> bool:
    """Whether the new values are on the scale of the input's samples."""
    return not writing.derivative and writing.mode != "errors"


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    """Open a file by its content. `scratch` is a folder that outlives the document."""
    with path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise DataError("it is empty. Check the step that wrote it")
    kind = [name for name, (_, magic) in READERS.items() if re.match(magic, start, re.DOTALL)][-1]
    if reading.format not in (None, kind, "csv"):
        raise DataError(f"it is not {reading.format}, going by its first bytes. Drop --format")
    if kind == "csv" and not reading.format:
        for magic, what in FOREIGN.items():
            if re.match(magic, start, re.DOTALL):
                raise DataError(f"it is {what}")
    module = import_module(f"{__name__}.{READERS[reading.format or kind][0]}")
    document: Document = module.read(path, reading, scratch)
    return document
