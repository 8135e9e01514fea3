"""A noise level that changes over time, followed in the octaves where the signal is weakest."""

import math
from typing import NamedTuple, Self

import numpy as np

from blockshrink.arrays import NORMAL_MAD, Floats, Integers, median, ranked
from blockshrink.bases.variance import Variance
from blockshrink.noise.features import LEVEL_OCTAVES, LEVEL_TILE, level_tiles
from blockshrink.noise.views import wavelet_octaves
from blockshrink.rules.pilot import pilot

FEWEST_TILES = 4
NEIGHBOURS = 7
EVENT = 4.0
"""An edge or a spike in the signal lifts a tile this many deviations above its `NEIGHBOURS`."""
RARE, HEADROOM = 0.08, 3.0
"""In the loudest `RARE` share of a signal, the level rises by at most this factor more."""
LOUD, FEWEST_LOUD = 0.3, 0.4
"""A sample is loud from this share of the mean level on, or if it is in this loudest share."""
LEAST_SCATTER = 0.35
"""The deviation of the logarithm of a tile under steady noise, at the least."""
STEP_THRESHOLD = 9
"""Of the Haar shrinkage that smooths the level, yet keeps its steps sharp."""


class LevelOverTime(NamedTuple):
    """How to read the noise's level off any window of a signal.

    Attributes
    ----------
    octave_weights
        The weight of each top octave's logarithm in the level.
    weight
        From 0 to 1: how far the level is followed, rather than taken as steady.
    scale
        The signal's standard deviation, which keeps squares in range.
    ceiling
        The highest level that is put down to noise.
    """

    octave_weights: Floats
    weight: float
    scale: float
    ceiling: float = math.inf

    def profile(self, values: Floats, known: Floats | None) -> Floats:
        """The noise variance of each sample, over any `known` part of it and up to a factor."""
        signal = (values - values.mean()) / self.scale
        profiles = None if known is None else known[None]
        octaves = wavelet_octaves(signal[None], profiles, LEVEL_OCTAVES)
        tiles = level_tiles(octaves)[0]
        # Rounding can leave a tile without any detail, which has no logarithm.
        logs = self.octave_weights @ np.log(tiles + 1e-6 * median(tiles[0]) + 1e-30)
        logs = _smoothed(logs) if len(logs) >= FEWEST_TILES else np.full(len(logs), logs.mean())
        centres = LEVEL_TILE * np.arange(0.5, len(logs))
        levels = np.minimum(np.exp(self.weight * logs), self.ceiling)
        return np.interp(np.arange(len(values)), centres, levels)

    def with_ceiling(self, values: Floats, known: Floats | None) -> Self:
        """What is far louder than the rest, and rare, is a peak of the signal."""
        loud = ranked(self.profile(values, known), int((1 - RARE) * len(values)))
        return self._replace(ceiling=HEADROOM * loud)


def loud_samples(profile: Floats) -> Integers:
    """The samples that hold most of the noise, given a `profile` that averages 1.

    The spectrum is measured there. In the quiet rest, leaking signal or a steady floor may prevail.
    """
    return np.flatnonzero(
        profile >= min(LOUD, ranked(profile, int((1 - FEWEST_LOUD) * len(profile))))
    )


def _smoothed(logs: Floats) -> Floats:
    scatter = max(median(np.abs(np.diff(logs))) / (NORMAL_MAD * 2**0.5), LEAST_SCATTER)
    scores = (logs - logs.mean()) / scatter
    padded = np.pad(scores, NEIGHBOURS // 2, "reflect")
    around = np.sort(np.lib.stride_tricks.sliding_window_view(padded, NEIGHBOURS))[
        :, NEIGHBOURS // 2
    ]
    scores = np.where(scores > around + EVENT, around, scores)
    return np.asarray(logs.mean() + scatter * pilot(scores, Variance(), "haar", STEP_THRESHOLD))
