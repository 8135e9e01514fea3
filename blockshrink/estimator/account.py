"""The account of one denoised channel, computed from the chunks that were written."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from blockshrink.arrays import Floats, Mask, Samples, bridged, round_up
from blockshrink.bases.expansion import FREQUENCIES, OrthonormalCoefficients, Variance
from blockshrink.bases.wavelets import depth, wavelet_coefficients
from blockshrink.blending.methods import method_for
from blockshrink.estimator.apply import apply
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.joint import LABEL as JOINT
from blockshrink.estimator.promises import HIDDEN, ORDERED, STEADY
from blockshrink.estimator.record import Channel, noise_excerpt
from blockshrink.estimator.resolution import passed_noise
from blockshrink.estimator.settings import NOISES, Settings
from blockshrink.estimator.windows import BLOCKWISE_WINDOW, WINDOW, Span
from blockshrink.interference import SLOWEST_SOUND, Hum, Spikes
from blockshrink.noise.angles import Unwrapped
from blockshrink.noise.model import SHORTEST, UNTOLD, DoubtfulNoise, NoiseModel
from blockshrink.rules.james_stein import TINY, Blocks, oracle_risk
from blockshrink.rules.sliding import pad
from blockshrink.text_layout import number
from blockshrink.version import __version__

WIDTHS = (3, 30)
SAFE_HEIGHT = 11
"""A peak of one of those widths, in samples, keeps nine tenths of its height from so many times its
height's standard error on."""
NAMED_RULE_RISK = 1.1
"""A named rule's error is about this many times the noise that it lets through."""
ANGLE = "it was taken for an angle that wraps around, and denoised on the circle"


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
    resolution
        The width from which on features were kept, if one was given.
    weakened, noise_varies
        For some widths in samples, the height below which a peak loses a tenth of it or more. If
        the noise varies along the signal, that is where it has the deviation `sigma`.
    is_audible
        Whether it is sound, and not a measurement at a sound's rate.
    methods
        One sentence for the methods section of a paper.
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
    resolution: float | None
    weakened: tuple[tuple[float, float], ...]
    noise_varies: bool
    is_audible: bool
    methods: str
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
    fitted: FittedChannel,
    sums: RiskSums,
    settings: Settings,
    advice: tuple[str, ...] = (),
    *,
    is_live: bool = False,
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
        *([ANGLE] if isinstance(fitted.original.values, Unwrapped) else []),
        *advice,
        *(_kept_samples(fitted, sums) if settings.strength else ()),
    ]
    doubtful = _doubtful_noise(noise, sums)
    if sums.doubted and sums.untreated == sums.noisy:
        noise, level = UNTOLD, 0.0
    # Error bars allow for noise that the signal hides. That was in the input too, which is thus no
    # better than the output, unless Stein's estimate says so.
    before = max(level + noise.missed, risk - max(sure - level, 0))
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
    # The weights of a named rule tell its basis, and so not whether related signals helped.
    is_joint = settings.joint and (JOINT in weights or settings.rule != "auto")
    used = replace(settings, joint=is_joint)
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
        resolution=settings.resolution,
        weakened=_weakened(fitted, settings, sigma * math.sqrt(level)) if is_changed else (),
        is_audible=fitted.is_audible,
        noise_varies=bool(noise.local or noise.stabiliser),
        methods=_methods(fitted, used, basis, sigma * math.sqrt(level) * bool(is_changed), is_live),
        gain=10 * math.log10(before / risk) if is_changed else 0.0,
        basis=basis,
        rule=settings.rule,
        weights=weights,
        residual=_check_residual(fitted, sums, settings) if sums.squares else None,
        blocks=blocks,
        hum=fitted.interference.hum,
        spikes=fitted.interference.spikes,
        doubtful_noise=doubtful,
        largest_change=_largest_change(fitted, sums),
        warnings=tuple(warnings),
    )


def _weakened(
    fitted: FittedChannel, settings: Settings, sigma: float
) -> tuple[tuple[float, float], ...]:
    """None for sound or a derivative, in which nobody measures a peak of the samples."""
    channel, hold = fitted.original, fitted.noise.hold
    if settings.derivative or (channel.is_sound and (channel.rate or 0) >= SLOWEST_SOUND):
        return ()
    widths = [width for width in WIDTHS if 4 * width < len(channel)]
    if settings.resolution and (step := channel.step_and_span()[0]):
        widths = [width for width in widths if round(settings.resolution / step, 6) > width]
    # The noise in a peak's height is about that which its own resolution lets through.
    noises = (passed_noise(fitted.noise.spectrum, max(width / hold, 2)) for width in widths)
    heights = (SAFE_HEIGHT * settings.strength * sigma * math.sqrt(each) for each in noises)
    return tuple(zip(widths, heights, strict=True))


