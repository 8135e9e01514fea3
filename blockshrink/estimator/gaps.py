"""Stand-ins for missing samples, which let the transforms run and add nothing of their own."""

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, runs
from blockshrink.bases.ends import between
from blockshrink.bases.variance import Variance
from blockshrink.blending import candidates as kinds
from blockshrink.blending.methods import Method
from blockshrink.rules.pilot import pilot

ROUNDS, TONE_ROUNDS = 3, 2
"""How often the stand-ins are replaced by an estimate made with them: wavelets', or `QUICK`'s."""
QUICK = Method(
    (
        kinds.wavelet("haar", block=0, threshold=9),
        *(kinds.stft(size, frames=3, threshold=4) for size in (64, 512)),
    ),
    blended=True,
    ends="mirror",
)
"""A small blend. Its frames carry an oscillation across a hole, as wavelets cannot."""
LONG_HOLE = 32
"""From this length on, each side of a hole is continued like an end of the signal."""


def bridge(values: Floats, known: Mask) -> Floats:
    """Straight lines between `values`, which are given for the `known` samples only."""
    return np.interp(np.arange(len(known)), np.flatnonzero(known), values)


def bridged(values: Floats) -> Floats:
    """The values less their mean, with straight lines across what is missing."""
    present = np.isfinite(values)
    if not present.any():
        return np.zeros(len(values))
    return bridge(values[present] - values[present].mean(), present)


def spread_out(
    values: Floats, variance: Variance, slots: Integers, *, tones: bool
) -> tuple[Floats, Variance]:
    """A signal that has `values` at the rising indices `slots` and stand-ins between; its noise.

    The stand-ins come from the signal's own estimate, as in the EM algorithm. Unless `tones` is
    set, that estimate uses wavelets alone.
    """
    present = np.zeros(slots[-1] + 1, bool)
    present[slots] = True
    # A line between two noisy samples would carry their noise across a long hole.
    filled = bridge(pilot(values, variance), present).astype(values.dtype)
    filled[slots] = values
    holes = runs(~present)
    for start, stop in holes[holes[:, 1] - holes[:, 0] >= LONG_HOLE].tolist():
        filled[start:stop] = between(filled[:start], filled[stop:], stop - start)

    if variance.profile is not None:
        variance = Variance(variance.spectrum, bridge(variance.profile, present))
    for _ in range(TONE_ROUNDS if tones else ROUNDS):
        if tones:
            filled = filled - QUICK.estimate([(filled, variance)])[0].estimate.removed
        else:
            filled = pilot(filled, variance, threshold=5)
        filled[slots] = values
    return filled, variance
