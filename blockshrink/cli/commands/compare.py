"""`blockshrink compare`."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from blockshrink.arrays import Floats
from blockshrink.cli.commands import options
from blockshrink.cli.commands.options import option
from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.running.files import STDOUT, blaming, descriptor_of, opened
from blockshrink.cli.running.guards import Output, refuse_clashes, refuse_unless_report
from blockshrink.cli.running.privacy import audience_of
from blockshrink.cli.running.report import reporting
from blockshrink.errors import DataError
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Document, Reading, Signal
from blockshrink.study.comparison import JUDGED, Entry, contestants, judged_part, rank_signal


def compare(
    file: Annotated[Path, typer.Argument(help="The noisy file, or - for stdin.")],
    truth: Annotated[
        Path | None, option(None, "The clean signal, to add the real error.", metavar="FILE")
    ] = None,
    basis: Annotated[
        list[str] | None, option("Method", "Try only these; repeatable.", metavar="NAME")
    ] = None,
    rule: Annotated[
        list[str] | None, option("Method", "Try only these; repeatable.", metavar="NAME")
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
            about = {"input": str(file), "name": signal.name, "column": signal.column}
            lines += [about | {"rank": at} | vars(entry) for at, entry in enumerate(entries, 1)]
            _show(signal, entries, top, given, aside=descriptor_of(report) == STDOUT)


def _truths(path: Path, reading: Reading, noisy: Document) -> list[Floats | None]:
    with blaming(path), opened(path, options.for_companion(reading)) as clean:
        by_name = {column.name: column for column in clean.columns}
        named = [by_name[signal.name] for signal in noisy.signals if signal.name in by_name]
        matched = named if len(named) == len(noisy.signals) else clean.signals
        if [len(each.samples) for each in matched] != [len(each.samples) for each in noisy.signals]:
            raise DataError(
                "its signals differ in number or length from the input's. Check --truth"
            )
        return [signal.samples[judged_part(signal)] for signal in matched]


def _show(signal: Signal, entries: list[Entry], top: int, given: Settings, aside: bool) -> None:
    from blockshrink.cli.display.terminal import console, table, text

    out = console(stderr=aside)
    part = f", judged on its middle {JUDGED:,} samples" * (len(signal.samples) > JUDGED)
    out.print(text(signal.name + part, "bold"))
    if not entries:
        out.print(text("No noise was found, so there is nothing to compare."), "", sep="\n")
        return
    best = entries[0]
    headings = ["Basis", "Rule", "Verdict", "Estimated error"] + ["Real error"] * (
        best.mse is not None
    )
    rows = [
        (
            entry.basis,
            entry.rule,
            "best" if entry is best else "too close to tell" if entry.tied else "worse",
            *(f"{math.sqrt(error):#.3g}" for error in (entry.risk, entry.mse) if error is not None),
        )
        for entry in entries[:top]
    ]
    out.print(table(headings, rows, words=3))
    if entries[top:]:
        out.print(text(f"... and {len(entries) - top} more; --top shows them.", "dim"))
    if tied := sum(entry.tied for entry in entries[1:]):
        out.print(text(f"The lead over {tied} of the others is too small to tell from chance."))
    flags = f"--basis {best.basis} --rule {best.rule}"
    for name in ("boundary", "sigma", "noise"):
        if (value := getattr(given, name)) != getattr(Settings, name):
            flags += f" --{name} {value}"
    default = " (the default)" * (flags == "--basis auto --rule auto")
    out.print(text(f"Use: {flags}{default}", "bold"), "", sep="\n")
