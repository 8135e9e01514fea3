"""Test signals, and noise to put on them."""

from collections.abc import Callable

import numpy as np
import pywt
from numpy.random import Generator

from blockshrink.arrays import Floats
from blockshrink.errors import SettingsError
from blockshrink.study.lookalikes import LOOKALIKES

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
