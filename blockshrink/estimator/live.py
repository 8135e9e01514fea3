"""Denoise samples soon after they arrive, each from a window that ends a little beyond it.

This is fixed-lag smoothing. Every `hop` rows a window over the latest samples goes through
`apply`, and the estimates of the rows that have waited longest are kept. The noise is fitted
again now and then, to the latest samples alone. A slow signal also draws on samples from before
the window.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, bridged, group_sums, median, ranked
from blockshrink.bases.expansion import PaddedSignal, Variance
from blockshrink.blending.aggregation import blend
from blockshrink.blending.methods import LIVE, Blended, Method, method_for
from blockshrink.estimator.account import Diagnostics, LargestChange, RiskSums, diagnose
from blockshrink.estimator.apply import apply
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.events import restore_stretches
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.joint import joint_groups
from blockshrink.estimator.promises import within_bounds
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import SINGLE_PRECISION, ScaledWindow, Span, cell_means
from blockshrink.interference import Hum, Spikes
from blockshrink.noise.model import SHORTEST, NoiseModel
from blockshrink.rules.james_stein import TINY, Estimate
from blockshrink.rules.smooth import Smoother, fit_smoother, shrink_stationary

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
        if window.past and not chunks[number].angles
    }
    for number, chunk in zip(with_past, _blend_with_past(list(with_past.values())), strict=True):
        chunks[number] = within_bounds(chunk, fitted[number].noise, settings)

    parts: dict[int, list[Finished]] = defaultdict(list)
    for number, window in enumerate(windows):
        parts[id(window.recent)].append(_finished(window, fitted[number], chunks[number], settings))
    return [[_joined(parts[id(recent)]) for recent in recents] for recents in moments]


def _method(settings: Settings) -> Method:
    method = method_for(settings)
    return replace(method, candidates=LIVE) if _is_automatic(settings) else method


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
    fitted = replace(_fit_part(channel, window.samples, settings), expects_noise=True)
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
        yield from enumerate(joint_groups([each.original for each in fitted]))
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


# --------------------------------------------------------------------------------------------------
# What is remembered of a live signal, and when that is fitted again.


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

        wants_past = _is_automatic(settings) and not settings.derivative
        wants_past &= settings.resolution is None and settings.reduce is None
        if not (wants_past and fits_history and _is_steady(fitted.noise)):
            self.past = None
        elif self._samples >= self._past_due:
            self.past = _fit_past(channel, fitted, settings.strength)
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
        fitted = _fit_part(channel, every[-FITTED:], settings)
        if self._quiet_since is None or (count := self._samples - self._quiet_since) >= FITTED:
            return fitted, True
        quiet = _fit_part(channel, every[-count:], settings)
        # A fit to so few samples can come out far too low, so their floor has to bear it out.
        level = max(quiet.noise.sigma, _levels(quiet.original)[1])
        return (quiet, False) if ALARM * level < fitted.noise.sigma else (fitted, True)


def _differ(one: float, other: float) -> bool:
    return max(one, other) > ALARM * min(one, other)


def _is_automatic(settings: Settings) -> bool:
    """Whether the choice of candidates is left to the estimator."""
    return settings.basis == settings.rule == "auto"


def _fit_part(channel: Channel, samples: range, settings: Settings) -> FittedChannel:
    """Some of a channel's samples, fitted as a channel of their own."""
    part = channel.part(samples)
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


# --------------------------------------------------------------------------------------------------
# Let the end of a live window draw on the samples before the window.
#
# A window is short, and its transforms must guess how the signal goes on. That costs a slow signal
# most: it may have kept the same few frequencies for thousands of samples. So the window's estimate
# is blended with that of `rules.smooth` from a longer past, by their risks like any candidates.


PAST, SHORTEST_PAST = 4096, 256
"""The most samples that are drawn on, and the fewest that show a spectrum."""
LABEL = "long past"
"""The name under which its weight is reported."""


class LongPast(NamedTuple):
    """The `smoother` for a signal divided by `unit`, in which its noise has this `variance`."""

    smoother: Smoother
    unit: float
    variance: Variance

    @property
    def samples(self) -> int:
        return CELL * len(self.smoother.precision)


