"""Denoise samples soon after they arrive, each from a window that ends a little beyond it.

This is fixed-lag smoothing. Every `hop` rows a window over the latest samples goes through `apply`,
and the estimates of the rows that have waited longest are kept. The noise is fitted again now and
then, to the latest samples alone.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.blending.methods import Method, method_for
from blockshrink.estimator.apply import apply
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.joint import joint_groups
from blockshrink.estimator.live_account import LiveAccount
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import Span
from blockshrink.noise.model import SHORTEST, NoiseModel

LONGEST_DELAY = 8192
"""Waiting for more rows than this gains next to nothing, so rows come out sooner than asked."""
SHORTEST_WINDOW, USUAL_WINDOW = 256, 1024
"""Samples in a window. A short delay needs many windows, and so gets short ones."""
FITTED = 2048
"""The noise is fitted to this many of the latest samples, if the window is no longer."""
GROWTH, LONGEST_WAIT = 0.25, 512
"""It is fitted again once the signal has grown by this share, or by this many samples."""
LENGTH_BITS = 3
"""Window lengths are rounded down to this many binary digits, so that they share batches."""


@dataclass(frozen=True)
class Schedule:
    """Rows go out `hop` at a time, when the first of them has waited for `delay` more."""

    delay: int

    @property
    def hop(self) -> int:
        return max(self.delay // 2, 1)

    @property
    def window(self) -> int:
        return max(min(max(8 * self.delay, SHORTEST_WINDOW), USUAL_WINDOW), 4 * self.delay)

    @property
    def history(self) -> int:
        """How many of each signal's latest samples are needed."""
        return max(self.window, FITTED)

    def horizon(self, first: int) -> int:
        """The rows from `first` on go out as soon as this many have arrived, and use no others."""
        return first + self.delay + 1


def schedule_for(delay: int) -> Schedule:
    return Schedule(min(delay, LONGEST_DELAY))


class LiveChannel:
    """What is remembered of a signal: its `noise` as last fitted, and the `account` of it."""

    def __init__(self) -> None:
        self.noise: NoiseModel | None = None
        self.account = LiveAccount()
        self._samples = self._next_fit = 0

    def needs_fit(self, new_samples: int) -> bool:
        """Count some more samples, and say whether the noise is due to be fitted again."""
        self._samples += new_samples
        if self._samples < self._next_fit:
            return False
        self._next_fit = self._samples + min(int(GROWTH * self._samples), LONGEST_WAIT)
        return True


class Recent(NamedTuple):
    """A signal's latest samples as a `channel`, of which those at the rising indices `due` go out.

    `numbers` has the index by which the account is to name each of those.
    """

    live: LiveChannel
    channel: Channel
    due: Integers
    numbers: Integers


class Finished(NamedTuple):
    """The output for the samples that were due, and the root mean square error that it may have.

    The `error` only serves to choose digits. It is that of the input, or of the derivative.
    """

    values: Floats
    error: float


class _Window(NamedTuple):
    """Some `samples` of one segment of a recent channel, and `which` of the due they hold."""

    recent: Recent
    samples: range
    which: slice


def denoise_live(
    moments: list[list[Recent]], settings: Settings, schedule: Schedule
) -> list[list[Finished]]:
    """Denoise the signals of each moment, which is one hop of the schedule.

    Several moments are worked on at once if they are given at once. That is faster, and changes
    no result.
    """
    windows: list[_Window] = []
    fitted: list[FittedChannel] = []
    batches: dict[object, list[int]] = defaultdict(list)
    for recents in moments:
        _fit_noise(recents, settings)
        new = [window for recent in recents for window in _windows(recent, schedule.window)]
        first, fits = len(windows), [_fitted(window, settings) for window in new]
        windows, fitted = windows + new, fitted + fits
        for key, numbers in _batch_keys(fits, new, settings):
            batches[(first, key) if settings.joint else key] += [first + n for n in numbers]

    method = live_method(settings)
    chunks: dict[int, Chunk] = {}
    for numbers in batches.values():
        work = [(fitted[n], _whole(fitted[n].original)) for n in numbers]
        chunks.update(zip(numbers, apply(work, method, settings), strict=True))

    parts: dict[int, list[Finished]] = defaultdict(list)
    for number, window in enumerate(windows):
        parts[id(window.recent)].append(_finished(window, fitted[number], chunks[number], settings))
    return [[_joined(parts[id(recent)]) for recent in recents] for recents in moments]


def live_method(settings: Settings) -> Method:
    return method_for(settings)


def _fit_noise(recents: list[Recent], settings: Settings) -> None:
    stale = [recent for recent in recents if recent.live.needs_fit(len(recent.due))]
    for recent in stale:
        (fitted,) = fit_channels([recent.channel], _for_length(settings, len(recent.channel)))
        recent.live.noise = fitted.noise
        recent.live.account.warnings = fitted.warnings


def _for_length(settings: Settings, length: int) -> Settings:
    """The first few rows have no sample rate yet, and asking for their hum would be an error."""
    return replace(settings, remove=()) if length < SHORTEST and settings.remove else settings


def _windows(recent: Recent, size: int) -> Iterator[_Window]:
    """For each segment with samples that are due: its latest `size`, or enough to hold them."""
    for segment in recent.channel.segments():
        first, stop = recent.due.searchsorted((segment.start, segment.stop)).tolist()
        if first == stop:
            continue
        length = min(len(segment), size)
        spare_bits = max(length.bit_length() - LENGTH_BITS, 0)
        start = segment.stop - (length >> spare_bits << spare_bits)
        if start > recent.due[first]:
            start = max(int(recent.due[first]) - size, segment.start)
        yield _Window(recent, range(start, segment.stop), slice(first, stop))


def _fitted(window: _Window, settings: Settings) -> FittedChannel:
    """The window as a channel whose noise is known. Hum and spikes are sought in each afresh."""
    channel = window.recent.channel
    _, values, times, uncertainties = channel.window(window.samples.start, window.samples.stop)
    own = replace(
        channel,
        values=values,
        times=times,
        uncertainties=uncertainties,
        breaks=(),
        known_noise=window.recent.live.noise,
    )
    return fit_channels([own], _for_length(settings, len(own)))[0]


def _batch_keys(
    fitted: list[FittedChannel], windows: list[_Window], settings: Settings
) -> Iterator[tuple[int, list[int]]]:
    """The windows of one moment that go through `apply` together, under a key for each batch.

    Windows of unequal length would be padded, and their rounding would depend on their company.
    """
    if settings.joint and fitted:
        yield from enumerate(joint_groups(fitted))
    else:
        yield from ((len(window.samples), [number]) for number, window in enumerate(windows))


def _whole(channel: Channel) -> Span:
    return Span(reads=range(len(channel)), writes=range(len(channel)))


def _finished(window: _Window, fitted: FittedChannel, chunk: Chunk, settings: Settings) -> Finished:
    """Enter the window's due samples in the account, and give their output."""
    recent = window.recent
    indices = recent.due[window.which] - window.samples.start
    due = chunk.at(indices)
    recent.live.account.add(due, fitted, indices, recent.numbers[window.which])
    error = fitted.noise.sigma * settings.strength
    if settings.derivative and due.errors is not None:
        error = float(np.fmin.reduce(due.errors))
    return Finished(due.values, error)


def _joined(parts: list[Finished]) -> Finished:
    if len(parts) == 1:
        return parts[0]
    return Finished(np.concatenate([each.values for each in parts]), max(p.error for p in parts))
