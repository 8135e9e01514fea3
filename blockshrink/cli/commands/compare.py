"""`blockshrink compare`."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from blockshrink.arrays import Floats
from blockshrink.blending.choice import BASES, RULES
from blockshrink.cli.commands import options
from blockshrink.cli.commands.completion import some_of
from blockshrink.cli.commands.options import option
from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.running.files import STDOUT, blaming, descriptor_of, opened
from blockshrink.cli.running.guards import Output, refuse_clashes, refuse_unless_report
from blockshrink.cli.running.privacy import audience_of
from blockshrink.cli.running.report import reporting
from blockshrink.errors import DataError
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Document, Reading
from blockshrink.signals import Signal
from blockshrink.study.comparison import JUDGED, Entry, contestants, judged_part, rank_signal


def compare(
    file: Annotated[Path, typer.Argument(help="The noisy file, or - for stdin.")],
    truth: Annotated[
        Path | None, option(None, "The clean signal, to add the real error.", metavar="FILE")
    ] = None,
    basis: Annotated[
        list[str] | None,
        option("Method", "Try only these; repeatable.", metavar="NAME", complete=some_of(BASES)),
    ] = None,
    rule: Annotated[
        list[str] | None,
        option("Method", "Try only these; repeatable.", metavar="NAME", complete=some_of(RULES)),
    ] = None,
    boundary: options.Boundary = "reflect",
    sigma: options.Sigma = None,
    noise: options.NoiseModel = "auto",
    top: Annotated[int, option("Output", "Methods to show.", metavar="N", min=1)] = 12,
    report: options.Report = None,
    column: options.Columns = None,
    by: options.GroupBy = None,
    uncertainty: options.Uncertainty = None,
    axis: options.TimeAxis = None,
    missing: options.Missing = None,
    kind: options.Format = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    skip_rows: options.SkipRows = 0,
    encoding: options.Encoding = None,
) -> None:
    """Rank bases and rules on your own data, by their estimated error.

    \b
    blockshrink compare in.csv
    blockshrink compare in.csv -c voltage --rule geometric,blockjs
    """
    given = Settings(boundary=boundary, sigma=sigma, noise=noise)
    methods = contestants(options.listed(basis), options.listed(rule), boundary)
    reading = options.reading(
        columns=column,
        by=by,
        uncertainty=uncertainty,
        axis=axis,
        missing=missing,
        kind=kind,
        delimiter=delimiter,
        decimal=decimal,
        skip_rows=skip_rows,
        encoding=encoding,
    )
    sources = [file, truth] if truth else [file]
    refuse_clashes(sources, [Output(report)] if report else [])
    refuse_unless_report(report)

    with (
        reporting(report, audience_of(sources)) as lines,
        blaming(file),
        opened(file, reading) as document,
    ):
        if not document.signals:
            raise DataError("no column looks like a measurement. Name one with --column")
        truths = _truths(truth, reading, document) if truth else [None] * len(document.signals)
        with progress_bar("Comparing") as progress:
            advance = partial(progress, 1 / (len(methods) * len(truths)))
            rankings = [
                rank_signal(signal, clean, given, methods, advance)
                for signal, clean in zip(document.signals, truths, strict=True)
            ]
        for signal, entries in zip(document.signals, rankings, strict=True):
            about = {
                "input": str(file),
                "name": signal.name,
                "column": signal.column,
                "group": dict(signal.group) or None,
            }
            lines += [about | {"rank": at} | vars(entry) for at, entry in enumerate(entries, 1)]
            _show(signal, entries, top, given, on_stderr=descriptor_of(report) == STDOUT)


def _truths(path: Path, reading: Reading, noisy: Document) -> list[Floats | None]:
    """The judged part of each signal's truth, matched by name if possible, else by order."""
    with blaming(path), opened(path, options.for_companion(reading)) as clean:
        by_label = {_label(column): column for column in clean.columns}
        named = [by_label[label] for label in map(_label, noisy.signals) if label in by_label]
        matched = named if len(named) == len(noisy.signals) else clean.signals
        if [len(each.samples) for each in matched] != [len(each.samples) for each in noisy.signals]:
            raise DataError(
                "its signals differ in number or length from the input's. Check --truth"
            )
        return [signal.samples[judged_part(signal)] for signal in matched]


def _label(signal: Signal) -> str:
    return ", ".join([signal.name, *(f"{key} {value}" for key, value in signal.group)])


def _show(signal: Signal, entries: list[Entry], top: int, given: Settings, on_stderr: bool) -> None:
    """Print the best `top` of a signal's ranked entries, and the flags that choose the winner."""
    from blockshrink.cli.display.terminal import console, table, text

    out, title = console(stderr=on_stderr), _label(signal)
    if len(signal.samples) > JUDGED:
        title += f", judged on its middle {JUDGED:,} samples"
    out.print(text(title, "bold"))
    if not entries:
        out.print(text("No noise was found, so there is nothing to compare."), "", sep="\n")
        return

    best = entries[0]
    headings = ["Basis", "Rule", "Verdict", "Estimated error"]
    if best.mse is not None:
        headings.append("Real error")
    out.print(table(headings, [_row(entry, best) for entry in entries[:top]], words=3))
    if len(entries) > top:
        out.print(text(f"... and {len(entries) - top} more; --top shows them.", "dim"))
    if tied := sum(entry.tied for entry in entries[1:]):
        out.print(text(f"The lead over {tied} of the others is too small to tell from chance."))
    out.print(text(f"Use: {_flags(best, given)}", "bold"), "", sep="\n")


def _row(entry: Entry, best: Entry) -> list[str]:
    verdict = "too close to tell" if entry.tied else "worse"
    errors = [f"{math.sqrt(each):#.3g}" for each in (entry.risk, entry.mse) if each is not None]
    return [entry.basis, entry.rule, "best" if entry is best else verdict, *errors]


def _flags(best: Entry, given: Settings) -> str:
    """The options with which `denoise` repeats the best entry."""
    flags = f"--basis {best.basis} --rule {best.rule}"
    for name in ("boundary", "sigma", "noise"):
        if (value := getattr(given, name)) != getattr(Settings, name):
            flags += f" --{name} {value}"
    return f"{flags} (the default)" if flags == "--basis auto --rule auto" else flags
