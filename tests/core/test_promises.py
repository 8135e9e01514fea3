"""The promises of the default, as properties of seeded signals, samplings and noises."""

import io
import re
from typing import NamedTuple

import numpy as np
import pytest
from support import left, run

from blockshrink import denoise
from blockshrink.study.signals import DONOHO_JOHNSTONE, LOOKALIKES, add_noise, clean_signal

SHAPES = (*DONOHO_JOHNSTONE, *LOOKALIKES)
NOISES = ("white", "colored", "varying", "counts", "quantized")
SAMPLINGS = {
    "even": lambda rng, n: np.arange(n),
    "a few rows absent": lambda rng, n: np.flatnonzero(rng.random(n) > 0.03),
    "many rows absent": lambda rng, n: np.flatnonzero(rng.random(n) > 0.5),
    "in spells": lambda rng, n: np.flatnonzero((np.arange(n) + rng.integers(40)) % 40 < 25),
}
SCATTERS = {
    "normal": lambda rng, n: rng.normal(20, 3, n),
    "uniform": lambda rng, n: rng.uniform(-90, 90, n),
    "skewed": lambda rng, n: rng.lognormal(3, 1, n) * rng.choice([-1, 1], n),
    "clustered": lambda rng, n: rng.choice([-20, 5, 38, 60], n) + rng.normal(0, 8, n),
    "twelve levels": lambda rng, n: 30.0 * rng.integers(12, size=n),
}


class Case(NamedTuple):
    times: np.ndarray
    truth: np.ndarray
    noisy: np.ndarray


def drawn(seed, noises=NOISES):
    rng = np.random.default_rng(seed)
    n, snr = int(rng.choice([128, 256, 500, 1000, 3000])), np.exp(rng.uniform(0.5, 6))
    signal = clean_signal(SHAPES[seed % len(SHAPES)], n, rng)
    truth, noisy = add_noise(signal, snr, rng.choice(noises), rng)
    kept = SAMPLINGS[rng.choice([*SAMPLINGS])](rng, n)
    return Case(kept.astype(float), truth[kept], noisy[kept])


def in_python(times, values):
    return denoise(values, times=times).signal


def jointly(times, values):
    """Beside noisier copies, whose common part pulls on it."""
    rng = np.random.default_rng(0)
    others = values + rng.normal(0, np.diff(values).std(), (5, len(values)))
    return denoise(np.vstack((values, others)), axis=1, times=times, joint=True).signal[0]


def by_command(times, values, *options):
    rows = (f"{time:g},{value:.10e}\n" for time, value in zip(times, values, strict=True))
    done = run("denoise", "-q", *options, stdin=("time,v\n" + "".join(rows)).encode())
    return np.loadtxt(io.BytesIO(done.stdout), delimiter=",", skiprows=1)[:, 1]


def live(times, values):
    return by_command(times, values, "--live")


def on_each_path(*paths):
    """Fewer seeds go through a process, which is slow to start."""
    seeds = {in_python: 28, jointly: 7, by_command: 2, live: 3}
    cases = [(path, seed) for path in paths or seeds for seed in range(seeds[path])]
    return pytest.mark.parametrize(("path", "seed"), cases)


@on_each_path()
def test_no_sample_or_stretch_moves_further_than_the_noise_could_have(path, seed):
    times, truth, noisy = drawn(seed, noises=["white"])
    found = denoise(noisy, times=times)
    moved = (path(times, noisy) - noisy) / max(found.sigma, np.std(noisy - truth))
    for width in (1, 4, 16, 64) if found.noise == "white" else (1,):
        sums = np.convolve(moved, np.ones(width), "valid")
        assert np.abs(sums).max() < 6.5 * width**0.5


