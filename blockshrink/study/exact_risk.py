"""The risk of the positive-part James-Stein estimator, by integration instead of simulation."""

import math

import numpy as np

RADII, OFFSETS = 300, 61
REACH = 7.0
"""Standard deviations covered on each side."""


def james_stein_risk(size: float, energy: float) -> float:
    """Expected squared error in a block of `size` coefficients, at unit noise.

    The block's squared length is noncentral chi-square: a normal term along the signal, of squared
    length `energy`, and an independent chi term across it. The loss is summed over a grid of both.
    """
    if size <= 2:
        return size
    mode, signal = math.sqrt(size - 2), math.sqrt(energy)
    edges = np.linspace(max(-mode, -REACH), REACH, RADII + 1)
    excess = (edges[1:] + edges[:-1]) / 2
    across_weights = np.exp((size - 2) * np.log1p(excess / mode) - mode * excess - excess**2 / 2)
    noise = np.linspace(-REACH, REACH, OFFSETS)[:, None]
    weights = np.exp(-(noise**2) / 2) * across_weights

    along, across = signal + noise, (mode + excess) ** 2
    gain = np.maximum(1 - (size - 2) / (along**2 + across), 0)
    loss = (gain * along - signal) ** 2 + gain**2 * across
    return float(np.sum(weights * loss) / weights.sum())
