"""The noise of samples that come with uncertainties.

A table's column gives each sample's weight well, but its scale is often off. So the scale is
checked against the scatter of the values.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from blockshrink.arrays import Floats, median, root_mean_square
from blockshrink.bases.clock import pseudo_residuals
from blockshrink.bases.variance import Variance
from blockshrink.noise.differences import difference_floor, is_coarse, trimmed_level
from blockshrink.noise.floor import Floor
from blockshrink.noise.model import DoubtfulNoise, LocalNoise, NoiseModel, NoisyWindow

SURE = 2.0
"""Standard errors by which two levels must differ."""
NEARLY_EQUAL = 2.0
"""Variances that differ by less than this factor leave the first fit valid."""
MOSTLY_SIGNAL = 0.5
"""Scatter beyond the uncertainties may be removed if it is under this share of the variance."""
UNDERSTATED = 10
"""Uncertainties are raised by at most this factor. Scatter beyond that is kept."""
NEARBY = 17
"""An uncertainty is compared with the median of a group of this many."""
SUREST, VAGUEST = 0.01, 1000
"""It is kept within these multiples of that median, so that no sample dominates."""
UNIT_RANGE = 1e3
"""A window's unit of variance is at most this many times its lowest, for the sake of precision."""


def usable(uncertainties: Floats) -> Floats | None:
    """The uncertainties, with those nearby in place of any that is missing, zero or negative.

    None if there are no others.
    """
    valid = np.flatnonzero((uncertainties > 0) & (uncertainties < np.inf))
    if not len(valid):
        return None
    logs = np.log(uncertainties[valid])
    groups = np.pad(logs, (0, -len(logs) % NEARBY), "symmetric").reshape(-1, NEARBY)
    typical = np.sort(groups)[:, NEARBY // 2].repeat(NEARBY)[: len(logs)]
    logs = logs.clip(typical + math.log(SUREST), typical + math.log(VAGUEST))
    if len(valid) == len(uncertainties):
        return np.asarray(np.exp(logs))
    filled = np.interp(np.arange(len(uncertainties)), valid, typical)
    filled[valid] = logs
    return np.asarray(np.exp(filled))


def as_stated(deviations: Floats) -> NoiseModel:
    """The noise that the uncertainties give, where the caller vouches for their scale."""
    return _from_uncertainties(deviations, factor=1, error=0)


def checked_against_values(
    noise: NoiseModel, values: Floats, deviations: Floats, positions: Floats | None
) -> NoiseModel:
    """The uncertainties, scaled down if the values scatter less, and up if that is surely noise.

    `noise` was fitted without them. `positions` is None if the samples are evenly spaced.
    """
    unit = root_mean_square(deviations)
    is_even, is_rounded = positions is None, is_coarse(values)
    values, variances = (values - values.mean()) / unit, (deviations / unit) ** 2
    if positions is None:
        positions = np.arange(len(values), dtype=float)
    floor = difference_floor(positions, values, variances, search=not is_even)
    if is_rounded or variances.max() < NEARLY_EQUAL * variances.min():
        # Unlike differences, the first fit can see the noise between tones.
        fitted = Floor((noise.sigma / unit) ** 2, noise.error, 1)
        if is_even and noise.spectrum is not None and fitted.at_most(-SURE) <= 1:
            return noise
        floor = min(floor, fitted, key=lambda each: each.at_most(SURE))

    factor = math.sqrt(floor.level)
    if floor.at_most(SURE) < 1:
        return _from_uncertainties(deviations, factor=factor, error=floor.error)
    as_given = _from_uncertainties(deviations, factor=1, error=floor.error)
    if floor.at_most(-SURE) <= 1:
        return as_given
    # Signal that the samples do not resolve also scatters. But it does so less between close
    # samples, and it stands out more among the precise ones.
    precise = np.flatnonzero(variances <= median(variances))
    residuals = pseudo_residuals(positions, values, 2, variances)
    highest = trimmed_level(residuals[precise.clip(1, len(residuals)) - 1], order=2)
    is_noise = highest.at_most(-SURE) <= floor.at_most(1)
    if is_noise and factor < UNDERSTATED and floor.level < MOSTLY_SIGNAL * values.var():
        return _from_uncertainties(deviations, factor=factor, error=floor.error)
    excess = unit * math.sqrt(floor.level - 1)
    doubtful = DoubtfulNoise(excess, f"--sigma {unit * factor:.2g}")
    return replace(as_given, doubtful=doubtful, missed=(floor.level - 1) / 2)


def _from_uncertainties(deviations: Floats, *, factor: float, error: float) -> NoiseModel:
    unit = root_mean_square(deviations)
    finding = "as the uncertainties give it"
    if factor != 1:
        finding = f"{factor:.2g} times the uncertainties, judging by the scatter"
    return NoiseModel(
        "uncertainties", factor * unit, error, finding, local=partial(_local, unit), is_known=True
    )


def _local(unit: float, window: NoisyWindow) -> LocalNoise:
    deviations = None if window.uncertainties is None else usable(window.uncertainties)
    if deviations is None:
        return LocalNoise(1.0, Variance())
    variances = (deviations / unit) ** 2
    level = min(variances.mean(), UNIT_RANGE * variances.min())
    return LocalNoise(float(level), Variance(None, variances / level))
