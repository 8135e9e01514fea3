"""The James-Stein gain and its derivative, on which every rule rests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats

TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Blocks:
    """One entry per block. Energy and risks are totals over the block, in squared signal units."""

    size: Floats
    energy: Floats
    gain: Floats
    risk: Floats
    oracle_risk: Floats

    def scaled(self, power: float) -> "Blocks":
        risks = self.risk * power, self.oracle_risk * power
        return Blocks(self.size, self.energy * power, self.gain, *risks)


class Estimate(NamedTuple):
    """What a rule took out of a signal, and how much noise it let through.

    `weighted_divergence` is the sum, per cell of samples, of the noise's covariance with the
    estimate. Stein's unbiased risk is |removed|^2 + 2 weighted_divergence - noise.
    """

    removed: Floats
    weighted_divergence: Floats
    blocks: Blocks | None = None

    def cost(self) -> float:
        """Stein's risk, but for the noise's total, which is the same for every estimate."""
        return float(
            np.square(self.removed).sum(dtype=float) + 2 * self.weighted_divergence.sum(dtype=float)
        )


def removed_share(energy: Floats, threshold: Floats | float, power: float = 1) -> Floats:
    """One minus the gain (1 - (threshold / energy)^power)+.

    Power 1 is James-Stein's positive part. On single coefficients, 1/2 is soft thresholding;
    higher powers approach hard thresholding.
    """
    share: Floats = threshold / np.maximum(energy, threshold + TINY)
    if power == 3:  # products are much faster than a general power
        return np.asarray(share * share * share)
    share **= power
    return share


def divergence(share: Floats, own: Floats | float, power: float = 1) -> Floats:
    """Derivative of each shrunk coefficient with respect to its own noisy value.

    `own` is the elasticity of the block's energy: 2 c^2 / |block|^2 for disjoint real blocks.
    Where the positive part bites, the estimate is 0 and so is its derivative.
    """
    slope: Floats = share * (power * own - 1)
    slope += 1
    slope *= share < 1 - 1e-6
    return slope


def oracle_risk(energy: Floats, noise: Floats) -> Floats:
    """Risk of the best single gain for a block, were its signal energy known (inequality 9)."""
    signal = np.maximum(energy - noise, 0)
    return np.asarray(signal * noise / (signal + noise + TINY))
