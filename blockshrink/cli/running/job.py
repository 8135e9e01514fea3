"""Denoise one file."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from blockshrink.cli.messages import explain
from blockshrink.cli.running.delivery import Draft, deliver, drafted, refuse_binary_on_terminal
from blockshrink.cli.running.files import opened, scratch_folder
from blockshrink.cli.running.outcome import Outcome, Progress, Request
from blockshrink.cli.running.plan import Task
from blockshrink.cli.running.privacy import Audience, audience_of
from blockshrink.cli.running.signals import treat_signals
from blockshrink.errors import DataError
from blockshrink.formats import EXTENSIONS, needs_floats
from blockshrink.formats.document import Document, Writer, Writing, withhold_readings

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
) -> Outcome:
    """Write all of a task's outputs, or none. A bad file gives an outcome with an `error`.

    `when_drafted` is called with the outcome before the outputs appear, and `record` in the same
    step in which they do. `may_hint` allows a word on stderr about a pipe that stays open.
    """
    audience = audience_of([task.source])
    try:
        with ExitStack() as stack:
            document = stack.enter_context(opened(task.source, request.reading, may_hint=may_hint))
            drafts, writers = [], []
            for target, writing in _writings(task, request):
                kind = _format_of(target, task, document)
                refuse_binary_on_terminal(target, kind)
                if task.in_batch:
                    target.parent.mkdir(parents=True, exist_ok=True)
                drafts.append(stack.enter_context(drafted(target, audience)))
                writers.append(_writer(document, kind, drafts[-1].path, writing, request, stack))
                withhold_readings(document, writers[-1], writing)
            outcome = _denoised(document, task, request, writers, jobs, progress)
            if task.plot:
                task.plot.parent.mkdir(parents=True, exist_ok=True)
                drafts += draft_plot(task.plot, [outcome], audience, stack)
            when_drafted(outcome)
            deliver(drafts, lambda: record(outcome))
    except (DataError, OSError, MemoryError) as error:
        return Outcome(task, error=explain(error, str(task.source)))
    return outcome


def draft_plot(
    target: Path, outcomes: list[Outcome], audience: Audience, stack: ExitStack
) -> list[Draft]:
    """The draft of a picture, which lasts as long as `stack`. None if there is nothing to draw."""
    from blockshrink.cli.display.plot import plot_signals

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


def _format_of(target: Path, task: Task, document: Document) -> str:
    """The input's format, unless the target has another extension that names one."""
    extension = target.suffix.lower()
    if extension == task.source.suffix.lower():
        return document.format
    return EXTENSIONS.get(extension, document.format)


def _writer(
    document: Document, kind: str, path: Path, writing: Writing, request: Request, stack: ExitStack
) -> Writer:
    if kind == document.format and not needs_floats(document, writing):
        return document.writer(path, writing)
    from blockshrink.formats.export import ConvertingWriter

    spool = stack.enter_context(scratch_folder()) / "converted"
    return ConvertingWriter(document, kind, request.rate, path, writing, spool)


def _denoised(
    document: Document,
    task: Task,
    request: Request,
    writers: list[Writer],
    jobs: int,
    progress: Progress | None,
) -> Outcome:
    """Pass the signals through the estimator, and finish the writers."""
    signals = list(treat_signals(document, task, request, writers, jobs, progress))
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
