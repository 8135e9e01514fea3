"""The account of a run, for people."""

import math
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from rich.console import Console

from blockshrink.cli.display.braille_plot import braille_plot
from blockshrink.cli.display.terminal import console, table, text
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.outcome import Outcome, Treated
from blockshrink.cli.running.plan import Plan
from blockshrink.estimator.diagnostics import Diagnostics
from blockshrink.rules.james_stein import Blocks

HEADINGS = ("Noise", "Samples", "Error before", "after", "Gain")
LEGEND = "Error: the estimated typical distance from the true signal, in the data's units."
ROWS = 40
"""Longer tables are cut short; `--report` has everything."""
DETAILED = 3
NAMED = 6
LABEL = 12


def show(outcomes: list[Outcome], plan: Plan, out_dir: Path | None) -> None:
    out = console()
    done = [outcome for outcome in outcomes if not outcome.error]
    if done and not out_dir:
        _show_file(out, done[0])
    elif out_dir or plan.done_before:
        _show_batch(out, done, out_dir or Path())
        counts = {
            "denoised": len(done),
            "failed": len(outcomes) - len(done),
            "done before": len(plan.done_before),
        }
        if unknown := [path.name for path in plan.passed_over]:
            hint = "an unknown extension; a glob takes any file"
            _show_facts(out, [("Passed over", f"{_some(unknown)} ({hint})")])
        parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        out.print(text(f"Files: {parts}." + f" Output is in {out_dir}" * bool(out_dir), "bold"))
    for outcome in done:
        for signal in outcome.signals:
            if signal.diagnostics.blocks:
                _show_blocks(
                    out, f"{shown(outcome.task.source)}, {signal.name}", signal.diagnostics
                )


def _show_file(out: Console, outcome: Outcome) -> None:
    task, signals = outcome.task, outcome.signals
    out.print(
        text(f"{shown(task.source)} -> {shown(task.target, 'stdout')}", "bold"), soft_wrap=True
    )
    out.print(text(outcome.description, "dim"))
    labelled = _labelled(signals)
    _show_figures(out, ("Signal",), [((label,), signal) for label, signal in labelled])

    facts = [("Left alone", _left_alone(outcome.left_alone))] if outcome.left_alone else []
    if len(signals) > DETAILED:
        facts.append(("Method", _method([signal.diagnostics for signal in signals])))
        remarks = [
            (label, note) for label, signal in labelled for note in _remarks(signal.diagnostics)
        ]
        facts += [("Note", note) for note in _merged(remarks, len(signals))]
    facts += [("Note", note) for note in outcome.notes]
    if facts:
        out.print()
    _show_facts(out, facts)
    for label, signal in labelled if len(signals) <= DETAILED else ():
        _show_signal(out, label, signal)


def _show_signal(out: Console, label: str, signal: Treated) -> None:
    diagnostics = signal.diagnostics
    level = f"; level {diagnostics.sigma:.3g} {signal.unit}".rstrip() * (diagnostics.sigma > 0)
    facts = [("Noise", diagnostics.finding + level)]
    if diagnostics.residual:
        facts.append(("Method", _method([diagnostics])))
        if not diagnostics.residual.advice:
            facts.append(("Removed", "looks like that noise in level, correlation and tails"))
        sure = f"{diagnostics.sure:.2g} +/- {diagnostics.sure_error:.2g}"
        facts.append(
            ("Check", f"squared error {diagnostics.risk:.3g}; by Stein's raw formula {sure}")
        )
    facts += [("Note", note) for note in _remarks(diagnostics)]
    out.print("", text(label, "bold"), sep="\n")
    _show_facts(out, facts)
    if signal.plot_data and out.is_terminal and not out.options.ascii_only:
        before, after = braille_plot(signal.plot_data, min(out.width, 120) - LABEL)
        for title, lines, style in (("Before", before, "dim"), ("After", after, "cyan")):
            for row, line in enumerate(lines):
                out.print(text(f"{title * (row == 0):{LABEL}}") + text(line, style))


def _show_batch(out: Console, outcomes: list[Outcome], out_dir: Path) -> None:
    named = [(str(each.task.target.relative_to(out_dir)), each) for each in outcomes]
    rows: list[tuple[tuple[str, ...], Treated]] = [
        ((name, label), signal) for name, each in named for label, signal in _labelled(each.signals)
    ]
    _show_figures(out, ("File", "Signal"), rows)
    remarks = [(names[0], note) for names, signal in rows for note in _remarks(signal.diagnostics)]
    remarks += [(name, note) for name, each in named for note in each.notes]
    skipped = list(dict.fromkeys(pair for each in outcomes for pair in each.left_alone))
    facts = [("Left alone", _left_alone(skipped))] if skipped else []
    if rows:
        facts.append(("Method", _method([signal.diagnostics for _, signal in rows])))
    out.print()
    _show_facts(out, facts + [("Note", note) for note in _merged(remarks, len(outcomes))])


