"""Onsets, like signals and angles: what people measure must not be moved."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal as filters
from support import bell, gaussian, left

from blockshrink import denoise
from blockshrink.noise.angles import BLOCK, Unwrapped, unwrapped


def picked(values):
    """The cut that best parts the values into two variances, by Akaike's criterion."""
    cuts, n = np.arange(10, len(values) - 10), len(values)
    costs = [k * np.log(values[:k].var()) + (n - k) * np.log(values[k:].var()) for k in cuts]
    return cuts[np.argmin(costs)]


@pytest.mark.parametrize("decay", [40, 300])
def test_nothing_shows_before_an_onset(decay):
    misses = []
    for seed in range(10):
        since = np.arange(2000) - 1000 - 7 * seed
        burst = 28 * np.sin((0.3 + seed / 10) * since) * np.exp(-since.clip(0) / decay)
        output = denoise(burst * (since >= 0) + gaussian(2000, seed)).signal
        misses.append(picked(output[(since >= -200) & (since < 100)]) - 200)
    assert np.count_nonzero(np.abs(misses) > 3) <= 1


def test_the_foot_of_a_smooth_peak_is_no_precursor():
    truth = 300 * bell(np.arange(1000), 600, 40)
    noisy = truth + gaussian((6, 1000))
    errors = np.mean([denoise(each).signal - truth for each in noisy], axis=0)
    assert np.abs(errors).max() < 0.7


X = np.arange(1000)
SPECTRUM = (
    300 + 3000 * np.exp(-X / 300) + sum(2000 / (1 + ((X - at) / 3) ** 2) for at in X[50:800:70])
)
SPECTRUM += 9 * np.sqrt(0.35 * SPECTRUM[920]) * bell(X, 920, 7)


def spectra(count):
    return np.rint(SPECTRUM + np.sqrt(0.35 * SPECTRUM) * gaussian((count, 1000)))


def test_repeats_of_a_spectrum_get_one_model_with_their_gain():
    noisy = spectra(100)
    result = denoise(noisy, axis=1)
    assert set(result.noise) == {"counts"}
    assert np.percentile(result.sigma**2 / noisy.mean(), [5, 95]) == pytest.approx(0.35, rel=0.08)
    assert left(result.signal[:, 920], SPECTRUM[920], noisy[:, 920]) < 0.8
    assert "together with like signals" in result.methods[0]


@pytest.mark.parametrize("gain", [0.35, 3.7])
def test_whole_counts_with_a_gain_are_found_in_one_signal(gain):
    truth = 300 + 5000 * bell(np.arange(3000), 900, 900)
    result = denoise(np.rint(truth + np.sqrt(gain * truth) * gaussian(3000)))
    assert result.noise == "counts"
    assert result.sigma**2 / truth.mean() == pytest.approx(gain, rel=0.15)


