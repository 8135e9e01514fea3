"""What a basis hands to a rule: coefficients, their noise variances, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, group_sums
from blockshrink.bases.variance import Variance


@dataclass(frozen=True)
class PaddedSignal:
    """A noisy signal, scaled so that the noise has about unit variance.

    `loop` holds the `length` real samples and then a bridge back to the first of them, so that
    transforms can treat it as periodic. A profile in `variance` covers the whole loop.
    """

    samples: Floats
    length: int
    variance: Variance

    @property
    def signal(self) -> Floats:
        return self.samples[: self.length]


class OrthonormalCoefficients(NamedTuple):
    """Orthonormal coefficients as one vector, from coarse to fine.

    `levels` holds the index at which each resolution level ends; the first is the coarse part.
    """

    coefficients: Floats
    variance: Floats | float
    levels: list[int]
    synthesise: Callable[[Floats], Floats]


class Band(NamedTuple):
    """Coefficients of a redundant transform, among which a block slides.

    `block` is the block's extent along each axis. Neighbouring coefficients share noise, so
    `leverage` gives d(block mean)/d(coefficient) * coefficient, per unit of its own energy.
    """

    coefficients: Floats
    variance: Floats | float
    block: tuple[int, ...]
    leverage: float


class Expansion(NamedTuple):
    """A signal in a redundant transform.

    `synthesise` turns one array per band into samples. `locate` turns an amount of noise per
    coefficient into an amount per cell of samples, discounting the redundancy.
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


def evenly(total: float, length: int, profile: Floats | None = None) -> Floats:
    """Share an amount of noise that has no place in time among the cells, as the noise is."""
    shares = group_sums(np.ones(length, np.float32) if profile is None else profile[:length])
    return shares * (total / float(shares.sum()))
