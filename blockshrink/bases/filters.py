"""Wavelet filters, applied as banded matrix products (several times faster than convolution)."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pywt
from numpy.typing import DTypeLike

from blockshrink.arrays import Floats, periodic
from blockshrink.bases.variance import FREQUENCIES, Variance

# PyWavelets also calls `dmey` orthogonal, but it is so only to three digits.
WAVELETS = tuple(name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family))
OUTPUTS_PER_ROW = 32
RESOLVED_LEVELS = 11  # deeper levels fall between the first two of `FREQUENCIES`


@dataclass(frozen=True)
class Filter:
    """y[i] = sum of taps[k] * x[(i * down + (k - centre) * spacing) / up], around a circle."""

    taps: tuple[float, ...]
    centre: int
    spacing: int = 1
    down: int = 1
    up: int = 1

    def __call__(self, signal: Floats) -> Floats:
        matrix, first = _banded(self, signal.dtype)
        count = len(signal) * self.up // self.down
        rows, advance = -(-count // OUTPUTS_PER_ROW), OUTPUTS_PER_ROW * self.down // self.up
        stop = first + (rows - 1) * advance + len(matrix)
        source = periodic(signal, first, stop)
        strides = (advance * source.itemsize, source.itemsize)
        windows = np.ndarray((rows, len(matrix)), source.dtype, source, strides=strides)
        return np.ravel(windows.copy() @ matrix)[:count]

    def transposed(self, scale: float = 1.0) -> Self:
        taps = tuple(scale * tap for tap in reversed(self.taps))
        centre = len(taps) - 1 - self.centre
        return replace(self, taps=taps, centre=centre, down=self.up, up=self.down)

    def squared(self) -> Self:
        """The filter that carries independent variances as this one carries values."""
        return replace(self, taps=tuple(tap * tap for tap in self.taps))


@cache
def _banded(bank: Filter, dtype: DTypeLike) -> tuple[Floats, int]:
    """The matrix that gives one row of outputs, and the offset of the first input it reads."""
    outputs = np.arange(OUTPUTS_PER_ROW)[:, None]
    reach = outputs * bank.down + (np.arange(len(bank.taps)) - bank.centre) * bank.spacing
    column, tap = np.nonzero(reach % bank.up == 0)
    inputs = reach[column, tap] // bank.up
    first = min(int(inputs.min()), 0)
    matrix = np.zeros((inputs.max() - first + 1, OUTPUTS_PER_ROW), dtype)
    matrix[inputs - first, column] = np.array(bank.taps)[tap]
    return matrix, first


@cache
def filter_pair(wavelet: str) -> tuple[Filter, Filter]:
    """The low-pass and high-pass filter, each centred on its energy so that nothing drifts."""
    bank = pywt.Wavelet(wavelet)
    low, high = (
        Filter(tuple(taps), round(float(np.square(taps) @ np.arange(len(taps)))))
        for taps in (bank.rec_lo, bank.rec_hi)
    )
    return low, high


@cache
def _responses(wavelet: str) -> Floats:
    """Power response at `FREQUENCIES`, scaled to sum to 1, indexed [level, low or high]."""
    size = 2 * (len(FREQUENCIES) - 1)
    pair = np.abs(np.fft.fft([bank.taps for bank in filter_pair(wavelet)], size)) ** 2
    levels, passed = np.empty((RESOLVED_LEVELS, 2, len(FREQUENCIES))), np.ones(len(FREQUENCIES))
    for level, both in enumerate(levels):
        both[:] = passed * pair.take((np.arange(len(FREQUENCIES)) << level) & (size - 1), axis=1)
        passed = both[0]
    levels /= levels.sum(axis=2, keepdims=True)
    return levels


@cache
def correlation(wavelet: str, level: int) -> Floats:
    """Correlation under white noise of a level's undecimated details, by lag."""
    lags = np.fft.irfft(_responses(wavelet)[level, 1])
    return np.asarray(lags / lags[0])


def octave_powers(wavelet: str, spectrum: Floats) -> Floats:
    """Variance of the coefficients of noise with that spectrum, indexed [level, low or high]."""
    return np.asarray(_responses(wavelet) @ spectrum)


def level_variances(
    wavelet: str, cascade: list[tuple[Filter, Filter]], variance: Variance
) -> list[Floats | float]:
    """Noise variance of the details of each stage of `cascade`, then of the coarse remainder."""
    powers = np.ones((RESOLVED_LEVELS, 2))
    if variance.spectrum is not None:
        powers = octave_powers(wavelet, variance.spectrum)
    stages = np.minimum(np.arange(len(cascade)), RESOLVED_LEVELS - 1)
    scales: list[float] = [*powers[stages, 1].tolist(), float(powers[stages[-1], 0])]
    if variance.profile is None:
        return list(scales)
    squared = [(low.squared(), high.squared()) for low, high in cascade]
    profiles = decompose(variance.profile, squared)
    return [scale * profile for scale, profile in zip(scales, profiles, strict=True)]


def decompose(signal: Floats, cascade: list[tuple[Filter, Filter]]) -> list[Floats]:
    """Details from fine to coarse, then the coarse remainder."""
    parts = []
    for low, high in cascade:
        parts.append(high(signal))
        signal = low(signal)
    return [*parts, signal]


def recompose(parts: list[Floats], cascade: list[tuple[Filter, Filter]]) -> Floats:
    """Undo `decompose`, given the inverse of each of its stages."""
    *details, signal = parts
    for detail, (low, high) in zip(reversed(details), reversed(cascade), strict=True):
        signal = low(signal)
        signal += high(detail)
    return signal