UNLIKE = {
    "louder": 3 * gaussian(1000, 1),
    "colored": filters.lfilter([1], [1, -0.8], gaussian(1000, 1)),
    "in bursts": gaussian(1000, 1) * np.where(X // 150 % 2, 6, 1),
}


@pytest.mark.parametrize("noise", UNLIKE.values(), ids=UNLIKE)
def test_an_unlike_signal_keeps_its_own_model(noise):
    noisy = 40 * np.sin(X / 60) + np.vstack((noise, gaussian((12, 1000))))
    result = denoise(noisy, axis=1)
    np.testing.assert_allclose(result.signal[0], denoise(noisy[0]).signal, atol=2e-3)
    assert np.median(result.sigma[1:]) == pytest.approx(1, abs=0.04)
    assert np.std(result.sigma[1:]) < np.std([denoise(each).sigma for each in noisy[1:]]) / 2


def test_levels_that_really_differ_are_not_made_one():
    levels = np.linspace(0.6, 1.6, 30)
    noisy = 20 * np.sin(X / 60) + levels[:, None] * gaussian((30, 1000))
    assert denoise(noisy, axis=1).sigma / levels == pytest.approx(1, abs=0.13)


def test_what_all_repeats_would_lose_is_kept_and_enters_no_other():
    truth = 20 * np.sin(X / 60) + 2.5 * (X == 500) * (np.arange(30) > 0)[:, None]
    noise = gaussian((30, 1000))
    noise[0, 500] = 0
    kept = denoise(truth + noise, axis=1).signal[:, 500] - truth[0, 500]
    alone = [denoise(each).signal[500] - truth[0, 500] for each in (truth + noise)[1:]]
    assert kept[1:].mean() > 1.8 and np.mean(alone) < 1 and abs(kept[0]) < 0.3


def apart(angles, truth, turn):
    return (angles - truth + turn / 2) % turn - turn / 2


@pytest.mark.parametrize("circle", [(0, 360), (-180, 360), (0, 2 * np.pi), (-np.pi, 2 * np.pi)])
@pytest.mark.parametrize("n", [1500, 2 * BLOCK + 500])
def test_angles_are_denoised_on_their_circle(circle, n):
    (low, turn), k = circle, np.arange(n)
    truth = low + turn * (0.06 * np.sin(k / 90) + 0.002 * (k - 1000).clip(0))
    noisy = (truth + turn / 90 * gaussian(n) - low) % turn + low
    noisy[::50] = np.nan
    result = denoise(noisy)
    assert np.array_equal(np.isnan(result.signal), np.isnan(noisy))
    assert low <= np.nanmin(result.signal) and np.nanmax(result.signal) <= low + turn
    assert np.nanstd(apart(result.signal, truth, turn)) < turn / 90 / 4
    assert abs(result.largest_change.size) < turn / 15 and "circle" in result.warnings[0]


def test_the_derivative_of_an_angle_does_not_leap():
    noisy = (3 * np.arange(1000) + 2 * gaussian(1000)) % 360
    assert denoise(noisy, derivative=1).signal == pytest.approx(3, abs=0.1)


def test_a_calm_of_exact_zeros_stays():
    wind = np.rint(30 * np.sin(X / 70) + 8 * gaussian(1000)) % 360
    wind[X % 100 < 20] = 0
    output = denoise(wind).signal
    assert not output[wind == 0].any()
    assert apart(output, 30 * np.sin(X / 70), 360)[wind > 0].std() < 3


@pytest.mark.parametrize(
    "values",
    [
        3 * np.sign(np.sin(X / 20)) + 0.03 * gaussian(1000),
        5 + 350 * (X % 90) / 90 + gaussian(1000),
        np.random.default_rng(0).uniform(0, 360, 1000),
        180 + 179 * np.sin(X / 30),
        np.random.default_rng(0)
        .poisson(1 + 330 * np.exp(-(X - 300).clip(0) / 20) * (X >= 300))
        .astype(float),
        0.2 + 5.8 * np.exp(-(X % 200) / 10) + 0.02 * gaussian(1000),
        5 + 340 * (X % 4 == 0) + gaussian(1000),
        np.where(X == 500, 300, np.random.default_rng(0).gamma(0.5, 30, 1000)),
    ],
    ids=["square wave", "sawtooth", "scatter", "swing", "decay", "pulses", "switching", "storm"],
)
def test_other_signals_in_that_range_are_no_angles(values):
    assert not isinstance(unwrapped(values), Unwrapped)


@pytest.mark.parametrize(("step", "grain"), [(1.0, "s"), (1.3, "s"), (90, "min")])
def test_the_more_precise_of_two_clocks_is_the_axis(step, grain):
    times = np.cumsum(step * (1 + 0.1 * gaussian(800)))
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(times, "s")).floor(grain)
    noisy = np.sin(times / step / 20) + 0.001 * gaussian(800, 1)
    frame = pd.DataFrame({"Date": dates, "Test_Time(s)": times.round(3), "v": noisy})
    slope = denoise(frame, derivative=1).signal["v"] * step * 20
    assert np.std(slope - np.cos(times / step / 20)) < 0.003


def test_counts_are_never_angles():
    heading = np.rint(25 * np.sin(X / 90) + 4 * gaussian(1000)) % 360
    assert "circle" not in " ".join(denoise(heading, noise="counts").warnings)


def test_the_methods_sentence_tells_what_happened():
    noisy = 5 * np.sin(X / 60) + gaussian((12, 1000))
    assert "jointly" in denoise(noisy, axis=1, joint=True).methods[0]
    assert "jointly" not in denoise(noisy[0], joint=True).methods


def test_weakened_peaks_are_stated_in_the_local_noise_if_that_varies():
    assert "x the local noise" in " ".join(str(denoise(spectra(1)[0], noise="counts")).split())
