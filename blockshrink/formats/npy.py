"""NumPy's .npy files. Each line of the array along one axis is a signal."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.direction import choose_axis
from blockshrink.errors import DataError
from blockshrink.formats import codings, writes_samples
from blockshrink.formats.array_axes import MatrixAxes, find_axes
from blockshrink.formats.document import BLOCK, Axis, Document, Reading, Signal, Writing, choose
from blockshrink.formats.grid import Grid, GridWriter, Lane
from blockshrink.formats.markers import without_markers
from blockshrink.formats.npy_header import Header, read_header, write_header

EXACT_INTEGERS = 2**53
"""Beyond this, float64 rounds whole numbers."""
NOISE_IN_STEPS = 1000
"""Noise of this many of float64's steps makes that rounding negligible."""
LONGEST_AXIS = 2**22
"""A longer axis would take too much memory to search for breaks, and is not used."""
TABLE_LIKE = 16
"""With more lanes than this, an array is a stack of like signals."""
LEAST_REPEATS = 0.25
"""A flag repeats its last value at least this often. A random one does so half of the time."""


class Layout(NamedTuple):
    """The signals run along `axis` from index `first`. The lanes `axis_lanes` are no signals."""

    axis: int
    first: int
    axis_lanes: list[int]


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    header = read_header(path)
    if reading.by:
        raise DataError("--by groups the rows of text tables only. Drop it")
    layout = _layout(path, header, reading.axis)
    lanes = _lanes(path, header, layout)
    too_large = _exceeds_floats(path, header)
    columns = [
        Signal(name, number, lane, left_alone=_reason_to_leave(lane, header, too_large))
        for number, (name, lane) in enumerate(lanes.items(), 1)
    ]
    columns = _with_axis(columns, layout)
    columns = _without_switches(columns)
    columns = _with_uncertainties(columns, reading.uncertainty)
    columns = [
        each if each.left_alone else without_markers(each, reading.missing)
        for each in choose(columns, reading.columns)
    ]

    def writer(target: Path, writing: Writing) -> GridWriter:
        is_main = writes_samples(writing) and writing.mode != "residual"
        if header.dtype.kind in "fc" or (too_large and is_main):
            shutil.copyfile(path, target)
            written = header
        else:
            written = _copy_as_floats(path, header, target)
        return GridWriter(list(_lanes(target, written, layout).values()), writing)

    description = (
        f"{header.dtype.name} array of shape {header.shape}, time along axis {layout.axis}"
    )
    if reading.axis is None and header.shape[layout.axis] < max(header.shape):
        description += " (it is smoother that way; --axis overrides)"
    kept = []
    if layout.first:
        kept.append(("[:, 0]" if layout.axis else "[0, :]", "an axis"))
    if path.stat().st_size > header.end:
        kept.append(("what follows the first array", "save it apart to denoise it"))
    return Document("npy", columns, writer, description, text_columns=kept)


def _layout(path: Path, header: Header, given_axis: int | None) -> Layout:
    dimensions = len(header.shape)
    if given_axis is not None and not -dimensions <= given_axis < dimensions:
        raise DataError(
            f"an array of shape {header.shape} has no axis {given_axis}. Count --axis from 0"
        )
    if dimensions == 1:
        return Layout(axis=0, first=0, axis_lanes=[])
    order: Literal["C", "F"] = "F" if header.fortran_order else "C"
    mapped = np.memmap(path, header.dtype, "r", header.offset, header.shape, order)
    array, axes = np.asarray(mapped), MatrixAxes(rows=[], columns=[])
    if dimensions == 2 and header.dtype.kind != "c":
        axes = find_axes(array)
        array = array[int(0 in axes.rows) :, int(0 in axes.columns) :]
    axis = choose_axis(array) if given_axis is None else given_axis % dimensions
    along, across = (axes.rows, axes.columns) if axis else (axes.columns, axes.rows)
    return Layout(axis, first=int(0 in across), axis_lanes=along)


