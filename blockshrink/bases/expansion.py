"""What a basis hands to a rule: coefficients, their noise variances, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, group_sums
from blockshrink.bases.variance import Variance


@dataclass(frozen=True)
class PaddedSignal:
    """A noisy signal, or a batch of them, scaled so that the noise has about unit variance.

    Attributes
    ----------
    samples
        Shaped (..., total): the signal, and then a smooth bridge back to its first sample, so that
        transforms can treat it as periodic.
    length
        How many of the samples are to be estimated.
    variance
        The noise. Its profile covers the bridge too.
    lengths
        For a batch in which some signals end before `length`, the length of each, shaped
        (signals, 1). Their bridges start that much sooner.
    """

    samples: Floats
    length: int
    variance: Variance
    lengths: Integers | None = None

    @property
    def signal(self) -> Floats:
        """The samples that are to be estimated, shaped (..., length)."""
        return self.samples[..., : self.length]

    def measured(self) -> Mask:
        """Which entries of `signal` were measured, and are not already part of a bridge."""
        if self.lengths is None:
            return np.ones(self.signal.shape, bool)
        return np.arange(self.length) < self.lengths

    def evenly(self, total: Floats) -> Floats:
        """Share out among the cells a `total`, shaped (...), that has no place in time.

        Each cell gets a share in proportion to its noise. Returns shape (..., cells).
        """
        profile = self.variance.profile
        noise = np.ones(self.length, np.float32) if profile is None else profile[..., : self.length]
        shares = group_sums(noise)
        return np.asarray(shares * (total / shares.sum(-1)).astype(shares.dtype)[..., None])


class OrthonormalCoefficients(NamedTuple):
    """A signal in an orthonormal basis.

    Attributes
    ----------
    coefficients
        Shaped (..., count), from coarse to fine.
    variance
        The noise variance of each coefficient; it broadcasts against them.
    levels
        The index at which each resolution level ends. The first level is the coarse part.
    synthesise
        The inverse transform, from such coefficients to samples.
    """

    coefficients: Floats
    variance: Floats | float
    levels: list[int]
    synthesise: Callable[[Floats], Floats]


class Band(NamedTuple):
    """Coefficients of a redundant transform, among which a block slides.

    Attributes
    ----------
    coefficients, variance
        The coefficients, real or complex, and their noise variance, which broadcasts against them.
    block
        The block's extent along each of the last axes of `coefficients`.
    leverage
        How strongly the block's mean energy follows the noise in its middle coefficient c: the
        derivative with respect to c, times c, per unit of |c|^2. It is 2 / size for independent
        real coefficients, and more where neighbours share their noise.
    """

    coefficients: Floats
    variance: Floats | float
    block: tuple[int, ...]
    leverage: float


class Expansion(NamedTuple):
    """A signal in a redundant transform.

    Attributes
    ----------
    bands
        The coefficients, such as one band for each wavelet level.
    synthesise
        Turns one array of coefficients per band into samples, shaped (..., length).
    locate
        Turns an amount of noise per coefficient, again one array per band, into an amount per cell
        of samples, shaped (..., cells). It discounts the redundancy.
    """

    bands: list[Band]
    synthesise: Callable[[list[Floats]], Floats]
    locate: Callable[[list[Floats]], Floats]


def block_weights(width: int) -> Floats:
    """The weights that `moving_mean` gives the entries of a block."""
    weights = np.ones(width | 1)
    if width % 2 == 0:
        weights[[0, -1]] = 0.5
    return weights / width
