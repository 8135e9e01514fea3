"""Try all candidates on an excerpt of a long channel, to learn which of them it needs."""

import math

import numpy as np

from blockshrink.arrays import Samples
from blockshrink.blending.methods import Method
from blockshrink.blending.selection import narrow
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import scale

PART = 8192
MOST_PARTS = 8
RANKS = (0.5, 0.85)
"""Of busyness. Most of the error is made where the signal is, so calm windows tell little."""
PHASE = 8
"""Windows in a phase: enough to average over syllables and notes."""
LAGS = (1, 4, 16, 64, 256, 1024)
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
    scaled = scale(excerpt, fitted.noise, strength)
    if scaled is None:
        return method
    padded = method.pad(scaled.signal, scaled.variance, inner=True)
    return narrow(method, method.estimates(padded, jobs), padded, len(section))


def _trial_starts(samples: Samples, section: range) -> list[int]:
    """A typical, a busy and the sharpest window of a section, and one of each unlike phase."""
    starts = range(section.start, section.stop - PART + 1, PART)
    sharpness, energies = np.zeros(len(starts)), np.zeros((len(starts), len(LAGS)))
    for index, first in enumerate(starts):
        window = samples[first : first + PART]
        if len(window := window[np.isfinite(window)]) > LAGS[-1]:
            sharpness[index] = np.abs(np.diff(window)).max()
            moves = window[np.add.outer(LAGS, at := np.arange(0, len(window) - LAGS[-1], 13))]
            energies[index] = np.abs(moves - window[at]).mean(axis=1)
    busyness = energies.sum(axis=1)
    ranked = [int(index) for index in np.argsort(busyness) if busyness[index]]
    chosen = {int(sharpness.argmax()), *(ranked[int(len(ranked) * k)] for k in RANKS if ranked)}

    phases = np.array_split(np.arange(len(starts)), max(len(starts) // PHASE, 1))
    looks = np.log([np.maximum(energies[phase].mean(axis=0), 1e-300) for phase in phases])
    unlike = np.abs(looks[:, None] - looks).max(axis=2)
    while len(chosen) < MOST_PARTS:
        seen = [not chosen.isdisjoint(phase.tolist()) for phase in phases]
        if (novelty := unlike[seen].min(axis=0)).max() < math.log(UNLIKE):
            break
        phase = phases[novelty.argmax()]
        chosen.add(int(phase[np.argsort(busyness[phase])[len(phase) // 2]]))
    return [starts[index] for index in sorted(chosen)]
