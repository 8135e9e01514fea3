"""Whittaker smoothing whose bandwidth follows the signal, for samples at any positions.

Penalised splines are fitted on a ladder of knot spacings. From coarse to fine, each takes over
wherever it explains clearly more than its extra freedom would explain of noise alone, in the manner
of Lepski's method. Values are in units of the noise, and weights are inverse variances.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, median, moving_mean, zero_padded
from blockshrink.bases.splines import Knots, Spline, fit_spline, place_knots
from blockshrink.bases.variance import Variance

RATIO = 1.6
"""Between the knot spacings of neighbouring rungs."""
FIRST_SPACING = 16
"""In typical steps between samples. The ladder grows both ways from here, as far as it helps."""
MOST_RUNGS = 20
"""In each direction, which bounds the work whatever the gaps between samples."""
CROWDED = ((2, 1 / 2), (3, 1 / 8))
"""(count, share): a rung is tried if that share of the samples lie so many to an interval."""
NOISE_PRICE = 3.5
"""Stein's formula has 2. The excess makes up for trying many rungs in many places."""
MARGIN = 2.5
"""What a finer rung must gain besides, per factor of e by which it lets more noise through.

As much again is added for each order of derivative, since a false alarm then costs far more.
"""
REACH = 13
"""Knot intervals to either side over which two rungs are compared."""
DECISIVE = 12.0
"""A gain that noise alone seldom reaches anywhere in a window."""
UNRESOLVED = 1.2
"""A mean squared misfit above this, in units of the noise, means that signal is still missed."""
SLOPE_PENALTY = 0.01
"""Where samples do not settle a slope, the prior allows ten signal deviations per interval."""
LEAST_PENALTY = 1e-11
"""Below this the equations for such a slope would be lost in rounding error."""
DOUBT = 0.5
"""How much of the disagreement between two mixed fits counts as variance."""


class Smooth(NamedTuple):
    """A fit and one of its derivatives, each with its variance, at the samples; all shape (n,)."""

    values: Floats
    variances: Floats
    derivative: Floats
    derivative_variances: Floats


class Rung(NamedTuple):
    """One spline of the ladder.

    Attributes
    ----------
    values, variances
        The fit at each sample, and its covariance with that sample's noise.
    costs
        Each sample's share of the estimated risk, in units of its own noise's variance.
    noise_level
        The noise's relative power at the highest frequencies that the spline follows.
    """

    spline: Spline
    values: Floats
    variances: Floats
    costs: Floats
    noise_level: float


def smooth_adaptively(
    positions: Floats, values: Floats, variance: Variance, *, derivative: int = 0
) -> Smooth:
    """Smooth `values` at rising `positions`, of which at least two differ.

    The bandwidth suits the `derivative` of this order, which is returned too. For order 0, that
    is the signal itself, and the first derivative is returned with it.
    """
    weights = 1 / sample_variances(variance, len(values))
    margin, order = MARGIN * (1 + derivative), max(derivative, 1)
    coarsest, *finer = _ladder(positions - positions[0], values, weights, variance)
    mix, costs = _as_smooth(coarsest, order), coarsest.costs
    for rung in finer:
        gains = _gains(rung, costs, mix.variances, weights, margin)
        share = _gliding(logistic(gains), rung.spline.knots)
        mix = mixed(mix, _as_smooth(rung, order), share)
        costs = costs + share * (rung.costs - costs)
    return mix


def mixed(first: Smooth, second: Smooth, share: Floats) -> Smooth:
    """Take a `share` of the second fit. Doubt between the two adds to the variances."""
    doubt = DOUBT * (1 - share)

    def mix(mean: Floats, variance: Floats, other: Floats, its_variance: Floats) -> list[Floats]:
        change = other - mean
        added = its_variance - variance + doubt * change * change
        return [mean + share * change, variance + share * added]

    return Smooth(*mix(*first[:2], *second[:2]), *mix(*first[2:], *second[2:]))


