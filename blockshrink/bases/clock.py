"""When samples were taken, judging by their time stamps and by their values.

Stamps can mislead. An even clock looks jittery, or repeats, when its stamps are rounded or are made
on arrival. Whether the values follow the stamps or the row numbers tells these cases apart.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean

EVEN = 1e-3
"""Steps that differ by less than this share are the same."""
GRADUAL = 0.01
"""Steps change gradually, as wavelengths do, if their second differences stay under this share."""
STEADYING = 33
"""Steps that are averaged, twice over, to find the clock behind jittery stamps."""
SIGNIFICANT = 3.0
"""Standard errors by which the values must favour one reading of the stamps."""
HARMLESS = 0.01
"""Jitter is ignored if it moves the values by less than this share of the noise's variance."""
AT_RANDOM = 0.2
"""From this `unevenness` on, the stamps are scattered nearly at random."""
FEW_HOLES = 0.2
"""Holes per sample up to which filling them is as accurate as treating the samples as scattered."""
OFF_GRID = 0.02
"""A step this close to the typical step lies on its grid."""


class Clock(NamedTuple):
    """Each sample's distance from the first, in the stamps' units; shape (n,).

    Equal `positions` are repeated measurements. `is_even` tells that the steps between them are
    equal, or change so gradually that the samples can be treated as evenly spaced.
    """

    positions: Floats
    is_even: bool


def has_equal_steps(times: Floats) -> bool:
    """A quick test, which most axes pass."""
    steps = times[1:] - times[:-1]
    if len(steps) < 2:
        return True
    low, high = steps.min(), steps.max()
    return bool(high - low <= EVEN * abs(high))


def read_clock(times: Floats, values: Floats) -> Clock:
    """The clock of samples that are all present. `times` rise or fall, and may repeat."""
    if has_equal_steps(times):
        return Clock(np.linspace(0, abs(times[-1] - times[0]), len(times)), is_even=True)
    steps = np.abs(np.diff(times))
    values = values.astype(float) - values[0]
    values /= np.abs(values).max() or 1  # which keeps fourth powers in range
    if not steps.all():
        if not _move_within_stamps(values, steps):
            return Clock(_accumulated(steps), is_even=False)
        steps = _spread_within_stamps(steps)
    positions = _accumulated(steps)
    if _are_gradual(steps):
        return Clock(positions, is_even=True)
    if len(values) < STEADYING or _lacks_rows(positions):
        return Clock(positions, is_even=False)

    pauses = steps > STEADYING / 2 * steps.mean()
    running = steps[~pauses]
    steady = steps.copy()
    steady[~pauses] = moving_mean(moving_mean(running, STEADYING), STEADYING)
    steady_positions = _accumulated(steady)
    if _follow_stamps(values, positions, steady_positions):
        return Clock(positions, is_even=False)
    return Clock(steady_positions, is_even=not pauses.any())


def pseudo_residuals(
    positions: Floats, values: Floats, order: int, variances: Floats | None = None
) -> Floats:
    """Divided differences of an `order`, scaled so that unit noise gives unit variance.

    They remove any polynomial of a lower degree; order 2 is that of Gasser, Sroka and
    Jennen-Steinmetz. `positions` must rise strictly. The shape is (n - order,).
    """
    count = len(values) - order
    span = positions[order:] - positions[:count]
    total, spread = np.zeros(count), np.zeros(count)
    for own in range(order + 1):
        weight = np.ones(count)
        for other in range(order + 1):
            if other != own:
                weight *= span / (positions[own:][:count] - positions[other:][:count])
        total += weight * values[own:][:count]
        spread += weight * weight * (1 if variances is None else variances[own:][:count])
    return np.asarray(total / np.sqrt(spread))


def first_of_each(steps: Floats) -> Integers:
    """The first sample at each distinct position, given the steps between samples."""
    return np.flatnonzero(np.concatenate(([True], steps > 0)))


def unevenness(positions: Floats) -> float:
    """How far samples lie from midway between their neighbours, in squared steps; 1/3 at random."""
    steps = np.diff(positions)
    return float(np.mean((np.diff(steps) / (steps[1:] + steps[:-1])) ** 2))


