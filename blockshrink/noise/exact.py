"""Values that recur exactly, where noise would have made them differ."""

import math
from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.noise.model import UNTOLD, DoubtfulNoise, NoiseModel
from blockshrink.noise.rounding import rounding_step

RARELY = 0.005
"""Noise makes far more than this share of the moves turn back."""
PILED = 3
"""Values pile up at an extreme that occurs over this many times as often as the next value."""
LEAP, OFTEN = 3, 0.02
"""Amounts come in bursts if this share of the samples leap so many deviations from a zero."""


def unless_exact(noise: NoiseModel, values: Floats) -> NoiseModel:
    """The `noise` that was fitted to the `values`, or only a doubt if they show none."""
    if not (sigma := noise.without_margin().sigma):
        return noise
    if _comes_in_bursts(values, sigma):
        return replace(UNTOLD, finding="none that could be told from amounts that are often zero")
    if _never_flickers(values, sigma):
        is_rounding = rounding_step(values) > sigma or _last_digit_exceeds(values, 2 * sigma)
        doubtful = DoubtfulNoise(sigma, "--noise quantized") if is_rounding else None
        return replace(UNTOLD, doubtful=doubtful)
    return noise


def _never_flickers(values: Floats, sigma: float) -> bool:
    """Whether the values never flicker, as they would with noise of `sigma`.

    A staircase and a schedule are like a slow curve that was rounded, but are meant as they stand.
    """
    moves = values[1:] - values[:-1]
    rising = moves[moves != 0] > 0
    turns = rising[1:] != rising[:-1]
    rare, rests = RARELY * len(rising) + 2, 1 - len(rising) / len(moves)
    if rests > 1 / 2:
        return bool(np.count_nonzero(turns[1:] & turns[:-1]) <= rare)
    if np.count_nonzero(turns) > rare:
        return False
    return rests > RARELY or _last_digit_exceeds(values, 2 * sigma)


def _comes_in_bursts(values: Floats, sigma: float) -> bool:
    """Whether the values keep leaping to and from an exact zero, as rain does.

    Their supposed noise of `sigma` is then only the smallest of the amounts.
    """
    if values.min() != 0 or (zeros := pile_at(values, 0)) is None:
        return False
    leaps = np.abs(np.diff(values))[zeros[1:] != zeros[:-1]] > LEAP * sigma
    return bool(np.count_nonzero(leaps) > OFTEN * len(values))


def pile_at(values: Floats, extreme: float) -> Mask | None:
    """Which values equal their `extreme`, if they pile up there; else None."""
    pile = values == extreme
    count = np.count_nonzero(pile)
    if not PILED < count < len(values):
        return None
    distances = np.abs(values[~pile] - extreme)
    return pile if count > PILED * np.count_nonzero(distances == distances.min()) else None


def _last_digit_exceeds(values: Floats, least: float) -> bool:
    """Whether, by the values' significant digits, the largest one's last is coarser than that."""
    sizes = np.abs(values[values != 0])
    powers = np.floor(np.log10(sizes))
    digits = math.floor(powers.max() - math.log10(least))
    scaled = sizes / 10**powers * 10.0**digits
    return bool(np.all(np.abs(scaled - np.rint(scaled)) < 1e-3))
