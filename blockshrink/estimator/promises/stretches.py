"""Limit what an estimate takes from any stretch of a signal.

Noise adds up to little over a stretch, so a larger sum in the residual was signal. This is the
multiresolution criterion of Davies and Kovac (2001), with triangles for stretches. Where the
estimate follows the data, as at a peak, it has taken most of that noise along. What it still
removes there is rather a part of the peak, so the limit is tighter.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, group_sums
from blockshrink.blending.methods import FRAMES, JUMPS, TONES, Blended
from blockshrink.estimator.cells import cell_means
from blockshrink.estimator.promises.events import in_noise_units, restore_events
from blockshrink.estimator.promises.events.evidence import Row
from blockshrink.estimator.scaling import ScaledWindow

HALF_WIDTHS = tuple(2**octave for octave in range(1, 10))
"""Of the triangles, in samples. Single samples are left to `bounds`."""
FURTHEST = 4.5
"""Standard deviations by which a sample, or the sum under a triangle, may move."""
FOLLOWS, FURTHEST_IF_FOLLOWED = 1.1, 1.3
"""Under a triangle on which the estimate spends this many degrees of freedom, it is this many."""
RETURNED_NOISE = 0.3
"""The share of the noise along a triangle that comes back with its excess, as a rule."""
NO_PEAKS = {candidate.basis for candidate in (*FRAMES, TONES, JUMPS)}
"""The freedom that these candidates spend goes into waves and edges, and shrinks no peak."""
NOISE_FLOOR = 1e-4
"""White noise added to a spectrum, lest rounding pass for signal where that has no power."""


def restore_stretches(windows: list[ScaledWindow], estimates: list[Blended]) -> list[Blended]:
    """The estimates, with their events put back and no stretch moved beyond its limit."""
    by_spectrum: dict[int, list[int]] = defaultdict(list)
    for number, window in enumerate(windows):
        by_spectrum[id(window.variance.spectrum)].append(number)
    results: dict[int, Blended] = {}
    for numbers in by_spectrum.values():
        alike, covariance = [windows[n] for n in numbers], None
        if (spectrum := alike[0].variance.spectrum) is not None:
            covariance = np.fft.irfft(spectrum + NOISE_FLOOR)
        row = Row([len(window.signal) for window in alike])
        restored = restore_events(row, alike, [estimates[n] for n in numbers], covariance)
        results.update(zip(numbers, _limited(row, alike, restored, covariance), strict=True))
    return [results[number] for number in range(len(windows))]


def _limited(
    row: Row, windows: list[ScaledWindow], estimates: list[Blended], covariance: Floats | None
) -> Iterator[Blended]:
    """From narrow triangles to wide ones, return what each has lost beyond its limit."""
    pairs = list(zip(windows, estimates, strict=True))
    residual = row.lay([in_noise_units(each.estimate.removed, window) for window, each in pairs])
    freedom = np.cumsum(row.lay([_local_freedom(*pair) for pair in pairs]), dtype=float)
    returned, let_through = np.zeros((2, row.size), np.float32)
    sums = residual
    for half_width in HALF_WIDTHS:
        if (step := half_width // 2) > row.alignment:
            break
        sums, triangle = _widened(sums, spacing=min(step, 2)), _triangle(half_width)
        deviation = _deviation_along(triangle, covariance)
        # The triangles under `sums` have a height of `half_width`.
        sizes = np.abs(sums) * (triangle.max() / half_width / deviation)
        peaks = _peaks(sizes, FURTHEST_IF_FOLLOWED)
        centres, reach = peaks * step, half_width + 2
        spent = freedom.take(centres + reach - 1, mode="clip") - freedom.take(
            centres - reach - 1, mode="clip"
        )
        limits = np.where(spent > FOLLOWS * deviation**2, FURTHEST_IF_FOLLOWED, FURTHEST)
        beyond = (sizes[peaks] > limits) & (row.lengths[row.windows_at(centres)] >= 4 * half_width)
        if not beyond.any():
            continue
        under = (centres[beyond, None] + np.arange(1 - half_width, half_width)).clip(
            0, row.size - 1
        )
        lost, most = (residual[under] - returned[under]) @ triangle, deviation * limits[beyond]
        excess = lost - lost.clip(-most, most)
        np.add.at(returned, under, (excess[:, None] * triangle).astype(np.float32))
        noise = RETURNED_NOISE * (deviation * triangle) ** 2
        np.add.at(let_through, under, np.outer(excess != 0, noise).astype(np.float32))

    for start, (window, blended) in zip(row.starts.tolist(), pairs, strict=True):
        own = slice(start, start + len(window.signal))
        yield _with_returned(blended, window, returned[own], let_through[own])


def _local_freedom(window: ScaledWindow, blended: Blended) -> Floats:
    """The noise that each sample lets through, over its own, but for that in waves and edges."""
    freedom = blended.estimate.weighted_divergence.clip(0) / CELL
    if window.variance.profile is not None:
        freedom = freedom / cell_means(window.variance.profile)
    waves = sum(share for label, share in blended.shares.items() if label in NO_PEAKS)
    return np.asarray((freedom * (1 - waves)).astype(np.float32).repeat(CELL)[: len(window.signal)])


def _with_returned(
    blended: Blended, window: ScaledWindow, returned: Floats, let_through: Floats
) -> Blended:
    """The estimate after some of what it removed is `returned`, in units of each sample's noise."""
    if not let_through.any():
        return blended
    if (profile := window.variance.profile) is not None:
        returned, let_through = returned * np.sqrt(profile), let_through * profile
    removed, divergence = blended.estimate.removed, blended.estimate.weighted_divergence
    estimate = blended.estimate._replace(
        removed=(removed - returned).astype(removed.dtype),
        weighted_divergence=divergence + group_sums(let_through),
    )
    return blended._replace(estimate=estimate)


def _peaks(sizes: Floats, least: float) -> Integers:
    """Where `sizes` exceed `least` and both of their neighbours."""
    inner = sizes[1:-1]
    return 1 + np.flatnonzero((inner > least) & (inner > sizes[:-2]) & (inner >= sizes[2:]))


def _widened(sums: Floats, spacing: int) -> Floats:
    """From sums under triangles that reach `spacing` entries, those under twice as wide ones.

    Only every `spacing`-th is kept.
    """
    coarse = sums[::spacing]
    wider = coarse + coarse
    wider[1:] += coarse[:-1]
    wider[:-1] += coarse[1:]
    return wider


def _deviation_along(atom: Floats, covariance: Floats | None) -> float:
    """The standard deviation of the noise's product with an `atom` of unit length."""
    if covariance is None:
        return 1.0
    lags = np.arange(1 - len(atom), len(atom))
    return math.sqrt(np.correlate(atom, atom, "full") @ covariance[lags])


@cache
def _triangle(half_width: int) -> Floats:
    """Of unit length."""
    triangle = half_width - np.abs(np.arange(1.0 - half_width, half_width))
    return np.asarray(triangle / np.linalg.norm(triangle))
