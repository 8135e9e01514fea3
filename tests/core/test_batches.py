"""Signals that are denoised together get the results that they get alone."""

import numpy as np
import pytest
from support import pair

from blockshrink.bases.expansion import (
    FREQUENCIES,
    Variance,
    close_loop,
    mirrored,
    onward,
    repeated,
)
from blockshrink.blending.methods import MethodChoice, method_for
from blockshrink.rules.sliding import pilot

LENGTHS = (16, 17, 30, 50, 50, 64, 100, 113, 127, 128, 400, 450, 450, 512, 1900, 2000)
NAMES = ("steps", "heartbeat", "peaks", "ringing", "tones")


def signals(noise):
    """Unlike signals of unlike heights, each with a noise model of its own."""
    made = []
    for seed, n in enumerate(LENGTHS):
        snr = (3, 30, 300)[seed % 3]
        noisy = pair(NAMES[seed % len(NAMES)], 2000, snr, seed=seed)[1][:n] * snr / 10
        spectrum = 1 + seed / 20 * np.cos(2 * np.pi * FREQUENCIES) if "colored" in noise else None
        profile = np.linspace(0.7, 1 + seed / 10, n) if "varying" in noise else None
        made.append((noisy - noisy.mean(), Variance(spectrum, profile)))
    return made


@pytest.mark.parametrize("noise", ["white", "colored and varying"])
@pytest.mark.parametrize(
    "choice",
    [{}, {"boundary": "periodic"}, {"basis": "cosine"}, {"rule": "sureshrink"}, {"rule": "ti"}],
    ids=str,
)
def test_a_signal_does_not_depend_on_its_company(choice, noise):
    method, given = method_for(MethodChoice(**choice)), signals(noise)
    for signal, together in zip(given, method.estimate(given), strict=True):
        (alone,) = method.estimate([signal])
        assert together.estimate.removed.shape == signal[0].shape
        for ours, theirs in zip(together.estimate[:2], alone.estimate[:2], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
        assert together.shares.keys() == alone.shares.keys()
        np.testing.assert_allclose(sum(together.shares.values()), 1, atol=1e-5)


@pytest.mark.parametrize("extend", [mirrored, onward, repeated])
def test_unequal_rows_get_the_bridges_that_they_get_alone(extend):
    rows = np.array([pair("drift", 100, 30, seed=seed)[1] * 3 for seed in range(3)])
    lengths = np.array([[100], [67], [20]])
    for row, (n,), closed in zip(
        rows, lengths, close_loop(rows, 256, extend, lengths), strict=True
    ):
        np.testing.assert_allclose(closed, close_loop(row[:n], 256, extend), atol=1e-9)


def test_the_pilot_takes_many_signals():
    rows = np.array([pair(name, 300)[1] / 3 for name in NAMES])
    alone = [pilot(row, Variance()) for row in rows]
    np.testing.assert_allclose(pilot(rows, Variance()), alone, atol=1e-9)
