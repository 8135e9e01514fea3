"""Estimates of signals that are smooth throughout: a trend, or a slow stationary process."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, group_sums, softmin
from blockshrink.bases.expansion import PaddedSignal, Variance
from blockshrink.rules.james_stein import TINY, Estimate

# --------------------------------------------------------------------------------------------------
# A Gaussian process for signals that are smooth from end to end, such as drifts and growth curves.
#
# Orthonormal polynomials nearly diagonalise Whittaker's smoother, and unlike a transform they need
# no guess at what lies past the ends. Each coefficient is shrunk by the gain of such a smoother,
# averaged over orders and cutoffs by their marginal likelihood.


DEGREES = 40
"""Polynomials used. Signals that need more are served as well by the other candidates."""
ORDERS = (1, 2, 4, 8)
"""The smoothers' orders. The higher, the more sharply the gain falls at the cutoff."""
CUTOFFS = np.geomspace(0.5, DEGREES, 24)
"""The degrees at which a smoother's gain is one half."""
ODDS = np.concatenate([(CUTOFFS[:, None] / (np.arange(DEGREES) + 0.5)) ** (2 * m) for m in ORDERS])
"""Each smoother's prior variance of each coefficient over the noise's: (smoothers, degrees)."""
PRIOR = 8.0
"""This estimate is already a mean over many, so it counts as several in a blend."""


def shrink_trend(padded: PaddedSignal) -> Estimate:
    """The posterior mean of each signal, under a prior that it is smooth throughout."""
    lengths = np.array(padded.length) if padded.lengths is None else padded.lengths[:, 0]
    distinct = sorted(set(lengths.ravel().tolist()))
    polynomials = _polynomials(np.array(distinct), padded.length).astype(padded.samples.dtype)
    which = np.searchsorted(distinct, lengths)
    basis, energy_per_cell = polynomials[which], group_sums(polynomials**2)[which]

    coefficients = (basis @ padded.signal[..., None])[..., 0]
    # A polynomial of degree k makes about k half turns over the signal.
    frequencies = (np.arange(DEGREES) + 0.5) / (2 * padded.length)
    variances = padded.variance.at(frequencies) * padded.variance.overall(padded.length)
    energies = coefficients.astype(float) ** 2 / variances

    # The constant is never shrunk, and is no evidence for any smoother.
    costs = (energies[..., 1:] @ (1 / (1 + ODDS[:, 1:])).T + np.log1p(ODDS[:, 1:]).sum(axis=1)) / 2
    probabilities, gains = softmin(costs, axis=-1), ODDS / (1 + ODDS)
    gains[:, 0] = 1
    gain = probabilities @ gains
    # By Tweedie's formula, the spread among the smoothers is noise that gets through too.
    let_through = variances * (gain + (probabilities @ gains**2 - gain**2) * energies)

    fit = (gain * coefficients).astype(basis.dtype)[..., None, :] @ basis
    per_cell = let_through.astype(basis.dtype)[..., None, :] @ energy_per_cell
    return Estimate(padded.signal - fit[..., 0, :], per_cell[..., 0, :], prior=PRIOR)


