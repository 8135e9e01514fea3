"""Slow curves through noisy points, each as smooth as its own data call for.

Each curve is a constant plus a Gaussian process, written in a few cosines (Solin and Särkkä, 2020).
The process's variance is chosen by marginal likelihood, and may be nil.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats

MARGIN = 0.15
"""The cosines' domain extends this far past each end, so that curves need not arrive level."""
DECAY = 2.5
"""The prior's amplitude falls as frequency to this power."""
VARIANCES = 10.0 ** np.arange(-1, 13, 0.5)
"""Those that are tried, in units of the noise in the best-measured component."""
EVIDENCE = 2.0
"""A curve bends only if that raises the log likelihood by this much."""


class Curves(NamedTuple):
    """Coefficients of `cosines`, shaped (curves, terms), and each curve's degrees of freedom."""

    coefficients: Floats
    freedom: Floats


@lru_cache(maxsize=8)
def cosines(points: int, terms: int) -> Floats:
    """A constant and cosines, scaled by their prior deviations, shaped (points, terms)."""
    return _plain_cosines(points, terms) * _prior_deviations(terms)


@lru_cache(maxsize=8)
def _plain_cosines(points: int, terms: int) -> Floats:
    position = (np.linspace(0, 1, points) + MARGIN) / (1 + 2 * MARGIN)
    return np.asarray(np.cos(np.pi * position[:, None] * np.arange(terms)))


def _prior_deviations(terms: int) -> Floats:
    return np.asarray((1 + (np.arange(terms) / 2) ** 2) ** (-DECAY / 2))


def _gram(weights: Floats, terms: int) -> Floats:
    """The weighted inner products of `cosines`, shaped (curves, terms, terms).

    A product of two cosines is the mean of those at the sum and difference of their frequencies.
    """
    sums = weights.T @ _plain_cosines(len(weights), 2 * terms - 1)
    order, deviations = np.arange(terms), _prior_deviations(terms)
    products = sums[:, order[:, None] + order] + sums[:, np.abs(order[:, None] - order)]
    return np.asarray(products * np.outer(deviations, deviations / 2))


def combine(basis: Floats, coefficients: Floats) -> Floats:
    """`basis @ coefficients`, without making the real `basis` complex for complex coefficients."""
    parts = np.ascontiguousarray(coefficients).view(float)
    return np.asarray(basis @ parts).view(coefficients.dtype)


def fit_curves(values: Floats, weights: Floats, basis: Floats) -> Curves:
    """Fit each column of `values`, real or complex, shaped (points, curves).

    `weights` has the same shape, and holds the inverse variance of each real or imaginary part.
    """
    gram = _gram(weights, basis.shape[1])
    totals = gram[:, 0, 0]
    means = (weights * values).sum(axis=0) / totals
    wave_means = gram[:, 0, 1:] / totals[:, None]
    gram = gram[:, 1:, 1:] - gram[:, 1:, :1] * wave_means[:, None, :]
    precisions, directions = np.linalg.eigh(gram)
    precisions = np.maximum(precisions, 0)
    projections = combine(basis[:, 1:].T, weights * (values - means))
    seen = np.einsum("ctd,tc->cd", directions, projections)

    parts = 2 if np.iscomplexobj(values) else 1
    variances = VARIANCES[:, None, None] / (precisions[:, -1:] + 1e-300)
    gains = variances / (1 + variances * precisions)
    evidence = (gains * np.abs(seen) ** 2 - parts * np.log1p(variances * precisions)).sum(2) / 2
    chosen = gains[evidence.argmax(axis=0), np.arange(len(totals))]
    chosen *= (evidence.max(axis=0) > EVIDENCE)[:, None]

    bends = np.einsum("ctd,cd->ct", directions, chosen * seen)
    constants = means - (bends * wave_means).sum(axis=1)
    return Curves(np.column_stack((constants, bends)), parts * (1 + (chosen * precisions).sum(1)))
