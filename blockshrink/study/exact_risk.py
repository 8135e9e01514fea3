"""The risk of the positive-part James-Stein estimator, by integration instead of simulation."""

import math

import numpy as np

ACROSS_POINTS, ALONG_POINTS = 300, 61
"""The size of the grid, across the signal's direction and along it."""
REACH = 7.0
"""Standard deviations covered on each side."""


def james_stein_risk(size: float, energy: float) -> float:
    """Expected squared error in a block of `size` coefficients, at unit noise.

    `energy` is the squared length of the block's true coefficients. The noisy block is the sum of a
    normal term along the signal and an independent term across it, whose length is chi distributed.
    The loss is summed over a grid of both.
    """
    if size <= 2:
        return size
    mode, signal = math.sqrt(size - 2), math.sqrt(energy)
    # The chi density, about its mode and up to a factor.
    edges = np.linspace(max(-mode, -REACH), REACH, ACROSS_POINTS + 1)
    excess = (edges[1:] + edges[:-1]) / 2
    across_weights = np.exp((size - 2) * np.log1p(excess / mode) - mode * excess - excess**2 / 2)
    noise = np.linspace(-REACH, REACH, ALONG_POINTS)[:, None]
    weights = np.exp(-(noise**2) / 2) * across_weights

    along, across = signal + noise, (mode + excess) ** 2
    gain = np.maximum(1 - (size - 2) / (along**2 + across), 0)
    loss = (gain * along - signal) ** 2 + gain**2 * across
    return float(np.sum(weights * loss) / weights.sum())
