"""Wavelet filters, applied as banded matrix products (several times faster than convolution)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from blockshrink.arrays import Floats, periodic, round_up, sliding_windows
from blockshrink.bases.taps import filter_taps
from blockshrink.bases.variance import FREQUENCIES, Variance

OUTPUTS_PER_ROW = 32
"""Outputs that one row of the matrix product gives. More would multiply too many zeros."""
WIDE_SPACING = 8
"""From this spacing of the taps on, the interleaved phases of a signal are filtered apart."""
OUTPUTS_PER_PHASE = 16
RESOLVED_LEVELS = 11
"""Levels whose noise is read off the spectrum. Deeper ones lie below its resolution."""


@dataclass(frozen=True)
class Filter:
    """A circular filter along the last axis, which may also drop or insert samples.

    y[i] is the sum over k of taps[k] * x[(i * down + (k - centre) * spacing) / up], leaving out the
    terms whose index is not a whole number.
    """

    taps: tuple[float, ...]
    centre: int
    spacing: int = 1
    down: int = 1
    up: int = 1

    def __call__(self, signal: Floats) -> Floats:
        if self.spacing >= WIDE_SPACING * self.down * self.up:
            return self._by_phase(signal)
        matrix, first = self._banded(OUTPUTS_PER_ROW, signal.dtype)
        count = signal.shape[-1] * self.up // self.down
        rows, advance = -(-count // OUTPUTS_PER_ROW), OUTPUTS_PER_ROW * self.down // self.up
        source = periodic(signal, first, first + (rows - 1) * advance + len(matrix), axis=-1)
        inputs = sliding_windows(source, len(matrix), advance).copy()
        outputs: Floats = inputs.reshape(-1, len(matrix)) @ matrix
        return outputs.reshape(*signal.shape[:-1], -1)[..., :count]

    def transposed(self, scale: float = 1.0) -> Self:
        """The adjoint filter, times `scale`."""
        taps = tuple(scale * tap for tap in reversed(self.taps))
        centre = len(taps) - 1 - self.centre
        return replace(self, taps=taps, centre=centre, down=self.up, up=self.down)

    @cached_property
    def squared(self) -> Self:
        """The filter that carries the variances of independent samples as this one does values."""
        return replace(self, taps=tuple(tap * tap for tap in self.taps))

    def _by_phase(self, signal: Floats) -> Floats:
        """Filter with widely spaced taps, whose banded matrix would hold little but zeros.

        Laid out in rows as long as the spacing, each column of the signal meets adjacent taps.
        """
        signal, phases = signal[..., :: self.down], self.spacing // (self.down * self.up)
        matrix, first = self._unspaced._banded(OUTPUTS_PER_PHASE, signal.dtype)
        *rows, count = signal.shape
        start, size, advance = first * phases, len(matrix) * phases, OUTPUTS_PER_PHASE * phases
        source = periodic(signal, start, start + round_up(count, advance) - advance + size, axis=-1)
        inputs = sliding_windows(source, size, advance).reshape(*rows, -1, len(matrix), phases)
        outputs: Floats = (matrix.T @ inputs).reshape(*rows, -1)[..., :count]
        if self.up == 1:
            return outputs
        spread = np.zeros((*rows, count * self.up), signal.dtype)
        spread[..., :: self.up] = outputs
        return spread

    @cached_property
    def _unspaced(self) -> "Filter":
        return Filter(self.taps, self.centre)

    @cached_property
    def _banded(self) -> Callable[[int, np.dtype[np.floating]], tuple[Floats, int]]:
        """`_banded_matrix` for this filter, remembered without hashing the taps on each call."""
        return cache(partial(_banded_matrix, self))


def _banded_matrix(applied: Filter, count: int, dtype: np.dtype[np.floating]) -> tuple[Floats, int]:
    """The matrix, shaped (inputs, count), that gives `count` consecutive outputs of a filter.

    Also returns the offset of the first input that it reads.
    """
    lags = (np.arange(len(applied.taps)) - applied.centre) * applied.spacing
    reach = np.arange(count)[:, None] * applied.down + lags
    output, tap = np.nonzero(reach % applied.up == 0)
    inputs = reach[output, tap] // applied.up
    first = min(int(inputs.min()), 0)
    matrix = np.zeros((inputs.max() - first + 1, count), dtype)
    matrix[inputs - first, output] = np.array(applied.taps)[tap]
    return matrix, first


Cascade = list[tuple[Filter, Filter]]
"""The low-pass and the high-pass filter of each level of a wavelet transform, finest first."""


@cache
def filter_pair(wavelet: str) -> tuple[Filter, Filter]:
    """The low-pass and high-pass filter, each centred on its energy so that nothing drifts."""
    low, high = (
        Filter(taps, centre=round(float(np.square(taps) @ np.arange(len(taps)))))
        for taps in filter_taps(wavelet)
    )
    return low, high


def decompose(signal: Floats, cascade: Cascade) -> list[Floats]:
    """The details of each level from fine to coarse, and then the coarse remainder."""
    parts = []
    for low, high in cascade:
        parts.append(high(signal))
        signal = low(signal)
    return [*parts, signal]


def recompose(parts: list[Floats], inverse: Cascade) -> Floats:
    """Undo `decompose`, given the filters that invert each of its levels."""
    *details, signal = parts
    for detail, (low, high) in zip(reversed(details), reversed(inverse), strict=True):
        signal = low(signal)
        signal += high(detail)
    return signal


def level_variances(
    wavelet: str, cascade: Cascade, variance: Variance, dtype: np.dtype[np.floating]
) -> list[Floats | float]:
    """Noise variance of each part that `decompose` returns. Each broadcasts against its part."""
    variances: list[Floats | float] = [1.0] * (len(cascade) + 1)
    if variance.spectrum is not None:
        powers = octave_powers(wavelet, variance.spectrum).astype(dtype)
        levels = [min(level, RESOLVED_LEVELS - 1) for level in range(len(cascade))]
        variances = [*(powers[..., level, 1:] for level in levels), powers[..., levels[-1], :1]]
    if variance.profile is None:
        return variances
    profiles = decompose(variance.profile, [(low.squared, high.squared) for low, high in cascade])
    return [power * profile for power, profile in zip(variances, profiles, strict=True)]


def octave_powers(wavelet: str, spectrum: Floats) -> Floats:
    """Variance of the coefficients of noise with that spectrum: (..., level, low or high pass)."""
    powers: Floats = spectrum @ _responses(wavelet).reshape(-1, len(FREQUENCIES)).T
    return powers.reshape(*spectrum.shape[:-1], RESOLVED_LEVELS, 2)


@cache
def correlation(wavelet: str, level: int) -> Floats:
    """Correlation under white noise of a level's undecimated details, by lag."""
    lags = np.fft.irfft(_responses(wavelet)[level, 1])
    return np.asarray(lags / lags[0])


@cache
def _responses(wavelet: str) -> Floats:
    """Power response at `FREQUENCIES`, scaled to sum to 1, indexed [level, low or high pass]."""
    size, bins = 2 * (len(FREQUENCIES) - 1), np.arange(len(FREQUENCIES))
    pair = np.abs(np.fft.fft([each.taps for each in filter_pair(wavelet)], size)) ** 2
    responses = np.empty((RESOLVED_LEVELS, 2, len(bins)))
    for level in range(RESOLVED_LEVELS):
        # Each level's filters are twice as wide, so their response repeats twice as often.
        responses[level] = pair.take((bins << level) & (size - 1), axis=1)
        if level:
            responses[level] *= responses[level - 1, 0]
    responses /= responses.sum(axis=2, keepdims=True)
    return responses
