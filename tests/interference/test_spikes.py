"""Spikes in measurements: removed on request, otherwise named and kept whole."""

import numpy as np
import pytest
from support import gaussian, left, report, run, table_text, write

from blockshrink import denoise
from blockshrink.interference import find_interference
from blockshrink.interference.spikes import bridged
from blockshrink.study.signals import LOOKALIKES

N = 3000
INDEX = np.arange(N)
SLOW = 10 * np.sin(INDEX / 150)


def found_in(values, remove=(), **known):
    unknown = {"times": None, "seconds": None, "rate": None, "breaks": (), "is_sound": False}
    return find_interference(values, remove=remove, hum_frequency=None, **unknown | known)


def squared_error(estimate, truth):
    return np.nanmean((np.asarray(estimate) - truth) ** 2)


def lookalike(name, seed=0):
    signal = LOOKALIKES[name](N, np.random.default_rng(seed))
    return 10 * signal / signal.std()


def rays(rng):
    hits = (rng.random(N) < 0.005) * rng.uniform(10, 200, N)
    return gaussian(N) + hits + np.roll(hits * rng.random(N), 1)


def dropouts(rng):
    lost = (np.convolve(rng.random(N) < 0.003, np.ones(4), "same") > 0) | (rng.random(N) < 0.02)
    return gaussian(N) - 60 * lost


def heavy_tails(rng):
    return rng.standard_t(2.5, N)


@pytest.mark.parametrize("name", ["drift", "peaks", "heartbeat"])
@pytest.mark.parametrize(("corrupt", "allowed"), [(rays, 1.5), (dropouts, 1.5), (heavy_tails, 3)])
def test_removal_comes_near_the_error_under_gaussian_noise(name, corrupt, allowed):
    truth = lookalike(name)
    result = denoise(truth + corrupt(np.random.default_rng(1)), remove="spikes")
    assert result.spikes.removed
    ideal = squared_error(denoise(truth + gaussian(N)), truth)
    assert squared_error(result, truth) < allowed * ideal
    assert 0.4 < result.risk / squared_error(result, truth) < 2.5


def test_the_spikes_are_listed_exactly():
    noisy = SLOW + gaussian(N)
    noisy[[0, 500, 1200, 1201, 1202, 2500, N - 1]] += [60, 40, -50, -50, -50, 25, -70]
    found = found_in(noisy, ("spikes",)).spikes
    assert (found.count, found.indices) == (5, (0, 500, 1200, 1201, 1202, 2500, N - 1))


def test_unasked_they_are_named_and_kept_whole():
    noisy = SLOW + rays(np.random.default_rng(2))
    result = denoise(noisy)
    at = list(result.spikes.indices)
    assert not result.spikes.removed
    assert set(np.flatnonzero(noisy - SLOW > 10)) <= set(at)
    assert np.array_equal(result.signal[at], noisy[at])
    assert squared_error(np.delete(result.signal, at), np.delete(SLOW, at)) < 0.05


@pytest.mark.parametrize("share", [0.005, 0.05, 0.3])
@pytest.mark.parametrize("sigma", [0, 2])
def test_bad_readings_never_pull_their_neighbours(share, sigma):
    bad = np.random.default_rng(3).random(1000) < share
    readings = np.rint(np.where(bad, 466, 860) + sigma * gaussian(1000))
    kept = denoise(readings).signal
    assert np.array_equal(kept[bad], readings[bad])
    assert np.abs(kept[~bad] - 860).max() <= 4 * sigma
    assert np.abs(denoise(readings, remove="spikes").signal - 860).max() <= 4 * sigma


def test_bad_readings_that_crowd_together_make_no_dip():
    rng = np.random.default_rng(11)
    bad = (rng.random(N) < 0.45) & (np.abs(INDEX - 1500) < 60)
    readings = np.where(bad, rng.normal(466, 15, N), 860 + 3 * gaussian(N)).round()
    kept = denoise(readings).signal
    assert np.array_equal(kept[bad], readings[bad])
    assert np.abs(kept[~bad] - 860).max() < 12


def narrow_lines(width):
    rng = np.random.default_rng(4)
    lines = zip(rng.uniform(20, 100, 12), rng.uniform(0, N, 12), strict=True)
    return sum(height * 0.5 ** ((2 * (INDEX - at) / width) ** 2) for height, at in lines)


