"""Random mixtures of signal and noise, each with the judgement that should be made of it.

The odds in this file are the prior: they say what blockshrink takes for noise.
"""

from dataclasses import dataclass

import numpy as np
from signals import (
    ADDED,
    OFTEN_CLEAN,
    RESTLESS,
    STRUCTURED,
    draw,
    gaussian_process,
    log_uniform,
    resonance,
    standardised,
    wander,
)

from blockshrink.bases.expansion import FREQUENCIES

USUAL_ODDS = (0.05, 0.39, 0.36, 0.2)
"""Of no noise, white noise, colored noise and coarse rounding."""
REMOVABLE_SHARE = 0.22
REMOVABLE_SHARE_IF_RESTLESS = 0.015
"""Colored noise is to be removed only up to this share of the variance. A larger floor may be the
signal itself, and under a signal that is random by nature nothing tells the two apart."""


@dataclass
class Mixture:
    """`power` is the noise's spectrum at `FREQUENCIES`, and `profile` its level over time."""

    values: np.ndarray
    power: np.ndarray
    profile: np.ndarray | None
    removable: bool
    restless: bool


def colour(rng):
    """The spectrum of a colored noise, as a function of frequency."""
    kind = rng.choice(7, p=[0.18, 0.09, 0.27, 0.15, 0.15, 0.07, 0.09])
    edge, order = log_uniform(rng, 0.035, 0.45), rng.choice([2, 4, 4, 6, 8, 16])
    memory, taps = rng.uniform(0.3, 0.87), rng.integers(2, 10)
    low, low_order = edge * log_uniform(rng, 0.05, 0.6), rng.choice([1, 2, 4, 8])
    slope, knee = rng.choice([1, rng.uniform(0.5, 1.15)]), log_uniform(rng, 5e-4, 0.01)
    cliff, rise = rng.uniform(0.15, 0.48), rng.uniform(0.2, 0.95)
    ripples = rng.normal(size=(3, 1)) * rng.choice([0, 0, 0.3])
    floor = log_uniform(rng, 1e-6, 3e-2) if kind != 6 else log_uniform(rng, 1e-9, 1e-5)

    def power(f):
        delay = np.exp(2j * np.pi * f)
        low_pass = 1 / (1 + (f / edge) ** order) if order < 16 else np.exp(-((f / edge) ** 2))
        shapes = (
            lambda: np.abs((1 - memory) / (1 - memory * delay)) ** 2,
            lambda: (np.sin(np.pi * f * taps) / (taps * np.sin(np.pi * f))) ** 2,
            lambda: low_pass,
            lambda: low_pass * (0.02 + 1 / (1 + (low / f) ** low_order)),
            lambda: 10 * (1 + (f / knee) ** 4) ** (-slope / 4),
            lambda: np.abs(1 - rise * delay) ** 2 / 2,
            lambda: (1 + f * order) ** -slope / (1 + (f / cliff) ** (20 * order)),
        )
        tilt = np.exp((ripples * np.cos(np.arange(1, 4)[:, None] * np.pi * np.sqrt(2 * f))).sum(0))
        return shapes[kind]() * tilt + floor

    return power


def swell(n, rng):
    """A noise variance over time, of mean 1."""
    t, kind = np.linspace(0, 1, n), rng.integers(5)
    if kind == 0:
        deviation = log_uniform(rng, 0.05, 1) + t[:: rng.choice([-1, 1])] ** rng.uniform(0.7, 2)
    elif kind == 1:
        edges = np.sort(rng.uniform(0.1, 0.9, rng.integers(1, 4)))
        deviation = log_uniform(rng, 1, 12, 4)[np.searchsorted(edges, t)]
    elif kind == 2:
        deviation = np.exp(rng.uniform(0.2, 0.8) * wander(n, rng, log_uniform(rng, 120, 120 + n)))
    else:
        scale = log_uniform(rng, 150, 1500)
        bursts = (wander(n, rng, scale) - rng.uniform(-0.5, 0.8)).clip(0) ** rng.uniform(0.5, 1.5)
        flutter = np.exp(rng.uniform(0, 0.4) * wander(n, rng, rng.uniform(30, 100)))
        deviation = log_uniform(rng, 0.05, 0.5) + bursts * flutter
    return deviation**2 / np.mean(deviation**2)


