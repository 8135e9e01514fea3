"""Try all candidates on an excerpt of a long channel, to learn which of them it needs."""

import math
from collections.abc import Iterator

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.blending.methods import Method
from blockshrink.blending.selection import narrow
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.preparing import stabilise_and_scale
from blockshrink.estimator.record import Window

PART = 8192
"""Samples in each of the parts of which the excerpt is made."""
MOST_PARTS = 8
PARTS_PER_READ = 16
RANKS = (0.5, 0.85)
"""The quantiles of busyness at which parts are taken.

Most of the error is made where the signal is, so calm parts tell little.
"""
PHASE = 8
"""Consecutive parts that make a phase: enough to average over syllables and notes."""
LAGS = (1, 4, 16, 64, 256, 1024)
"""A part is described by how far the signal moves, on average, over each of these lags."""
STRIDE = 13
"""Only one sample in so many enters that average. A prime seldom falls in step with a signal."""
UNLIKE = 1.6
"""Two phases differ if the signal moves this many times further in one, over any of `LAGS`."""


def narrowed(
    method: Method, fitted: FittedChannel, strength: float, section: range, jobs: int | None
) -> Method:
    """The method with only those candidates that make a difference to a `section` of a channel."""
    if len(method.candidates) == 1 or not fitted.noise.sigma * strength:
        return method
    channel = fitted.without_interference
    starts = _trial_starts(channel.values, section)
    parts = [channel.window(start, start + PART) for start in starts]
    uncertainties = [part.uncertainties for part in parts if part.uncertainties is not None]
    excerpt = Window(
        start=starts[len(starts) // 2],
        values=np.concatenate([part.values for part in parts]),
        uncertainties=np.concatenate(uncertainties) if uncertainties else None,
    )
    scaled = stabilise_and_scale(excerpt, fitted.noise, strength)
    if scaled is None:
        return method
    padded = method.pad(scaled.signal, scaled.variance, inner=True)
    return narrow(method, method.estimates(padded, jobs), padded, len(section))


def _trial_starts(samples: Samples, section: range) -> list[int]:
    """Where the parts start: a typical, a busy and the sharpest one, and one per unlike phase."""
    starts = range(section.start, section.stop - PART + 1, PART)
    described = np.array([_describe(part) for part in _parts(samples, starts)])
    sharpness, moves = described[:, 0], described[:, 1:]
    busyness = moves.sum(axis=1)
    ranked = [int(index) for index in np.argsort(busyness) if busyness[index]]
    chosen = {int(sharpness.argmax()), *(ranked[int(len(ranked) * k)] for k in RANKS if ranked)}

    # Add the phase that is least like any that has been seen, for as long as it is unlike them.
    phases = np.array_split(np.arange(len(starts)), max(len(starts) // PHASE, 1))
    log_moves = np.log([np.maximum(moves[phase].mean(axis=0), 1e-300) for phase in phases])
    differences = np.abs(log_moves[:, None] - log_moves).max(axis=2)
    while len(chosen) < MOST_PARTS:
        seen = [not chosen.isdisjoint(phase.tolist()) for phase in phases]
        novelty = differences[seen].min(axis=0)
        if novelty.max() < math.log(UNLIKE):
            break
        phase = phases[novelty.argmax()]
        chosen.add(int(phase[np.argsort(busyness[phase])[len(phase) // 2]]))
    return [starts[index] for index in sorted(chosen)]


def _parts(samples: Samples, starts: range) -> Iterator[Floats]:
    """The consecutive parts at `starts`. Each read of a file is slow, so one serves several."""
    for first in range(0, len(starts), PARTS_PER_READ):
        together = starts[first : first + PARTS_PER_READ]
        yield from samples[together[0] : together[-1] + PART].reshape(-1, PART)


def _describe(part: Floats) -> Floats:
    """The largest step between neighbours, and then the mean absolute move over each of `LAGS`.

    A part that is mostly missing gets zeros.
    """
    present = np.isfinite(part)
    values = part if present.all() else part[present]
    if len(values) <= LAGS[-1]:
        return np.zeros(1 + len(LAGS))
    stop = len(values) - LAGS[-1]
    later = np.array([values[lag : stop + lag : STRIDE] for lag in LAGS])
    moves = np.abs(later - values[:stop:STRIDE]).mean(axis=1)
    return np.concatenate(([np.abs(values[1:] - values[:-1]).max()], moves))
