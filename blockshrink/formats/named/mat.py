"""MATLAB's MAT files of level 5, which `save` writes by default. Those of 7.3 are HDF5.

A file is a header and a sequence of elements, each a type, a size and a body. Only those that lead
to a changed array are written anew, so objects, handles and sparse arrays keep their bytes.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.formats.archive import DEFLATE_LEVEL, check_unpacked_size
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.named import NO_NUMBERS, Array, named_document

HEADER, SUBSYSTEM = 128, slice(116, 124)
"""The header's length, and where it has the offset of the element that holds objects' data."""
MATRIX, COMPRESSED = 14, 15
TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
"""How an element stores its numbers. That may be narrower than the class of their array."""
CELL, STRUCT = 1, 2
CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))
COMPLEX, LOGICAL = 0x800, 0x200
"""Flags beside the class."""


class Element(NamedTuple):
    """Its `kind` and its `body`, and the `whole` of it with tag and padding."""

    kind: int
    body: memoryview
    whole: memoryview


class Place(NamedTuple):
    """Where a matrix stands, in the terms of `Array`."""

    path: str
    name: str
    group: str


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    with path.open("rb") as file:
        header = file.read(HEADER)
    if len(header) < HEADER:
        raise DataError("it is a damaged MAT file (its header is cut short). Copy it again")
    order = "<" if header.endswith(b"IM") else ">"
    if struct.unpack_from(f"{order}H", header, HEADER - 4) != (0x100,):
        from blockshrink.formats.named.hdf5 import read_hdf5

        return read_hdf5(path, reading, "mat")
    check_unpacked_size(path.stat().st_size)
    try:
        content = MatFile(memoryview(path.read_bytes()), order)
    except (struct.error, zlib.error, LookupError, RecursionError, ValueError) as error:
        if isinstance(error, DataError):
            raise
        raise DataError(f"it is a damaged MAT file ({error}). Copy or save it again") from error
    return named_document("mat", content.arrays, content.others, reading, content.save)


class MatFile:
    """The `arrays` of numbers in a file, and the (path, content) of its `others`."""

    def __init__(self, data: memoryview, order: str) -> None:
        self._header, self._order = data[:HEADER], order
        self.arrays: list[Array] = []
        self.others: list[tuple[str, str]] = []
        self._variables: list[tuple[Element, Element]] = []
        unpacked = 0
        for stored in self._elements(data[HEADER:]):
            element = stored
            if stored.kind == COMPRESSED:
                tag = zlib.decompressobj().decompress(stored.body[:1024], 8)
                size = 16 + struct.unpack(f"{order}II", tag)[1]  # with the tag and any padding
                check_unpacked_size(unpacked := unpacked + size)
                inflater = zlib.decompressobj()
                content = inflater.decompress(stored.body, size + 1)
                if not inflater.eof:
                    raise ValueError("a variable is cut short")
                element = [*self._elements(memoryview(content))][0]  # noqa: RUF015 - it may be empty
            self._variables.append((stored, element))
            self._gather(element, None)

    def save(self, target: Path, changed: list[Array]) -> None:
        new, header = {each.path: each.values for each in changed}, bytearray(self._header)
        (subsystem,), offset = struct.unpack(f"{self._order}Q", header[SUBSYSTEM]), HEADER
        with target.open("wb") as file:
            file.seek(HEADER)
            for stored, element in self._variables:
                if offset == subsystem:
                    header[SUBSYSTEM] = struct.pack(f"{self._order}Q", file.tell())
                offset += len(stored.whole)
                content = self._rewritten(element, None, new)
                if content and stored.kind == COMPRESSED:
                    content = self._element(COMPRESSED, zlib.compress(content, DEFLATE_LEVEL))
                file.write(content or stored.whole)
            file.seek(0)
            file.write(header)

    def _elements(self, data: memoryview) -> Iterator[Element]:
        start = 0
        while start < len(data):
            kind, size = struct.unpack_from(f"{self._order}II", data, start)
            if kind >> 16:  # a small element has its size and its body within the tag
                kind, body, stop = (
                    kind & 0xFFFF,
                    data[start + 4 : start + 4 + (kind >> 16)],
                    start + 8,
                )
            else:
                body = data[start + 8 : start + 8 + size]
                stop = start + 8 + size + (0 if kind == COMPRESSED else -size % 8)
                if len(body) < size:
                    raise ValueError("a variable is cut short")
            yield Element(kind, body, data[start:stop])
            start = stop

    def _element(self, kind: int, body: bytes) -> bytes:
        padding = bytes(0 if kind == COMPRESSED else -len(body) % 8)
        return struct.pack(f"{self._order}II", kind, len(body)) + body + padding

    def _numbers(self, element: Element) -> Floats:
        return np.frombuffer(element.body, self._order + TYPES[element.kind])

    def _opened(self, matrix: Element, place: Place | None) -> tuple[int, list[Element], Place]:
        """A matrix's flags and elements, and its place. A variable has that from its own name."""
        parts = [*self._elements(matrix.body)]
        flags = int(self._numbers(parts[0])[0])
        is_opaque = flags & 0xFF == 17  # an object such as a table, which has no dimensions
        name = bytes(parts[2 - is_opaque].body).decode(errors="replace")
        return flags, parts, place or Place(name, name, "")

    def _children(self, flags: int, parts: list[Element], place: Place) -> dict[int, Place]:
        """The places of a cell's or a struct's matrices, by their indices among its `parts`."""
        path = place.path
        if flags & 0xFF == CELL:
            cells = range(1, len(parts) - 2)
            return {2 + k: Place(f"{path}{{{k}}}", place.name, f"{path}{{") for k in cells}
        if flags & 0xFF != STRUCT or len(parts) <= 5:
            return {}
        fields = np.frombuffer(parts[4].body, f"S{self._numbers(parts[3])[0]}")
        children = {}
        for index in range(5, len(parts)):
            record, field = divmod(index - 5, len(fields))
            group = f"{path}({record + 1})." if len(parts) - 5 > len(fields) else f"{path}."
            name = fields[field].partition(b"\0")[0].decode(errors="replace")
            children[index] = Place(group + name, name, group)
        return children

    def _gather(self, matrix: Element, place: Place | None) -> None:
        if matrix.kind != MATRIX or not matrix.body:
            return
        flags, parts, place = self._opened(matrix, place)
        if not place.path:  # the data of the file's objects
            return
        if flags & 0xFF in CLASSES and not flags & LOGICAL:
            shape = self._numbers(parts[1]).tolist()
            check_unpacked_size(8 * math.prod(shape))
            values = self._numbers(parts[3]).astype(CLASSES[flags & 0xFF], copy=False)
            if flags & COMPLEX:
                values = values + 1j * self._numbers(parts[4]).astype(values.dtype)
            self.arrays.append(Array(*place, values.reshape(shape, order="F")))
        elif children := self._children(flags, parts, place):
            for index, child in children.items():
                self._gather(parts[index], child)
        else:
            self.others.append((place.path, NO_NUMBERS))

    def _rewritten(self, matrix: Element, place: Place | None, new: dict[str, Floats]) -> bytes:
        """The element with any `new` arrays in it; empty if it holds none."""
        if matrix.kind != MATRIX or not matrix.body:
            return b""
        flags, parts, place = self._opened(matrix, place)
        edits = {
            index: self._rewritten(parts[index], child, new)
            for index, child in self._children(flags, parts, place).items()
        }
        if (values := new.get(place.path)) is not None:
            flat = values.ravel("F")
            for index, part in enumerate((flat.real, flat.imag) if flags & COMPLEX else (flat,), 3):
                code = part.dtype.str[1:]
                edits[index] = self._element(
                    _key(TYPES, code), part.astype(self._order + code).tobytes()
                )
            first = struct.pack(f"{self._order}I", flags & ~0xFF | _key(CLASSES, code))
            edits[0] = self._element(parts[0].kind, first + bytes(parts[0].body[4:]))
        if not any(edits.values()):
            return b""
        body = b"".join(edits.get(index) or part.whole for index, part in enumerate(parts))
        return self._element(MATRIX, body)


def _key(codes: dict[int, str], code: str) -> int:
    return next(key for key, each in codes.items() if each == code)
