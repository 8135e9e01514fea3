"""What a basis hands to a rule: coefficients, their noise variances, and the way back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, group_sums


@dataclass(frozen=True)
class PaddedSignal:
    """A noisy signal, or a batch of them, scaled so that the noise has about unit variance.

    Attributes
    ----------
    samples
        Shaped (..., total): the signal, and then a smooth bridge back to its first sample, so that
        transforms can treat it as periodic.
    length
        How many of the samples are to be estimated.
    variance
        The noise. Its profile covers the bridge too.
    lengths
        For a batch in which some signals end before `length`, the length of each, shaped
        (signals, 1). Their bridges start that much sooner.
    """

    samples: Floats
    length: int
    variance: Variance
    lengths: Integers | None = None

    @property
    def signal(self) -> Floats:
        """The samples that are to be estimated, shaped (..., length)."""
        return self.samples[..., : self.length]

    def measured(self) -> Mask:
        """Which entries of `signal` were measured, and are not already part of a bridge."""
        if self.lengths is None:
            return np.ones(self.signal.shape, bool)
        return np.arange(self.length) < self.lengths

    def evenly(self, total: Floats) -> Floats:
        """Share out among the cells a `total`, shaped (...), that has no place in time.

        Each cell gets a share in proportion to its noise. Returns shape (..., cells).
        """
        profile = self.variance.profile
        noise = np.ones(self.length, np.float32) if profile is None else profile[..., : self.length]
        shares = group_sums(noise)
        return np.asarray(shares * (total / shares.sum(-1)).astype(shares.dtype)[..., None])


class OrthonormalCoefficients(NamedTuple):
    """A signal in an orthonormal basis.

    Attributes
    ----------
    coefficients
        Shaped (..., count), from coarse to fine.
    variance
        The noise variance of each coefficient; it broadcasts against them.
    levels
        The index at which each resolution level ends. The first level is the coarse part.
    synthesise
        The inverse transform, from such coefficients to samples.
    """

    coefficients: Floats
    variance: Floats | float
    levels: list[int]
    synthesise: Callable[[Floats], Floats]


class Band(NamedTuple):
    """Coefficients of a redundant transform, among which a block slides.

    Attributes
    ----------
    coefficients, variance
        The coefficients, real or complex, and their noise variance, which broadcasts against them.
    block
        The block's extent along each of the last axes of `coefficients`.
    leverage
        How strongly the block's mean energy follows the noise in its middle coefficient c: the
        derivative with respect to c, times c, per unit of |c|^2. It is 2 / size for independent
        real coefficients, and more where neighbours share their noise.
    """

    coefficients: Floats
    variance: Floats | float
    block: tuple[int, ...]
    leverage: float


class Expansion(NamedTuple):
    """A signal in a redundant transform.

    Attributes
    ----------
    bands
        The coefficients, such as one band for each wavelet level.
    synthesise
        Turns one array of coefficients per band into samples, shaped (..., length).
    locate
        Turns an amount of noise per coefficient, again one array per band, into an amount per cell
        of samples, shaped (..., cells). It discounts the redundancy.
    """

    bands: list[Band]
    synthesise: Callable[[list[Floats]], Floats]
    locate: Callable[[list[Floats]], Floats]


def block_weights(width: int) -> Floats:
    """The weights that `moving_mean` gives the entries of a block."""
    weights = np.ones(width | 1)
    if width % 2 == 0:
        weights[[0, -1]] = 0.5
    return weights / width


# --------------------------------------------------------------------------------------------------
# How noise is spread over frequency and time, from which each coefficient's variance follows.


FREQUENCIES = np.linspace(0, 0.5, 2049)
"""Where noise spectra are sampled, in cycles per sample."""


class Variance(NamedTuple):
    """Noise power as the product `spectrum(frequency) * profile(time)`.

    Attributes
    ----------
    spectrum
        Power at `FREQUENCIES`, with a mean of 1, shaped (..., 2049). None for white noise.
    profile
        Variance of each sample, shaped (..., samples). None for a variance of 1 throughout.
    """

    spectrum: Floats | None = None
    profile: Floats | None = None

    def at(self, frequencies: Floats, rows: Integers | None = None) -> Floats | float:
        """The spectrum at `frequencies`, in cycles per sample, shaped (..., frequencies).

        With `rows`, each frequency is looked up only in the spectrum of the signal in that row.
        """
        if self.spectrum is None:
            return 1.0
        spacing = FREQUENCIES[1]
        places = np.minimum(frequencies, FREQUENCIES[-1]) / spacing
        below = np.minimum(places.astype(int), len(FREQUENCIES) - 2)
        if rows is None or self.spectrum.ndim == 1:
            left, right = self.spectrum[..., below], self.spectrum[..., below + 1]
        else:
            left, right = self.spectrum[rows, below], self.spectrum[rows, below + 1]
        return np.asarray(left + (places - below) * (right - left))

    def through(self, window: Floats) -> Floats | float:
        """The spectrum as the Fourier bins of a frame under `window` see it, leakage included.

        Returns shape (..., bins): the transform of the noise's autocovariance times the window's.
        """
        if self.spectrum is None:
            return 1.0
        size = len(window)
        overlap = np.fft.irfft(np.abs(np.fft.rfft(window.astype(float), 2 * size)) ** 2)
        lags = min(size, len(FREQUENCIES) - 1)
        covariance = np.fft.irfft(self.spectrum)[..., :lags] * (overlap[:lags] / overlap[0])
        bins = 2 * np.fft.rfft(covariance, size).real - covariance[..., :1]
        return np.asarray(np.maximum(bins, self.spectrum.min(-1, keepdims=True)), window.dtype)

    def overall(self, length: int) -> Floats | float:
        """Mean of the profile over the first `length` samples, shaped (..., 1)."""
        if self.profile is None:
            return 1.0
        return np.asarray(self.profile[..., :length].mean(-1, keepdims=True))


# --------------------------------------------------------------------------------------------------
# Continue a signal past its ends without a jump or a kink, which transforms would smear.
#
# Signals are shaped (..., samples). Where a function takes `lengths`, shaped (signals, 1), each row
# ends at its own length, and whatever follows in that row is ignored.


Extension = Callable[[Floats, int, Integers | None], Floats]
"""From a signal, a count and perhaps `lengths`, to that many samples that follow the signal."""

SLOPE_WINDOWS = 2 ** np.arange(3, 11)
"""Numbers of samples to which a line may be fitted at an end."""
AGREEMENT = 2.0
"""A window is used if its slope agrees with all shorter ones within this many standard errors."""
SLOPE_THRESHOLD = 4.0
"""A slope is shrunk to nothing if its square is below this many times its variance."""


def mirrored(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The `count` samples that follow the signal in its mirror image."""
    n = signal.shape[-1] if lengths is None else lengths
    places = (n + np.arange(count)) % (2 * n)
    return _take(signal, np.minimum(places, 2 * n - 1 - places))


