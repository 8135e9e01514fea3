"""Between samples and the slowly changing complex amplitudes of a wave's harmonics.

Both directions go through a table of one cycle for each frame, so the work per sample does not
depend on the number of harmonics, and samples may be missing or unevenly spaced.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers

ENTRIES, FEWEST_ENTRIES = 8, 128
"""A table has at least so many entries per cycle of the highest harmonic, and so many in all."""


class Frames(NamedTuple):
    """Where samples lie among frames that are evenly spaced in time. Arrays have shape (n,).

    Each sample is the `fraction` of the way from the centre of frame `before` to the next.
    """

    before: Integers
    fraction: Floats

    def between(self, per_frame: Floats) -> Floats:
        """Straight lines through a value for each frame, at each sample."""
        return np.asarray(per_frame[self.before] + np.diff(per_frame)[self.before] * self.fraction)


def frames_at(seconds: Floats, hop: float) -> Frames:
    position = seconds / hop
    before = position.astype(int)
    return Frames(before, position - before)


def hann_weights(frames: Frames) -> Floats:
    """Each sample's weight in the frame after it. The rest of 1 is its weight in the one before."""
    return np.asarray(np.sin(np.pi / 2 * frames.fraction.astype(np.float32)) ** 2, float)


def frame_sums(values: Floats, slots: Integers, later: Floats, shape: tuple[int, int]) -> Floats:
    """Add `values` into flat `slots` of a table with a row per frame, and the row after.

    The next row gets the share `later` of each value.
    """
    rows, size = shape
    passed_on = values * later
    sums = np.bincount(slots, values - passed_on, rows * size)
    np.add.at(sums[size:], slots, passed_on)
    return sums.reshape(shape)


def analyse(
    values: Floats, cycles: Floats, frames: Frames, later: Floats, *, count: int, orders: Integers
) -> Floats:
    """Hann-weighted sums of `values * exp(-2 pi i order cycles)`, shaped (count, orders).

    `cycles` is the fundamental's phase at each sample, and `later` is `hann_weights(frames)`.
    """
    waves = _one_cycle(tuple(orders.tolist()))
    size = waves.shape[1]
    slots = frames.before * size + (np.rint(cycles * size).astype(int) & (size - 1))
    return np.asarray(frame_sums(values, slots, later, (count, size)) @ waves.T).view(complex)


def synthesise(amplitudes: Floats, cycles: Floats, frames: Frames, orders: Integers) -> Floats:
    """The real part of the sum of `amplitude * exp(2 pi i order cycles)`, at each sample.

    `amplitudes` has shape (frames, orders), and is interpolated between frames.
    """
    waves = _one_cycle(tuple(orders.tolist()))
    size = waves.shape[1]
    first, last = int(frames.before[0]), int(frames.before[-1]) + 1
    # Straight lines between the entries weaken each harmonic by this much.
    raised = np.ascontiguousarray(amplitudes[first : last + 1] / np.sinc(orders / size) ** 2)
    tables = (raised.view(float) @ waves).ravel()

    position = cycles * size
    entry = np.floor(position).astype(int)
    position -= entry
    row = (frames.before - first) * size

    def at(entries: Integers) -> Floats:
        slots = row + (entries & (size - 1))
        earlier = tables[slots]
        return np.asarray(earlier + (tables[size:][slots] - earlier) * frames.fraction)

    wave = at(entry)
    return np.asarray(wave + (at(entry + 1) - wave) * position)


def turn(cycles: Floats, orders: Integers) -> Floats:
    """The factors that advance each harmonic by the fundamental's `cycles`: (frames, orders)."""
    powers = np.broadcast_to(np.exp(2j * np.pi * cycles)[:, None], (len(cycles), orders[-1]))
    return np.cumprod(powers, axis=1)[:, orders - 1]


@lru_cache(maxsize=8)
def _one_cycle(orders: tuple[int, ...]) -> Floats:
    """Each harmonic's cosine and negated sine over one cycle, shaped (2 * orders, entries).

    The rows alternate as the real and imaginary parts of complex numbers do in memory.
    """
    size = max(1 << (ENTRIES * max(orders) - 1).bit_length(), FEWEST_ENTRIES)
    turn = np.exp(-2j * np.pi * np.arange(size) / size)
    return np.asarray(turn[np.outer(np.arange(size), orders) % size]).view(float).T.copy()
