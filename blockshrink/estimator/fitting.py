"""The first pass over a record: find each channel's hum and spikes, and then its noise."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from blockshrink.arrays import EXTREME, GOLDEN, Floats, root_mean_square
from blockshrink.errors import DataError
from blockshrink.estimator.record import Channel, noise_excerpt
from blockshrink.estimator.resolution import CUTOFF, NARROWEST
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import WINDOW
from blockshrink.interference import Interference, find_interference
from blockshrink.noise.angles import unwrapped
from blockshrink.noise.background import BRIEF, SHORTEST_SOUND, is_audible, with_background
from blockshrink.noise.discrete import Readings, readings_of, unless_exact
from blockshrink.noise.fit import (
    FEWEST_ALIKE,
    NoisyExcerpt,
    SharedNoise,
    find_shared_noises,
    fit_noise,
)
from blockshrink.noise.model import NONE, SHORTEST, NoiseModel
from blockshrink.noise.order import has_order
from blockshrink.noise.uneven import SHORT, at_least_its_differences, has_heavy_tails, with_sampling

Item = TypeVar("Item")
SLOW_STEP = 300
"""Dated readings are slow if they lie this many seconds apart."""
SIGNALS_AT_ONCE = 128
"""More would save little, and leave too few shares for the cores."""
SAMPLED = (8, 48)
"""The fewest and the most channels in which a shared noise is sought; fewer if they are long."""


@dataclass(frozen=True, eq=False)
class FittedChannel:
    """A channel as it was given, the same without its hum and spikes, and the noise in that.

    Angles are unwrapped in both.
    `spread` is the standard deviation of the samples that carry noise, or 0 if there are none.
    It `expects_noise` if its source is reason enough: a live sensor, or noisy like signals.
    It `is_audible` if it is sound, and not a measurement at a sound's rate.
    It `is_brief` if it may be sound that is too short to have a pause.
    """

    original: Channel
    without_interference: Channel
    interference: Interference
    spread: float
    noise: NoiseModel
    warnings: tuple[str, ...]
    expects_noise: bool = False
    is_audible: bool = False
    is_brief: bool = False

    @cached_property
    def whole_spread(self) -> float:
        """The `spread` with the hum and the spikes."""
        has_any = self.original.values is not self.without_interference.values
        return _spread_of(noise_excerpt(self.original).values) if has_any else self.spread

    @cached_property
    def has_order(self) -> bool:
        """Whether any part of the channel would look different if it were shuffled."""
        channel = self.without_interference
        parts = (channel.window(at, at + WINDOW).values for at in range(0, len(channel), WINDOW))
        return any(has_order(part[np.isfinite(part)]) for part in parts)


def _spread_of(values: Floats) -> float:
    return root_mean_square(values - values.mean()) if len(values) else 0.0


def with_shared_noises(channels: Sequence[Channel], settings: Settings) -> list[Channel]:
    """The channels, each knowing the noises that are common in its family."""
    families: dict[str, list[Channel]] = defaultdict(list)
    for channel in channels:
        if channel.like is None:
            families[channel.family].append(channel)
    noises = {family: shared_noises(members, settings) for family, members in families.items()}
    return [
        replace(each, like=noises[each.family])
        if each.like is None and noises[each.family]
        else each
        for each in channels
    ]


def shared_noises(family: Sequence[Channel], settings: Settings) -> tuple[SharedNoise, ...]:
    """Those of some of the channels, taken from all over the family. Sound has its pauses."""
    unknown = [each for each in family if not (each.is_sound or each.known_noise)]
    if len(unknown) < FEWEST_ALIKE or settings.sigma is not None:
        return ()
    count = int(np.clip(WINDOW // (len(unknown[0]) or 1), *SAMPLED))
    excerpts = map(noise_excerpt, spread_over(unknown, count))
    sources = [
        NoisyExcerpt(readings_of(excerpt).excerpt.values)
        for excerpt in excerpts
        if len(excerpt.values) >= SHORTEST and 1 / EXTREME < np.abs(excerpt.values).max() < EXTREME
    ]
    return find_shared_noises(sources, settings.noise)


def spread_over(items: Sequence[Item], count: int) -> list[Item]:
    """So many of the items in their order, from all over, and in step with no period."""
    return [items[at] for at in np.sort(np.argsort(np.arange(len(items)) * GOLDEN % 1)[:count])]


def fit_channels(channels: Sequence[Channel], settings: Settings) -> list[FittedChannel]:
    """Fit every channel. Short ones are fitted many at a time, which spreads the fixed cost."""
    fitted: list[FittedChannel] = []
    for batch in in_batches(channels):
        fitted += _fit_together([_prepare(channel, settings) for channel in batch], settings)
    if settings.rule != "auto":  # a named rule keeps the thresholds of its paper
        return [replace(each, noise=each.noise.without_margin()) for each in fitted]
    return fitted


def in_batches(channels: Sequence[Channel]) -> list[list[Channel]]:
    """Consecutive channels that are fitted together."""
    batches: list[list[Channel]] = []
    samples = WINDOW
    for channel in channels:
        if samples >= WINDOW or len(batches[-1]) == SIGNALS_AT_ONCE:
            batches.append([])
            samples = 0
        batches[-1].append(channel)
        samples += len(channel)
    return batches


def _prepare(original: Channel, settings: Settings) -> tuple[FittedChannel, Readings | None]:
    """Take out hum and spikes. Gives the readings to fit the noise to, unless it is settled."""
    if not original.is_sound:
        _refuse_extremes(original)
        angles = original.values if settings.noise == "counts" else unwrapped(original.values)
        if angles is not original.values:
            original = replace(original, values=angles)
    interference = find_interference(
        original.values,
        times=original.times,
        seconds=original.seconds,
        rate=original.rate,
        uncertainties=original.uncertainties,
        breaks=original.breaks,
        is_sound=original.is_sound,
        remove=settings.remove,
        hum_frequency=settings.hum_frequency,
    )
    channel = replace(original, values=interference.rest)
    excerpt = noise_excerpt(channel)
    if settings.derivative and interference.spikes and has_heavy_tails(excerpt.values):
        # They are only the far end of the noise, and would swamp the derivative.
        interference = interference.without_spikes()
    spread = _spread_of(excerpt.values)
    fitted = FittedChannel(original, channel, interference, spread, noise=NONE, warnings=())
    if channel.is_sound and channel.rate and spread and is_audible(excerpt.values, channel.rate):
        seconds = len(channel) / channel.rate
        fitted = replace(fitted, is_audible=seconds >= SHORTEST_SOUND, is_brief=seconds < BRIEF)

    given = channel.known_noise
    if settings.sigma is not None and settings.noise in ("auto", "white"):
        given = NoiseModel("white", settings.sigma, 0.0, "white, at the level given", is_known=True)
        if settings.derivative and settings.sigma and len(excerpt.values) >= SHORT:
            given = at_least_its_differences(given, excerpt)
    if given and len(channel) >= SHORTEST:
        return replace(fitted, noise=given), None
    if len(excerpt.values) >= SHORTEST:
        return fitted, Readings(excerpt, hold=1.0) if channel.is_sound else readings_of(excerpt)
    if len(channel) < 8 * SHORTEST and np.isfinite(channel.values[:]).sum() < SHORTEST:
        warning = f"too short to judge (under {SHORTEST} values), so left unchanged"
        fitted = replace(fitted, noise=replace(NONE, finding="not judged"), warnings=(warning,))
    return fitted, None


def _refuse_extremes(channel: Channel) -> None:
    """Sums of values near the ends of float64's range would overflow, and ratios underflow."""
    largest = 0.0
    for start in range(0, len(channel), WINDOW):
        values = channel.values[start : start + WINDOW]
        high = float(max(values.max(), -values.min()))
        if not math.isfinite(high):
            high = float(np.abs(values[np.isfinite(values)]).max(initial=0))
        largest = max(largest, high)
    if largest > EXTREME or 0 < largest < 1 / EXTREME:
        raise DataError(
            f"values of size {largest:.2g} cannot be computed with. "
            "Rescale them, or name them with --missing"
        )


