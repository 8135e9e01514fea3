"""Correct the noise model for samples that are missing, or lie at uneven times.

The first fit knows only the samples' order, in which uneven spacing makes some of the signal look
like noise. Where that can matter, the level is measured again at the true positions.
"""

import math
from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats, Integers, is_whole
from blockshrink.bases.clock import (
    grid_slots,
    has_equal_steps,
    pseudo_residuals,
    read_clock,
    typical_step,
    unevenness,
)
from blockshrink.bases.variance import Variance
from blockshrink.blending.filling import Gapped, fill_holes
from blockshrink.noise.differences import MISLED, difference_floor, is_coarse, trimmed_level
from blockshrink.noise.draft import Source
from blockshrink.noise.fit import fit_noise
from blockshrink.noise.floor import Floor
from blockshrink.noise.model import SHORTEST, UNTOLD, DoubtfulNoise, Excerpt, NoiseModel
from blockshrink.noise.uncertainties import as_stated, checked_against_values, usable

HARMLESS = 0.05
"""The first fit stands if the spacing can add no more than this share to the noise's variance."""
FEW_HOLES = 0.002
"""So few odd steps, as between the parts of an excerpt, are events that every floor ignores."""
FASTEST = 2.5
"""The fastest signals leak this many times what their moves from sample to sample suggest."""
MOSTLY_NOISE = 0.7
"""A floor that explains a smaller share of the differences is itself likely to be signal."""
ROUGHER = 1.3
"""The spacing has misled the fit if the values are this much rougher in order than in place."""
FAR_LOWER = 0.25
"""Holes are filled as if the noise were this share of the first fit. Too low does no harm."""
CLEARLY_LOWER = 1.25
"""That fit runs a little low, so it counts only if the other level is this many times higher."""
LONGEST_STEP = 4
"""For that, long holes are closed up to this many steps, or they would pass for quiet parts."""
SAME_TIME = 1e-4
"""Samples this share of a median step apart are repeated measurements."""
RUN, RUNS = 1024, 8
"""Of a long excerpt, only about so many runs of so many samples are looked at."""


