"""The account of one denoised channel, computed from the chunks that were written."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.estimator.account.residual import Residual, check_residual
from blockshrink.estimator.account.risk_sums import RiskSums
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.settings import Settings
from blockshrink.interference import Hum, Spikes
from blockshrink.noise.model import SHORTEST, DoubtfulNoise
from blockshrink.rules.james_stein import Blocks


class RiskLaw(NamedTuple):
    """The true error is about `factor` times a `power` of the share of the noise let through."""

    factor: float
    power: float


BLEND_RISK = RiskLaw(factor=1.9, power=1.2)
"""The blend's error rises faster than that share: a denser signal loses more weak coefficients."""
NAMED_RULE_RISK = RiskLaw(factor=1.1, power=1.0)


@dataclass(frozen=True)
class LargestChange:
    """Output less input where they differ most, that sample's `index`, and its time if known."""

    size: float
    index: int
    position: float | None


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """Everything about a denoised signal but its samples, in the signal's own units.

    Attributes
    ----------
    samples, missing
        How many values were present, and how many were not.
    noise, finding, sigma
        The noise model's name, the same in plain words, and the noise's root mean square.
    spectrum
        The noise's relative power from 0 to half the sample rate; None if it is white.
    rms_error
        The estimated root mean square error of what was written: the root of `risk`.
    sure, sure_error
        Stein's unbiased estimate of the denoised signal's mean squared error, which can be
        negative, and its standard error.
    derivative
        The order of the derivative that was written, or 0. The risk is then its own.
    gain
        The estimated fall in the signal's error, in decibels.
    basis, rule, weights
        The method, and the share of the result that each kind of candidate carried.
    residual
        A check of what was removed; None if nothing was.
    blocks
        The blocks of a blockwise rule, if the signal was shrunk in one window.
    hum, spikes
        What was found of each, whether it was removed or kept; None if nothing was.
    doubtful_noise
        What was kept because it may be signal; None if nothing was.
    largest_change
        None if nothing changed.
    warnings
        Notes for the data's owner.
    """

    samples: int
    missing: int
    noise: str
    finding: str
    sigma: float
    spectrum: Floats | None
    rms_error: float
    sure: float
    sure_error: float
    derivative: int
    gain: float
    basis: str
    rule: str
    weights: dict[str, float]
    residual: Residual | None
    blocks: Blocks | None
    hum: Hum | None
    spikes: Spikes | None
    doubtful_noise: DoubtfulNoise | None
    largest_change: LargestChange | None
    warnings: tuple[str, ...]

    @property
    def risk(self) -> float:
        """The estimated mean squared error per sample of what was written; never negative."""
        return self.rms_error * self.rms_error


def diagnose(
    fitted: FittedChannel, sums: RiskSums, settings: Settings, advice: tuple[str, ...] = ()
) -> Diagnostics:
    """The diagnostics of a channel, given the totals over all its chunks."""
    noise, sigma = fitted.noise, float(fitted.noise.sigma)
    law = BLEND_RISK if settings.rule == "auto" else NAMED_RULE_RISK
    level, risk, sure, sure_error = _relative_risks(fitted, sums, law)
    error = math.hypot(sigma * math.sqrt(risk), fitted.interference.added_error)
    if settings.derivative:
        error = sums.error_norm / math.sqrt(max(sums.present, 1))

    warnings = [*fitted.warnings, *advice]
    if sums.untreated and settings.strength:
        warnings.append(
            f"{sums.untreated:,} samples were left unchanged, since they lie in parts of under "
            f"{SHORTEST} values"
        )
    weights = _shares(sums.samples_by_candidate)
    basis = settings.basis
    if basis == "auto" and settings.rule != "auto" and weights:
        basis = next(iter(weights)).split()[0]
    blocks, assumed = None, sigma * settings.strength
    if len(sums.blocks) == 1:
        with np.errstate(
            over="ignore", invalid="ignore"
        ):  # the squares of huge values are infinite
            blocks = sums.blocks[0].scaled(assumed * assumed)
    return Diagnostics(
        samples=sums.present,
        missing=len(fitted.original) - sums.present,
        noise=noise.name,
        finding=noise.finding,
        sigma=sigma * math.sqrt(level),
        spectrum=noise.spectrum,
        rms_error=error,
        sure=sigma * sigma * sure,
        sure_error=sigma * sigma * sure_error,
        derivative=settings.derivative,
        gain=10 * math.log10(level / risk) if sigma and risk else 0.0,
        basis=basis,
        rule=settings.rule,
        weights=weights,
        residual=check_residual(fitted, sums, settings) if sums.squares else None,
        blocks=blocks,
        hum=fitted.interference.hum,
        spikes=fitted.interference.spikes,
        doubtful_noise=noise.doubtful,
        largest_change=_largest_change(fitted, sums),
        warnings=tuple(warnings),
    )


def _relative_risks(
    fitted: FittedChannel, sums: RiskSums, law: RiskLaw
) -> tuple[float, float, float, float]:
    """The noise's variance, the risk, Stein's estimate and its error, each over sigma squared."""
    noise = fitted.noise
    if not sums.noisy:
        return 1.0, 1.0, 1.0, noise.error
    level = sums.variance / sums.noisy / noise.margin
    let_through = sums.weighted_divergence / sums.noisy
    sure = sums.removed / sums.noisy + 2 * let_through / noise.margin - level
    peakedness = 1 if noise.spectrum is None else float(np.mean(noise.spectrum**2))
    sure_error = level * math.hypot(noise.error, math.sqrt(2 * peakedness / sums.noisy))
    # Stein's estimate is a small difference of large terms, so it only counts when it clearly
    # exceeds the noise let through, as it does when signal was removed.
    untreated = sums.untreated / sums.noisy
    share = max(let_through - untreated, 0) / (level * (1 - untreated) or 1)
    typical = level * (untreated + (1 - untreated) * min(law.factor * share**law.power, 1))
    risk = max(typical, sure - 2 * sure_error)
    return level, risk + noise.missed + sums.rounding / sums.noisy, sure, sure_error


def _shares(samples_by_candidate: dict[str, float]) -> dict[str, float]:
    """The share of the result that each kind of candidate carried, the largest first."""
    whole = sum(samples_by_candidate.values())
    ranked = sorted(samples_by_candidate.items(), key=lambda item: -item[1])
    return {label: samples / whole for label, samples in ranked if samples}


def _largest_change(fitted: FittedChannel, sums: RiskSums) -> LargestChange | None:
    if not sums.largest_change:
        return None
    channel, index = fitted.original, sums.largest_change_index
    position = index / channel.rate if channel.rate else None
    if channel.times is not None:
        position = float(channel.times[index : index + 1][0])
    return LargestChange(size=sums.largest_change, index=index, position=position)
