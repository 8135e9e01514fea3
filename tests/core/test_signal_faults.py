"""Signals on which denoisers are known to fail their users."""

import numpy as np
import pytest
from scipy import signal as filters
from support import gaussian, left, pair

from blockshrink import denoise


def decibels(after, before):
    return 20 * np.log10(np.std(after) / np.std(before))


def test_a_pulse_stays_in_its_place():
    clean = denoise(np.exp(-(((np.arange(151) - 75) / 3) ** 2)) + 0.02 * gaussian(151)).signal
    assert len(clean) == 151 and clean.argmax() == 75 and clean.max() > 0.93


@pytest.mark.parametrize("method", [{}, {"basis": "sym8", "rule": "geometric"}])
def test_a_power_of_two_is_nothing_special(method):
    errors = []
    for n in (1023, 1024, 1025):
        truth = np.sin(np.arange(n) / 20)
        copies = truth + 0.3 * gaussian((8, 1025))[:, :n]
        errors.append(np.mean([left(denoise(c, **method).signal, truth, c) for c in copies]))
    assert max(errors) < 1.3 * min(errors) < 0.13


@pytest.mark.parametrize("n", [1, 2, 3, 10])
def test_a_few_values_are_left_with_a_note(n):
    result = denoise(gaussian(n))
    np.testing.assert_array_equal(result.signal, gaussian(n))
    assert "too short to judge" in result.warnings[0]


@pytest.mark.parametrize("hole", [slice(500, 501), slice(400, 600)])
def test_a_hole_does_not_harm_its_neighbours(hole):
    truth = 50 + 5 * np.sin(np.arange(1001) / 40)
    noisy = truth + 0.3 * gaussian(1001)
    noisy[hole] = np.nan
    errors = (denoise(noisy).signal - truth)[hole.start - 10 : hole.stop + 10]
    assert np.sqrt(np.nanmean(errors**2)) < 0.15


def test_a_sensor_that_fills_every_fifth_row_is_denoised():
    truth, noisy = pair("heavisine", 5000)
    noisy[np.arange(5000) % 5 > 0] = np.nan
    assert left(denoise(noisy).signal, truth, noisy) < 0.1


def test_digital_silence_stays_and_the_rest_is_denoised():
    truth, noisy = pair("heavisine", 6000)
    noisy[1000:5000] = truth[1000:5000] = 0
    result = denoise(noisy)
    assert not result.signal[1000:5000].any() and left(result.signal, truth, noisy) < 0.1
    assert result.sigma == pytest.approx(10 / 3, rel=0.1)


def test_saturation_does_not_lower_the_noise_level():
    noisy = np.clip(20 * np.sin(np.arange(6000) / 150) + gaussian(6000), -10, 10)
    assert denoise(noisy).sigma == pytest.approx(1, rel=0.15)


def test_nothing_is_smeared_across_a_break():
    truth = np.repeat([0.0, 0.6], 100)
    noisy = truth + 0.3 * gaussian(200)
    moved = np.concatenate((noisy[:100], noisy[100:] + 1))
    first, second = (denoise(each, breaks=[100], sigma=0.3).signal for each in (noisy, moved))
    np.testing.assert_array_equal(first[:100], second[:100])
    assert np.abs(first - truth)[95:105].max() < 0.2


@pytest.mark.parametrize(
    "method", [{}, {"basis": "sym8", "rule": "sliding"}, {"basis": "sym8", "rule": "geometric"}]
)
def test_the_ends_of_a_ramp_do_not_wrap_around(method):
    truth = np.linspace(0, 100, 1000)
    errors = [denoise(truth + 0.1 * z, **method).signal - truth for z in gaussian((5, 1000))]
    ends = np.concatenate((np.array(errors)[:, :10], np.array(errors)[:, -10:]))
    assert np.sqrt(np.mean(ends**2)) < 0.04


@pytest.mark.parametrize(
    "taps", [([1], [1, -0.7]), (np.ones(5), [1]), filters.butter(2, 0.3)], ids=str
)
def test_correlated_noise_is_removed(taps):
    truth, noise = pair("bumps", 8192)[0], filters.lfilter(*taps, gaussian(8192))
    noisy = truth + 2 * noise / noise.std()
    result = denoise(noisy)
    assert result.noise == "colored" and result.sigma == pytest.approx(2, rel=0.25)
    assert left(result.signal, truth, noisy) < 0.45


def test_a_quiet_half_keeps_its_detail_and_a_loud_half_is_cleaned():
    truth = np.sin(np.arange(4096) / 50) + 0.1 * np.sin(np.arange(4096)) * (np.arange(4096) < 2048)
    noisy = truth + np.repeat([0.05, 0.5], 2048) * gaussian(4096)
    result = denoise(noisy)
    assert result.noise == "varying"
    for half in (slice(2048), slice(2048, None)):
        assert left(result.signal[half], truth[half], noisy[half]) < 0.2


def test_an_8_bit_trace_has_a_noise_level():
    truth = 40 * np.sin(np.arange(5000) / 700)
    noisy = np.rint(truth + 0.2 * gaussian(5000))
    result = denoise(0.04 * noisy)
    assert np.mean(np.diff(noisy) == 0) > 0.7
    assert result.noise == "quantized" and 0.25 < result.sigma / 0.04 < 0.5
    assert left(result.signal / 0.04, truth, noisy) < 0.15


