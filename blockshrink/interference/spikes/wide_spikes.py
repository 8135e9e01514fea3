"""Spikes in a signal that was interpolated, which widens them as it does the noise."""

import numpy as np

from blockshrink.arrays import Floats, Mask, median, moving_mean, runs
from blockshrink.interference.spikes.bridging import bridged
from blockshrink.interference.spikes.families import are_alike
from blockshrink.interference.spikes.narrow_runs import SHORTEST, local_noise, narrow_runs

LONGEST_STRIDE = 6
"""The most samples per independent value of the noise that is allowed for."""
PROBE = 2048
"""Samples from which the oversampling is judged."""
WIDE_HEIGHT, PLAIN_WIDE_HEIGHT = 6.0, 20.0
"""In noise deviations: a wide spike, and one that is needed to believe in any, since filtered
noise often has bursts."""


def oversampling(values: Floats) -> int:
    """The lag at which second differences stop growing, if the noise is smooth; otherwise 1."""
    probe = values[:PROBE]

    def bend(lag: int) -> float:
        steps = probe[lag:] - probe[:-lag]
        return median(np.abs(steps[lag:] - steps[:-lag]))

    # From lag 1 to 2, they grow fourfold for a smooth curve and by under 1.5 for most noise.
    if len(probe) < 2 * SHORTEST * LONGEST_STRIDE or not bend(2) > 2 * bend(1):
        return 1
    levelled = (lag for lag in range(2, LONGEST_STRIDE + 1) if bend(2 * lag) < 1.3 * bend(lag))
    return next(levelled, 1)


def wide_spikes(values: Floats, stride: int, quantum: float) -> Mask | None:
    """The spikes that are narrow when only each `stride`-th sample counts; None if there are none.

    A filtered heartbeat can be just as narrow, but its beats are alike in height.
    """
    spikes, any_plain = np.zeros(len(values), bool), False
    for phase in range(stride):
        thinned = values[phase::stride]
        found = narrow_runs(thinned, local_noise(thinned, quantum), WIDE_HEIGHT)
        if found is not None:
            found = found.where(found.unresolved() & (found.widths <= 2))
            spikes[phase::stride] = found.mask(len(thinned))
            is_tall = found.heights > PLAIN_WIDE_HEIGHT * found.noise
            any_plain |= any(is_tall & found.abrupt() & found.alone())
    if not any_plain:
        return None
    # A spike that is this wide shows in several phases, and its feet lie a little beyond.
    spikes = moving_mean(spikes.astype(float), stride | 1) > 0.3
    spikes = moving_mean(spikes.astype(float), 2 * stride - 1) > 0
    if not spikes.any() or spikes.all():
        return None
    heights = np.maximum.reduceat(np.abs(values - bridged(values, spikes)), runs(spikes)[:, 0])
    return None if are_alike(heights) else spikes
