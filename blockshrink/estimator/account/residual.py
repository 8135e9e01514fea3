"""Check that what was removed looks like the noise that was assumed."""

import math
from dataclasses import dataclass

import numpy as np

from blockshrink.bases.variance import FREQUENCIES
from blockshrink.blending.methods import method_for
from blockshrink.estimator.account.risk_sums import RiskSums
from blockshrink.estimator.apply import apply
from blockshrink.estimator.excerpts import noise_excerpt
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.promises.doubt import STEADY
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import WINDOW, Span
from blockshrink.noise.model import SHORTEST

CHANCE = 4.0
"""Standard errors by which a moment must be off. That of a correlation is 1 / root n."""
KURTOSIS_ERROR = 24**0.5
"""The standard error of Gaussian noise's kurtosis, times root n."""
EXCESS = 0.2
"""The share by which what was removed may exceed the noise's variance, without remark."""
HIDDEN = 0.6
"""Letting this share of the noise through is worth a remark."""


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
    level, chance = noise.margin * sums.squares / n, CHANCE / math.sqrt(n)
    correlation = sums.lagged_products / sums.squares - expected
    kurtosis = n * sums.fourth_powers / sums.squares**2

    advice = []
    if strength > 1 and level > 1 + EXCESS + chance + 2 * noise.error:
        advice.append("more was removed than the noise explains. Try --strength 1")
    elif sums.weighted_divergence > HIDDEN * sums.variance and strength >= 1 and not sums.untreated:
        advice.append("the signal hides most of the noise, so little could be removed")
    was_dictated = settings.sigma is not None or settings.noise != "auto"
    if was_dictated and (abs(correlation) > chance or kurtosis > 3 + KURTOSIS_ERROR * chance):
        advice += _parts_left_out(fitted)
    return Residual(math.sqrt(level), correlation, kurtosis, tuple(advice))


def _parts_left_out(fitted: FittedChannel) -> list[str]:
    """Advice is only given if the default finds, and removes, a part that the model lacks."""
    excerpt, used = noise_excerpt(fitted.without_interference), fitted.noise
    if len(excerpt.values) < SHORTEST or fitted.original.is_sound:
        return []
    default, whole = Settings(), range(min(len(excerpt.values), WINDOW))
    (free,) = fit_channels([Channel(values=excerpt.values)], default)
    (chunk,) = apply([(free, Span(whole, whole))], method_for(default), default)
    if chunk.doubt not in ("", STEADY):
        return []
    found = free.noise
    if found.name in ("counts", "varying") and used.local is None:
        return [f"the noise's level is not steady. Try --noise {found.name}"]
    if found.spectrum is not None and used.spectrum is None:
        return ["the noise is not white. Try --noise colored"]
    return []