def _lanes(path: Path, header: Header, layout: Layout) -> dict[str, Lane]:
    """The lanes by their names, in the order of their indices."""
    shape, axis, dtype = header.shape, layout.axis, header.dtype
    others = len(shape) - 1
    if header.fortran_order:  # which is C order with the axes reversed
        shape, axis = shape[::-1], others - axis
    if dtype.kind == "c":  # which is a further axis, of the real and the imaginary part
        shape, dtype = (*shape, 2), np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}")

    by_place = {}
    for lane in Grid(path, header.offset, codings.plain(dtype), shape, axis).lanes(layout.first):
        index, part = lane.index[:others], lane.index[others:]
        by_place[index[::-1] if header.fortran_order else index, part] = lane
    return {_name(*place, layout.axis): by_place[place] for place in sorted(by_place)}


def _name(index: tuple[int, ...], part: tuple[int, ...], axis: int) -> str:
    """Such as `[:, 3]` or `[2, :].imag`."""
    name = "signal"
    if index:
        subscripts = [*index[:axis], ":", *index[axis:]]
        name = f"[{', '.join(map(str, subscripts))}]"
    return name + (".real", ".imag")[part[0]] if part else name


def _reason_to_leave(lane: Lane, header: Header, too_large: bool) -> str:
    if header.dtype.kind == "b":
        return "true or false"
    if too_large:
        values = lane[:BLOCK]
        largest = np.abs(values).max()
        noise = np.abs(np.diff(values, 6))  # a high order leaves nothing of a smooth signal
        noisy = np.count_nonzero(noise > NOISE_IN_STEPS * np.spacing(largest))
        if largest >= EXACT_INTEGERS and noisy <= len(noise) / 2:
            return "whole numbers too large to compute with exactly"
    return ""


def _with_axis(columns: list[Signal], layout: Layout) -> list[Signal]:
    """The columns with the axis lanes left alone, and the first of these as the others' axis."""
    if not layout.axis_lanes:
        return columns
    from blockshrink.formats.table.axis import describe_axis

    lane = columns[layout.axis_lanes[0]]
    axis: Axis | None = None
    if len(lane.samples) <= LONGEST_AXIS:
        axis = describe_axis(lane.name, lane.samples[:].astype(float))
    return [
        replace(each, left_alone="an axis", describes_rows=True)
        if at in layout.axis_lanes
        else replace(each, axis=axis)
        for at, each in enumerate(columns)
    ]


def _without_switches(columns: list[Signal]) -> list[Signal]:
    """Among a few columns of measurements, flags and settings are left alone, as in a table."""
    if not 1 < len(columns) <= TABLE_LIKE:
        return columns
    judged = [replace(each, left_alone=each.left_alone or _role(each.samples)) for each in columns]
    return columns if all(each.left_alone for each in judged) else judged


def _role(samples: Samples) -> str:
    """What samples are that only ever switch between exact levels; "" for any others."""
    role = ""
    for start in range(0, len(samples), BLOCK):
        values = samples[start : start + BLOCK]
        values = values[np.isfinite(values)]
        repeats = np.count_nonzero(values[1:] == values[:-1])
        if repeats >= len(values) - 1:
            continue
        if repeats < LEAST_REPEATS * len(values):  # which spares most arrays the import
            return ""
        from blockshrink.formats.table.roles import discrete_role

        if not (role := discrete_role(values)):
            return ""
    return role


def _with_uncertainties(columns: list[Signal], key: str | None) -> list[Signal]:
    """The columns with the one called `key` left alone, as the uncertainties of the others."""
    if key is None:
        return columns
    named = next(each for each in choose(columns, (key,)) if not each.left_alone)
    return [
        replace(each, left_alone="uncertainties")
        if each.column == named.column
        else replace(each, uncertainties=named.samples)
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
