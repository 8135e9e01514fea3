"""Estimate windows whose samples may be missing, unevenly spaced, repeated or unequally certain.

The samples that are present become points. If those are even after all, as when a sensor fills
every fifth row, the method runs on them directly. If they are even but for a few holes, the
holes are filled. Anything else is left to `scattered`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, group_sums, moving_mean
from blockshrink.bases.clock import (
    Clock,
    grid_slots,
    has_equal_steps,
    read_clock,
    shortened,
    typical_step,
)
from blockshrink.bases.expansion import PaddedSignal, Variance
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.filling import Gapped, fill_holes
from blockshrink.blending.methods import DEFAULT, FRAMES, SOUND, Blended, Method
from blockshrink.estimator.windows import ScaledWindow
from blockshrink.noise.model import SHORTEST
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.uneven import find_sinusoids, sample_variances, smooth_adaptively

UNEQUAL = 0.1
"""Weights pay once the logarithms of neighbours' variances differ by this much, in mean square."""
LOOKED_AT = 1024
"""Pairs of neighbours that are enough to tell."""


def estimate_windows(
    windows: Sequence[ScaledWindow], method: Method, *, inner: bool, threads: int | None
) -> list[Blended]:
    """An estimate for each window, whatever its sampling. Like windows are worked on at once.

    The estimate is `window.signal - removed` at every index, missing ones too.
    """
    points = {k: _points_of(window) for k, window in enumerate(windows) if not is_plain(window)}
    even = {k: (each.signal, each.variance) for k, each in enumerate(windows) if k not in points}
    gapped, scattered, results = {}, {}, {}
    for k, each in points.items():
        if len(each.values) < SHORTEST:
            # A few distinct times, each measured often: their means are all that can be said.
            unchanged = replace(method, candidates=(UNCHANGED,))
            (results[k],) = unchanged.estimate([(each.values, each.variance)])
        elif (slots := _slots(each, room=len(windows[k].signal))) is None:
            scattered[k] = each
        else:
            gapped[k] = Gapped(each.values, each.variance, slots)

    even.update(zip(gapped, fill_holes([*gapped.values()]), strict=True))
    estimates = method.estimate([*even.values()], inner=inner, threads=threads)
    if scattered:
        estimates += _estimate_scattered(
            [*scattered.values()], method, inner=inner, threads=threads
        )
    results.update(zip([*even, *scattered], estimates, strict=True))
    for k, each in points.items():
        signal, places = each.values, np.arange(len(each.values))
        if k in gapped:
            signal, places = even[k][0], gapped[k].slots
        results[k] = _back_to_window(results[k], signal, places, each, windows[k])
    return [results[k] for k in range(len(windows))]


def is_plain(window: ScaledWindow) -> bool:
    """Whether the method can take the window as it is, as it can most."""
    if window.present is not None or _is_unequally_certain(window.variance):
        return False
    return window.times is None or has_equal_steps(window.times)


