"""`blockshrink simulate`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from blockshrink.blending.choice import RULES
from blockshrink.cli.commands import options
from blockshrink.cli.commands.completion import signal_names, some_of
from blockshrink.cli.commands.options import option
from blockshrink.cli.display.figures import check_figure, figure
from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.running.files import STDOUT, descriptor_of
from blockshrink.cli.running.guards import (
    Output,
    refuse_clashes,
    refuse_unless_picture,
    refuse_unless_report,
)
from blockshrink.cli.running.report import reporting
from blockshrink.cli.running.workers import process_map
from blockshrink.errors import SettingsError
from blockshrink.estimator.settings import Settings
from blockshrink.threads import cores

if TYPE_CHECKING:
    from blockshrink.study.simulation import Score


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
    _show(rows, conditions, on_stderr=descriptor_of(report) == STDOUT)
    if plot:
        _draw(plot, rows)


def _show(rows: list[list["Score"]], conditions: str, on_stderr: bool) -> None:
    """A table for each signal. Each of the `rows` has every rule's score at one signal and size."""
    from blockshrink.cli.display.terminal import console, table, text

    out = console(stderr=on_stderr)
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
