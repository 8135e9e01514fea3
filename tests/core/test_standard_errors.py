"""Error bars cover the truth about as often as they claim, and are widest where the error is."""

import numpy as np
import pytest
from support import gaussian, pair

from blockshrink import denoise
from blockshrink.estimator.windows import per_sample


def covered(name, noise="white", n=2048, **options):
    """For each sample, the share of several noisy copies in which it is covered."""
    truth = pair(name, n, noise=noise)[0]
    rows = []
    for seed in range(4):
        own_truth, noisy = pair(name, n, noise=noise, seed=seed)
        result = denoise(noisy, **options)
        rows.append(np.abs(result.signal - own_truth) <= 1.96 * result.error)
    return truth, np.mean(rows, axis=0)


@pytest.mark.parametrize("name", ["bumps", "doppler", "heavisine", "heartbeat", "terrain"])
def test_the_default_covers_most_samples_but_not_all(name):
    assert 0.88 < covered(name)[1].mean() < 0.99


@pytest.mark.parametrize("name", ["bumps", "blocks"])
def test_bends_are_covered(name):
    truth, shares = covered(name)
    bends = 1 + np.argsort(-np.abs(np.diff(truth, 2)), kind="stable")[: len(truth) // 20]
    assert shares[bends].mean() > 0.8


@pytest.mark.parametrize("noise", ["colored", "varying", "counts"])
def test_other_noise_is_covered(noise):
    assert 0.88 < covered("doppler", noise, n=4096)[1].mean() < 0.99


@pytest.mark.parametrize("rule", ["geometric", "blockjs", "ti", "sliding"])
def test_named_rules_are_covered(rule):
    assert 0.88 < covered("bumps", basis="sym8", rule=rule)[1].mean() < 0.99


def test_joint_estimates_are_covered():
    truth = np.outer(np.linspace(0.3, 0.8, 8), pair("heartbeat", 2000)[0])
    result = denoise(truth + gaussian(truth.shape), axis=1, joint=True)
    assert 0.88 < np.mean(np.abs(result.signal - truth) <= 1.96 * result.error) < 0.99


def test_errors_are_larger_at_a_peak_and_where_the_noise_is():
    t = np.arange(3000)
    error = denoise(30 * np.exp(-(((t - 1000) / 4) ** 2)) + gaussian(3000)).error
    assert error[996:1005].mean() > 4 * np.median(error)
    error = denoise(pair("drift", 4096, noise="varying")[1]).error
    assert error[-1000:].mean() > 2 * error[:1000].mean()


def test_cells_are_joined_by_straight_lines():
    per_cell = gaussian(7)
    expected = np.interp(np.arange(100), 16 * np.arange(7) + 7.5, per_cell)
    assert per_sample(per_cell, 100) == pytest.approx(expected, abs=1e-6)
