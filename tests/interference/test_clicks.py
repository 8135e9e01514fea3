"""Clicks in sound: removed on request, otherwise only named."""

import numpy as np
import pytest
import soundfile
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter
from support import gaussian, report, run

from blockshrink.interference import find_interference
from blockshrink.interference.clicks import levinson
from blockshrink.study.signals import heartbeat, melody

RATE, N = 16_000, 48_000
AT = np.arange(1500, N - 2000, 2300) + np.random.default_rng(0).integers(0, 900, 20)


def voice():
    """Pulses at a gliding low pitch through two formants, in syllables."""
    time = np.arange(N) / RATE
    pulses = np.diff(np.floor(np.cumsum(110 + 20 * np.sin(3 * time)) / RATE), prepend=0)
    sound = (pulses + 0.01 * gaussian(N)) * np.sin(5 * time) ** 2
    for formant in (600, 1700):
        sound = lfilter([1], [1, -1.92 * np.cos(2 * np.pi * formant / RATE), 0.92], sound)
    return 0.05 * sound / sound.std() + 3e-4 * gaussian(N, 1)


def music():
    return 0.1 * melody(N, np.random.default_rng(2)) + 1e-3 * gaussian(N)


def crackle(shape):
    onsets = np.zeros(N)
    onsets[AT] = np.random.default_rng(3).uniform(0.2, 0.6, len(AT)) * (-1) ** AT
    return np.convolve(onsets, shape)[:N]


TICK = np.ones(1)
SCRATCH = np.exp(-np.arange(40) / 6) * np.cos(np.arange(40) / 2)


def found_in(values, remove=("spikes",), rate=RATE):
    unknown = {"times": None, "seconds": None, "breaks": (), "hum_frequency": None}
    return find_interference(values, rate=rate, is_sound=True, remove=remove, **unknown)


TAKES_PULSES = pytest.mark.xfail(
    strict=True, reason="a repair takes part of a voice's pulse that follows closely: 9 dB"
)


@pytest.mark.parametrize(
    ("sound", "shape"),
    [
        pytest.param(voice(), TICK, marks=TAKES_PULSES),
        (voice(), SCRATCH),
        (music(), TICK),
        (music(), SCRATCH),
    ],
)
def test_clicks_fall_by_ten_decibels(sound, shape):
    found = found_in(sound + crackle(shape))
    assert np.sum((found.rest[:] - sound) ** 2) < 0.1 * np.sum(crackle(shape) ** 2)
    assert np.abs(np.array(found.spikes.indices)[:, None] - AT).min(axis=0).max() < 8


@pytest.mark.parametrize("sound", [voice(), music(), gaussian(N), np.zeros(N)])
def test_sound_without_clicks_is_left_alone(sound):
    assert found_in(sound).rest is sound
    assert found_in(sound, ()).spikes is None


def test_unasked_they_are_only_named():
    noisy = music() + crackle(SCRATCH)
    found = found_in(noisy, ())
    assert found.rest is noisy
    assert (found.spikes.count, found.spikes.removed) == (len(AT), False)


@pytest.mark.parametrize("scale", [1e-150, 1e160])
def test_scale_and_missing_samples_do_not_matter(scale):
    noisy = music() + crackle(TICK)
    noisy[700:710] = np.nan
    rest = found_in(scale * noisy).rest[:] / scale
    assert np.array_equal(np.isnan(rest), np.isnan(noisy))
    assert np.nanmax(np.abs(rest - music())) < 0.05


def test_blocks_join_without_losing_a_click(monkeypatch):
    noisy = music()
    noisy[[N // 2 - 1, N // 4]] += 0.5
    monkeypatch.setattr("blockshrink.interference.clicks.BLOCK", N // 4)
    found = found_in(noisy)
    assert found.spikes.indices == (N // 4, N // 2 - 1)
    assert np.abs(found.rest[:] - music()).max() < 0.05


def test_an_ecg_in_a_sound_file_keeps_its_beats():
    ecg = heartbeat(5000, np.random.default_rng(4)) + 0.01 * gaussian(5000)
    assert found_in(ecg, rate=360).rest is ecg


def test_the_recursion_solves_the_normal_equations():
    sound = voice()
    covariances = np.array([sound[lag:] @ sound[: N - lag] for lag in range(9)])
    expected = -solve_toeplitz(covariances[:-1], covariances[1:])
    assert np.allclose(levinson(covariances[None])[0], [1, *expected])


def test_the_command_repairs_a_recording():
    soundfile.write("in.wav", music() + crackle(SCRATCH), RATE)
    run("denoise", "in.wav", "-o", "out.wav", "--remove", "spikes", "--report", "report.jsonl")
    assert report()[0]["spikes"]["removed"]
    left = soundfile.read("out.wav")[0] - music()
    assert left @ left < 0.1 * np.sum(crackle(SCRATCH) ** 2)


def ringing(pitch, seconds):
    """Like a castanet in a room, a consonant or the short note of a bird."""
    since = np.arange(RATE // 10) / RATE
    shape = np.sin(2 * np.pi * pitch * since) + gaussian(len(since))
    return crackle(shape * (np.exp(-since / seconds) + 0.05 * np.exp(-since / 0.03)))


@pytest.mark.parametrize("sound", [ringing(2500, 0.002), ringing(4000, 0.001), ringing(900, 0.004)])
def test_sounds_that_ring_are_no_clicks(sound):
    sound = sound + 0.1 * music()
    assert found_in(sound).rest is sound and found_in(sound, ()).spikes is None