def _is_steady(noise: NoiseModel) -> bool:
    """Whether the noise is the same at every sample, as the smoother needs it to be."""
    return bool(noise.sigma and not (noise.local or noise.stabiliser or noise.hold > 1))


def _fit_past(channel: Channel, latest: FittedChannel, strength: float) -> LongPast | None:
    """The past of a channel's last segment, whose `latest` samples have steady noise.

    None if the segment is too short, or its noise too faint.
    """
    noise, unit = latest.noise, latest.noise.sigma * strength
    count = min(len(channel.segments()[-1]), PAST) // CELL * CELL
    if count < SHORTEST_PAST or not unit:
        return None
    values = channel.window(len(channel) - count, len(channel)).values
    scaled = _scaled(values, latest.without_interference.values[:], unit)
    variance = Variance(noise.spectrum)
    smoother = None if scaled is None else fit_smoother(cell_means(scaled), variance)
    return LongPast(smoother, unit, variance) if smoother else None


def _blend_with_past(work: list[tuple[Chunk, LongPast, Floats]]) -> list[Chunk]:
    """Improve each chunk, given its signal's past and that many samples up to the chunk's end."""
    chunks = [chunk for chunk, _, _ in work]
    found = {number: both for number, each in enumerate(work) if (both := _blended(*each))}
    windows, estimates = [pair[0] for pair in found.values()], [pair[1] for pair in found.values()]
    # The smoother knows nothing of one-off events, and may have outvoted one.
    for number, blended in zip(found, restore_stretches(windows, estimates), strict=True):
        chunks[number] = _with_end(chunks[number], blended, work[number][1].unit)
    return chunks


@np.errstate(over="ignore", invalid="ignore")
def _scaled(values: Floats, cleaner_end: Floats, unit: float) -> Floats | None:
    """The values in units of the noise, centred and without gaps. None if some are too far out.

    The last ones give way to `cleaner_end`, which has lost its hum and spikes.
    """
    cleaner_end = cleaner_end[-len(values) :]
    scaled = bridged(np.concatenate((values[: len(values) - len(cleaner_end)], cleaner_end))) / unit
    return scaled if np.abs(scaled).max() < SINGLE_PRECISION else None


