"""Stand-ins for missing samples, which let the transforms run and add nothing of their own.

The stand-ins start as a local mean. Where that is too rough, they are replaced by the signal's own
estimate, as in the EM algorithm. Their error acts as added noise, so the first rounds assume more
noise than there is, and the last one the true level.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean
from blockshrink.bases.expansion import Variance, between
from blockshrink.blending import candidates as kinds
from blockshrink.blending.methods import Method

QUICK = Method(
    (
        kinds.wavelet("haar", block=0, threshold=9),
        *(kinds.stft(size, frames=3, threshold=4) for size in (64, 512)),
    ),
    blended=True,
    ends="mirror",
)
"""A small blend. Its wavelets keep steps, and its frames carry an oscillation across a hole."""
NEARBY = 7
"""Samples in the local mean."""
HARMLESS = 0.01
"""Stand-ins are good enough if their error adds less than this share to the noise's variance."""
COOLING, MOST_ROUNDS = 3, 8
"""Each round assumes this many times less variance than the last, unless that takes more rounds."""
LONG_HOLE = 32
"""From this length on, each side of a hole is continued like an end of the signal."""


class Gapped(NamedTuple):
    """`values`, in units of their noise, that lie at the rising indices `slots` of an even grid."""

    values: Floats
    variance: Variance
    slots: Integers


def fill_holes(signals: Sequence[Gapped]) -> list[tuple[Floats, Variance]]:
    """Each signal on its whole grid, and its noise there. All are worked on at once."""
    filled = [_with_local_means(signal) for signal in signals]
    schedules = [_deviations_by_round(signal) for signal in signals]
    while due := [number for number, schedule in enumerate(schedules) if schedule]:
        units = [schedules[number].pop(0) for number in due]
        scaled = [(filled[k][0] / unit, filled[k][1]) for k, unit in zip(due, units, strict=True)]
        for number, unit, blended in zip(due, units, QUICK.estimate(scaled), strict=True):
            samples, signal = filled[number][0], signals[number]
            samples -= unit * blended.estimate.removed
            samples[signal.slots] = signal.values
    return filled


def _with_local_means(signal: Gapped) -> tuple[Floats, Variance]:
    values, (spectrum, profile), slots = signal
    grid = np.arange(slots[-1] + 1)
    if len(grid) == len(slots):
        return values, signal.variance
    samples = np.interp(grid, slots, moving_mean(values, NEARBY)).astype(values.dtype)
    samples[slots] = values
    for before in np.flatnonzero(np.diff(slots) > LONG_HOLE):
        start, stop = slots[before] + 1, slots[before + 1]
        samples[start:stop] = between(samples[:start], samples[stop:], stop - start)
    return samples, Variance(spectrum, None if profile is None else np.interp(grid, slots, profile))


def _deviations_by_round(signal: Gapped) -> list[float]:
    """The noise that each round assumes, over the true noise; none if the local means will do."""
    values, _, slots = signal
    steps = np.diff(slots)
    before = np.flatnonzero(steps > 1)
    if not len(before):
        return []
    # A stand-in misses the signal by about as much as the mean misses the samples beside it.
    squares = (values - moving_mean(values, NEARBY)) ** 2
    errors = (squares[before] + squares[before + 1]) / 2 - 1 + 2 / NEARBY
    added = float(errors @ np.minimum(steps[before] - 1, LONG_HOLE)) / len(values)
    if added < HARMLESS:
        return []
    rounds = min(1 + round(math.log(1 + added / HARMLESS / 10, COOLING)), MOST_ROUNDS)
    # At a lower level, the error of a lone stand-in would be kept as a peak of the signal.
    first = math.sqrt(1 + max(added, float(errors.mean()) / 2))
    return [first**power for power in np.linspace(0, 1, rounds)[::-1].tolist()]
