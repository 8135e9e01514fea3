"""Kinds of real data that a denoiser is apt to make worse, or to misdescribe."""

import numpy as np
import pytest
from scipy import signal as filters
from support import gaussian, left

from blockshrink import denoise

SEEDS = pytest.mark.parametrize("seed", range(4))


@SEEDS
def test_a_battery_does_not_ring_at_its_steps(seed):
    charge, discharge = np.linspace(3.5, 4.2, 150), np.linspace(4.1, 3.4, 120)
    volts = np.tile([*charge, *np.full(18, 4.2), *discharge], 6)
    steps = np.tile([*np.ones(150), *1.25 ** np.arange(18), *np.ones(120)], 6)
    noisy = volts + 1e-4 * gaussian(len(volts), seed)
    assert np.abs(denoise(noisy, times=10 * steps.cumsum()).signal - noisy).max() < 5e-4


@pytest.mark.parametrize("seed", range(16))
def test_an_engine_keeps_its_leaps(seed):
    rng = np.random.default_rng(seed)
    speed = np.append(rng.uniform(860, 2000, 130), 1500 + 400 * np.sin(np.arange(1100) / 60))
    readings = np.rint(speed + rng.normal(0, 8, len(speed)))
    rows = rng.integers(2, 4, len(speed))
    truth, noisy = speed.repeat(rows), readings.repeat(rows)
    assert left(denoise(noisy).signal, truth, noisy) <= 1


def temperatures(amplitude, seed):
    weather = filters.lfilter([1.75], [1, -0.7], gaussian(3650, seed))
    return amplitude * np.sin(2 * np.pi * np.arange(3650) / 365) + weather


@pytest.mark.parametrize("times", [None, np.arange(3650).astype("datetime64[D]")])
@pytest.mark.parametrize("amplitude", [4, 10])
@SEEDS
def test_ten_years_of_daily_temperatures_are_kept_in_doubt(amplitude, times, seed):
    degrees = temperatures(amplitude, seed)
    result = denoise(degrees, times=times)
    assert np.std(result.signal - degrees) < 0.1
    assert result.doubtful_noise.sigma == pytest.approx(2.45, rel=0.25)


@pytest.mark.xfail(strict=True, reason="without dates, faint weather is like colored noise")
def test_a_far_stronger_season_keeps_its_weather_without_dates():
    degrees = temperatures(18, seed=0)
    assert np.std(denoise(degrees).signal - degrees) < 0.1


@SEEDS
def test_daily_wind_is_kept_in_doubt(seed):
    season = 1 + 0.2 * np.sin(2 * np.pi * np.arange(1500) / 365)
    wind = 5 * season * np.random.default_rng(seed).weibull(2, 1500)
    result = denoise(wind)
    assert np.array_equal(result.signal, wind) and result.doubtful_noise


@pytest.mark.parametrize("direction", [1, -1])
@SEEDS
def test_repeated_doses_are_no_worse_in_either_direction(direction, seed):
    truth = np.exp(-(np.arange(335) % 8.3) / 3)[::direction]
    noisy = truth + 0.005 * gaussian(335, seed)
    assert left(denoise(noisy).signal, truth, noisy) <= 1


