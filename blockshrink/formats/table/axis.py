"""Where an axis jumps, and whether it is even enough in between."""

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.formats.document import Axis

JUMP = 10
"""A step this many times the usual one, and half as many times its neighbours, is a break."""
SHORTEST_PART = 16
"""Breaks that leave less than this between them, on average, are just uneven sampling."""
SPAN = 4
"""Evenness is judged over this many steps, which forgives jitter and coarse time stamps."""
JUDGED = 200_000


@np.errstate(over="ignore", invalid="ignore")
def describe_axis(name: str, positions: Floats) -> Axis:
    steps = np.diff(positions)
    early = steps[:JUDGED]
    moving = early[np.isfinite(early) & (early != 0)]
    if len(moving) < SHORTEST_PART:
        return Axis(name, positions)
    usual = median(np.abs(moving))
    np.abs(steps, out=steps)
    long = np.flatnonzero(steps > JUMP * usual)
    sides = [steps.take(long + side, mode="wrap") for side in (-1, 1)]
    breaks = long[~(steps[long] <= JUMP / 2 * np.fmin(*sides))] + 1
    # A counter that starts again and again from the same value has only wrapped around.
    wraps = len(breaks) > 1 and np.mean(positions[breaks] == positions[breaks[0]]) > 0.9
    if (wraps and usual == 1) or len(breaks) * SHORTEST_PART > len(positions):
        breaks = breaks[:0]

    notes = []
    if len(breaks):
        where = f"before sample {breaks[0] + 1:,}" if len(breaks) == 1 else f"{len(breaks):,} times"
        notes.append(f"the axis jumps {where}, so the parts were denoised apart")
    early = early[np.isfinite(early)]
    spans = early[: len(early) // SPAN * SPAN].reshape(-1, SPAN).sum(axis=1)
    if (typical := median(spans)) and np.mean(np.abs(spans / typical - 1) > 0.5) > 0.15:
        notes.append("the samples are unevenly spaced, but were treated as evenly spaced")
    return Axis(name, positions, tuple(breaks.tolist()), tuple(notes))
