"""Angles that wrap around: a heading that crosses north moves by a degree, and not by 359."""

import math
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.noise.discrete import pile_at

CIRCLES = ((0, math.tau), (-math.pi, math.tau), (0, 360), (-180, 360))
"""Where each starts, and the length of its turn."""
ROUNDING = 5e-3
"""Rounded values may lie this share of a turn outside their circle, or short of its seam."""
BLOCK = 2**16
FAR, HALFWAY = 3 / 4, 1 / 8
"""Shares of a turn. Many steps across the seam are longer than the first, and few of any steps lie
within the second of a half turn, which could go either way."""
USUAL, BESIDE = 2.5, np.array([[-4, -3, -2, -1], [0, 1, 2, 3]])
"""A step across the seam is at most so many times as long as those on its calmer side."""
UNUSUAL = 0.25
"""This share of an angle's steps across the seam are longer all the same."""
ODDS = 20
"""Leaps that come so near a whole turn must be this much likelier of an angle than by chance."""


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """The `given` angles, with whole turns added so that they never leap.

    Attributes
    ----------
    low, turn
        Where their circle starts, and its length.
    leaps, turns
        The index after each leap; and the turns to add before the first leap, and from each on.
    calm
        A value that piles up at the seam, as 0 does for a wind vane at rest. It reads as missing.
    """

    given: Samples
    low: float
    turn: float
    leaps: Integers
    turns: Integers
    calm: float

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, part: slice, /) -> Floats:
        values = np.asarray(self.given[part], float)
        turns = self.turns[self.leaps.searchsorted(np.arange(*part.indices(len(self))), "right")]
        return np.where(values == self.calm, np.nan, values + self.turn * turns)

    def wrapped(self, values: Floats) -> Floats:
        """Those that have left the circle, brought back onto it."""
        with np.errstate(invalid="ignore"):  # infinities are missing, and stay
            is_off = np.abs(values - self.low - self.turn / 2) > self.turn / 2
            return np.where(
                is_off & np.isfinite(values), (values - self.low) % self.turn + self.low, values
            )


def unwrapped(samples: Samples) -> Samples:
    """The samples as `Unwrapped` if they are angles that cross their seam; else the very same."""
    lowest, highest = math.inf, -math.inf
    for start in range(0, len(samples), BLOCK):
        values = samples[start : start + BLOCK]
        values = values[np.isfinite(values)]
        lowest = min(lowest, float(values.min(initial=np.inf)))
        highest = max(highest, float(values.max(initial=-np.inf)))
    for low, turn in CIRCLES:
        slack = ROUNDING * turn
        if low - slack <= lowest < highest - FAR * turn and highest <= low + turn + slack:
            return _on_circle(samples, low, turn) or samples
    return samples


def _on_circle(samples: Samples, low: float, turn: float) -> Unwrapped | None:
    """None unless the signal goes on across the seam as it does elsewhere, unlike a square wave."""
    leaps, signs, last = [], [], np.zeros(0)
    calm, far, halfway, log_odds = math.nan, 0, 0, 0.0
    for start in range(0, len(samples), BLOCK):
        values = np.asarray(samples[start : start + BLOCK], float)
        present = np.isfinite(values)
        if not start and (values == low).any() and pile_at(values[present], low) is not None:
            calm = low
        indices = np.flatnonzero(present & (values != calm))
        if not len(indices):
            continue
        steps = np.diff(values[indices], prepend=last if len(last) else values[indices[0]]) / turn
        last, sizes = values[indices[-1:]], np.abs(steps)
        leaps.append(start + indices[sizes > 1 / 2])
        signs.append(-np.sign(steps[sizes > 1 / 2]))

        on_circle, across = np.minimum(sizes, 1 - sizes), np.flatnonzero(sizes > FAR)
        others, among = on_circle[sizes <= FAR], across - np.arange(len(across))
        beside = np.append(others, 0).take(among + BESIDE[..., None], mode="wrap").max(1).min(0)
        is_usual = on_circle[across] <= np.maximum(USUAL * beside, ROUNDING)
        nearness = np.maximum(on_circle[across], beside) / (1 - FAR)
        log_odds -= np.log(np.where(is_usual, nearness.clip(ROUNDING, 1), 1 / UNUSUAL)).sum()
        far += len(across)
        halfway += int(np.sum(on_circle > 1 / 2 - HALFWAY))
    if far <= halfway or log_odds < math.log(ODDS):
        return None
    turns = np.cumsum(np.concatenate(([0], *signs)))
    return Unwrapped(samples, low, turn, np.concatenate(leaps), turns, calm)
