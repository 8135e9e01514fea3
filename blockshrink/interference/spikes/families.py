"""Tell when things that look like spikes are a feature of the signal.

One narrow peak cannot be told from a cosmic ray. But spectral lines, heartbeats and the pulses of
a switching signal come in families, whose members resemble each other as accidents do not.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, median, ranked
from blockshrink.interference.spikes.narrow_runs import WIDEST, NarrowRuns

FAMILY = 3
"""So many narrow peaks of one kind are a family."""
KINDRED = 10.0
"""What is over this many times as tall as a family's usual member is not one of it."""
BEATS = 6
"""So many events can show a rhythm, or so many steps a switching signal."""
STEADY_RHYTHM = 0.2
"""Half of a rhythm's intervals are within this share of their median. By chance it is 0.7."""
SHARP_SHARE = 0.75
"""A rhythm is a machine's glitch if this share of its beats are single samples."""


class RealPeaks(NamedTuple):
    """A family of narrow peaks that belong to the signal.

    `tallest` is the greatest height among them. From the height `disguised` up, noise hides their
    shoulders, so that they look just like spikes.
    """

    tallest: float
    disguised: float

    def differ_from(self, found: NarrowRuns, *, asked: bool) -> Mask:
        """Which of the runs are surely not of this family."""
        differ = found.heights > 2 * self.tallest
        if asked:
            differ |= found.alone() & (found.heights < self.disguised)
        return found.abrupt() & differ


def real_peaks(found: NarrowRuns, times: Floats | None) -> RealPeaks | None:
    """The family that the doubtful runs form, if they are the rule among runs of their height."""
    beats = _heartbeats(found)
    doubtful = found.heights[found.flanked() | beats | isolated(found, times)]
    if len(doubtful) < FAMILY:
        return None
    typical = median(doubtful)
    peers = np.count_nonzero((found.heights >= typical / 2) & (found.heights <= typical * 2))
    if 2 * len(doubtful) < peers:
        return None
    are_disguised = beats.any() and np.mean(found.alone()[beats]) > 0.5
    return RealPeaks(
        tallest=float(doubtful[doubtful <= KINDRED * typical].max()),
        disguised=float(found.heights[beats].min()) / 2 if are_disguised else np.inf,
    )


def _heartbeats(found: NarrowRuns) -> Mask:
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