def _show_figures(
    out: Console, labels: tuple[str, ...], rows: list[tuple[tuple[str, ...], Treated]]
) -> None:
    if not rows:
        return
    cells = [(*names, *_figures(signal.diagnostics)) for names, signal in rows[:ROWS]]
    out.print("", table((*labels, *HEADINGS), cells, words=len(labels) + 1))
    if rows[ROWS:]:
        out.print(text(f"... and {len(rows) - ROWS:,} more, which --report would list."))
    out.print(text(LEGEND, "dim"))


def _figures(diagnostics: Diagnostics) -> tuple[str, ...]:
    errors = f"{diagnostics.sigma:.3g}", f"{math.sqrt(diagnostics.risk):.3g}"
    return diagnostics.noise, f"{diagnostics.samples:,}", *errors, f"{diagnostics.gain:.1f} dB"


def _show_facts(out: Console, facts: list[tuple[str, str]]) -> None:
    for label, fact in facts:
        for row, line in enumerate(text(fact).wrap(out, max(out.width - LABEL, 20))):
            line.rstrip()
            out.print(text(f"{label * (row == 0):{LABEL}}", "yellow" * (label == "Note")) + line)


def _show_blocks(out: Console, title: str, diagnostics: Diagnostics) -> None:
    blocks: Blocks | None = diagnostics.blocks
    assert blocks
    count = len(blocks.size)
    starts = np.arange(count)
    if count > ROWS:  # then fine blocks share a row
        starts = np.unique(np.rint(np.geomspace(1, count, ROWS)).astype(int) - 1)
    stops = np.append(starts[1:], count)
    shrunk = (1 - blocks.gain) * blocks.energy
    totals = (blocks.size, blocks.energy, shrunk, blocks.risk, blocks.oracle_risk)
    rows = [
        (
            f"{start + 1}" + f"-{stop}" * int(stop > start + 1),
            f"{size:,}",
            f"{energy:.4g}",
            f"{removed / (energy or 1):.1%}",
            f"{max(risk, 0):.3g}",  # Stein's estimate can be negative; a risk cannot
            f"{oracle:.3g}",
        )
        for start, stop, size, energy, removed, risk, oracle in zip(
            starts, stops, *(np.add.reduceat(total, starts) for total in totals), strict=True
        )
    ]
    out.print("", text(f"Blocks of {title}, from coarse to fine", "bold"), sep="\n")
    out.print(table(("Block", "Size", "Energy", "Shrinkage", "Risk", "Oracle risk"), rows))


def _labelled(signals: list[Treated]) -> list[tuple[str, Treated]]:
    """Each with its name and unit, and its column's number if the name is not its own."""
    uses = Counter(signal.name for signal in signals)
    labelled = []
    for signal in signals:
        number = f" #{signal.column}" * (uses[signal.name] > 1)
        labelled.append((signal.name + number + f" ({signal.unit})" * bool(signal.unit), signal))
    return labelled


def _method(accounts: list[Diagnostics]) -> str:
    shares: dict[str, float] = defaultdict(float)
    for diagnostics in accounts:
        for name, share in diagnostics.weights.items():
            shares[name] += share
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    if accounts[0].rule != "auto":
        return f"{accounts[0].rule} in {_some(ranked) or accounts[0].basis}"
    parts = [f"{name} ({shares[name] / sum(shares.values()):.0%})" for name in ranked[:3]]
    return f"James-Stein blend, led by {', '.join(parts)}" if parts else "nothing was changed"


def _remarks(diagnostics: Diagnostics) -> list[str]:
    gaps = [f"missing values were left as they are: {diagnostics.missing:,}"] * bool(
        diagnostics.missing
    )
    return [
        *gaps,
        *diagnostics.warnings,
        *(diagnostics.residual.advice if diagnostics.residual else ()),
    ]


def _merged(remarks: list[tuple[str, str]], subjects: int) -> list[str]:
    """Each distinct note once, with those that it is about."""
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for name, note in remarks:
        about[note][name] = None
    notes = [
        f"{'all' if len(names) == subjects > 1 else _some(list(names))}: {note}"
        for note, names in about.items()
    ]
    return notes[:ROWS] + ["and more, which --report would list"] * bool(notes[ROWS:])


def _left_alone(columns: list[tuple[str, str]]) -> str:
    by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for name, reason in columns:
        by_reason[reason][name] = None
    return "; ".join(f"{_some(list(names))} ({reason})" for reason, names in by_reason.items())


def _some(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * bool(names[NAMED:])
