"""Denoise one file."""

from contextlib import ExitStack

from blockshrink.cli.messages import explain
from blockshrink.cli.running.files import (
    delivered,
    opened,
    refuse_binary_on_terminal,
    scratch_folder,
)
from blockshrink.cli.running.outcome import Outcome, Progress, Request
from blockshrink.cli.running.plan import Task
from blockshrink.cli.running.signals import treat_signals
from blockshrink.errors import DataError
from blockshrink.formats import EXTENSIONS, needs_floats
from blockshrink.formats.document import Document, Writer, Writing


def run_task(task: Task, request: Request, jobs: int, progress: Progress | None = None) -> Outcome:
    try:
        with opened(task.source, request.reading) as document, ExitStack() as outputs:
            writers = _writers(task, request, document, outputs)
            signals = list(treat_signals(document, task, request, writers, jobs, progress))
            notes, *_ = [writer.finish() for writer in writers]
            if task.plot:
                from blockshrink.cli.display.plot import plot_signals

                task.plot.parent.mkdir(parents=True, exist_ok=True)
                plot_signals(task.plot, [Outcome(task, signals=signals)])
    except (DataError, OSError, MemoryError) as error:
        return Outcome(task, explain(error, str(task.source)))
    if not signals:
        notes.append("no column looks like a measurement, so none changed. Name one with --column")
    skipped = [(each.name, each.left_alone) for each in document.columns if each.left_alone]
    return Outcome(task, "", document.description, signals, skipped + document.text_columns, notes)


def _writers(task: Task, request: Request, document: Document, stack: ExitStack) -> list[Writer]:
    """For the output, then any residual and errors. The files appear when `stack` closes."""
    derivative = request.settings.derivative
    main = Writing("replace", derivative)
    if request.append:
        main = Writing("append", derivative, with_errors=task.errors is not None)
    wanted = [(task.target, main)]
    if task.residual:
        wanted.append((task.residual, Writing("residual")))
    if task.errors:
        wanted.append((task.errors, Writing("errors", derivative)))
    writers: list[Writer] = []
    for target, writing in wanted:
        renamed = target.suffix.lower() != task.source.suffix.lower()
        kind = EXTENSIONS.get(target.suffix.lower() if renamed else "", document.format)
        refuse_binary_on_terminal(target, kind)
        if task.in_batch:
            target.parent.mkdir(parents=True, exist_ok=True)
        draft = stack.enter_context(delivered(target, task.source))
        if kind == document.format and not needs_floats(document, writing):
            writers.append(document.writer(draft, writing))
        else:
            from blockshrink.formats.export import ConvertingWriter

            spool = stack.enter_context(scratch_folder()) / "converted"
            writers.append(ConvertingWriter(document, kind, request.rate, draft, writing, spool))
    return writers
