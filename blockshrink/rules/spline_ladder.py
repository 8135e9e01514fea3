"""Penalised splines on a ladder of knot spacings, each fitted only where it may be of use.

Values are in units of the noise, and weights are inverse variances.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean, zero_padded
from blockshrink.bases.clock import typical_step
from blockshrink.bases.splines import Knots, Spline, fit_spline, place_knots
from blockshrink.bases.variance import Variance

FIRST_SPACING = 16
"""In typical steps between samples. The ladder grows both ways from here."""
MOST_RUNGS = 20
"""In each direction, which bounds the work whatever the gaps between samples."""
NOISE_PRICE = 3.5
"""Stein's formula has 2. The excess makes up for trying many rungs in many places."""
REACH = 13
"""Knot intervals to either side over which two rungs are compared."""
PROMISING = 8.0
"""A still finer rung is tried around a gain of this size, which noise alone seldom reaches."""
UNRESOLVED = 5.0
"""It is also tried where the misfit exceeds the noise's by this many standard errors."""
SURROUNDINGS = 19
"""Knot intervals, centred on such a place, that the finer rung covers."""
SLOPE_PENALTY = 0.01
"""Where samples do not settle a slope, the prior allows ten signal deviations per interval."""
LEAST_PENALTY = 1e-11
"""Below this the equations for such a slope would be lost in rounding error."""


class Rung(NamedTuple):
    """One spline of the ladder. Arrays have an entry for each of its `samples`.

    Attributes
    ----------
    samples
        Which of the signal's samples it was fitted to.
    values, variances
        The fit at each sample, and its covariance with that sample's noise.
    misfits, leverages
        The squared residual, and that covariance, each over the sample's own noise variance.
    noise_level
        The noise's relative power at the highest frequencies that the spline follows.
    """

    samples: Integers | slice
    spline: Spline
    values: Floats
    variances: Floats
    misfits: Floats
    leverages: Floats
    noise_level: float

    @property
    def knots(self) -> Knots:
        return self.spline.knots

    def gains(self, misfits: Floats, leverages: Floats, margin: float = 0) -> Floats:
        """How much lower its estimated risk is than a coarser fit's, around each interval.

        The `margin` is taken off for each factor of e by which it lets more noise through.
        """
        amounts = (misfits - self.misfits, leverages, self.leverages)
        sums = np.array([self.knots.sums(each) for each in amounts])
        explained, before, after = totals_nearby(sums, REACH)
        saved = (explained - NOISE_PRICE * (after - before)) / self.noise_level
        return np.asarray(saved - margin * np.log(np.maximum(after / before.clip(1e-30), 1)))


@dataclass(frozen=True, eq=False)
class Ladder:
    """A signal to which rungs are fitted, each with `ratio` times the knots of the one before.

    `positions` rise from 0. Arrays have shape (n,).
    """

    positions: Floats
    values: Floats
    weights: Floats
    variance: Variance
    ratio: float

    def coarse_rungs(self) -> list[Rung]:
        """Rungs on all samples, from one that is too coarse everywhere to the first spacing."""
        steps = np.diff(self.positions)
        span = self.positions[-1] * (1 + 1e-9)  # so that one interval holds the last sample too
        intervals = span / (FIRST_SPACING * typical_step(steps))
        first = max(round(math.log(intervals, self.ratio)), 0)
        rungs: list[Rung] = []
        for level in range(first, -1, -1)[:MOST_RUNGS]:
            coarser = self._fit(slice(None), place_knots(self.positions, span / self.ratio**level))
            rungs.insert(0, coarser)
            if rungs[1:] and rungs[1].gains(coarser.misfits, coarser.leverages).min() > 0:
                break
        return rungs

    def finer_rung(self, rung: Rung, gains: Floats) -> Rung | None:
        """The next rung, where `rung` had promising `gains` or misses signal; None if nowhere."""
        knots = rung.knots
        excess, counts = knots.sums(rung.misfits - 1), knots.sums(np.ones(len(rung.misfits)))
        # Misfit is sought in single intervals, as at a peak, and spread thinly over many.
        wanted = (gains > PROMISING) | (excess > UNRESOLVED * (np.sqrt(2 * counts) + 1))
        wanted |= totals_nearby(excess, REACH) > UNRESOLVED * np.sqrt(totals_nearby(counts, REACH))
        wanted = (moving_mean(wanted.astype(float), SURROUNDINGS) > 0)[knots.intervals]
        if not wanted.any():
            return None
        samples = rung.samples
        if not wanted.all():
            samples = np.arange(len(self.values))[samples][wanted.repeat(knots.counts)]
        knots = place_knots(self.positions[samples], knots.spacing / self.ratio)
        # A spline with most samples alone in their intervals would only interpolate them.
        if 2 * np.count_nonzero(knots.counts == 1) > knots.counts.sum():
            return None
        return self._fit(samples, knots)

    def _fit(self, samples: Integers | slice, knots: Knots) -> Rung:
        values, weights = self.values[samples], self.weights[samples]
        per_interval = len(values) / len(knots.counts)
        penalty = max(SLOPE_PENALTY / (self._signal_to_noise * per_interval), LEAST_PENALTY)
        spline = fit_spline(knots, values, weights, slope_penalty=penalty)
        # Where few samples hold a spline, rounding can take a leverage far outside 0 to 1.
        fit, variances = spline.values(), spline.variances().clip(0, 1 / weights)
        noise_level = 1.0
        if self.variance.spectrum is not None:
            cutoff = 1 / (2 * np.pi * per_interval)
            followed = np.asarray(self.variance.at(np.linspace(0, cutoff, 16)))
            variances *= followed.mean()
            noise_level = float(followed[-1])
        misfits = weights * (values - fit) ** 2
        return Rung(samples, spline, fit, variances, misfits, weights * variances, noise_level)

    @cached_property
    def _signal_to_noise(self) -> float:
        return 1 + float(self.values.var() * self.weights.mean())


def totals_nearby(amounts: Floats, reach: int) -> Floats:
    """Totals along the last axis, under a triangle of height 1 and an odd `reach` to either side.

    Nothing is counted past the ends, where a mirror image would make chance look like evidence.
    """
    padded = zero_padded(amounts, reach, reach)
    means = moving_mean(moving_mean(padded, reach, axis=-1), reach, axis=-1)
    return reach * means[..., reach:-reach]