def _polynomials(lengths: Integers, width: int) -> Floats:
    """Gram's orthonormal polynomials on each of `lengths`, shaped (lengths, DEGREES, width).

    They are 0 past that length. So are the degrees above half of it, where the recurrence is
    unstable.
    """
    n, degrees = lengths[:, None], np.arange(DEGREES)[:, None, None]
    places = np.arange(width) - (n - 1) / 2
    links = degrees * np.sqrt(np.maximum(n**2.0 - degrees**2, 1) / np.abs(16 * degrees**2 - 4))
    scales = (degrees <= n // 2) / np.maximum(links, 1e-9)
    values = np.zeros((DEGREES, len(lengths), width))
    values[0] = (np.arange(width) < n) / np.sqrt(n)
    for k in range(1, DEGREES):
        values[k] = (places * values[k - 1] - links[k - 1] * values[k - 2]) * scales[k]
    return values.swapaxes(0, 1)


# --------------------------------------------------------------------------------------------------
# Wiener's smoother for a slow, stationary signal, exact up to the very last sample.
#
# The signal is taken for a straight line plus a Gaussian process, whose spectrum is what stands out
# of the noise in a periodogram, sharpened by MacKay's (1992) updates of the marginal likelihood.
# Its posterior mean needs no guess at what lies past the end, since the spectrum says how the
# signal goes on. All this is done on the means of cells, which hold a slow signal in a sixteenth of
# the numbers.


OVERSAMPLING = 4
"""Frequencies for each cell. They let a tone lie between the bins of a plain periodogram."""
THRESHOLD = 6.0
"""Power counts as signal from this many times the noise's on, which noise reaches once in 400."""
SHARPENINGS = 2
"""Steps towards the likeliest spectrum. They narrow a tone's peak; more would fit the noise."""
FITTED_TOO = 1.4
"""The spectrum was fitted to the same noise, so this many times the smoother's own gets through."""
LINE_VARIANCE = 1e4
"""The prior variance of the line's level and slope, in units of the noise. It shrinks neither."""
MOST_POWER = 1e11
"""Beside a signal that is stronger still, the noise would be lost in a matrix's rounding."""


class Smoother(NamedTuple):
    """What is needed to smooth the means of a certain number of cells.

    Attributes
    ----------
    power
        The signal's spectrum in those means, from 0 to half a cycle per cell.
    precision
        The inverse covariance of the noisy means, shaped (cells, cells).
    let_through
        The noise that gets through in each cell, shaped (cells,).
    """

    power: Floats
    precision: Floats
    let_through: Floats


def fit_smoother(means: Floats, variance: Variance) -> Smoother | None:
    """The smoother for cell `means`, given their samples' noise. None if that is too faint."""
    cells, size = len(means), OVERSAMPLING * len(means)
    noise = variance.at(np.fft.rfftfreq(size, CELL)) * np.full(size // 2 + 1, 1 / CELL)
    taper, rest = np.hanning(cells + 2)[1:-1], _without_line(means)
    power = np.abs(np.fft.rfft(taper * rest, size)) ** 2 / (taper @ taper)
    if not power.max() < MOST_POWER * noise.min():
        return None
    signal = power * np.maximum(1 - (THRESHOLD * noise / (power + TINY)) ** 2, 0)
    for _ in range(SHARPENINGS if signal.any() else 0):
        # Each frequency grows by the power that the data have there, over that which is expected.
        precision = _precision(signal + noise, cells)
        expected = np.fft.rfft(np.bincount(_lags(cells).ravel(), precision.ravel()), size).real
        signal = signal * np.abs(np.fft.rfft(precision @ rest, size)) ** 2 / expected.clip(TINY)
        signal = np.minimum(signal, MOST_POWER * noise)

    # The estimate is the means less `covariance @ precision @ means`.
    precision, covariance = _precision(signal + noise, cells), np.fft.irfft(noise)[_lags(cells)]
    removed = np.einsum("ij,ij->i", covariance @ precision, covariance)
    return Smoother(signal, precision, FITTED_TOO * CELL * (np.diag(covariance) - removed))


def shrink_stationary(means: Floats, latest: Floats, smoother: Smoother) -> Estimate:
    """An estimate of the `latest` samples of a signal, whose last cells have these `means`.

    `means` has the smoother's number of cells. `latest` is a whole number of cells, and no more.
    """
    power, precision, let_through = smoother
    cells, size = len(means), OVERSAMPLING * len(means)
    line = _line(cells, np.arange(cells))
    coefficients = line @ means / cells
    weights = precision @ (means - coefficients @ line)

    # The process at each sample, from its covariance with the mean of each cell.
    frequencies = np.fft.rfftfreq(size)
    to_samples = np.exp(-1j * np.pi * frequencies * (CELL - 1) / CELL) / np.sinc(frequencies)
    transform = np.fft.rfft(weights, size) * power * to_samples
    transform[-1] /= 2  # half a cycle per cell is no longer the highest frequency, and counts twice
    samples = np.arange(CELL * cells - len(latest), CELL * cells)
    process = CELL * np.fft.irfft(transform, CELL * size)[samples]
    coefficients += LINE_VARIANCE * line @ weights
    estimate = process + coefficients @ _line(cells, (samples - (CELL - 1) / 2) / CELL)
    return Estimate(latest - estimate, let_through[-(len(latest) // CELL) :])


def _precision(power: Floats, cells: int) -> Floats:
    """The inverse covariance, shaped (cells, cells), of a line plus a process of this `power`."""
    line = _line(cells, np.arange(cells))
    return np.linalg.inv(np.fft.irfft(power)[_lags(cells)] + LINE_VARIANCE * line.T @ line)


def _lags(cells: int) -> Integers:
    return np.asarray(np.abs(np.arange(cells)[:, None] - np.arange(cells)))


def _line(cells: int, places: Floats) -> Floats:
    """A constant and a slope at `places`, shaped (2, places). Over the cells, each has power 1."""
    slope = (places - (cells - 1) / 2) / np.sqrt((cells**2 - 1) / 12)
    return np.array([np.ones(len(places)), slope])


def _without_line(means: Floats) -> Floats:
    line = _line(len(means), np.arange(len(means)))
    return np.asarray(means - line @ means / len(means) @ line)
