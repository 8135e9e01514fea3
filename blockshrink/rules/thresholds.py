"""Thresholds, as squares in units of the noise variance."""

import math

import numpy as np

from blockshrink.arrays import Floats


def universal_threshold(n: int) -> float:
    """VisuShrink's 2 ln n (Donoho and Johnstone 1994)."""
    return 2 * math.log(n)


def sliding_threshold(block: int) -> float:
    """The threshold for the mean energy of a sliding block of that many coefficients.

    This is a smooth curve through the best threshold of each block size on the look-alike signals.
    """
    return float(1 + 6.5 / block**0.72)


def sure_threshold(squares: Floats) -> float:
    """SureShrink's hybrid choice for one level (Donoho and Johnstone 1995).

    The minimiser of Stein's risk, unless the level is so sparse that this would be unreliable.
    `squares` are the level's squared coefficients over their variance, shaped (coefficients,).
    """
    n = len(squares)
    universal = universal_threshold(n)
    if squares.mean() - 1 <= math.log2(n) ** 1.5 / math.sqrt(n):
        return universal
    trials = np.concatenate(([0.0], np.sort(squares[squares <= universal])))
    below = np.arange(len(trials))
    risks = n - 2 * below + np.cumsum(trials) + (n - below) * trials
    return float(trials[risks.argmin()])
