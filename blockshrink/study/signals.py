"""Test signals, and noise to put on them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pywt
from numpy.random import Generator

from blockshrink.arrays import Floats
from blockshrink.errors import SettingsError

# --------------------------------------------------------------------------------------------------
# Random signals in the manner of real instruments: what the default's constants are tuned on.
#
# Each public function draws `n` samples, of arbitrary scale, from the generator `rng`.


def _wander(n: int, rng: Generator, *, cycles: float, decay: float = 3.0) -> Floats:
    """A Gaussian process of unit variance.

    Its amplitude spectrum is flat up to `cycles` cycles per signal, and then falls as
    frequency^-decay.
    """
    frequency = np.arange(n + 1) / 2
    gain = (1 + (frequency / cycles) ** 2) ** (-decay / 2)
    wander = np.fft.irfft(np.fft.rfft(rng.normal(size=2 * n)) * gain)[:n]
    return np.asarray((wander - wander.mean()) / (wander.std() or 1.0))


def _pulse_train(
    n: int, onsets: Floats, heights: Floats, shape: Callable[[Floats], Floats]
) -> Floats:
    """One pulse at each onset; `shape` takes the samples since the onset, up to a few thousand."""
    signal = np.zeros(n)
    for onset, height in zip(onsets, heights, strict=True):
        near = np.arange(max(int(onset) - 500, 0), min(int(onset) + 3000, n))
        signal[near] += height * shape(near - onset)
    return signal


def _event_count(n: int, rng: Generator) -> int:
    """Between 4 and 15 events for every 4,096 samples."""
    return int(rng.integers(4, 16)) * max(1, n // 4096)


def steps(n: int, rng: Generator) -> Floats:
    """Levels that switch, as from a logic line or an ion channel."""
    edges = np.sort(rng.integers(0, n, _event_count(n, rng)))
    return rng.normal(size=len(edges) + 1)[np.searchsorted(edges, np.arange(n))]


def drift(n: int, rng: Generator) -> Floats:
    """A slow trend with a few small jumps, as from a temperature logger."""
    jumps = np.zeros(n)
    jumps[rng.integers(0, n, max(1, _event_count(n, rng) // 4))] = 0.7
    signs = rng.choice([-1, 1], n)
    trend = _wander(n, rng, cycles=rng.uniform(2, 6) * max(1, n / 4096), decay=5)
    return np.asarray(trend + np.cumsum(jumps * signs))


def peaks(n: int, rng: Generator) -> Floats:
    """Lines of several widths on a baseline, as in a spectrum."""
    signal = 0.03 * _wander(n, rng, cycles=2)
    tail = rng.uniform(1, 4)
    for centre in rng.uniform(0, n, _event_count(n, rng)):
        width = np.exp(rng.uniform(np.log(0.001), np.log(0.015))) * min(n, 4096)
        near = np.arange(max(int(centre) - 4096, 0), min(int(centre) + 4096, n))
        signal[near] += rng.uniform(0.2, 1) * (1 + ((near - centre) / width) ** 2 / tail) ** -tail
    return signal


def decays(n: int, rng: Generator) -> Floats:
    """Sudden rises that relax, as from a photodetector or a synapse."""
    count, lifetime = _event_count(n, rng), rng.uniform(0.004, 0.04) * min(n, 4096)
    onsets, heights = rng.uniform(0, n, count), rng.uniform(0.3, 1, count)
    return _pulse_train(n, onsets, heights, lambda t: (t >= 0) * np.exp(-np.abs(t) / lifetime))


def heartbeat(n: int, rng: Generator) -> Floats:
    """A sharp complex that repeats a little irregularly, on a wandering baseline."""
    period = rng.uniform(80, 320)
    onsets = np.cumsum(period * (1 + 0.04 * rng.normal(size=int(n / period) + 1))) - period / 2
    # The P, Q, R, S and T waves: (time and width in periods, height).
    waves = [(-0.2, 0.03, 0.15), (-0.03, 0.01, -0.15), (0, 0.012, 1), (0.03, 0.01, -0.25)]
    waves.append((0.3, 0.06, rng.uniform(0.1, 0.4)))

    def beat(t: Floats) -> Floats:
        bumps = [size * np.exp(-0.5 * ((t / period - at) / span) ** 2) for at, span, size in waves]
        return np.asarray(np.sum(bumps, axis=0))

    beats = _pulse_train(n, onsets, 1 + 0.05 * rng.normal(size=len(onsets)), beat)
    return beats + 0.05 * _wander(n, rng, cycles=n / period / 4, decay=1.5)


def ringing(n: int, rng: Generator) -> Floats:
    """A resonance struck again and again, as in a worn bearing."""
    period, pitch = rng.uniform(100, 400), rng.uniform(0.03, 0.3)
    onsets = np.cumsum(period * (1 + 0.02 * rng.normal(size=int(n / period) + 1))) - period
    return _pulse_train(
        n,
        onsets,
        rng.uniform(0.5, 1, len(onsets)),
        lambda t: (t >= 0) * np.exp(-np.abs(t) * 6 / period) * np.sin(2 * np.pi * pitch * t),
    )


def sweep(n: int, rng: Generator) -> Floats:
    """A tone whose pitch glides and whose level swells."""
    pitch = np.geomspace(rng.uniform(0.05, 0.4), rng.uniform(1, 20) / min(n, 4096), n)
    swell = 1 + 0.3 * _wander(n, rng, cycles=2, decay=5)
    return swell * np.sin(2 * np.pi * np.cumsum(pitch[:: rng.choice([-1, 1])]))


def tones(n: int, rng: Generator) -> Floats:
    """A few steady frequencies, as in tides or machine hum."""
    signal = np.zeros(n)
    for pitch in rng.uniform(0.005, 0.3, rng.integers(1, 6)):
        signal += rng.uniform(0.2, 1) * np.sin(2 * np.pi * (pitch * np.arange(n) + rng.random()))
    return signal


def terrain(n: int, rng: Generator) -> Floats:
    """Rough at every scale and rougher in places, as in a borehole log."""
    cycles = 4 * max(1, n / 4096)
    rough = _wander(n, rng, cycles=cycles, decay=rng.uniform(1.1, 1.8))
    return np.asarray(rough * np.exp(0.6 * _wander(n, rng, cycles=cycles)))


def melody(n: int, rng: Generator) -> Floats:
    """Overlapping notes with overtones and vibrato, and rests between some."""
    signal, start = np.zeros(n), 0
    while start < n:
        length = int(rng.uniform(2000, 12000))
        t = np.arange(min(length, n - start))
        pitch = np.exp(rng.uniform(np.log(0.004), np.log(0.03)))
        glide = 1 + rng.choice([0.001, 0.01, 0.05]) * np.sin(t / rng.uniform(500, 1500))
        phase = 2 * np.pi * pitch * np.cumsum(glide)
        level = rng.uniform(0.2, 1) * np.minimum(t / 100, 1) * (1 - t / length) ** 2
        for overtone in range(1, min(16, int(0.4 / pitch))):
            weight = rng.random() / overtone**1.3
            signal[start + t] += weight * level * np.sin(overtone * phase + 6 * rng.random())
        start += int(length * rng.uniform(0.3, 1.2))
    return signal


LOOKALIKES: dict[str, Callable[[int, Generator], Floats]] = {
    make.__name__: make
    for make in (steps, drift, peaks, decays, heartbeat, ringing, sweep, tones, terrain, melody)
}


# --------------------------------------------------------------------------------------------------
# Test signals, and noise to put on them.


DEVIATION = 10.0
"""Every signal is scaled to this standard deviation, as in the paper."""
DONOHO_JOHNSTONE = ("doppler", "bumps", "blocks", "heavisine")
WAVELAB = (
    *DONOHO_JOHNSTONE,
    *("ramp", "hisine", "losine", "linchirp", "twochirp", "quadchirp", "mishmash", "wernersorrows"),
    *("hypchirps", "linchirps", "chirps", "piece-regular", "piece-polynomial", "riemann"),
)
"""The test signals of WaveLab, as PyWavelets makes them."""
NAMES = (*WAVELAB, *LOOKALIKES)


def clean_signal(name: str, n: int, rng: Generator) -> Floats:
    """The test signal of that name, with `n` samples and a standard deviation of `DEVIATION`."""
    if name not in NAMES:
        raise SettingsError(f"there is no signal {name!r}. Use {', '.join(NAMES)}")
    try:
        with np.errstate(all="ignore"):
            made = (
                LOOKALIKES[name](n, rng) if name in LOOKALIKES else pywt.data.demo_signal(name, n)
            )
        signal = np.real(made)[:n]
    except (ValueError, IndexError):
        signal = np.zeros(0)
    if len(signal) < n or not signal.std() > 0:
        raise SettingsError(f"{name} cannot be made with {n} samples. Try a power of two")
    return np.asarray(signal * (DEVIATION / signal.std()))


def _shaped(gain: Callable[[Floats], Floats]) -> Callable[[int, Generator], Floats]:
    """A source of noise of unit power, whose amplitude at each frequency follows `gain`."""

    def make(n: int, rng: Generator) -> Floats:
        gains = gain(np.fft.rfftfreq(n))
        unit = gains / np.sqrt(np.mean(gains**2))
        return np.fft.irfft(np.fft.rfft(rng.normal(size=n)) * unit, n)

    return make


ADDITIVE: dict[str, Callable[[int, Generator], Floats]] = {
    "none": lambda n, rng: np.zeros(n),
    "white": lambda n, rng: rng.normal(size=n),
    "colored": _shaped(lambda f: 1 / np.abs(1 - 0.7 * np.exp(2j * np.pi * f))),
    "pink": _shaped(lambda f: np.maximum(f, 0.002) ** -0.5),
    # 0.37 is the mean square of the ramp.
    "varying": lambda n, rng: rng.normal(size=n) * np.linspace(0.1, 1, n) / 0.37**0.5,
}
"""Noise of unit power."""
NOISES = (*ADDITIVE, "counts", "quantized")


def add_noise(signal: Floats, snr: float, noise: str, rng: Generator) -> tuple[Floats, Floats]:
    """The truth and its noisy copy. `snr` is the ratio of their standard deviations.

    Counts need a truth of their own: positive, and as bright as `snr` requires.
    """
    if noise not in NOISES:
        raise SettingsError(f"there is no noise {noise!r}. Use {', '.join(NOISES)}")
    if not 1e-3 <= snr <= 1e6:
        raise SettingsError(f"snr must lie in 0.001 to 1e6, not {snr}")
    sigma = signal.std() / snr
    if noise == "counts":
        lifted = signal - signal.min() + 0.01 * np.ptp(signal)
        rate = lifted * (lifted.mean() / sigma**2)
        return rate, rng.poisson(rate).astype(float)
    if noise == "quantized":
        jitter = 0.3  # in steps; rounding adds a variance of 1/12
        step = sigma / (jitter**2 + 1 / 12) ** 0.5
        return signal, step * np.rint(signal / step + rng.normal(0, jitter, len(signal)))
    return signal, signal + sigma * ADDITIVE[noise](len(signal), rng)
