"""Denoise one file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blockshrink.arrays import Floats
from blockshrink.cli.files import delivered, opened, refuse_binary_on_terminal, scratch_folder
from blockshrink.cli.messages import explain
from blockshrink.cli.noise_sample import NoiseSource
from blockshrink.cli.plan import Task
from blockshrink.cli.sketch import Recording, Sketch, sketch
from blockshrink.cli.workers import process_map
from blockshrink.errors import DataError
from blockshrink.estimator import denoise_with
from blockshrink.estimator.audit import blocks_by_level
from blockshrink.estimator.result import Account, Result
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import PIECE, denoise_stream
from blockshrink.formats import EXTENSIONS
from blockshrink.formats.document import Document, Mode, Reading, Signal, Writer

SKETCHED = 8
"""Signals that a picture has room for."""
MANY_SIGNALS = 8
"""From this many short signals on, they repay the start of worker processes."""

Progress = Callable[[float], None]
"""Is told each further share of the file that is done."""


@dataclass(frozen=True)
class Request:
    """What is the same for every file. `sketched` asks for the data that pictures are made of."""

    settings: Settings
    reading: Reading
    noise: NoiseSource
    append: bool
    rate: int | None
    sketched: bool
    verbose: bool


class Treated(NamedTuple):
    name: str
    column: int
    unit: str
    account: Account
    sketch: Sketch | None


@dataclass(frozen=True)
class Outcome:
    """What became of a task. `notes` are about the file as a whole."""

    task: Task
    error: str = ""
    description: str = ""
    signals: list[Treated] = field(default_factory=list)
    left_alone: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_task(task: Task, request: Request, jobs: int, progress: Progress | None = None) -> Outcome:
    try:
        with opened(task.source, request.reading) as document, ExitStack() as outputs:
            writers = _writers(task, request, document, outputs)
            signals = list(_treat(document, task, request, writers, jobs, progress))
            notes, *_ = [writer.finish() for writer in writers]
            if task.plot:
                from blockshrink.cli.plot import plot_signals

                task.plot.parent.mkdir(parents=True, exist_ok=True)
                plot_signals(task.plot, [Outcome(task, signals=signals)])
    except (DataError, OSError, MemoryError) as error:
        return Outcome(task, explain(error, str(task.source)))
    if not signals:
        notes.append("no column looks like a measurement, so none changed. Name one with --column")
    skipped = [(each.name, each.left_alone) for each in document.columns if each.left_alone]
    return Outcome(task, "", document.description, signals, skipped + document.text_columns, notes)


def _writers(task: Task, request: Request, document: Document, stack: ExitStack) -> list[Writer]:
    """One for the output, then one for any residual. The files appear when `stack` closes."""
    wanted: list[tuple[Path, Mode]] = [(task.target, "append" if request.append else "replace")]
    if task.residual:
        wanted.append((task.residual, "residual"))
    writers: list[Writer] = []
    for target, mode in wanted:
        renamed = target.suffix.lower() != task.source.suffix.lower()
        kind = EXTENSIONS.get(target.suffix.lower() if renamed else "", document.format)
        refuse_binary_on_terminal(target, kind)
        if task.in_batch:
            target.parent.mkdir(parents=True, exist_ok=True)
        draft = stack.enter_context(delivered(target, task.source))
        if kind == document.format:
            writers.append(document.writer(draft, mode))
        else:
            from blockshrink.formats.export import ConvertingWriter

            spool = stack.enter_context(scratch_folder()) / "converted"
            writers.append(ConvertingWriter(document, kind, request.rate, draft, mode, spool))
    return writers


def _treat(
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
            writer.put(signal, start, clean)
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
            sketched = number < SKETCHED and (request.sketched or bool(task.plot))
            recording = None
            if sketched or request.verbose:
                recording = Recording(stack.enter_context(scratch_folder()) / "clean")
            keep = partial(put, signal, recording)
            if results:
                keep(0, (result := next(results)).signal)
                account = result.account()
            else:
                account = denoise_stream(
                    signal.samples, keep, settings(signal), signal.breaks, jobs
                )

            notes = signal.notes + (signal.axis.notes if signal.axis else ())
            account = replace(account, warnings=notes + account.warnings)
            if not request.verbose:
                account = replace(account, blocks=None)
            elif recording and not account.blocks and account.residual:
                blocks = blocks_by_level(signal.samples, recording.samples(), settings(signal))
                account = replace(account, blocks=blocks)
            drawn = (
                sketch(signal, recording.samples(), document.rate)
                if sketched and recording
                else None
            )
            yield Treated(signal.name, signal.column, signal.unit, account, drawn)


def _denoise_whole(work: tuple[Floats, Settings, tuple[int, ...]]) -> Result:
    return denoise_with(*work, jobs=1)
