"""Correct the noise model for samples that are missing, or lie at uneven times.

The first fit knows only the samples' order, in which uneven spacing makes some of the signal
look like noise. Where that can matter, the level is measured again at the true positions.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from blockshrink.arrays import (
    GOLDEN,
    SQUARE_MEDIAN,
    Floats,
    Integers,
    is_whole,
    median,
    root_mean_square,
)
from blockshrink.bases.clock import (
    grid_slots,
    has_equal_steps,
    pseudo_residuals,
    read_clock,
    typical_step,
    unevenness,
)
from blockshrink.bases.expansion import Variance
from blockshrink.blending.filling import Gapped, fill_holes
from blockshrink.noise.fit import NEGLIGIBLE, NoisyExcerpt, fit_noise
from blockshrink.noise.floor import ROUNDS, Floor
from blockshrink.noise.model import (
    SHORTEST,
    UNTOLD,
    DoubtfulNoise,
    Excerpt,
    LocalNoise,
    NoiseModel,
    NoisyWindow,
)
from blockshrink.rules.uneven import UNTRACED, find_sinusoids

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
        return _as_stated(deviations)
    # Counts tell their own uncertainty, and the root of each count would favour the low ones.
    if noise.count and (deviations is not None or is_whole(excerpt.values)):
        return noise
    positions = _uneven_positions(excerpt)
    if deviations is not None:
        return _checked_against_values(noise, excerpt.values, deviations, positions)
    if positions is None or not noise.sigma or _is_coarse(excerpt.values):
        return noise
    if (stabiliser := noise.stabiliser) is None:
        return _at_true_positions(noise, positions, excerpt.values)

    stabilised = stabiliser.forward(excerpt.values, stabiliser.knee)
    steady = _at_true_positions(stabiliser.noise, positions, stabilised)
    if steady is stabiliser.noise:
        return noise
    # The spacing's effect grows with the signal too, so the highest values must bear the level out.
    high = stabilised >= np.sort(stabilised)[-max(len(stabilised) // 4, SHORTEST)]
    floor = _difference_floor(positions[high], stabilised[high])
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
    floor = _difference_floor(positions, _standardised(values, noise))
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
    floors = [_trimmed_level(pseudo_residuals(positions, values, order), order) for order in (2, 3)]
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
        as_fitted = _difference_floor(in_order, values, profile, search=False)
        in_place = floor if profile is None else _difference_floor(positions, values, profile)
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
    (refitted,) = fit_noise([NoisyExcerpt(unit * filled, is_sound=True)])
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


# --------------------------------------------------------------------------------------------------
# The noise of samples that come with uncertainties.
#
# A table's column gives each sample's weight well, but its scale is often off. So the scale is
# checked against the scatter of the values.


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


def _as_stated(deviations: Floats) -> NoiseModel:
    """The noise that the uncertainties give, where the caller vouches for their scale."""
    return _from_uncertainties(deviations, factor=1, error=0)


def _checked_against_values(
    noise: NoiseModel, values: Floats, deviations: Floats, positions: Floats | None
) -> NoiseModel:
    """The uncertainties, scaled down if the values scatter less, and up if that is surely noise.

    `noise` was fitted without them. `positions` is None if the samples are evenly spaced.
    """
    unit = root_mean_square(deviations)
    is_even, is_rounded = positions is None, _is_coarse(values)
    values, variances = (values - values.mean()) / unit, (deviations / unit) ** 2
    if positions is None:
        positions = np.arange(len(values), dtype=float)
    floor = _difference_floor(positions, values, variances, search=not is_even)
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
    highest = _trimmed_level(residuals[precise.clip(1, len(residuals)) - 1], order=2)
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


# --------------------------------------------------------------------------------------------------
# The noise floor of samples at any positions, from their divided differences.
#
# Divided differences over the true times are free of the slope's effect, and the closer together
# their samples lie, the less signal they hold. Signal only ever adds to them, so the lowest sure
# level is the noise.


ORDERS = (1, 3, 6)
"""Low orders need few samples close together. High ones remove strong and fast signal better."""
FEWEST = 12
"""Differences from which a level is still estimated."""
TRIMMED_MEAN = 0.973
"""The mean of a standard normal value's square, where that is under `TRIM`."""
TRIM = 3.0**2
MISLED = 2.0
"""Signal has raised a level if that is this many times the lowest."""
SHUFFLE = 0.05
"""Spans within this share of each other are taken in mixed order, so from all over the signal."""
MOST_RAISED, SHORT = 2.0, 64
"""Differences above so many times the fitted level are signal, given at least so many samples."""
HEAVY = 3.2
"""The 95% point of sizes over their median is 2.9 in Gaussian noise."""
COARSE = 0.3
"""The share of equal neighbours that rounding to steps of one noise deviation gives."""


