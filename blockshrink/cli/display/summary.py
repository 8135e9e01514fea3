"""The account of a run, for the data's owner. It is plain text, which costs no start-up time."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import typer

from blockshrink.cli.display import method_details
from blockshrink.cli.display.braille_plot import braille_plot
from blockshrink.cli.display.subjects import subjects_of
from blockshrink.cli.messages import printable
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.outcome import Outcome, Treated
from blockshrink.cli.running.plan import Plan
from blockshrink.estimator.account import remarks
from blockshrink.estimator.account.remarks import Fact, Subject
from blockshrink.text_layout import LABEL_WIDTH, WIDTH, labelled, some_of, tabulated, wrapped

ROWS = 40
"""A longer table is cut short; `--report` has everything."""
WIDEST = 120
LEGEND = "Noise and error are root mean squares, in each signal's units. ? is not known."


def show(outcomes: list[Outcome], plan: Plan, out_dir: Path | None) -> None:
    """Print the account of one file, or of a batch, on stderr."""
    width = _terminal_width()
    done = [outcome for outcome in outcomes if not outcome.error]
    paragraphs: list[list[str]] = []
    if done and not out_dir:
        paragraphs += _file(done[0], width)
    elif out_dir or plan.done_before:
        paragraphs += _batch(done, out_dir or Path(), width)
        paragraphs.append(_totals(outcomes, plan, out_dir, width))
    for outcome in done:
        if any(signal.verbose for signal in outcome.signals):
            paragraphs += _methods(outcome, width)
    if text := "\n\n".join("\n".join(lines) for lines in paragraphs if lines):
        typer.echo(text, err=True)  # which drops the styles unless it writes to a terminal


def _terminal_width() -> int:
    columns = os.get_terminal_size(sys.stderr.fileno()).columns if sys.stderr.isatty() else 0
    return min(columns or WIDTH, WIDEST)


def _bold(lines: Iterable[str]) -> list[str]:
    return [typer.style(line, bold=True) for line in lines]


def _facts(facts: Iterable[Fact], width: int) -> list[str]:
    return labelled(((label, printable(text)) for label, text in facts), width)


def _file(outcome: Outcome, width: int) -> Iterator[list[str]]:
    task, signals = outcome.task, outcome.signals
    route = printable(f"{shown(task.source)} -> {shown(task.target, 'stdout')}")
    facts = [Fact("Read as", outcome.description), *_left_alone(outcome.left_alone)]
    facts += [Fact("Note", note) for note in outcome.notes]
    yield _bold([route]) + _facts(facts, width)

    if len(signals) > remarks.DETAILED:
        yield from _many_signals(subjects_of(signals), width)
        return
    for signal, subject in zip(signals, subjects_of(signals), strict=True):
        heading = wrapped(f"{subject.name}: {signal.diagnostics.samples:,} samples", width)
        yield _bold(heading) + _facts(remarks.facts_about(subject), width) + _trace(signal, width)


def _batch(outcomes: list[Outcome], out_dir: Path, width: int) -> Iterator[list[str]]:
    subjects, files_by_note = [], defaultdict(list)
    for outcome in outcomes:
        file = printable(outcome.task.target.relative_to(out_dir))
        for subject in subjects_of(outcome.signals):
            name = f"{file}: {subject.name}" if len(outcome.signals) > 1 else file
            subjects.append(subject._replace(name=name))
        for note in outcome.notes:
            files_by_note[note].append(file)
    if subjects:
        yield from _many_signals(subjects, width)
    facts = _left_alone(pair for outcome in outcomes for pair in outcome.left_alone)
    facts += [Fact("Note", f"{some_of(files)}: {note}") for note, files in files_by_note.items()]
    yield _facts(facts[:ROWS], width)


def _many_signals(subjects: list[Subject], width: int) -> Iterator[list[str]]:
    headings, *rows = tabulated(remarks.table_of(subjects[:ROWS]), remarks.ALIGNMENTS, width)
    if len(subjects) > ROWS:
        rows.append(f"... and {len(subjects) - ROWS:,} more, which --report would list")
    yield _bold([headings]) + rows + wrapped(LEGEND, width)
    yield _facts(remarks.facts_about_all(subjects), width)


def _totals(outcomes: list[Outcome], plan: Plan, out_dir: Path | None, width: int) -> list[str]:
    lines = []
    if plan.passed_over:
        names = printable(some_of(path.name for path in plan.passed_over))
        lines = wrapped(f"Passed over {names} (an unknown extension; a glob takes any file)", width)
    failed = sum(bool(outcome.error) for outcome in outcomes)
    counts = {
        "denoised": len(outcomes) - failed,
        "failed": failed,
        "done before": len(plan.done_before),
    }
    total = f"Files: {', '.join(f'{n:,} {fate}' for fate, n in counts.items() if n)}."
    if out_dir:
        total += f" Output is in {printable(out_dir)}"
    return lines + _bold([total])


def _left_alone(columns: Iterable[tuple[str, str]]) -> list[Fact]:
    """One fact for all the (name, reason)s, with each reason given once."""
    names_by_reason = defaultdict(list)
    for name, reason in columns:
        names_by_reason[reason].append(name)
    text = "; ".join(f"{some_of(names)} ({reason})" for reason, names in names_by_reason.items())
    return [Fact("Left alone", text)] if text else []


def _trace(signal: Treated, width: int) -> list[str]:
    """The signal before and after, if this is a terminal that can show Braille dots."""
    if not (signal.plot_data and sys.stderr.isatty() and "utf" in sys.stderr.encoding.lower()):
        return []
    drawings = braille_plot(signal.plot_data.whole, width - LABEL_WIDTH)
    return [
        f"{'' if row else title:{LABEL_WIDTH}}{line}"
        for title, lines in zip(("Before", "After"), drawings, strict=True)
        for row, line in enumerate(lines)
    ]


def _methods(outcome: Outcome, width: int) -> Iterator[list[str]]:
    """What `-v` adds for each signal of a file."""
    for subject in subjects_of(outcome.signals):
        found = subject.diagnostics
        if not found.residual:
            continue
        heading = f"How {printable(shown(outcome.task.source))}: {subject.name} was denoised"
        yield _bold(wrapped(heading, width)) + _facts(method_details.method_facts(found), width)
        if found.blocks and method_details.squares_are_in_range(found):
            headings, *rows = tabulated(method_details.block_table(found.blocks), ">>>>>", width)
            yield _bold([headings]) + rows
