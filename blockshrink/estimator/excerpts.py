"""Small parts of a long signal that stand for the whole."""

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.estimator.piece import usable

WINDOW = 8192
NOISE_WINDOWS = 8
GOLDEN = (5**0.5 - 1) / 2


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
    return values if noisy is None else values[noisy]


def trial_excerpt(samples: Samples, start: int, stop: int) -> Floats:
    """A calm, a typical and a busy window of a section, and the one with the sharpest step."""
    starts = range(start, stop - WINDOW + 1, WINDOW)
    busyness, sharpness = np.zeros((2, len(starts)))
    for index, first in enumerate(starts):
        window = samples[first : first + WINDOW]
        moves = np.abs(np.diff(window[np.isfinite(window)]))
        if len(moves):
            busyness[index], sharpness[index] = moves.sum(), moves.max()
    sharpest = int(sharpness.argmax())
    ranked = [index for index in np.argsort(busyness) if index != sharpest and busyness[index]]
    chosen = {sharpest, *(ranked[len(ranked) * sixth // 6] for sixth in (1, 3, 5) if ranked)}
    windows = [samples[starts[index] : starts[index] + WINDOW] for index in sorted(chosen)]
    return np.concatenate(windows, dtype=float)
