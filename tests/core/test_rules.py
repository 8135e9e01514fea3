"""Each rule against a slow, literal transcription of its paper."""

import math
from itertools import pairwise

import numpy as np
import pytest
import pywt
from support import pair

from blockshrink import denoise
from blockshrink.rules import blockwise

N, SIGMA = 1024, 10 / 3
LEVELS = [16, 32, 64, 128, 256, 512, 1024]
NOISY = pair("doppler", N)[1]


def literal(shrink, signal=NOISY):
    """`shrink` gets the sym8 coefficients of the centred signal, in units of the noise."""
    centred = (signal - signal.mean()) / SIGMA
    coefficients = np.concatenate(pywt.wavedec(centred, "sym8", "periodization", level=6))
    parts = np.split(shrink(coefficients), LEVELS[:-1])
    return signal.mean() + SIGMA * pywt.waverec(parts, "sym8", "periodization")


def ours(rule, **options):
    return denoise(NOISY, basis="sym8", rule=rule, boundary="periodic", sigma=SIGMA, **options)


def paper_ends(n, b):
    k0 = next(
        k
        for k in range(1, 999)
        if int(b**k) >= 3 and all(int(b**j) - int(b ** (j - 1)) >= 3 for j in range(k + 1, k + 99))
    )
    return [int(b**k) for k in range(k0, int(math.log(n, b) + 1e-9))]


def james_stein(ends):
    def shrink(y):
        blocks = (y[start:stop] for start, stop in pairwise([0, *ends]))
        return np.concatenate([max(1 - (len(g) - 2) / np.sum(g**2), 0) * g for g in blocks])

    return shrink


def soft(y, threshold):
    return np.sign(y) * np.maximum(np.abs(y) - threshold, 0)


def visushrink(y):
    return np.concatenate((y[:32], soft(y[32:], math.sqrt(2 * math.log(N)))))


def blockjs(y, length):
    for level_start, level_stop in pairwise(LEVELS[1:]):
        for start in range(level_start, level_stop, length):
            block = y[start : min(start + length, level_stop)]
            block *= max(1 - 4.50524 * length / np.sum(block**2), 0)
    return y


def sureshrink(y):
    for start, stop in pairwise(LEVELS[1:]):
        x, d = y[start:stop], stop - start
        threshold = math.sqrt(2 * math.log(d))
        if np.sum(x**2 - 1) / d > math.log2(d) ** 1.5 / math.sqrt(d):
            trials = [0, *(t for t in np.abs(x) if t <= threshold)]
            risks = [d - 2 * np.sum(abs(x) <= t) + np.sum(np.minimum(x**2, t**2)) for t in trials]
            threshold = trials[np.argmin(risks)]
        y[start:stop] = soft(x, threshold)
    return y


@pytest.mark.parametrize("n", [100, 512, 8192, 10**6])
@pytest.mark.parametrize("base", [None, 1.05, 1.3, 2, 3.7])
def test_blocks_follow_steps_1_and_2(n, base):
    base = base or 1 + 1 / math.log(n)
    assert blockwise.paper_ends(n, base) == paper_ends(n, base)


@pytest.mark.parametrize(
    ("rule", "options", "shrink"),
    [
        ("geometric", {}, james_stein([*paper_ends(N, 1 + 1 / math.log(N)), N])),
        ("geometric", {"base": 1.5}, james_stein([*paper_ends(N, 1.5), N])),
        ("levels", {}, james_stein(LEVELS)),
        ("single", {}, james_stein([N])),
        ("visushrink", {}, visushrink),
        ("sureshrink", {}, sureshrink),
        ("blockjs", {}, lambda y: blockjs(y, 6)),
        ("blockjs", {"block_length": 4}, lambda y: blockjs(y, 4)),
    ],
)
def test_rule_matches_its_formula(rule, options, shrink):
    np.testing.assert_allclose(ours(rule, **options).signal, literal(shrink), atol=2e-3)


def test_aligned_blocks_never_straddle_a_level():
    result = ours("aligned")
    ends = np.cumsum(result.blocks.size).tolist()
    assert set(LEVELS) <= set(ends) <= {*LEVELS, *paper_ends(N, 1 + 1 / math.log(N))}
    assert min(result.blocks.size) >= 3 and len(ends) > 3 * len(LEVELS)
    np.testing.assert_allclose(result.signal, literal(james_stein(ends)), atol=2e-3)


def test_ti_is_visushrink_averaged_over_shifts():
    spun = [np.roll(literal(visushrink, np.roll(NOISY, k)), -k) for k in range(32)]
    # The coarsest level that is shrunk has 16 of its 32 shifts.
    assert np.std(ours("ti").signal - np.mean(spun, axis=0)) < 0.03 * SIGMA


def test_a_named_rule_takes_the_basis_of_lowest_risk():
    assert denoise(pair("blocks", 2048, 10)[1], rule="ti").basis == "haar"
    assert denoise(pair("losine", 2048)[1], rule="blockjs").basis in ("fourier", "cosine")
