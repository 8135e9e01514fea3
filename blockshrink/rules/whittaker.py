"""Whittaker smoothing whose bandwidth follows the signal, for samples at any positions.

Penalised splines are fitted on a ladder of knot spacings. From coarse to fine, each takes over
wherever it explains clearly more than its extra freedom would explain of noise alone, in the manner
of Lepski's method. Values are in units of the noise.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.splines import Knots
from blockshrink.bases.variance import Variance
from blockshrink.rules.spline_ladder import MOST_RUNGS, Ladder, Rung

RATIO, DERIVATIVE_RATIO = 2.0, 1.6
"""Between neighbouring rungs' knot spacings. A derivative's risk depends more on the bandwidth."""
LONG = 2**14
"""From this many samples on, the extra rungs for a derivative are not worth their time."""
MARGIN = 2.5
"""What a finer rung must gain, per factor of e by which it lets more noise through.

As much again is added for each order of derivative, since a false alarm then costs far more.
"""
DOUBT = 0.5
"""How much of the disagreement between two mixed fits counts as variance."""


class Fit(NamedTuple):
    """An estimate at each sample, and its variance; both of shape (n,)."""

    values: Floats
    variances: Floats

    def mixed_with(self, other: "Fit", share: Floats) -> "Fit":
        """Take a `share` of the other fit. Doubt between the two adds to the variances."""
        change = other.values - self.values
        added = other.variances - self.variances + DOUBT * (1 - share) * change * change
        return Fit(self.values + share * change, self.variances + share * added)


def smooth_adaptively(
    positions: Floats, values: Floats, variance: Variance, *, derivative: int = 0
) -> list[Fit]:
    """Smooth `values` at rising `positions`, of which at least two differ.

    Returns the fit of the signal and, if an order is given, that of its `derivative`. The
    bandwidth suits the last of these.
    """
    weights = 1 / sample_variances(variance, len(values))
    ratio = DERIVATIVE_RATIO if derivative and len(values) < LONG else RATIO
    ladder = Ladder(positions - positions[0], values.astype(float), weights, variance, ratio)
    rung, *waiting = ladder.coarse_rungs()
    mixes, misfits, leverages = _fits(rung, derivative), rung.misfits, rung.leverages
    gains = np.full(rung.knots.intervals[-1] + 1, np.inf)
    for _ in range(len(waiting) + MOST_RUNGS):
        finer = waiting.pop(0) if waiting else ladder.finer_rung(rung, gains)
        if finer is None:
            break
        rung, at = finer, finer.samples
        gains = rung.gains(misfits[at], leverages[at], margin=MARGIN * (1 + derivative))
        share = _gliding(logistic(gains), rung.knots)
        misfits[at] += share * (rung.misfits - misfits[at])
        leverages[at] += share * (rung.leverages - leverages[at])
        for mix, fit in zip(mixes, _fits(rung, derivative), strict=True):
            so_far = Fit(mix.values[at], mix.variances[at])
            mix.values[at], mix.variances[at] = so_far.mixed_with(fit, share)
    return mixes


def sample_variances(variance: Variance, n: int) -> Floats:
    """The noise variance of each of `n` samples, in float64."""
    return np.ones(n) if variance.profile is None else variance.profile.astype(float)


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _fits(rung: Rung, derivative: int) -> list[Fit]:
    fits = [Fit(rung.values, rung.variances)]
    if derivative:
        variances = rung.noise_level * rung.spline.variances(derivative)
        fits.append(Fit(rung.spline.values(derivative), variances))
    return fits


def _gliding(per_interval: Floats, knots: Knots) -> Floats:
    """At each sample, a line through the means of each two neighbouring intervals."""
    padded = np.concatenate((per_interval[:1], per_interval, per_interval[-1:]))
    at_knots = (padded[:-1] + padded[1:]) / 2
    return knots.evaluate(np.array([at_knots[:-1], np.diff(at_knots)]))