REAL = {
    "lines of 2.5 samples": narrow_lines(2.5),
    "lines of 4 samples": narrow_lines(4),
    "pulses of 10 samples": 30.0 * (INDEX % 317 < 10),
    "heartbeat at a low rate": np.tile(lookalike("heartbeat")[::2], 2),
    **{name: lookalike(name) for name in ("steps", "decays", "heartbeat", "ringing", "sweep")},
}


@pytest.mark.parametrize("name", REAL)
def test_real_features_are_neither_named_nor_removed(name):
    truth = REAL[name]
    noisy = truth + gaussian(N, 5)
    assert found_in(noisy).rest is noisy
    plain = squared_error(denoise(noisy), truth)
    assert squared_error(denoise(noisy, remove="spikes"), truth) < 1.1 * plain


def test_removing_spikes_spares_a_spectrum_of_very_narrow_lines():
    rng = np.random.default_rng(0)
    lines = zip(rng.uniform(50, 100, 20), rng.uniform(0, N, 20), strict=True)
    truth = sum(height * 0.5 ** (((INDEX - at) / 0.8) ** 2) for height, at in lines)
    noisy = truth + gaussian(N)
    assert left(denoise(noisy, remove="spikes").signal, truth, noisy) < 0.5


def test_removing_spikes_spares_the_brief_pulses_of_a_switching_signal():
    truth = 50.0 * (np.cumsum(np.random.default_rng(14).random(N) < 0.03) % 2)
    noisy = truth + gaussian(N)
    assert left(denoise(noisy, remove="spikes").signal, truth, noisy) < 0.5


def test_the_first_samples_after_a_step_are_not_a_spike():
    noisy = 11.0 * (INDEX >= 1500) + gaussian(N)
    noisy[1497:1504] = 0, 0, 0, 13, 7, 11, 11
    noisy[400] += 50
    assert found_in(noisy, ("spikes",)).spikes.indices == (400,)


FAINT = {
    "steps": lookalike("steps") / 3,
    "bumps": sum(12 / (1 + np.abs(INDEX - at) / 3) ** 4 for at in (310, 702.3, 790, 1900.6, 2500)),
    "a sweep past the sampling": 300 * np.sin(1e4 / (INDEX + 50)) * np.sqrt(INDEX / N),
    "beats two samples wide": 25 * 0.5 ** ((INDEX % 73.3 - 30) ** 2 * 1.2),
}


@pytest.mark.parametrize("name", FAINT)
def test_chance_does_not_make_spikes_of_real_features(name):
    truth = FAINT[name]
    for seed in range(20):
        noisy = truth + gaussian(N, seed)
        rest = found_in(noisy, ("spikes",)).rest[:]
        assert squared_error(rest, truth) < squared_error(noisy, truth) + 0.002, seed


def test_a_modest_spike_between_taller_peaks_is_removed():
    noisy = narrow_lines(4) + gaussian(N)
    noisy[100] = 12
    assert found_in(noisy, ("spikes",)).spikes.indices == (100,)


def test_a_crowd_of_small_spikes_is_believed():
    at = np.random.default_rng(12).choice(N, 30, replace=False)
    noisy = SLOW + gaussian(N)
    noisy[at] = SLOW[at] + 7
    assert len(set(at) & set(found_in(noisy, ("spikes",)).spikes.indices)) >= 20


def test_a_cluster_of_huge_spikes_does_not_join_a_family_of_peaks():
    noisy = narrow_lines(2.5) + gaussian(N)
    noisy[[100, 102, 104, 1300, 2222]] += 6000
    assert {1300, 2222} <= set(found_in(noisy).spikes.indices)


def test_rain_is_not_named():
    rng = np.random.default_rng(13)
    rain = (rng.random(N) < 0.05) * rng.lognormal(0, 2, N).round(1)
    assert found_in(rain).spikes is None
    assert squared_error(denoise(rain), rain) < 1e-3 * rain.var()