def test_slow_flicker_of_an_oversampled_trace_is_removed():
    truth, noise = (
        pair("decays", 5000)[0] / 2,
        filters.lfilter(*filters.butter(2, 0.12), gaussian(5000)),
    )
    noise *= 0.3 / noise.std()
    for noisy in (np.rint(truth + noise), truth + np.rint(1.5 * noise)):  # on and off the grid
        assert left(denoise(noisy).signal, truth, noisy) < 0.4


def test_clean_pulses_on_a_drift_are_no_flicker():
    truth = pair("drift", 2048)[0] + 3 * (np.arange(2048) % 40 < 8)
    assert np.std(denoise(truth).signal - truth) < 0.05


def test_hiss_is_removed_up_to_the_edge_of_a_resampler():
    hiss = filters.resample(gaussian(47_000), 100_000) + 1e-4 * gaussian(100_000)
    truth = pair("melody", 100_000)[0]
    errors = np.abs(np.fft.rfft(denoise(truth + hiss).signal - truth)) ** 2
    assert errors[22_500:23_500].mean() < 0.05 * np.mean(abs(np.fft.rfft(hiss))[:23_500] ** 2)


def test_counts_stay_positive_and_keep_their_total():
    truth = 0.05 + 3000 * np.exp(-(((np.arange(2000) - 700) / 15) ** 2))
    noisy = np.random.default_rng(0).poisson(truth).astype(float)
    result = denoise(noisy)
    assert result.noise == "counts" and result.signal.min() >= 0
    assert result.signal.sum() == pytest.approx(noisy.sum(), rel=0.01)
    assert left(result.signal, truth, noisy) < 0.5


@pytest.mark.parametrize(
    "name", ["melody", "peaks", "ringing", "heartbeat", "tones", "steps", "doppler", "terrain"]
)
def test_clean_signals_are_nearly_unchanged(name):
    truth = pair(name, 20_000)[0]
    clean = denoise(truth).signal
    assert np.var(clean - truth) < 0.003 * truth.var() and abs(decibels(clean, truth)) < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_random_walks_and_random_vibration_are_not_noise(seed):
    resonance = filters.lfilter(*filters.iirpeak(0.3, 15), gaussian(8000, seed))
    for truth in (np.cumsum(gaussian(8000, seed)), resonance):
        clean = denoise(truth).signal
        assert np.var(clean - truth) < 0.02 * truth.var() and abs(decibels(clean, truth)) < 0.5


@pytest.mark.parametrize("samples_per_bit", [2, 4, 10])
def test_fast_switching_is_not_noise(samples_per_bit):
    truth = 3.3 * np.repeat(gaussian(2000 // samples_per_bit, 1) > 0, samples_per_bit)
    noisy = truth + 0.05 * gaussian(2000)
    assert left(denoise(noisy).signal, truth, noisy) < 1.05


def test_dry_days_stay_dry():
    rain = np.where(gaussian(1000) > 0.6, 5 * gaussian(1000, 1) ** 2, 0).round(1)
    assert np.abs(denoise(rain).signal - rain).max() < 0.3


@pytest.mark.parametrize(("season", "n"), [([9, 9, 10, 9, 8, 2, 1], 90), ([10, 14, 9, 20], 60)])
def test_a_short_seasonal_record_keeps_its_season(season, n):
    truth = np.resize(season, n) + np.arange(n) / 20
    noisy = truth + 0.3 * gaussian(n)
    assert left(denoise(noisy).signal, truth, noisy) < 1


def test_r_peaks_keep_their_height():
    truth, noisy = pair("heartbeat", 5000, snr=10)
    peaks = filters.find_peaks(truth, 0.6 * truth.max())[0]
    assert np.abs(denoise(noisy).signal[peaks] / truth[peaks] - 1).mean() < 0.02


def test_a_click_under_hiss_has_no_pre_echo_and_the_silence_no_tones():
    truth = np.zeros(32_000)
    truth[16_000:16_400] = np.exp(-np.arange(400) / 60) * np.sin(np.arange(400))
    clean = denoise(truth + 0.02 * gaussian(32_000)).signal
    assert np.std(clean[15_200:15_970]) < 0.1 * 0.02
    power = filters.spectrogram(clean[:15_000], nperseg=512, window="hann")[2]
    assert power.max() < 0.1 * 2 * 0.02**2  # no tone comes within 10 dB of the hiss that was there
    assert abs(decibels(clean, truth)) < 0.5


def test_a_steep_ramp_is_not_taken_for_a_converters_steps():
    ramp = 0.4 * np.arange(1000)
    assert denoise(ramp + 0.01 * gaussian(1000)).sigma == pytest.approx(0.01, rel=0.1)
    np.testing.assert_array_equal(denoise(ramp).signal, ramp)


@pytest.mark.parametrize("spike", [1e4, 1e10])
def test_hum_and_a_spike_are_kept_as_signal(spike):
    truth, noisy = pair("heartbeat", 5000, snr=10)
    hum = 2 * np.sin(2 * np.pi * 50 / 360 * np.arange(5000))
    assert (denoise(noisy + hum).signal - truth) @ hum / (hum @ hum) == pytest.approx(1, abs=0.1)
    noisy[2500] = spike
    result = denoise(noisy)
    assert result.signal[2500] == pytest.approx(spike, rel=0.001)
    assert left(*(np.delete(each, 2500) for each in (result.signal, truth, noisy))) < 0.4
