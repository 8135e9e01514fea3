"""Real kinds of noise are removed, and what only looks like noise is kept."""

import numpy as np
import pytest
from scipy import signal as filters
from support import gaussian, left, pair

from blockshrink import DataError, denoise
from blockshrink.noise.discrete import hold_period, rounding_step
from blockshrink.noise.floor import Floor, pooled, tile_floor, view


def filtered(taps, n, seed=0):
    noise = filters.lfilter(*taps, gaussian(n + 500, seed))[500:]
    return noise / noise.std()


def share_removed(values, **options):
    return np.var(denoise(values, **options).signal - values) / values.var()


@pytest.mark.parametrize("seed", range(3))
def test_hourly_temperature_is_kept_and_the_doubt_is_named(seed):
    hours = np.arange(1500)
    weather = 3 * filtered(([1], [1, -0.97]), 1500, seed) + 4 * np.sin(2 * np.pi * hours / 24)
    result = denoise(weather)
    assert np.var(result.signal - weather) < 0.02 * weather.var()
    assert np.abs(result.signal - weather).max() < 1
    assert result.doubtful_noise.option == "--noise colored"
    assert np.std(weather - denoise(weather, noise="colored").signal) > 2 * result.sigma


@pytest.mark.parametrize("seed", range(3))
def test_brain_activity_is_kept(seed):
    activity = filtered(([1], [1, -0.95]), 8000, seed) + 0.6 * gaussian(8000, seed + 9)
    assert share_removed(filters.lfilter(*filters.butter(6, 0.7), activity)) < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_pulse_waves_that_differ_from_beat_to_beat_are_kept(seed):
    slow = [filtered(filters.butter(2, 0.01), 10_000, seed + k) for k in (10, 20, 30)]
    phase = np.cumsum(0.1 + 0.008 * slow[0])
    pulses = (1 + 0.2 * slow[1]) * np.sin(phase) + (0.8 + 0.2 * slow[2]) * np.sin(2 * phase + 1)
    assert share_removed(np.rint(200 * pulses)) < 0.002


def test_windows_of_one_recording_get_like_noise_levels():
    noise = 0.6 * filtered(filters.butter(8, 0.7), 30_000)
    leads = (pair("heartbeat", 30_000)[0] + noise).reshape(6, 5000)
    assert denoise(leads, axis=1).sigma == pytest.approx(np.full(6, 0.6), rel=0.3)


@pytest.mark.parametrize("name", ["doppler", "peaks", "steps"])
def test_bursts_of_band_limited_noise_are_removed(name):
    effort = 0.15 + np.sin(np.arange(6000) / 250).clip(0) ** 2
    noise = effort * filtered(filters.butter(3, [0.04, 0.25], "bandpass"), 6000)
    truth = pair(name, 6000)[0]
    noisy = truth + 2 * noise / noise.std() + 0.05 * gaussian(6000, 1)
    result = denoise(noisy)
    assert "over time" in result.finding and "colored" in result.finding
    assert left(result.signal, truth, noisy) < 0.25


def test_nearly_equal_inputs_get_nearly_equal_models():
    truth, colored = pair("peaks", 4096)[0], filtered(([1], [1, -0.7]), 4096, 1)
    mixes = [truth + gaussian(4096) + share * colored for share in np.linspace(0, 2, 41)]
    sigmas = denoise(np.array(mixes), axis=1).sigma
    assert np.abs(np.diff(np.log(sigmas))).max() < 0.15 and sigmas[-1] > 1.8


@pytest.mark.parametrize("period", [4, 4.6, 1.5, 20])
def test_held_readings_are_denoised_as_readings(period):
    truth, noisy = pair("heavisine", 1000)
    held = (np.arange(int(1000 * period)) / period).astype(int)
    result = denoise(noisy[held])
    assert "held" in result.finding and result.sigma == pytest.approx(10 / 3, rel=0.1)
    alone = left(denoise(noisy).signal, truth, noisy)
    assert left(result.signal, truth[held], noisy[held]) < 1.2 * alone


