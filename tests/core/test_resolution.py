"""`resolution=`: what is wide keeps its height, and what is narrow stays only if it stands out."""

from datetime import timedelta

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from scipy import signal as filters
from support import bell, gaussian, left

from blockshrink import DataError, SettingsError, denoise
from blockshrink.bases.expansion import Variance
from blockshrink.estimator.resolution import CUTOFF, LowPass
from blockshrink.estimator.windows import ScaledWindow

N = 4000
EVEN = np.arange(N, dtype=float)
SAMPLINGS = {
    "even": EVEN,
    "scattered": np.sort(np.random.default_rng(0).uniform(0, N, N)),
    "rows absent": EVEN[np.random.default_rng(0).random(N) > 0.1],
    "falling": EVEN[::-1],
}


def faint_peaks(times, width, height=1.0):
    """A slow wave, the peaks to add to it, and the indices of their tops."""
    tops = np.arange(10 * width, len(times) - 10 * width, 12 * width + 7)
    return 3 * np.sin(times / 500), height * sum(bell(times, times[t], width) for t in tops), tops


@pytest.mark.parametrize("frequency", [0.2, 0.6, CUTOFF, 1.2])
@pytest.mark.parametrize("times", [None, EVEN + 0.01 * gaussian(N)], ids=["filter", "spline"])
def test_both_forms_of_the_filter_have_butterworths_gain(times, frequency):
    wave = np.cos(2 * np.pi * frequency / 20 * EVEN)
    window = ScaledWindow(gaussian(N), Variance(), 1.0, None, None, times)
    passed = LowPass(window, 20)(wave).values[200:-200]
    gain = passed @ wave[200:-200] / (wave[200:-200] @ wave[200:-200])
    expected = 1 / (1 + (frequency / CUTOFF) ** 8)
    assert gain == pytest.approx(expected, abs=1e-3 if times is None else 0.12)


@pytest.mark.parametrize("width", [6, 25])
@pytest.mark.parametrize("times", SAMPLINGS.values(), ids=SAMPLINGS)
def test_a_faint_peak_keeps_its_height_and_area(times, width):
    base, peaks, tops = faint_peaks(times, width)
    noisy = base + gaussian(len(times))

    def gained(**options):
        with_them, without = (denoise(y, times=times, **options) for y in (noisy + peaks, noisy))
        return with_them.signal - without.signal

    kept = gained(resolution=width)
    assert kept[tops].mean() == pytest.approx(1, abs=0.05)
    assert kept.sum() / peaks.sum() == pytest.approx(1, abs=0.05)
    assert gained()[tops].mean() < 0.85


@pytest.mark.parametrize("height", [1, 3])
def test_error_bars_cover_the_tops_of_faint_peaks(height):
    base, peaks, tops = faint_peaks(EVEN, 8, height)
    results = [denoise(base + peaks + gaussian(N, seed), resolution=8) for seed in range(6)]
    errors = np.array([(each.signal - base - peaks) / each.error for each in results])
    assert np.mean(np.abs(errors[:, tops]) < 1.96) >= 0.9
    assert 0.8 < errors.std() < 1.2


def test_steps_and_strong_narrow_peaks_stay_sharp():
    truth = 20 * (EVEN > 1000) + 30 * bell(EVEN, 2500, 3)
    output = denoise(truth + gaussian(N), resolution=40).signal
    assert np.abs(output - truth).max() < 3 and (output - truth).std() < 0.3


def test_a_small_difference_between_joint_signals_is_kept():
    x = np.arange(400)
    truth = 20 * bell(x, 100, 12) + 4 * bell(x, 250, 12) * np.repeat([[1], [1.09]], 20, axis=0)
    same = truth[:1].repeat(40, axis=0)

    def difference(**options):
        a, b = (denoise(each + gaussian((40, 400)), axis=1, **options) for each in (truth, same))
        change = (a.signal - b.signal)[:, 250]
        return (change[20:].mean() - change[:20].mean()) / (truth[-1, 250] - truth[0, 250])

    assert difference(joint=True, resolution=12) > 0.93 > difference(joint=True)
    advice = " ".join(str(denoise(truth + gaussian((40, 400)), axis=1)).split())
    assert "joint=True" in advice and "can then shrink, unless resolution=" in advice