@pytest.mark.parametrize(
    "exact",
    [
        np.repeat(np.arange(20) / 2, 7),
        np.repeat(np.arange(20) / 2, 60),
        [float(f"{rate:.4g}") for rate in 5e-4 * (1 + np.cos(np.linspace(0, 3, 2000)))],
        [float(f"{rate:.4g}") for rate in 1e-3 * 0.9 ** (np.arange(900) // 30)],
    ],
)
def test_a_staircase_or_a_schedule_is_untouched(exact):
    assert np.array_equal(denoise(exact).signal, exact)


@pytest.mark.parametrize("seed", range(12))
def test_rounded_sines_are_no_worse(seed):
    rng = np.random.default_rng(seed)
    slow, fast = np.exp(rng.uniform((-6, -4), (-1, 0.5)))[:, None] * np.arange(1500)
    truth = np.sin(slow) + np.sin(fast) / 2
    rounded = truth.round(1 + seed % 4)
    assert left(denoise(rounded).signal, truth, rounded) <= 1


@SEEDS
def test_rain_keeps_its_dry_days(seed):
    rng = np.random.default_rng(seed)
    rain = np.where(rng.random(1500) < 0.7, 0, rng.gamma(0.7, 8, 1500)).round(1)
    output = denoise(rain).signal
    assert output.min() == 0 and not output[rain == 0].any()


@SEEDS
def test_a_loss_and_a_humidity_are_denoised_within_their_bounds(seed):
    rng, k = np.random.default_rng(seed), np.arange(2000)
    loss, humidity = np.exp(-k / 300) + 0.003, np.minimum(85 + 20 * np.sin(k / 50), 99.8)
    for truth, noisy in (
        (loss, loss * rng.gamma(1.5, 1 / 1.5, 2000)),
        (humidity, np.minimum(humidity + rng.normal(0, 0.5, 2000), 100).round(1)),
    ):
        output = denoise(noisy).signal
        assert output.min() >= 0 and output.max() <= 100 and left(output, truth, noisy) < 0.7


@pytest.mark.parametrize("days", [1, 5])
@SEEDS
def test_a_meter_steps_back_only_where_it_starts_again(days, seed):
    power = np.sin(np.arange(2000) / 23).clip(0) * np.random.default_rng(seed).gamma(2, 0.05, 2000)
    meter = power.round(2).reshape(days, -1).cumsum(axis=1).ravel()
    assert np.array_equal(np.diff(denoise(meter).signal) < 0, np.diff(meter) < 0)
    assert (denoise(meter, derivative=1).signal.min() >= 0) == (days == 1)


@pytest.mark.parametrize("rate", [7999, 8000, 44_100])
def test_a_random_walk_is_no_worse_at_the_rate_of_sound(rate):
    walk = gaussian(20_000).cumsum()
    noisy = walk + 0.3 * gaussian(20_000, 1)
    assert left(denoise(noisy, rate=rate).signal, walk, noisy) <= 1


@pytest.mark.parametrize("pitch", [42.4, 100])
@pytest.mark.parametrize("noise", [4e-3, 2e-4])
def test_a_low_tone_is_no_worse_at_the_rate_of_sound(pitch, noise):
    tone = np.sin(2 * np.pi * pitch * np.arange(44_100) / 44_100)
    noisy = tone + noise * gaussian(44_100)
    assert left(denoise(noisy, rate=44_100).signal, tone, noisy) < 1.05


@SEEDS
def test_a_logic_line_on_a_slow_wave_is_no_worse(seed):
    bits = np.random.default_rng(seed).integers(2, size=1000)
    truth = 3.3 * bits + 2 * (seed + 1) * np.sin(np.arange(1000) / 110)
    noisy = truth + 0.02 * gaussian(1000, seed)
    assert left(denoise(noisy).signal, truth, noisy) <= 1


@pytest.mark.parametrize("length", [50, 200, 500])
def test_the_error_of_two_levels_with_noise_in_proportion_is_within_twice(length):
    truth = np.where(np.arange(3000) // length % 2, 8.0, 1.0)
    results = [denoise(truth * (1 + 0.01 * gaussian(3000, seed))) for seed in range(8)]
    real = np.mean([(each.signal - truth) ** 2 for each in results])
    assert 1 / 2 < np.sqrt(np.mean([each.risk for each in results]) / real) < 2


def test_a_few_transits_stay_and_are_not_called_flat():
    dips = np.arange(17_000) % 3400 < 40
    result = denoise(gaussian(17_000) - 3 * dips)
    assert result.signal[dips].mean() < -2.5
    assert "Note" not in str(result)


@SEEDS
def test_a_periodogram_is_told_its_gain_and_given_no_advice(seed):
    truth = np.abs(1 - 0.7 * np.exp(1j * np.linspace(0, np.pi, 4096))) ** -2
    noisy = truth * np.random.default_rng(seed).exponential(size=4096)
    result = denoise(noisy)
    gain = -10 * np.log10(left(result.signal, truth, noisy))
    assert gain > 12 and result.gain == pytest.approx(gain, abs=4)
    assert "strength" not in str(result) and "e+" not in result.finding


@pytest.mark.parametrize("options", [{"rule": "blockjs"}, {"noise": "white"}])
def test_a_logic_line_survives_options_that_skip_the_doubts(options):
    truth = 5.0 * np.random.default_rng(0).integers(2, size=1024)
    noisy = truth + 0.02 * gaussian(1024)
    assert left(denoise(noisy, **options).signal, truth, noisy) < 2


def test_removing_spikes_keeps_the_bounds():
    rng = np.random.default_rng(0)
    rain = (rng.exponential(3, 600) * (rng.random(600) < 0.3)).round(1)
    rain[rng.random(600) < 0.1] = np.nan
    assert np.nanmin(denoise(rain, remove="spikes").signal) == 0
    humidity = np.minimum(85 + 20 * np.sin(np.arange(2000) / 50) + 0.5 * gaussian(2000), 100)
    assert np.all(denoise(humidity, remove="spikes").signal[humidity == 100] == 100)


def test_a_rounded_curve_is_smoothed_for_a_derivative_and_by_a_named_rule():
    truth = np.arange(3000) ** 2 / 3000
    assert np.std(denoise(truth.round(), derivative=1).signal - np.arange(3000) / 1500) < 0.02
    assert denoise(truth.round(), rule="visushrink").sigma > 0.2


def test_sparse_counts_are_denoised_in_any_unit():
    rates = 0.05 + 3 * np.exp(-(((np.arange(3000) - 900) / 50) ** 2))
    noisy = 10.0 * np.random.default_rng(0).poisson(rates)
    assert left(denoise(noisy).signal, 10 * rates, noisy) < 0.5


def test_a_burst_of_noise_well_below_the_signal_is_removed():
    x = np.linspace(0, 1, 3000)
    truth = np.sin(8 * np.pi * x)
    noisy = truth + np.where(np.abs(x - 0.65) < 0.05, 0.2, 0.01) * gaussian(3000, 1)
    assert left(denoise(noisy).signal, truth, noisy) < 0.1


def test_faint_like_signals_are_pointed_to_joint_denoising():
    truth = np.outer(np.linspace(0.5, 1.5, 30), np.exp(-(((np.arange(400) - 200) / 17) ** 2)))
    noisy = truth + 0.6 * gaussian(truth.shape)
    assert "joint=True" in str(denoise(noisy, axis=1))
    assert left(denoise(noisy, axis=1, joint=True).signal, truth, noisy) < 0.1


@pytest.mark.parametrize(("n", "sigma"), [(50, 0.1), (200, 0.2)])
def test_one_plain_peak_is_as_a_rule_evidence_of_noise_in_few_samples(n, sigma):
    truth = np.exp(-200 * np.linspace(-0.5, 0.5, n) ** 2)
    noisy = truth + sigma * gaussian((20, n))
    assert left(np.array([denoise(each).signal for each in noisy]), truth, noisy) < 0.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sampling", ["jitter", "holes"])
def test_a_fast_swing_on_a_large_slow_wave_is_not_taken_for_noise(sampling, seed):
    rng = np.random.default_rng(seed)
    times = 2.5 * (np.arange(800) + 0.9 * rng.random(800))
    if sampling == "holes":
        times = np.flatnonzero(rng.random(2048) < 0.35)
    truth = 60 * np.sin(times / 150) + 10 * np.sin(2 * times + 60 * np.sin(times / 100))
    noisy = truth + rng.normal(size=len(times))
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 1.1


def test_an_estimate_that_changes_next_to_nothing_is_not_said_to_lose():
    walk = np.convolve(gaussian(3000), np.hanning(7), "same").cumsum()
    result = denoise(walk + gaussian(3000, 1) / 100, sigma=0.01)
    assert np.std(result.signal - walk) < 0.012 and -1 < result.gain < 1
