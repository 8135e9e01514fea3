"""Mains hum: removed on request, otherwise named and kept whole."""

import numpy as np
import pytest
from support import gaussian, report, run, write

from blockshrink import denoise
from blockshrink.errors import DataError
from blockshrink.interference import find_interference
from blockshrink.interference.hum import (
    VARIANCES,
    analyse,
    cosines,
    fit_curves,
    frames_at,
    hann_weights,
    synthesise,
)
from blockshrink.study.signals import heartbeat

N = 6000
TRUTH = 40 * heartbeat(N, np.random.default_rng(0))
NOISY = TRUTH + gaussian(N)
TIMES = np.arange(N) / 512


def hum(times, mains=50, harmonics=(1, 2, 3)):
    """About 4 in root mean square, drifting by 0.06 Hz and swelling by a tenth."""
    phase = 2 * np.pi * (mains * times + 0.18 * np.sin(times / 3))
    return 5 * (1 + 0.1 * np.sin(times / 2)) * sum(np.sin(k * phase + k * k) / k for k in harmonics)


def found_in(values, remove=("hum",), **known):
    unknown = {"times": None, "seconds": 1.0, "rate": None, "breaks": (), "hum_frequency": None}
    return find_interference(values, remove=remove, **unknown | {"is_sound": False} | known)


def left_over(found, wanted=NOISY):
    """The mean square by which the rest misses the signal, whose noise has unit variance."""
    return np.nanmean((found.rest[:] - wanted) ** 2)


@pytest.mark.parametrize("mains", [50, 60])
@pytest.mark.parametrize("rate", [256, 370, 1000])
def test_drifting_hum_and_its_aliased_harmonics_are_subtracted(mains, rate):
    wave = hum(np.arange(N) / rate, mains, harmonics=(1, 2, 3, 7))
    found = found_in(NOISY + wave, rate=rate)
    assert left_over(found) < 0.04
    assert found.hum.frequency == pytest.approx(mains, abs=0.07)
    assert found.hum.rms == pytest.approx(wave.std(), rel=0.02)


def test_the_denoised_signal_is_as_good_as_without_hum():
    result = denoise(NOISY + hum(TIMES), rate=512, remove="hum")
    plain = denoise(NOISY)
    assert result.hum.removed
    assert np.mean((result.signal - TRUTH) ** 2) < 1.1 * np.mean((plain.signal - TRUTH) ** 2)


def test_a_step_does_not_ring_and_the_noise_keeps_its_spectrum():
    step = 200.0 * (TIMES > 5)
    signal = step + gaussian(N)
    rest = found_in(signal + hum(TIMES), rate=512).rest[:]
    assert np.abs(rest - signal).max() < 0.5
    near = np.abs(np.fft.rfftfreq(N, 1 / 512) - 50) < 2
    before, after = (np.abs(np.fft.rfft(x - step)[near]) ** 2 for x in (signal, rest))
    assert after.sum() > 0.75 * before.sum()


def test_unasked_it_is_named_and_kept_whole():
    wave = hum(TIMES) / 5
    result = denoise(NOISY + wave, times=TIMES)
    assert not result.hum.removed
    assert (result.signal - TRUTH) @ wave / (wave @ wave) == pytest.approx(1, abs=0.04)
    untouched = denoise(NOISY + wave, times=TIMES, strength=0)
    assert np.array_equal(untouched.signal, NOISY + wave)


def test_signals_without_hum_are_left_alone():
    square = 10 * np.sign(np.sin(2 * np.pi * 10 * TIMES + 0.1)) + gaussian(N)
    tones = np.sin(2 * np.pi * 47 * TIMES) + np.sin(2 * np.pi * 200 * TIMES) + NOISY
    for values in (NOISY, gaussian(N), square, tones, np.cumsum(gaussian(N))):
        assert found_in(values, rate=512).rest is values


@pytest.mark.parametrize("sigma", [0, 0.2])
def test_a_sine_that_is_the_signal_is_not_named(sigma):
    assert found_in(np.sin(100 * np.pi * TIMES) + sigma * gaussian(N), (), rate=512).hum is None


@pytest.mark.parametrize("remove", [(), "hum"])
def test_the_steps_of_held_readings_are_not_hum(remove):
    times = np.arange(4000) / 100
    held = np.repeat(np.sin(times[::4]) + 0.05 * gaussian(1000), 4)
    result = denoise(held, times=times, remove=remove)
    assert result.hum is None
    assert np.mean((result.signal - np.repeat(np.sin(times[::4]), 4)) ** 2) < 0.2 * 0.05**2


