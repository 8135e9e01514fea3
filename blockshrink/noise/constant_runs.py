"""Runs of one value that hold no noise to measure or remove: digital silence and saturation."""

import numpy as np

from blockshrink.arrays import Floats, Mask, median
from blockshrink.noise.rounding import rounding_step

CHANCE_RUN = 32
"""Coarsely rounded noise repeats a value, but not for this many times its usual run."""
RARE_TIES = 0.05
SHORT_RUN = 6
"""Where under `RARE_TIES` of the runs repeat at all, even a run this short is no accident."""
COMMON_TIES = 0.2
"""Where this share of the runs repeats, rounding is coarse enough to hold a slow signal still."""


def noisy_samples(values: Floats) -> Mask | None:
    """Which samples are neither missing nor in a constant run; None if that is all of them."""
    present, constant = np.isfinite(values), constant_runs(values)
    if constant is None:
        return None if present.all() else present
    return present & ~constant


def constant_runs(values: Floats) -> Mask | None:
    """Which samples belong to an implausibly long run of one value; None if there are none."""
    changes = values[1:] != values[:-1]
    repeats, reach = np.flatnonzero(~changes), SHORT_RUN - 2
    if not (repeats[reach:] - repeats[:-reach] == reach).any():  # no run is even short
        return None
    ends = np.append(np.flatnonzero(changes), len(changes))
    lengths, levels = np.diff(ends, prepend=-1), values[ends]
    ties = np.mean(lengths[np.isfinite(levels)] > 1) if np.isfinite(levels).any() else 0
    constant = lengths >= (SHORT_RUN if ties < RARE_TIES else CHANCE_RUN * median(lengths))
    if constant.any() and ties > COMMON_TIES:
        constant &= ~_are_stairs(levels)
    return np.repeat(constant, lengths) if constant.any() else None


def _are_stairs(levels: Floats) -> Mask:
    """Which runs are entered and left by a single rounding step, and do not lie at an end."""
    finite = np.isfinite(levels)
    moves = np.abs(np.diff(np.where(finite, levels, np.nan), prepend=np.nan, append=np.nan))
    single = moves < 1.5 * rounding_step(levels[finite])
    return np.asarray(single[1:] & single[:-1])
