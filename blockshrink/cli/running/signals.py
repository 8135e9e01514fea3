"""Pass the signals of one open file through the estimator, and on to its writers."""

from contextlib import ExitStack
from dataclasses import replace

from blockshrink.cli.display.plot_data import Recording, plot_data
from blockshrink.cli.running.files import scratch_folder
from blockshrink.cli.running.outcome import PLOTTED, Progress, Request, Treated
from blockshrink.cli.running.plan import Task
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.diagnostics import Diagnostics
from blockshrink.estimator.level_report import blocks_by_level
from blockshrink.estimator.record import Channel
from blockshrink.estimator.stream import denoise_record
from blockshrink.formats.document import Document, Signal, Writer
from blockshrink.formats.grid import as_stored


def treat_signals(
    document: Document,
    task: Task,
    request: Request,
    writers: list[Writer],
    jobs: int,
    progress: Progress | None,
) -> list[Treated]:
    """Denoise every signal of `document` into each of the `writers`."""
    signals = document.signals
    channels = [_channel(signal, document, request, writers[0]) for signal in signals]
    total = sum(map(len, channels))
    plotted = PLOTTED if request.plotted or task.plot else 0

    with ExitStack() as stack:
        recorded = len(signals) if request.verbose else min(plotted, len(signals))
        folder = stack.enter_context(scratch_folder()) if recorded else None
        recordings = [Recording(folder / str(number)) for number in range(recorded) if folder]

        def write(number: int, chunk: Chunk) -> None:
            for writer in writers:
                writer.put(signals[number], chunk.start, chunk.values, chunk.errors)
            if number < recorded:
                recordings[number].add(chunk.restored)
            if progress:
                progress(len(chunk.values) / total)

        treated = []
        for number, found in enumerate(
            denoise_record(channels, request.settings, write, jobs=jobs)
        ):
            signal, drawn = signals[number], None
            if number < plotted:
                drawn = plot_data(signal, recordings[number].samples(), document.rate)
            found = _completed(found, signal, recordings[number] if request.verbose else None)
            treated.append(Treated(signal.name, signal.column, signal.unit, found, drawn))
    return treated


def _channel(signal: Signal, document: Document, request: Request, output: Writer) -> Channel:
    axis = signal.axis
    return Channel(
        values=signal.samples,
        times=axis.positions if axis else None,
        seconds=axis.seconds if axis else None,
        rate=document.rate or request.rate,
        uncertainties=signal.uncertainties,
        uncertainties_are_exact=request.reading.uncertainty is not None,
        breaks=signal.breaks,
        is_sound=document.rate is not None,
        known_noise=request.noise.noise_of(signal, document.rate or request.rate),
        as_stored=as_stored(output),
    )


def _completed(found: Diagnostics, signal: Signal, recording: Recording | None) -> Diagnostics:
    """Add the file's notes about the signal, and blocks to list if it was recorded for that."""
    notes = signal.notes + (signal.axis.notes if signal.axis else ())
    blocks = found.blocks if recording else None
    if recording and not blocks and found.residual:
        blocks = blocks_by_level(signal.samples, recording.samples(), found.sigma, found.spectrum)
    return replace(found, warnings=notes + found.warnings, blocks=blocks, spectrum=None)
