"""Denoise a whole record of any length, a window at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.blending.candidates import Candidate
from blockshrink.blending.methods import SOUND, Method, method_for, narrow
from blockshrink.estimator.account import Diagnostics, RiskSums, diagnose
from blockshrink.estimator.apply import apply, stabilise_and_scale
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import (
    SIGNALS_AT_ONCE,
    FittedChannel,
    fit_channels,
    in_batches,
    with_shared_noises,
)
from blockshrink.estimator.irregular import is_automatic
from blockshrink.estimator.joint import joint_advice, joint_groups
from blockshrink.estimator.promises import FAINT, STEADY, with_like_signals
from blockshrink.estimator.record import Channel, Window
from blockshrink.estimator.resolution import refuse_unfit_width
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import BLOCKWISE_WINDOW, FADE, WINDOW, Span, cut_into_spans
from blockshrink.resources import ParallelMap, cores, one_native_thread, ordered_map, prepare_heap

WORTH_THREADS = 2**14
"""A record that is a single batch runs its candidates side by side from this many samples on."""
WINDOWS_AT_ONCE = 32
"""A joint batch holds a window of each channel, so many channels get fewer threads."""
SECTION = 48 * WINDOW
"""Samples of a long segment that share one selection of candidates."""

Write = Callable[[int, Chunk], None]
"""Takes a channel's number, counted from 0, and its next chunk."""


class WindowBatch(NamedTuple):
    """Windows that go through `apply` together: each with its channel's number."""

    windows: list[tuple[int, Span]]
    method: Method


class Section(NamedTuple):
    """The windows of batches that share one selection of the method's candidates.

    A long one makes that selection by a trial among the indices `tried`.
    """

    batches: list[list[tuple[int, Span]]]
    method: Method
    tried: range | None = None


