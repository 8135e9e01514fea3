"""Estimate points that are unevenly spaced, or unequally certain, in three ways at once.

In their order
    The points are taken as evenly spaced. That keeps steps and narrow peaks, but on a slope it
    mistakes the uneven spacing for signal.
Smoothed
    A Whittaker smoother uses each point's position and weight exactly.
On a grid
    The method works on an even stand-in, in which it can find tones and repeats.

The three are blended by their local risk, like the candidates of an even signal.
"""

import numpy as np

from blockshrink.arrays import group_sums
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.variance import Variance
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.methods import DEFAULT, FRAMES, Blended, Method
from blockshrink.estimator.points import Points, per_sample
from blockshrink.estimator.regridding import regrid
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.sinusoids import Sinusoids, find_sinusoids
from blockshrink.rules.whittaker import sample_variances, smooth_adaptively


def estimate_scattered(points: Points, method: Method, *, threads: int | None) -> Blended:
    """The estimate at the points. A method that the user named gets no smoother as a rival."""
    positions, values, spectrum = points.clock.positions, points.values, points.variance.spectrum
    variances = sample_variances(points.variance, len(values))
    weights, automatic = 1 / variances, _is_automatic(method)

    sinusoids = None
    if automatic and not points.clock.is_even:
        sinusoids = find_sinusoids(positions, values.astype(float), weights)
    sinusoids = sinusoids or Sinusoids(np.zeros(len(values)), np.zeros(len(values)))
    rest = values - sinusoids.values
    (smooth,) = smooth_adaptively(positions, rest, points.variance)
    grid = regrid(points, rest, weights, smooth.values)
    in_order, on_grid = method.estimate(
        [(values, points.variance), (grid.signal, grid.variance)], threads=threads
    )

    # Each way gives what it removed from each point, and the covariance of the rest with its noise.
    added, divergences = grid.corrections(on_grid.estimate)
    in_sinusoids = sinusoids.leverages * variances
    ways = [
        (in_order.estimate.removed, per_sample(in_order.estimate.weighted_divergence, variances)),
        (rest - smooth.values - added, divergences + in_sinusoids),
    ]
    if automatic:
        ways.append((rest - smooth.values, smooth.variances + in_sinusoids))
    estimates = [
        Estimate(removed.astype(values.dtype), group_sums(divergence).astype(values.dtype))
        for removed, divergence in ways
    ]

    # Judged in units of each point's own noise, the precise points decide.
    deviations = np.sqrt(variances)
    standardised = [Estimate(removed / deviations, group_sums(d * weights)) for removed, d in ways]
    mix, shares = blend(standardised, PaddedSignal(values, len(values), Variance(spectrum)))
    divergence = (shares * [each.weighted_divergence for each in estimates]).sum(axis=0)

    labelled = {label: share * shares[0] for label, share in in_order.shares.items()}
    for label, share in on_grid.shares.items():
        labelled[label] = labelled.get(label, 0) + float(share.mean()) * shares[1]
    if automatic:
        labelled["splines"] = shares[2]
    return Blended(
        estimate=Estimate(
            (mix.removed * deviations).astype(values.dtype), divergence, in_order.estimate.blocks
        ),
        shares=labelled,
        candidates=[*in_order.candidates, *estimates[1:]],
        weights=np.vstack((in_order.weights * shares[0], shares[1:])),
    )


def _is_automatic(method: Method) -> bool:
    """Whether the method is the default one, or a selection from it."""
    candidates = set(method.candidates)
    return method.blended and candidates <= set(DEFAULT) and not candidates <= {*FRAMES, UNCHANGED}
