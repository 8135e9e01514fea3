"""The default's parts against their definitions, and what each is there for."""

import numpy as np
import pytest
from support import gaussian, left, pair

from blockshrink.arrays import CELL
from blockshrink.bases.expansion import FREQUENCIES, Variance
from blockshrink.bases.wavelets import Filter
from blockshrink.blending import aggregation, candidates
from blockshrink.blending.methods import MethodChoice, method_for
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.sliding import pad, pilot


def estimate(signal, variance=None, **choice):
    (blended,) = method_for(MethodChoice(**choice)).estimate([(signal, variance or Variance())])
    return signal - blended.estimate.removed


@pytest.mark.parametrize(
    ("spacing", "down", "up"), [(1, 1, 1), (4, 1, 1), (8, 1, 1), (1, 2, 1), (16, 2, 1), (16, 1, 2)]
)
@pytest.mark.parametrize("n", [32, 400])
def test_a_filter_follows_its_formula(spacing, down, up, n):
    taps, signal = gaussian(6, 1), gaussian((2, n))
    expected = np.zeros((2, n * up // down))
    for i, k in np.ndindex(expected.shape[1], len(taps)):
        place, rest = divmod(i * down + (k - 2) * spacing, up)
        if not rest:
            expected[:, i] += taps[k] * signal[:, place % n]
    found = Filter(tuple(taps), centre=2, spacing=spacing, down=down, up=up)(signal)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_blend_follows_its_formula():
    cells, rng = 40, np.random.default_rng(0)
    removed = gaussian(cells * CELL) + 0.1 * gaussian((3, cells * CELL), 1)
    divergences = rng.uniform(1, 2, (3, cells))
    apart = np.abs(np.subtract.outer(np.arange(cells), np.arange(cells)))
    near = sum(top * np.maximum(1 - apart / reach, 0) for reach, top in aggregation.NEIGHBOURHOODS)

    def energy(values):
        return (values**2).reshape(3, cells, CELL).sum(axis=2)

    def normalised(cost):
        return np.exp(-cost) / np.exp(-cost).sum(axis=0)

    cost = (energy(removed) + aggregation.NOISE_PRICE * divergences) @ near
    cost += aggregation.PARSIMONY * np.log(divergences @ near + aggregation.NEGLIGIBLE)
    weights = normalised(cost)
    for _ in range(aggregation.ROUNDS):
        distance = energy(removed - (weights.repeat(CELL, axis=1) * removed).sum(axis=0))
        weights = (weights + normalised(cost - aggregation.DIVERSITY * distance @ near)) / 2
    centres = CELL * np.arange(cells) + (CELL - 1) / 2
    gliding = [np.interp(np.arange(cells * CELL), centres, row) for row in weights]

    estimates = list(map(Estimate, removed, divergences))
    mixed, found = aggregation.blend(estimates, pad(removed[0], Variance()))
    np.testing.assert_allclose(found, weights, atol=1e-9)
    np.testing.assert_allclose(mixed.removed, (gliding * removed).sum(axis=0), atol=1e-9)


@pytest.mark.parametrize("name", ["heartbeat", "ringing"])
def test_similar_stretches_halve_the_error_of_their_guide(name):
    truth, noisy = (0.3 * each for each in pair(name, 16384))
    guide = pilot(noisy, Variance())
    candidate = candidates.stretches(120, frame=32, drift=61)
    removed = candidate.run(pad(noisy, Variance()), guide).removed
    assert left(noisy - removed, truth, noisy) < 0.5 * left(guide, truth, noisy)


def test_similar_stretches_keep_what_happens_only_once():
    truth, event = 10 * np.sin(np.arange(8192) / 9), np.zeros(8192)
    event[4000:4012] = 8 * np.hanning(12)
    noisy = truth + event + gaussian(8192)
    candidate = candidates.stretches(120, frame=32, drift=61)
    removed = candidate.run(pad(noisy, Variance()), pilot(noisy, Variance())).removed
    assert (noisy - removed - truth) @ event > 0.8 * event @ event


@pytest.mark.parametrize(("height", "dtype"), [(2.9e4, np.float32), (1e9, np.float64)])
def test_a_tall_signal_that_repeats_exactly_does_not_upset_the_regression(height, dtype):
    n = 10_450
    signal = (height * np.sign(np.sin(np.arange(n) / 7)) + gaussian(n)).astype(dtype)
    clean = estimate(signal, Variance(profile=np.geomspace(1e-4, 10, n)))
    assert np.std(clean - signal) < 2


def test_the_trend_follows_a_parabola_to_its_ends():
    truth = 30 * np.linspace(-1, 0.6, 200) ** 2
    noisy = truth + gaussian((50, 200))
    trend = candidates.trend(max_length=200).run(pad(noisy, Variance()), noisy)
    # Least squares with the true degree would leave 3 of the 200 degrees of freedom.
    assert left(noisy - trend.removed, truth, noisy) < 2 * 3 / 200
    assert 3 < trend.weighted_divergence.sum(axis=1).mean() < 7


def test_ti_does_not_round_off_peaks_where_the_noise_is_strong():
    truth, noisy = (each / 2 for each in pair("peaks", 8192, 5, "colored"))
    spectrum = 1 / np.abs(1 - 0.7 * np.exp(2j * np.pi * FREQUENCIES)) ** 2
    clean = estimate(noisy, Variance(spectrum / spectrum.mean()), basis="sym8", rule="ti")
    assert left(clean, truth, noisy) < 0.25