def test_noise_of_other_kinds_is_not_named():
    rng = np.random.default_rng(6)
    telegraph = np.cumsum(rng.random(N) < 0.1) % 2
    for noisy in (
        rng.poisson(0.05, N).astype(float),
        rng.poisson(1.0, N).astype(float),
        np.rint(SLOW / 4 + 0.2 * gaussian(N)),
        SLOW + gaussian(N) * np.where(INDEX < 2000, 0.1, 5),
        SLOW + 4 * telegraph + 0.01 * gaussian(N),
        np.repeat(np.rint(gaussian(N // 4)) + 1e-3 * gaussian(N // 4, 1), 4),
    ):
        assert found_in(noisy).spikes is None


def test_a_large_stated_uncertainty_explains_a_wild_point():
    deviations = np.where(np.random.default_rng(7).random(N) < 0.02, 2, 0.1)
    noisy = SLOW + deviations * gaussian(N)
    assert found_in(noisy).spikes
    assert found_in(noisy, uncertainties=deviations).spikes is None
    assert found_in(noisy, uncertainties=deviations / 5).spikes is None


def test_a_ray_that_was_interpolated_with_its_noise_is_still_one():
    pixels = gaussian(600)
    pixels[[150, 400]] += 200, 70
    spectrum = 4 * np.fft.irfft(np.fft.rfft(np.convolve(pixels, [0.15, 0.7, 0.15], "same")), 2400)
    assert found_in(spectrum).spikes.count == 2
    assert found_in(spectrum, ("spikes",)).rest[:].max() < 15


def test_a_resolved_peak_in_filtered_noise_stays():
    smooth = np.convolve(gaussian(N), np.hanning(7), "same")
    noisy = smooth / smooth.std() + 14 * 0.5 ** ((INDEX - 1000) ** 2 / 4)
    assert found_in(noisy, ("spikes",)).spikes is None


def test_counts_stay_whole_for_the_noise_model():
    counts = np.random.default_rng(8).poisson(50 + 4 * SLOW).astype(float)
    counts[[300, 1700]] += 900
    rest = found_in(counts).rest[:]
    assert rest.max() < 200
    assert np.array_equal(rest, np.rint(rest))


def test_missing_samples_and_breaks_stay_as_they_are():
    noisy = SLOW + gaussian(N) + 500 * (INDEX >= 1000) - 900 * (INDEX >= 1002)
    noisy[[2000, 2500]] += 50
    noisy[[1999, 2001]] = np.nan, np.inf
    found = found_in(noisy, ("spikes",), breaks=(1000, 1002))
    assert found.spikes.indices == (2000, 2500)
    assert np.array_equal(np.isfinite(found.rest[:]), np.isfinite(noisy))


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e160, 0), (-1, 1e7)])
def test_scale_and_offset_do_not_matter(scale, offset):
    noisy = SLOW + heavy_tails(np.random.default_rng(9))
    plain, scaled = found_in(noisy, ("spikes",)), found_in(scale * noisy + offset, ("spikes",))
    assert scaled.spikes == plain.spikes
    assert np.allclose((scaled.rest[:] - offset) / scale, plain.rest[:], atol=0.02)


def test_blocks_join_without_a_trace(monkeypatch):
    noisy = SLOW + gaussian(N)
    noisy[[999, 1000, 1999, 2500]] += 40
    whole = found_in(noisy, ("spikes",)).spikes
    monkeypatch.setattr("blockshrink.interference.spikes.BLOCK", 1000)
    assert found_in(noisy, ("spikes",)).spikes == whole

    rest = found_in(SLOW + heavy_tails(np.random.default_rng(10)), ("spikes",)).rest
    assert len(rest.repair.nudges) == 3
    assert np.array_equal(np.concatenate([rest[at : at + 700] for at in range(0, N, 700)]), rest[:])


def test_a_bridge_follows_a_parabola_and_does_not_ring_at_a_step():
    gap = np.isin(np.arange(12), (5, 6))
    parabola, step = (np.arange(12.0) - 4) ** 2, np.where(np.arange(12) < 8, 0.0, 9.0)
    for curve in (parabola, step):
        assert np.allclose(bridged(np.where(gap, 99, curve), gap), curve)


def test_the_command_names_the_option_and_then_obeys_it():
    noisy = SLOW + gaussian(N)
    noisy[1234] += 80
    write("in.csv", table_text(noisy))
    assert "--remove spikes" in run("denoise", "in.csv", "-o", "kept.csv").stderr
    run("denoise", "in.csv", "-o", "out.csv", "--remove", "spikes", "--report", "report.jsonl")
    assert report()[0]["spikes"]["count"] == 1
    assert np.abs(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1] - SLOW).max() < 1
