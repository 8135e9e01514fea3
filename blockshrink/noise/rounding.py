"""The step to which a converter, or the file's few digits, rounded a signal."""

import numpy as np

from blockshrink.arrays import Floats, ranked

FEWEST_MOVES = 12
"""Fewer small moves than this may be multiples of a step by chance."""
SMALL = 4.5
"""Moves of up to this many steps are checked, since rounding errors add up in larger ones."""
OFF_GRID = 0.2
"""A move is a multiple of the step if it lies within this share of one, given few digits."""
STRAYS, STRAY_SHARE = 2, 0.1
"""This many small moves may be no multiples, or this share: a stray value makes two of them."""


def rounding_step(values: Floats) -> float:
    """The amount of which the moves between neighbours are multiples; 0 if there is none."""
    sizes = np.abs(values[1:] - values[:-1])
    sizes = sizes[sizes > 0]
    if len(sizes) < FEWEST_MOVES:
        return 0.0
    # The smallest move may come from a stray value, so one a little up the ranks is tried too.
    for rank in (min(max(len(sizes) // 10, STRAYS), FEWEST_MOVES), 0):
        guess = ranked(sizes, rank)
        small = sizes[sizes < SMALL * guess]
        singles = small[np.abs(small / guess - 1) < 0.5]
        if len(singles) == len(small) and len(sizes) == len(values) - 1:  # a ramp that never rests
            break
        step = float(singles.mean())
        misfits = np.abs(small / step - np.maximum(np.rint(small / step), 1))
        strays = np.count_nonzero(misfits >= OFF_GRID)
        if len(small) - strays >= FEWEST_MOVES and strays <= max(STRAYS, STRAY_SHARE * len(small)):
            return step
    return 0.0


def without_stairs(values: Floats, step: float) -> Floats:
    """The values, with a straight ramp through each run that a slow slope passed on its way.

    Where the rounded value changes, the signal is known to lie midway between the two levels. No
    threshold can use that, and an estimate that keeps edges would keep every stair.
    """
    with np.errstate(invalid="ignore"):  # infinities are missing, and count as a large move
        moves = np.rint(np.diff(values) / step)
    starts = np.flatnonzero(moves) + 1
    if len(starts) < FEWEST_MOVES:
        return values
    moves = moves[starts - 1]
    onward = (np.abs(moves[1:]) == 1) & (moves[1:] == moves[:-1])
    # Noise also leads through a level now and then, but seldom through two in a row.
    onward &= np.append(onward[1:], False) | np.append(False, onward[:-1])
    lengths = np.diff(starts)
    slopes = np.repeat(np.where(onward, moves[1:], 0) * step / lengths, lengths)
    if not slopes.any():
        return values
    inner = np.arange(starts[0], starts[-1])
    ramped = values.copy()
    ramped[inner] += slopes * (inner - np.repeat(starts[:-1] + (lengths - 1) / 2, lengths))
    return ramped
