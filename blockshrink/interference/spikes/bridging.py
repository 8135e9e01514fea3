"""What a signal would have been where its samples are spikes."""

import numpy as np

from blockshrink.arrays import Floats, Mask

LONGEST_ARC = 3
"""Longer runs get a straight line, since an arc would magnify the noise at its ends."""


def bridged(values: Floats, spikes: Mask) -> Floats:
    """`values` with an arc across each run of `spikes`.

    The arc bends only as far as both sides agree, so it follows the top of a peak and does not
    ring beside a step.
    """
    good, bad = np.flatnonzero(~spikes), np.flatnonzero(spikes)
    around = good.take(good.searchsorted(bad) + np.arange(-2, 2)[:, None], mode="clip")
    known = values[around]
    before, across, after = np.diff(known, axis=0) / np.maximum(np.diff(around, axis=0), 1)
    curvature = minmod(
        (across - before) / np.maximum(around[2] - around[0], 1),
        (after - across) / np.maximum(around[3] - around[1], 1),
    )
    curvature[around[2] - around[1] > LONGEST_ARC + 1] = 0
    filled = values.copy()
    filled[bad] = known[1] + (bad - around[1]) * (across + curvature * (bad - around[2]))
    return filled


def minmod(first: Floats, second: Floats) -> Floats:
    """Whichever is nearer to zero, or zero where they differ in sign."""
    return np.asarray(np.clip(0, np.minimum(first, second), np.maximum(first, second)))
