"""Check that what was removed looks like the noise that was assumed."""

import math
from dataclasses import dataclass

import numpy as np

from blockshrink.bases.variance import FREQUENCIES
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.risk_sums import RiskSums
from blockshrink.estimator.settings import Settings


@dataclass(frozen=True)
class Residual:
    """How what was removed compares with the noise that was assumed.

    `level` is its deviation over the noise's, `correlation` that of neighbours less the noise's,
    and `kurtosis` is 3 for Gaussian noise. `advice` is empty if they agree.
    """

    level: float
    correlation: float
    kurtosis: float
    advice: tuple[str, ...]


def check_residual(fitted: FittedChannel, sums: RiskSums, settings: Settings) -> Residual:
    noise, strength = fitted.noise, settings.strength
    n, spectrum = sums.noisy - sums.untreated, noise.spectrum
    expected = 0 if spectrum is None else float(np.mean(spectrum * np.cos(2 * np.pi * FREQUENCIES)))
    level, chance = sums.squares / n, 4 / math.sqrt(n)
    correlation = sums.lagged_products / sums.squares - expected
    kurtosis = n * sums.fourth_powers / sums.squares**2

    advice = []
    if level > 1.2 + chance + 2 * noise.error:
        gentler = 1 if strength > 1 else 0.7 * strength
        advice.append(f"more was removed than the noise explains. Try --strength {gentler:g}")
    elif sums.weighted_divergence > 0.6 * sums.variance and strength >= 1 and not sums.untreated:
        advice.append("the signal hides most of the noise, so little could be removed")
    if noise.name in ("white", "quantized") and abs(correlation) > 0.2 + chance:
        advice.append("what was removed is not white. If noise remains, try --noise colored")
    if noise.name in ("white", "colored") and kurtosis > 4 + 5 * chance:
        advice.append("what was removed comes in bursts. If noise remains, try --noise varying")
    return Residual(math.sqrt(level), correlation, kurtosis, tuple(advice))
