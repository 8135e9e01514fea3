"""The account of one denoised channel, computed from the chunks that were written."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.estimator.account.residual import Residual, check_residual
from blockshrink.estimator.account.risk_sums import RiskSums
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.promises.doubt import ORDERED, STEADY
from blockshrink.estimator.settings import NOISES, Settings
from blockshrink.interference import Hum, Spikes
from blockshrink.noise.model import SHORTEST, UNTOLD, DoubtfulNoise, NoiseModel
from blockshrink.rules.james_stein import Blocks

NAMED_RULE_RISK = 1.1
"""A named rule's error is about this many times the noise that it lets through."""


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
    level, risk, sure, sure_error = _relative_risks(fitted, sums)
    error = sigma * math.sqrt(risk)
    if settings.risk_from_errors:
        error = sums.error_norm / math.sqrt(max(sums.with_errors, 1))
    if sigma and sums.noisy and not settings.derivative:
        error = math.hypot(error, sigma * math.sqrt(sums.rounding / sums.noisy))
        risk = (error / sigma) ** 2
    if not settings.derivative:
        error = math.hypot(error, fitted.interference.added_error)
    warnings = [
        *fitted.warnings,
        *advice,
        *(_kept_samples(fitted, sums) if settings.strength else ()),
    ]
    doubtful = _doubtful_noise(noise, sums)
    if sums.doubted and sums.untreated == sums.noisy:
        noise, level = UNTOLD, 0.0
    is_changed = sigma and level and risk and sums.largest_change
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
        gain=10 * math.log10((level + noise.missed) / risk) if is_changed else 0.0,
        basis=basis,
        rule=settings.rule,
        weights=weights,
        residual=check_residual(fitted, sums, settings) if sums.squares else None,
        blocks=blocks,
        hum=fitted.interference.hum,
        spikes=fitted.interference.spikes,
        doubtful_noise=doubtful,
        largest_change=_largest_change(fitted, sums),
        warnings=tuple(warnings),
    )


def _kept_samples(fitted: FittedChannel, sums: RiskSums) -> Iterator[str]:
    """A note for each reason for which samples were left as they are."""
    for doubt, count in sums.doubts.items():
        if count < sums.noisy:
            yield f"{count:,} samples were left unchanged, since {doubt}"
        elif doubt == STEADY:
            mean = _plus_or_minus(sums.steady, fitted.spread / math.sqrt(count / fitted.noise.hold))
            yield f"{doubt}. If this is one steady reading, it is {mean}"
        else:
            yield f"no noise was removed, since {doubt}"
    if (short := sums.untreated - sum(sums.doubts.values())) > 0:
        yield (
            f"{short:,} samples were left unchanged, since they lie in parts of under "
            f"{SHORTEST} values"
        )


def _plus_or_minus(value: float, error: float) -> str:
    """The value down to the second digit of its standard error."""
    digits = math.floor(math.log10(max(abs(value), error))) - math.floor(math.log10(error)) + 2
    return f"{value:.{max(digits, 3)}g} +/- {error:.2g}"


def _doubtful_noise(noise: NoiseModel, sums: RiskSums) -> DoubtfulNoise | None:
    """What the model leaves in doubt, and what it claims where a promise has overruled it."""
    if not sums.doubted:
        return noise.doubtful
    sigma = noise.sigma * math.sqrt(sums.doubted / sums.noisy / noise.margin)
    option = f"--noise {noise.name if noise.name in NOISES else 'colored'}"
    if STEADY in sums.doubts:
        return DoubtfulNoise(sigma, "--noise white")
    if noise.doubtful:
        sigma, option = math.hypot(sigma, noise.doubtful.sigma), noise.doubtful.option
    # A level that is known to be wrong must not be insisted on.
    is_wrong = (ORDERED in sums.doubts or not sums.doubts) and noise.name != "quantized"
    return DoubtfulNoise(sigma, "--noise-from" if is_wrong else option)


def _relative_risks(fitted: FittedChannel, sums: RiskSums) -> tuple[float, float, float, float]:
    """The noise's variance, a rule's risk, Stein's estimate and its error, over sigma squared."""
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
    typical = level * (untreated + (1 - untreated) * min(NAMED_RULE_RISK * share, 1))
    risk = max(typical, sure - 2 * sure_error)
    return level, risk + noise.missed, sure, sure_error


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
