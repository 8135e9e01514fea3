"""The step to which a converter, or the file's few digits, rounded a signal."""

import numpy as np

from blockshrink.arrays import Floats, ranked

FEWEST_MOVES = 12
"""Fewer small moves than this may be multiples of a step by chance."""
SMALL = 4.5
"""Moves of up to this many steps are checked, since rounding errors add up in larger ones."""
OFF_GRID = 0.2
"""A move is a multiple of the step if it lies within this share of one, given few digits."""
ON_GRID = 0.9
"""The share of the small moves that must be multiples: a few values may lie off the grid."""


def rounding_step(values: Floats) -> float:
    """The amount of which the moves between neighbours are multiples; 0 if there is none."""
    sizes = np.abs(values[1:] - values[:-1])
    sizes = sizes[sizes > 0]
    if len(sizes) < FEWEST_MOVES:
        return 0.0
    # The smallest move may come from a stray value, so one a little up the ranks is tried too.
    for rank in (min(len(sizes) // 10, FEWEST_MOVES), 0):
        guess = ranked(sizes, rank)
        small = sizes[sizes < SMALL * guess]
        singles = small[np.abs(small / guess - 1) < 0.5]
        if len(singles) == len(small) and len(sizes) == len(values) - 1:  # a ramp that never rests
            break
        step = float(singles.mean())
        misfits = np.abs(small / step - np.maximum(np.rint(small / step), 1))
        if len(small) >= FEWEST_MOVES and np.mean(misfits < OFF_GRID) > ON_GRID:
            return step
    return 0.0