def _is_unequally_certain(variance: Variance) -> bool:
    """Whether the noise's level changes from sample to sample, and not only gradually."""
    if (profile := variance.profile) is None:
        return False
    stride = (len(profile) // LOOKED_AT) | 1
    return bool(np.mean(np.log(profile[1::stride] / profile[:-1:stride]) ** 2) > UNEQUAL)


def _slots(points: Points, *, room: int) -> Integers | None:
    """Each point's index on an even grid; None if the points must be treated as scattered.

    Long holes are shortened if the grid would outgrow both `room` and twice the points.
    """
    if _is_unequally_certain(points.variance):
        return None
    if points.clock.is_even:
        return np.arange(len(points.values))
    if (slots := grid_slots(points.clock.positions)) is None:
        return None
    steps = shortened(np.diff(slots), max(room, 2 * len(slots))).astype(int)
    return np.concatenate(([0], np.cumsum(steps)))


# --------------------------------------------------------------------------------------------------
# A window's measurements as points along its axis, and the way back to the window's indices.


STRAY = 5.0
"""A repeat this many noise deviations from the mean of all is not averaged with them."""


class Points(NamedTuple):
    """The samples that are present, with repeated measurements averaged.

    Attributes
    ----------
    clock
        The points' positions, shape (points,).
    values, variance
        As in a `ScaledWindow`, but for the points.
    indices
        The window's indices of the samples that are present, shape (samples,).
    owners
        The point that each of those samples went into, shape (samples,).
    """

    clock: Clock
    values: Floats
    variance: Variance
    indices: Integers
    owners: Integers


def clock_of(times: Floats | None, values: Floats, indices: Integers) -> Clock:
    """The clock of the samples at `indices` of a window. With no `times`, a step is 1."""
    if times is not None and not has_equal_steps(times):
        return read_clock(times[indices], values[indices])
    step = 1.0
    if times is not None and times[-1] != times[0]:
        step = abs(times[-1] - times[0]) / (len(times) - 1)
    return Clock(step * (indices - indices[0]), is_even=has_equal_steps(indices))


def _points_of(window: ScaledWindow) -> Points:
    indices = np.arange(len(window.signal))
    if window.present is not None:
        indices = indices[window.present]
    clock = clock_of(window.times, window.signal, indices)
    values, (spectrum, profile) = window.signal[indices], window.variance
    if profile is not None:
        profile = profile[indices]
    is_new = np.diff(clock.positions, prepend=-1) > 0
    if is_new.all():
        return Points(clock, values, Variance(spectrum, profile), indices, np.arange(len(indices)))

    weights = np.ones(len(values)) if profile is None else 1 / profile

    def averaged(owners: Integers) -> Floats:
        return np.asarray(np.bincount(owners, weights * values) / np.bincount(owners, weights))

    owners = np.cumsum(is_new) - 1
    strays = weights * (values - averaged(owners)[owners]) ** 2 > STRAY**2
    is_new |= strays | np.roll(strays, 1)
    owners = np.cumsum(is_new) - 1
    positions = clock.positions[is_new]
    return Points(
        clock=Clock(positions, is_even=has_equal_steps(positions)),
        values=averaged(owners).astype(values.dtype),
        variance=Variance(spectrum, 1 / np.bincount(owners, weights)),
        indices=indices,
        owners=owners,
    )


def per_sample(per_cell: Floats, profile: Floats) -> Floats:
    """Share each cell's amount among its samples, in proportion to their `profile`."""
    return np.asarray((per_cell / group_sums(profile)).repeat(CELL)[: len(profile)] * profile)


def _back_to_window(
    blended: Blended, signal: Floats, places: Integers, points: Points, window: ScaledWindow
) -> Blended:
    """Turn the estimate of a `signal`, which held the points at `places`, into the window's.

    A missing sample gets the straight line between the estimates on either side of it.
    """
    n, indices, sources = len(window.signal), points.indices, places[points.owners]
    if len(signal) == n and np.array_equal(sources, np.arange(n)):
        return blended
    # Each index of the window, and each of its cells, takes the result at the nearest point.
    nearest = sources[np.searchsorted(indices, np.arange(n)).clip(max=len(indices) - 1)]
    cells = nearest[np.minimum(np.arange(0, n, CELL) + CELL // 2, n - 1)] // CELL
    sizes = group_sums(np.ones(len(signal), signal.dtype))
    # A repeated measurement also loses its distance from the mean of its repeats.
    offsets = window.signal - signal[nearest]
    source_cells, own_cells = sources // CELL, indices // CELL

    def moved(estimate: Estimate) -> Estimate:
        amounts = (estimate.weighted_divergence / sizes)[source_cells]
        return estimate._replace(
            removed=(estimate.removed[nearest] + offsets).astype(offsets.dtype),
            weighted_divergence=np.bincount(own_cells, amounts, len(cells)).astype(offsets.dtype),
        )

    estimate = moved(blended.estimate)
    if window.present is not None:
        missing = np.flatnonzero(~window.present)
        known = (window.signal - estimate.removed)[indices]
        estimate.removed[missing] = window.signal[missing] - np.interp(missing, indices, known)
    return Blended(
        estimate=estimate,
        shares={label: share[cells] for label, share in blended.shares.items()},
        candidates=[moved(each) for each in blended.candidates],
        weights=blended.weights.take(cells, axis=1, mode="clip"),
    )


# --------------------------------------------------------------------------------------------------
# Estimate points that are unevenly spaced, or unequally certain, in up to three ways at once.
#
# In their order
#     The points are taken as evenly spaced. That keeps steps and narrow peaks, but on a slope it
#     mistakes the uneven spacing for signal.
# Smoothed
#     A Whittaker smoother uses each point's position and weight exactly. A method that the user
#     named does not get this rival.
# On a grid
#     Unevenly spaced points are moved to an even grid, on which tones and repeats show.
#
# The three are blended by their local risk, like the candidates of an even signal.


IN_ORDER_ONLY = {"haar", "db2", "sym4", "jumps"}
"""These candidates follow steps and narrow peaks, which the grid blurs."""
BOTH_WAYS = {"stft 32", "stft 256", UNCHANGED.basis}
"""These also run in order, for tones among nearly even points. All others run on the grid only."""


class PointEstimate(NamedTuple):
    """What was removed from each point, and the covariance of the rest with the point's noise.

    Both have shape (points,). `shares` gives each label's weight within it, per cell or as
    one number.
    """

    removed: Floats
    divergences: Floats
    shares: dict[str, Floats]


class Smoothed(NamedTuple):
    """The smoother's result, the grid that was built from it, and the sinusoids' divergences.

    Sinusoids are part of the smoother's estimate, and are left off the grid.
    """

    estimate: PointEstimate
    grid: Regridded | None
    of_sinusoids: Floats


def _estimate_scattered(
    signals: Sequence[Points], method: Method, *, inner: bool, threads: int | None
) -> list[Blended]:
    """The estimate at the points of each signal. Like signals are worked on at once."""
    automatic = is_automatic(method)
    for_order, for_grid = _divided(method) if automatic else (method, method)
    smoothed = [_smoothed(points, seek_sinusoids=automatic) for points in signals]
    grids = [(each.grid.signal, each.grid.variance) for each in smoothed if each.grid]
    even = [(each.values, each.variance) for each in signals if each.clock.is_even]
    uneven = [(each.values, each.variance) for each in signals if not each.clock.is_even]
    of_even = iter(method.estimate(even, inner=inner, threads=threads))
    of_uneven = iter(for_order.estimate(uneven, inner=inner, threads=threads))
    of_grids = iter(for_grid.estimate(grids, threads=threads))

    results = []
    for points, smooth in zip(signals, smoothed, strict=True):
        rivals = [smooth.estimate] if automatic else []
        if smooth.grid:
            on_grid = next(of_grids)
            added, divergences = smooth.grid.corrections(on_grid.estimate)
            shares = {label: share.mean() for label, share in on_grid.shares.items()}
            rivals.append(
                PointEstimate(
                    smooth.estimate.removed - added, divergences + smooth.of_sinusoids, shares
                )
            )
        in_order = next(of_even if points.clock.is_even else of_uneven)
        results.append(_blended(points, in_order, rivals) if rivals else in_order)
    return results


def is_automatic(method: Method) -> bool:
    """Whether the method is the default one, or a selection from it."""
    candidates = set(method.candidates)
    is_stft = candidates <= {*FRAMES, UNCHANGED}
    return method.blended and candidates <= {*DEFAULT, *SOUND} and not is_stft


def _divided(method: Method) -> tuple[Method, Method]:
    """The candidates for uneven points in order, and for their grid. Each runs about once."""
    in_order = [each for each in method.candidates if each.basis in IN_ORDER_ONLY | BOTH_WAYS]
    on_grid = [each for each in method.candidates if each.basis not in IN_ORDER_ONLY]
    # The smoother serves the ends, so they need no first estimate.
    quick = replace(method, ends="mirror") if method.ends == "estimate" else method
    return replace(quick, candidates=tuple(in_order)), replace(quick, candidates=tuple(on_grid))


def _smoothed(points: Points, *, seek_sinusoids: bool) -> Smoothed:
    (positions, is_even), rest = points.clock, points.values.astype(float)
    variances = sample_variances(points.variance, len(rest))
    weights, of_sinusoids = 1 / variances, np.zeros(len(rest))
    if seek_sinusoids and not is_even and (sinusoids := find_sinusoids(positions, rest, weights)):
        rest, of_sinusoids = rest - sinusoids.values, sinusoids.leverages * variances
    (smooth,) = smooth_adaptively(positions, rest, points.variance)
    return Smoothed(
        estimate=PointEstimate(
            rest - smooth.values, smooth.variances + of_sinusoids, {"splines": np.ones(1)}
        ),
        grid=None if is_even else _regrid(points, rest, weights, smooth.values),
        of_sinusoids=of_sinusoids,
    )


def _blended(points: Points, in_order: Blended, rivals: list[PointEstimate]) -> Blended:
    values, dtype = points.values, points.values.dtype
    variances = sample_variances(points.variance, len(values))
    divergences = per_sample(in_order.estimate.weighted_divergence, variances)
    parts = [PointEstimate(in_order.estimate.removed, divergences, in_order.shares), *rivals]

    # Judged in units of each point's own noise, the precise points decide.
    deviations = np.sqrt(variances)
    standardised = [_as_estimate(estimate, dtype, deviations) for estimate in parts]
    padded = PaddedSignal(values, len(values), Variance(points.variance.spectrum))
    mix, weights = blend(standardised, padded)

    estimates = [_as_estimate(estimate, dtype) for estimate in parts]
    divergence = (weights * [each.weighted_divergence for each in estimates]).sum(axis=0)
    shares: dict[str, Floats] = {}
    for estimate, weight in zip(parts, weights, strict=True):
        for label, share in estimate.shares.items():
            shares[label] = shares.get(label, 0) + share * weight
    removed = (mix.removed * deviations).astype(dtype)
    return Blended(
        estimate=Estimate(removed, divergence, in_order.estimate.blocks),
        shares=shares,
        candidates=[*in_order.candidates, *estimates[1:]],
        weights=np.vstack((in_order.weights * weights[0], weights[1:])),
    )


def _as_estimate(estimate: PointEstimate, dtype: np.dtype, unit: Floats | float = 1) -> Estimate:
    divergence = group_sums(estimate.divergences / unit**2)
    return Estimate((estimate.removed / unit).astype(dtype), divergence.astype(dtype))


# --------------------------------------------------------------------------------------------------
# Move scattered points onto an even grid, where oscillations and repeats can be recognised.
#
# A smooth first fit is carried to the grid, and what it leaves of each point is added to the
# nearest node, weighted against the points around it. To first order that keeps the signal, and it
# gives the noise of a weighted mean, which plain interpolation does not.


WIDEST_STEP = 4
"""The grid's step is the points' mean step, but at most this many times their median step."""
NEARBY = 7
"""Nodes to either side over which the points' weight is averaged."""
THINNEST = 0.2
"""That average is at least this share of the points' typical weight, even in a gap."""
CLOSEST = 1e-3
"""Nodes. The slope between points that are closer than this would be rounding error."""


class Regridded(NamedTuple):
    """An evenly sampled stand-in for some points.

    Attributes
    ----------
    signal, variance
        The stand-in and its noise, shape (nodes,).
    first_fit
        The smooth fit at the nodes.
    places
        Where each point lies, in nodes; shape (points,).
    """

    signal: Floats
    variance: Variance
    first_fit: Floats
    places: Floats

    def corrections(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """What an estimate of `signal` adds to the first fit at each point, and its divergence."""
        assert self.variance.profile is not None
        nodes = np.arange(len(self.signal))
        added = self.signal - estimate.removed - self.first_fit
        divergences = per_sample(estimate.weighted_divergence, self.variance.profile)
        return np.interp(self.places, nodes, added), np.interp(self.places, nodes, divergences)


def _regrid(points: Points, values: Floats, weights: Floats, smooth: Floats) -> Regridded:
    """The grid for `values` at the points, given their `weights` and the `smooth` fit to them.

    Long gaps are shortened, so that there are at most one and a half nodes per point.
    """
    steps = np.diff(points.clock.positions)
    step = min(steps.mean(), WIDEST_STEP * typical_step(steps))
    places = np.concatenate(([0], np.cumsum(shortened(steps / step, 1.5 * len(steps)))))
    nearest = np.rint(places).astype(int)
    first_fit = _hermite(places, smooth, nearest[-1] + 1)

    nearby = moving_mean(moving_mean(np.bincount(nearest, weights), NEARBY), NEARBY)
    nearby = np.maximum(nearby, THINNEST * np.interp(np.arange(len(nearby)), places, weights))
    signal = first_fit + np.bincount(nearest, weights * (values - smooth)) / nearby
    variance = Variance(points.variance.spectrum, 1 / nearby)
    return Regridded(signal.astype(points.values.dtype), variance, first_fit, places)


def _hermite(places: Floats, values: Floats, count: int) -> Floats:
    """Cubic interpolation to the first `count` nodes, from smooth `values` at `places`."""
    widths, rises = np.diff(places), np.diff(values)
    # The slope at a point is that of the parabola through it and its two neighbours.
    apart = np.maximum(widths, CLOSEST)
    slopes = np.convolve(rises / apart**2, [1, 1]) / np.convolve(1 / apart, [1, 1])
    position = np.interp(np.arange(count), places, np.arange(len(places)))
    left = np.minimum(position.astype(int), len(places) - 2)
    along, width, rise = position - left, widths[left], rises[left]
    bulge = (1 - along) * (slopes[left] * width - rise) - along * (slopes[left + 1] * width - rise)
    return np.asarray(values[left] + along * (rise + (1 - along) * bulge))