def _methods(
    fitted: FittedChannel, settings: Settings, basis: str, sigma: float, is_live: bool
) -> str:
    """What was done to a signal whose noise had the deviation `sigma`, for others to repeat."""
    noise, found = fitted.noise, fitted.interference
    method = "blockwise James-Stein shrinkage (Cai, Low and Zhao), blended by Stein's risk estimate"
    if settings.rule != "auto":
        method = f"the rule {settings.rule} in the basis {basis}"
    elif basis != "auto":
        method += f" in the basis {basis}"
    steps = ["no random noise was removed"]
    if sigma * settings.strength:
        model = f"modelled as {noise.name}" + " together with like signals" * noise.is_shared
        steps = [f"noise of {number(sigma)} rms, {model}, was reduced by {method}"]
        if settings.strength != 1:
            steps[0] += f", at a strength of {settings.strength:g}"
        if settings.reduce is not None:
            steps[0] += f", by at most {settings.reduce:g} dB"
        if settings.joint:
            steps[0] += ", jointly with related signals"
        if is_live:
            steps[0] += ", in a moving window as the samples arrived"
        if settings.resolution:
            steps.append(
                f"features at least {fitted.original.along(settings.resolution)} wide were kept"
            )
    if found.hum and found.hum.removed:
        steps.append(f"hum at {number(found.hum.frequency)} Hz was subtracted")
    if "spikes" in settings.remove or (found.spikes and found.spikes.removed):
        steps.append("any spikes were replaced by interpolation")
    if settings.derivative:
        order = "first" if settings.derivative == 1 else "second"
        steps.append(f"the {order} derivative was taken from adaptive penalised splines")
    return f"With blockshrink {__version__}, {'; '.join(steps)}."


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


# --------------------------------------------------------------------------------------------------
# Running totals over the chunks of a channel, as they are written.


@dataclass
class RiskSums:
    """Sums over a channel's samples. Variances are in units of `sigma` squared.

    Attributes
    ----------
    sigma
        The noise model's standard deviation.
    as_stored
        Rounds and clips the output as its file will, if it does.
    rounding
        The squared error that this adds.
    present, noisy, untreated
        Samples that are not missing; those that carry noise; and those of them left unchanged
        because their segment is too short or was kept whole.
    doubts, doubted
        How many samples were kept for each reason to doubt the noise, and the variance in them.
    steady
        The mean of those kept as a steady reading.
    variance, removed, weighted_divergence
        The three terms of Stein's unbiased risk estimate, over the noisy samples.
    squares, lagged_products, fourth_powers
        Moments of what was removed, each sample divided by its own noise's deviation.
    with_errors, error_norm
        How many noisy samples or derivatives have a standard error, and the norm of these.
    largest_change, largest_change_index
        The change of the largest size, output less input, and where it is.
    samples_by_candidate
        How many samples each kind of candidate served.
    blocks
        The blocks of each window, for a blockwise rule.
    """

    sigma: float
    as_stored: Callable[[Floats], Floats] | None = None
    rounding: float = 0.0
    present: int = 0
    noisy: int = 0
    untreated: int = 0
    doubts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    doubted: float = 0.0
    steady: float = 0.0
    variance: float = 0.0
    removed: float = 0.0
    weighted_divergence: float = 0.0
    squares: float = 0.0
    lagged_products: float = 0.0
    fourth_powers: float = 0.0
    with_errors: int = 0
    error_norm: float = 0.0
    largest_change: float = 0.0
    largest_change_index: int = 0
    samples_by_candidate: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    blocks: list[Blocks] = field(default_factory=list)

    def add(self, chunk: Chunk) -> None:
        present = len(chunk.original)
        if chunk.noisy is not None:
            present = int(np.count_nonzero(np.isfinite(chunk.original)))
        self.present += present
        for label, share in chunk.shares.items():
            self.samples_by_candidate[label] += share * present
        if chunk.blocks:
            self.blocks.append(chunk.blocks)
        if present:
            self._add_change(chunk)
        if present and chunk.errors is not None:
            is_whole = chunk.noisy is None or chunk.derivative is not None or not self.sigma
            self._add_errors(chunk.errors if is_whole else chunk.errors[chunk.noisy])
        if self.sigma:
            self._add_noise(chunk)
        if chunk.doubted is not None:
            self._add_doubt(
                chunk, chunk.doubted if chunk.noisy is None else chunk.doubted & chunk.noisy
            )

    def _add_doubt(self, chunk: Chunk, doubted: Mask) -> None:
        if not (count := int(np.count_nonzero(doubted))):
            return
        self.doubts[chunk.doubt] += count
        if chunk.doubt != HIDDEN:
            self.doubted += float(np.broadcast_to(chunk.variance, len(doubted))[doubted].sum())
        if chunk.doubt == STEADY:
            mean = float(chunk.without_interference[doubted].mean())
            self.steady += (mean - self.steady) * count / self.doubts[STEADY]

    def _add_change(self, chunk: Chunk) -> None:
        written = chunk.restored
        with np.errstate(invalid="ignore"):  # infinities are missing, and have no change
            if self.as_stored and self.sigma and chunk.derivative is None:
                written = self.as_stored(written)
                added = (written - chunk.restored) / self.sigma
                self.rounding += float(
                    added @ added if chunk.noisy is None else np.nansum(added**2)
                )
            change = written - chunk.original
        if chunk.noisy is not None:
            change[~np.isfinite(change)] = 0
        at = int(np.abs(change).argmax())
        if abs(change[at]) > abs(self.largest_change):
            self.largest_change = float(change[at])
            self.largest_change_index = chunk.start + at

    def _add_errors(self, errors: Floats) -> None:
        if not (known := np.isfinite(errors)).all():
            errors = errors[known]
        self.with_errors += len(errors)
        if largest := float(errors.max(initial=0)):  # dividing by it keeps the squares in range
            norm = largest * float(np.linalg.norm(errors / largest))
            self.error_norm = float(np.hypot(self.error_norm, norm))

    def _add_noise(self, chunk: Chunk) -> None:
        noisy = slice(None) if chunk.noisy is None else chunk.noisy
        removed = (chunk.without_interference[noisy] - chunk.denoised[noisy]) / self.sigma

        def total(amount: Floats | float) -> float:
            if isinstance(amount, float):
                return amount * len(removed)
            return float(amount[noisy].sum(dtype=float))

        self.noisy += len(removed)
        variance = total(chunk.variance)
        self.variance += variance
        self.doubted += variance * chunk.spared / (1 - chunk.spared)
        self.weighted_divergence += total(chunk.weighted_divergence)
        if not chunk.treated:
            self.untreated += len(removed)
            return
        self.removed += float(removed @ removed)
        each = chunk.variance
        removed /= np.sqrt(each if isinstance(each, float) else each[noisy])
        squares = removed * removed
        self.squares += float(squares.sum())
        self.lagged_products += float(removed[1:] @ removed[:-1])
        self.fourth_powers += float(squares @ squares)


