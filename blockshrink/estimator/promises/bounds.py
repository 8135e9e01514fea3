"""Hold each sample of an estimate within what its noise, and the facts of its signal, allow.

Every bound is an interval that holds the input's own value. So they all hold together, and still
do after two windows are cross-faded.
"""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats, median, moving_mean, runs
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.promises.stretches import FURTHEST
from blockshrink.estimator.settings import Settings
from blockshrink.noise.exact import pile_at
from blockshrink.noise.model import NoiseModel

LEAPS = "some scatter is far louder than the rest, and nearly as large as the signal"
LOUDER, RAISED = 100, 4
"""Such scatter has this many times the usual variance somewhere, and this many times all along."""
NATURAL_LIMITS = np.array((-np.inf, -100, -1, 0, 1, 100, np.inf))
"""Amounts, shares and percentages end at these."""
BESIDE = 5
"""Samples around a value in a pile that stay. Shrinking only the others would bias their sum."""
RISES_PER_RESTART = 4
"""A meter rises at least this often for each time that it starts again."""


def within_bounds(chunk: Chunk, noise: NoiseModel, settings: Settings) -> Chunk:
    """The chunk with each sample held within its bounds, and with errors that show where it was."""
    if not chunk.treated:  # only hum and spikes may have gone
        return _within_facts(chunk, noise, settings) if _is_mended(chunk, settings) else chunk
    held = _within_noise(chunk, noise, settings.strength)
    if noise.name == "varying" and not noise.is_known:
        held = _with_leaps(held, noise)
    held = _within_facts(held, noise, settings)
    return held if held is chunk else _accounted_for(held, chunk, noise)


def with_its_direction(chunk: Chunk, times: Floats | None) -> Chunk:
    """The chunk of a first derivative, which is never negative if the signal never falls."""
    assert chunk.derivative is not None
    values = chunk.original[np.isfinite(chunk.original)]
    steps = np.diff(values) * (-1 if times is not None and times[-1] < times[0] else 1)
    low, high = (0 if np.all(steps >= 0) else -np.inf), (0 if np.all(steps <= 0) else np.inf)
    return replace(chunk, derivative=chunk.derivative.clip(low, high))


def _direction_of(values: Floats) -> int:
    """1 if the values never fall, -1 if they never rise, and else 0. A meter may start again."""
    steps = values[1:] - values[:-1]
    rises, falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if max(rises, falls) <= RISES_PER_RESTART * min(rises, falls):
        return 0
    direction = 1 if rises > falls else -1
    heights, back = direction * values, np.flatnonzero(direction * steps < 0)
    heights = heights - heights.min()
    return direction if np.all(heights[back + 1] < heights[back] / 2) else 0


def _within_noise(chunk: Chunk, noise: NoiseModel, strength: float) -> Chunk:
    """Efron and Morris's limited translation (1971). Even where counts are rare, two may fall."""
    unit, values = FURTHEST * noise.sigma * strength, chunk.without_interference
    if noise.stabiliser:  # such noise multiplies, so it has a long tail
        in_logarithms = FURTHEST * noise.stabiliser.noise.sigma * strength
        unit *= np.expm1(in_logarithms) / in_logarithms
    furthest = np.maximum(unit * np.sqrt(chunk.variance), 2 * noise.count)
    with np.errstate(invalid="ignore"):  # infinities are missing
        if not np.any(np.abs(chunk.denoised - values) > furthest):
            return chunk
    return chunk.with_denoised(chunk.denoised.clip(values - furthest, values + furthest))


def _with_leaps(chunk: Chunk, noise: NoiseModel) -> Chunk:
    """Keep passages that are taken for bursts of noise, if no signal stands out above them."""
    variance, signal = np.asarray(chunk.variance), chunk.denoised[np.isfinite(chunk.denoised)]
    usual = median(variance)
    loud = variance > max(LOUDER * usual, float(np.var(signal / noise.sigma)) / 8)
    if not loud.any():
        return chunk
    kept = np.zeros(len(loud), bool)
    for start, stop in runs(variance > RAISED * usual):
        kept[start:stop] = loud[start:stop].any()
    chunk = chunk.with_denoised(np.where(kept, chunk.without_interference, chunk.denoised))
    return replace(chunk, doubt=LEAPS, doubted=kept)