def test_held_readings_have_a_derivative_and_keep_their_gaps():
    t = np.arange(4000) / 100
    noisy = np.repeat(np.sin(t[::4]) + 0.05 * gaussian(1000), 4)
    noisy[2000:2008] = np.nan
    slope = denoise(noisy, times=t, derivative=1).signal
    np.testing.assert_array_equal(np.isnan(slope), np.isnan(noisy))
    assert np.nanstd(slope - np.cos(t)) < 0.05


def test_rounding_and_rests_are_not_held_readings():
    rain = np.where(gaussian(1000) > 0, gaussian(1000, 1) ** 2, 0)
    for values in (np.rint(gaussian(1000)), np.rint(np.arange(1000) / 4.3), rain):
        assert hold_period(values) == 1


@pytest.mark.parametrize(("decades", "share"), [(3, 0.05), (-8, 0.02)])
def test_noise_in_proportion_is_removed_everywhere(decades, share):
    truth = np.logspace(0, decades, 1000)
    noisy = truth * (1 + share * gaussian(1000))
    result = denoise(noisy)
    assert result.noise == "proportional"
    errors = (result.signal / truth - 1).reshape(10, 100)
    assert np.sqrt(np.mean(errors**2, axis=1)).max() < 0.4 * share
    assert np.median(result.error / truth) == pytest.approx(0.1 * share, rel=0.8)


@pytest.mark.parametrize("levels", [15, 60, 400])
def test_the_steps_of_a_slow_rounded_curve_are_named_and_smoothed_on_request(levels):
    truth = 100 - 0.0234 * levels / (1 + np.exp(-np.linspace(-4, 4, 5000)))
    rounded = (0.0234 * np.rint(truth / 0.0234)).round(5)
    rounded[1234] += 0.004
    default = denoise(rounded)  # which cannot tell it from a staircase
    assert not default.largest_change and default.doubtful_noise.option == "--noise quantized"
    result = denoise(rounded, noise="quantized")
    assert result.noise == "quantized" and left(result.signal, truth, rounded) < 0.3


@pytest.mark.parametrize("seed", range(5))
def test_two_years_of_a_jagged_season_are_kept(seed):
    truth = np.tile(3 * gaussian(12, seed), 2)
    noisy = truth + 0.05 * gaussian(24, seed + 9)
    assert np.std(denoise(noisy).signal - truth) < 0.1


@pytest.mark.parametrize("name", ["doppler", "peaks", "heartbeat", "drift", "terrain"])
@pytest.mark.parametrize("kind", ["white", "colored", "counts"])
def test_denoising_an_output_again_changes_almost_nothing(name, kind):
    first = denoise(noisy := pair(name, 4096, 5, kind)[1])
    again = denoise(first.signal)
    assert again.sigma < 0.5 * first.sigma
    assert np.var(again.signal - first.signal) < 0.05 * np.var(first.signal - noisy)


def test_a_part_below_zero_among_counts_is_kept():
    truth = 200 + 150 * np.sin(np.arange(300_000) / 4000)
    noisy = np.random.default_rng(0).poisson(truth).astype(float)
    noisy[70_000:71_000] = -40 + gaussian(1000)
    errors = denoise(noisy).signal - truth
    assert np.mean(errors[70_000:71_000] + truth[70_000:71_000]) == pytest.approx(-40, abs=0.5)
    for neighbours in (slice(65_000, 69_900), slice(71_100, 76_000)):
        assert abs(np.mean(errors[neighbours] / truth[neighbours])) < 0.01


def test_samples_in_parts_too_short_to_denoise_count_and_are_named():
    truth, noisy = pair("heavisine", 4000)
    result = denoise(noisy, breaks=range(2000, 4000, 10))
    assert result.risk == pytest.approx(np.mean((result.signal - truth) ** 2), rel=0.3)
    assert "2,000 samples were left unchanged" in result.warnings[0]