def _is_coarse(values: Floats) -> bool:
    """Whether so many neighbours are equal that differences show the rounding, not the noise."""
    return bool(np.count_nonzero(values[1:] == values[:-1]) > COARSE * len(values))


def at_least_its_differences(noise: NoiseModel, excerpt: Excerpt) -> NoiseModel:
    """The model for a derivative, to which too low a level does far more harm than too high a one.

    Steady white noise is raised to what the differences may well hold, unless that is mostly
    signal. In a short or uneven record they also stand in for a fit that found far less.
    """
    some = slice(RUN * RUNS)
    values = excerpt.values[some]
    if noise.local or noise.stabiliser or noise.spectrum is not None or _is_coarse(values):
        return noise
    positions = _uneven_positions(excerpt)
    is_weak = len(values) < SHORT or positions is not None
    positions = np.arange(len(values), dtype=float) if positions is None else positions[some]
    unit = root_mean_square(values - values.mean())
    floor = _difference_floor(positions, (values - values.mean()) / unit, search=False)
    sigma = unit * math.sqrt(floor.at_most(1))
    if noise.sigma < sigma < MOST_RAISED * noise.sigma:
        return noise.times((sigma / noise.sigma) ** 2)
    if is_weak and noise.sigma < sigma and NEGLIGIBLE**2 < floor.level < UNTRACED:
        return NoiseModel("white", sigma, floor.error, "white, judging by the differences")
    return noise


def has_heavy_tails(values: Floats) -> bool:
    """Whether far more of the second differences are large than in Gaussian noise."""
    if len(values) < SHORT:
        return False
    middle, high = np.quantile(np.abs(np.diff(values, 2)), [0.5, 0.95])
    return bool(high > HEAVY * middle > 0)


def _difference_floor(
    positions: Floats, values: Floats, variances: Floats | None = None, *, search: bool = True
) -> Floor:
    """The lowest sure level of the differences: of all, of the closest half, quarter and so on.

    With `search`, what is left beside the signal's sinusoids, if it has any, is looked at too.
    """
    # A value that is held, or a row that is doubled, would pass for a pair without noise.
    fresh = np.diff(values, prepend=np.nan) != 0
    if np.count_nonzero(fresh) > FEWEST:
        positions, values = positions[fresh], values[fresh]
        variances = None if variances is None else variances[fresh]
    signals = [values]
    weights = np.ones(len(values)) if variances is None else 1 / variances
    if search and (sinusoids := find_sinusoids(positions, values, weights)):
        signals.append((values - sinusoids.values) / math.sqrt(1 - sinusoids.leverages.mean()))
    floors, of_all = [], math.inf
    for order in ORDERS:
        spans = positions[order:] - positions[:-order]
        closest_first = np.argsort(spans * (1 + SHUFFLE * (GOLDEN * np.arange(len(spans)) % 1)))
        for signal in signals:
            residuals = pseudo_residuals(positions, signal, order, variances)[closest_first]
            floors.append(_trimmed_level(residuals, order))
            of_all = min(of_all, floors[-1].level)
            while search and len(residuals := residuals[: len(residuals) // 2]) >= FEWEST:
                floors.append(_trimmed_level(residuals, order))
    # Of many small samples some are low by luck, the more so as their levels are skewed.
    sure = min(floors, key=lambda floor: floor.at_most(3 * (1 + floor.error)))
    if of_all < MISLED * sure.level:
        return sure
    # The signal is too fast for most of the samples, so it likely raises this level too.
    lowest = min(floors, key=lambda floor: floor.at_most(1))
    if of_all < UNTRACED * np.mean(weights * (values - values.mean()) ** 2):
        return lowest
    # If it is hardly traced at all, too high a level does harm, and too low a level costs little.
    return lowest._replace(level=lowest.at_most(-1))


def _trimmed_level(residuals: Floats, order: int) -> Floor:
    """The variance of the residuals, less those that edges and peaks have made large."""
    squares = residuals * residuals
    level = median(squares) / SQUARE_MEDIAN or float(squares.mean())
    kept = squares
    for _ in range(ROUNDS):
        count, kept = len(kept), squares[squares <= TRIM * level]
        level = float(kept.mean()) / TRIMMED_MEAN or level
        if len(kept) == count:
            break
    # Neighbouring differences share samples, so this many of them count as one.
    overlap = math.comb(4 * order, 2 * order) / math.comb(2 * order, order) ** 2
    return Floor(level, math.sqrt(3 * overlap / len(kept)), len(kept) / len(squares))
