"""Correct the noise model for samples that are missing, or lie at uneven times.

The first fit knows only the samples' order, in which uneven spacing makes some of the signal look
like noise. Where that can matter, the level is measured again at the true positions. If what is
then left still proves to hold signal, it is kept and named as doubtful.
"""

import math
from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats, Integers, median
from blockshrink.bases.clock import grid_slots, has_equal_steps, pseudo_residuals, read_clock
from blockshrink.bases.variance import Variance
from blockshrink.blending.filling import Gapped, fill_holes
from blockshrink.noise.differences import MISLED, difference_floor, is_coarse
from blockshrink.noise.fit import fit_noise
from blockshrink.noise.model import NONE, SHORTEST, DoubtfulNoise, Excerpt, NoiseModel
from blockshrink.noise.uncertainties import as_stated, checked_against_values, usable
from blockshrink.noise.unresolved import correlated_share
from blockshrink.rules.pilot import pilot
from blockshrink.rules.sinusoids import find_sinusoids

__all__ = ["usable", "with_sampling"]

HARMLESS = 0.05
"""The first fit stands if the spacing can add no more than this share to the noise's variance."""
ROUGHER = 1.3
"""The spacing has misled the fit if the values are this much rougher in order than in place."""
SUSPECT, UNRESOLVED = 0.4, 0.55
"""As the correlated share rises from the first to the second, ever less is removed, down to none.

Removing does harm once half of it is signal, and the correlated share understates that part.
"""
FAR_LOWER = 0.25
"""Holes are filled as if the noise were this share of the first fit. Too low does no harm."""
LONGEST_STEP = 4
"""For that, long holes are closed up to this many steps, or they would pass for quiet parts."""
SAME_TIME = 1e-4
"""Samples this share of a median step apart are repeated measurements."""
RUN, RUNS = 1024, 8
"""The costlier checks look at no more than so many runs of so many samples."""


def with_sampling(noise: NoiseModel, excerpt: Excerpt, *, trust_uncertainties: bool) -> NoiseModel:
    """Correct `noise`, which was fitted as if the samples were evenly spaced and equally certain.

    Unless the uncertainties are trusted, they only give the noise's shape and a likely level.
    """
    deviations = None if excerpt.uncertainties is None else usable(excerpt.uncertainties)
    if deviations is not None and trust_uncertainties:
        return as_stated(deviations)
    # Counts tell their own uncertainty, and the root of each count would favour the low ones.
    if noise.never_negative:
        return noise
    positions = _uneven_positions(excerpt)
    if deviations is not None:
        return checked_against_values(noise, excerpt.values, deviations, positions)
    if positions is None or not noise.sigma or is_coarse(excerpt.values):
        return noise
    if (stabiliser := noise.stabiliser) is None:
        return _at_true_positions(noise, positions, excerpt.values)

    stabilised = stabiliser.forward(excerpt.values, stabiliser.knee)
    steady = _at_true_positions(stabiliser.noise, positions, stabilised)
    if steady is stabiliser.noise:
        return noise
    size = noise.sigma / stabiliser.noise.sigma
    doubtful = steady.doubtful and _doubt(size * steady.doubtful.sigma, size * steady.sigma)
    if not steady.sigma:
        return replace(steady, doubtful=doubtful)
    return replace(
        steady,
        name=noise.name,
        sigma=size * steady.sigma,
        finding=f"about {100 * steady.sigma:.2g}% of the signal",
        doubtful=doubtful,
        stabiliser=replace(stabiliser, noise=steady),
    )


def _uneven_positions(excerpt: Excerpt) -> Floats | None:
    """Where the samples lie, strictly rising, in median steps; None if they are evenly spaced."""
    if excerpt.times is None:
        positions, is_even = excerpt.indices.astype(float), has_equal_steps(excerpt.indices)
    else:
        positions, is_even = read_clock(excerpt.times, excerpt.values)
    if is_even:
        return None
    steps = np.diff(positions)
    positions = positions / median(steps[steps > 0])
    # Set a hair apart, repeated measurements give differences of their own noise alone.
    hair = max(1e-6, 1e-12 * positions[-1])
    return np.asarray(positions + hair * np.arange(len(positions)))


def _at_true_positions(noise: NoiseModel, positions: Floats, values: Floats) -> NoiseModel:
    """The model, less whatever signal the spacing has passed off as noise."""
    standard = (values - values.mean()) / noise.sigma
    quietest = 1.0 if noise.spectrum is None else float(noise.spectrum.min())
    if _leaked(positions, standard) < HARMLESS * quietest:
        return noise
    if (slots := grid_slots(positions)) is not None:
        return _remeasured(_refitted_with_holes_filled(noise, values, slots), positions, values)
    noise = _remeasured(noise, positions, values)
    if noise.spectrum is not None:  # colored noise is correlated by nature
        return noise
    return _without_unresolved(noise, positions, values)


