"""Wiener's smoother on cell means, against its literal form on the samples."""

import numpy as np
import pytest
from support import gaussian

from blockshrink.arrays import CELL
from blockshrink.bases.expansion import Variance
from blockshrink.rules.smooth import FITTED_TOO, OVERSAMPLING, fit_smoother, shrink_stationary

CELLS = 32
N = CELL * CELLS


def test_the_estimate_is_the_posterior_mean():
    noisy = 3 * np.sin(np.arange(N) / 25) + np.arange(N) / 200 + gaussian(N)
    means = noisy.reshape(CELLS, CELL).mean(axis=1)
    smoother = fit_smoother(means, Variance())

    # A tone's power in the samples is that in the means, over the gain of taking a mean.
    frequencies = np.linspace(0, 0.5, len(smoother.power))
    powers = np.where(frequencies % 0.5, 2, 1) * smoother.power / np.sinc(frequencies) ** 2
    turns = 2 * np.pi * np.outer(frequencies, np.arange(N) / CELL)
    tones = np.vstack((np.cos(turns), np.sin(turns)))
    covariance = tones.T * np.tile(powers, 2) / (OVERSAMPLING * CELLS) @ tones
    line = np.array([np.ones(N), np.linspace(-1, 1, N)])
    covariance += 1e6 * line.T @ line
    mean = np.kron(np.eye(CELLS), np.full(CELL, 1 / CELL))
    gain = covariance @ mean.T @ np.linalg.inv(mean @ covariance @ mean.T + np.eye(CELLS) / CELL)

    estimate = shrink_stationary(means, noisy[-160:], smoother)
    assert noisy[-160:] - estimate.removed == pytest.approx((gain @ means)[-160:], abs=0.01)
    let_through = np.diag(gain @ mean).reshape(CELLS, CELL).sum(axis=1)[-10:]
    assert estimate.weighted_divergence == pytest.approx(FITTED_TOO * let_through, rel=0.02)
