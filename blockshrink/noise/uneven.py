"""The noise of samples that lie at uneven times, or come with uncertainties.

On a slope, uneven spacing looks like noise to a fit that knows only the samples' order. Divided
differences over the true times are free of that, and the closer together their samples lie, the
less signal they hold. Signal only ever adds to them, so the lowest sure level is the noise.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from blockshrink.arrays import GOLDEN, Floats, median
from blockshrink.bases.clock import has_equal_steps, pseudo_residuals, read_clock
from blockshrink.bases.variance import Variance
from blockshrink.noise.floor import Floor
from blockshrink.noise.model import DoubtfulNoise, Excerpt, LocalNoise, NoiseModel, NoisyWindow
from blockshrink.rules.sinusoids import find_sinusoids

ODD_STEP, FEW_ODD = 0.05, 0.005
"""A step is odd if it differs by this share from the last. The fit bears this share of such."""
OVERLAP = {1: 1.5, 2: 1.9, 3: 2.3}
"""For each order of differences, how many of them count as one, since neighbours share samples."""
FEWEST = 12
"""Differences from which a level is still estimated."""
TRIMMED_MEAN, SQUARE_MEDIAN = 0.973, 0.455
"""Of a standard normal value's square: its mean where it is under `TRIM`, and its median."""
TRIM = 3.0**2
SURE = 2.0
"""Standard errors by which two levels must differ."""
ROUGHER = 1.3
"""The spacing has misled the fit if the values are this much rougher in order than in place."""
MISLED = 2.0
"""Signal has raised a level if that is this many times the lowest."""
NEARLY_EQUAL = 2.0
"""Variances that differ by less than this factor leave the first fit valid."""
MOSTLY_SIGNAL = 0.5
"""Scatter beyond the uncertainties may be removed if it is under this share of the variance."""
UNDERSTATED = 10
"""Uncertainties are raised by at most this factor. Scatter beyond that is kept."""
COARSE = 0.3
"""The share of equal neighbours that rounding to steps of one noise deviation gives."""
NEARBY = 17
"""An uncertainty is compared with the median of a group of this many."""
SUREST, VAGUEST = 0.01, 1000
"""It is kept within these multiples of that median, so that no sample dominates."""
UNIT_RANGE = 1e3
"""A window's unit of variance is at most this many times its lowest, for the sake of precision."""


def with_sampling(noise: NoiseModel, excerpt: Excerpt, *, trust_uncertainties: bool) -> NoiseModel:
    """Correct `noise`, which was fitted as if the samples were evenly spaced and equally certain.

    Unless the uncertainties are trusted, they only give the noise's shape and a likely level.
    """
    deviations = None if excerpt.uncertainties is None else usable(excerpt.uncertainties)
    if deviations is not None and trust_uncertainties:
        return _from_uncertainties(deviations, factor=1, error=0)
    # Counts tell their own uncertainty, and the root of each count would favour the low ones.
    if noise.never_negative:
        return noise
    if deviations is not None:
        return _checked_against_values(noise, excerpt, deviations)
    if not noise.sigma or _is_coarse(excerpt.values):
        return noise
    if (positions := _uneven_positions(excerpt)) is None:
        return noise
    if (stabiliser := noise.stabiliser) is None:
        return _at_true_positions(noise, positions, excerpt.values)

    stabilised = stabiliser.forward(excerpt.values, stabiliser.knee)
    steady = _at_true_positions(stabiliser.noise, positions, stabilised)
    if steady is stabiliser.noise:
        return noise
    return replace(
        steady,
        name=noise.name,
        sigma=noise.sigma * steady.sigma / stabiliser.noise.sigma,
        finding=f"about {100 * steady.sigma:.2g}% of the signal",
        stabiliser=replace(stabiliser, noise=steady),
    )


def _at_true_positions(noise: NoiseModel, positions: Floats, values: Floats) -> NoiseModel:
    """White noise at the level that the positions show, if the spacing has misled the fit."""
    profile = noise.in_window(values, start=0, noisy=None, uncertainties=None).variance.profile
    values, in_order = (values - values.mean()) / noise.sigma, np.arange(len(values), dtype=float)
    roughness = [np.mean(pseudo_residuals(at, values, 3) ** 2) for at in (in_order, positions)]
    is_misled = roughness[0] > ROUGHER * roughness[1]
    is_white = noise.spectrum is None and profile is None
    if not is_white and not is_misled:
        as_fitted = _floor(in_order, values, profile, search=False)
        if as_fitted.level < MISLED * _floor(positions, values, profile).at_most(1):
            return noise
    floor = _floor(positions, values)
    if is_white and floor.at_most(1) >= 1:
        return replace(noise, doubtful=None, missed=0.0) if is_misled else noise
    sigma = noise.sigma * math.sqrt(min(floor.level, 1))
    return NoiseModel("white", sigma, floor.error, "white, between samples that lie close together")