def _leaked(positions: Floats, values: Floats) -> float:
    """Roughly the variance that the spacing turns into noise, for `values` in units of the noise.

    A sample that is taken to lie midway between its neighbours is off by the signal's move per
    step, times the share of a step by which it is displaced.
    """
    steps = np.diff(positions)
    displacements = np.diff(steps) / (steps[1:] + steps[:-1])
    # Only half of the noise's part in the moves is discounted, as it may be signal itself.
    return float(np.mean(displacements**2) * (np.mean(np.diff(values) ** 2) - 1))


def _remeasured(noise: NoiseModel, positions: Floats, values: Floats) -> NoiseModel:
    """White noise at the level that the positions show, if the spacing has misled the fit."""
    profile = _profile(noise, values)
    values, in_order = (values - values.mean()) / noise.sigma, np.arange(len(values), dtype=float)
    floor = difference_floor(positions, values)
    roughness = [np.mean(pseudo_residuals(at, values, 3) ** 2) for at in (in_order, positions)]
    is_misled = roughness[0] > ROUGHER * roughness[1]
    if noise.spectrum is None and profile is None:
        if floor.at_most(1) >= 1:
            return replace(noise, doubtful=None, missed=0.0) if is_misled else noise
    elif not is_misled:
        as_fitted = difference_floor(in_order, values, profile, search=False)
        in_place = floor if profile is None else difference_floor(positions, values, profile)
        if as_fitted.level < MISLED * in_place.at_most(1):
            return noise
    sigma = noise.sigma * math.sqrt(min(floor.level, 1))
    return NoiseModel("white", sigma, floor.error, "white, allowing for the uneven spacing")


def _refitted_with_holes_filled(noise: NoiseModel, values: Floats, slots: Integers) -> NoiseModel:
    """Fit again on the even grid, where the noise shows between fast tones too; keep the lower."""
    some = _some_runs(len(values))
    slots = np.cumsum(np.diff(slots[some], prepend=slots[0]).clip(0, LONGEST_STEP))
    unit = FAR_LOWER * noise.sigma
    ((filled, _),) = fill_holes([Gapped((values[some] - values.mean()) / unit, Variance(), slots)])
    (refitted,) = fit_noise([unit * filled], may_depend=False)
    sigma = refitted.sigma * math.sqrt(len(filled) / len(slots))  # stand-ins hold no noise
    is_lower = 0 < sigma * math.exp(refitted.error) < noise.sigma
    return replace(refitted, sigma=sigma) if is_lower else noise


def _without_unresolved(noise: NoiseModel, positions: Floats, values: Floats) -> NoiseModel:
    """Lower the level, down to nothing, as far as the supposed noise proves to hold signal."""
    some, profile = _some_runs(len(values)), _profile(noise, values)
    some = some[np.diff(values[some], prepend=np.nan) != 0]  # a doubled row is no second sample
    positions, values = positions[some], (values[some] - values.mean()) / noise.sigma
    if len(some) < SHORTEST or np.count_nonzero(np.diff(positions) < SAME_TIME) >= SHORTEST:
        return noise  # too few to tell, or measured between repeats, which share their signal
    variances = np.ones(len(values)) if profile is None else profile[some]
    if sinusoids := find_sinusoids(positions, values, 1 / variances):
        values = values - sinusoids.values
    residuals = values - pilot(values, Variance(None, None if profile is None else variances))
    share = correlated_share(positions, residuals / np.sqrt(variances))
    if share <= SUSPECT:
        return noise
    kept = min((share - SUSPECT) / (UNRESOLVED - SUSPECT), 1)
    sigma = noise.sigma * math.sqrt(1 - kept)
    if not sigma:
        noise_left = replace(NONE, finding="none that could be told from the signal")
    else:
        noise_left = replace(noise, sigma=sigma)
    return replace(noise_left, doubtful=_doubt(noise.sigma * math.sqrt(kept), sigma))


def _doubt(kept: float, removed: float) -> DoubtfulNoise:
    return DoubtfulNoise(kept, f"--sigma {math.hypot(kept, removed):.2g}")


def _profile(noise: NoiseModel, values: Floats) -> Floats | None:
    """The relative variance of each of the `values`; None if the noise is steady."""
    return noise.in_window(values, start=0, noisy=None, uncertainties=None).variance.profile


def _some_runs(n: int) -> Integers:
    """The indices of at most `RUNS` runs, spread evenly over `n` samples."""
    return np.flatnonzero(np.arange(n) // RUN % math.ceil(n / RUN / RUNS) == 0)
