"""What counts as evidence of an event, and the layout in which many windows are searched at once.

An *atom* is a short waveform of unit length. Its *score* is its inner product with a residual,
over the standard deviation that the noise gives that: standard normal, if there is only noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked

USUAL_LENGTH = 8192
"""The window for which `bar` is set. Shorter ones keep it, since they have less to lose."""
MARGIN = 9.5
"""With this, noise reaches the bar of one kind of atom in about 1 window of 1,500."""
LEAST_LOSS = 1.3
LEAST_SHARE = 0.19
"""An event that seems to have lost a smaller score, or share, has lost only the noise on it."""
LONGEST_STEP = 512
"""Samples between two places that are searched, at the widest scale."""
FEW = 4
SAMPLES_PER_FIND = 1000
"""More finds at one scale than `FEW`, and one in each so many samples, are not one-off events.
They are heavy tails of the noise, or a habit of the candidate that left them."""
STANDS_OUT = 1.15
"""An event then has to exceed those by this factor."""


class Event(NamedTuple):
    """Something in window number `window` that noise would not produce.

    Attributes
    ----------
    start, shape
        Its waveform from index `start` on, up to a positive factor. It lies within the window.
    score, bar
        The evidence for it, and what it has to exceed in a window of `USUAL_LENGTH`.
    variance
        The variance of the noise along its first atom, where the noise's profile is 1.
    atoms
        How many atoms were fitted.
    """

    window: int
    start: int
    shape: Floats
    score: float
    bar: float
    variance: float
    atoms: int = 1


def bar(density: Floats | float) -> Floats:
    """The score that noise seldom reaches, given `density` independent tries per sample.

    Wide atoms fit in fewer places, so less is asked of them, as in the multiscale tests of
    Dümbgen and Spokoiny (2001).
    """
    return np.asarray(np.sqrt(2 * np.log(density * USUAL_LENGTH) + MARGIN))


def least_loss(score: Floats | float) -> Floats:
    """How much of an event with this score must be in the residual, for it to be put back."""
    return np.asarray(np.maximum(LEAST_SHARE * score, LEAST_LOSS))


class Row:
    """Windows laid end to end, with a gap before each, and starts at multiples of `alignment`.

    That is a multiple of every step by which a search goes through even the longest window, so what
    is found in a window does not depend on the others.
    """

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = np.array(lengths)
        self.alignment = alignment = min(1 << max(lengths).bit_length() - 2, LONGEST_STEP)
        spans = (-(-self.lengths // alignment) + 1) * alignment
        self.starts = alignment + np.cumsum(spans) - spans
        self.size = alignment + int(spans.sum())

    def lay(self, arrays: Sequence[Floats]) -> Floats:
        """One array of each window, with zeros in the gaps."""
        row = np.zeros(self.size, np.result_type(*{each.dtype for each in arrays}))
        for start, each in zip(self.starts.tolist(), arrays, strict=True):
            row[start : start + len(each)] = each
        return row

    def windows_at(self, places: Integers) -> Integers:
        """The window in which, or in the gap after which, each place lies."""
        return np.maximum(np.searchsorted(self.starts, places, "right") - 1, 0)

    def crowding(self, windows: Integers, over_bar: Floats) -> Floats:
        """The factor by which to raise the bar in each window, from 1 up.

        For each find at one scale, `windows` tells where it is, and `over_bar` its score / bar.
        """
        counts = np.bincount(windows, minlength=len(self.lengths))
        allowed = FEW + self.lengths // SAMPLES_PER_FIND
        factors = np.ones(len(counts))
        for window in np.flatnonzero(counts > allowed):
            factors[window] = STANDS_OUT * ranked(over_bar[windows == window], -1 - allowed[window])
        return factors.clip(1)
