"""The first pass over a record: find each channel's hum and spikes, and then its noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.estimator.excerpts import noise_excerpt
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.interference import Interference, find_interference
from blockshrink.noise import learn
from blockshrink.noise.background import with_background
from blockshrink.noise.model import NONE, SHORTEST, NoiseModel
from blockshrink.noise.uneven import with_sampling


@dataclass(frozen=True, eq=False)
class FittedChannel:
    """A channel as it was given, the same without its hum and spikes, and the noise in that."""

    original: Channel
    without_interference: Channel
    interference: Interference
    noise: NoiseModel
    warnings: tuple[str, ...]


def fit_channels(channels: Sequence[Channel], settings: Settings) -> list[FittedChannel]:
    return [_fit_channel(channel, settings) for channel in channels]


def _fit_channel(original: Channel, settings: Settings) -> FittedChannel:
    interference = find_interference(
        original.values,
        times=original.times,
        seconds=original.seconds,
        rate=original.rate,
        breaks=original.breaks,
        is_sound=original.is_sound,
        remove=settings.remove,
        hum_frequency=settings.hum_frequency,
    )
    channel = replace(original, values=interference.rest)
    warnings: list[str] = []
    noise = _find_noise(channel, settings, warnings)
    return FittedChannel(original, channel, interference, noise, tuple(warnings))


def _find_noise(channel: Channel, settings: Settings, warnings: list[str]) -> NoiseModel:
    """The noise that `settings` give or ask for. Adds to `warnings` if it cannot be had."""
    given = channel.known_noise
    if settings.sigma is not None and settings.noise in ("auto", "white"):
        given = NoiseModel("white", settings.sigma, 0.0, "white, at the level given")
    if given and len(channel) >= SHORTEST:
        return given
    excerpt = noise_excerpt(channel)
    if len(excerpt.values) < SHORTEST:
        head = channel.values[: 8 * SHORTEST]
        if np.isfinite(head).sum() < SHORTEST and len(channel) < 8 * SHORTEST:
            warnings.append(f"too short to judge (under {SHORTEST} values), so left unchanged")
            return replace(NONE, finding="not judged")
        return NONE
    noise = learn(excerpt.values, settings.noise)
    if settings.noise not in ("auto", noise.name) and noise.sigma:
        warnings.append(f"the {settings.noise} model does not fit, so white noise was assumed")
    noise = with_sampling(noise, excerpt, trust_uncertainties=channel.uncertainties_are_exact)
    if channel.is_sound and channel.rate and settings.noise in ("auto", "colored"):
        noise = with_background(noise, channel.values, channel.rate)
    return noise if settings.sigma is None else replace(noise, sigma=settings.sigma, error=0.0)
