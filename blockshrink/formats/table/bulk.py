"""Gather, hash and group many short runs of bytes at once."""

import numpy as np

from blockshrink.arrays import Integers, round_up

WORD = 8
"""Bytes are compared this many at a time, as one integer."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio, as in Knuth's multiplicative hashing."""


def byte_rows(text: bytes, starts: Integers, length: int) -> Integers:
    """`length` bytes from each start, shaped (starts, length)."""
    return byte_windows(text, length)[starts].view(np.uint8).reshape(len(starts), length)


def byte_windows(text: bytes | bytearray, length: int) -> Integers:
    """A view whose item i is the `length` bytes from offset i on."""
    return np.ndarray((len(text) - length + 1,), f"V{length}", text, strides=(1,))


def fingerprints(text: bytes, starts: Integers, lengths: Integers, widest: int) -> Integers:
    """A 64-bit hash of each cell's length and of its first `widest` bytes."""
    width = round_up(min(max(int(lengths.max()), 1), widest), WORD)
    words = byte_rows(text + bytes(width), starts, width).view(np.uint64)
    prefixes = np.tri(width + 1, width, -1, np.uint8) * np.uint8(0xFF)
    words &= prefixes.view(np.uint64).take(lengths, axis=0, mode="clip")
    keys = lengths.astype(np.uint64) * _MIXER
    for word in words.T:
        keys ^= word
        keys *= _MIXER
        keys ^= keys >> np.uint64(32)
    return keys