def _blended(chunk: Chunk, past: LongPast, values: Floats) -> tuple[ScaledWindow, Blended] | None:
    """The chunk's last whole cells as a window, and the blend of both estimates of that."""
    n = min(len(chunk.denoised) // CELL * CELL, past.samples)
    scaled = _scaled(values, chunk.without_interference, past.unit)
    if scaled is None or not chunk.treated:
        return None
    end = chunk.at(slice(-n, None))
    noisy = np.ones(n, bool) if end.noisy is None else end.noisy
    own = np.zeros(n, np.float32)
    own[noisy] = (end.without_interference[noisy] - end.denoised[noisy]) / past.unit
    slow = shrink_stationary(cell_means(scaled), scaled[-n:], past.smoother)
    estimates = [
        Estimate(own, group_sums(np.where(noisy, end.weighted_divergence, 0))),
        slow._replace(removed=(slow.removed * noisy).astype(np.float32)),
    ]
    signal = scaled[-n:].astype(np.float32)
    mixed, weights = blend(estimates, PaddedSignal(signal, n, past.variance))
    window = ScaledWindow(signal, past.variance, past.unit, None, end.noisy, None)
    return window, Blended(mixed, {LABEL: weights[1]}, estimates, weights)


def _with_end(chunk: Chunk, blended: Blended, unit: float) -> Chunk:
    """The chunk with a new estimate of its last samples."""
    estimate, own = blended.estimate, blended.candidates[0]
    end = slice(len(chunk.denoised) - len(own.removed), None)
    change = np.zeros(len(chunk.denoised))
    change[end] = unit * (own.removed - estimate.removed).astype(float)
    if chunk.noisy is not None:
        change *= chunk.noisy
    divergence = chunk.weighted_divergence * np.ones(len(change))
    divergence[end] = np.repeat(estimate.weighted_divergence / CELL, CELL)
    errors = chunk.errors
    if errors is not None:  # which shrink with the noise that is let through
        before = np.sum(chunk.weighted_divergence * np.ones(len(change)))
        errors = errors * math.sqrt(min(divergence.sum() / (before + TINY), 1))
    share = float(blended.shares[LABEL].mean())
    return replace(
        chunk.with_denoised(chunk.denoised + change),
        weighted_divergence=divergence,
        errors=errors,
        shares={label: (1 - share) * old for label, old in chunk.shares.items()} | {LABEL: share},
    )


# --------------------------------------------------------------------------------------------------
# The diagnostics of a live signal, whose noise model changes as it goes, in constant memory.


SPIKES_LISTED = 1000
"""Later spikes are only counted."""


class LiveAccount:
    """Totals over the samples that have gone out.

    Attributes
    ----------
    warnings
        Those of the latest fit of the noise.
    spike_positions
        Where each listed spike lies, if the signal has times or a rate.
    """

    def __init__(self) -> None:
        self.warnings: tuple[str, ...] = ()
        self.spike_positions: list[float] = []
        self._sums = RiskSums(sigma=0.0)
        self._samples = 0
        self._latest: FittedChannel | None = None
        self._largest: LargestChange | None = None
        self._hum: Hum | None = None
        self._spikes: Spikes | None = None

    @property
    def has_changed(self) -> bool:
        return self._largest is not None

    def add(
        self, chunk: Chunk, fitted: FittedChannel, indices: Integers, numbers: Integers
    ) -> None:
        """Take a chunk of the samples at `indices` in `fitted`, which are to be named `numbers`."""
        sums, sigma = self._sums, fitted.noise.sigma
        if sigma or not sums.sigma:
            self._latest = fitted
        # The sums stay in units of the first noise level that was found.
        sums.sigma = sums.sigma or sigma
        ratio = float(sigma / sums.sigma) ** 2 if sigma else 0.0
        chunk = replace(
            chunk.in_units(ratio),
            start=0,
            noisy=chunk.noisy if sigma else np.zeros(len(indices), bool),
            blocks=None,
        )
        largest_before = sums.largest_change
        sums.add(chunk)
        self._samples += len(indices)

        if sums.largest_change != largest_before:
            at = sums.largest_change_index
            position = _position(fitted, int(indices[at]), int(numbers[at]))
            self._largest = LargestChange(sums.largest_change, int(numbers[at]), position)
        self._hum = fitted.interference.hum or self._hum
        if found := fitted.interference.spikes:
            self._add_spikes(found, fitted, indices, numbers)

    def diagnostics(self, settings: Settings) -> Diagnostics:
        """The noise is named by its latest model. Its level and the risk are means over all."""
        assert self._latest
        noise, unit = self._latest.noise, self._sums.sigma
        missed = noise.missed * (noise.sigma / unit) ** 2 if unit else 0.0
        noise = replace(noise, sigma=unit, missed=missed)
        latest = replace(self._latest, noise=noise, warnings=self.warnings)
        # The latest window is too short to place the largest change, which is known apart.
        return replace(
            diagnose(latest, replace(self._sums, largest_change_index=0), settings, is_live=True),
            missing=self._samples - self._sums.present,
            largest_change=self._largest,
            hum=self._hum,
            spikes=self._spikes,
        )

    def _add_spikes(
        self, found: Spikes, fitted: FittedChannel, indices: Integers, numbers: Integers
    ) -> None:
        """Count those of a window's spikes that go out now. Each begins where none came before."""
        if not len(due := np.flatnonzero(np.isin(indices, found.indices))):
            return
        so_far = self._spikes or Spikes(count=0, indices=(), removed=found.removed)
        count = int(np.count_nonzero(~np.isin(indices[due] - 1, found.indices)))
        listed = due[: SPIKES_LISTED - len(so_far.indices)]
        self._spikes = replace(
            so_far, count=so_far.count + count, indices=(*so_far.indices, *numbers[listed].tolist())
        )
        positions = (_position(fitted, int(indices[at]), int(numbers[at])) for at in listed)
        self.spike_positions += [each for each in positions if each is not None]


def _position(fitted: FittedChannel, index: int, number: int) -> float | None:
    """The time of the sample at `index` in a window, which is sample `number` of the stream."""
    channel = fitted.original
    if channel.times is not None:
        return float(channel.times[index : index + 1][0])
    return number / channel.rate if channel.rate else None
