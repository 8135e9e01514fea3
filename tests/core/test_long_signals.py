"""Signals that go through in pieces."""

import numpy as np
import pytest
from support import gaussian, left, pair, run

from blockshrink import denoise
from blockshrink.arrays import CELL
from blockshrink.blending.methods import POOLED_CELLS, _distance_measure
from blockshrink.estimator.windows import BLOCKWISE_WINDOW, WINDOW
from blockshrink.rules.james_stein import Estimate

N = 3 * WINDOW + 17


@pytest.mark.parametrize("name", ["heartbeat", "melody", "steps"])
def test_a_long_signal_does_as_well_as_its_parts(name):
    truth, noisy = pair(name, N)
    parts = np.concatenate([denoise(part).signal for part in np.array_split(noisy, 8)])
    assert left(denoise(noisy).signal, truth, noisy) < 1.05 * left(parts, truth, noisy)


def test_a_change_of_character_is_followed():
    truth = np.concatenate([pair(name, WINDOW)[0] for name in ("steps", "tones", "peaks")])
    noisy = truth + 3 * gaussian(len(truth))
    parts = np.concatenate([denoise(part).signal for part in np.split(noisy, 3)])
    assert left(denoise(noisy).signal, truth, noisy) < 1.25 * left(parts, truth, noisy)


@pytest.mark.parametrize(
    ("n", "method"), [(N, {}), (BLOCKWISE_WINDOW + 999, {"basis": "sym8", "rule": "blockjs"})]
)
def test_there_are_no_seams(n, method):
    truth = 100 * np.sin(np.arange(n) / 3000)
    errors = denoise(truth + gaussian(n), **method).signal - truth
    assert np.sqrt(np.convolve(errors**2, np.ones(64) / 64, "valid")).max() < 0.45


def test_the_result_does_not_depend_on_jobs():
    noisy = pair("melody", N, noise="varying")[1]
    noisy[::997] = np.nan
    one, three = (denoise(noisy, jobs=jobs) for jobs in (1, 3))
    np.testing.assert_array_equal(one.signal, three.signal)
    assert one.risk == three.risk and one.missing == len(noisy[::997])


def test_whole_pieces_may_be_missing_or_silent():
    truth, noisy = pair("drift", 5 * WINDOW)
    noisy[: 2 * WINDOW], noisy[3 * WINDOW :], truth[3 * WINDOW :] = np.nan, 0, 0
    clean = denoise(noisy).signal
    assert np.isnan(clean[: 2 * WINDOW]).all() and not clean[3 * WINDOW :].any()
    assert left(clean, truth, noisy) < 0.03


def test_channels_fitted_side_by_side_get_what_they_would_alone():
    noisy = np.array([pair(name, WINDOW + 999)[1] for name in ("peaks", "drift")])
    together = denoise(noisy, axis=1, jobs=2).signal
    for row, values in zip(together, noisy, strict=True):
        np.testing.assert_array_equal(row, denoise(values, jobs=1).signal)


def test_the_distance_of_a_subset_is_that_between_the_two_blends():
    rng = np.random.default_rng(0)
    pool = POOLED_CELLS * CELL
    removed = rng.normal(size=(4, 3 * pool))
    weights = rng.dirichlet(np.full(4, 0.3), size=3).T
    estimates = [Estimate(each, np.zeros(3 * POOLED_CELLS)) for each in removed]
    subsets = np.array([[1, 1, 1, 1], [0, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 0]], bool)

    def mix(subset):
        shares = weights * subset[:, None]
        return (removed * (shares / shares.sum(axis=0)).repeat(pool, axis=1)).sum(axis=0)

    expected = [np.sum((mix(subset) - mix(subsets[0])) ** 2) for subset in subsets]
    distances_of = _distance_measure(estimates, weights.repeat(POOLED_CELLS, axis=1))
    np.testing.assert_allclose(distances_of(subsets), expected, atol=1e-8)


def test_a_long_silence_in_single_precision_stays():
    truth, noisy = pair("melody", N)
    truth[: N // 2] = noisy[: N // 2] = 0
    np.save("in.npy", noisy.astype(np.float32))
    run("denoise", "in.npy", "-o", "out.npy")
    assert not np.load("out.npy")[: N // 2].any() and left(np.load("out.npy"), truth, noisy) < 0.3