def signal_of(n, rng):
    """A signal of unit variance, whether it is random by nature, and the odds of each noise."""
    if rng.random() < 0.26:
        return draw(RESTLESS, n, rng)[0], True, [0.25, 0.45, 0.22, 0.08]
    signal, kind = draw(STRUCTURED, n, rng)
    if kind in OFTEN_CLEAN:
        return signal, False, [0.45, 0.35, 0.15, 0.05]
    if rng.random() < 0.3:
        signal = signal + log_uniform(rng, 0.03, 1) * draw(ADDED, n, rng)[0]
    if rng.random() < 0.15:
        tone = np.sin(np.arange(n) * rng.uniform(0.2, 3))
        if rng.random() < 0.5:
            tone *= wander(n, rng, n / 2) > 0
        signal = signal + log_uniform(rng, 0.03, 1) * tone
    if rng.random() < 0.03:
        signal = signal + log_uniform(rng, 0.1, 1) * standardised(resonance(n, rng))
    if rng.random() < 0.2:  # real signals are seldom quite smooth
        signal = signal + log_uniform(rng, 0.003, 0.3) * standardised(rng.normal(size=n).cumsum())
    return standardised(signal), False, USUAL_ODDS


def mixture(signal, restless, odds, rng):
    n = len(signal)
    kind = rng.choice(["none", "white", "colored", "rounded"], p=odds)
    shape = (
        colour(rng) if kind == "colored" or (kind == "rounded" and rng.random() < 0.55) else None
    )
    power = shape(FREQUENCIES.clip(1e-9)) if shape else np.ones(len(FREQUENCIES))
    power /= power.mean()
    # A few slow wiggles are more likely a part of the signal than a sample of colored noise.
    independent = n / np.mean(power**2)
    if kind == "colored" and independent < log_uniform(rng, 30, 150):
        kind, shape, power = "white", None, np.ones(len(FREQUENCIES))
    noise = gaussian_process(n, rng, shape) if shape else rng.normal(size=n)

    ratio = log_uniform(
        rng, *[(2, 12), (1, 50), (10, 3e4), (0.003, 2)][rng.choice(4, p=[0.42, 0.28, 0.15, 0.15])]
    )
    ratio = 1e6 if kind == "none" else ratio * (3 if restless else 1)
    profile = None
    if kind == "rounded":
        step = 1 / log_uniform(rng, *[(0.3, 10), (1, 100), (10, 1e5)][rng.integers(3)])
        noise = (
            step * noise * rng.choice([0, log_uniform(rng, 0.03, 1), *rng.uniform(0.15, 0.7, 2)])
        )
        if shape and rng.random() < 0.4:  # flicker under a curve that was added afterwards
            step = log_uniform(rng, 0.05, 0.7)
            values = signal + step * np.rint(
                rng.uniform(0.3, 0.8) * standardised(gaussian_process(n, rng, shape)) + rng.random()
            )
        else:
            values = step * np.rint((signal + noise) / step + rng.random())
        power = measured_spectrum(values - signal)
        if np.ptp(values) < 2.5 * step or not np.ptp(values - signal) > 1e-6:
            return mixture(signal, restless, odds, rng)
    else:
        if not shape and rng.random() < 0.1:
            noise = rng.choice([rng.uniform(-1, 1, n), rng.laplace(size=n), np.rint(1.2 * noise)])
        if kind != "none" and independent >= 200 and rng.random() < (0.3 if shape else 0.22):
            profile = swell(n, rng)
            noise = noise * np.sqrt(profile)
        noise = standardised(noise) / ratio
        values, power = signal + noise, power / ratio**2
        if shape and profile is not None and rng.random() < 0.5:  # a steady floor under the bursts
            steady = log_uniform(rng, 0.01, 0.2) / ratio
            values, power = values + steady * rng.normal(size=n), power + steady**2
        if rng.random() < 0.15 and np.ptp(values) > 0:  # rounding that the noise outweighs
            step = np.sqrt(power.min()) * rng.uniform(0.2, 2)
            values, power = step * np.rint(values / step), power + step**2 / 12
        if kind == "none" and rng.random() < 0.5:
            values = signal

    share = power.mean() / values.var()
    limit = REMOVABLE_SHARE_IF_RESTLESS if restless else REMOVABLE_SHARE
    removable = kind != "none" and (share < limit or (kind == "rounded" and not restless))
    if restless and kind != "rounded" and rng.random() < 0.35:  # the seasons, or a long drift
        values = values + log_uniform(rng, 0.5, 8) * standardised(
            wander(n, rng, n / log_uniform(rng, 1, 6))
        )
    return Mixture(values, power, profile, removable, restless)


