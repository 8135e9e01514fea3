"""Oscillations that uneven samples pin down although they are too sparse to trace them.

This is prewhitening, as used on variable stars and tides: take the highest peak of the
periodogram, fit all sinusoids found so far by least squares, and look again in what is left.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats

MOST_SINUSOIDS = 12
SAMPLES_PER_SINUSOID = 12
MOST_SAMPLES = 2**14
"""Longer signals are not searched, since the fits would cost several times all the rest."""
UNTRACED = 0.15
"""The search is made if neighbouring samples differ by this share of the signal's variance."""
DOMINANT = 0.15
"""It is given up unless the first sinusoid holds this share of the variance."""
FALSE_ALARM = 0.002
"""The chance that noise alone has a peak high enough to be taken."""
OVERSAMPLING = 4
"""Frequencies tried per width of a peak."""
BINS_PER_SAMPLE = 2048
"""The periodogram's greatest length, which bounds the work whatever the gaps between samples."""
MOST_BINS = 2**20


class Sinusoids(NamedTuple):
    """Their sum at each sample, and how much of that sample's own noise it holds; shape (n,)."""

    values: Floats
    leverages: Floats


def find_sinusoids(positions: Floats, values: Floats, weights: Floats) -> Sinusoids | None:
    """The sinusoids in `values` at rising `positions`; None unless they dominate, and are fast."""
    n, steps = len(values), np.diff(positions)
    if not 2 * SAMPLES_PER_SINUSOID <= n <= MOST_SAMPLES:
        return None
    if np.mean(np.diff(values) ** 2) / 2 <= UNTRACED * values.var():
        return None
    span, steps = positions[-1] - positions[0], steps[steps > 0]
    if len(steps) < SAMPLES_PER_SINUSOID:
        return None
    places = (positions - positions[0]) / span
    # Random times have no Nyquist limit. The search goes to half a cycle per shortest step.
    wanted = 1.5 * OVERSAMPLING * span / float(steps.min())
    size = 1 << round(math.log2(min(wanted, BINS_PER_SAMPLE * n, MOST_BINS)))
    bins = np.rint(places * (size // OVERSAMPLING)).astype(int)
    threshold = math.log(size / OVERSAMPLING / FALSE_ALARM)

    frequencies, fit = np.empty(0), None
    rest = values - np.average(values, weights=weights)
    for _ in range(min(MOST_SINUSOIDS, n // SAMPLES_PER_SINUSOID)):
        weighted = weights * rest
        binned = np.zeros(size, np.float32)
        np.add.at(binned, bins, weighted / math.sqrt(weighted @ weighted))
        # Each sample was moved to its bin, which blurs the highest frequencies.
        power = np.abs(np.fft.rfft(binned)[: size // 3]) ** 2
        # Fewer than one cycle in all is a trend.
        peak = OVERSAMPLING + int(power[OVERSAMPLING:].argmax())
        explained = 2 * power[peak] * (weighted @ weighted) / (weights.sum() * (weighted @ rest))
        is_minor = fit is None and explained < DOMINANT
        if is_minor or power[peak] <= threshold:
            break
        frequencies = np.append(frequencies, peak / OVERSAMPLING)
        frequencies, fit = _refit(frequencies, places - 0.5, values, weights)
        rest = values - fit.values
    return fit


def _refit(
    frequencies: Floats, places: Floats, values: Floats, weights: Floats
) -> tuple[Floats, Sinusoids]:
    """Fit a line and sinusoids whose amplitude and phase drift, and correct their frequencies.

    `places` run from -1/2 to 1/2, and `frequencies` are in cycles over that span.
    """
    count, turns = len(frequencies), frequencies[:, None] * places
    phases = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)  # for faster sines
    steady = np.vstack((np.cos(phases), np.sin(phases), np.ones(len(places))))
    design = np.vstack((steady, steady * places))
    weighted = design * weights
    normal = weighted @ design.T
    # Frequencies that the sampling cannot tell apart would make the matrix singular.
    spread = np.linalg.inv(normal + 1e-9 * weights.sum() * np.eye(len(normal))) @ weighted
    coefficients = spread @ values
    level, drift = (
        row[:count] - 1j * row[count:-1] for row in coefficients.reshape(2, len(steady))
    )
    fit = Sinusoids(coefficients @ design, np.einsum("kn,kn->n", spread, design))
    # A phase that drifts steadily is a frequency that is slightly off.
    return frequencies + (drift / level).imag.clip(-1, 1) / (2 * np.pi), fit