def sample_variances(variance: Variance, n: int) -> Floats:
    """The noise variance of each of `n` samples, in float64."""
    return np.ones(n) if variance.profile is None else variance.profile.astype(float)


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def totals_nearby(amounts: Floats, reach: int) -> Floats:
    """Totals along the last axis, under a triangle of height 1 and an odd `reach` to either side.

    Nothing is counted past the ends, where a mirror image would make chance look like evidence.
    """
    padded = zero_padded(amounts, reach, reach)
    means = moving_mean(moving_mean(padded, reach, axis=-1), reach, axis=-1)
    return reach * means[..., reach:-reach]


def _ladder(positions: Floats, values: Floats, weights: Floats, variance: Variance) -> list[Rung]:
    """The rungs that may be of use somewhere, from coarse to fine."""
    steps = np.diff(positions)
    span = positions[-1] * (1 + 1e-9)  # so that one interval holds the last sample too
    first = max(round(math.log(span / (FIRST_SPACING * median(steps[steps > 0])), RATIO)), 0)
    signal_to_noise = 1 + float(values.var() * weights.mean())

    def rung_on(knots: Knots) -> Rung:
        return _fit_rung(knots, values, weights, variance, signal_to_noise)

    def gains(coarse: Rung, fine: Rung) -> Floats:
        found = _gains(fine, coarse.costs, coarse.variances, weights, MARGIN)
        return np.asarray(found[fine.spline.knots.intervals])

    rungs = [rung_on(place_knots(positions, span / RATIO**first))]
    for level in range(first + 1, first + MOST_RUNGS):
        knots = place_knots(positions, span / RATIO**level)
        counts = knots.counts
        if all(counts[counts >= many].sum() < share * len(values) for many, share in CROWDED):
            break
        rungs.append(rung_on(knots))
        misfit = np.mean(weights * (values - rungs[-1].values) ** 2)
        if misfit < UNRESOLVED and gains(*rungs[-2:]).max() < DECISIVE:
            break
    for level in range(first - 1, max(first - MOST_RUNGS, -1), -1):
        rungs.insert(0, rung_on(place_knots(positions, span / RATIO**level)))
        if gains(*rungs[:2]).min() > 0:
            break
    return rungs


def _fit_rung(
    knots: Knots, values: Floats, weights: Floats, variance: Variance, signal_to_noise: float
) -> Rung:
    per_interval = len(values) / len(knots.counts)
    slope_penalty = max(SLOPE_PENALTY / (signal_to_noise * per_interval), LEAST_PENALTY)
    spline = fit_spline(knots, values, weights, slope_penalty=slope_penalty)
    fit, variances, noise_level = spline.values(), spline.variances(), 1.0
    if variance.spectrum is not None:
        followed = np.asarray(variance.at(np.linspace(0, 1 / (2 * np.pi * per_interval), 16)))
        variances *= followed.mean()
        noise_level = float(followed[-1])
    costs = weights * ((values - fit) ** 2 + NOISE_PRICE * variances)
    return Rung(spline, fit, variances, costs, noise_level)


def _as_smooth(rung: Rung, order: int) -> Smooth:
    variances = rung.noise_level * rung.spline.variances(order)
    return Smooth(rung.values, rung.variances, rung.spline.values(order), variances)


def _gains(rung: Rung, costs: Floats, variances: Floats, weights: Floats, margin: float) -> Floats:
    """By how much `rung` beats a coarser fit around each of its intervals, beyond the margin."""
    amounts = np.array([costs - rung.costs, weights * variances, weights * rung.variances])
    saved, before, after = totals_nearby(rung.spline.knots.sums(amounts), REACH)
    return np.asarray(saved / rung.noise_level - margin * np.log(np.maximum(after / before, 1)))


def _gliding(per_interval: Floats, knots: Knots) -> Floats:
    """At each sample, a line through the means of each two neighbouring intervals."""
    padded = np.concatenate((per_interval[:1], per_interval, per_interval[-1:]))
    at_knots = (padded[:-1] + padded[1:]) / 2
    return knots.evaluate(np.array([at_knots[:-1], np.diff(at_knots)]))