def repeated(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The `count` samples that follow a periodic signal."""
    n = signal.shape[-1] if lengths is None else lengths
    return _take(signal, np.arange(count) % n)


def onward(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The mirror image, tilted to carry on the last slope. The noise must have unit variance."""
    slope, window = _last_slope(signal, lengths)
    # The tilt levels off beyond the window in which the slope was measured.
    tilt = np.tanh((np.arange(count, dtype=signal.dtype) + 0.5) / window.astype(signal.dtype))
    tilt *= (2 * slope * window).astype(signal.dtype)
    return np.asarray(mirrored(signal, count, lengths) + tilt)


def between(before: Floats, after: Floats, count: int, extend: Extension = onward) -> Floats:
    """`count` samples that lead from one signal to another, by fading between their extensions."""
    leaving, arriving = extend(before, count, None), extend(after[..., ::-1], count, None)
    return _fade(leaving, arriving[..., ::-1], np.linspace(0, 1, count))


def close_loop(
    signal: Floats, total: int, extend: Extension, lengths: Integers | None = None
) -> Floats:
    """The signal, and then a bridge back to its start, `total` samples in all."""
    if lengths is None:
        count = total - signal.shape[-1]
        if not count:
            return signal
        return np.concatenate((signal, between(signal, signal, count, extend)), axis=-1)

    # All bridges end in the last column, but each starts in a column of its own.
    shortest, width = int(lengths.min()), signal.shape[-1]
    count, past_end = total - shortest, np.arange(shortest, total) - lengths
    leaving = _take(extend(signal, count, lengths), np.maximum(past_end, 0))
    arriving = extend(_backwards(signal, width, lengths), count, lengths)[..., ::-1]
    closed = np.empty((len(signal), total), signal.dtype)
    closed[:, shortest:] = _fade(leaving, arriving, past_end / (total - lengths - 1))
    np.copyto(closed[:, :width], signal, where=np.arange(width) < lengths)
    return closed


def _fade(leaving: Floats, arriving: Floats, progress: Floats) -> Floats:
    """Cross from `leaving` to `arriving` while `progress` runs from 1/4 to 3/4."""
    weight = np.sin(np.pi / 2 * (2 * progress.astype(leaving.dtype) - 0.5).clip(0, 1)) ** 2
    return np.asarray((1 - weight) * leaving + weight * arriving)


def _take(signal: Floats, places: Integers) -> Floats:
    """The samples at `places`, which are either the same for all rows or given row by row."""
    if places.ndim == 1:
        return signal[..., places]
    return np.take_along_axis(signal, places, axis=-1)


def _backwards(signal: Floats, count: int, lengths: Integers | None) -> Floats:
    """The last `count` samples in reverse order. A shorter row goes on with its first sample."""
    n = signal.shape[-1] if lengths is None else lengths
    return _take(signal, np.maximum(n - 1 - np.arange(count), 0))


def _last_slope(signal: Floats, lengths: Integers | None) -> tuple[Floats, Integers]:
    """The slope per sample at the signal's end, and the window that gave it, each (..., 1).

    Lines are fitted to ever longer windows, for as long as their slopes agree: the intersection of
    confidence intervals (Goldenshluger and Nemirovski 1997).
    """
    sizes = SLOPE_WINDOWS[signal.shape[-1] >= SLOPE_WINDOWS]
    if not len(sizes):
        return np.zeros((*signal.shape[:-1], 1)), np.ones((*signal.shape[:-1], 1), int)
    inward = _backwards(signal, sizes[-1], lengths).astype(float)
    inward -= inward[..., :1]
    terms = np.array([inward, inward * np.arange(sizes[-1]), inward * inward])
    total, moment, squares = np.add.reduceat(terms, [0, *sizes[:-1]], axis=-1).cumsum(axis=-1)
    spread = sizes * (sizes**2 - 1) / 12
    slopes = (total * (sizes - 1) / 2 - moment) / spread

    # A slope counts by how far it stands out from the noise, or from whatever else moves.
    explained = slopes**2 * spread
    misfit = np.maximum((squares - total**2 / sizes - explained) / sizes, 1)
    gains = np.maximum(1 - SLOPE_THRESHOLD * misfit / (explained + 1e-30), 0)

    margins = AGREEMENT / np.sqrt(spread)
    lowest = np.maximum.accumulate(slopes - margins, axis=-1)
    agree = lowest <= np.minimum.accumulate(slopes + margins, axis=-1)
    if lengths is not None:
        agree &= sizes <= lengths
    best = np.maximum(agree.sum(axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(gains * slopes, best, axis=-1), sizes[best]
