"""A window's measurements as points along its axis, and the way back to the window's indices."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, group_sums
from blockshrink.bases.clock import Clock, has_equal_steps, read_clock
from blockshrink.bases.variance import Variance
from blockshrink.blending.methods import Blended
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.rules.james_stein import Estimate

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


def points_of(window: ScaledWindow) -> Points:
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


def back_to_window(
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