def _within_facts(chunk: Chunk, noise: NoiseModel, settings: Settings) -> Chunk:
    finite = np.isfinite(chunk.original)
    present = slice(None) if finite.all() else finite
    values, output = chunk.original[present], chunk.restored[present]
    lowest, highest = float(values.min()), float(values.max())
    low: Floats | float = NATURAL_LIMITS[NATURAL_LIMITS.searchsorted(lowest, "right") - 1]
    high: Floats | float = NATURAL_LIMITS[NATURAL_LIMITS.searchsorted(highest)]

    # Zeros are common among counts, and the user may want a dropout or rounding mended.
    stays = None
    if (
        not (noise.count and noise.is_known)
        and not _is_mended(chunk, settings)
        and settings.noise != "quantized"
    ):
        if (pile := pile_at(values, lowest)) is not None:
            low, stays = lowest, pile
        if (pile := pile_at(values, highest)) is not None:
            high, stays = highest, pile if stays is None else pile | stays
        if direction := _direction_of(values):
            below, above = _midpoints(values, direction)
            low, high = np.maximum(low, below), np.minimum(high, above)
    if stays is None and np.all(low <= output) and np.all(output <= high):
        return chunk

    held = output.clip(low, high)
    if stays is not None:
        np.copyto(held, values, where=moving_mean(stays.astype(np.float32), BESIDE) > 0)
    restored = chunk.restored.copy()
    restored[present] = held
    denoised = restored
    if chunk.restored is not chunk.denoised:
        denoised = chunk.denoised.copy()
        denoised[present] += held - output
    return replace(chunk, denoised=denoised, restored=restored)


def _is_mended(chunk: Chunk, settings: Settings) -> bool:
    """Whether hum or spikes were taken out of the chunk, when the user asked to remove some."""
    before, after = chunk.original, chunk.without_interference
    return bool(settings.remove) and not np.array_equal(before, after, equal_nan=True)


def _midpoints(values: Floats, direction: int) -> tuple[Floats, Floats]:
    """Bounds halfway to each value's neighbours. Whatever lies within them keeps their order."""
    halves = (direction * np.diff(values)).clip(0) / 2 * direction
    back, forth = values - np.append(0, halves), values + np.append(halves, 0)
    forth[:-1] = np.where(halves, back[1:], forth[:-1])  # the very same number, despite rounding
    return (back, forth) if direction > 0 else (forth, back)


def _accounted_for(held: Chunk, estimate: Chunk, noise: NoiseModel) -> Chunk:
    """A sample keeps its noise as far as it was held back from the `estimate`.

    Where it stops halfway, either end may be the truth, which adds to its error.
    """
    with np.errstate(invalid="ignore"):
        at = np.flatnonzero(np.abs(held.denoised - estimate.denoised) > 0)
    values, new, old = held.without_interference[at], held.denoised[at], estimate.denoised[at]
    moved, held_back = np.abs(new - values) / noise.sigma, np.abs(new - old) / noise.sigma
    followed = moved / (moved + held_back)
    variance = np.broadcast_to(held.variance, len(held.original))[at]

    divergence = np.array(held.weighted_divergence)
    divergence[at] = followed * divergence[at] + (1 - followed) * variance
    if held.errors is None:
        return replace(held, weighted_divergence=divergence)
    errors = held.errors.copy()
    squares = (followed * errors[at] / noise.sigma) ** 2 + (1 - followed**2) * variance
    errors[at] = noise.sigma * np.sqrt(squares + np.minimum(moved, held_back) ** 2)
    return replace(held, weighted_divergence=divergence, errors=errors)
