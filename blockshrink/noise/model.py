"""What is known about a signal's noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.bases.expansion import Variance

SHORTEST = 16
"""Fewer samples than this say too little about what is signal and what is noise."""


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
class Stabiliser:
    """Turns noise in proportion to the signal into the steady `noise` of asinh(value / knee).

    That is the logarithm for values far above the `knee`, below which a constant noise takes over.
    """

    knee: float
    noise: "NoiseModel"

    @staticmethod
    def forward(values: Floats, knee: float) -> Floats:
        return np.asarray(np.arcsinh(values / knee))

    def backward(self, stabilised: Floats) -> Floats:
        return np.asarray(self.knee * np.sinh(stabilised))

    def slope(self, stabilised: Floats) -> Floats:
        """The derivative of `backward`, which is how far it magnifies noise."""
        return np.asarray(self.knee * np.cosh(stabilised))

    def in_words(self) -> str:
        percent = float(f"{100 * self.noise.without_margin().sigma:.2g}")
        return f"about {percent:g}% of the signal"


@dataclass(frozen=True)
class NoiseModel:
    """A signal's noise, as parts that combine.

    Attributes
    ----------
    name, finding
        The leading part in one word, and all parts in plain words.
    sigma, error
        The noise's root mean square in the signal's units, and the relative standard error of its
        square.
    spectrum
        Its relative power at `FREQUENCIES`, averaging 1; None if it is white.
    local
        Gives the noise in a window, if that depends on the window.
    changes
        The ascending indices at which it changes at once, so that no window should lie across them.
    count
        What one count adds to a signal of counts that is never negative; otherwise 0.
    is_known
        Whether the level rests on more than the scatter of the values: on the user's word, on
        uncertainties, on Poisson's law or on the pauses of a recording.
    is_shared
        Whether like signals have it too.
    doubtful
        What was left out of the model, since it may be signal.
    missed
        The variance, over sigma squared, of the noise that is expected to lie outside the model.
    hidden
        The probability that white noise has a colored part too, which a dense signal would hide.
    margin
        The variance that is assumed, over that which the noise is believed to have. Noise that
        comes in gusts is best removed as if it were louder.
    stabiliser
        For noise in proportion to the signal, which is removed from the stabilised values.
    step
        The step to which the values were rounded, if that is a part of the noise; otherwise 0.
    hold
        The number of samples for which each reading is repeated. The other parts describe readings.
    """

    name: str
    sigma: float
    error: float
    finding: str
    spectrum: Floats | None = None
    local: Callable[[NoisyWindow], LocalNoise] | None = None
    changes: tuple[int, ...] = ()
    count: float = 0.0
    is_known: bool = False
    is_shared: bool = False
    doubtful: DoubtfulNoise | None = None
    missed: float = 0.0
    hidden: float = 0.0
    margin: float = 1.0
    stabiliser: Stabiliser | None = None
    step: float = 0.0
    hold: float = 1.0

    def times(self, ratio: float) -> "NoiseModel":
        """The model with `ratio` times its variance. What lies outside it stays as large."""
        stabiliser = self.stabiliser and replace(
            self.stabiliser, noise=self.stabiliser.noise.times(ratio)
        )
        sigma, missed = self.sigma * math.sqrt(ratio), self.missed / ratio
        return replace(self, sigma=sigma, missed=missed, stabiliser=stabiliser)

    def lowered(self, ratio: float) -> "NoiseModel":
        """The same for a level that proved too high. The truth may lie halfway, in logarithms."""
        quieter = self.times(ratio)
        return replace(quieter, missed=quieter.missed + ratio**-0.5 - 1)

    def with_its_doubt(self) -> "NoiseModel":
        """The model in which what was doubtful counts as noise too."""
        if not self.doubtful:
            return self
        if not self.sigma:
            return NoiseModel("white", self.doubtful.sigma, 0.0, "taken as white")
        ratio = 1 + (self.doubtful.sigma / self.sigma) ** 2
        return replace(self.times(ratio), doubtful=None, missed=0.0)

    def without_margin(self) -> "NoiseModel":
        """The model at the level that the noise is believed to have."""
        return self if self.margin == 1 else replace(self.times(1 / self.margin), margin=1.0)

    def in_window(
        self, values: Floats, *, start: int, noisy: Mask | None, uncertainties: Floats | None
    ) -> LocalNoise:
        if self.local is None:
            return LocalNoise(1.0, Variance(self.spectrum))
        return self.local(NoisyWindow(start, values, noisy, uncertainties))


NONE = NoiseModel("none", 0.0, 0.0, "no noise was found")
UNTOLD = replace(NONE, finding="none that could be told from the signal")
