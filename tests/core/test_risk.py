"""Estimated risks against Monte Carlo risks, and the oracle bound."""

import numpy as np
import pytest
from support import gaussian, pair

from blockshrink import denoise
from blockshrink.rules.james_stein import oracle_risk, removed_share
from blockshrink.study.minimax import james_stein_risk

FIXED_RULES = ["geometric", "aligned", "levels", "single", "blockjs", "visushrink", "sliding", "ti"]


def sure_minus_error(name, copies, **options):
    truth = pair(name, 512)[0] / 3
    results = [denoise(truth + z, sigma=1, **options) for z in gaussian((copies, 512))]
    # Taking out the noise's own energy leaves the same mean, with far less scatter.
    luck = np.mean(gaussian((copies, 512)) ** 2, axis=1) - 1
    return np.array([r.sure - np.mean((r.signal - truth) ** 2) for r in results]) - luck


@pytest.mark.parametrize(
    ("basis", "rule"),
    [("sym8", rule) for rule in FIXED_RULES]
    + [("fourier", "geometric"), ("cosine", "blockjs"), ("cosine", "sliding"), ("haar", "sliding")],
)
@pytest.mark.parametrize("name", ["doppler", "bumps"])
def test_steins_estimate_is_unbiased(name, basis, rule):
    gaps = sure_minus_error(name, 200, basis=basis, rule=rule, boundary="periodic")
    approximation = 0.015 if rule == "sliding" else 0.003  # overlapping blocks have no exact form
    assert abs(gaps.mean()) < 4 * gaps.std() / len(gaps) ** 0.5 + approximation


@pytest.mark.parametrize(
    ("basis", "rule"), [("sym8", "sureshrink"), ("stft", "sliding"), ("auto", "auto")]
)
def test_steins_estimate_is_close_where_the_data_choose_the_rule(basis, rule):
    assert abs(sure_minus_error("doppler", 60, basis=basis, rule=rule).mean()) < 0.06


@pytest.mark.parametrize("size", [3, 5, 20, 200])
@pytest.mark.parametrize("energy", [0, 2, 30, 1000])
def test_oracle_bound_9_and_the_exact_risk(size, energy):
    theta = np.full(size, (energy / size) ** 0.5)
    y = theta + gaussian((20_000, size))
    gain = 1 - removed_share(np.sum(y**2, axis=1), size - 2.0)
    losses = np.sum((gain[:, None] * y - theta) ** 2, axis=1)
    chance = 4 * losses.std() / len(losses) ** 0.5
    oracle = energy * size / (energy + size)
    assert oracle_risk(np.array(energy + size), np.array(size)) == pytest.approx(oracle)
    assert losses.mean() <= oracle + 2 + chance
    assert james_stein_risk(size, energy) == pytest.approx(losses.mean(), abs=chance)
    assert james_stein_risk(size, energy) <= oracle + 2


def test_reported_risk_is_within_twice_the_true_error():
    ratios = []
    for name in ("doppler", "bumps", "blocks", "peaks", "heartbeat", "sweep", "terrain", "decays"):
        for seed, snr in enumerate((3, 10, 30)):
            truth, noisy = pair(name, 4096, snr, seed=seed)
            result = denoise(noisy)
            ratios.append(result.risk / np.mean((result.signal - truth) ** 2))
    assert np.mean(np.abs(np.log2(ratios)) < 1) >= 0.9


@pytest.mark.parametrize("seed", range(5))
def test_risk_of_pure_noise_is_small_and_never_negative(seed):
    result = denoise(gaussian(2000, seed), noise="white")
    assert 0 <= result.risk < 0.03 and abs(result.sure) < 4 * result.sure_error


def test_risk_admits_to_signal_removed_by_too_much_strength():
    truth, noisy = pair("terrain", 4096, 30)
    result = denoise(noisy, strength=6)
    assert result.risk == pytest.approx(np.mean((result.signal - truth) ** 2), rel=0.5)
    assert "--strength 1" in result.residual.advice[0]


def test_the_residual_check_names_the_flag_to_try():
    assert not denoise(pair("doppler", 4096)[1]).residual.advice
    colored = denoise(pair("doppler", 4096, noise="colored")[1], sigma=10 / 3)
    assert any("--noise colored" in advice for advice in colored.residual.advice)
    doppler = pair("doppler", 4096, noise="varying")[1]
    for noisy, sigma in ((doppler, 10 / 3), (np.repeat([0.1, 1], 2000) * gaussian(4000), 1)):
        varying = denoise(noisy, sigma=sigma)
        assert any("--noise varying" in advice for advice in varying.residual.advice)


def test_clicks_and_hum_prompt_no_advice_that_would_do_harm():
    noisy = pair("melody", 30_000, snr=10)[1] + 3 * np.sin(np.arange(30_000) / 25)
    noisy[::700] += 6
    for options in ({}, {"sigma": 1}):
        assert not any("--noise" in each for each in denoise(noisy, **options).residual.advice)
