"""Stand-ins for missing samples, which let the transforms run and add nothing of their own."""

import numpy as np

from blockshrink.arrays import Floats, Mask, runs
from blockshrink.bases.ends import between
from blockshrink.bases.variance import Variance
from blockshrink.rules.pilot import pilot

ROUNDS = 3
LONG_HOLE = 32
"""From this length on, each side of a hole is continued like an end of the signal."""


def bridge(values: Floats, known: Mask) -> Floats:
    """`values`, given for the `known` samples only, joined by straight lines."""
    return np.interp(np.arange(len(known)), np.flatnonzero(known), values)


def bridged(values: Floats) -> Floats:
    """The values less their mean, with straight lines across what is missing."""
    present = np.isfinite(values)
    if not present.any():
        return np.zeros(len(values))
    return bridge(values[present] - values[present].mean(), present)


def fill(signal: Floats, present: Mask, variance: Variance) -> Floats:
    """Replace what is missing by the estimate that the present samples give, a few times over."""
    missing, filled = ~present, signal.copy()
    # A line between two noisy samples would carry their noise across a long hole.
    rough = pilot(signal[present], Variance(variance.spectrum, _at(variance.profile, present)))
    filled[missing] = bridge(rough, present)[missing]
    holes = runs(missing)
    for start, stop in holes[np.diff(holes)[:, 0] >= LONG_HOLE].tolist():
        before, after = filled[:start], filled[stop:]
        # At an end, the one side there is leads back to itself.
        if not (len(before) and len(after)):
            before, after = (before, before[::-1]) if len(before) else (after[::-1], after)
        filled[start:stop] = between(before, after, stop - start)
    for _ in range(ROUNDS):
        filled[missing] = pilot(filled, variance, threshold=5)[missing]
    return filled


def _at(profile: Floats | None, present: Mask) -> Floats | None:
    return None if profile is None else profile[present]
