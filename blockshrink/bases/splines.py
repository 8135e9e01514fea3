"""Penalised splines on evenly spaced knots, for samples at any positions and of any weights.

These are the P-splines of Eilers and Marx: Whittaker's smoother, applied to the coefficients of
B-splines. Read as a Gaussian process, the fit also has a variance everywhere.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean, round_up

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
    intervals
        The number of each sample's interval; shape (samples,).
    filled
        The numbers of the intervals that hold samples.
    cuts
        The first interval after each long gap.
    """

    spacing: float
    offsets: Floats
    intervals: Integers
    filled: Integers
    cuts: Integers

    def sums(self, amounts: Floats) -> Floats:
        """The total in each interval, empty ones too."""
        return np.bincount(self.intervals, amounts)

    def moments(self, amounts: Floats, count: int) -> Floats:
        """The same, times each power of the offsets below `count`: (powers, intervals)."""
        terms, totals = amounts.astype(float), [self.sums(amounts)]
        for _ in range(count - 1):
            terms *= self.offsets
            totals.append(self.sums(terms))
        return np.array(totals)

    def evaluate(self, polynomials: Floats) -> Floats:
        """Each sample's value of its interval's polynomial; those are (powers, intervals)."""
        *lower, highest = polynomials
        values = highest.take(self.intervals, mode="clip")
        for coefficients in reversed(lower):
            values *= self.offsets
            values += coefficients.take(self.intervals, mode="clip")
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
    filled = steps.astype(int).cumsum()
    return Knots(spacing, offsets, filled.repeat(edges[1:] - starts), filled, filled[long])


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


def fit_spline(
    knots: Knots, values: Floats, weights: Floats, *, slope_penalty: float, radians: float = 1
) -> Spline:
    """Minimise the weighted squared misfit plus penalties on the coefficients' differences.

    Differences of order `DEGREE` are penalised in proportion to the weight that an interval nearby
    holds. So the fit halves an oscillation of about so many `radians` per interval, however dense
    or precise the samples are. First differences are penalised by `slope_penalty` times that
    weight, which settles the fit where there are too few samples for a polynomial.
    """
    moments = knots.moments(weights, 2 * DEGREE + 1)
    count = moments.shape[1]

    bands, right = np.zeros((DEGREE + 1, count + DEGREE)), np.zeros(count + DEGREE)
    products = _products(0) @ moments
    for (band, k), product in zip(PAIRS, products, strict=True):
        bands[band, k : k + count] += product
    for k, projection in enumerate(_b_splines(0) @ knots.moments(weights * values, DEGREE + 1)):
        right[k : k + count] += projection
    nearby = np.exp(moving_mean(np.log(moments[0, knots.filled]), NEARBY))
    for order, share in ((DEGREE, radians ** (-2 * DEGREE)), (1, slope_penalty)):
        rows = np.arange(count + DEGREE - order) - (DEGREE - order) / 2
        _add_penalty(bands, order, share * np.interp(rows, knots.filled, nearby), knots.cuts)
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


# --------------------------------------------------------------------------------------------------
# Solve a symmetric, positive definite, banded system, and find the band of its inverse.
#
# The matrix is cut into square blocks as wide as its band, which makes it block tridiagonal. Cyclic
# reduction then eliminates every second block at once, so the work is linear and takes a number of
# array operations that grows only with the logarithm of the size.


DIRECT = 64
"""Up to this many unknowns, inverting the whole matrix is faster than reducing it further."""


