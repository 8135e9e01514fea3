"""One signal on its way through the fit of its noise."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, root_mean_square
from blockshrink.noise.dependence import NO_DEPENDENCE, Dependence
from blockshrink.noise.model import Stabiliser
from blockshrink.noise.profile import Profile
from blockshrink.noise.rounding import rounding_step

WILD = 1000
"""Values this many ranges outside the rest would drown the noise in rounding error."""


class Source(NamedTuple):
    """At least 16 float64 `values`, none missing or in a constant run, and where they come from.

    The noise of sound does not depend on the signal. In readings that lie minutes apart, nothing
    is left of an instrument's bandwidth, so what is colored there may well be the weather.
    """

    values: Floats
    is_sound: bool = False
    is_slow: bool = False


@dataclass
class Draft:
    """One signal's model while its parts are being fitted.

    `values` are as recorded, unless noise in proportion was found: then they are stabilised.
    `variances` is the `profile` at those values, and averages 1. The spectrum is taken from the
    `measured` values.
    """

    values: Floats
    scale: float
    step: float
    source: Source
    dependence: Dependence = NO_DEPENDENCE
    profile: Profile = field(default_factory=Profile)
    variances: Floats | None = None
    measured: slice | Integers = field(default_factory=lambda: slice(None))

    @property
    def rounding(self) -> float:
        """The variance of plain rounding to `step`, over the signal's variance."""
        return (self.step / self.scale) ** 2 / 12

    @property
    def bursts(self) -> float:
        """From 0 to 1: the weight of the level over time."""
        return self.profile.level.weight if self.profile.level else 0.0

    def stabilise(self) -> None:
        """Turn noise in proportion to the signal into steady noise."""
        self.values = Stabiliser.forward(self.values, self.dependence.knee)
        self.scale, self.step = _deviation(self.values), 0.0

    def set_profile(self, profile: Profile) -> None:
        variances = profile._replace(mean=1.0).of(self.values)
        mean = float(variances.mean())
        self.profile, self.variances = profile._replace(mean=mean), variances / mean


def draft_of(source: Source) -> Draft:
    """A draft with no part fitted yet but the rounding step."""
    values = source.values
    some = np.sort(values[:: 1 + len(values) // 1000])
    low, high = some[len(some) // 50 + 1], some[-2 - len(some) // 50]
    if high > low and np.ptp(values) > WILD * (high - low):
        values = values.clip(low - WILD * (high - low), high + WILD * (high - low))
    return Draft(values, scale=_deviation(values), step=rounding_step(values), source=source)


def _deviation(values: Floats) -> float:
    return root_mean_square(values - values.mean())
