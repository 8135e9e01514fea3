"""Follow the level of a background within a passage, as when a car goes by."""

import numpy as np

from blockshrink.arrays import Floats, moving_mean, sliding_windows
from blockshrink.noise.background.spectrogram import HIGHEST_BIN

REACH, LOW = 12, 0.25
"""A first level is this quantile of the frames within so many to either side, about 0.4 s."""
SMOOTHING = 15
"""Frames over which the level is averaged, twice."""
FOREGROUND = 15
"""A bin that holds foreground is taken to have this many times the background's power."""
ROUNDS = 3
COUNTED = 0.8
"""The share of the power that a round finds where the level is right."""
TILT = 0.5
"""Bins count by this power of the background's spectrum."""


def level_over_time(power: Floats, spectrum: Floats) -> Floats:
    """For each frame of `power`, the factor on the background's `spectrum`, about 1 on average.

    A low quantile is refined by counting each bin as far as it is likely to hold no foreground
    (Gerkmann and Hendriks 2012).
    """
    spectrum = spectrum[:HIGHEST_BIN].astype(power.dtype)
    ratios, weights = power[:, :HIGHEST_BIN] / spectrum, spectrum**TILT
    weights /= weights.sum()
    typical = np.pad(np.log(ratios) @ weights + np.euler_gamma, REACH, "reflect")
    low = np.sort(sliding_windows(typical, 2 * REACH + 1))[:, int(LOW * 2 * REACH)]
    level = np.exp(_smoothed(low))[:, None]
    for _ in range(ROUNDS):
        relative = np.minimum(ratios / level, 50)
        absent = 1 / (1 + np.exp(relative * (FOREGROUND / (1 + FOREGROUND))) / (1 + FOREGROUND))
        level *= _smoothed(((absent * (relative - 1)) @ weights + 1) / COUNTED)[:, None]
    logs = np.log(level[:, 0])
    return np.asarray(np.exp(logs - logs.mean()))


def _smoothed(values: Floats) -> Floats:
    width = min(SMOOTHING, len(values) - 1 | 1)
    return moving_mean(moving_mean(values, width), width)
