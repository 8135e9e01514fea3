"""Express a window in units of its noise, which is what every transform and rule expects."""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Mask, median
from blockshrink.bases.clock import OFF_GRID, has_equal_steps
from blockshrink.bases.variance import Variance
from blockshrink.estimator.record import Window
from blockshrink.noise.constant_runs import noisy_samples
from blockshrink.noise.model import SHORTEST, NoiseModel

SINGLE_PRECISION = 3e4
"""Up to this many noise deviations, float32 rounds by under a hundredth of the noise."""
TALLEST = 1e9
"""A spike of more noise deviations than this loses the same as one of this height."""


class ScaledWindow(NamedTuple):
    """A window's samples, centred and divided by `unit`. Arrays have shape (n,).

    Attributes
    ----------
    signal
        Float32 where that is exact enough. Straight lines stand in for missing samples.
    variance
        How the noise, now of about unit variance, is spread over frequency and time.
    unit
        The noise's standard deviation times the strength, in the channel's own units.
    present
        Which samples are not missing; None if all are there.
    noisy
        Which samples are neither missing nor in a constant run; None if all are noisy.
    times
        The window's times, if it has any.
    """

    signal: Floats
    variance: Variance
    unit: float
    present: Mask | None
    noisy: Mask | None
    times: Floats | None

    def odd_steps(self) -> float:
        """The share of the samples that are missing, or follow an unusual step."""
        missing = 0.0 if self.present is None else 1 - float(self.present.mean())
        if self.times is None or has_equal_steps(self.times):
            return missing
        steps = np.abs(np.diff(self.times))
        return missing + float(np.mean(np.abs(steps - median(steps)) > OFF_GRID * median(steps)))


def scale(window: Window, noise: NoiseModel, strength: float) -> ScaledWindow | None:
    """Make a window ready for the transforms; None if there is too little noise to work on."""
    if not noise.sigma * strength:
        return None
    values, noisy = window.values, noisy_samples(window.values)
    known = values if noisy is None else values[noisy]
    if len(known) < SHORTEST:
        return None
    present = None if noisy is None or np.isfinite(values).all() else np.isfinite(values)

    limit = TALLEST * noise.sigma * strength
    if not known.max() / 2 - known.min() / 2 < limit:
        middle = median(known)
        values, known = (each.clip(middle - limit, middle + limit) for each in (values, known))
    level, variance = noise.in_window(
        values, start=window.start, noisy=noisy, uncertainties=window.uncertainties
    )
    unit = noise.sigma * math.sqrt(level) * strength
    if not unit:
        return None

    centred = values - float(known.mean())
    if present is not None:
        centred = np.interp(np.arange(len(values)), np.flatnonzero(present), centred[present])
    small = max(centred.max(), -centred.min()) < SINGLE_PRECISION * unit
    signal = np.multiply(centred, 1 / unit, np.empty(len(values), "f4" if small else "f8"))
    return ScaledWindow(signal, variance, unit, present, noisy, window.times)