def with_sampling(noise: NoiseModel, excerpt: Excerpt, *, trust_uncertainties: bool) -> NoiseModel:
    """Correct `noise`, which was fitted as if the samples were evenly spaced and equally certain.

    Unless the uncertainties are trusted, they only give the noise's shape and a likely level.
    """
    deviations = None if excerpt.uncertainties is None else usable(excerpt.uncertainties)
    if deviations is not None and trust_uncertainties:
        return as_stated(deviations)
    # Counts tell their own uncertainty, and the root of each count would favour the low ones.
    if noise.count and (deviations is not None or is_whole(excerpt.values)):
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
    # The spacing's effect grows with the signal too, so the highest values must bear the level out.
    high = stabilised >= np.sort(stabilised)[-max(len(stabilised) // 4, SHORTEST)]
    floor = difference_floor(positions[high], stabilised[high])
    if MISLED * floor.at_most(1) < steady.sigma**2:
        steady = replace(steady, sigma=math.sqrt(floor.level))
    size = noise.sigma / stabiliser.noise.sigma
    doubtful = steady.doubtful and DoubtfulNoise(size * steady.doubtful.sigma, "--noise-from")
    if not steady.sigma:
        return replace(steady, doubtful=doubtful)
    stabiliser = replace(stabiliser, noise=steady)
    return replace(
        steady,
        name=noise.name,
        sigma=size * steady.sigma,
        finding=stabiliser.in_words(),
        doubtful=doubtful,
        stabiliser=stabiliser,
    )


def _uneven_positions(excerpt: Excerpt) -> Floats | None:
    """Where the samples lie, strictly rising, in median steps; None if they are evenly spaced."""
    if excerpt.times is None:
        positions, is_even = excerpt.indices.astype(float), has_equal_steps(excerpt.indices)
    else:
        positions, is_even = read_clock(excerpt.times, excerpt.values)
    if is_even:
        return None
    positions = positions / typical_step(np.diff(positions))
    if np.mean(np.abs(np.diff(positions) - 1) > HARMLESS) < FEW_HOLES:
        return None
    # Set a hair apart, repeated measurements give differences of their own noise alone.
    hair = max(1e-6, 1e-12 * positions[-1])
    return np.asarray(positions + hair * np.arange(len(positions)))


def _at_true_positions(noise: NoiseModel, positions: Floats, values: Floats) -> NoiseModel:
    """The model, less whatever signal the spacing has passed off as noise."""
    some = np.arange(len(values)) // RUN % math.ceil(len(values) / RUN / RUNS) == 0
    positions, values = positions[some], values[some]
    moves = float(np.mean(np.diff(_standardised(values, noise)) ** 2))
    # A sample that is taken to lie midway between its neighbours is off by its displacement times
    # the signal's move. Half of the noise's part in a move is discounted; the rest may be signal.
    leaked = unevenness(positions) * (moves - min(moves / 2, 1))
    if leaked < HARMLESS * (1 if noise.spectrum is None else noise.spectrum.min()):
        return noise

    has_repeats = np.count_nonzero(np.diff(positions) < SAME_TIME) >= SHORTEST
    slots = None if has_repeats else grid_slots(positions)
    if slots is not None and _is_confirmed(noise, positions, values):
        return noise
    floor = difference_floor(positions, _standardised(values, noise))
    remeasured = _remeasured(noise, floor, positions, values)
    if slots is not None:
        return _refitted_with_holes_filled(remeasured, values, slots)
    # Repeats show the true level, and colored noise is correlated by nature.
    is_measured = has_repeats or remeasured.spectrum is not None
    if is_measured or (floor.at_most(-2) <= MISLED and floor.share >= MOSTLY_NOISE):
        return remeasured
    # The differences are full of signal. The first fit saw past it, but nothing confirms that.
    kept = min(FASTEST * leaked, 1)
    doubtful = DoubtfulNoise(noise.sigma * math.sqrt(kept), f"--sigma {noise.sigma:.2g}")
    if kept == 1:
        return replace(UNTOLD, doubtful=doubtful)
    return replace(noise.times(1 - kept), doubtful=doubtful, missed=kept / (1 - kept))


def _standardised(values: Floats, noise: NoiseModel) -> Floats:
    return (values - float(values.mean())) / noise.sigma


def _is_confirmed(noise: NoiseModel, positions: Floats, values: Floats) -> bool:
    """Whether differences of two orders agree with plain white noise, as fast signal would not."""
    if noise.name != "white" or noise.doubtful:
        return False
    values = _standardised(values, noise)
    floors = [trimmed_level(pseudo_residuals(positions, values, order), order) for order in (2, 3)]
    return all(floor.at_most(-2) < 1 < floor.at_most(2) for floor in floors)


def _remeasured(noise: NoiseModel, floor: Floor, positions: Floats, values: Floats) -> NoiseModel:
    """White noise at the `floor` that the positions show, if the spacing has misled the fit."""
    profile = _profile(noise, values)
    values, in_order = _standardised(values, noise), np.arange(len(values), dtype=float)
    roughness = [np.mean(pseudo_residuals(at, values, 3) ** 2) for at in (in_order, positions)]
    is_misled = roughness[0] > ROUGHER * roughness[1]
    if noise.spectrum is None and profile is None:
        # The level may stand although a doubt about it was only the spacing's doing.
        if floor.at_most(1) >= 1:
            return replace(noise, doubtful=None, missed=0.0) if is_misled else noise
    elif not is_misled:
        # Differences see only a part of such noise, so those taken in order are the measure.
        as_fitted = difference_floor(in_order, values, profile, search=False)
        in_place = floor if profile is None else difference_floor(positions, values, profile)
        if as_fitted.level < MISLED * in_place.at_most(1):
            return noise
    sigma = noise.sigma * math.sqrt(min(floor.level, 1))
    return NoiseModel("white", sigma, floor.error, "white, allowing for the uneven spacing")


def _refitted_with_holes_filled(noise: NoiseModel, values: Floats, slots: Integers) -> NoiseModel:
    """Fit again on the even grid, where the noise shows between fast tones too; keep the lower."""
    slots = np.cumsum(np.diff(slots, prepend=slots[0]).clip(0, LONGEST_STEP))
    unit = FAR_LOWER * noise.sigma
    ((filled, _),) = fill_holes([Gapped((values - values.mean()) / unit, Variance(), slots)])
    # Centred values, like sound, have no level that the noise could depend on.
    (refitted,) = fit_noise([Source(unit * filled, is_sound=True)])
    sigma = refitted.sigma * math.sqrt(len(filled) / len(slots))  # stand-ins hold no noise
    is_lower = 0 < sigma * CLEARLY_LOWER < noise.sigma
    if not is_lower:
        return noise
    refitted = replace(refitted, sigma=sigma)
    if sigma < noise.sigma / 2:  # the stand-ins were too rough for this level
        return _refitted_with_holes_filled(refitted, values, slots)
    return refitted


def _profile(noise: NoiseModel, values: Floats) -> Floats | None:
    """The relative variance of each of the `values`; None if the noise is steady."""
    return noise.in_window(values, start=0, noisy=None, uncertainties=None).variance.profile
