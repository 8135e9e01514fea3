"""Bad readings that all land near one wrong level, however thickly they come.

Where a third of the samples are bad, no run has calm surroundings. But the values then fall into
two groups with a wide empty gap between them.
"""

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, ranked, runs
from blockshrink.interference.spikes.families import BEATS
from blockshrink.interference.spikes.narrow_runs import WIDEST

PROBE = 512
"""Values among which the gap is sought."""
MOST_STRAYS = 0.4
"""Beyond this share, it is unclear which level is the wrong one."""
GAP_QUANTA = 8
"""Counts and rounded readings have gaps of their own. This one is so many times wider."""


def stray_readings(values: Floats, quantum: float) -> Mask | None:
    """The samples in short, scattered runs across a gap from the rest; None if there are none."""
    probe = np.sort(values[:: len(values) // PROBE | 1])
    gaps = np.diff(probe)
    at = int(gaps.argmax())
    are_below = 2 * (at + 1) < len(probe)
    spread = max(_spread(probe[: at + 1]), _spread(probe[at + 1 :]))
    fewer = min(at + 1, len(gaps) - at)
    if fewer < BEATS or gaps[at] <= max(2 * spread, GAP_QUANTA * quantum):
        return None

    middle = probe[at] + gaps[at] / 2
    strays: Mask = values < middle if are_below else values > middle
    # The flanks of real peaks pass through the gap, though the probe may have missed them.
    in_gap = np.count_nonzero(np.abs(values - middle) < 0.4 * gaps[at])
    if in_gap > np.count_nonzero(strays) / 20:
        return None
    starts, stops = runs(strays).T
    widths = stops - starts
    if len(widths) < BEATS or strays.mean() > MOST_STRAYS:
        return None
    # A signal that switches between two levels stays for longer, or keeps a rhythm.
    if ranked(widths, len(widths) * 3 // 4) > WIDEST // 2 + 1 or _is_periodic(starts):
        return None
    strays[strays] = np.repeat(widths <= 2 * WIDEST, widths)
    return strays


def _spread(ascending: Floats) -> float:
    """The range of the middle nine tenths."""
    return float(ascending[len(ascending) * 19 // 20] - ascending[len(ascending) // 20])


def _is_periodic(starts: Integers) -> bool:
    return bool(np.ptp(np.diff(starts)) <= 2)
