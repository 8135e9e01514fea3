"""Denoise a whole record of any length, a window at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.blending.methods import Method, method_for
from blockshrink.estimator.account.diagnostics import Diagnostics, diagnose
from blockshrink.estimator.account.risk_sums import RiskSums
from blockshrink.estimator.apply import apply
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel, fit_channels
from blockshrink.estimator.joint import joint_advice, joint_groups
from blockshrink.estimator.promises.doubt import FAINT, STEADY, with_like_signals
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.trial import narrowed
from blockshrink.estimator.windows import BLOCKWISE_WINDOW, FADE, WINDOW, Span, cut_into_spans
from blockshrink.memory import prepare_heap
from blockshrink.threads import ParallelMap, cores, ordered_map

WORTH_THREADS = 2**14
"""A record that is a single batch runs its candidates side by side from this many samples on."""
WINDOWS_AT_ONCE = 32
"""A joint batch holds a window of each channel, so many channels get fewer threads."""
SECTION = 48 * WINDOW
"""Samples of a long segment that share one selection of candidates."""

Write = Callable[[int, Chunk], None]
"""Takes a channel's number, counted from 0, and its next chunk."""


class Batch(NamedTuple):
    """Windows that go through `apply` together: each with its channel's number."""

    windows: list[tuple[int, Span]]
    method: Method


def denoise_record(
    channels: Sequence[Channel],
    settings: Settings,
    write: Write,
    *,
    jobs: int | None = None,
    parallel_map: ParallelMap = ordered_map,
) -> list[Diagnostics]:
    """Hand each channel's chunks to `write` in order, and return the diagnostics of each channel.

    `jobs` is the number of threads; None takes one per core. The result does not depend on it,
    nor on the `parallel_map` that spreads the batches over them.
    """
    prepare_heap()
    fitted = with_like_signals(_fit(channels, settings, jobs))
    total = sum(map(len, channels))
    threads_in_batch = jobs if WORTH_THREADS <= total <= WINDOW else 1

    def run(batch: Batch) -> list[tuple[tuple[int, Span], Chunk]]:
        work = [(fitted[number], span) for number, span in batch.windows]
        chunks = apply(work, batch.method, settings, threads=threads_in_batch)
        return list(zip(batch.windows, chunks, strict=True))

    sums = [RiskSums(each.noise.sigma, each.original.as_stored) for each in fitted]
    overhangs: dict[int, Chunk] = {}
    threads = (jobs or cores()) if total > WINDOW else 1
    if settings.joint and channels:
        threads = min(threads, max(WINDOWS_AT_ONCE // len(channels), 2))
    for results in parallel_map(run, _batches(fitted, settings, jobs), threads):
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


def _fit(channels: Sequence[Channel], settings: Settings, jobs: int | None) -> list[FittedChannel]:
    """Fit the channels, side by side if each is long enough to be worth a thread.

    Ctrl-C waits for the threads, so they get no channel whose fit could take many seconds.
    """
    if len(channels) < 2 or not all(WINDOW <= len(channel) <= SECTION for channel in channels):
        return fit_channels(channels, settings)
    return [*ordered_map(lambda channel: fit_channels([channel], settings)[0], channels, jobs)]


def _batches(fitted: list[FittedChannel], settings: Settings, jobs: int | None) -> Iterator[Batch]:
    """Every window of the record. Short segments share a batch, which spreads its fixed cost."""
    method = method_for(settings)
    size = BLOCKWISE_WINDOW if method.orthonormal and not settings.joint else WINDOW
    groups = joint_groups(fitted) if settings.joint else [[n] for n in range(len(fitted))]
    waiting: list[tuple[int, Span]] = []
    waiting_samples = 0
    for group in groups:
        for segment in fitted[group[0]].original.segments():
            spans = cut_into_spans(segment, size)
            shared = len(spans) == 1 and not settings.joint
            if waiting and (not shared or waiting_samples + len(segment) > WINDOW):
                yield Batch(waiting, method)
                waiting, waiting_samples = [], 0
            if shared:
                waiting.append((group[0], spans[0]))
                waiting_samples += len(segment)
                continue
            for section in _sections(spans):
                chosen = method
                if len(spans) > 1:
                    indices = range(section[0].reads.start, section[-1].reads.stop)
                    chosen = _narrowed_for(
                        [fitted[n] for n in group], method, settings, indices, jobs
                    )
                for span in section:
                    yield Batch([(number, span) for number in group], chosen)
    if waiting:
        yield Batch(waiting, method)


def _narrowed_for(
    group: list[FittedChannel], method: Method, settings: Settings, indices: range, jobs: int | None
) -> Method:
    """The method with the candidates that any channel of the group needs at those `indices`."""
    needed = {
        candidate
        for fitted in group
        for candidate in narrowed(method, fitted, settings.strength, indices, jobs).candidates
    }
    return replace(method, candidates=tuple(each for each in method.candidates if each in needed))


def _sections(spans: list[Span]) -> Iterator[list[Span]]:
    """Split the windows of a segment evenly into runs of at most about `SECTION` samples."""
    count = min(-(-len(spans) * len(spans[0].reads) // SECTION), len(spans))
    for part in np.array_split(np.arange(len(spans)), max(count, 1)):
        yield spans[part[0] : part[-1] + 1]
