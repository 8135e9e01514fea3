"""Find where hum changes at a stroke: at a cut in a recording, or when something is switched."""

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.interference.hum.frames import HumFrames
from blockshrink.interference.hum.harmonics import turn

SIDE = 8
"""Frames on each side of a jump that are compared."""
OVER_USUAL, CHANCE = 3.0, 100.0
"""A jump's contrast is this many times the usual one, which noise and drift make, and beyond
what chance gives a few harmonics."""
SHARE = 0.1
"""It also changes the hum by this share of its power. Less is left to the slow curves."""


def find_jump(frames: HumFrames) -> int | None:
    """The number of the first sample after the greatest jump; None if there is no jump."""
    orders = frames.orders
    if frames.count < 5 * SIDE or not len(orders):
        return None
    drift = _usual_drift(frames)
    observed, weights = frames.undrifted * turn(-drift, orders), frames.first_weights
    count = frames.count - SIDE + 1
    sums, totals = (
        np.sum([each[first : first + count] for first in range(SIDE)], axis=0)
        for each in (weights * observed, weights)
    )
    totals += 1e-300
    means = sums / totals
    # Entry i compares the frames before frame i + SIDE with those after it.
    before, after = means[: -SIDE - 1], means[SIDE + 1 :]
    precision = 1 / (1 / totals[: -SIDE - 1] + 1 / totals[SIDE + 1 :])
    contrasts = precision * np.abs(after - before) ** 2
    # A high harmonic turns with the least drift, so each is judged by what is usual for it.
    usual = np.sort(contrasts, axis=0)[len(contrasts) // 2] + 1
    contrast = contrasts @ (1 / usual)
    best = int(contrast.argmax())
    power = precision[best] / usual @ np.maximum(np.abs(before[best]), np.abs(after[best])) ** 2
    if contrast[best] <= max(OVER_USUAL * median(contrast), CHANCE, SHARE * power):
        return None

    # Near there, find the sample up to which the earlier hum fits better than the later.
    times = (best + np.array([SIDE / 2, 3 * SIDE / 2])) * frames.hop
    near = slice(*frames.seconds.searchsorted(times))
    if near.stop - near.start < 2:
        return None
    baseline = frames.baseline(frames.values)
    earlier, later = (
        (frames.less(drift, np.tile(each[best], (frames.count, 1)), orders) - baseline)[near] ** 2
        for each in (before, after)
    )
    return int(near.start + 1 + np.cumsum(earlier - later).argmin())


def _usual_drift(frames: HumFrames) -> Floats:
    """The cycles by which the phase would lead in each frame, at its median pace.

    A jump shifts the spectrum's peak, and at that frequency the phase turns all along.
    """
    amplitudes, weights = frames.undrifted, frames.first_weights
    clearest = int((weights * np.abs(amplitudes) ** 2).sum(axis=0).argmax())
    lag = SIDE // 2
    turns = np.angle(amplitudes[lag:, clearest] * amplitudes[:-lag, clearest].conj())
    pace = median(turns) / (2 * np.pi * lag * frames.orders[clearest])
    return np.asarray(pace * np.arange(frames.count))