def solve_banded(bands: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Solve A x = `right`, where `bands[k, i]` is A[i, i + k], and 0 past the matrix's edge.

    Returns x, shape (n,), and the same bands of the inverse of A, shape (width + 1, n).
    """
    width, n = len(bands) - 1, len(right)
    padded = np.zeros((width + 2, round_up(n, width)))
    padded[:-1, :n], padded[0, n:], padded[-1, :n] = bands, 1, right
    # Blocks run along the last axis, so that every operation works on long rows.
    by_block = padded.reshape(width + 2, -1, width).swapaxes(1, 2)
    band, row = np.indices((width + 1, width))
    strip = np.zeros((width, 2 * width, by_block.shape[-1]))
    strip[row, row + band] = by_block[:-1]
    row_above, column_above = np.nonzero(~np.tri(width, dtype=bool))
    strip[column_above, row_above] = strip[row_above, column_above]

    solution, *inverse = _reduce(strip[:, :width], strip[:, width:], by_block[-1][:, None])
    inverse_bands = np.concatenate(inverse, axis=1)[row, row + band].swapaxes(1, 2)
    return solution[:, 0].T.ravel()[:n], inverse_bands.reshape(width + 1, -1)[:, :n]


def _reduce(diagonal: Floats, upper: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
    """The solution, and the inverse's diagonal and upper blocks. All are (rows, columns, blocks).

    `upper[..., k]` couples block k to block k + 1, so its last entry is zero.
    """
    width, _, count = diagonal.shape
    if width * count <= DIRECT:
        return _invert_whole(diagonal, upper, right)
    if count % 2:
        diagonal = np.dstack((diagonal, np.eye(width)))
        upper, right = (np.dstack((each, 0 * each[..., 0])) for each in (upper, right))

    # Each odd block is `alone - on_before @ (the block before) - on_after @ (the block after)`.
    own = _inverses(diagonal[..., 1::2])
    before, after = _transposed(upper[..., ::2].copy()), upper[..., 1::2].copy()
    on_before, on_after = _product(own, before), _product(own, after)
    alone = _product(own, right[..., 1::2].copy())
    even_diagonal = diagonal[..., ::2] - _product(_transposed(before), on_before)
    even_diagonal[..., 1:] -= _product(_transposed(after), on_after)[..., :-1]
    even_right = right[..., ::2] - _product(_transposed(before), alone)
    even_right[..., 1:] -= _product(_transposed(after), alone)[..., :-1]
    even_upper = -_product(_transposed(before), on_after)
    solution, variance, covariance = _reduce(even_diagonal, even_upper, even_right)

    odd_solution = alone - _product(on_before, solution) - _product(on_after, _next(solution))
    with_before = -_product(on_before, variance) - _product(on_after, _transposed(covariance))
    with_after = -_product(on_before, covariance) - _product(on_after, _next(variance))
    own -= _product(with_before, _transposed(on_before))
    own -= _product(with_after, _transposed(on_after))
    return (
        _interleaved(solution, odd_solution)[..., :count],
        _interleaved(variance, own)[..., :count],
        _interleaved(_transposed(with_before), with_after)[..., :count],
    )


def _invert_whole(diagonal: Floats, upper: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
    width, _, count = diagonal.shape
    at, size = np.arange(count), width * count
    matrix = np.zeros((count + 1, width, count + 1, width))
    matrix[at, :, at] = diagonal.transpose(2, 0, 1)
    matrix[at, :, at + 1] = upper.transpose(2, 0, 1)
    matrix[at + 1, :, at] = upper.transpose(2, 1, 0)
    square = matrix.reshape(size + width, -1)[:size, :size]
    square[:] = np.linalg.inv(square)
    solution = square @ right[:, 0].T.ravel()
    return (
        solution.reshape(count, 1, width).T,
        matrix[at, :, at].transpose(1, 2, 0),
        matrix[at, :, at + 1].transpose(1, 2, 0),
    )


def _inverses(blocks: Floats) -> Floats:
    """Gauss-Jordan elimination, which needs no pivoting on positive definite blocks."""
    inverse = blocks.copy()
    for k in range(len(inverse)):
        column = inverse[:, k].copy()
        inverse[:, k] = 0
        inverse[k, k] = 1
        row = inverse[k] / column[k]
        inverse -= column[:, None] * row
        inverse[k] = row
    return inverse


def _product(left: Floats, right: Floats) -> Floats:
    product = np.empty((len(left), *right.shape[1:]))  # `order="C"` would pick the slowest loop
    return np.einsum("ijb,jkb->ikb", left, right, out=product)


def _transposed(blocks: Floats) -> Floats:
    return blocks.swapaxes(0, 1)


def _next(blocks: Floats) -> Floats:
    """Each block's successor. The last has none, and is coupled to none, so any will do."""
    return np.concatenate((blocks[..., 1:], blocks[..., :1]), axis=-1)


def _interleaved(even: Floats, odd: Floats) -> Floats:
    both = np.empty((*even.shape[:2], 2 * even.shape[2]))
    both[..., ::2], both[..., 1::2] = even, odd
    return both
