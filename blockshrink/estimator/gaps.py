"""Stand-ins for missing samples, which let the transforms run and add nothing of their own."""

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.bases.variance import Variance
from blockshrink.rules.pilot import pilot

ROUNDS = 3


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
    for _ in range(ROUNDS):
        filled[missing] = pilot(filled, variance, threshold=5)[missing]
    return filled


def _at(profile: Floats | None, present: Mask) -> Floats | None:
    return None if profile is None else profile[present]