@pytest.mark.parametrize("hold", [2.5, 4])
def test_hum_in_held_readings_is_subtracted_from_each_reading(hold):
    reading = (np.arange(int(N * hold)) / hold).astype(int)
    found = found_in((NOISY + hum(TIMES))[reading], rate=512 * hold)
    assert left_over(found, NOISY[reading]) < 0.04
    assert np.count_nonzero(np.diff(found.rest[:])) < N + len(found.hum_model.parts)


def test_held_readings_may_be_huge_or_missing():
    held = np.repeat(NOISY + hum(TIMES), 4)
    held[::101] = np.inf
    rest = found_in(1e200 * held, rate=2048).rest[:] / 1e200
    assert np.mean((rest - np.repeat(NOISY, 4))[np.isfinite(held)] ** 2) < 0.1


def test_a_harmonic_that_starts_late_in_a_long_signal_is_found():
    times = np.arange(60_000) / 512
    signal = 10 * np.sin(times) + gaussian(len(times))
    wave = hum(times, harmonics=(1,)) + hum(times, harmonics=(3,)) * np.clip(times / 40 - 1, 0, 1)
    assert left_over(found_in(signal + wave, rate=512), signal) < 0.02


def test_another_fundamental_can_be_given():
    noisy = NOISY + hum(TIMES, 83)
    assert found_in(noisy, rate=512).hum is None
    assert left_over(found_in(noisy, rate=512, hum_frequency=83)) < 0.04


KEPT = np.sort(np.random.default_rng(1).choice(N + 200, N, replace=False)) / 512
UNEVEN = TIMES + np.random.default_rng(2).uniform(-0.3, 0.3, N) / 512
CLOCKS = {
    "rounded": (TIMES, TIMES.round(3)),
    "rounded until they repeat": (TIMES, TIMES.round(2)),
    "jittered": (TIMES, UNEVEN),
    "falling": (TIMES, -TIMES),
    "since 1970": (TIMES, TIMES + 1.7e9),
    "rows dropped": (KEPT, KEPT.round(4)),
    "uneven": (UNEVEN, UNEVEN),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_the_true_times_are_found_from_the_stamps(name):
    times, stamps = CLOCKS[name]
    assert left_over(found_in(NOISY + hum(times), times=stamps)) < 0.04


def test_missing_samples_and_breaks():
    noisy = NOISY + hum(TIMES + 0.007 * (TIMES >= 8))
    noisy[(np.random.default_rng(3).random(N) < 0.1) | (np.abs(TIMES - 4) < 1)] = np.nan
    found = found_in(noisy, rate=512, breaks=(8 * 512,))
    assert np.array_equal(np.isnan(found.rest[:]), np.isnan(noisy))
    assert left_over(found) < 0.06


@pytest.mark.parametrize("wave", [hum(TIMES + 0.007 * (TIMES > 5)), hum(TIMES) * (TIMES > 5)])
def test_a_cut_or_a_switch_is_followed(wave):
    assert left_over(found_in(NOISY + wave, rate=512)) < 0.06


@pytest.mark.parametrize("remove", [(), "hum"])
def test_no_hum_is_subtracted_from_a_flat_line(remove):
    flat = TIMES % 2 > 1.7
    result = denoise(np.where(flat, 7.0, NOISY + hum(TIMES)), rate=512, remove=remove)
    assert result.hum
    assert np.all(result.signal[flat] == 7)


def test_hum_and_spikes_together():
    at = np.arange(100, N, 431) + np.random.default_rng(4).integers(0, 200, 14)
    signal = 10 * np.sin(TIMES) + gaussian(N)
    noisy = signal + 10 * hum(TIMES)
    noisy[at] += np.linspace(20, 3000, len(at))
    assert left_over(found_in(noisy, ("hum", "spikes"), rate=512), signal) < 0.04
    only_hum = denoise(noisy, rate=512, remove="hum").signal
    assert np.allclose(only_hum[at], (noisy - 10 * hum(TIMES))[at], atol=0.7)
    assert np.array_equal(denoise(noisy, rate=512).signal[at], noisy[at])


def test_hum_that_drifts_for_minutes_is_removed_throughout():
    times = np.arange(100_000) / 256
    truth = 10 * np.sin(times)
    result = denoise(truth + gaussian(len(times)) + hum(times), rate=256, remove="hum")
    assert np.mean((result.signal - truth) ** 2) < 0.03


def test_sections_of_a_long_signal_join_without_a_seam():
    times = np.arange(50_000) / 512
    signal = 10 * np.sin(times) + gaussian(len(times))
    found = found_in(signal + hum(times), rate=512)
    assert len(found.hum_model.parts) > 2
    assert np.abs(found.rest[:] - signal).max() < 0.5
    parts = [found.rest[at : at + 7001] for at in range(0, len(times), 7001)]
    assert np.allclose(np.concatenate(parts), found.rest[:], rtol=0, atol=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e160, 0), (-1, 1e7)])
