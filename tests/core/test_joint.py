"""Denoising channels together: what it gains, and what it must not do."""

import numpy as np
import pytest
from support import gaussian, left, pair

from blockshrink import denoise
from blockshrink.estimator.joint import MOST_SAMPLES, joint_groups
from blockshrink.estimator.record import Channel
from blockshrink.estimator.windows import WINDOW
from blockshrink.study.signals import clean_signal


def leads(name="heartbeat", n=2000, channels=6):
    """One signal at a different height in each row."""
    return np.outer(np.linspace(0.3, 0.8, channels), pair(name, n)[0])


def unrelated(n=2048):
    return np.array([pair(name, n)[0] for name in ("doppler", "bumps", "blocks", "heavisine")]) / 2


def gain(truth, noisy, **options):
    """The error left by joint denoising, over that left apart."""
    together, apart = (denoise(noisy, axis=1, joint=j, **options).signal for j in (True, False))
    return left(together, truth, noisy) / left(apart, truth, noisy)


def test_a_stack_of_spectra_with_unequal_noise_gains_much():
    rng = np.random.default_rng(0)
    parts = np.array([pair("peaks", 500, seed=seed)[0] for seed in range(3)])
    truth = rng.random((40, 3)) @ parts
    noisy = truth + rng.uniform(1, 3, (40, 1)) * gaussian(truth.shape)
    assert gain(truth, noisy) < 0.25


@pytest.mark.parametrize("options", [{}, {"basis": "sym8", "rule": "blockjs"}])
def test_leads_gain_under_any_rule(options):
    truth = leads()
    assert gain(truth, truth + gaussian(truth.shape), **options) < 0.6


def test_unrelated_channels_are_no_worse():
    truth = unrelated()
    assert gain(truth, truth + gaussian(truth.shape)) < 1.02


@pytest.mark.parametrize("own", [0.0, 0.5])
def test_shared_noise_does_not_pass_for_signal(own):
    truth = leads("drift")
    noisy = truth + gaussian(truth.shape[1], 1) + own * gaussian(truth.shape, 2)
    result = denoise(noisy, axis=1, joint=True)
    assert left(result.signal, truth, noisy) < 0.04


def test_a_shared_rumble_under_separate_hiss_does_not_pass_for_signal():
    rng = np.random.default_rng(0)
    steps = clean_signal("blocks", 4096, rng)
    truth = np.outer(1 + rng.random(8), 10 * steps / steps.std())
    rumble = np.convolve(rng.normal(size=4096), 0.9 ** np.arange(99))[:4096]
    noisy = truth + 1.5 * rumble / rumble.std() + rng.normal(size=truth.shape)
    assert left(denoise(noisy, axis=1, joint=True, noise="colored").signal, truth, noisy) < 0.27


@pytest.mark.parametrize("channels", [2, 10])
@pytest.mark.parametrize("width", [3, 41])
def test_an_event_stays_in_its_own_channel(channels, width):
    noisy = leads(channels=channels) + gaussian((channels, 2000))
    event = np.zeros(noisy.shape)
    event[0, 900 : 900 + width] = np.hanning(width + 2)[1:-1]
    event *= 15 / np.linalg.norm(event)

    def shares(joint):
        before, after = (denoise(x, axis=1, joint=joint).signal for x in (noisy, noisy + event))
        return (after - before) @ event[0] / 15**2

    together = shares(joint=True)
    assert together[0] > max(0.9 * shares(joint=False)[0], 0.75)
    assert np.abs(together[1:]).max() < 0.1


def test_channels_may_differ_in_gaps_noise_and_size():
    truth = leads()
    noise = gaussian(truth.shape)
    noise[1] *= np.linspace(0.3, 2, 2000)
    noise[2] = np.convolve(noise[2], np.ones(3), "same") / 2
    noisy = truth + noise
    noisy[3, 500:700] = noisy[4, ::13] = np.nan
    sizes = np.array([[1], [1e-6], [1], [1e6], [1], [1]])
    result = denoise(noisy * sizes, axis=1, joint=True)
    assert np.array_equal(np.isfinite(result.signal), np.isfinite(noisy))
    apart = denoise(noisy, axis=1).signal
    assert left(result.signal / sizes, truth, noisy) < 0.8 * left(apart, truth, noisy)


def test_uneven_times_are_shared():
    kept = np.sort(np.random.default_rng(0).choice(3000, 700, replace=False))
    truth = leads("peaks", 3000)[:, kept]
    assert gain(truth, truth + gaussian(truth.shape), times=kept) < 0.6


@pytest.mark.parametrize("shape", [(2, 16), (40, 17), (3, 33), (300, 20)])
def test_tiny_stacks_of_noise_are_flattened(shape):
    result = denoise(gaussian(shape), axis=1, joint=True, sigma=1)
    assert np.mean(result.signal**2) < 0.3
    assert np.isfinite(result.error).all()


def test_the_reported_risk_follows_the_gain():
    truth = leads()
    result = denoise(truth + gaussian(truth.shape), axis=1, joint=True)
    assert 0.5 < np.mean(result.risk) / np.mean((result.signal - truth) ** 2) < 2


def groups_of(*channels):
    return joint_groups(channels)


def test_only_channels_with_the_same_times_are_grouped():
    times, values = np.arange(100.0), gaussian(100)
    assert groups_of(
        Channel(values=values, times=times),
        Channel(values=values, times=times + 0.5),
        Channel(values=values, times=times.copy()),
        Channel(values=values),
        Channel(values=values, times=times, breaks=(50,)),
    ) == [[0, 2], [1], [3], [4]]


def test_many_long_channels_are_split():
    groups = joint_groups([Channel(values=gaussian(WINDOW))] * 100)
    assert np.concatenate(groups).tolist() == list(range(100))
    assert max(map(len, groups)) * WINDOW <= MOST_SAMPLES


def advised(noisy, **options):
    diagnostics = denoise(noisy, axis=1, **options).diagnostics
    return any("--joint" in warning for each in diagnostics for warning in each.warnings)


def test_joint_is_suggested_only_where_it_helps():
    noise = gaussian((6, 2000))
    assert advised(leads() + noise)
    assert not advised(leads() + noise, joint=True)
    assert not advised(unrelated(2000) + noise[:4])
    assert not advised(noise)
    assert not advised(np.tile(leads()[0] + noise[0], (2, 1)))
