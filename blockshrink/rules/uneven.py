"""Estimates from samples at any positions: adaptive smoothing, splines and sinusoids."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean, zero_padded
from blockshrink.bases.clock import typical_step
from blockshrink.bases.expansion import Variance
from blockshrink.bases.splines import Knots, Spline, fit_spline, place_knots

# --------------------------------------------------------------------------------------------------
# Whittaker smoothing whose bandwidth follows the signal, for samples at any positions.
#
# Penalised splines are fitted on a ladder of knot spacings. From coarse to fine, each takes over
# wherever it explains clearly more than its extra freedom would explain of noise alone, in the
# manner of Lepski's method. Values are in units of the noise.


RATIO, DERIVATIVE_RATIO = 2.0, 1.6
"""Between neighbouring rungs' knot spacings. A derivative's risk depends more on the bandwidth."""
LONG = 2**14
"""From this many samples on, the extra rungs for a derivative are not worth their time."""
MARGIN = 2.5
"""What a finer rung must gain, per factor of e by which it lets more noise through.

As much again is added for each order of derivative, since a false alarm then costs far more.
"""
OUTLYING, LONE = 12.0, 3.0
"""A gain of so many variances is rare in Gaussian noise. A neighbour bears one out up to so many
times its own."""
DOUBT = 0.5
"""How much of the disagreement between two mixed fits counts as variance."""


class SmoothFit(NamedTuple):
    """An estimate at each sample, and its variance; both of shape (n,)."""

    values: Floats
    variances: Floats

    def mixed_with(self, other: SmoothFit, share: Floats) -> SmoothFit:
        """Take a `share` of the other fit. Doubt between the two adds to the variances."""
        change = other.values - self.values
        added = other.variances - self.variances + DOUBT * (1 - share) * change * change
        return SmoothFit(self.values + share * change, self.variances + share * added)


def smooth_adaptively(
    positions: Floats, values: Floats, variance: Variance, *, derivative: int = 0
) -> list[SmoothFit]:
    """Smooth `values` at rising `positions`, of which at least two differ.

    Returns the fit of the signal and, if an order is given, that of its `derivative`. The
    bandwidth suits the last of these.
    """
    weights = 1 / sample_variances(variance, len(values))
    ratio = DERIVATIVE_RATIO if derivative and len(values) < LONG else RATIO
    ladder = Ladder(positions - positions[0], values.astype(float), weights, variance, ratio)
    rung, *waiting = ladder.coarse_rungs()
    mixes, misfits, leverages = _fits(rung, derivative), rung.misfits, rung.leverages
    gains = np.full(rung.knots.filled[-1] + 1, np.inf)
    for _ in range(len(waiting) + MOST_RUNGS):
        finer = waiting.pop(0) if waiting else ladder.finer_rung(rung, gains)
        if finer is None:
            break
        rung, at = finer, finer.samples
        gains = rung.gains(misfits[at], leverages[at], derivative=derivative)
        share = _gliding(logistic(gains), rung.knots)
        misfits[at] += share * (rung.misfits - misfits[at])
        leverages[at] += share * (rung.leverages - leverages[at])
        for mix, fit in zip(mixes, _fits(rung, derivative), strict=True):
            so_far = SmoothFit(mix.values[at], mix.variances[at])
            mix.values[at], mix.variances[at] = so_far.mixed_with(fit, share)
    return mixes


def sample_variances(variance: Variance, n: int) -> Floats:
    """The noise variance of each of `n` samples, in float64."""
    return np.ones(n) if variance.profile is None else variance.profile.astype(float)


def without_lone(gains: Floats) -> Floats:
    """The `gains` in fit at each sample, but for those that fewer than two neighbours bear out.

    What one or two samples hold alone has no derivative, and is rather the tail of the noise.
    """
    high = np.flatnonzero(gains > OUTLYING)
    neighbours = zero_padded(gains, 2, 2)[high + np.array([[0], [1], [3], [4]])]
    lone = high[np.count_nonzero(LONE * (neighbours + 1) > gains[high], axis=0) < 2]
    kept = gains.copy()
    kept[lone] = 0
    return kept


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _fits(rung: Rung, derivative: int) -> list[SmoothFit]:
    fits = [SmoothFit(rung.values, rung.variances)]
    if derivative:
        variances = rung.noise_level * rung.spline.variances(derivative)
        fits.append(SmoothFit(rung.spline.values(derivative), variances))
    return fits


def _gliding(per_interval: Floats, knots: Knots) -> Floats:
    """At each sample, a line through the means of each two neighbouring intervals."""
    padded = np.concatenate((per_interval[:1], per_interval, per_interval[-1:]))
    at_knots = (padded[:-1] + padded[1:]) / 2
    return knots.evaluate(np.array([at_knots[:-1], np.diff(at_knots)]))


# --------------------------------------------------------------------------------------------------
# Penalised splines on a ladder of knot spacings, each fitted only where it may be of use.
#
# Values are in units of the noise, and weights are inverse variances.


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
FINEST = 0.6
"""A rung that lets more than this share of the noise through would only interpolate."""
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

    def gains(self, misfits: Floats, leverages: Floats, derivative: int | None = None) -> Floats:
        """How much lower its estimated risk is than a coarser fit's, around each interval.

        Given the order of a `derivative`, or 0, the `MARGIN` for that is taken off.
        """
        margin = 0 if derivative is None else MARGIN * (1 + derivative)
        fall = without_lone(misfits - self.misfits) if derivative else misfits - self.misfits
        amounts = (fall, leverages, self.leverages)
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
        if self.ratio * rung.leverages[wanted].mean() > FINEST * rung.noise_level:
            return None
        if not wanted.all():
            samples = np.arange(len(self.values))[samples][wanted]
        return self._fit(samples, place_knots(self.positions[samples], knots.spacing / self.ratio))

    def _fit(self, samples: Integers | slice, knots: Knots) -> Rung:
        values, weights = self.values[samples], self.weights[samples]
        per_interval = len(values) / len(knots.filled)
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


# --------------------------------------------------------------------------------------------------
# Oscillations that uneven samples pin down although they are too sparse to trace them.
#
# This is prewhitening, as used on variable stars and tides: take the highest peak of the
# periodogram, fit all sinusoids found so far by least squares, and look again in what is left.


MOST_SINUSOIDS = 12
SAMPLES_PER_SINUSOID = 12
MOST_SAMPLES = 2**14
"""Longer signals are not searched, since the fits would cost several times all the rest."""
UNTRACED = 0.15
"""The search is made if neighbouring samples differ by this share of the signal's variance."""
DOMINANT = 0.15
"""It is given up unless the first sinusoid holds this share of the variance."""
FALSE_ALARM = 0.002
"""The chance that noise alone has a peak high enough to be taken."""
OVERSAMPLING = 4
"""Frequencies tried per width of a peak."""
BINS_PER_SAMPLE = 2048
"""The periodogram's greatest length, which bounds the work whatever the gaps between samples."""
MOST_BINS = 2**20


