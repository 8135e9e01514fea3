"""Stretches that hold no noise to measure or remove: digital silence and saturation."""

import numpy as np

from blockshrink.arrays import Floats, Mask, median

CHANCE_RUN = 32
"""Coarsely rounded noise repeats a value, but not for this many times its usual run."""
RARE_TIES = 0.05
SHORT_RUN = 6
"""Where under `RARE_TIES` of the runs repeat at all, even a run this short is no accident."""


def constant_runs(values: Floats) -> Mask | None:
    """Which samples belong to an implausibly long run of one value; None if there are none."""
    changes = values[1:] != values[:-1]
    if len(changes) - np.count_nonzero(changes) < SHORT_RUN - 1:
        return None
    runs = np.diff(np.flatnonzero(changes), prepend=-1, append=len(values) - 1)
    shortest = SHORT_RUN if np.mean(runs > 1) < RARE_TIES else CHANCE_RUN * median(runs)
    still = runs >= shortest
    return np.repeat(still, runs) if still.any() else None


def noisy_samples(values: Floats) -> Mask | None:
    """Which samples are neither missing nor in a constant run; None if that is all of them."""
    present, constant = np.isfinite(values), constant_runs(values)
    if constant is None:
        return None if present.all() else present
    return present & ~constant
