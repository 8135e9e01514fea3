"""NumPy's .npy files. Each line of the array along one axis is a signal."""

from __future__ import annotations

import math
import shutil
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy

from blockshrink.arrays import Floats
from blockshrink.direction import choose_axis, line_name
from blockshrink.errors import DataError
from blockshrink.formats import writes_samples
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.grid import Grid, GridWriter, Lane, plain
from blockshrink.markers import without_markers
from blockshrink.signals import BLOCK, Signal, choose

EXACT_INTEGERS = 2**53
"""Beyond this, float64 rounds whole numbers."""
NOISE_IN_STEPS = 1000
"""Noise of this many of float64's steps makes that rounding negligible."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    header = _read_header(path)
    is_matrix = len(header.shape) == 2 and header.dtype.kind in "fiu"
    if (reading.by or reading.times) and not is_matrix:
        option = "--by" if reading.by else "--times"
        raise DataError(f"{option} names a column of a table, and this array is none. Drop it")
    axis, first = _direction(path, header, reading.axis, is_matrix)
    too_large = _exceeds_floats(path, header)
    lanes = _lanes(path, header, axis, first)
    columns = [Signal(name, number, lane) for number, (name, lane) in enumerate(lanes.items(), 1)]
    if is_matrix:
        from blockshrink.roles.stacks import judge_lines

        columns = judge_lines(columns, reading)
    else:
        columns = [
            without_markers(each, reading.missing) for each in choose(columns, reading.columns)
        ]
    columns = _with_uncertainties(columns, list(lanes.values()), reading.uncertainty)
    if not reading.columns:
        columns = [
            replace(each, left_alone=_reason_to_leave(each, header, too_large) or each.left_alone)
            for each in columns
        ]

    def writer(target: Path, writing: Writing) -> GridWriter:
        is_main = writes_samples(writing) and writing.mode != "residual"
        if header.dtype.kind in "fc" or (too_large and is_main):
            shutil.copyfile(path, target)
            written = header
        else:
            written = _copy_as_floats(path, header, target)
        return GridWriter(list(_lanes(target, written, axis, first).values()), writing)

    description = f"{header.dtype.name} array of shape {header.shape}, time along axis {axis}"
    if reading.axis is None and header.shape[axis] < max(header.shape):
        description += " (it is smoother that way; --axis overrides)"
    kept = []
    if first:
        kept.append(("[:, 0]" if axis else "[0, :]", "an axis"))
    if path.stat().st_size > header.end:
        kept.append(("what follows the first array", "save it apart to denoise it"))
    return Document("npy", columns, writer, description, text_columns=kept)


def _direction(
    path: Path, header: Header, given_axis: int | None, is_matrix: bool
) -> tuple[int, int]:
    """The axis that the signals run along, and the index on it at which they begin."""
    dimensions = len(header.shape)
    if given_axis is not None and not -dimensions <= given_axis < dimensions:
        raise DataError(
            f"an array of shape {header.shape} has no axis {given_axis}. Count --axis from 0"
        )
    if dimensions == 1:
        return 0, 0
    order: Literal["C", "F"] = "F" if header.fortran_order else "C"
    mapped = np.memmap(path, header.dtype, "r", header.offset, header.shape, order)
    array, has_axis = np.asarray(mapped), [False] * dimensions
    if is_matrix:
        from blockshrink.roles.stacks import begins_with_axis

        has_axis = [begins_with_axis(array), begins_with_axis(array.T)]
        array = array[int(has_axis[0]) :, int(has_axis[1]) :]
    axis = choose_axis(array) if given_axis is None else given_axis % dimensions
    return axis, int(has_axis[axis])


def _lanes(path: Path, header: Header, along: int, first: int) -> dict[str, Lane]:
    """The lanes by their names, in the order of their indices."""
    shape, axis, dtype = header.shape, along, header.dtype
    others = len(shape) - 1
    if header.fortran_order:  # which is C order with the axes reversed
        shape, axis = shape[::-1], others - axis
    if dtype.kind == "c":  # which is a further axis, of the real and the imaginary part
        shape, dtype = (*shape, 2), np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}")

    by_place = {}
    for lane in Grid(path, header.offset, plain(dtype), shape, axis).lanes(first):
        index, part = lane.index[:others], lane.index[others:]
        by_place[index[::-1] if header.fortran_order else index, part] = lane
    return {line_name(*place, along): by_place[place] for place in sorted(by_place)}


def _reason_to_leave(signal: Signal, header: Header, too_large: bool) -> str:
    if header.dtype.kind == "b":
        return "true or false"
    if too_large:
        values = signal.samples[:BLOCK]
        largest = np.abs(values).max()
        noise = np.abs(np.diff(values, 6))  # a high order leaves nothing of a smooth signal
        noisy = np.count_nonzero(noise > NOISE_IN_STEPS * np.spacing(largest))
        if largest >= EXACT_INTEGERS and noisy <= len(noise) / 2:
            return "whole numbers too large to compute with exactly"
    return ""


def _with_uncertainties(columns: list[Signal], lanes: list[Lane], key: str | None) -> list[Signal]:
    """The columns with the one called `key` left alone, as the uncertainties of all the others."""
    if key is None:
        return columns
    number = next(each.column for each in choose(columns, (key,)) if not each.left_alone)
    stated = lanes[number - 1]
    return [
        replace(each, left_alone="uncertainties")
        if each.column == number
        else replace(each, uncertainties=stated if each.rows is None else stated[:][each.rows])
        for each in columns
    ]


def _exceeds_floats(path: Path, header: Header) -> bool:
    """Whether the array holds whole numbers that float64 would change."""
    if header.dtype.kind not in "iu" or header.dtype.itemsize < 8:
        return False
    return any(
        int(block.min()) < -EXACT_INTEGERS or int(block.max()) > EXACT_INTEGERS
        for block in _stored_blocks(path, header)
    )


def _copy_as_floats(path: Path, header: Header, target: Path) -> Header:
    """Write an array of integers again as float64, then anything that was saved after it."""
    with path.open("rb") as source, target.open("wb") as file:
        written = write_header(file, header.shape, header.fortran_order)
        file.writelines(block.astype(float).data for block in _stored_blocks(path, header))
        source.seek(header.end)
        shutil.copyfileobj(source, file)
    return written


def _stored_blocks(path: Path, header: Header) -> Iterator[Floats]:
    count = math.prod(header.shape)
    for done in range(0, count, BLOCK):
        offset = header.offset + done * header.dtype.itemsize
        yield np.fromfile(path, header.dtype, min(BLOCK, count - done), offset=offset)


# --------------------------------------------------------------------------------------------------
# The header of a .npy file.


class Header(NamedTuple):
    """The array starts `offset` bytes into the file."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    offset: int

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize


