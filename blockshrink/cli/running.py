"""Run the tasks of `denoise`: a batch of files, one file, and the signals in it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.cli.delivery import (
    Audience,
    Draft,
    audience_of,
    deliver,
    drafted,
    refuse_binary_on_terminal,
    remove_leftovers,
)
from blockshrink.cli.experiment import ALONE, Denoised, Noises, common_noises, denoise_lot, lots_of
from blockshrink.cli.files import STREAM, opened, scratch_folder, shown
from blockshrink.cli.outcome import PLOTTED, Outcome, Progress, Request, Treated
from blockshrink.cli.plan import Destinations, Plan, Task
from blockshrink.cli.plot_data import PlotRecorder, axis_label, values_at
from blockshrink.cli.report import Journal, Line, differences, run_report
from blockshrink.cli.terminal import complain, explain, progress_bar
from blockshrink.cli.workers import process_map
from blockshrink.errors import DataError
from blockshrink.estimator.account import Diagnostics, blocks_by_level
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.remarks import DETAILED
from blockshrink.estimator.stream import denoise_record
from blockshrink.estimator.windows import BLOCKWISE_WINDOW
from blockshrink.formats import EXTENSIONS, FORMATS, extension_of, is_gzip_name, needs_floats
from blockshrink.formats.document import Document, Writer, Writing, withhold_readings
from blockshrink.formats.grid import as_stored
from blockshrink.resources import ParallelMap, cores, ordered_map
from blockshrink.signals import Signal, with_row_indices


class Work(NamedTuple):
    """All that a process needs to run a task. `jobs` is its share of the cores."""

    task: Task
    request: Request
    jobs: int
    journal: Journal | None

    def run(
        self,
        progress: Progress | None = None,
        *,
        may_hint: bool = False,
        when_drafted: Callable[[Outcome], None] = lambda outcome: None,
        ready: Denoised | None = None,
    ) -> Outcome:
        return run_task(
            self.task,
            self.request,
            self.jobs,
            progress,
            record=self.journal.append if self.journal else lambda outcome: None,
            may_hint=may_hint,
            when_drafted=when_drafted,
            ready=ready,
        )


class Lot(NamedTuple):
    """The `work` on some of the `tasks` of an experiment, all of which are denoised together."""

    work: list[Work]
    tasks: list[Task]
    noises: Noises

    def run(self) -> list[Outcome]:
        _, request, jobs, _ = self.work[0]
        with ExitStack() as stack:
            results = denoise_lot(self.tasks, request, self.noises, jobs, stack)
            return [each.run(ready=results.get(each.task)) for each in self.work]


def run_tasks(
    plan: Plan, request: Request, where: Destinations, options: Line, jobs: int | None, quiet: bool
) -> bool:
    """Whether every task succeeded. `options` are those that the report records."""
    jobs = jobs or cores()
    lots = lots_of(plan.every_task) if request.across_files else []
    workers = max(min(jobs, len(lots or plan.tasks)), 1)
    pictured = replace(request, plotted=True) if where.overview else request
    replaces_its_input = not where.out_dir and any(task.is_in_place for task in plan.tasks)
    outcomes = []
    with run_report(plan, where, options) as report:
        for warning in differences(plan.done_before, report.lines if report else None, options):
            complain(warning)
        journal = report.journal if report else None
        work = [
            Work(task, pictured if number < PLOTTED else request, jobs // workers, journal)
            for number, task in enumerate(plan.tasks)
        ]

        def write_the_rest(outcome: Outcome) -> None:
            """The run's own outputs can fail too, and an input is replaced only after them."""
            if replaces_its_input:
                _plot_overview(where.overview, [outcome])
            if replaces_its_input and report:
                report.add(outcome)
                report.finish()

        with _running(work, lots, workers, quiet, write_the_rest) as results:
            for outcome in results:
                outcomes.append(outcome)
                if report:
                    report.add(outcome)

    if not quiet:
        from blockshrink.cli import summary

        summary.show(outcomes, plan, where.out_dir)
    failures = [outcome for outcome in outcomes if outcome.error]
    for outcome in failures:
        complain(f"{shown(outcome.task.source)}: {outcome.error}")
    if not replaces_its_input:
        _plot_overview(where.overview, outcomes)
    return not failures


