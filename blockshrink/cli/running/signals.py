"""Pass the signals of one open file through the estimator, and on to its writers."""

import sys
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.cli.display.axis_label import axis_label
from blockshrink.cli.display.plot_data import PlotRecorder, values_at
from blockshrink.cli.running.outcome import PLOTTED, Progress, Request, Treated
from blockshrink.cli.running.plan import Task
from blockshrink.cli.running.workers import forked_map
from blockshrink.estimator.account.diagnostics import Diagnostics
from blockshrink.estimator.account.level_report import blocks_by_level
from blockshrink.estimator.account.remarks import DETAILED
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.stream import denoise_record
from blockshrink.estimator.windows import BLOCKWISE_WINDOW
from blockshrink.formats.document import Document, Writer
from blockshrink.formats.grid import as_stored
from blockshrink.signals import Signal, channel_of, with_row_indices
from blockshrink.threads import ordered_map

WORTH_FORKING = 400_000
"""From this many samples on, worker processes repay their start."""


@dataclass
class Watch:
    """What is remembered of a signal's chunks, for the summary and the picture.

    `head` gathers the start of the denoised signal, whose blocks `-v` lists; None without `-v`.
    """

    recorder: PlotRecorder | None
    head: list[Floats] | None

    def add(self, chunk: Chunk) -> None:
        if self.recorder:
            self.recorder.add(chunk)
        if self.head is not None and chunk.start < BLOCKWISE_WINDOW:
            self.head.append(chunk.restored)


def treat_signals(
    document: Document,
    task: Task,
    request: Request,
    writers: list[Writer],
    jobs: int,
    progress: Progress | None,
) -> list[Treated]:
    """Denoise every signal of `document` into each of the `writers`."""
    signals, rate = document.signals, document.rate or request.rate
    channels = [
        channel_of(
            signal,
            rate=rate,
            is_sound=document.rate is not None,
            uncertainties_are_exact=request.reading.uncertainty is not None,
            known_noise=request.noise.noise_of(signal, rate),
            as_stored=as_stored(writers[0]),
        )
        for signal in signals
    ]
    total = sum(map(len, channels))

    pictured = request.plotted or task.plot is not None
    drawn = pictured or (request.traced and len(signals) <= DETAILED)
    watches = [Watch(recorder=None, head=[] if request.verbose else None) for _ in signals]
    for signal, watch in zip(signals[:PLOTTED] if drawn else [], watches, strict=False):
        watch.recorder = PlotRecorder(
            signal, sound_rate=document.rate, details=pictured, with_band=request.settings.errors
        )

    def write(number: int, chunk: Chunk) -> None:
        for writer in writers:
            writer.put(signals[number], chunk.start, chunk.values, chunk.errors)
        watches[number].add(chunk)
        if progress:
            progress(len(chunk.values) / total)

    # A worker of a batch starts no workers of its own, and joint results are too large to send.
    forks = (
        sys.platform == "linux"
        and total >= WORTH_FORKING
        and not (task.in_batch or request.settings.joint)
    )
    parallel_map = forked_map if forks else ordered_map
    diagnostics = denoise_record(
        channels, request.settings, write, jobs=jobs, parallel_map=parallel_map
    )
    return [
        _treated(signal, found, watch, request, rate)
        for signal, found, watch in zip(signals, diagnostics, watches, strict=True)
    ]


def _treated(
    signal: Signal, found: Diagnostics, watch: Watch, request: Request, rate: float | None
) -> Treated:
    """The estimator's account of a signal, joined with what its file says about it."""
    spikes = found.spikes.indices if found.spikes else ()
    notes = signal.notes + request.noise.notes_on(signal, rate)
    blocks = found.blocks if watch.head else None
    if watch.head and not blocks and found.residual:
        # Sums of large single-precision samples would overflow.
        clean = np.concatenate(watch.head).astype(float)
        noisy = signal.samples[:BLOCKWISE_WINDOW].astype(float)
        with np.errstate(over="ignore", invalid="ignore"):  # huge energies are not listed
            blocks = blocks_by_level(noisy, clean, found.sigma, found.spectrum)
    found = replace(found, warnings=notes + found.warnings, blocks=blocks, spectrum=None)

    if signal.rows is not None:  # as they will be listed
        spikes = tuple(sorted(spikes, key=signal.rows.__getitem__))
    spike_positions = None
    if spikes and signal.axis:
        spike_positions = values_at(signal.axis.positions, np.array(spikes)).tolist()
    elif spikes and rate:
        spike_positions = [index / rate for index in spikes]
    return Treated(
        name=signal.name,
        column=signal.column,
        unit=signal.unit,
        diagnostics=with_row_indices(found, signal),
        plot_data=watch.recorder.finish(rate=rate, spikes=spikes) if watch.recorder else None,
        group=signal.group,
        axis=axis_label(signal, rate),
        spike_positions=spike_positions,
        verbose=request.verbose,
    )