def typical_step(steps: Floats) -> float:
    """The median of the steps that are not zero. Among many equal ones, sorting beats selection."""
    moves = steps[steps > 0]
    return float(np.sort(moves)[len(moves) // 2])


def grid_slots(positions: Floats) -> Integers | None:
    """Each position's index on an even grid that has few holes; None if there is no such grid."""
    steps = np.diff(positions)
    if not steps.all():
        return None
    steps = steps / typical_step(steps)
    counts = np.rint(steps)
    holes = counts > 1
    if holes.mean() > FEW_HOLES or np.abs(steps[~holes] - 1).max() > OFF_GRID:
        return None
    return _accumulated(counts.clip(max=2**32)).astype(int)  # no hole need be longer


def shortened(steps: Floats, total: float) -> Floats:
    """The steps, with the longest cut to one length so that they add up to at most `total`."""
    if steps.sum() <= total:
        return steps
    ordered = np.sort(steps)
    limits = (total - np.cumsum(ordered) + ordered) / np.arange(len(steps), 0, -1)
    return np.asarray(np.minimum(steps, limits.max()))


def _accumulated(steps: Floats) -> Floats:
    return np.concatenate(([0.0], np.cumsum(steps)))


def _are_gradual(steps: Floats) -> bool:
    bends = np.abs(np.diff(steps, 2))
    return len(bends) > 0 and bool(np.all(bends < GRADUAL * steps[1:-1]))


def _move_within_stamps(values: Floats, steps: Floats) -> bool:
    """Whether the order of the rows that share a stamp matters, as it does not for repeats.

    It does if they carry on the slope between stamps, or if each resembles the next.
    """
    starts = first_of_each(steps)
    counts = np.diff(starts, append=len(values))
    means = np.add.reduceat(values, starts, dtype=float) / counts
    deviations = values - means.repeat(counts)
    freedom = len(values) - len(starts)
    variance = float(deviations @ deviations) / freedom
    if not variance:
        return False

    centres = starts + (counts - 1) / 2
    drift = np.gradient(means, centres).repeat(counts)
    drift *= np.arange(len(values)) - centres.repeat(counts)
    follows_slope = drift @ deviations > SIGNIFICANT * math.sqrt(variance * (drift @ drift))
    # Von Neumann's ratio is 1 for values in random order.
    ratio = float(np.mean(np.diff(values)[steps == 0] ** 2)) / (2 * variance)
    return bool(follows_slope or abs(ratio - 1) * math.sqrt(freedom) > SIGNIFICANT)


def _spread_within_stamps(steps: Floats) -> Floats:
    """The steps, were the samples of each stamp spread evenly over one tick of the clock."""
    starts = first_of_each(steps)
    counts = np.diff(starts, append=len(steps) + 1)
    ticks, tick = steps[starts[1:] - 1], typical_step(steps)
    within = np.append(np.minimum(ticks, tick), tick) / counts
    if len(counts) > 2:  # the first and last stamps are seldom full
        within[0], within[-1] = within[1], within[-2]
    spread = within.repeat(counts)[:-1]
    spread[starts[1:] - 1] += np.maximum(ticks - tick, 0)
    return np.asarray(spread)


def _follow_stamps(values: Floats, stamped: Floats, steady: Floats) -> bool:
    """Whether to believe the `stamped` positions and not the `steady` ones.

    They are believed unless the values are clearly smoother on the steady clock, or it makes no
    difference.
    """
    by_stamps, by_clock = (pseudo_residuals(each, values, 2) ** 2 for each in (stamped, steady))
    # Values that neither clock resolves show no slopes, yet only random stamps can resolve them.
    if by_clock.mean() > values.var() / 2 and unevenness(stamped) > AT_RANDOM:
        return True
    excess = by_stamps - by_clock
    chance = SIGNIFICANT * math.sqrt(excess @ excess)
    if excess.sum() > chance:
        return False
    # Slopes span enough samples to average out the noise. Faster moves show in `excess`.
    slopes = (values[8:] - values[:-8]) / (steady[8:] - steady[:-8])
    shifts = slopes * (stamped - steady)[4:-4]
    moved = max(np.mean(shifts**2), -(excess.sum() + chance) / len(excess))
    return bool(moved > HARMLESS * by_clock.mean())


def _lacks_rows(stamped: Floats) -> bool:
    """Whether the stamps lie on an even grid, with holes that rounding a clock would not leave.

    Rounding skips one tick at a time, at intervals that differ by at most one row. The values
    cannot settle this: across a hole, a fast oscillation looks rough on the true clock too.
    """
    if (slots := grid_slots(stamped)) is None:
        return False
    steps = np.diff(slots)
    intervals = np.diff(np.flatnonzero(steps > 1))
    return bool(steps.max() > 2 or len(intervals) < 2 or np.ptp(intervals) > 1)