def test_scale_and_offset_do_not_matter(scale, offset):
    noisy = NOISY + hum(TIMES)
    scaled = found_in(scale * noisy + offset, rate=512).rest[:]
    assert np.allclose((scaled - offset) / scale, found_in(noisy, rate=512).rest[:], atol=1e-4)


def test_a_buzz_is_learned_from_the_pauses_of_a_recording():
    times = np.arange(64_000) / 16_000
    sound = gaussian(len(times)) * np.where(times % 0.7 < 0.4, 30, 0.1)
    noisy = sound + hum(times, 60, harmonics=range(1, 60))
    assert left_over(found_in(noisy, rate=16_000, is_sound=True), sound) < 0.1
    named = found_in(noisy, (), rate=16_000, is_sound=True)
    assert named.rest is noisy
    assert named.hum.frequency == pytest.approx(60, abs=0.1)


def test_the_rate_must_be_known():
    with pytest.raises(DataError, match="--rate"):
        found_in(NOISY, times=TIMES, seconds=None)
    np.save("in.npy", NOISY + hum(TIMES))
    removal = ("denoise", "in.npy", "-o", "out.npy", "--remove", "hum")
    assert "--rate" in run(*removal, status=1).stderr
    run(*removal, "--rate", 512, "--report", "report.jsonl")
    assert report()[0]["hum"]["removed"]
    assert np.mean((np.load("out.npy") - TRUTH) ** 2) < 0.5


def test_a_time_axis_in_milliseconds_gives_the_rate():
    rows = (f"{1000 * t:.3f},{y:.4f}\n" for t, y in zip(TIMES, NOISY + hum(TIMES), strict=True))
    write("in.csv", "time (ms),ecg\n" + "".join(rows))
    assert "--remove hum" in run("denoise", "in.csv", "-o", "out.csv").stderr


def test_the_tables_of_one_cycle_match_the_sums_that_they_stand_for():
    rng = np.random.default_rng(5)
    seconds, values, orders = np.sort(rng.uniform(0, 4, 300)), gaussian(300), np.array([1, 3])
    cycles, frames = np.rint(128 * 7.3 * seconds) / 128, frames_at(seconds, 1.0)
    turns = np.exp(2j * np.pi * cycles[:, None] * orders)
    distance = np.abs(seconds - np.arange(5)[:, None]).clip(max=1)

    sums = analyse(values, cycles, frames, hann_weights(frames), count=5, orders=orders)
    assert np.allclose(sums, (np.cos(np.pi / 2 * distance) ** 2 * values) @ turns.conj(), atol=1e-4)
    amplitudes = gaussian((5, 2)) + 1j * gaussian((5, 2), 1)
    wave = ((1 - distance).T @ amplitudes * turns).real.sum(axis=1)
    assert np.allclose(synthesise(amplitudes, cycles, frames, orders), wave, atol=0.01)


def test_a_slow_curve_is_the_likeliest_gaussian_process():
    basis, weights = cosines(60, 12), np.random.default_rng(6).uniform(1, 9, 60)
    values = 3 + np.sin(np.arange(60) / 7) + gaussian(60) / np.sqrt(weights)
    waves = basis[:, 1:] - np.average(basis[:, 1:], axis=0, weights=weights)
    centred = values - np.average(values, weights=weights)
    unit = np.linalg.eigvalsh(waves.T * weights @ waves)[-1]
    priors = [variance / unit * waves @ waves.T for variance in VARIANCES]

    def cost(prior):
        covariance = prior + np.diag(1 / weights)
        return centred @ np.linalg.solve(covariance, centred) + np.linalg.slogdet(covariance)[1]

    prior = min(priors, key=cost)
    expected = values - centred + prior @ np.linalg.solve(prior + np.diag(1 / weights), centred)
    fitted = fit_curves(values[:, None], weights[:, None], basis).coefficients[0]
    assert np.allclose(basis @ fitted, expected)


@pytest.mark.parametrize("jump", [0, 1, 2])
@pytest.mark.parametrize(("rate", "n"), [(1000, 2000), (1000, 10_000), (360, 20_000), (2000, 8000)])
def test_hum_whose_phase_jumps_is_subtracted_wherever_it_does(rate, n, jump):
    """Without drift, too, where harmonics fold exactly onto each other."""
    times = np.arange(n) / rate
    noisy = 30 * np.sin(3 * times) + gaussian(n)
    most = 0.03 if n > 2000 else 0.1  # half a second tells little of the frequency
    for number, share in enumerate((0.23, 0.37, 0.49, 0.51, 0.66, 0.78)):
        phase = 2 * np.pi * 50 * times + jump * (times > share * times[-1])
        wave = 15 * (np.sin(phase) + number % 2 * 0.3 * np.sin(3 * phase))
        assert left_over(found_in(noisy + wave, rate=rate), noisy) < most, share
