"""The account of a run, for the data's owner. It is plain text, which costs no start-up time."""

from __future__ import annotations

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import typer

from blockshrink.arrays import Floats
from blockshrink.cli.files import shown
from blockshrink.cli.outcome import Outcome, Treated
from blockshrink.cli.plan import Plan
from blockshrink.cli.plot_data import Curves
from blockshrink.cli.terminal import printable
from blockshrink.estimator import remarks
from blockshrink.estimator.account import Diagnostics
from blockshrink.estimator.remarks import Fact, Subject
from blockshrink.rules.james_stein import Blocks
from blockshrink.signals import group_label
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
    drawings = _braille_plot(signal.plot_data.whole, width - LABEL_WIDTH)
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
        yield _bold(wrapped(heading, width)) + _facts(_method_facts(found), width)
        if found.blocks and _squares_are_in_range(found):
            headings, *rows = tabulated(_block_table(found.blocks), ">>>>>", width)
            yield _bold([headings]) + rows


# --------------------------------------------------------------------------------------------------
# A file's denoised signals under the names, units and places that their owner knows.


def subjects_of(signals: list[Treated]) -> list[Subject]:
    """The subject of each signal, with all of the user's text made safe to show."""
    uses = Counter((signal.name, signal.group) for signal in signals)
    subjects = []
    for signal in signals:
        name = signal.name
        if uses[signal.name, signal.group] > 1:
            name += f" #{signal.column}"
        subjects.append(_subject(name + group_label(signal.group), signal))
    return subjects


def derivative_unit_of(signal: Treated) -> str:
    """Such as `m/s`, or `per s` where the signal's own unit is not known."""
    from blockshrink.roles.names import derivative_unit, split_unit

    order, axis = signal.diagnostics.derivative, signal.axis
    along = axis.unit or ("sample" if axis.name in ("sample", "row") else "")
    if known := derivative_unit(signal.unit or split_unit(signal.name)[1], along, order):
        return known
    squared = " squared" if order == 2 else ""
    return f"{signal.unit} per {along or f'unit of {axis.name}'}{squared}".lstrip()


def _subject(name: str, signal: Treated) -> Subject:
    found, axis = signal.diagnostics, signal.axis
    place = axis_name = ""
    if change := found.largest_change:
        place = axis.place(change.index, change.position)
        if change.position is not None and not axis.unit:
            axis_name = axis.name
    return Subject(
        name=printable(name),
        diagnostics=found,
        unit=printable(signal.unit),
        derivative_unit=printable(derivative_unit_of(signal)) if found.derivative else "",
        place=printable(place),
        axis_name=printable(axis_name),
        is_sound=signal.is_sound,
    )


# --------------------------------------------------------------------------------------------------
# What `-v` adds to the summary: the candidates' shares, Stein's raw estimate, and the blocks.


SMALLEST_SHARE = 0.005
"""A smaller share would be shown as 0%."""
BLOCK_ROWS = 40
LARGEST_SIGMA = 1e140


def _squares_are_in_range(found: Diagnostics) -> bool:
    """False for values so huge or so tiny that a float cannot hold their squares."""
    return 1 / LARGEST_SIGMA < found.sigma < LARGEST_SIGMA


def _method_facts(found: Diagnostics) -> list[Fact]:
    """How a signal was denoised, and the checks on that."""
    method = f"{found.rule} in {some_of(found.weights) or found.basis}"
    if found.rule == "auto":
        shares = (
            f"{name} ({share:.0%})"
            for name, share in found.weights.items()
            if share >= SMALLEST_SHARE
        )
        method = f"a James-Stein blend of {', '.join(shares)}"
    facts = [Fact("Noise", found.finding), Fact("Method", method)]
    if _squares_are_in_range(found):
        sure = f"{found.sure:.2g} +/- {found.sure_error:.2g}"
        text = f"{sure} in the signal by Stein's raw formula (SURE); reported: {found.risk:.3g}"
        facts.append(Fact("Squared error", text))
    if residual := found.residual:
        text = (
            f"{residual.level:.2f} times the noise, with excess correlation "
            f"{residual.correlation:.2f} and kurtosis {residual.kurtosis:.1f}"
        )
        facts.append(Fact("Residual", text))
    return facts


def _block_table(blocks: Blocks) -> list[tuple[str, ...]]:
    """Headings, and a row for each block from coarse to fine. Many fine blocks share rows."""
    count = len(blocks.size)
    starts = np.arange(count)
    if count > BLOCK_ROWS:
        starts = np.unique(np.rint(np.geomspace(1, count, BLOCK_ROWS)).astype(int) - 1)
    stops = np.append(starts[1:], count)
    shrunk = (1 - blocks.gain) * blocks.energy
    per_block = (blocks.size, blocks.energy, shrunk, blocks.risk, blocks.oracle_risk)
    per_row = (np.add.reduceat(figure, starts) for figure in per_block)
    rows: list[tuple[str, ...]] = [("Block", "Size", "Energy", "Shrinkage", "Risk", "Oracle risk")]
    for start, stop, size, energy, removed, risk, oracle in zip(
        starts, stops, *per_row, strict=True
    ):
        rows.append(
            (
                f"{start + 1}-{stop}" if stop > start + 1 else f"{stop}",
                f"{size:,}",
                f"{energy:.4g}",
                f"{removed / (energy or 1):.1%}",
                f"{max(risk, 0):.3g}",  # Stein's estimate can be negative; a risk cannot
                f"{oracle:.3g}",
            )
        )
    return rows


# --------------------------------------------------------------------------------------------------
# A signal before and after, drawn in Braille dots.


LINES = 3
BLANK = 0x2800
DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
"""What each of a character's four rows of two dots adds to its code point."""


def _braille_plot(curves: Curves, width: int) -> tuple[list[str], list[str]]:
    """Lines of `width` characters for the input and for the output, on one scale."""
    low, high = np.fmin.reduce(curves.before[0]), np.fmax.reduce(curves.before[1])
    if not high > low or width < 1:
        return [], []
    before, after = ((high - each) / (high - low) for each in (curves.before, curves.after))
    return _draw(before, width), _draw(after, width)


def _draw(depths: Floats, width: int) -> list[str]:
    """`depths`, shape (2, points), holds each lowest and highest value, from 0 at the top to 1."""
    starts = np.arange(2 * width) * depths.shape[1] // (2 * width)
    bottom, top = np.fmax.reduceat(depths[0], starts), np.fmin.reduceat(depths[1], starts)
    rows = np.arange(4 * LINES)[:, None]
    lit = (rows >= np.rint(top * rows.max())) & (rows <= np.rint(bottom * rows.max()))
    codes = BLANK + np.einsum("lrcd,rd->lc", lit.reshape(LINES, 4, width, 2), DOTS)
    return ["".join(map(chr, line)) for line in codes]
