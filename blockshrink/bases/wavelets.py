"""Wavelet transforms, orthonormal and shift-invariant, and the filters behind them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import Self

import numpy as np

from blockshrink.arrays import (
    CELL,
    Floats,
    cell_count,
    moving_mean,
    periodic,
    round_up,
    sliding_windows,
    to_cells,
)
from blockshrink.bases.expansion import (
    FREQUENCIES,
    Band,
    Expansion,
    OrthonormalCoefficients,
    PaddedSignal,
    Variance,
    block_weights,
)

COARSE = 16
"""The transform stops with about this many coarse coefficients, as in Cai, Low and Zhao's study."""


def depth(length: int, coarse: int = COARSE) -> int:
    """How many times `length` can be halved while at least `coarse` coefficients remain."""
    return max((length // coarse).bit_length() - 1, 1)


def wavelet_coefficients(wavelet: str, padded: PaddedSignal) -> OrthonormalCoefficients:
    """The transform of the signal and its bridge, whose total length must divide by 2 ** depth."""
    cascade, inverse = _decimated_cascades(wavelet, depth(padded.length))
    parts = _decompose(padded.samples, cascade)[::-1]
    levels = list(accumulate(part.shape[-1] for part in parts))

    variance: Floats | float = 1.0
    if padded.variance.spectrum is not None or padded.variance.profile is not None:
        by_level = _level_variances(wavelet, cascade, padded.variance, padded.samples.dtype)[::-1]
        spread = map(np.broadcast_to, by_level, (part.shape for part in parts))
        variance = np.concatenate(list(spread), axis=-1, dtype=padded.samples.dtype)

    def synthesise(coefficients: Floats) -> Floats:
        fine_to_coarse = np.split(coefficients, levels[:-1], axis=-1)[::-1]
        return _recompose(fine_to_coarse, inverse)[..., : padded.length]

    return OrthonormalCoefficients(np.concatenate(parts, axis=-1), variance, levels, synthesise)


@cache
def _decimated_cascades(wavelet: str, levels: int) -> tuple[Cascade, Cascade]:
    """The analysis filters of each level, and the filters that invert them."""
    centre = len(filter_pair(wavelet)[0].taps) // 2 - 1  # PyWavelets' alignment
    low, high = (replace(each, centre=centre, down=2) for each in filter_pair(wavelet))
    return [(low, high)] * levels, [(low.transposed(), high.transposed())] * levels


# --------------------------------------------------------------------------------------------------
# Shift-invariant wavelet transforms: the undecimated, or "à trous", algorithm.
#
# Shrinking in one is the same as cycle spinning (Coifman and Donoho 1995): averaging the estimates
# from the shifts of an orthonormal basis.


SHIFTS = 16
"""Shifts kept per level. Coarser levels are decimated down to this, which keeps the cost linear."""
FULL_LEVELS = SHIFTS.bit_length() - 1
"""Levels that keep all of their shifts. The deeper ones all look alike in their own spacing."""
MAX_LEVELS = 12
LOOP_MULTIPLE = 2**MAX_LEVELS // SHIFTS
"""The padded length must be a multiple of this, for the deepest level to be decimated evenly."""


def wavelet_expansion(wavelet: str, block: int, levels: int, padded: PaddedSignal) -> Expansion:
    """One band of details for each of `levels` levels. The coarse remainder is never shrunk.

    `block` is the width of a rule's block, in independent coefficients of a level: each takes as
    many entries of the band as the level has shifts. A block of 0 is a single entry.
    """
    cascade, inverse = _undecimated_cascades(wavelet, min(levels, MAX_LEVELS))
    *details, coarse = _decompose(padded.samples, cascade)
    *variances, coarse_variance = _level_variances(wavelet, cascade, padded.variance, coarse.dtype)
    bands = []
    for level, (detail, variance) in enumerate(zip(details, variances, strict=True)):
        width = max(block * _shifts(level), 1)
        leverage = _leverage(wavelet, min(level, FULL_LEVELS - 1), width)
        bands.append(Band(detail, variance, block=(width,), leverage=leverage))

    def synthesise(parts: list[Floats]) -> Floats:
        return _recompose([*parts, np.zeros_like(coarse)], inverse)[..., : padded.length]

    def locate(amounts: list[Floats]) -> Floats:
        total = padded.samples.shape[-1]
        cells = np.zeros((*coarse.shape[:-1], total // CELL), coarse.dtype)
        # All the noise in the coarse remainder gets through.
        for level, amount in enumerate([*amounts[:-1], amounts[-1] + coarse_variance]):
            step = total // amount.shape[-1]
            if step > 1:  # a coarse wavelet carries its noise into the cells around it
                amount = moving_mean(amount, SHIFTS, wrap=True, axis=-1)
            cells += to_cells(amount, step) / _shifts(level)
        return cells[..., : cell_count(padded.length)]

    return Expansion(bands, synthesise, locate)


def _shifts(level: int) -> int:
    """How many shifts of the orthonormal basis a level holds; the finest level is 0."""
    return min(2 << level, SHIFTS)


def _undecimated_cascades(wavelet: str, levels: int) -> tuple[Cascade, Cascade]:
    """The analysis filters of each level, and the filters that invert them."""
    filters = [_level_filters(wavelet, min(level, FULL_LEVELS)) for level in range(levels)]
    return [forward for forward, _ in filters], [inverse for _, inverse in filters]


@cache
def _level_filters(wavelet: str, level: int) -> tuple[tuple[Filter, Filter], tuple[Filter, Filter]]:
    """One level's pair of analysis filters, and its pair of synthesis filters."""
    down = 2 if level == FULL_LEVELS else 1
    low, high = (replace(each, spacing=1 << level, down=down) for each in filter_pair(wavelet))
    # A level that is not decimated holds its input twice, and the two copies are averaged.
    return (low, high), (low.transposed(down / 2), high.transposed(down / 2))


@cache
def _leverage(wavelet: str, level: int, width: int) -> float:
    """`Band.leverage`: each neighbour counts by its weight and its squared correlation."""
    if width == 1:
        return 2.0
    weights = block_weights(width)
    lags = np.abs(np.arange(len(weights)) - len(weights) // 2)
    correlations = correlation(wavelet, level)
    near = lags < len(correlations) // 2
    return 2 * float(weights[near] @ correlations[lags[near]] ** 2)


# --------------------------------------------------------------------------------------------------
# Wavelet filters, applied as banded matrix products (several times faster than convolution).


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
    def _unspaced(self) -> Filter:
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


def _decompose(signal: Floats, cascade: Cascade) -> list[Floats]:
    """The details of each level from fine to coarse, and then the coarse remainder."""
    parts = []
    for low, high in cascade:
        parts.append(high(signal))
        signal = low(signal)
    return [*parts, signal]


def _recompose(parts: list[Floats], inverse: Cascade) -> Floats:
    """Undo `_decompose`, given the filters that invert each of its levels."""
    *details, signal = parts
    for detail, (low, high) in zip(reversed(details), reversed(inverse), strict=True):
        signal = low(signal)
        signal += high(detail)
    return signal


def _level_variances(
    wavelet: str, cascade: Cascade, variance: Variance, dtype: np.dtype[np.floating]
) -> list[Floats | float]:
    """Noise variance of each part that `_decompose` returns. Each broadcasts against its part."""
    variances: list[Floats | float] = [1.0] * (len(cascade) + 1)
    if variance.spectrum is not None:
        powers = _octave_powers(wavelet, variance.spectrum).astype(dtype)
        levels = [min(level, RESOLVED_LEVELS - 1) for level in range(len(cascade))]
        variances = [*(powers[..., level, 1:] for level in levels), powers[..., levels[-1], :1]]
    if variance.profile is None:
        return variances
    profiles = _decompose(variance.profile, [(low.squared, high.squared) for low, high in cascade])
    return [power * profile for power, profile in zip(variances, profiles, strict=True)]


def _octave_powers(wavelet: str, spectrum: Floats) -> Floats:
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


# --------------------------------------------------------------------------------------------------
# The orthogonal wavelets, by their names in PyWavelets, and the taps of their filters.


# PyWavelets also calls `dmey` orthogonal, but it is so only to three digits.
_ORDERS = {"db": range(1, 39), "sym": range(2, 21), "coif": range(1, 18)}
WAVELETS = ("haar", *(f"{family}{order}" for family in _ORDERS for order in _ORDERS[family]))

COMMON_LOW_PASS = {
    "haar": (0.7071067811865476, 0.7071067811865476),
    "db2": (
        0.48296291314453416, 0.8365163037378079, 0.2241438680420134, -0.12940952255126037,
    ),
    "coif1": (
        -0.07273261951252645, 0.3378976624574818, 0.8525720202116004, 0.3848648468648578,
        -0.07273261951252645, -0.015655728135791993,
    ),
    "sym4": (
        0.0322231006040427, -0.012603967262037833, -0.09921954357684722, 0.29785779560527736,
        0.8037387518059161, 0.49761866763201545, -0.02963552764599851, -0.07576571478927333,
    ),
    "sym8": (
        0.0018899503327594609, -0.0003029205147213668, -0.01495225833704823, 0.003808752013890615,
        0.049137179673607506, -0.027219029917056003, -0.05194583810770904, 0.3644418948353314,
        0.7771857517005235, 0.4813596512583722, -0.061273359067658524, -0.1432942383508097,
        0.007607487324917605, 0.03169508781149298, -0.0005421323317911481, -0.0033824159510061256,
    ),
}  # fmt: skip
"""The wavelets of the default method (Daubechies 1992). Listing them spares it a slow import."""


def filter_taps(wavelet: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The taps of the low-pass filter, and of its quadrature mirror, the high-pass filter."""
    low = COMMON_LOW_PASS.get(wavelet)
    if low is None:
        import pywt

        low = tuple(pywt.Wavelet(wavelet).rec_lo)
    return low, tuple((-1) ** k * tap for k, tap in enumerate(reversed(low)))
