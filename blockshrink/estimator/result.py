"""What a denoising run reports."""

import math
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.tally import Tally
from blockshrink.noise.model import Noise
from blockshrink.rules.james_stein import Blocks

RISK_FACTOR = 1.1
"""True error over the noise let through, typical of the look-alike signals."""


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


@dataclass(frozen=True)
class Diagnostics:
    """Everything about a denoised signal but its samples, in the signal's own units.

    Attributes
    ----------
    samples, missing
        How many values were present, and how many were not.
    noise, finding, sigma
        The noise model's name, the same in plain words, and the noise's root mean square.
    risk
        Estimated mean squared error per sample; never negative. It was `sigma ** 2` before.
    sure, sure_error
        Stein's unbiased estimate of the same, which can be negative, and its standard error.
    basis, rule, weights
        The method, and the share of the result that each kind of candidate carried.
    residual
        A check of what was removed; None if nothing was.
    blocks
        The blocks of a blockwise rule, if the signal was shrunk in one piece.
    """

    samples: int
    missing: int
    noise: str
    finding: str
    sigma: float
    risk: float
    sure: float
    sure_error: float
    basis: str
    rule: str
    weights: dict[str, float]
    residual: Residual | None
    blocks: Blocks | None
    warnings: tuple[str, ...]

    @property
    def gain(self) -> float:
        """The estimated fall in error, in decibels."""
        return 20 * math.log10(self.sigma / math.sqrt(self.risk)) if self.risk > 0 else 0.0


@dataclass(frozen=True)
class Result(Diagnostics):
    """The denoised `signal`, with its `Diagnostics`."""

    signal: Floats

    def account(self) -> Diagnostics:
        return Diagnostics(
            **{name: value for name, value in vars(self).items() if name != "signal"}
        )


def account(
    tally: Tally, length: int, noise: Noise, settings: Settings, warnings: list[str]
) -> Diagnostics:
    sigma = float(noise.sigma)  # NumPy's scalars stop here, whichever model made them
    power = sigma * sigma
    level, risk, sure, error = 1.0, 1.0, 1.0, noise.error
    if tally.noisy:
        level, passed = tally.noise / tally.noisy, tally.passed / tally.noisy
        sure = tally.removed / tally.noisy + 2 * passed - level
        peaked = 1 if noise.spectrum is None else float(np.mean(noise.spectrum**2))
        error = level * math.hypot(noise.error, math.sqrt(2 * peaked / tally.noisy))
        # Stein's estimate is a small difference of large terms, so it only counts when it clearly
        # exceeds the noise let through, as it does when signal was removed.
        risk = max(min(RISK_FACTOR * passed, level), sure - 2 * error, 0)

    weights, assumed = tally.shares(), power * settings.strength**2
    chosen = settings.basis == "auto" and settings.rule != "auto" and weights
    return Diagnostics(
        samples=tally.samples,
        missing=length - tally.samples,
        noise=noise.name,
        finding=noise.finding,
        sigma=sigma * math.sqrt(level),
        risk=power * risk,
        sure=power * sure,
        sure_error=power * error,
        basis=next(iter(weights)).split()[0] if chosen else settings.basis,
        rule=settings.rule,
        weights=weights,
        residual=_check(tally, noise, settings.strength) if tally.squares else None,
        blocks=tally.blocks[0].scaled(assumed) if len(tally.blocks) == 1 else None,
        warnings=tuple(warnings),
    )


def _check(tally: Tally, noise: Noise, strength: float) -> Residual:
    n, spectrum = tally.noisy, noise.spectrum
    expected = 0 if spectrum is None else float(np.mean(spectrum * np.cos(2 * np.pi * FREQUENCIES)))
    level, chance = tally.squares / n, 4 / math.sqrt(n)
    correlation = tally.lagged / tally.squares - expected
    kurtosis = n * tally.fourths / tally.squares**2

    advice = []
    if level > 1.2 + chance + 2 * noise.error:
        gentler = 1 if strength > 1 else 0.7 * strength
        advice.append(f"more was removed than the noise explains. Try --strength {gentler:g}")
    elif tally.passed > 0.6 * tally.noise and strength >= 1:
        advice.append("the signal hides most of the noise, so little could be removed")
    if noise.name in ("white", "quantized") and abs(correlation) > 0.2 + chance:
        advice.append("what was removed is not white. If noise remains, try --noise colored")
    if noise.name in ("white", "colored") and kurtosis > 4 + 5 * chance:
        advice.append("what was removed comes in bursts. If noise remains, try --noise varying")
    return Residual(math.sqrt(level), correlation, kurtosis, tuple(advice))
