"""Tell when things that look like spikes are a feature of the signal.

One narrow peak cannot be told from a cosmic ray. But spectral lines, heartbeats and the pulses of
a switching signal come in families, whose members resemble each other as accidents do not.
"""

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, median, ranked
from blockshrink.interference.spikes.narrow_runs import WIDEST, NarrowRuns

FAMILY = 3
"""So many narrow peaks of one kind are a family."""
BEATS = 6
"""So many events can show a rhythm, or so many steps a switching signal."""
STEADY_RHYTHM = 0.2
"""Half of a rhythm's intervals are within this share of their median. By chance it is 0.7."""
SHARP_SHARE = 0.75
"""A rhythm is a machine's glitch if this share of its beats are single samples."""


def height_of_real_peaks(found: NarrowRuns, beats: Mask, times: Floats | None) -> float:
    """The greatest height of the doubtful runs, if they are the rule among their peers; else 0."""
    doubtful = found.flanked() | beats | isolated(found, times)
    if np.count_nonzero(doubtful) < FAMILY:
        return 0.0
    typical = median(found.heights[doubtful])
    peers = np.count_nonzero((found.heights >= typical / 2) & (found.heights <= typical * 2))
    if 2 * np.count_nonzero(doubtful) < peers:
        return 0.0
    return float(found.heights[doubtful].max())


def heartbeats(found: NarrowRuns) -> Mask:
    """Which are the tall runs, if those keep a rhythm and have some width; otherwise none."""
    tall = found.heights > ranked(found.heights, len(found.heights) * 3 // 4) / 2
    is_sharp = found.alone() & (found.widths == 1)
    if _is_rhythmic(found.starts[tall]) and np.mean(is_sharp[tall]) < SHARP_SHARE:
        return tall
    return np.zeros_like(tall)


def isolated(found: NarrowRuns, times: Floats | None) -> Mask:
    """Which runs lie so far from a neighbour that the signal could have got there unseen."""
    if times is None:
        return np.zeros(len(found.starts), bool)
    intervals = np.abs(np.diff(times))
    sides = intervals.take((found.starts - 1, found.starts + found.widths - 1), mode="clip")
    # Stamps that are only rounded or jittered differ by less than this.
    short = ranked(intervals, len(intervals) // 4)
    return np.asarray(sides.max(axis=0) > 1.7 * (short or np.inf))


def _is_rhythmic(starts: Integers) -> bool:
    intervals = np.diff(starts)
    intervals = intervals[intervals > WIDEST] if np.any(intervals > 4 * WIDEST) else intervals
    if len(intervals) < BEATS:
        return False
    usual = median(intervals)
    steady = np.count_nonzero(np.abs(intervals - usual) < STEADY_RHYTHM * usual)
    # Among few intervals, half can agree by chance.
    return bool(steady >= max(len(intervals) / 2, min(len(intervals), 2 * BEATS) * 3 / 4))


def are_alike(heights: Floats) -> bool:
    """Whether there is a family of peaks of nearly one height."""
    alike = np.count_nonzero(heights > ranked(heights, len(heights) * 3 // 4) / 1.5)
    return bool(alike >= max(FAMILY, len(heights) / 2))


def switches_by(rest: Floats, heights: Floats) -> bool:
    """Whether `rest` often jumps by the usual of these `heights`, which are then brief switches."""
    steps = np.abs(np.diff(rest)) / median(heights)
    is_jump = (np.abs(steps[1:-1] - 1) < 0.2) & (np.maximum(steps[:-2], steps[2:]) < 0.3)
    return bool(np.count_nonzero(is_jump) >= max(BEATS, len(heights) / 2))
