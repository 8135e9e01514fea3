"""The James-Stein gain and its derivative, on which every rule rests.

The gain is that of James and Stein (1961). Its derivative gives Stein's unbiased risk estimate,
SURE (Stein 1981), by which estimates are compared without knowing the truth.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, cell_count

TINY = 1e-12
"""Keeps a denominator from zero. It is far below any energy in units of the noise."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """What a blockwise rule did, with one entry per block along the last axis.

    Attributes
    ----------
    size, gain
        The number of coefficients, and the factor that they were multiplied by.
    energy, risk, oracle_risk
        Totals over the block, in squared signal units: of the noisy coefficients, of Stein's
        estimate of the error, and of the error that the best possible gain would leave.
    """

    size: Floats
    energy: Floats
    gain: Floats
    risk: Floats
    oracle_risk: Floats

    def scaled(self, power: float) -> "Blocks":
        """The same blocks, for a signal whose squares are `power` times as large."""
        risks = self.risk * power, self.oracle_risk * power
        return Blocks(self.size, self.energy * power, self.gain, *risks)

    def row(self, row: int) -> "Blocks":
        """The blocks of one signal of a batch."""
        risks = self.risk[row], self.oracle_risk[row]
        return Blocks(self.size, self.energy[row], self.gain[row], *risks)


class Estimate(NamedTuple):
    """What a rule took out of a signal, and how much noise it let through.

    Stein's unbiased risk is |removed|^2 + 2 weighted_divergence - the noise's total variance.

    Attributes
    ----------
    removed
        The signal less its estimate, shaped (..., samples).
    weighted_divergence
        The covariance of each sample's noise with its estimate, summed per cell: (..., cells).
    blocks
        The blocks, if the rule has disjoint ones.
    prior
        Its weight in a blend before the risks are known, relative to the other estimates'.
    """

    removed: Floats
    weighted_divergence: Floats
    blocks: Blocks | None = None
    prior: float = 1.0

    def cost(self) -> float:
        """Stein's risk, but for the noise's total, which is the same for every estimate."""
        return float(
            np.square(self.removed).sum(dtype=float) + 2 * self.weighted_divergence.sum(dtype=float)
        )

    def row(self, row: int, length: int) -> "Estimate":
        """The estimate of one signal of a batch, which has `length` samples."""
        return Estimate(
            self.removed[row, :length],
            self.weighted_divergence[row, : cell_count(length)],
            self.blocks and self.blocks.row(row),
            self.prior,
        )


def removed_share(energy: Floats, threshold: Floats | float, power: float = 1) -> Floats:
    """One minus the gain (1 - (threshold / energy)^power)+.

    Power 1 is James-Stein's positive part. On single coefficients, 1/2 is soft thresholding;
    higher powers approach hard thresholding.
    """
    share: Floats = energy.clip(threshold + TINY, np.inf)  # three times as fast as `maximum`
    np.divide(threshold, share, out=share)
    if power == 3:  # products are much faster than a general power
        share *= share * share
    elif power != 1:
        share **= power
    return share


def divergence(share: Floats, elasticity: Floats | float, power: float = 1) -> Floats:
    """Derivative of each shrunk coefficient with respect to its own noisy value.

    `share` comes from `removed_share`. `elasticity` is the relative change of the block's energy
    per relative change of the coefficient c, which is 2 c^2 / |block|^2 for disjoint real blocks.
    Where the positive part bites, the estimate is 0 and so is its derivative.
    """
    slope: Floats = share * (power * elasticity - 1)
    slope += 1
    slope *= share < 1 - 1e-6
    return slope


def oracle_risk(energy: Floats, noise: Floats) -> Floats:
    """Risk of the best single gain for a block, were its signal energy known.

    This is the benchmark in inequality (9) of Cai, Low and Zhao. `energy` and `noise` are the
    block's totals of squared noisy coefficients and of noise variance.
    """
    signal = np.maximum(energy - noise, 0)
    return np.asarray(signal * noise / (signal + noise + TINY))
