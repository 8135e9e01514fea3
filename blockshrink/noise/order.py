"""Tests for order, which noise lacks: a trend, a tone, a sweep or a pattern that repeats."""

import math

import numpy as np

from blockshrink.arrays import Floats, ranked
from blockshrink.bases.clock import typical_step
from blockshrink.noise.model import SHORTEST

STANDARD_ERRORS, FALSE_ALARMS = 3.3, 1 / 2000
"""Chance goes this far in this share of trials."""
SIGNIFICANT = 5.0
"""Standard errors that a correlation needs, where many lags are tried."""
PEAK = 15
"""A line of a periodogram needs this many times the mean power."""
LARGEST = 3.0
"""Residuals are limited to this many noise deviations, so that no edge or spike decides."""
PARTNERS = 10
"""Each sample is paired with this many of those that follow."""
SLOTS = 24
"""The time between a pair is rounded to one of this many lags. Pairs further apart are left out."""
SLOTS_PER_STEP = 4
"""A slot is as wide as the closest tenth of the steps, but a median step has at most this many."""
BLOCKS = (16, 64, math.inf)
"""Samples over which the correlations are taken to be steady. Each length is tried."""


def has_order(values: Floats) -> bool:
    """Whether the values would look different if they were shuffled.

    Either neighbours are alike, by von Neumann's ratio (1941), or the periodogram has a peak, by
    Fisher's test (1929). Both are tried again without the extremes, since spikes can hide order.
    """
    if len(values) < SHORTEST:
        return False
    values = values / (np.abs(values).max() or 1)
    if _has_order(values):
        return True
    extreme = len(values) // SHORTEST
    low, high = np.partition(values, [extreme, -1 - extreme])[[extreme, -1 - extreme]]
    return low < high and _has_order(values.clip(low, high))


def neighbour_correlation(values: Floats) -> float:
    """1 less half of von Neumann's ratio, the mean square step over the variance."""
    centred, steps = values - values.mean(), values[1:] - values[:-1]
    return float(1 - (steps @ steps) / (2 * energy)) if (energy := centred @ centred) else 0.0


def _has_order(values: Floats) -> bool:
    count, centred = len(values), values - values.mean()
    if not (energy := centred @ centred):
        return False
    if neighbour_correlation(values) > STANDARD_ERRORS / math.sqrt(count + SHORTEST):
        return True
    peak = np.abs(np.fft.rfft(centred)).max() ** 2 / energy
    return bool(peak > math.log(count / FALSE_ALARMS))


def order_on_a_grid(residuals: Floats, covariance: Floats | None) -> float:
    """The share of evenly spaced `residuals` that repeats or sweeps; 0 if chance explains it.

    They are in units of the supposed noise, and 0 where a sample is missing. That noise has this
    `covariance` at each lag, or none.
    """
    limited, lags = residuals.clip(-LARGEST, LARGEST), len(residuals) // 2
    spectra = np.fft.rfft(np.array((limited, limited != 0)), 1 << (3 * lags).bit_length())
    products, pairs = np.fft.irfft(np.abs(spectra) ** 2)[:, :lags]
    # Shrinking a signal removes a faint copy of it, so the noise's variance is the least measure.
    correlations = products / pairs.clip(1) / max(products[0] / max(pairs[0], 1), 1)
    peakedness = 1.0
    if covariance is not None:
        correlations -= covariance[:lags].clip(0)
        peakedness = float(covariance @ covariance)
    sure = correlations[1:] * np.sqrt(pairs[1:].clip(0) / peakedness) > SIGNIFICANT
    repeated = float(correlations[1:][sure].max(initial=0))
    return max(repeated, _swept_share(spectra[0], len(residuals), pairs[0], peakedness))


def _swept_share(spectrum: Floats, n: int, present: float, peakedness: float) -> float:
    """The share of a tone whose frequency changes evenly, if at all, given a padded `spectrum`.

    Times its own past, such a tone becomes a steady one. Of the `n` samples, so many are `present`.
    """
    analytic, lag = np.fft.ifft(spectrum[:-1])[: n // 2], max(n // 16, 1)
    products = analytic[lag:] * analytic[:-lag].conj()
    peak = float(np.abs(np.fft.fft(products, len(spectrum) - 1)).max())
    if not peak**2 > PEAK * peakedness * np.vdot(products, products).real:
        return 0.0
    return float(peak / len(products) / np.mean(np.abs(analytic) ** 2) * n / present)


def correlated_share(positions: Floats, residuals: Floats) -> float:
    """The share that a sinusoid would need, to make the `residuals` as correlated as they are.

    They are in units of the supposed noise, at strictly rising `positions`. The share is of their
    variance or the noise's, whichever is larger, and is 0 if chance explains the correlation. For
    any signal but a sinusoid it is too low.

    This is the slotted autocorrelation of laser Doppler anemometry, also taken in short blocks so
    that a changing frequency shows.
    """
    n, steps = len(residuals), np.diff(positions)
    slot = max(ranked(steps, n // 10), typical_step(steps) / SLOTS_PER_STEP)
    first, apart = np.indices((n, PARTNERS)).reshape(2, -1)
    second = first + apart + 1
    lags = np.rint((positions.take(second, mode="clip") - positions[first]) / slot)
    paired = (second < n) & (lags < SLOTS)
    first, second, lags = first[paired], second[paired], lags[paired].astype(int)
    limited = residuals.clip(-LARGEST, LARGEST)
    products = limited[first] * limited[second]
    powers = (None, products, products**2, (products**2) ** 2)

    share = 0.0
    for block in BLOCKS:
        groups = first // min(block, n) * SLOTS + lags
        size = (groups.max() // SLOTS + 1) * SLOTS
        counts, sums, squares, fourths = (np.bincount(groups, each, size) for each in powers)
        # Two different products of a group multiply to the squared covariance, on average.
        terms = np.array([counts * (counts - 1), sums**2 - squares, 2 * (squares**2 - fourths)])
        pairs, total, variance = terms.reshape(3, -1, SLOTS).sum(axis=1).cumsum(axis=1)
        sure = (pairs > 0) & (total > SIGNIFICANT * np.sqrt(variance.clip(1)))
        share = max(share, math.sqrt(2 * (total[sure] / pairs[sure]).max(initial=0)))
    return share / max(float(np.mean(limited**2)), 1)
