"""Denoise samples soon after they arrive, each from a window that ends a little beyond it.

This is fixed-lag smoothing. Every `hop` rows a window over the latest samples goes through `apply`,
and the estimates of the rows that have waited longest are kept. The noise is fitted again now and
then, to the latest samples alone. A slow signal also draws on samples from before the window
(`long_past`).
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.methods import LIVE, Method, method_for
from blockshrink.estimator.apply import apply
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.joint import joint_groups
from blockshrink.estimator.live.channel import LiveChannel, fit_part, is_automatic
from blockshrink.estimator.live.long_past import PAST, LongPast, blend_with_past
from blockshrink.estimator.promises import within_bounds
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import Span

LONGEST_DELAY = 8192
"""Waiting for more rows than this gains next to nothing, so rows come out sooner than asked."""
SHORTEST_WINDOW, USUAL_WINDOW = 256, 768
"""Samples in a window. A short delay needs many windows, and so gets short ones."""
FEW_MISSING = 0.05
"""If at most this share of a window is missing, straight lines do for holes of one sample."""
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
        return max(self.window, PAST)

    def horizon(self, first: int) -> int:
        """The rows from `first` on go out as soon as this many have arrived, and use no others."""
        return first + self.delay + 1


def schedule_for(delay: int) -> Schedule:
    return Schedule(min(delay, LONGEST_DELAY))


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
    """Some `samples` of one segment of a recent channel, and `which` of the due they hold.

    `past` is the signal's as of that moment, if the segment is long enough for it.
    """

    recent: Recent
    samples: range
    which: slice
    past: LongPast | None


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
        for recent in recents:
            recent.live.update(recent.channel, len(recent.due), settings)
        new = [window for recent in recents for window in _windows(recent, schedule.window)]
        first, fits = len(windows), [_fitted(window, settings) for window in new]
        windows, fitted = windows + new, fitted + fits
        for key, numbers in _batch_keys(fits, new, settings):
            batches[(first, key) if settings.joint else key] += [first + n for n in numbers]

    method = _method(settings)
    chunks: dict[int, Chunk] = {}
    for numbers in batches.values():
        work = [(fitted[n], _whole(fitted[n].original)) for n in numbers]
        chunks.update(zip(numbers, apply(work, method, settings), strict=True))
    with_past = {
        number: (chunks[number], window.past, _latest(window, window.past.samples))
        for number, window in enumerate(windows)
        if window.past
    }
    for number, chunk in zip(with_past, blend_with_past(list(with_past.values())), strict=True):
        chunks[number] = within_bounds(chunk, fitted[number].noise, settings)

    parts: dict[int, list[Finished]] = defaultdict(list)
    for number, window in enumerate(windows):
        parts[id(window.recent)].append(_finished(window, fitted[number], chunks[number], settings))
    return [[_joined(parts[id(recent)]) for recent in recents] for recents in moments]


def _method(settings: Settings) -> Method:
    method = method_for(settings)
    return replace(method, candidates=LIVE) if is_automatic(settings) else method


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
        past = recent.live.past
        past = past if past and past.samples <= len(segment) else None
        yield _Window(recent, range(start, segment.stop), slice(first, stop), past)


def _fitted(window: _Window, settings: Settings) -> FittedChannel:
    """The window as a channel whose noise is known. Hum and spikes are sought in each afresh."""
    channel = replace(window.recent.channel, known_noise=window.recent.live.noise)
    fitted = replace(fit_part(channel, window.samples, settings), expects_noise=True)
    values = fitted.without_interference.values[:]
    present = np.isfinite(values)
    if present.all() or present.mean() < 1 - FEW_MISSING or not (present[1:] | present[:-1]).all():
        return fitted
    # With its lone holes bridged, the window can share a batch, which is several times faster.
    bridged = np.interp(np.arange(len(values)), np.flatnonzero(present), values[present])
    return replace(
        fitted, without_interference=replace(fitted.without_interference, values=bridged)
    )


def _with_holes(chunk: Chunk) -> Chunk:
    """The chunk with its missing samples missing again, if they were bridged."""
    present = np.isfinite(chunk.original)
    if present.all():
        return chunk
    arrays = {
        name: np.where(present, values, np.nan)
        for name in ("restored", "derivative", "errors")
        if (values := getattr(chunk, name)) is not None
    }
    noisy = present if chunk.noisy is None else present & chunk.noisy
    return replace(chunk, noisy=noisy, **arrays)  # type: ignore[arg-type]


def _latest(window: _Window, count: int) -> Floats:
    """So many samples, up to the window's end."""
    return window.recent.channel.window(window.samples.stop - count, window.samples.stop).values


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
    due = _with_holes(chunk.at(indices))
    recent.live.account.add(due, fitted, indices, recent.numbers[window.which])
    error = fitted.noise.sigma * settings.strength
    if settings.derivative and due.errors is not None:
        error = float(np.fmin.reduce(due.errors))
    return Finished(due.values, error)


def _joined(parts: list[Finished]) -> Finished:
    if len(parts) == 1:
        return parts[0]
    return Finished(np.concatenate([each.values for each in parts]), max(p.error for p in parts))
