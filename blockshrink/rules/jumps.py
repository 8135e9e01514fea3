"""Polynomials between jumps: the estimate for levels that switch and edges that decay.

A wavelet spends a coefficient on a jump at every scale. Once the jump is located, it costs two.

The signals of a batch are laid end to end. A *cut* is the index of a piece's first sample. The
cuts at which a signal starts or ends are fixed, and the others are jumps, which may move or be
dropped.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, group_sums, softmin, zero_padded
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.rules.james_stein import Estimate

MIN_STEP = 0.1
"""How far, in noise deviations, the guide's step must stand out from the steps around it."""
SIGNIFICANT = 4.0
"""A fitted jump is kept from this many standard errors on."""
DEGREE_COST = 2.0
"""Each further degree is e^2 times less likely beforehand."""
SEARCH_FREEDOM = 0.5
"""Degrees of freedom that each jump costs for having been picked from among all the samples."""
REACH = 8
"""Samples by which a jump may move."""
OFFSETS = np.arange(-REACH, REACH)
ROUNDS = 2
"""How many times jumps are moved or dropped, and the pieces fitted again."""


class PieceFit(NamedTuple):
    """The posterior of the polynomials on consecutive pieces.

    `polynomials` is shaped (degrees, samples). The `means` and `variances` of their coefficients
    are shaped (degrees, pieces), and `lengths` (pieces,).
    """

    polynomials: Floats
    means: Floats
    variances: Floats
    lengths: Integers

    def at(self, places: Integers, pieces: Integers) -> tuple[Floats, Floats]:
        """The fit's mean and variance at the samples `places`, which lie in `pieces`."""
        values = self.polynomials.take(places, axis=1)
        means, variances = self.means.take(pieces, axis=1), self.variances.take(pieces, axis=1)
        return (means * values).sum(axis=0), (variances * values * values).sum(axis=0)

    def everywhere(self) -> tuple[Floats, Floats]:
        """The fit's mean and variance at every sample."""
        mean, variance = np.zeros_like(self.polynomials[:2])
        for values, means, variances in zip(*self[:3], strict=True):
            mean += means.repeat(self.lengths) * values
            variance += variances.repeat(self.lengths) * values * values
        return mean, variance


class Jumps(NamedTuple):
    """What a fit says about its jumps.

    `heights` and their `scores`, in standard errors, have one entry per jump. `probabilities` has
    one row per jump: the chance that it comes just before the sample at each of `OFFSETS` from its
    cut. `near` holds the indices of those samples.
    """

    heights: Floats
    scores: Floats
    probabilities: Floats
    near: Integers


def shrink_between_jumps(padded: PaddedSignal, guide: Floats) -> Estimate:
    """Fit the pieces between the steps of `guide`, a first estimate that keeps edges sharp."""
    shape, profile = padded.signal.shape, padded.variance.profile
    noise = np.ones(shape, guide.dtype) if profile is None else profile[..., : padded.length]
    measured = padded.measured()
    fixed = np.diff(measured, prepend=False).ravel()
    cuts = np.flatnonzero(fixed | _steps(guide, noise, measured).ravel())
    signal, noise, movable = padded.signal.ravel(), noise.ravel(), ~fixed[cuts]

    for rounds_left in range(ROUNDS, -1, -1):
        fit = _fit(padded, signal, noise, cuts)
        jumps = _judge(fit, signal, noise, cuts, np.flatnonzero(movable))
        scores = np.full(len(cuts) + 1, np.inf)
        scores[:-1][movable] = jumps.scores
        # Of two weak neighbours only the weaker goes: the other may be the true jump.
        here, before, after = scores[:-1], np.roll(scores, 1)[:-1], scores[1:]
        weak = (here < SIGNIFICANT) & (here <= before) & (here < after)
        moves = OFFSETS[jumps.probabilities.argmax(axis=1)]
        if not rounds_left or not (weak.any() or moves.any()):
            break
        cuts[movable] += moves
        cuts, movable = cuts[~weak], movable[~weak]

    # Average over where each jump may be. By Tweedie's formula, the posterior variance is also the
    # noise that is let through.
    mean, variance = fit.everywhere()
    jumped, heights = np.cumsum(jumps.probabilities, axis=1), jumps.heights[:, None]
    np.add.at(mean, jumps.near, heights * (jumped - (OFFSETS >= 0)))
    np.add.at(variance, jumps.near, heights**2 * np.abs(jumped * (1 - jumped)))
    variance[cuts[movable]] += SEARCH_FREEDOM * noise[cuts[movable]]
    return Estimate((signal - mean).reshape(shape), group_sums(variance.reshape(shape)))


