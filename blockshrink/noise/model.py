"""What is known about a signal's noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.bases.variance import Variance
from blockshrink.noise.floor import Floor

SHORTEST = 16
"""Fewer samples than this say too little about what is signal and what is noise."""
QUIETEST = 1e-4
"""No sample's variance is taken to be less than this share of the mean."""


class Excerpt(NamedTuple):
    """Noisy samples that stand for a signal, with the index of each in it; all of shape (n,)."""

    values: Floats
    indices: Integers
    times: Floats | None = None
    uncertainties: Floats | None = None


class NoisyWindow(NamedTuple):
    """A window's values from index `start` on. `noisy` marks those that carry noise; None, all."""

    start: int
    values: Floats
    noisy: Mask | None
    uncertainties: Floats | None


class LocalNoise(NamedTuple):
    """The noise in a window: its variance is sigma squared, times `level`, times `variance`."""

    level: float
    variance: Variance


@dataclass(frozen=True)
class DoubtfulNoise:
    """What was kept as it may be signal: its root mean square, and the option that removes it."""

    sigma: float
    option: str


@dataclass(frozen=True)
class NoiseModel:
    """A noise model, in the signal's units.

    `error` is the relative standard error of `sigma` squared. `spectrum` is as in `Variance`.
    `local` gives the noise in a window, if that depends on the window. `missed` is the variance,
    over sigma squared, of the noise that is expected to lie outside the model.
    """

    name: str
    sigma: float
    error: float
    finding: str
    spectrum: Floats | None = None
    local: Callable[[NoisyWindow], LocalNoise] | None = None
    never_negative: bool = False
    doubtful: DoubtfulNoise | None = None
    missed: float = 0.0

    def in_window(
        self, values: Floats, *, start: int, noisy: Mask | None, uncertainties: Floats | None
    ) -> LocalNoise:
        if self.local is None:
            return LocalNoise(1.0, Variance(self.spectrum))
        return self.local(NoisyWindow(start, values, noisy, uncertainties))


def from_values(profile_of: Callable[[Floats], Floats]) -> Callable[[NoisyWindow], LocalNoise]:
    """White noise whose profile follows from a window's noisy values."""

    def local(window: NoisyWindow) -> LocalNoise:
        noisy = window.noisy
        profile = np.maximum(
            profile_of(window.values if noisy is None else window.values[noisy]), QUIETEST
        )
        if noisy is not None:
            profile = np.interp(np.arange(len(noisy)), np.flatnonzero(noisy), profile)
        return LocalNoise(1.0, Variance(None, profile))

    return local


@dataclass(frozen=True)
class Evidence:
    """What every model starts from.

    `values` are samples as recorded. `unit` are the same, centred and divided by `scale`, and
    `floor` is the level of white noise in those.
    """

    values: Floats
    unit: Floats
    scale: float
    floor: Floor


NONE = NoiseModel("none", 0.0, 0.0, "no noise was found")