def parse_header(file: BinaryIO) -> Header:
    with warnings.catch_warnings(action="ignore"):  # about old headers
        try:
            is_old = npy.read_magic(file) == (1, 0)
            parse = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            return Header(*parse(file), offset=file.tell())
        except (ValueError, TypeError, SyntaxError, TokenError) as error:
            raise DataError("its NPY header is damaged. Save the array again") from error


def _read_header(path: Path) -> Header:
    """The header of a file that holds a whole array of numbers. Any other is refused."""
    with path.open("rb") as file:
        header = parse_header(file)
    if header.dtype.hasobject:
        raise DataError(
            "the array holds Python objects, which are never loaded. Save a plain array of numbers"
        )
    if header.dtype.kind not in "fiubc":
        raise DataError(f"the array holds type {header.dtype}. Save a plain array of numbers")
    if not header.shape or min(header.shape) < 1:
        raise DataError(f"the array has shape {header.shape}, so no signal. Save one with samples")
    if header.end > (size := path.stat().st_size):
        raise DataError(
            f"it is cut short: the header claims {header.end - header.offset:,} bytes of data, "
            f"and there are {size - header.offset:,}. Copy or save it again"
        )
    return header


def write_header(file: BinaryIO, shape: tuple[int, ...], fortran_order: bool = False) -> Header:
    """Begin an array of float64."""
    dtype = np.dtype(float)
    fields = {"descr": dtype.str, "fortran_order": fortran_order, "shape": shape}
    npy.write_array_header_1_0(file, fields)
    return Header(shape, fortran_order, dtype, file.tell())
