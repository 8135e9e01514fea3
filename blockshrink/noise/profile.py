"""How the noise's variance moves from sample to sample: with the signal, and over time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.variance import Variance
from blockshrink.noise.dependence import Dependence, count_rates
from blockshrink.noise.level import LevelOverTime
from blockshrink.noise.model import LocalNoise, NoisyWindow

QUIETEST = 1e-5
"""No sample's variance is taken to be less than this share of the mean."""


class Profile(NamedTuple):
    """The parts that shape the variance in any window, and their `mean` over the whole signal."""

    counts: Dependence | None = None
    level: LevelOverTime | None = None
    mean: float = 1.0

    def of(self, values: Floats) -> Floats:
        """Each value's noise variance, relative to the whole signal's."""
        rates = self._rates(values)
        variances = np.ones(len(values)) if rates is None else rates
        if self.level:
            variances = variances * self.level.profile(values, rates)
        return np.asarray(np.maximum(variances, QUIETEST * variances.mean()) / self.mean)

    def with_level(self, level: LevelOverTime, values: Floats) -> Self:
        """This profile and a `level` over time, fitted to the `values` that stand for a signal."""
        return self._replace(level=level.with_ceiling(values, self._rates(values)))

    def with_spectrum(self, spectrum: Floats | None) -> Callable[[NoisyWindow], LocalNoise]:
        return partial(self._in_window, spectrum)

    def _rates(self, values: Floats) -> Floats | None:
        return count_rates(values, self.counts) if self.counts else None

    def _in_window(self, spectrum: Floats | None, window: NoisyWindow) -> LocalNoise:
        noisy = window.noisy
        profile = self.of(window.values if noisy is None else window.values[noisy])
        if noisy is not None:
            profile = np.interp(np.arange(len(noisy)), np.flatnonzero(noisy), profile)
        return LocalNoise(1.0, Variance(spectrum, profile))