@pytest.mark.parametrize("step", [0.0234, 1, 3e-9])
def test_the_rounding_step_survives_stray_values(step):
    values = step * np.rint(3 * gaussian(500))
    values[[7, 300]] += 0.1 * step
    assert rounding_step(values) == pytest.approx(step, rel=0.01)
    assert not any(rounding_step(step * gaussian(200, seed)) for seed in range(200))


def test_white_noise_has_its_variance_in_every_view():
    profiles = np.linspace(0.1, 1.9, 2**15)[None]
    views = view(np.sqrt(profiles) * gaussian((1, 2**15)), profiles)
    for squares in (*views.spectrograms, *views.octaves[:4]):
        assert squares.mean() == pytest.approx(1, abs=0.06)


def test_a_floor_ignores_the_tiles_that_hold_signal():
    tiles = np.mean(gaussian((2, 4000, 8)) ** 2, axis=2) * [[1], [3]]
    tiles[:, :1500] *= 50
    floor = tile_floor(tiles, 8)
    assert floor.level == pytest.approx([1, 3], rel=0.04)
    assert floor.share == pytest.approx(0.625, abs=0.03)


def test_floors_are_pooled_by_precision_up_to_the_first_that_stands_out():
    pool = pooled(Floor(np.array([9, 1.1, 1.0]), np.array([0.1, 0.2, 0.1]), np.ones(3)))
    assert (pool.level, pool.error) == pytest.approx(((100 + 25 * 1.1) / 125, 125**-0.5))


def test_daily_weather_keeps_its_cold_spells():
    weather = 12 * np.sin(np.arange(3000) / 58) + 2 * filtered(([1], [1, -0.7]), 3000)
    days = np.datetime64("2020-01-01") + np.arange(3000).astype("timedelta64[D]")
    result = denoise(weather, times=days)
    assert np.var(result.signal - weather) < 0.01 * weather.var()
    assert result.doubtful_noise.sigma == pytest.approx(2, rel=0.3)
    assert denoise(weather, rate=1000).noise == "colored"


def test_small_peaks_beside_huge_ones_keep_their_height():
    t = np.arange(5000)
    peaks = [(1300, 15, 9e4), (1700, 40, 7e4), (3300, 35, -100), (3500, 30, -30)]
    truth = sum(height * np.exp(-(((t - at) / width) ** 2) / 2) for at, width, height in peaks)
    noisy = np.rint(truth + 0.5 * filtered(filters.butter(2, 0.1), 5000))
    clean = denoise(noisy).signal
    assert np.abs(clean - truth).max() < 2.5 and left(clean, truth, noisy) < 0.8


@pytest.mark.parametrize("levels", [2, 4])
def test_a_noisy_logic_line_is_not_taken_for_a_steady_reading(levels):
    truth = 1.1 * np.random.default_rng(1).integers(levels, size=1000)
    noisy = truth + 0.02 * gaussian(1000)
    assert left(denoise(noisy).signal, truth, noisy) < 1.1


@pytest.mark.parametrize("seed", range(6))
def test_whole_numbers_with_steady_noise_are_not_counts(seed):
    truth = 15_000 + 14_000 * np.sin(np.arange(600) / 40)
    result = denoise(np.rint(truth + 300 * gaussian(600, seed)))
    assert result.noise == "white" and result.sigma == pytest.approx(300, rel=0.15)


def test_noise_in_proportion_to_a_negative_signal_is_found():
    noisy = np.logspace(0, -6, 1000) * (1 + 0.02 * gaussian(1000))
    np.testing.assert_allclose(denoise(-noisy).signal, -denoise(noisy).signal, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e307, 1e-310])
def test_values_at_the_ends_of_the_range_are_refused(scale):
    with pytest.raises(DataError, match="Rescale them"):
        denoise(scale * gaussian(300))
