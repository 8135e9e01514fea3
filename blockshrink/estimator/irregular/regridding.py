"""Move scattered points onto an even grid, where oscillations and repeats can be recognised.

A smooth first fit is carried to the grid, and what it leaves of each point is added to the nearest
node, weighted against the points around it. To first order that keeps the signal, and it gives the
noise of a weighted mean, which plain interpolation does not.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.clock import shortened, typical_step
from blockshrink.bases.variance import Variance
from blockshrink.estimator.irregular.points import Points, per_sample
from blockshrink.rules.james_stein import Estimate

WIDEST_STEP = 4
"""The grid's step is the points' mean step, but at most this many times their median step."""
NEARBY = 7
"""Nodes to either side over which the points' weight is averaged."""
THINNEST = 0.2
"""That average is at least this share of the points' typical weight, even in a gap."""
CLOSEST = 1e-3
"""Nodes. The slope between points that are closer than this would be rounding error."""


class Grid(NamedTuple):
    """An evenly sampled stand-in for some points.

    Attributes
    ----------
    signal, variance
        The stand-in and its noise, shape (nodes,).
    first_fit
        The smooth fit at the nodes.
    places
        Where each point lies, in nodes; shape (points,).
    """

    signal: Floats
    variance: Variance
    first_fit: Floats
    places: Floats

    def corrections(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """What an estimate of `signal` adds to the first fit at each point, and its divergence."""
        assert self.variance.profile is not None
        nodes = np.arange(len(self.signal))
        added = self.signal - estimate.removed - self.first_fit
        divergences = per_sample(estimate.weighted_divergence, self.variance.profile)
        return np.interp(self.places, nodes, added), np.interp(self.places, nodes, divergences)


def regrid(points: Points, values: Floats, weights: Floats, smooth: Floats) -> Grid:
    """The grid for `values` at the points, given their `weights` and the `smooth` fit to them.

    Long gaps are shortened, so that there are at most one and a half nodes per point.
    """
    steps = np.diff(points.clock.positions)
    step = min(steps.mean(), WIDEST_STEP * typical_step(steps))
    places = np.concatenate(([0], np.cumsum(shortened(steps / step, 1.5 * len(steps)))))
    nearest = np.rint(places).astype(int)
    first_fit = _hermite(places, smooth, nearest[-1] + 1)

    nearby = moving_mean(moving_mean(np.bincount(nearest, weights), NEARBY), NEARBY)
    nearby = np.maximum(nearby, THINNEST * np.interp(np.arange(len(nearby)), places, weights))
    signal = first_fit + np.bincount(nearest, weights * (values - smooth)) / nearby
    variance = Variance(points.variance.spectrum, 1 / nearby)
    return Grid(signal.astype(points.values.dtype), variance, first_fit, places)


def _hermite(places: Floats, values: Floats, count: int) -> Floats:
    """Cubic interpolation to the first `count` nodes, from smooth `values` at `places`."""
    widths, rises = np.diff(places), np.diff(values)
    # The slope at a point is that of the parabola through it and its two neighbours.
    apart = np.maximum(widths, CLOSEST)
    slopes = np.convolve(rises / apart**2, [1, 1]) / np.convolve(1 / apart, [1, 1])
    position = np.interp(np.arange(count), places, np.arange(len(places)))
    left = np.minimum(position.astype(int), len(places) - 2)
    along, width, rise = position - left, widths[left], rises[left]
    bulge = (1 - along) * (slopes[left] * width - rise) - along * (slopes[left + 1] * width - rise)
    return np.asarray(values[left] + along * (rise + (1 - along) * bulge))
