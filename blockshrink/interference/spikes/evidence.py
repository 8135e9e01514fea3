"""Judge whether a block has spikes at all.

Among thousands of samples, noise and the signal's own sharp turns make a few runs that pass every
local test. So those runs are believed only if something about them is beyond such chance.
"""

import numpy as np

from blockshrink.arrays import Floats, Mask, runs
from blockshrink.interference.spikes.bridging import bridged, minmod
from blockshrink.interference.spikes.narrow_runs import FLANK, HUGE_HEIGHT, NOISY_BEND

RIVAL = 1.5
"""A peak of the signal rivals a spike that is less than this many times as tall."""
FEWEST_IN_A_CROWD, SAMPLES_PER_CHANCE = 6, 4096
"""A crowd of small spikes numbers at least so many, and one more for each so many samples."""
TALLEST, SIGHT, OVER_COMPANY = 8, 50, 4.0
"""To be named, most of the `TALLEST` spikes are `OVER_COMPANY` times the third largest step
within `SIGHT` samples."""
AT_REST = 0.1
"""An amount that is zero in this share of its samples comes in bursts, as rain does."""


def are_credible(values: Floats, spikes: Mask, noise: Floats, *, asked: bool) -> bool:
    """Whether to believe in the `spikes`. All arrays have shape (n,).

    If they were `asked` for, one that is huge beside its flanks is enough, or some that the
    signal's own peaks do not rival, or a crowd. Otherwise the tallest must catch the eye.
    """
    if spikes.all():
        return False
    rest = bridged(values, spikes)
    starts, stops = runs(spikes).T
    heights = np.maximum.reduceat(np.abs(values - rest), starts)
    is_inner = (starts > 0) & (stops < len(values))

    outward = np.arange(FLANK)[:, None]
    flanks = rest.take((starts - 1 - outward, stops + outward), mode="clip")
    bends = np.abs(np.diff(flanks, 2, axis=1)).max(axis=(0, 1))
    disturbance = np.maximum(bends - NOISY_BEND * noise[starts], noise[starts])
    lone_samples = np.count_nonzero(stops - starts == 1)
    if not (
        np.any(heights > HUGE_HEIGHT * disturbance)
        or lone_samples >= FEWEST_IN_A_CROWD + len(values) // SAMPLES_PER_CHANCE
        or _outnumber_rivals(heights[is_inner], rest, width=(stops - starts)[heights.argmax()])
    ):
        return False
    if asked:
        return True

    tallest = np.argsort(heights)[-TALLEST:]
    nearby = rest.take(starts[tallest, None] + np.arange(-SIGHT, SIGHT + 1), mode="clip")
    # Gusts and movements are abrupt too, but they have lesser company nearby.
    stands_alone = heights[tallest] > OVER_COMPANY * np.sort(np.abs(np.diff(nearby)))[:, -3]
    return bool(
        np.any(is_inner[tallest] & stands_alone)
        and 2 * heights[tallest][stands_alone].sum() > heights[tallest].sum()
        and not _comes_in_bursts(values, spikes)
    )


def _outnumber_rivals(heights: Floats, rest: Floats, *, width: int) -> bool:
    """Whether, from some height up, there are more spikes than peaks of like `width` in `rest`."""
    lag = width + 1
    rises = rest[lag:] - rest[:-lag]
    peaks = np.sort(np.abs(minmod(rises[:-lag], -rises[lag:])))
    rivals = len(peaks) - peaks.searchsorted(np.sort(heights)[::-1] / RIVAL)
    return bool(np.any(rivals <= np.arange(len(heights))))


def _comes_in_bursts(values: Floats, spikes: Mask) -> bool:
    """Whether the signal is an amount that is often nothing, and has lesser bursts as well."""
    return bool(values.min() == 0 and AT_REST < np.mean(values[~spikes] == 0) < 1)
