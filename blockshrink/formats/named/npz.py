"""NumPy's .npz: a ZIP archive of .npy files."""

import io
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from blockshrink.errors import DataError
from blockshrink.formats.archive import read_zip, write_zip
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.named import NO_NUMBERS, Array, holds_numbers, named_document
from blockshrink.formats.npy import parse_header


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    arrays, others = [], []
    try:
        members = read_zip(path)
        for member, content in members.items():
            name = member.filename.removesuffix(".npy")
            header = parse_header(io.BytesIO(content)) if name != member.filename else None
            # Only plain numbers are taken from the bytes, so nothing is ever unpickled.
            if header and not header.dtype.hasobject and holds_numbers(header.dtype):
                order = "F" if header.fortran_order else "C"
                values = np.ndarray(header.shape, header.dtype, content, header.offset, order=order)  # type: ignore[arg-type]
                group, slash, own = name.rpartition("/")
                arrays.append(Array(name, own, group + slash, values))
            else:
                others.append((name, NO_NUMBERS))
    except (BadZipFile, TypeError) as error:
        raise DataError(f"it is a damaged archive ({error}). Copy or save it again") from error

    def save(target: Path, changed: list[Array]) -> None:
        new: dict[str, io.BytesIO] = {}
        for array in changed:
            np.save(new.setdefault(f"{array.path}.npy", io.BytesIO()), array.values)
        write_zip(
            target,
            {
                m: new[m.filename].getvalue() if m.filename in new else old
                for m, old in members.items()
            },
        )

    return named_document("npz", arrays, others, reading, save)