@pytest.mark.parametrize("order", [1, 2])
def test_the_derivative_of_a_faint_peak_is_kept(order):
    base, peaks, _ = faint_peaks(EVEN, 20)
    noisy, truth = base + gaussian(N), peaks
    for _ in range(order):
        truth = np.gradient(truth)
    a, b = (denoise(y, derivative=order, resolution=14) for y in (noisy + peaks, noisy))
    assert (a.signal - b.signal) @ truth / (truth @ truth) == pytest.approx(1, abs=0.05)
    assert 0.7 < np.std(b.signal / b.error) < 1.4


@pytest.mark.parametrize("memory", [0.9, 0.98])
def test_it_settles_wander_that_would_be_kept_in_doubt(memory):
    times = np.arange(7200.0)
    height = 60 * np.sin(times / 400) + 20 * np.sin(times / 170)
    wander = filters.lfilter([1], [1, -memory], gaussian(7200))
    noisy = height + 2 * wander / wander.std() + 0.2 * gaussian(7200, 1)

    def climb(values):
        return np.diff(values).clip(0).sum()

    result = denoise(noisy, times=times, resolution=120)
    assert climb(result.signal) == pytest.approx(climb(height), rel=0.3)
    assert result.doubtful_noise is None and climb(denoise(noisy).signal) > 1.3 * climb(height)


def test_a_long_signal_has_no_seams():
    times = np.arange(140_000)
    truth = np.sin(times / 3000)
    noisy = truth + gaussian(len(times))
    output = denoise(noisy, resolution=50).signal
    filtered = filters.sosfiltfilt(filters.butter(4, CUTOFF / 50, fs=1, output="sos"), noisy)
    assert (output - filtered)[500:-500].reshape(-1, 200).std(axis=1).max() < 0.12
    assert left(output, truth, noisy) < 0.035


def test_the_width_is_in_the_unit_of_the_derivative():
    noisy = np.sin(EVEN / 90) + gaussian(N)
    dates = pd.date_range("2024-01-01", periods=N, freq="500ms")
    expected = denoise(noisy, resolution=20).signal
    for given in (
        {"rate": 2, "resolution": 10},
        {"times": EVEN / 100, "resolution": 0.2},
        {"times": dates, "resolution": 10},
        {"times": dates, "resolution": timedelta(seconds=10)},
        {"times": EVEN * u.min, "resolution": 1200 * u.s},
        {"rate": 2, "resolution": np.timedelta64(10, "s")},
    ):
        np.testing.assert_allclose(denoise(noisy, **given).signal, expected, atol=1e-3)


def test_held_readings_keep_their_peaks():
    base, peaks, tops = faint_peaks(EVEN, 10)
    a, b = (denoise(y.repeat(4), resolution=40) for y in (base + gaussian(N) + [peaks, 0 * peaks]))
    assert (a.signal - b.signal)[4 * tops].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("width", "kind", "words"),
    [
        (0, SettingsError, "above 0"),
        (-3, SettingsError, "above 0"),
        (np.nan, SettingsError, "finite"),
        ("wide", SettingsError, "one number"),
        (timedelta(seconds=1), SettingsError, "no time"),
        (3 * u.s, SettingsError, "has none"),
        (0.5, DataError, "1 samples apart"),
        (2 * N, DataError, "wider than the whole signal"),
    ],
)
def test_a_bad_width_is_refused(width, kind, words):
    with pytest.raises(kind, match=words):
        denoise(gaussian(N), resolution=width)


@pytest.mark.parametrize("width", [8, 30, 100])
@pytest.mark.parametrize(("apart", "height"), [(50, 100), (50, 20), (25, 100)])
def test_a_crowd_of_strong_narrow_peaks_is_not_taken_for_noise(apart, height, width):
    tops = np.cumsum(np.random.default_rng(0).uniform(0.7, 1.3, N // apart - 5) * apart).astype(int)
    truth = height * sum(bell(EVEN, top, 4) for top in tops)
    result = denoise(truth + gaussian(N), resolution=width)
    assert result.signal[tops].mean() > 0.93 * height and result.sigma < 3