def _fit_together(
    prepared: list[tuple[FittedChannel, Readings | None]], settings: Settings
) -> list[FittedChannel]:
    sources = [_source(fitted, readings, settings) for fitted, readings in prepared if readings]
    models = iter(fit_noise(sources, settings.noise))
    return [
        _with_noise(fitted, readings, next(models), settings) if readings else fitted
        for fitted, readings in prepared
    ]


def _source(fitted: FittedChannel, readings: Readings, settings: Settings) -> NoisyExcerpt:
    channel = fitted.original
    is_slow = channel.calendar_step() >= SLOW_STEP
    cutoff = 0.0
    if settings.resolution:
        cutoff = CUTOFF * readings.hold * channel.step_and_span()[0] / settings.resolution
    return NoisyExcerpt(
        readings.excerpt.values,
        channel.is_sound,
        is_slow,
        cutoff,
        channel.like or (),
        fitted.is_brief,
    )


def _with_noise(
    fitted: FittedChannel, readings: Readings, noise: NoiseModel, settings: Settings
) -> FittedChannel:
    """Add what the channel's times, uncertainties or pauses say to the fit of its values."""
    channel, warnings = fitted.without_interference, fitted.warnings
    if settings.rule == "auto" and not (settings.insists or noise.is_known or channel.is_sound):
        noise = unless_exact(noise, readings.excerpt.values)
    noise = with_sampling(
        noise, readings.excerpt, trust_uncertainties=channel.uncertainties_are_exact
    )
    rate, insist = channel.rate or 0, settings.noise == "colored"
    if fitted.is_audible and (insist or (settings.noise == "auto" and not fitted.is_brief)):
        noise = replace(with_background(noise, channel.values, rate, insist=insist), is_known=True)
    if settings.derivative and not noise.is_known:
        noise = at_least_its_differences(noise, readings.excerpt)
    if settings.resolution:
        noise = noise.with_its_doubt()
        if settings.resolution <= NARROWEST * channel.step_and_span()[0]:
            warnings += ("--resolution is under two steps of the axis, so it keeps the noise too",)
    if settings.noise != "auto" or settings.resolution:
        noise = replace(noise, is_known=True)
    if settings.noise not in ("auto", noise.name):
        instead = f"the noise was taken as {noise.name}" if noise.sigma else "nothing was removed"
        warnings += (f"the {settings.noise} model does not fit, so {instead}",)
    if settings.sigma is not None:
        noise = replace(
            noise,
            sigma=settings.sigma,
            error=0.0,
            stabiliser=None,
            doubtful=None,
            missed=0.0,
            hidden=0.0,
            margin=1.0,
            is_known=True,
        )
    if readings.hold > 1 and noise.sigma:
        finding = f"{noise.finding}; each reading is held for {readings.hold:.2g} samples"
        noise = replace(noise, hold=readings.hold, finding=finding)
    return replace(fitted, noise=noise, warnings=warnings)