def denoise_record(
    channels: Sequence[Channel],
    settings: Settings,
    write: Write,
    *,
    jobs: int | None = None,
    parallel_map: ParallelMap = ordered_map,
) -> list[Diagnostics]:
    """Hand each channel's chunks to `write` in order, and return the diagnostics of each channel.

    `jobs` is the number of cores; None takes all. The result does not depend on it, nor on the
    `parallel_map` that spreads the work over them.
    """
    if settings.resolution:
        refuse_unfit_width(channels, settings.resolution)
    prepare_heap()
    total, jobs = sum(map(len, channels)), jobs or cores()
    threads_in_batch = 1
    if total <= WINDOW and len(channels) <= SIGNALS_AT_ONCE:
        jobs, threads_in_batch = 1, jobs if total >= WORTH_THREADS else 1
    fitted = _fit(with_shared_noises(channels, settings), settings, jobs, parallel_map)
    batches = _batches(fitted, settings, jobs, parallel_map)

    def run(batch: WindowBatch) -> list[tuple[tuple[int, Span], Chunk]]:
        work = [(fitted[number], span) for number, span in batch.windows]
        chunks = apply(work, batch.method, settings, threads=threads_in_batch)
        return list(zip(batch.windows, chunks, strict=True))

    sums = [RiskSums(each.noise.sigma, each.original.as_stored) for each in fitted]
    overhangs: dict[int, Chunk] = {}
    if settings.joint and channels:
        jobs = min(jobs, max(WINDOWS_AT_ONCE // len(channels), 2))
    for results in parallel_map(run, batches, jobs):
        for (number, span), whole in results:
            chunk = whole.part(span.written)
            if number in overhangs:
                chunk = chunk.faded_in_from(overhangs.pop(number))
            if span.writes.stop < span.reads.stop:
                overhangs[number] = whole.part(slice(span.written.stop, span.written.stop + FADE))
            write(number, chunk)
            sums[number].add(chunk)

    # Components that signals share are evidence of signal, but settle no other doubt.
    helped = [
        each for each, its in zip(fitted, sums, strict=True) if {*its.doubts} <= {STEADY, FAINT}
    ]
    advice = () if settings.joint else joint_advice(helped)
    return [diagnose(*pair, settings, advice) for pair in zip(fitted, sums, strict=True)]


def _fit(
    channels: Sequence[Channel], settings: Settings, jobs: int, parallel_map: ParallelMap
) -> list[FittedChannel]:
    """Fit the channels, a batch on each core."""
    if parallel_map is ordered_map and not all(WINDOW <= len(each) <= SECTION for each in channels):
        jobs = 1  # threads gain nothing on short channels, and Ctrl-C would wait for long ones
    known = [part for channel in channels for part in (channel, *vars(channel).values())]
    fits = parallel_map(partial(fit_channels, settings=settings), in_batches(channels), jobs, known)
    return with_like_signals([*chain.from_iterable(fits)])


def _batches(
    fitted: list[FittedChannel], settings: Settings, jobs: int, parallel_map: ParallelMap
) -> list[WindowBatch]:
    """Each with the candidates that any of its channels needs in its section."""
    sections = [*_sections(fitted, settings)]
    long = [section for section in sections if section.tried]

    def selection(section: Section) -> list[bool]:
        batches, method, tried = section
        assert tried
        needed, threads = set[Candidate](), max(jobs // len(long), 1)
        for number, _ in batches[0]:
            own = _narrowed(method, fitted[number], settings.strength, tried, threads)
            needed.update(own.candidates)
        return [candidate in needed for candidate in method.candidates]

    selections, narrowed = iter([*parallel_map(selection, long, jobs)]), []
    for batches, method, tried in sections:
        if tried:
            method = replace(method, candidates=(*compress(method.candidates, next(selections)),))
        narrowed += [WindowBatch(windows, method) for windows in batches]
    return narrowed


def _sections(fitted: list[FittedChannel], settings: Settings) -> Iterator[Section]:
    """Every window of the record. Short segments share a batch, which spreads its fixed cost."""
    method = waiting_method = for_any = method_for(settings)
    for_sound = replace(for_any, candidates=SOUND) if is_automatic(for_any) else for_any
    size = BLOCKWISE_WINDOW if method.orthonormal and not settings.joint else WINDOW
    groups = [[number] for number in range(len(fitted))]
    if settings.joint:
        groups = joint_groups([each.original for each in fitted])
    waiting: list[tuple[int, Span]] = []
    waiting_samples = 0
    for group in groups:
        method = for_sound if all(fitted[number].is_audible for number in group) else for_any
        seams = sorted({at for number in group for at in fitted[number].noise.changes})
        for segment in fitted[group[0]].original.segments():
            spans = cut_into_spans(segment, size, seams)
            shared = len(spans) == 1 and not settings.joint
            has_room = waiting_samples + len(segment) <= WINDOW and len(waiting) < SIGNALS_AT_ONCE
            if waiting and not (shared and method is waiting_method and has_room):
                yield Section([waiting], waiting_method)
                waiting, waiting_samples = [], 0
            if shared:
                waiting.append((group[0], spans[0]))
                waiting_samples, waiting_method = waiting_samples + len(segment), method
                continue
            count = np.clip(-(-len(spans) * len(spans[0].reads) // SECTION), 1, len(spans))
            for part in np.array_split(np.arange(len(spans)), count):
                batches = [[(number, spans[k]) for number in group] for k in part]
                indices = range(spans[part[0]].reads.start, spans[part[-1]].reads.stop)
                yield Section(batches, method, indices if len(segment) > size else None)
    if waiting:
        yield Section([waiting], waiting_method)


# --------------------------------------------------------------------------------------------------
# Denoise a record whose output fits in memory.


class Denoised(NamedTuple):
    """One channel's output, and its standard errors if they were asked for; shape (n,)."""

    values: Floats
    errors: Floats | None
    diagnostics: Diagnostics


def denoise_in_memory(
    channels: Sequence[Channel], settings: Settings, *, jobs: int | None = None
) -> list[Denoised]:
    values = [np.empty(len(channel)) for channel in channels]
    errors = [np.empty(len(channel)) if settings.errors else None for channel in channels]

    def write(number: int, chunk: Chunk) -> None:
        place = slice(chunk.start, chunk.start + len(chunk.values))
        values[number][place] = chunk.values
        if (own_errors := errors[number]) is not None:
            own_errors[place] = chunk.errors

    with one_native_thread():
        diagnostics = denoise_record(channels, settings, write, jobs=jobs)
    return [Denoised(*parts) for parts in zip(values, errors, diagnostics, strict=True)]


# --------------------------------------------------------------------------------------------------
# Try all candidates on an excerpt of a long channel, to learn which of them it needs.


PART = 8192
"""Samples in each of the parts of which the excerpt is made."""
MOST_PARTS = 8
PARTS_PER_READ = 16
RANK = 0.7
"""The quantile of busyness at which two neighbouring parts are taken.

Most of the error is made where the signal is, so calm parts tell little. Long frames and repeats
show their worth only where the signal goes on unbroken.
"""
PHASE = 8
"""Consecutive parts that make a phase: enough to average over syllables and notes."""
LAGS = (1, 4, 16, 64, 256, 1024)
"""A part is described by how far the signal moves, on average, over each of these lags."""
STRIDE = 13
"""Only one sample in so many enters that average. A prime seldom falls in step with a signal."""
UNLIKE = 1.6
"""Two phases differ if the signal moves this many times further in one, over any of `LAGS`."""


def _narrowed(
    method: Method, fitted: FittedChannel, strength: float, section: range, jobs: int | None
) -> Method:
    """The method with only those candidates that make a difference to a `section` of a channel."""
    if len(method.candidates) == 1 or not fitted.noise.sigma * strength:
        return method
    channel = fitted.without_interference
    starts = _trial_starts(channel.values, section)
    parts = [channel.window(start, start + PART) for start in starts]
    uncertainties = [part.uncertainties for part in parts if part.uncertainties is not None]
    excerpt = Window(
        start=starts[len(starts) // 2],
        values=np.concatenate([part.values for part in parts]),
        uncertainties=np.concatenate(uncertainties) if uncertainties else None,
    )
    scaled = stabilise_and_scale(excerpt, fitted.noise, strength)
    if scaled is None:
        return method
    padded = method.pad(scaled.signal, scaled.variance, inner=True)
    return narrow(method, method.estimates(padded, jobs), padded, len(section))


def _trial_starts(samples: Samples, section: range) -> list[int]:
    """Where the parts start: a busy pair, the sharpest one, and one per unlike phase."""
    starts = range(section.start, section.stop - PART + 1, PART)
    described = np.array([_describe(part) for part in _parts(samples, starts)], float)
    sharpness, moves = described[:, 0], described[:, 1:]
    busyness = moves.sum(axis=1)
    ranked = [int(index) for index in np.argsort(busyness) if busyness[index]]
    busy = min(ranked[int(len(ranked) * RANK)] if ranked else 0, len(starts) - 2)
    chosen = {int(sharpness.argmax()), max(busy, 0), busy + 1}

    # Add the phase that is least like any that has been seen, for as long as it is unlike them.
    phases = np.array_split(np.arange(len(starts)), max(len(starts) // PHASE, 1))
    log_moves = np.log([np.maximum(moves[phase].mean(axis=0), 1e-300) for phase in phases])
    differences = np.abs(log_moves[:, None] - log_moves).max(axis=2)
    while len(chosen) < MOST_PARTS:
        seen = [not chosen.isdisjoint(phase.tolist()) for phase in phases]
        novelty = differences[seen].min(axis=0)
        if novelty.max() < math.log(UNLIKE):
            break
        phase = phases[novelty.argmax()]
        chosen.add(int(phase[np.argsort(busyness[phase])[len(phase) // 2]]))
    return [starts[index] for index in sorted(chosen)]


def _parts(samples: Samples, starts: range) -> Iterator[Floats]:
    """The consecutive parts at `starts`. Each read of a file is slow, so one serves several."""
    for first in range(0, len(starts), PARTS_PER_READ):
        together = starts[first : first + PARTS_PER_READ]
        yield from samples[together[0] : together[-1] + PART].reshape(-1, PART)


def _describe(part: Floats) -> Floats:
    """The largest step between neighbours, and then the mean absolute move over each of `LAGS`.

    A part that is mostly missing gets zeros.
    """
    present = np.isfinite(part)
    values = part if present.all() else part[present]
    if len(values) <= LAGS[-1]:
        return np.zeros(1 + len(LAGS))
    stop = len(values) - LAGS[-1]
    later = np.array([values[lag : stop + lag : STRIDE] for lag in LAGS])
    moves = np.abs(later - values[:stop:STRIDE]).mean(axis=1)
    return np.concatenate(([np.abs(values[1:] - values[:-1]).max()], moves))