@on_each_path(in_python, jointly, by_command)
def test_a_tone_or_a_sweep_is_not_removed_as_noise(path, seed):
    times, truth, noisy = drawn(seed, noises=["white"])
    rng = np.random.default_rng(seed)
    cycles = times * (rng.uniform(0.05, 0.2) + seed % 2 * 0.1 * times / times[-1])
    tone = rng.uniform(4, 30) * np.std(noisy - truth) * np.sin(2 * np.pi * cycles)
    removed = noisy + tone - path(times, noisy + tone)
    assert removed @ tone < 0.1 * (tone @ tone)


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("scatter", SCATTERS)
@pytest.mark.parametrize("n", [60, 400, 3000])
def test_scatter_without_a_signal_stays_and_is_named(scatter, sampling, n):
    rng = np.random.default_rng(n)
    times = SAMPLINGS[sampling](rng, n)
    values = SCATTERS[scatter](rng, len(times))
    result = denoise(values, times=times)
    assert np.array_equal(result.signal, values)
    assert re.search("Kept in doubt|could not be told", str(result))


@pytest.mark.parametrize("evidence", ["the option", "its level", "like signals", "live"])
def test_scatter_is_removed_on_evidence(evidence):
    times, (blank, *others) = np.arange(600), np.random.default_rng(0).normal(20, 1, (3, 600))
    wells = others + 20 * np.sin(times / 40)
    output = {
        "the option": lambda: denoise(blank, noise="white").signal,
        "its level": lambda: denoise(blank, sigma=1).signal,
        "like signals": lambda: denoise([blank, *wells], axis=1).signal[0],
        "live": lambda: live(times, blank),
    }[evidence]()
    assert left(output, 20, blank) < 0.1


def test_one_other_signal_with_as_much_noise_is_no_evidence():
    rng = np.random.default_rng(1)
    amounts, speed = rng.uniform(32, 42, 500), rng.normal(50 + 40 * np.sin(np.arange(500) / 40), 3)
    assert np.array_equal(denoise([amounts, speed], axis=1).signal[0], amounts)


@on_each_path()
def test_limits_hold_and_values_that_pile_up_at_one_stay(path, seed):
    times, _, noisy = drawn(seed, noises=["white", "colored", "varying"])
    low, high = np.quantile(noisy, [0.2, 0.9])
    top = (1, 100)[seed % 2]
    clipped = (top * (noisy - low) / (high - low)).clip(0, top)
    output = path(times, clipped)
    assert output.min() >= 0 and output.max() <= top
    piled = (clipped == 0) | (clipped == top)
    # A stream only sees the pile among its latest samples.
    assert np.mean(output[piled] == clipped[piled]) >= (0.98 if path is live else 1)


@on_each_path()
def test_what_is_never_negative_stays_so(path, seed):
    times, truth, noisy = drawn(seed)
    assert path(times, np.abs(noisy - np.quantile(truth, 0.3))).min() >= 0


@on_each_path()
def test_what_never_falls_does_not_begin_to(path, seed):
    times, _, noisy = drawn(seed)
    meter = np.cumsum((noisy - np.quantile(noisy, 0.3)).clip(0)) * (-1) ** seed
    assert np.all(np.diff(path(times, meter)) * (-1) ** seed >= 0)


@pytest.mark.parametrize("seed", range(28))
def test_an_error_is_positive_or_nan_and_nan_where_nothing_is_known(seed):
    times, truth, noisy = drawn(seed)
    noisy[::17] = np.nan
    for values in (noisy, truth):
        error = denoise(values, times=times).error
        assert not np.any(error <= 0) and np.isnan(error[np.isnan(values)]).all()
    assert np.isnan(denoise(noisy[:12]).error).all()


def reversed_in_time(times, noisy):
    return denoise(noisy[::-1], times=times[-1] - times[::-1]).signal[::-1]


def with_one_more_missing(times, noisy):
    return denoise(np.where(times == times[len(times) // 3], np.nan, noisy), times=times).signal


def at_the_rate_of_sound(times, noisy):
    on_grid = np.full(int(times[-1]) + 1, np.nan)
    on_grid[times.astype(int)] = noisy
    return denoise(on_grid, rate=44_100).signal[times.astype(int)]


@pytest.mark.parametrize("change", [reversed_in_time, with_one_more_missing, at_the_rate_of_sound])
@pytest.mark.parametrize("seed", range(42))
def test_a_small_change_does_not_turn_a_gain_into_harm(change, seed):
    times, truth, noisy = drawn(seed)
    usual = left(in_python(times, noisy), truth, noisy)
    assert left(change(times, noisy), truth, noisy) < 1.2 * max(usual, 1)
