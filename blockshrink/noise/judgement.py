"""From measurements of a signal to its noise's spectrum, and to how sure that is."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, softmin
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.noise.features import BAND_EDGES, LEVEL_OCTAVES, Evidence
from blockshrink.noise.network import predict, probability

BANDS = len(BAND_EDGES) - 1
CENTRES = (BAND_EDGES[1:] + BAND_EDGES[:-1]) / 2
DOUBTFUL, SURE = 0.35, 0.65
"""A part of the model has no weight up to the first probability, and its full weight from the
second on. In between it grows steadily, so that nearly equal signals get nearly equal models."""
SHARPNESS = 2
"""An octave that may hold signal flattens the level, so the likeliest one is favoured."""
ALL_SIGNAL = -4.5
"""The logarithm of the share of a white floor that is noise, below which it is taken for none."""


class Outputs(NamedTuple):
    """Where each prediction lies among the network's outputs."""

    bands: slice = slice(0, BANDS)
    white: slice = slice(BANDS, BANDS + 1)
    odds: slice = slice(BANDS + 1, BANDS + 4)
    octaves: slice = slice(BANDS + 4, BANDS + 4 + LEVEL_OCTAVES)


OUTPUTS = Outputs()


class Judgement(NamedTuple):
    """What is believed of one signal of unit variance.

    Attributes
    ----------
    floor
        The white floor, which is the most that white noise can be.
    white, white_error
        The noise's variance if it is white, and the relative standard error of that.
    bands
        The logarithm of its power in each band, if it is colored.
    colored
        The probability that it is colored, and small enough to be told from the signal.
    random_floor
        The probability that something random and colored is there, be it noise or signal.
    varying
        The probability that its level changes over time.
    octave_weights
        How well each of the top octaves shows that level; they sum to 1.
    """

    floor: float
    white: float
    white_error: float
    bands: Floats
    colored: float
    random_floor: float
    varying: float
    octave_weights: Floats

    def power(self, weight: float) -> Floats:
        """The noise's power at `FREQUENCIES`, with that `weight` on its being colored."""
        logs = np.log(self.white) + weight * (self.bands - np.log(self.white))
        return np.asarray(np.interp(FREQUENCIES, CENTRES, np.exp(logs / 2)) ** 2)


def judge(evidence: Evidence) -> list[Judgement]:
    """The network corrects the measured levels, and gives the odds of each part of the model."""
    outputs = predict("spectrum", evidence.features)
    bands = _rounded(evidence.bands + outputs[:, OUTPUTS.bands])
    odds = probability(_rounded(outputs[:, OUTPUTS.odds]))
    # A plain floor leaves little room for a correction, unless it is the tail of a colored one.
    is_tail = (odds[:, 1] > 0.5) & (evidence.white.level < 0.5)
    lowest = np.where(evidence.is_plain & ~is_tail, -evidence.white.error, -np.inf)
    corrections = np.maximum(outputs[:, OUTPUTS.white][:, 0], lowest)
    # A floor that is nearly all signal, as that of clean switching is, gives no level at all.
    white = evidence.white.level * np.exp(corrections) * (corrections - ALL_SIGNAL).clip(1e-20, 1)
    white = np.exp(_rounded(np.log(white)))
    colored, random_floor, varying = odds.T.tolist()
    octave_weights = softmin(-SHARPNESS * _rounded(outputs[:, OUTPUTS.octaves]), axis=1)
    return [
        Judgement(
            floor=float(evidence.white.level[row]),
            white=float(white[row]),
            white_error=float(evidence.white.error[row]),
            bands=bands[row],
            colored=colored[row],
            random_floor=random_floor[row],
            varying=varying[row],
            octave_weights=octave_weights[row],
        )
        for row in range(len(outputs))
    ]


def weight_of(belief: float) -> float:
    """The weight, from 0 to 1, of a part of the model that has the probability `belief`."""
    return min(max((belief - DOUBTFUL) / (SURE - DOUBTFUL), 0), 1)


def _rounded(logarithms: Floats) -> Floats:
    """Matrix products differ in their last digits with the signals beside; a model should not."""
    return np.asarray(logarithms.round(3))
