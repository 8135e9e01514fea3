"""Polynomials between jumps: the estimate for levels that switch and edges that decay.

A wavelet spends a coefficient on a jump at every scale. Once the jump is located, it costs two.
"""

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums, softmin
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.pieces import DEGREE, piece_polynomials
from blockshrink.rules.james_stein import Estimate

MIN_STEP = 0.1
"""How far, in noise deviations, the guide's step must stand out from the steps around it."""
SIGNIFICANT = 4.0
"""A fitted jump is kept from this many standard errors on."""
DEGREE_COST = 2.0
"""Each further degree is e^2 times less likely beforehand."""
REACH = 8
"""Samples by which a jump may move."""
ROUNDS = 2


def shrink_between_jumps(padded: PaddedSignal, guide: Floats) -> Estimate:
    """Fit the pieces between the steps of `guide`, a first estimate that keeps edges sharp."""
    signal, n = padded.signal, padded.length
    profile = padded.variance.profile
    noise = np.ones(n, signal.dtype) if profile is None else profile[:n]
    cuts = _steps(guide, noise)
    fit, spread = _fit(padded, cuts, noise)
    for _ in range(ROUNDS):
        scores = np.abs(fit[cuts] - fit[cuts - 1]) / np.sqrt(spread[cuts] + spread[cuts - 1])
        # Of two weak neighbours only the weaker goes: the other may be the true jump.
        around = np.pad(scores, 1, constant_values=np.inf)
        weak = (scores < SIGNIFICANT) & (scores <= around[:-2]) & (scores < around[2:])
        moves = _posterior(signal, fit, cuts, noise).argmax(axis=1) - REACH
        if not weak.any() and not moves.any():
            break
        cuts = (cuts + moves)[~weak]
        fit, spread = _fit(padded, cuts, noise)

    # Average over where each jump may be. By Tweedie's formula, the variance this adds to the
    # posterior is also the noise that it lets through.
    jumped = np.cumsum(_posterior(signal, fit, cuts, noise), axis=1)
    heights, near = (fit[cuts] - fit[cuts - 1])[:, None], _near(cuts, n)
    np.add.at(fit, near, heights * (jumped - (near >= cuts[:, None])))
    np.add.at(spread, near, heights**2 * np.abs(jumped * (1 - jumped)))
    return Estimate(signal - fit, group_sums(spread))


def _steps(guide: Floats, noise: Floats) -> Integers:
    """Samples just after a step that is the largest nearby and no part of a steady slope."""
    steps = np.pad(np.abs(np.diff(guide)), 3)
    before, here, after = steps[:-6], steps[3:-3], steps[6:]
    found = np.flatnonzero(here - (before + after) / 2 > MIN_STEP * np.sqrt(noise[1:]))
    largest = steps[found[:, None] + np.arange(1, 6)].argmax(axis=1) == 2
    return np.asarray(found[largest] + 1)


def _fit(padded: PaddedSignal, cuts: Integers, noise: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and variance of each sample, averaging over each piece's degree."""
    signal = padded.signal
    starts = np.append(0, cuts)
    lengths = np.diff(starts, append=len(signal))
    basis = piece_polynomials(lengths, signal.dtype)
    coefficients = np.add.reduceat(basis * signal, starts, axis=1).astype(float)
    frequencies = (np.arange(DEGREE + 1)[:, None] + 0.5) / (2 * lengths)
    variance = padded.variance.at(frequencies) * np.add.reduceat(noise, starts) / lengths

    evidence = coefficients**2 / (2 * variance) - DEGREE_COST
    evidence[0] = 0  # every fit has the constant, and flat pieces are the most common
    cost = -np.cumsum(evidence, axis=0)
    cost[0] -= 1
    gain = np.cumsum(softmin(cost)[::-1], axis=0)[::-1].clip(0, 1)

    def expand(values: Floats, rows: Floats) -> Floats:
        per_sample = np.repeat(values.astype(signal.dtype), lengths, axis=1)
        return np.asarray(np.einsum("dn,dn->n", per_sample, rows))

    spread = gain * variance + gain * (1 - gain) * coefficients**2
    return expand(gain * coefficients, basis), expand(spread, basis * basis)


def _near(cuts: Integers, n: int) -> Integers:
    return np.clip(cuts[:, None] + np.arange(-REACH, REACH), 0, n - 1)


def _posterior(signal: Floats, fit: Floats, cuts: Integers, noise: Floats) -> Floats:
    """For each jump, the probability that it comes just before each of the samples near it."""
    near, offsets = _near(cuts, len(signal)), np.arange(-REACH, REACH)
    heights = (fit[cuts] - fit[cuts - 1])[:, None]
    above_left = signal[near] - fit[near] + heights * (offsets >= 0)
    if_jumped = heights * (heights / 2 - above_left) / noise[near].mean(axis=1, keepdims=True)
    cost = np.cumsum(if_jumped[:, ::-1], axis=1)[:, ::-1]
    room = np.diff(cuts, prepend=0, append=len(signal))[:, None] / 2
    return softmin(np.where((offsets > -room[:-1]) & (offsets < room[1:]), cost, np.inf), axis=1)