# --------------------------------------------------------------------------------------------------
# Check that what was removed looks like the noise that was assumed.


CHANCE = 4.0
"""Standard errors by which a moment must be off. That of a correlation is 1 / root n."""
KURTOSIS_ERROR = 24**0.5
"""The standard error of Gaussian noise's kurtosis, times root n."""
EXCESS = 0.2
"""The share by which what was removed may exceed the noise's variance, without remark."""
MUCH_LET_THROUGH = 0.6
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


def _check_residual(fitted: FittedChannel, sums: RiskSums, settings: Settings) -> Residual:
    noise, strength = fitted.noise, settings.strength
    n, spectrum = sums.noisy - sums.untreated, noise.spectrum
    expected = 0 if spectrum is None else float(np.mean(spectrum * np.cos(2 * np.pi * FREQUENCIES)))
    level, chance = noise.margin * sums.squares / n, CHANCE / math.sqrt(n)
    correlation = sums.lagged_products / sums.squares - expected
    kurtosis = n * sums.fourth_powers / sums.squares**2

    advice = []
    if strength > 1 and level > 1 + EXCESS + chance + 2 * noise.error:
        advice.append("more was removed than the noise explains. Try --strength 1")
    elif (
        settings.reduce is None
        and sums.weighted_divergence > MUCH_LET_THROUGH * sums.variance
        and strength >= 1
        and not sums.untreated
    ):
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
    found = free.noise
    if found.name in ("counts", "varying") and used.local is None:
        advice = f"the noise's level is not steady. Try --noise {found.name}"
    elif found.spectrum is not None and used.spectrum is None:
        advice = "the noise is not white. Try --noise colored"
    else:
        return []
    (chunk,) = apply([(free, Span(whole, whole))], method_for(default), default)
    return [advice] if chunk.doubt in ("", STEADY) else []


# --------------------------------------------------------------------------------------------------
# Blocks to show for a method that has none of its own: the levels of one wavelet basis.


WAVELET = "sym8"


def blocks_by_level(
    noisy: Samples, clean: Samples, sigma: float, spectrum: Floats | None
) -> Blocks:
    """Compare input and output level by level; of a very long signal, only the start.

    `sigma` and `spectrum` describe the noise. A level's risk is the noise in the coefficients that
    were kept, each counted by its gain.
    """
    n = min(len(noisy), BLOCKWISE_WINDOW)

    def transform(samples: Samples) -> OrthonormalCoefficients:
        signal = bridged(samples[:n]) / sigma
        return wavelet_coefficients(
            WAVELET, pad(signal, Variance(spectrum), round_up(n, 1 << depth(n)))
        )

    old, new = transform(noisy), transform(clean)
    sizes = np.diff(old.levels, prepend=0)
    squares, products = old.coefficients**2, old.coefficients * new.coefficients
    variance = np.broadcast_to(old.variance, len(squares))
    # Below the noise, a ratio of coefficients says more about chance than about the gain.
    gains = (products / np.maximum(squares, variance)).clip(0, 1)
    terms = (squares, products, variance, gains * variance)
    energy, shared, power, risk = (np.add.reduceat(term, old.levels - sizes) for term in terms)
    gain = (shared / (energy + TINY)).clip(0, 1)
    return Blocks(sizes, energy, gain, risk, oracle_risk(energy, power)).scaled(sigma * sigma)
