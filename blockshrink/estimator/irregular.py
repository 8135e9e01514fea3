"""Estimate a window whose samples are missing, unevenly spaced, repeated or unequally certain.

The samples that are present become points. If those are even after all, as when a sensor fills
every fifth row, the method runs on them directly. If they are even but for a few holes, the holes
are filled. Anything else is left to `scattered`.
"""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Integers, median
from blockshrink.bases.clock import has_equal_steps, read_clock
from blockshrink.bases.variance import Variance
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator import gaps
from blockshrink.estimator.points import Points, back_to_window, points_of
from blockshrink.estimator.regridding import shortened
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.estimator.scattered import estimate_scattered
from blockshrink.noise.model import SHORTEST

FEW_HOLES = 0.2
"""Holes per point up to which filling them is as accurate as treating the points as scattered."""
OFF_GRID = 0.02
"""A step this close to a whole number of typical steps lies on their grid."""
UNEQUAL = 0.1
"""Weights pay once the logarithms of neighbours' variances differ by this much, in mean square."""
LOOKED_AT = 1024
"""Pairs of neighbours that are enough to tell."""


def is_irregular(window: ScaledWindow) -> bool:
    if window.present is not None or _is_unequally_certain(window.variance):
        return True
    if window.times is None or has_equal_steps(window.times):
        return False
    return not read_clock(window.times, window.signal).is_even


def estimate_irregular(
    window: ScaledWindow, method: Method, *, inner: bool, threads: int | None
) -> Blended:
    """The estimate is `window.signal - removed` at every index, missing ones too."""
    points = points_of(window)
    signal, variance, places = points.values, points.variance, np.arange(len(points.values))
    if len(signal) < SHORTEST:
        # A few distinct times, each measured often: their means are all that can be said.
        method = replace(method, candidates=(UNCHANGED,))
    elif _is_unequally_certain(variance) or (slots := _slots(points, len(window.signal))) is None:
        blended = estimate_scattered(points, method, threads=threads)
        return back_to_window(blended, signal, places, points, window)
    elif not points.clock.is_even:
        places = slots
        signal, variance = gaps.spread_out(signal, variance, places, tones=method.blended)
    (blended,) = method.estimate([(signal, variance)], inner=inner, threads=threads)
    return back_to_window(blended, signal, places, points, window)


def _is_unequally_certain(variance: Variance) -> bool:
    """Whether the noise's level changes from sample to sample, and not only gradually."""
    if (profile := variance.profile) is None:
        return False
    stride = (len(profile) // LOOKED_AT) | 1
    return bool(np.mean(np.log(profile[1::stride] / profile[:-1:stride]) ** 2) > UNEQUAL)


def _slots(points: Points, room: int) -> Integers | None:
    """Each point's index on an even grid with few holes; None if there is no such grid.

    Long holes are shortened if the grid would outgrow both `room` and twice the points.
    """
    if points.clock.is_even:
        return np.arange(len(points.values))
    steps = np.diff(points.clock.positions)
    if not steps.all():
        return None
    steps = steps / median(steps)
    counts = np.rint(steps)
    holes = counts > 1
    if holes.mean() > FEW_HOLES or np.abs(steps[~holes] - 1).max() > OFF_GRID:
        return None
    counts = shortened(counts, max(room, 2 * len(steps))).astype(int)
    return np.concatenate(([0], np.cumsum(counts)))
