"""Penalised splines on evenly spaced knots, for samples at any positions and of any weights.

These are the P-splines of Eilers and Marx: Whittaker's smoother, applied to the coefficients of
B-splines. Read as a Gaussian process, the fit also has a variance everywhere.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean
from blockshrink.bases.banded import solve_banded

DEGREE = 4
"""Of the splines. The second derivative is then still smooth."""
PAIRS = [(band, k) for band in range(DEGREE + 1) for k in range(DEGREE + 1 - band)]
"""Each pair of an interval's B-splines, as how far apart they are and the first of them."""
NEARBY = 7
"""Intervals over which the samples' weight is averaged to set the penalty."""
LONGEST_GAP = 6
"""Knot intervals. Samples further apart say next to nothing of each other, and are fitted apart."""


@dataclass(frozen=True, eq=False)
class Knots:
    """Where samples lie among the knots. Long gaps are cut out, so there are O(samples) knots.

    Attributes
    ----------
    spacing
        The distance between knots, in the units of the positions.
    offsets
        Each sample's place within its interval, from 0 to 1; shape (samples,).
    starts, counts, intervals
        For each interval that holds samples: the first of them, how many, and its own number.
    cuts
        The first interval after each long gap.
    """

    spacing: float
    offsets: Floats
    starts: Integers
    counts: Integers
    intervals: Integers
    cuts: Integers

    def sums(self, amounts: Floats) -> Floats:
        """Totals over each interval, empty ones too, along the last axis."""
        totals = np.zeros((*amounts.shape[:-1], self.intervals[-1] + 1))
        totals[..., self.intervals] = np.add.reduceat(amounts, self.starts, axis=-1)
        return totals

    def evaluate(self, polynomials: Floats) -> Floats:
        """Each sample's value of its interval's polynomial; those are (powers, intervals)."""
        *lower, highest = polynomials[:, self.intervals]
        values = highest.repeat(self.counts)
        for coefficients in reversed(lower):
            values *= self.offsets
            values += coefficients.repeat(self.counts)
        return np.asarray(values)


def place_knots(positions: Floats, spacing: float) -> Knots:
    """Knots at the multiples of `spacing`, for rising `positions`."""
    offsets = positions / spacing
    whole = np.floor(offsets)
    offsets -= whole
    edges = np.flatnonzero(np.concatenate(([True], whole[1:] != whole[:-1], [True])))
    starts = edges[:-1]
    steps = whole[starts] - whole[np.maximum(starts - 1, 0)]
    long = steps > LONGEST_GAP
    steps[long] = DEGREE + 1  # the nearest that two intervals can be and share no B-spline
    intervals = steps.astype(int).cumsum()
    return Knots(spacing, offsets, starts, edges[1:] - starts, intervals, intervals[long])


@dataclass(frozen=True, eq=False)
class Spline:
    """A fitted spline: the B-splines' `coefficients`, and the bands of their `covariance`."""

    knots: Knots
    coefficients: Floats
    covariance: Floats

    def values(self, derivative: int = 0) -> Floats:
        """The spline, or a derivative of it, at each sample."""
        count = len(self.coefficients) - DEGREE
        local = np.array([self.coefficients[k : k + count] for k in range(DEGREE + 1)])
        basis = _b_splines(derivative) / self.knots.spacing**derivative
        return self.knots.evaluate(basis.T @ local)

    def variances(self, derivative: int = 0) -> Floats:
        """The posterior variance of each of the `values`."""
        count = len(self.coefficients) - DEGREE
        local = np.array([self.covariance[band, k : k + count] for band, k in PAIRS])
        local[DEGREE + 1 :] *= 2  # pairs of different B-splines count in both orders
        products = _products(derivative) / self.knots.spacing ** (2 * derivative)
        return self.knots.evaluate(products.T @ local)


def fit_spline(knots: Knots, values: Floats, weights: Floats, *, slope_penalty: float) -> Spline:
    """Minimise the weighted squared misfit plus penalties on the coefficients' differences.

    Differences of order `DEGREE` are penalised by the weight that an interval nearby holds. So the
    fit halves an oscillation of one radian per interval, however dense or precise the samples are.
    First differences are penalised by `slope_penalty` times that, which settles the fit where there
    are too few samples for a polynomial.
    """
    terms = np.empty((3 * DEGREE + 2, len(values)))
    terms[0] = weights
    for power in range(2 * DEGREE):
        np.multiply(terms[power], knots.offsets, out=terms[power + 1])
    np.multiply(terms[: DEGREE + 1], values, out=terms[2 * DEGREE + 1 :])
    moments = knots.sums(terms)
    count = moments.shape[1]

    bands, right = np.zeros((DEGREE + 1, count + DEGREE)), np.zeros(count + DEGREE)
    products = _products(0) @ moments[: 2 * DEGREE + 1]
    for (band, k), product in zip(PAIRS, products, strict=True):
        bands[band, k : k + count] += product
    for k, projection in enumerate(_b_splines(0) @ moments[2 * DEGREE + 1 :]):
        right[k : k + count] += projection
    nearby = np.exp(moving_mean(np.log(moments[0, knots.intervals]), NEARBY))
    for order, share in ((DEGREE, 1.0), (1, slope_penalty)):
        rows = np.arange(count + DEGREE - order) - (DEGREE - order) / 2
        _add_penalty(bands, order, share * np.interp(rows, knots.intervals, nearby), knots.cuts)
    return Spline(knots, *solve_banded(bands, right))


def _add_penalty(bands: Floats, order: int, penalties: Floats, cuts: Integers) -> None:
    """Add D' diag(`penalties`) D, D taking the differences of an `order` but across no cut."""
    penalties[cuts[:, None] - np.arange(1, order + 1)] = 0
    taps = np.array([(-1.0) ** k * math.comb(order, k) for k in range(order + 1)])
    for band in range(order + 1):
        added = np.convolve(penalties, taps[band:] * taps[: order + 1 - band])
        bands[band, : len(added)] += added


@cache
def _b_splines(derivative: int) -> Floats:
    """The B-splines that cover an interval, or their derivatives, as (B-splines, powers)."""
    table = np.zeros((DEGREE + 1, DEGREE + 1))
    for k, power in np.ndindex(table.shape):
        table[k, power] = math.comb(DEGREE, power) * sum(
            (-1) ** j * math.comb(DEGREE + 1, j) * (DEGREE - k - j) ** (DEGREE - power)
            for j in range(DEGREE - k + 1)
        )
    factors = [math.perm(power, derivative) for power in range(DEGREE + 1)]
    return np.asarray((table * factors)[:, derivative:] / math.factorial(DEGREE))


@cache
def _products(derivative: int) -> Floats:
    """The product of each of `PAIRS`, as (pairs, powers)."""
    basis = _b_splines(derivative)
    return np.array([np.convolve(basis[k], basis[k + band]) for band, k in PAIRS])
