"""The header of a .npy file."""

import math
import warnings
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from blockshrink.errors import DataError


class Header(NamedTuple):
    """The array starts `offset` bytes into the file."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    offset: int

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize


def read_header(path: Path) -> Header:
    """The header of a file that holds a whole array of numbers. Any other is refused."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about old headers
        try:
            is_old = npy.read_magic(file) == (1, 0)
            parse = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            header = Header(*parse(file), offset=file.tell())
        except (ValueError, TypeError, SyntaxError, TokenError) as error:
            raise DataError("its NPY header is damaged. Save the array again") from error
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
