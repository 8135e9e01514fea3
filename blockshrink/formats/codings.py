"""How a binary file stores one sample. Sound reads as values from -1 to 1."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats


class Coding(NamedTuple):
    """The way from stored samples of type `dtype` to floats, and back.

    `decode` returns a new array. `encode` takes values within `limits`, and rounds them to the
    nearest that can be stored.
    """

    dtype: np.dtype[Any]
    decode: Callable[[Floats], Floats]
    encode: Callable[[Floats], Floats]
    limits: tuple[float, float]

    def rounded(self, values: Floats) -> Floats:
        """What the values would read as after being stored. Missing ones stay missing."""
        present = np.isfinite(values)
        if not present.all():
            return np.where(present, self.rounded(np.where(present, values, 0)), values)
        return self.decode(self.encode(values.clip(*self.limits)).astype(self.dtype))


def plain(dtype: np.dtype[Any]) -> Coding:
    """Numbers that mean what they say."""
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        highest = float(np.nextafter(float(bounds.max), 0))  # the maximum itself may round up
        return Coding(dtype, lambda stored: stored.astype(float), np.rint, (bounds.min, highest))
    is_narrow = dtype.kind == "f" and dtype.itemsize <= 4
    # Single precision is kept, so that a marker such as -99.99 still equals itself.
    working = np.float32 if is_narrow else float
    largest = float(np.finfo(dtype if is_narrow else float).max)
    return Coding(
        dtype, lambda stored: stored.astype(working), lambda new: new, (-largest, largest)
    )


def pcm(size: int, bits: int, order: str, *, unsigned: bool = False) -> Coding:
    """Integers of `size` bytes in the byte `order` "<" or ">", of which the top `bits` are used."""
    full_scale, levels = 2.0 ** (8 * size - 1), 2.0 ** (bits - 1)
    zero = full_scale if unsigned else 0.0
    limits = (-1.0, 1 - 1 / levels)

    def to_integers(values: Floats) -> Floats:
        return np.asarray(np.rint(values * levels) * (full_scale / levels) + zero)

    if size != 3:
        dtype = np.dtype(f"{order}{'u' if unsigned else 'i'}{size}")
        return Coding(dtype, lambda stored: (stored - zero) / full_scale, to_integers, limits)

    # NumPy has no integer of three bytes, so it is a record of two parts.
    parts = [("low", f"{order}u2"), ("high", "i1")]
    record = np.dtype(parts if order == "<" else parts[::-1])

    def unpack(stored: Floats) -> Floats:
        return np.asarray((stored["high"] * 65536.0 + stored["low"]) / full_scale)

    def pack(values: Floats) -> Floats:
        stored, integers = np.empty(len(values), record), to_integers(values).astype(np.int32)
        stored["low"], stored["high"] = integers & 0xFFFF, integers >> 16
        return stored

    return Coding(record, unpack, pack, limits)


def low_pcm(size: int, bits: int, order: str, *, sign_extended: bool) -> Coding:
    """Signed integers in the low `bits` of `size` bytes, as ALSA's S24_LE has them.

    The bits above repeat the sign if `sign_extended`, and are zero otherwise.
    """
    container = pcm(size, 8 * size, order)
    gain, levels = 2.0 ** (8 * size - bits), 2.0 ** (bits - 1)

    def decode(stored: Floats) -> Floats:
        values = container.decode(stored) * gain
        return np.where(values >= 1, values - 2, values)

    def encode(values: Floats) -> Floats:
        rounded = np.rint(values * levels) / levels
        return container.encode((rounded if sign_extended else rounded % 2) / gain)

    return Coding(container.dtype, decode, encode, (-1.0, 1 - 1 / levels))


def companded(law: str) -> Coding:
    """The telephone codes "ULAW" and "ALAW" of ITU-T G.711, whose 256 levels libsndfile knows."""
    import soundfile

    every_code = io.BytesIO(bytes(range(256)))
    levels, _ = soundfile.read(every_code, samplerate=1, channels=1, subtype=law, format="RAW")
    codes = np.argsort(levels, kind="stable")
    midpoints = (levels[codes][1:] + levels[codes][:-1]) / 2
    return Coding(
        np.dtype("u1"),
        decode=lambda stored: levels[stored],
        encode=lambda values: codes[np.searchsorted(midpoints, values)],
        limits=(levels.min(), levels.max()),
    )
