"""Judge whether a block has spikes at all.

Among thousands of samples, noise and the signal's own sharp turns make a few runs that pass every
local test. So those runs are believed only if something about them is beyond such chance.
"""

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, runs
from blockshrink.interference.spikes.bridging import bridged, minmod
from blockshrink.interference.spikes.narrow_runs import (
    FLANK,
    HUGE_HEIGHT,
    NOISY_BEND,
    PLAIN_HEIGHT,
    STIR,
)

RIVAL = 1.5
"""A peak of the signal rivals a spike that is less than this many times as tall."""
SHOULDER = 1.5
"""A run whose neighbours are raised by this many noise deviations is the cusp of a real peak."""
FEWEST_IN_A_CROWD, SAMPLES_PER_CHANCE = 6, 4096
"""A crowd of small spikes numbers at least so many, and one more for each so many samples."""
TALLEST, SIGHT, OVER_COMPANY = 8, 50, 4.0
"""To be named, most of the `TALLEST` spikes are `OVER_COMPANY` times the third largest step
within `SIGHT` samples."""
AT_REST = 0.1
"""An amount that is zero in this share of its samples comes in bursts, as rain does."""


def are_credible(values: Floats, spikes: Mask, noise: Floats, *, asked: bool) -> bool:
    """Whether to believe in the `spikes`. All arrays have shape (n,).

    If they were `asked` for, one that stands far above its flanks is enough, or some that the
    signal's own peaks do not rival, or a crowd. Otherwise the tallest must also catch the eye.
    """
    if spikes.all():
        return False
    rest = bridged(values, spikes)
    starts, stops = runs(spikes).T
    heights = np.maximum.reduceat(np.abs(values - rest), starts)
    is_inner = (starts > 0) & (stops < len(values))
    outward = np.arange(FLANK)[:, None]
    # Shaped (2 sides, FLANK, spikes), and turned so that each spike points up.
    flanks = values.take((starts - 1 - outward, stops + outward), mode="clip")
    flanks = flanks * np.sign(values[starts] - rest[starts])
    levels = noise[starts]

    bends = np.abs(np.diff(flanks, 2, axis=1)).max(axis=(0, 1))
    disturbance = np.maximum(bends - NOISY_BEND * levels, levels)
    shoulders = flanks[:, 0].mean(axis=0) - flanks[:, 2:].mean(axis=(0, 1))
    is_cusp = shoulders > np.maximum(SHOULDER * levels, STIR * heights)
    is_needle = (stops - starts == 1) & is_inner & (shoulders < levels) & (disturbance < 2 * levels)
    is_clear = heights > np.where(is_needle, PLAIN_HEIGHT, HUGE_HEIGHT) * disturbance
    crowd = FEWEST_IN_A_CROWD + len(values) // SAMPLES_PER_CHANCE
    if not (is_clear.any() or np.count_nonzero(is_needle) >= crowd):
        peaks = _peak_heights(rest, width=(stops - starts)[heights.argmax()])
        if not _outnumber(heights[is_inner & ~is_cusp], np.append(peaks, heights[is_cusp])):
            return False
    return asked or (
        _catch_the_eye(rest, starts, heights, is_inner) and not _is_bursty(values, spikes)
    )


def _catch_the_eye(rest: Floats, starts: Integers, heights: Floats, is_inner: Mask) -> bool:
    """Whether the tallest spikes dwarf the steps of `rest` around them."""
    tallest = np.argsort(heights)[-TALLEST:]
    nearby = rest.take(starts[tallest, None] + np.arange(-SIGHT, SIGHT + 1), mode="clip")
    # Gusts and movements are abrupt too, but they have lesser company nearby.
    stands_alone = heights[tallest] > OVER_COMPANY * np.sort(np.abs(np.diff(nearby)))[:, -3]
    return bool(
        np.any(is_inner[tallest] & stands_alone)
        and 2 * heights[tallest][stands_alone].sum() > heights[tallest].sum()
    )


def _peak_heights(values: Floats, *, width: int) -> Floats:
    """How far each sample lies beyond both of those that are `width` and one samples away."""
    lag = width + 1
    rises = values[lag:] - values[:-lag]
    return np.asarray(np.abs(minmod(rises[:-lag], -rises[lag:])))


def _outnumber(heights: Floats, peaks: Floats) -> bool:
    """Whether, from some height up, there are more spikes than `peaks` that rival them."""
    rivals = len(peaks) - np.sort(peaks).searchsorted(np.sort(heights)[::-1] / RIVAL)
    return bool(np.any(rivals <= np.arange(len(heights))))


def _is_bursty(values: Floats, spikes: Mask) -> bool:
    """Whether the signal is an amount that is often nothing, and has lesser bursts as well."""
    return bool(values.min() == 0 and AT_REST < np.mean(values[~spikes] == 0) < 1)