class Sinusoids(NamedTuple):
    """Their sum at each sample, and how much of that sample's own noise it holds; shape (n,)."""

    values: Floats
    leverages: Floats


def find_sinusoids(positions: Floats, values: Floats, weights: Floats) -> Sinusoids | None:
    """The sinusoids in `values` at rising `positions`; None unless they dominate, and are fast."""
    n, steps = len(values), np.diff(positions)
    if not 2 * SAMPLES_PER_SINUSOID <= n <= MOST_SAMPLES:
        return None
    if np.mean(np.diff(values) ** 2) / 2 <= UNTRACED * values.var():
        return None
    span, steps = positions[-1] - positions[0], steps[steps > 0]
    if len(steps) < SAMPLES_PER_SINUSOID:
        return None
    places = (positions - positions[0]) / span
    # Random times have no Nyquist limit. The search goes to half a cycle per shortest step.
    wanted = 1.5 * OVERSAMPLING * span / float(steps.min())
    size = 1 << round(math.log2(min(wanted, BINS_PER_SAMPLE * n, MOST_BINS)))
    bins = np.rint(places * (size // OVERSAMPLING)).astype(int)
    threshold = math.log(size / OVERSAMPLING / FALSE_ALARM)

    frequencies, fit = np.empty(0), None
    rest = values - np.average(values, weights=weights)
    for _ in range(min(MOST_SINUSOIDS, n // SAMPLES_PER_SINUSOID)):
        weighted = weights * rest
        binned = np.zeros(size, np.float32)
        np.add.at(binned, bins, weighted / math.sqrt(weighted @ weighted))
        # Each sample was moved to its bin, which blurs the highest frequencies.
        power = np.abs(np.fft.rfft(binned)[: size // 3]) ** 2
        # Fewer than one cycle in all is a trend.
        peak = OVERSAMPLING + int(power[OVERSAMPLING:].argmax())
        explained = 2 * power[peak] * (weighted @ weighted) / (weights.sum() * (weighted @ rest))
        is_minor = fit is None and explained < DOMINANT
        if is_minor or power[peak] <= threshold:
            break
        frequencies = np.append(frequencies, peak / OVERSAMPLING)
        frequencies, fit = _refit(frequencies, places - 0.5, values, weights)
        rest = values - fit.values
    return fit


def _refit(
    frequencies: Floats, places: Floats, values: Floats, weights: Floats
) -> tuple[Floats, Sinusoids]:
    """Fit a line and sinusoids whose amplitude and phase drift, and correct their frequencies.

    `places` run from -1/2 to 1/2, and `frequencies` are in cycles over that span.
    """
    count, turns = len(frequencies), frequencies[:, None] * places
    phases = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)  # for faster sines
    steady = np.vstack((np.cos(phases), np.sin(phases), np.ones(len(places))))
    design = np.vstack((steady, steady * places))
    weighted = design * weights
    normal = weighted @ design.T
    # Frequencies that the sampling cannot tell apart would make the matrix singular.
    spread = np.linalg.inv(normal + 1e-9 * weights.sum() * np.eye(len(normal))) @ weighted
    coefficients = spread @ values
    level, drift = (
        row[:count] - 1j * row[count:-1] for row in coefficients.reshape(2, len(steady))
    )
    fit = Sinusoids(coefficients @ design, np.einsum("kn,kn->n", spread, design))
    # A phase that drifts steadily is a frequency that is slightly off.
    return frequencies + (drift / level).imag.clip(-1, 1) / (2 * np.pi), fit
