"""What is remembered of a live signal, and when that is fitted again."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import median, ranked
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.live.account import LiveAccount
from blockshrink.estimator.live.long_past import LongPast, fit_past, is_steady
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.noise.model import SHORTEST, NoiseModel

FITTED = 2048
"""The noise is fitted to this many of the latest samples."""
GROWTH, LONGEST_WAIT = 0.25, 1024
"""A fit lasts until the signal has grown by this share, or by this many samples."""
WATCHED, GLANCE = 64, 16
"""In between, the levels of this many latest samples are measured, this many samples apart."""
QUIET = 3 * WATCHED // 4
"""A level falls once this many of them are quieter."""
ALARM = 2.0
"""If one changes by this factor, the noise is fitted again now, and then at doubling intervals."""


class LiveChannel:
    """A signal's `noise` and long `past` as they were last fitted, and the `account` of it."""

    def __init__(self) -> None:
        self.noise: NoiseModel | None = None
        self.past: LongPast | None = None
        self.account = LiveAccount()
        self._samples = self._noise_due = self._past_due = self._calm_since = self._watched_at = 0
        self._quiet_since: int | None = None
        self._roughness = self._floor = 0.0

    def update(self, channel: Channel, new_samples: int, settings: Settings) -> None:
        """Count some more samples of a signal whose latest are `channel`, and fit what is due."""
        self._samples += new_samples
        if self._samples >= self._watched_at + GLANCE:
            self._watch(channel)
        if self._samples < self._noise_due:
            return
        fitted, fits_history = self._fit(channel, settings)
        self.noise, self.account.warnings = fitted.noise, fitted.warnings
        self._roughness, floor = _levels(channel)
        self._floor = min(floor, fitted.noise.sigma)
        wait = min(int(GROWTH * self._samples), LONGEST_WAIT)
        self._noise_due = self._samples + min(wait, max(self._samples - self._calm_since, WATCHED))

        wants_past = is_automatic(settings) and not settings.derivative
        if not (wants_past and fits_history and is_steady(fitted.noise)):
            self.past = None
        elif self._samples >= self._past_due:
            self.past = fit_past(channel, fitted, settings.strength)
            self._past_due = self._samples + wait
        elif self.past and _differ(self.past.unit, fitted.noise.sigma * settings.strength):
            self.past = None

    def _watch(self, channel: Channel) -> None:
        self._watched_at, (roughness, floor) = self._samples, _levels(channel)
        # A fast signal keeps the roughness up when the noise falls. Every peak raises the floor.
        has_fallen = ALARM * roughness < self._roughness or ALARM * floor < self._floor
        if has_fallen or roughness > ALARM * self._roughness:
            self._noise_due = self._calm_since = self._samples
            self._quiet_since = self._samples - QUIET if has_fallen else None

    def _fit(self, channel: Channel, settings: Settings) -> tuple[FittedChannel, bool]:
        """The latest samples as fitted, and whether that holds for the earlier ones too.

        Too much assumed noise does harm, and too little does none. So if the noise has fallen, only
        the samples since then count, however few they are.
        """
        every = range(len(channel))
        fitted = fit_part(channel, every[-FITTED:], settings)
        if self._quiet_since is None or (count := self._samples - self._quiet_since) >= FITTED:
            return fitted, True
        quiet = fit_part(channel, every[-count:], settings)
        # A fit to so few samples can come out far too low, so their floor has to bear it out.
        level = max(quiet.noise.sigma, _levels(quiet.original)[1])
        return (quiet, False) if ALARM * level < fitted.noise.sigma else (fitted, True)


def _differ(one: float, other: float) -> bool:
    return max(one, other) > ALARM * min(one, other)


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
def _levels(channel: Channel) -> tuple[float, float]:
    """The roughness and the floor of the latest samples; zeros if there are too few.

    The roughness is the upper quartile of the second differences, which a few peaks do not move.
    The floor is the deviation of white noise with the same median periodogram, which tones do not.
    """
    values = channel.window(max(len(channel) - WATCHED, 0), len(channel)).values
    if len(values := values[np.isfinite(values)]) < SHORTEST:
        return 0.0, 0.0
    sizes, taper = np.abs(np.diff(values, 2)), np.hanning(len(values))
    amplitudes = np.abs(np.fft.rfft(taper * (values - values.mean())))
    floor = median(amplitudes) / np.sqrt(np.log(2) * taper @ taper)
    return float(ranked(sizes, 3 * len(sizes) // 4)), float(floor)