@contextmanager
def _running(
    work: list[Work],
    lots: list[list[Task]],
    workers: int,
    quiet: bool,
    when_drafted: Callable[[Outcome], None],
) -> Iterator[Iterator[Outcome]]:
    """The outcomes in order, under a progress bar that follows the files, or one file's samples."""

    def counted(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            yield outcome
            progress(1 / len(work))

    def sweep() -> None:
        remove_leftovers(path for each in work for path in each.task.outputs)

    with progress_bar("Denoising", quiet) as progress:
        if lots and work:
            noises = common_noises([task for lot in lots for task in lot], work[0].request)
            to_do = {each.task: each for each in work}
            due = [Lot([to_do[t] for t in lot if t in to_do], lot, noises) for lot in lots]
            with process_map(Lot.run, [lot for lot in due if lot.work], workers, sweep) as done:
                yield counted(chain.from_iterable(done))
        elif len(work) == 1:
            yield iter([work[0].run(progress, may_hint=not quiet, when_drafted=when_drafted)])
        else:
            with process_map(Work.run, work, workers, sweep) as outcomes:
                yield counted(outcomes)


def _plot_overview(target: Path | None, outcomes: list[Outcome]) -> None:
    if not (target and any(outcome.signals for outcome in outcomes)):
        return
    audience = audience_of(outcome.task.source for outcome in outcomes)
    with ExitStack() as stack:
        deliver(_draft_plot(target, outcomes, audience, stack))


# --------------------------------------------------------------------------------------------------
# Denoise one file.


TABLE_THREADS = 4
"""More would mostly wait for each other, and each takes memory."""
NO_SIGNALS = "no column looks like a measurement, so none changed. Name one with --column"


def run_task(
    task: Task,
    request: Request,
    jobs: int,
    progress: Progress | None = None,
    record: Callable[[Outcome], None] = lambda outcome: None,
    *,
    may_hint: bool = False,
    when_drafted: Callable[[Outcome], None] = lambda outcome: None,
    ready: Denoised | None = None,
) -> Outcome:
    """Write all of a task's outputs, or none. A bad file gives an outcome with an `error`.

    `when_drafted` is called with the outcome before the outputs appear, and `record` in the same
    step in which they do. `may_hint` allows a word on stderr about a pipe that stays open.
    The file may be `ready`, having been denoised with others.
    """
    audience = audience_of([task.source])
    try:
        with ExitStack() as stack:
            reading = replace(request.reading, jobs=min(jobs, TABLE_THREADS))
            reader = opened(task.source, reading, may_hint=may_hint)
            document = ready.document if ready else stack.enter_context(reader)
            drafts, writers = [], []
            for target, writing in _writings(task, request):
                kind, is_gzipped = _format_of(target, task, document)
                refuse_binary_on_terminal(target, kind)
                if task.in_batch:
                    target.parent.mkdir(parents=True, exist_ok=True)
                drafts.append(stack.enter_context(drafted(target, audience)))
                make = partial(_writer, document, kind, writing, request, stack)
                path = drafts[-1].path
                writers.append(_gzipped(make, path, target, stack) if is_gzipped else make(path))
                withhold_readings(document, writers[-1], writing)
            signals = _treat_signals(document, task, request, writers, jobs, progress, ready)
            outcome = _finished(document, task, writers, signals)
            if request.across_files and signals and not ready:
                outcome.notes.append(ALONE)
            if task.plot:
                task.plot.parent.mkdir(parents=True, exist_ok=True)
                drafts += _draft_plot(task.plot, [outcome], audience, stack)
            when_drafted(outcome)
            deliver(drafts, lambda: record(outcome))
    except (DataError, OSError, MemoryError) as error:
        return Outcome(task, error=explain(error, str(task.source)))
    return outcome


def _draft_plot(
    target: Path, outcomes: list[Outcome], audience: Audience, stack: ExitStack
) -> list[Draft]:
    """The draft of a picture, which lasts as long as `stack`. None if there is nothing to draw."""
    from blockshrink.cli.plot import plot_signals

    draft = stack.enter_context(drafted(target, audience))
    plot_signals(draft.path, outcomes)
    return [draft] if draft.path.exists() and draft.path.stat().st_size else []


def _writings(task: Task, request: Request) -> list[tuple[Path, Writing]]:
    """Each output that holds samples, with what goes into it. The denoised file is first."""
    derivative = request.settings.derivative
    main = Writing("replace", derivative)
    if request.append:
        main = Writing("append", derivative, with_errors=task.errors is not None)
    writings = [(task.target, main)]
    if task.residual:
        writings.append((task.residual, Writing("residual")))
    if task.errors:
        writings.append((task.errors, Writing("errors", derivative)))
    return writings


def _format_of(target: Path, task: Task, document: Document) -> tuple[str, bool]:
    """The format of an output, and whether it is gzipped: as the input, unless its name differs."""
    extension, kind, is_gzipped = extension_of(target), document.format, is_gzip_name(target)
    if extension in EXTENSIONS and extension != extension_of(task.source):
        kind = EXTENSIONS[extension]
    if extension not in EXTENSIONS or target.suffix == task.source.suffix:
        is_gzipped |= document.is_gzipped and not (target == STREAM and sys.stdout.isatty())
    return kind if FORMATS[kind].written != "never" else "wav", is_gzipped


def _gzipped(make: Callable[[Path], Writer], draft: Path, target: Path, stack: ExitStack) -> Writer:
    from blockshrink.formats.archive import GzipWriter

    # A writer may go by the extension, as that of a workbook does.
    plain = stack.enter_context(scratch_folder()) / f"plain{extension_of(target)[:16]}"
    return GzipWriter(make(plain), plain, draft)


def _writer(
    document: Document, kind: str, writing: Writing, request: Request, stack: ExitStack, path: Path
) -> Writer:
    if kind == document.format and not needs_floats(document, writing):
        return document.writer(path, writing)
    if kind == "csv" and document.text_writer:
        return document.text_writer(path, writing)
    from blockshrink.formats.export import ConvertingWriter

    spool = stack.enter_context(scratch_folder()) / "converted"
    return ConvertingWriter(document, kind, request.rate, path, writing, spool)


def _finished(
    document: Document, task: Task, writers: list[Writer], signals: list[Treated]
) -> Outcome:
    """Complete the outputs, once all of the `signals` have been put."""
    notes, *side_notes = [writer.finish() for writer in writers]
    for path, its_notes in zip(task.data_outputs[1:], side_notes, strict=True):
        notes += [f"{path}: {note}" for note in its_notes if note not in notes]
    if not signals:
        notes.append(NO_SIGNALS)
    left_alone = [(each.name, each.left_alone) for each in document.columns if each.left_alone]
    return Outcome(
        task,
        description=document.description,
        signals=signals,
        left_alone=left_alone + document.text_columns,
        notes=notes,
    )


# --------------------------------------------------------------------------------------------------
# Pass the signals of one open file through the estimator, and on to its writers.


@dataclass
class ChunkRecorder:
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


def _treat_signals(
    document: Document,
    task: Task,
    request: Request,
    writers: list[Writer],
    jobs: int,
    progress: Progress | None,
    ready: Denoised | None,
) -> list[Treated]:
    """Denoise every signal of `document` into each of the `writers`."""
    signals, rate = document.signals, document.rate or request.rate
    total, writings = sum(len(each.samples) for each in signals), _writings(task, request)

    pictured = request.plotted or task.plot is not None
    drawn = pictured or (request.traced and len(signals) <= DETAILED)
    records = [ChunkRecorder(recorder=None, head=[] if request.verbose else None) for _ in signals]
    for signal, recorded in zip(signals[:PLOTTED] if drawn else [], records, strict=False):
        recorded.recorder = PlotRecorder(
            signal, sound_rate=document.rate, details=pictured, with_band=request.settings.errors
        )

    def write(number: int, chunk: Chunk) -> None:
        values = chunk.values
        for writer, (_, writing) in zip(writers, writings, strict=True):
            new = chunk.near_input if writing.mode == "residual" else values
            writer.put(signals[number], chunk.start, new, chunk.errors)
        records[number].add(chunk)
        if progress:
            progress(len(values) / total)

    if ready:
        diagnostics = ready.diagnostics
        for number, chunks in enumerate(ready.chunks):
            for chunk in chunks:
                write(number, chunk)
    else:
        channels = request.channels_of(document, as_stored(writers[0]))
        parallel_map: ParallelMap = ordered_map
        # A worker of a batch starts no workers of its own, and joint results are too large to send.
        if sys.platform == "linux" and not (task.in_batch or request.settings.joint):
            from blockshrink.cli.forks import forked_map

            parallel_map = forked_map
        diagnostics = denoise_record(
            channels, request.settings, write, jobs=jobs, parallel_map=parallel_map
        )
    return [
        _treated(signal, found, recorded, request, rate)._replace(is_sound=bool(document.rate))
        for signal, found, recorded in zip(signals, diagnostics, records, strict=True)
    ]


def _treated(
    signal: Signal,
    found: Diagnostics,
    recorded: ChunkRecorder,
    request: Request,
    rate: float | None,
) -> Treated:
    """The estimator's account of a signal, joined with what its file says about it."""
    spikes = found.spikes.indices if found.spikes else ()
    notes = signal.notes + request.noise.notes_on(signal, rate)
    blocks = found.blocks if recorded.head else None
    if recorded.head and not blocks and found.residual:
        # Sums of large single-precision samples would overflow.
        clean = np.concatenate(recorded.head).astype(float)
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
        plot_data=recorded.recorder.finish(rate=rate, spikes=spikes) if recorded.recorder else None,
        group=signal.group,
        axis=axis_label(signal, rate),
        spike_positions=spike_positions,
        verbose=request.verbose,
    )
