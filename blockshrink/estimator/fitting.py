"""The first pass over a record: find each channel's hum and spikes, and then its noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import EXTREME, median
from blockshrink.errors import DataError
from blockshrink.estimator.excerpts import PART, noise_excerpt
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import WINDOW
from blockshrink.interference import Interference, find_interference
from blockshrink.noise.background import with_background
from blockshrink.noise.draft import Source
from blockshrink.noise.fit import fit_noise
from blockshrink.noise.held import Readings, readings_of
from blockshrink.noise.model import NONE, SHORTEST, NoiseModel
from blockshrink.noise.uneven import with_sampling

SLOW_STEP = 300
"""Dated readings are slow if they lie this many seconds apart."""


@dataclass(frozen=True, eq=False)
class FittedChannel:
    """A channel as it was given, the same without its hum and spikes, and the noise in that."""

    original: Channel
    without_interference: Channel
    interference: Interference
    noise: NoiseModel
    warnings: tuple[str, ...]


def fit_channels(channels: Sequence[Channel], settings: Settings) -> list[FittedChannel]:
    """Fit every channel. Short ones are fitted many at a time, which spreads the fixed cost."""
    fitted: list[FittedChannel] = []
    waiting: list[tuple[FittedChannel, Readings | None]] = []
    waiting_samples = 0
    for number, channel in enumerate(channels, 1):
        waiting.append(_prepare(channel, settings))
        waiting_samples += len(channel)
        if waiting_samples >= WINDOW or number == len(channels):
            fitted += _fit_together(waiting, settings)
            waiting, waiting_samples = [], 0
    if settings.rule != "auto":  # a named rule keeps the thresholds of its paper
        return [replace(each, noise=each.noise.without_margin()) for each in fitted]
    return fitted


def _prepare(original: Channel, settings: Settings) -> tuple[FittedChannel, Readings | None]:
    """Take out hum and spikes. Gives the readings to fit the noise to, unless it is settled."""
    if not original.is_sound:
        _refuse_extremes(original)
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
    fitted = FittedChannel(original, channel, interference, noise=NONE, warnings=())

    given = channel.known_noise
    if settings.sigma is not None and settings.noise in ("auto", "white"):
        given = NoiseModel("white", settings.sigma, 0.0, "white, at the level given")
    if given and len(channel) >= SHORTEST:
        return replace(fitted, noise=given), None
    excerpt = noise_excerpt(channel)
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
    sources = [_source(fitted.original, readings) for fitted, readings in prepared if readings]
    models = iter(fit_noise(sources, settings.noise))
    return [
        _with_noise(fitted, readings, next(models), settings) if readings else fitted
        for fitted, readings in prepared
    ]


def _source(channel: Channel, readings: Readings) -> Source:
    is_slow = False
    if channel.times_are_dates and channel.times is not None:
        is_slow = median(np.abs(np.diff(channel.times[:PART]))) >= SLOW_STEP
    return Source(readings.excerpt.values, is_sound=channel.is_sound, is_slow=is_slow)


def _with_noise(
    fitted: FittedChannel, readings: Readings, noise: NoiseModel, settings: Settings
) -> FittedChannel:
    """Add what the channel's times, uncertainties or pauses say to the fit of its values."""
    channel, warnings = fitted.without_interference, fitted.warnings
    noise = with_sampling(
        noise, readings.excerpt, trust_uncertainties=channel.uncertainties_are_exact
    )
    if channel.is_sound and channel.rate and settings.noise in ("auto", "colored"):
        noise = with_background(
            noise, channel.values, channel.rate, insist=settings.noise == "colored"
        )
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
            margin=1.0,
        )
    if readings.hold > 1 and noise.sigma:
        finding = f"{noise.finding}; each reading is held for {readings.hold:.2g} samples"
        noise = replace(noise, hold=readings.hold, finding=finding)
    return replace(fitted, noise=noise, warnings=warnings)
