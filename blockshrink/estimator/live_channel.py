"""What is remembered of a live signal, and when that is fitted again."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import ranked
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.live_account import LiveAccount
from blockshrink.estimator.long_past import LongPast, fit_past, is_steady
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.noise.model import SHORTEST, NoiseModel

FITTED = 2048
"""The noise is fitted to this many of the latest samples."""
GROWTH, LONGEST_WAIT = 0.25, 1024
"""A fit lasts until the signal has grown by this share, or by this many samples."""
WATCHED = 64
"""The roughness of this many latest samples is watched in between."""
ALARM = 2.0
"""If it changes by this factor, the noise is fitted again now, and then at doubling intervals."""


class LiveChannel:
    """A signal's `noise` and long `past` as they were last fitted, and the `account` of it."""

    def __init__(self) -> None:
        self.noise: NoiseModel | None = None
        self.past: LongPast | None = None
        self.account = LiveAccount()
        self._samples = self._noise_due = self._past_due = self._calm_since = self._watched_at = 0
        self._roughness = 0.0

    def update(self, channel: Channel, new_samples: int, settings: Settings) -> None:
        """Count some more samples of a signal whose latest are `channel`, and fit what is due."""
        self._samples += new_samples
        if self._has_changed(channel):
            self._noise_due = self._calm_since = self._samples
        if self._samples < self._noise_due:
            return
        fitted = fit_part(channel, range(len(channel))[-FITTED:], settings)
        self.noise, self.account.warnings = fitted.noise, fitted.warnings
        self._roughness = _roughness(channel)
        wait = min(int(GROWTH * self._samples), LONGEST_WAIT)
        self._noise_due = self._samples + min(wait, max(self._samples - self._calm_since, WATCHED))

        if settings.derivative or not (is_automatic(settings) and is_steady(fitted.noise)):
            self.past = None
        elif self._samples >= self._past_due:
            self.past = fit_past(channel, fitted, settings.strength)
            self._past_due = self._samples + wait

    def _has_changed(self, channel: Channel) -> bool:
        if self._samples < self._watched_at + WATCHED:
            return False
        self._watched_at = self._samples
        low, high = sorted((self._roughness, _roughness(channel)))
        return high > ALARM * low


def is_automatic(settings: Settings) -> bool:
    """Whether the choice of candidates is left to the estimator."""
    return settings.basis == settings.rule == "auto"


def fit_part(channel: Channel, samples: range, settings: Settings) -> FittedChannel:
    """Some of a channel's samples, fitted as a channel of their own."""
    _, values, times, uncertainties = channel.window(samples.start, samples.stop)
    breaks = tuple(at - samples.start for at in channel.breaks if at in samples[1:])
    part = replace(channel, values=values, times=times, uncertainties=uncertainties, breaks=breaks)
    if len(part) < SHORTEST:  # the first rows have no rate yet, without which hum is an error
        settings = replace(settings, remove=())
    return fit_channels([part], settings)[0]


@np.errstate(over="ignore", invalid="ignore")
def _roughness(channel: Channel) -> float:
    """The upper quartile of the latest second differences, which a few peaks do not move."""
    values = channel.window(max(len(channel) - WATCHED, 0), len(channel)).values
    sizes = np.abs(np.diff(values[np.isfinite(values)], 2))
    return float(ranked(sizes, 3 * len(sizes) // 4)) if len(sizes) else 0.0
