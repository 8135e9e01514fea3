"""Estimate points that are unevenly spaced, or unequally certain, in up to three ways at once.

In their order
    The points are taken as evenly spaced. That keeps steps and narrow peaks, but on a slope it
    mistakes the uneven spacing for signal.
Smoothed
    A Whittaker smoother uses each point's position and weight exactly. A method that the user
    named does not get this rival.
On a grid
    Unevenly spaced points are moved to an even grid, on which tones and repeats show.

The ways are blended by their local risk, like the candidates of an even signal.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, group_sums
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.variance import Variance
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.methods import DEFAULT, FRAMES, Blended, Method
from blockshrink.estimator.irregular.points import Points, per_sample
from blockshrink.estimator.irregular.regridding import Grid, regrid
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.sinusoids import find_sinusoids
from blockshrink.rules.whittaker import sample_variances, smooth_adaptively

IN_ORDER_ONLY = {"haar", "db2", "sym4", "jumps"}
"""These candidates follow steps and narrow peaks, which the grid blurs."""
BOTH_WAYS = {"stft 32", "stft 256", UNCHANGED.basis}
"""These also run in order, for tones among nearly even points. All others run on the grid only."""


class Way(NamedTuple):
    """What one way removed from each point, and the covariance of the rest with the point's noise.

    Both have shape (points,). `shares` gives each label's weight within this way, per cell or as
    one number.
    """

    removed: Floats
    divergences: Floats
    shares: dict[str, Floats]


class Smoothed(NamedTuple):
    """The smoother's result, the grid that was built from it, and the sinusoids' divergences.

    Sinusoids are part of the smoother's estimate, and are left off the grid.
    """

    way: Way
    grid: Grid | None
    of_sinusoids: Floats


def estimate_scattered(
    signals: Sequence[Points], method: Method, *, threads: int | None
) -> list[Blended]:
    """The estimate at the points of each signal. Like signals are worked on at once."""
    automatic = _is_automatic(method)
    for_order, for_grid = _divided(method) if automatic else (method, method)
    smoothed = [_smoothed(points, seek_sinusoids=automatic) for points in signals]
    grids = [(each.grid.signal, each.grid.variance) for each in smoothed if each.grid]
    even = [(each.values, each.variance) for each in signals if each.clock.is_even]
    uneven = [(each.values, each.variance) for each in signals if not each.clock.is_even]
    of_even = iter(method.estimate(even, threads=threads))
    of_uneven = iter(for_order.estimate(uneven, threads=threads))
    of_grids = iter(for_grid.estimate(grids, threads=threads))

    results = []
    for points, smooth in zip(signals, smoothed, strict=True):
        rivals = [smooth.way] if automatic else []
        if smooth.grid:
            on_grid = next(of_grids)
            added, divergences = smooth.grid.corrections(on_grid.estimate)
            shares = {label: share.mean() for label, share in on_grid.shares.items()}
            rivals.append(
                Way(smooth.way.removed - added, divergences + smooth.of_sinusoids, shares)
            )
        in_order = next(of_even if points.clock.is_even else of_uneven)
        results.append(_blended(points, in_order, rivals) if rivals else in_order)
    return results


def _is_automatic(method: Method) -> bool:
    """Whether the method is the default one, or a selection from it."""
    candidates = set(method.candidates)
    return method.blended and candidates <= set(DEFAULT) and not candidates <= {*FRAMES, UNCHANGED}


def _divided(method: Method) -> tuple[Method, Method]:
    """The candidates for uneven points in order, and for their grid. Each runs about once."""
    in_order = [each for each in method.candidates if each.basis in IN_ORDER_ONLY | BOTH_WAYS]
    on_grid = [each for each in method.candidates if each.basis not in IN_ORDER_ONLY]
    # The smoother serves the ends, so they need no first estimate.
    quick = replace(method, ends="mirror") if method.ends == "estimate" else method
    return replace(quick, candidates=tuple(in_order)), replace(quick, candidates=tuple(on_grid))


def _smoothed(points: Points, *, seek_sinusoids: bool) -> Smoothed:
    (positions, is_even), rest = points.clock, points.values.astype(float)
    variances = sample_variances(points.variance, len(rest))
    weights, of_sinusoids = 1 / variances, np.zeros(len(rest))
    if seek_sinusoids and not is_even and (sinusoids := find_sinusoids(positions, rest, weights)):
        rest, of_sinusoids = rest - sinusoids.values, sinusoids.leverages * variances
    (smooth,) = smooth_adaptively(positions, rest, points.variance)
    return Smoothed(
        way=Way(rest - smooth.values, smooth.variances + of_sinusoids, {"splines": np.ones(1)}),
        grid=None if is_even else regrid(points, rest, weights, smooth.values),
        of_sinusoids=of_sinusoids,
    )


def _blended(points: Points, in_order: Blended, rivals: list[Way]) -> Blended:
    values, dtype = points.values, points.values.dtype
    variances = sample_variances(points.variance, len(values))
    divergences = per_sample(in_order.estimate.weighted_divergence, variances)
    ways = [Way(in_order.estimate.removed, divergences, in_order.shares), *rivals]

    # Judged in units of each point's own noise, the precise points decide.
    deviations = np.sqrt(variances)
    standardised = [_as_estimate(way, dtype, deviations) for way in ways]
    padded = PaddedSignal(values, len(values), Variance(points.variance.spectrum))
    mix, weights = blend(standardised, padded)

    estimates = [_as_estimate(way, dtype) for way in ways]
    divergence = (weights * [each.weighted_divergence for each in estimates]).sum(axis=0)
    shares: dict[str, Floats] = {}
    for way, weight in zip(ways, weights, strict=True):
        for label, share in way.shares.items():
            shares[label] = shares.get(label, 0) + share * weight
    removed = (mix.removed * deviations).astype(dtype)
    return Blended(
        estimate=Estimate(removed, divergence, in_order.estimate.blocks),
        shares=shares,
        candidates=[*in_order.candidates, *estimates[1:]],
        weights=np.vstack((in_order.weights * weights[0], weights[1:])),
    )


def _as_estimate(way: Way, dtype: np.dtype, unit: Floats | float = 1) -> Estimate:
    divergence = group_sums(way.divergences / unit**2)
    return Estimate((way.removed / unit).astype(dtype), divergence.astype(dtype))
