"""Pass the signals of one open file through the estimator, and on to its writers."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from blockshrink.arrays import Floats
from blockshrink.cli.display.plot_data import Recording, plot_data
from blockshrink.cli.running.files import scratch_folder
from blockshrink.cli.running.outcome import PLOTTED, Progress, Request, Treated
from blockshrink.cli.running.plan import Task
from blockshrink.cli.running.workers import process_map
from blockshrink.estimator import denoise_with
from blockshrink.estimator.level_report import blocks_by_level
from blockshrink.estimator.result import Result
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import PIECE, denoise_stream
from blockshrink.formats.document import Document, Signal, Writer

MANY_SIGNALS = 8
"""From this many short signals on, they repay the start of worker processes."""


def treat_signals(
    document: Document,
    task: Task,
    request: Request,
    writers: list[Writer],
    jobs: int,
    progress: Progress | None,
) -> Iterator[Treated]:
    signals = document.signals
    total = sum(len(signal.samples) for signal in signals)

    def put(signal: Signal, recording: Recording | None, start: int, clean: Floats) -> None:
        for writer in writers:
            writer.put(signal, start, clean, None)
        if recording:
            recording.add(clean)
        if progress:
            progress(len(clean) / total)

    def settings(signal: Signal) -> Settings:
        return replace(request.settings, known_noise=request.noise.noise_of(signal, document.rate))

    with ExitStack() as stack:
        results = None
        if (
            jobs > 1
            and not task.in_batch
            and len(signals) >= MANY_SIGNALS
            and total <= PIECE * len(signals)
        ):
            work = ((each.samples[:], settings(each), each.breaks) for each in signals)
            results = stack.enter_context(process_map(_denoise_whole, work, jobs))
        for number, signal in enumerate(signals):
            plotted = number < PLOTTED and (request.plotted or bool(task.plot))
            recording = None
            if plotted or request.verbose:
                recording = Recording(stack.enter_context(scratch_folder()) / "clean")
            keep = partial(put, signal, recording)
            if results:
                keep(0, (result := next(results)).signal)
                diagnostics = result.account()
            else:
                diagnostics = denoise_stream(
                    signal.samples, keep, settings(signal), signal.breaks, jobs
                )

            notes = signal.notes + (signal.axis.notes if signal.axis else ())
            diagnostics = replace(diagnostics, warnings=notes + diagnostics.warnings)
            if not request.verbose:
                diagnostics = replace(diagnostics, blocks=None)
            elif recording and not diagnostics.blocks and diagnostics.residual:
                blocks = blocks_by_level(signal.samples, recording.samples(), settings(signal))
                diagnostics = replace(diagnostics, blocks=blocks)
            drawn = (
                plot_data(signal, recording.samples(), document.rate)
                if plotted and recording
                else None
            )
            yield Treated(signal.name, signal.column, signal.unit, diagnostics, drawn)


def _denoise_whole(work: tuple[Floats, Settings, tuple[int, ...]]) -> Result:
    return denoise_with(*work, jobs=1)
