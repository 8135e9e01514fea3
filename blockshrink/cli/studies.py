"""The commands that study the methods: `compare`, `simulate` and `minimax`."""

import math
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from blockshrink.arrays import Floats
from blockshrink.blending.methods import BASES, RULES
from blockshrink.cli import options
from blockshrink.cli.delivery import audience_of, check_figure, figure
from blockshrink.cli.files import STDOUT, blaming, descriptor_of, opened
from blockshrink.cli.options import option, signal_names, some_of
from blockshrink.cli.plan import Output, refuse_clashes, refuse_unless_picture, refuse_unless_report
from blockshrink.cli.report import reporting
from blockshrink.cli.terminal import progress_bar
from blockshrink.cli.workers import process_map
from blockshrink.errors import DataError, SettingsError
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Document, Reading
from blockshrink.resources import cores
from blockshrink.signals import Signal, channel_of
from blockshrink.study.comparison import JUDGED, Entry, contestants, judged_part, rank_signal

if TYPE_CHECKING:
    from blockshrink.study.simulation import Score
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from blockshrink.cli.terminal import printable

# --------------------------------------------------------------------------------------------------
# `blockshrink compare`.


def compare(
    context: typer.Context,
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
    times: options.Times = None,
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
    reading = options.reading(context.params)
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
            _show_ranking(signal, entries, top, given, on_stderr=descriptor_of(report) == STDOUT)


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
        return [channel_of(each, rate=None).part(judged_part(each)).values[:] for each in matched]


def _label(signal: Signal) -> str:
    return ", ".join([signal.name, *(f"{key} {value}" for key, value in signal.group)])


def _show_ranking(
    signal: Signal, entries: list[Entry], top: int, given: Settings, on_stderr: bool
) -> None:
    """Print the best `top` of a signal's ranked entries, and the flags that choose the winner."""

    out, title = _console(stderr=on_stderr), _label(signal)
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


# --------------------------------------------------------------------------------------------------
# `blockshrink simulate`.


def simulate(
    signal: Annotated[
        list[str] | None,
        option(
            None,
            "Default: the paper's four.",
            "--signal",
            "--signals",
            metavar="NAMES",
            complete=signal_names,
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        option(
            None, "Powers of two; default: 512 to 8192.", "-n", "--size", "--sizes", metavar="N,N"
        ),
    ] = None,
    snr: Annotated[
        float, option(None, "The signal's deviation over the noise's.", metavar="R")
    ] = 3,
    rule: Annotated[
        list[str] | None,
        option(
            None,
            "Default: the paper's four, and auto.",
            "--rule",
            "--rules",
            metavar="NAMES",
            complete=some_of(RULES),
        ),
    ] = None,
    replications: Annotated[
        int, option(None, "Noisy copies.", metavar="N", min=2, max=10**6)
    ] = 100,
    seed: options.Seed = 0,
    plot: Annotated[Path | None, option("Output", "Draw Figure 1.", metavar="FILE")] = None,
    report: options.Report = None,
    jobs: options.Jobs = None,
) -> None:
    """Run Table 1 of Cai, Low and Zhao again, beside the published values.

    \b
    blockshrink simulate --plot figure1.png
    blockshrink simulate --signal doppler,bumps -n 1024 --snr 7 --rule geometric,auto
    """
    from blockshrink.study import signals, simulation

    names = options.listed(signal) or signals.DONOHO_JOHNSTONE
    sizes = options.sizes(size, least=256, most=2**20) or simulation.SIZES
    rules = tuple(dict.fromkeys(options.listed(rule))) or (*simulation.PAPER_RULES, "auto")
    if any(n.bit_count() != 1 for n in sizes):
        raise SettingsError(
            "the paper's transforms need sizes that are powers of two, such as 1024"
        )
    for each in rules:
        Settings(rule=each)  # refuses an unknown rule
    if plot:
        check_figure(plot)
    refuse_clashes([], [Output(path) for path in (plot, report) if path])
    refuse_unless_picture(plot)
    refuse_unless_report(report)

    experiments = [
        simulation.Experiment(name, n, snr, rules, replications, seed)
        for name in dict.fromkeys(names)
        for n in dict.fromkeys(sizes)
    ]
    rows = []
    with (
        reporting(report) as lines,
        progress_bar("Simulating") as progress,
        process_map(simulation.run_experiment, experiments, jobs or cores()) as results,
    ):
        for scores in results:
            rows.append(scores)
            lines += map(vars, scores)
            progress(scores[0].n / sum(experiment.n for experiment in experiments))
    conditions = f"SNR {snr:g}, {replications} replications"
    _show_scores(rows, conditions, on_stderr=descriptor_of(report) == STDOUT)
    if plot:
        _draw(plot, rows)


def _show_scores(rows: list[list["Score"]], conditions: str, on_stderr: bool) -> None:
    """A table for each signal. Each of the `rows` has every rule's score at one signal and size."""

    out = _console(stderr=on_stderr)
    out.print(text(f"Mean squared error ± standard error; {conditions}"))
    for name, its_rows in groupby(rows, lambda scores: scores[0].signal):
        cells = []
        for scores in its_rows:
            measured = [f"{score.mse:.3f}±{score.standard_error:.3f}" for score in scores]
            cells.append([scores[0].n, *measured])
            if any(score.published for score in scores):
                cells.append(["  paper", *map(_published, scores)])
        out.print("", table([name, *(score.rule for score in rows[0])], cells))


def _published(score: "Score") -> str:
    """The paper's value, padded to stand under the measured one."""
    return f"{score.published:.2f}{' ' * len('0±0.000')}" if score.published else ""


def _draw(path: Path, rows: list[list["Score"]]) -> None:
    """A panel for each rule: its error over the first rule's, with a bar for each row."""
    rules = [score.rule for score in rows[0]]
    compared = range(1, len(rules)) or [0]
    names = list(dict.fromkeys(scores[0].signal for scores in rows))
    sizes = list(dict.fromkeys(scores[0].n for scores in rows))
    places = [at + at // len(sizes) for at in range(len(rows))]  # with a gap after each signal
    with figure(path, width=9, height=0.6 + 2 * len(compared)) as drawing:
        panels = drawing.subplots(len(compared), sharex=True, squeeze=False)[:, 0]
        for axes, column in zip(panels, compared, strict=True):
            pairs = [(scores[column], scores[0]) for scores in rows]
            ours = [score.mse / first.mse for score, first in pairs]
            theirs = [
                (score.published or np.nan) / (first.published or np.nan) for score, first in pairs
            ]
            axes.bar(places, ours, color="#7fa9d6", label="this run")
            axes.plot(places, theirs, "k_", markersize=12, label="paper")
            axes.axhline(1, color="gray", linewidth=0.8)
            axes.set_ylabel(f"{rules[column]} / {rules[0]}")
        panels[0].legend(frameon=False, ncols=2)
        panels[-1].set_xticks(np.reshape(places, (len(names), -1)).mean(axis=1), names)
        listed = ", ".join(map(str, sizes))
        drawing.suptitle(f"Ratios of mean squared error, at n = {listed} from left to right")


# --------------------------------------------------------------------------------------------------
# `blockshrink minimax`.


SIZES = (10**4, 10**6, 10**9, 10**12, 10**15)
EXPLANATION = (
    "The estimator's risk at the least favourable signal, over the linear minimax risk. Each "
    "theorem bounds this ratio by its limit as n grows; Theorem 3 says only that there is one. "
    "No estimator beats the linear minimax risk by more than a factor of 1.25 on these classes."
)


def minimax(
    family: Annotated[
        list[str] | None,
        option(None, "sobolev, besov, analytic, quartic or euclidean.", "--class", metavar="NAMES"),
    ] = None,
    size: Annotated[
        list[str] | None,
        option(None, "Default: 1e4 to 1e15.", "-n", "--size", "--sizes", metavar="N,N"),
    ] = None,
    alpha: Annotated[float, option(None, "Smoothness.", metavar="A", min=0.3, max=10)] = 1,
    bound: Annotated[
        float, option(None, "The class's B; c^2 for the ball.", metavar="B", min=1e-3, max=1e6)
    ] = 1,
    base: Annotated[float, option(None, "The constant base.", metavar="B", min=1.05, max=8)] = 2,
    q: Annotated[float, option(None, "Of the Besov ball.", "--q", metavar="Q", min=2, max=8)] = 2,
    report: options.Report = None,
) -> None:
    """Put the paper's theorems in numbers: risk over minimax risk, as n grows.

    \b
    blockshrink minimax
    blockshrink minimax --class sobolev --alpha 2 -n 1e3,1e6,1e9
    """
    from blockshrink.study.minimax import Parameters, theorems

    sizes = options.sizes(size, least=1000, most=10**15) or SIZES
    every = theorems(Parameters(alpha=alpha, bound=bound, base=base, q=q))
    known = list(dict.fromkeys(theorem.family for theorem in every))
    wanted = options.listed(family) or known
    if unknown := set(wanted) - set(known):
        raise SettingsError(f"there is no class {unknown.pop()!r}. Use {', '.join(known)}")
    chosen = [theorem for theorem in every if theorem.family in wanted]
    refuse_unless_report(report)

    rows = []
    with reporting(report) as lines, progress_bar("Integrating") as progress:
        for theorem in chosen:
            about = {
                "class": theorem.family,
                "theorem": theorem.source,
                "blocks": theorem.estimator,
            }
            ratios = []
            for n in sizes:
                risk, best = theorem.risks(n)
                figures = {"n": n, "risk": risk, "minimax": best, "ratio": risk / best}
                lines.append(about | figures | {"limit": theorem.limit})
                ratios.append(f"{risk / best:.2f}")
                progress(1 / (len(chosen) * len(sizes)))
            limit = f"{theorem.limit:.2f}" if theorem.limit else "?"
            rows.append([*about.values(), *ratios, limit])

    out = _console(stderr=descriptor_of(report) == STDOUT)
    headings = [f"{n:.3g}".replace("+0", "").replace("+", "") for n in sizes]  # such as 1e6
    out.print(table(["Class", "Source", "Blocks", *headings, "Limit"], rows, words=3))
    out.print("", text(EXPLANATION), sep="\n")


# --------------------------------------------------------------------------------------------------
# Rich output in which the user's text is never taken for markup.


def _console(*, stderr: bool = True) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def text(content: object, style: str = "") -> Text:
    return Text(printable(content), style)


def table(headings: Iterable[str], rows: Iterable[Iterable[object]], *, words: int = 1) -> Table:
    """The first `words` columns hold words, and the rest numbers."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for at, heading in enumerate(headings):
        if at < words:
            grid.add_column(text(heading), overflow="fold")
        else:
            grid.add_column(text(heading), justify="right", no_wrap=True)
    for row in rows:
        grid.add_row(*map(text, row))
    return grid
