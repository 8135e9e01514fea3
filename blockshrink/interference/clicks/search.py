"""Find clicks in sound: brief bursts in what linear prediction cannot explain.

The pulses of a voice are such bursts too, and so is the attack of a note. But a pulse is followed
by more pulses, and an attack by the note, so a click must stand out from both sides.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, Integers, moving_mean, round_up

TICK_SECONDS = 0.0005
"""Prediction errors are judged by their largest size in each tick of this length."""
TICKS_PER_TILE = 5
TILES_PER_SIDE = 9
"""Each side is long enough to hold two pulses of a deep voice."""
ECHO_TILES = 4
"""The later side starts so many tiles on, since a scratch often strikes more than once."""
DULL_SECONDS = 0.0003
"""The errors are also judged after averaging over this long, which brings out a dull thump."""
CLICK_HEIGHT = 2.0
"""A click is this many times its background: the second highest tile on the louder side."""
CLEAR_HEIGHT = 5.0
"""Lips and consonants seldom reach this height."""
CLEAR_PER_SECOND, FEWEST_CLEAR = 0.5, 3
"""A recording crackles if it has clear clicks this often, and this many."""


class Clicks(NamedTuple):
    """For each click: the samples of its burst, its peak, and its height over the background."""

    starts: Integers
    stops: Integers
    peaks: Integers
    heights: Floats

    def clear(self) -> "Clicks":
        return Clicks(*(each[self.heights > CLEAR_HEIGHT] for each in self))


def crackles(clear_clicks: int, seconds: float) -> bool:
    return clear_clicks >= max(FEWEST_CLEAR, CLEAR_PER_SECOND * seconds)


def find_clicks(errors: Floats, rate: float) -> Clicks:
    """The clicks in a recording's prediction `errors`, shaped (n,), in order of time."""
    tick = max(round(TICK_SECONDS * rate), 2)
    tile = tick * TICKS_PER_TILE
    padded = np.zeros(round_up(len(errors), tile), errors.dtype)
    padded[: len(errors)] = errors
    dulled = moving_mean(padded, round(DULL_SECONDS * rate) | 1)
    sizes = np.maximum(_over_background(padded, tick), _over_background(dulled, tick))
    heights = np.maximum.reduceat(sizes, np.arange(0, len(sizes), tick))

    # Loud ticks with less than a tile between them are one click.
    loud = np.flatnonzero(heights > CLICK_HEIGHT)
    firsts = np.flatnonzero(np.diff(loud, prepend=-np.inf) >= TICKS_PER_TILE)
    if not len(firsts):
        return Clicks(loud, loud, loud, heights[:0])
    first_tick, last_tick = loud[firsts], np.maximum.reduceat(loud, firsts)

    # A burst starts at the first sample that rises above the background.
    near = (first_tick[:, None] * tick + np.arange(-tick, 2 * tick)).clip(0, len(errors) - 1)
    risen = sizes[near] > 1
    rows = np.arange(len(near))
    return Clicks(
        starts=near[rows, risen.argmax(axis=1)],
        stops=np.minimum((last_tick + 1) * tick, len(errors)),
        peaks=near[rows, np.abs(padded[near]).argmax(axis=1)],
        heights=np.maximum.reduceat(heights[loud], firsts),
    )


def _over_background(errors: Floats, tick: int) -> Floats:
    """The size of each error, as a multiple of its tile's background."""
    sizes = np.abs(errors).reshape(-1, tick * TICKS_PER_TILE)
    return np.ravel(sizes / _background(sizes.max(axis=1))[:, None])


def _background(by_tile: Floats) -> Floats:
    """For each tile, the second highest of the tiles on its louder side."""
    margin = TILES_PER_SIDE + ECHO_TILES
    windows = sliding_window_view(np.pad(by_tile, margin, mode="reflect"), TILES_PER_SIDE)
    second = np.sort(windows)[:, -2]
    before = second[ECHO_TILES : ECHO_TILES + len(by_tile)]
    after = second[margin + ECHO_TILES :][: len(by_tile)]
    # The floor keeps the flicker of a last bit in digital silence from counting.
    return np.asarray(np.maximum(before, after) + 1e-3 * by_tile.max() + 1e-30)