def measured_spectrum(error):
    """The spectrum of what rounding did, smoothed more at higher frequencies."""
    power = np.abs(np.fft.rfft(error - error.mean())) ** 2 / len(error)
    totals, bins = np.append(0, power.cumsum()), np.arange(len(power))
    reach = np.maximum(bins // 3, 12)
    low, high = (bins - reach).clip(1), (bins + reach + 1).clip(0, len(power))
    smoothed = (totals[high] - totals[low]) / (high - low)
    return np.interp(FREQUENCIES, np.fft.rfftfreq(len(error)), smoothed) + 1e-12


def dependent_mixture(signal, rng):
    """Values, and how their noise depends on the signal: a name in `KINDS`."""
    n = len(signal)
    kind = rng.choice(["none", "poisson", "counts", "proportional"], p=[0.64, 0.14, 0.08, 0.14])
    lifted = (signal - signal.min()) / np.ptp(signal) + log_uniform(rng, 1e-4, 0.3)
    if rng.random() < 0.15:
        lifted = np.exp(lifted * log_uniform(rng, 1, 20))
        lifted /= lifted.max()
    if kind == "none":
        made = mixture(standardised(lifted), False, USUAL_ODDS, rng)
        values = made.values * lifted.std() + lifted.mean() * (rng.random() < 0.8)
        if rng.random() < 0.4:
            values = np.rint(
                values / np.sqrt(made.power.mean() * lifted.var()) * log_uniform(rng, 0.3, 100)
            )
        return values, kind
    if kind == "proportional":
        noise = gaussian_process(n, rng, colour(rng)) if rng.random() < 0.1 else rng.normal(size=n)
        share = log_uniform(rng, 0.003, 0.2)
        values = lifted * (1 + share * noise)
        if rng.random() < 0.25:  # a periodogram, or the mean of a few
            averaged = rng.choice([1, 1, 2, 4, 10])
            values, share = lifted * rng.gamma(averaged, 1 / averaged, n), 0
        values += rng.choice([0, 0, share * np.median(lifted) / 3]) * rng.normal(size=n)
        values = np.rint(values / lifted.min() * 1e3) if rng.random() < 0.2 else values
        variances = lifted**2
    else:
        variances = lifted * log_uniform(rng, 2, 1e5)
        if kind == "poisson" and rng.random() < 0.1:
            variances = np.full(n, log_uniform(rng, 0.1, 20))
        values = rng.poisson(variances) * 1.0
        if kind == "counts":
            values += rng.choice([0, 0, np.sqrt(np.median(variances)) / 2]) * rng.normal(size=n)
            values *= rng.choice([log_uniform(rng, 1e-3, 1), rng.integers(2, 50)])
    # A law is of no use where the variance hardly changes, but counts are never negative.
    low, high = np.quantile(variances, [0.05, 0.98])
    return values, kind if high > 2 * low or (kind == "poisson" and high < 25) else "none"