def _is_coarse(values: Floats) -> bool:
    """Whether so many neighbours are equal that differences show the rounding, not the noise."""
    return bool(np.count_nonzero(values[1:] == values[:-1]) > COARSE * len(values))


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


def _checked_against_values(noise: NoiseModel, excerpt: Excerpt, deviations: Floats) -> NoiseModel:
    """The uncertainties, scaled down if the values scatter less, and up if that is surely noise."""
    unit = _root_mean_square(deviations)
    values, variances = (excerpt.values - excerpt.values.mean()) / unit, (deviations / unit) ** 2
    positions = _uneven_positions(excerpt)
    is_even = positions is None
    if positions is None:
        positions = np.arange(len(values), dtype=float)
    floor = _floor(positions, values, variances, search=not is_even)
    if _is_coarse(excerpt.values) or variances.max() < NEARLY_EQUAL * variances.min():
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
    highest = _level(residuals[precise.clip(1, len(residuals)) - 1], order=2)
    is_noise = highest.at_most(-SURE) <= floor.at_most(1)
    if is_noise and factor < UNDERSTATED and floor.level < MOSTLY_SIGNAL * values.var():
        return _from_uncertainties(deviations, factor=factor, error=floor.error)
    excess = unit * math.sqrt(floor.level - 1)
    return replace(as_given, doubtful=DoubtfulNoise(excess, f"--sigma {unit * factor:.2g}"))


def _from_uncertainties(deviations: Floats, *, factor: float, error: float) -> NoiseModel:
    unit = _root_mean_square(deviations)
    finding = "as the uncertainties give it"
    if factor != 1:
        finding = f"{factor:.2g} times the uncertainties, judging by the scatter"
    return NoiseModel("uncertainties", factor * unit, error, finding, local=partial(_local, unit))


def _local(unit: float, window: NoisyWindow) -> LocalNoise:
    deviations = None if window.uncertainties is None else usable(window.uncertainties)
    if deviations is None:
        return LocalNoise(1.0, Variance())
    variances = (deviations / unit) ** 2
    level = min(variances.mean(), UNIT_RANGE * variances.min())
    return LocalNoise(float(level), Variance(None, variances / level))


def _root_mean_square(deviations: Floats) -> float:
    largest = float(deviations.max())  # dividing by it keeps the squares in range
    return largest * math.sqrt(np.mean((deviations / largest) ** 2))


def _uneven_positions(excerpt: Excerpt) -> Floats | None:
    """Where the samples lie, strictly rising; None if nearly all are evenly spaced."""
    times = excerpt.indices if excerpt.times is None else excerpt.times
    if has_equal_steps(times) or _is_mostly_even(np.abs(np.diff(times))):
        return None
    positions = times.astype(float)
    if excerpt.times is not None:
        positions = read_clock(times, excerpt.values).positions
    steps = np.diff(positions)
    if _is_mostly_even(steps):
        return None
    # Set a hair apart, repeated measurements give differences of their own noise alone.
    hair = max(1e-6 * median(steps[steps > 0]), 1e-12 * positions[-1])
    return np.asarray(positions + hair * np.arange(len(positions)))


def _is_mostly_even(steps: Floats) -> bool:
    odd = np.abs(np.diff(steps)) >= ODD_STEP * steps[1:]
    return bool(np.count_nonzero(odd) < FEW_ODD * len(odd))


def _floor(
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
    for order in OVERLAP:
        spans = positions[order:] - positions[:-order]
        # Equal spans are shuffled, so that any share of them comes from all over the signal.
        closest_first = np.argsort(spans * (1 + ODD_STEP * (GOLDEN * np.arange(len(spans)) % 1)))
        for signal in signals:
            residuals = pseudo_residuals(positions, signal, order, variances)[closest_first]
            floors.append(_level(residuals, order))
            of_all = min(of_all, floors[-1].level)
            while search and len(residuals := residuals[: len(residuals) // 2]) >= FEWEST:
                floors.append(_level(residuals, order))
    # Of many small samples some are low by luck, the more so as their levels are skewed.
    sure = min(floors, key=lambda floor: floor.at_most(3 * (1 + floor.error)))
    if of_all < MISLED * sure.level:
        return sure
    # The signal is too fast for most of the samples, so it likely raises this level too.
    return min(floors, key=lambda floor: floor.at_most(1))


def _level(residuals: Floats, order: int) -> Floor:
    """The variance of the residuals, less those that edges and peaks have made large."""
    squares = residuals * residuals
    level = median(squares) / SQUARE_MEDIAN or float(squares.mean())
    for _ in range(3):
        kept = squares[squares <= TRIM * level]
        level = float(kept.mean()) / TRIMMED_MEAN or level
    return Floor(level, math.sqrt(3 * OVERLAP[order] / len(kept)), len(kept) / len(squares))
