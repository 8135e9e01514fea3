"""NumPy's .npy files."""

import math
import shutil
import warnings
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from blockshrink.errors import DataError
from blockshrink.formats import codings
from blockshrink.formats.document import BLOCK, Document, Reading, Signal, Writing, choose
from blockshrink.formats.grid import Grid, GridWriter, Lane
from blockshrink.formats.markers import without_markers


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    shape, fortran, dtype, offset = _header(path)
    axis = int(np.argmax(shape)) if reading.axis is None else reading.axis
    if not -len(shape) <= axis < len(shape):
        raise DataError(f"an array of shape {shape} has no axis {axis}. Count --axis from 0")
    axis %= len(shape)

    def lanes(path: Path, offset: int, dtype: np.dtype[Any], **access: Any) -> list[Lane]:
        stored, along = (shape[::-1], len(shape) - 1 - axis) if fortran else (shape, axis)
        parts = (2,) if dtype.kind == "c" else ()
        real = np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}") if parts else dtype
        found = Grid(path, offset, codings.plain(real), stored + parts, along, **access).lanes()
        return sorted(found, key=place)

    def place(lane: Lane) -> tuple[int, ...]:
        """The lane's index as the user sees it, then 0 or 1 if it is part of a complex number."""
        index, part = lane.index[: len(shape) - 1], lane.index[len(shape) - 1 :]
        return (index[::-1] if fortran else index) + part

    def writer(target: Path, writing: Writing) -> GridWriter:
        if dtype.kind in "fc":
            shutil.copyfile(path, target)
            return GridWriter(lanes(target, offset, dtype, access="r+"), writing)
        start = _copy_as_floats(path, target)
        return GridWriter(lanes(target, start, np.dtype(float), access="r+"), writing)

    columns = [
        without_markers(Signal(_name(place(lane), axis, len(shape)), number, lane), reading.missing)
        for number, lane in enumerate(lanes(path, offset, dtype), 1)
    ]
    description = f"{dtype.name} array of shape {shape}, time along axis {axis}"
    return Document("npy", choose(columns, reading.columns), writer, description)


def _header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of old headers
        try:
            old = npy.read_magic(file) == (1, 0)
            parse = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, fortran, dtype = parse(file)
        except (ValueError, TypeError, SyntaxError, TokenError) as error:
            raise DataError("its NPY header is damaged. Save the array again") from error
        offset = file.tell()
    if dtype.kind not in "fiubc":
        held = "Python objects, which are never loaded" if dtype.hasobject else f"type {dtype}"
        raise DataError(f"the array holds {held}. Save a plain array of numbers")
    if not shape or min(shape) < 1:
        raise DataError(f"the array has shape {shape}, so no signal. Save one with samples")
    claimed, held_bytes = math.prod(shape) * dtype.itemsize, path.stat().st_size - offset
    if claimed > held_bytes:
        raise DataError(
            f"it is cut short: the header claims {claimed:,} bytes of data, and there are "
            f"{held_bytes:,}. Copy or save it again"
        )
    return shape, fortran, dtype, offset


def _name(place: tuple[int, ...], axis: int, dimensions: int) -> str:
    index, part = list(map(str, place[: dimensions - 1])), place[dimensions - 1 :]
    index.insert(axis, ":")
    name = f"[{', '.join(index)}]" if dimensions > 1 else "signal"
    return name + (".real", ".imag")[part[0]] if part else name


def _copy_as_floats(path: Path, target: Path) -> int:
    """Write an array of integers again as float64, and return where its data starts."""
    shape, fortran, dtype, offset = _header(path)
    with target.open("wb") as file:
        start = write_header(file, shape, fortran)
        for done in range(0, count := math.prod(shape), BLOCK):
            at = offset + done * dtype.itemsize
            block = np.fromfile(path, dtype, min(BLOCK, count - done), offset=at)
            file.write(block.astype(float).data)
    return start


def write_header(file: Any, shape: tuple[int, ...], fortran: bool = False) -> int:
    """Begin an array of float64, and return where its data starts."""
    descr = np.dtype(float).str
    npy.write_array_header_1_0(file, {"descr": descr, "fortran_order": fortran, "shape": shape})
    return int(file.tell())