def _steps(guide: Floats, noise: Floats, measured: Mask) -> Mask:
    """Mark each sample after a step that is the largest nearby and no part of a steady slope."""
    steps = zero_padded(np.abs(np.diff(guide)) * measured[..., 1:], 4, 3)

    def beside(offset: int) -> Floats:
        return steps[..., 3 + offset : 3 + offset + guide.shape[-1]]

    stands_out = beside(0) - (beside(-3) + beside(3)) / 2 > MIN_STEP * np.sqrt(noise)
    first = beside(0) > np.maximum(beside(-2), beside(-1))
    return np.asarray(stands_out & first & (beside(0) >= np.maximum(beside(1), beside(2))))


def _fit(padded: PaddedSignal, signal: Floats, noise: Floats, cuts: Integers) -> PieceFit:
    """Fit each piece with polynomials of every degree, and average these by their evidence."""
    lengths = np.diff(cuts, append=len(signal))
    polynomials, scales = piece_polynomials(lengths, signal.dtype)
    coefficients = scales * [np.add.reduceat(values * signal, cuts) for values in polynomials]
    frequencies = (np.arange(DEGREE + 1)[:, None] + 0.5) / (2 * lengths)
    spectrum = padded.variance.at(frequencies, rows=cuts // padded.length)
    variance = spectrum * np.add.reduceat(noise, cuts) / lengths

    evidence = coefficients**2 / (2 * variance) - DEGREE_COST
    evidence[0] = 0  # every fit has the constant
    cost = -np.cumsum(evidence, axis=0)
    cost[0] -= 1  # flat pieces are the most common
    # A coefficient's gain is the probability that the degree is high enough to include it.
    gain = np.cumsum(softmin(cost)[::-1], axis=0)[::-1].clip(0, 1)
    means = gain * coefficients * scales
    variances = gain * (variance + (1 - gain) * coefficients**2) * scales**2
    return PieceFit(
        polynomials, means.astype(signal.dtype), variances.astype(signal.dtype), lengths
    )


def _judge(fit: PieceFit, signal: Floats, noise: Floats, cuts: Integers, pieces: Integers) -> Jumps:
    """Weigh the jump at the start of each of `pieces`, and the places that it could move to."""
    starts = cuts[pieces, None]
    room_before, room_after = fit.lengths[pieces - 1, None], fit.lengths[pieces, None]
    near = starts + OFFSETS.clip(-room_before, room_after - 1)
    mean, variance = fit.at(near, pieces[:, None] - (OFFSETS < 0))
    heights = mean[:, REACH] - mean[:, REACH - 1]
    scores = np.abs(heights) / np.sqrt(variance[:, REACH] + variance[:, REACH - 1])

    # What it costs, in log likelihood, if a sample lies on the level after the jump.
    step = heights[:, None]
    above_earlier_level = signal[near] - mean + step * (OFFSETS >= 0)
    if_jumped = step * (step / 2 - above_earlier_level) / noise[near].mean(axis=1, keepdims=True)
    cost = np.cumsum(if_jumped[:, ::-1], axis=1)[:, ::-1]
    allowed = (-room_before < 2 * OFFSETS) & (room_after > 2 * OFFSETS)
    return Jumps(heights, scores, softmin(np.where(allowed, cost, np.inf), axis=1), near)


# --------------------------------------------------------------------------------------------------
# Orthogonal polynomials on each of the pieces between a signal's jumps.


DEGREE = 10
"""Enough for a decay or a cycle or two; anything busier is left to the other bases."""


def piece_polynomials(lengths: Integers, dtype: np.dtype[np.floating]) -> tuple[Floats, Floats]:
    """Gram (discrete Chebyshev) polynomials on consecutive pieces of the given lengths.

    Returns
    -------
    values
        The polynomial of each degree on all the pieces, shaped (DEGREE + 1, samples).
    scales
        The factor that gives each polynomial unit norm on each piece, shaped (DEGREE + 1, pieces).
        A piece has only as many polynomials as samples; the factor of the others is 0.
    """
    # With each piece laid on -2 < x < 2, the monic polynomials are all of about the same size.
    # They follow from P[d + 1] = x P[d] - link[d] P[d - 1].
    degrees = np.arange(1, DEGREE + 1)[:, None]
    links = 4 * degrees**2 / (4 * degrees**2 - 1) * np.maximum(1 - (degrees / lengths) ** 2, 0)
    squared_norms = np.cumprod(np.vstack((lengths, links)), axis=0)
    scales = np.where(squared_norms > 0, squared_norms, np.inf) ** -0.5

    middles = np.cumsum(lengths) - (lengths + 1) / 2
    values = np.empty((DEGREE + 1, lengths.sum()), dtype)
    values[0] = 1
    values[1] = np.arange(values.shape[1], dtype=float) - middles.repeat(lengths)
    values[1] *= (4 / lengths).astype(dtype).repeat(lengths)
    for degree, link in enumerate(links[:-1].astype(dtype), start=1):
        earlier = link.repeat(lengths)
        earlier *= values[degree - 1]
        np.multiply(values[1], values[degree], out=values[degree + 1])
        values[degree + 1] -= earlier
    return values, scales
