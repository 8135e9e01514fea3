"""How a binary file stores one sample. Audio reads as -1 to 1."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats


class Coding(NamedTuple):
    """`encode` rounds to the nearest value that can be stored, given one within `limits`."""

    dtype: np.dtype[Any]
    decode: Callable[[Floats], Floats]
    encode: Callable[[Floats], Floats]
    limits: tuple[float, float]


def plain(dtype: np.dtype[Any]) -> Coding:
    """Numbers that mean what they say. Single precision is kept, for markers to match in."""
    exact = np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else float
    largest = float(np.finfo(dtype if dtype.kind == "f" and dtype.itemsize < 8 else float).max)
    return Coding(dtype, lambda raw: raw.astype(exact), lambda values: values, (-largest, largest))


def pcm(size: int, bits: int, order: str, *, unsigned: bool = False) -> Coding:
    """Integers of `size` bytes, of which the top `bits` are used."""
    full, levels = 2.0 ** (8 * size - 1), 2.0 ** (bits - 1)
    zero = full * unsigned
    limits = (-1.0, 1 - 1 / levels)

    def to_integers(values: Floats) -> Floats:
        return np.asarray(np.rint(values * levels) * (full / levels) + zero)

    if size != 3:
        dtype = np.dtype(f"{order}{'u' if unsigned else 'i'}{size}")
        return Coding(dtype, lambda raw: (raw - zero) / full, to_integers, limits)

    parts = [("low", f"{order}u2"), ("high", "i1")]
    triple = np.dtype(parts if order == "<" else parts[::-1])

    def pack(values: Floats) -> Floats:
        raw, integers = np.empty(len(values), triple), to_integers(values).astype(np.int32)
        raw["low"], raw["high"] = integers & 0xFFFF, integers >> 16
        return raw

    return Coding(triple, lambda raw: (raw["high"] * 65536.0 + raw["low"]) / full, pack, limits)


def companded(law: str) -> Coding:
    """The telephone codes "ULAW" and "ALAW", whose 256 levels libsndfile knows."""
    import soundfile

    every_code = io.BytesIO(bytes(range(256)))
    levels, _ = soundfile.read(every_code, samplerate=1, channels=1, subtype=law, format="RAW")
    codes = np.argsort(levels, kind="stable")
    edges = (levels[codes][1:] + levels[codes][:-1]) / 2
    return Coding(
        np.dtype("u1"),
        lambda raw: levels[raw],
        lambda values: codes[np.searchsorted(edges, values)],
        (levels.min(), levels.max()),
    )
