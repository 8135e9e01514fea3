"""Noise below a converter's step, which shows only as flicker between neighbouring levels."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, median, ranked
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.noise import colored
from blockshrink.noise.model import NONE, Evidence, NoiseModel

RESOLVED = 0.36
"""From this variance on, in squared steps, rounding is just a part of Gaussian noise."""
FLICKER = 1 / 6
"""Mean variance of a value that hops between the two levels around it."""
ROUNDING = 1 / 12
FINE_STEPS = 2000
"""With more steps than this across the signal, rounding alone is not worth removing."""
OUTWEIGHS = 2.0
"""Smooth noise must have this many times the variance of the rounding to be modelled."""
SLOW_FLICKER = 1 / 4
"""Variance of a value that lingers on each of two levels in turn."""
LONGEST_VISIT = 16
"""Samples. A value that usually stays longer on a neighbouring level is following the signal."""
EXACT = 10
"""Off the grid, flicker counts only if its jolts are this many times the usual ones."""
STAIRS = 8
"""A signal that climbs through this many levels, one at a time, is a rounded slope."""


def fit(evidence: Evidence, insist: bool) -> NoiseModel | None:
    values, floor = evidence.values, evidence.floor.level
    moves = np.diff(values)
    moves = moves[moves != 0]
    step = _step(np.abs(moves))
    square = (step / evidence.scale) ** 2  # variances here are in the units of the floor
    restless = len(moves) > 0.98 * len(values)
    if (restless or not step) and (flicker := _flicker_on_curve(evidence)):
        return flicker
    if not step or floor > RESOLVED * square:
        return None
    single = np.abs(moves) < 1.5 * step
    steps = np.ptp(values) / step
    if floor < 1.5 * ROUNDING * square and steps > FINE_STEPS:
        return _filtered(evidence, ROUNDING * square) or NONE
    # A fast signal is seldom on one level twice, and its floor can be trusted.
    if single.mean() < 0.2 or restless:
        return None
    excursions = _excursions(values, step)
    if steps > 2 and (slow := _slow_flicker(excursions, step)):
        return _filtered(evidence, ROUNDING * square) or slow
    if np.mean(excursions <= 2) > 0.1:  # a clean square wave takes no step back at once
        variance = max(floor, FLICKER * square)
    elif steps >= STAIRS:
        variance = max(floor, ROUNDING * square)
    else:
        return NONE
    finding = f"mostly the rounding to steps of {step:.3g}"
    sigma = evidence.scale * variance**0.5
    return _filtered(evidence, variance) or NoiseModel("quantized", sigma, 0.1, finding)


def _filtered(evidence: Evidence, rounding: float) -> NoiseModel | None:
    """Noise that is smooth enough to hide from the floor, if it outweighs the `rounding`."""
    floor = replace(evidence.floor, level=rounding)
    found = colored.fit(replace(evidence, floor=floor), False)
    if not found or found.spectrum is None:
        return None
    power = np.maximum((found.sigma / evidence.scale) ** 2 * found.spectrum, rounding)
    if power.mean() < OUTWEIGHS * rounding:
        return None
    sigma = evidence.scale * float(power.mean()) ** 0.5
    return replace(found, sigma=sigma, spectrum=power / power.mean())


def _step(sizes: Floats) -> float:
    """The amount of which all moves are multiples, to the digits they were saved with; or 0."""
    step = median(sizes[sizes < 1.5 * sizes.min()])
    multiples = sizes[sizes < 4.5 * step] / step
    on_grid = np.abs(multiples - np.rint(multiples)) < 0.2
    return step if len(multiples) >= 8 and on_grid.mean() > 0.95 else 0.0


def _slow_flicker(lengths: Floats, step: float) -> NoiseModel | None:
    """Noise behind a narrow bandwidth stays on a level for some samples before it turns back."""
    # Of two in a row, the shorter is the noise's and the longer a rest between its visits.
    visits = np.minimum(lengths[1:], lengths[:-1])[np.isfinite(lengths[1:] + lengths[:-1])]
    if len(visits) < max(16, len(lengths) / 20):
        return None
    usual = median(visits)
    keeps_time = np.mean(np.abs(visits / usual - 1) > 0.2) < 0.25  # as pulses do, and noise not
    if keeps_time or not 2 <= usual <= LONGEST_VISIT:
        return None
    memory = 1 - 1 / usual
    shape = (1 - memory**2) / np.abs(1 - memory * np.exp(2j * np.pi * FREQUENCIES)) ** 2
    power = np.maximum(SLOW_FLICKER * shape, ROUNDING)
    finding = f"slow flicker between steps of {step:.3g}"
    return NoiseModel("quantized", step * power.mean() ** 0.5, 0.3, finding, power / power.mean())


def _flicker_on_curve(evidence: Evidence) -> NoiseModel | None:
    """A baseline correction takes the values off their grid, but leaves the flicker's steps."""
    moves = np.diff(evidence.values)
    jolts = np.abs(moves[1:-1] - (moves[:-2] + moves[2:]) / 2)
    if median(jolts) * EXACT > ranked(jolts, int(0.95 * (len(jolts) - 1))):
        return None
    moves = moves[2:-2] - np.sort(sliding_window_view(moves, 5))[:, 2]
    step = median(np.sort(np.abs(moves))[-1 - len(moves) // 10 :])
    if not 0 < 3 * step < np.ptp(evidence.values):  # with no curve under it, it is the signal
        return None
    multiples = np.rint(moves / step)
    if np.mean(np.abs(moves / step - multiples)[multiples != 0] < 0.1) < 0.6:
        return None
    slow = _slow_flicker(_excursions(np.cumsum(multiples), 1), step)
    return slow and (_filtered(evidence, ROUNDING * (step / evidence.scale) ** 2) or slow)


def _excursions(values: Floats, step: float) -> Floats:
    """For each move, the samples until the next takes it back; infinite if that does not."""
    at = np.flatnonzero(np.diff(values))
    moves = (values[at + 1] - values[at]) / step
    return np.where(np.abs(moves[1:] + moves[:-1]) < 0.5, np.diff(at), np.inf)
