"""Small parts of a long signal that stand for the whole."""

import math

import numpy as np

from blockshrink.arrays import GOLDEN, Floats, Samples
from blockshrink.estimator.piece import usable

WINDOW = 8192
NOISE_WINDOWS = TRIAL_WINDOWS = 8
RANKS = (0.5, 0.85)
"""Of busyness. Most of the error is made where the signal is, so calm windows tell little."""
PHASE = 8
"""Windows in a phase: enough to average over syllables and notes."""
LAGS = (1, 4, 16, 64, 256, 1024)
UNLIKE = 1.6
"""Two phases differ if the signal moves this many times further in one, over any of `LAGS`."""


def noise_excerpt(samples: Samples) -> Floats:
    """Noisy samples from all over the signal, in their order; all of them if it is short."""
    if len(samples) <= NOISE_WINDOWS * WINDOW:
        return _noisy(samples[:])
    # In this order, any number of the first windows is spread evenly.
    order = np.argsort((np.arange(-(-len(samples) // WINDOW)) * GOLDEN + 0.5) % 1)
    found, count = {}, 0
    for window in order.tolist():
        found[window] = _noisy(samples[window * WINDOW : (window + 1) * WINDOW])
        count += len(found[window])
        if count >= NOISE_WINDOWS * WINDOW:
            break
    return np.concatenate([found[window] for window in sorted(found)])


def _noisy(values: Floats) -> Floats:
    values = np.asarray(values, float)
    noisy = usable(values)[1]
    values = values if noisy is None else values[noisy]
    return values if np.any(values != values[:1]) else values[:0]


def trial_excerpt(samples: Samples, section: range) -> Floats:
    """A typical, a busy and the sharpest window of a section, and one of each unlike phase."""
    starts = range(section.start, section.stop - WINDOW + 1, WINDOW)
    sharpness, energies = np.zeros(len(starts)), np.zeros((len(starts), len(LAGS)))
    for index, first in enumerate(starts):
        window = samples[first : first + WINDOW]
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
    while len(chosen) < TRIAL_WINDOWS:
        seen = [not chosen.isdisjoint(phase.tolist()) for phase in phases]
        if (novelty := unlike[seen].min(axis=0)).max() < math.log(UNLIKE):
            break
        phase = phases[novelty.argmax()]
        chosen.add(int(phase[np.argsort(busyness[phase])[len(phase) // 2]]))
    windows = [samples[starts[index] : starts[index] + WINDOW] for index in sorted(chosen)]
    return np.concatenate(windows, dtype=float)
