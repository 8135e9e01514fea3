"""`blockshrink denoise`."""

import codecs
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from blockshrink.cli import options
from blockshrink.cli.files import STDIN, STREAM
from blockshrink.cli.options import option
from blockshrink.cli.outcome import Request
from blockshrink.cli.plan import Destinations, plan_tasks
from blockshrink.cli.running import run_tasks
from blockshrink.cli.serial import is_port
from blockshrink.errors import SettingsError, require
from blockshrink.estimator.settings import Settings
from blockshrink.formats import EXTENSIONS
from blockshrink.formats.document import Reading

DELAY = 128
"""The default of `--delay`, in rows."""


def denoise(
    context: typer.Context,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="Files, folders or quoted globs. None, or -, reads stdin."),
    ] = None,
    output: Annotated[
        Path | None,
        option(
            "Output",
            "Default: stdout. Its extension sets the format.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ] = None,
    out_dir: Annotated[Path | None, option("Output", "Where a batch goes.", metavar="DIR")] = None,
    append: Annotated[
        bool, option("Output", "Add new columns beside the old.", "--append")
    ] = False,
    residual: Annotated[
        Path | None,
        option("Output", "Write what was removed; a folder in a batch.", metavar="FILE"),
    ] = None,
    errors: Annotated[
        Path | None,
        option(
            "Output", "Write each sample's standard error; a folder in a batch.", metavar="FILE"
        ),
    ] = None,
    derivative: options.Derivative = 0,
    report: options.Report = None,
    plot: Annotated[
        Path | None,
        option(
            "Output", "Draw a PNG, SVG or PDF; {} stands for each input's name.", metavar="FILE"
        ),
    ] = None,
    force: Annotated[
        bool, option("Output", "Allow replacing the input, or other files.", "--force")
    ] = False,
    skip_existing: Annotated[
        bool, option("Output", "Resume: skip inputs whose output exists.", "--skip-existing")
    ] = False,
    strength: options.Strength = 1.0,
    reduce: options.Reduce = None,
    resolution: options.Resolution = None,
    basis: options.Basis = "auto",
    rule: options.Rule = "auto",
    base: options.Base = None,
    block_length: options.BlockLength = None,
    boundary: options.Boundary = "reflect",
    joint: options.Joint = False,
    across_files: Annotated[
        bool, option("Method", "Treat a batch as one experiment.", "--across-files")
    ] = False,
    remove: options.Remove = None,
    hum_frequency: options.HumFrequency = None,
    sigma: options.Sigma = None,
    noise: options.NoiseModel = "auto",
    noise_from: options.NoiseFrom = None,
    noise_range: options.NoiseRange = None,
    column: options.Columns = None,
    by: options.GroupBy = None,
    times: options.Times = None,
    uncertainty: options.Uncertainty = None,
    axis: options.TimeAxis = None,
    rate: options.Rate = None,
    missing: options.Missing = None,
    kind: options.Format = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    skip_rows: options.SkipRows = 0,
    encoding: options.Encoding = None,
    live: Annotated[
        bool, option("Run", "Write a table's rows while they still arrive.", "--live")
    ] = False,
    delay: Annotated[
        int | None,
        option("Run", f"Rows that --live may lag by; default {DELAY}.", metavar="N", min=0),
    ] = None,
    jobs: options.Jobs = None,
    quiet: Annotated[bool, option("Run", "Print errors only.", "--quiet", "-q")] = False,
    verbose: Annotated[
        bool, option("Run", "Also describe the method, and list the blocks.", "--verbose", "-v")
    ] = False,
) -> None:
    """Remove the noise from files or a pipe, and say what was removed.

    \b
    blockshrink denoise in.csv -o out.csv
    blockshrink denoise take.wav -o clean.wav --plot clean.png
    blockshrink denoise 'runs/**/*.npy' --out-dir clean
    sensor | blockshrink denoise --live | plotter
    """
    if not inputs and os.isatty(STDIN) and not (live and is_port(STDIN)):
        context.fail("Name a file to denoise, or pipe one in.")
    if quiet and verbose:
        raise SettingsError("-q and -v contradict each other. Drop one")
    if residual and derivative:
        raise SettingsError("a derivative has no residual. Drop --residual or --derivative")
    if across_files and not out_dir:
        raise SettingsError("--across-files joins the files of a batch. Give --out-dir too")
    settings, reading = options.settings(context.params), options.reading(context.params)
    where = Destinations(
        output=output,
        out_dir=out_dir,
        residual=residual,
        errors=errors,
        report=report,
        plot=plot,
        force=force,
        skip_existing=skip_existing,
    )
    if delay is not None and not live:
        raise SettingsError("--delay says how far --live may lag. Give --live too")
    delay = DELAY if delay is None else delay
    if live:
        has_own_range = noise_range is not None and noise_from is None
        _check_live(inputs or [], where, reading, settings, delay=delay, has_range=has_own_range)
    plan = plan_tasks(inputs or [str(STREAM)], where, [noise_from] if noise_from else [])
    draws_in_terminal = not quiet and not out_dir and sys.stderr.isatty()
    request = Request(
        settings=settings,
        reading=reading,
        noise=options.noise_source(context.params, reading),
        append=append,
        plotted=False,
        traced=draws_in_terminal,
        verbose=verbose,
        across_files=across_files,
    )
    others: dict[str, object] = {
        "append": append or None,
        "across-files": across_files or None,
        "delay": delay if live else None,
        "noise-range": noise_range,
        "noise-from": noise_from.name if noise_from else None,
    }
    recorded = options.recorded(settings, reading, others)
    if live:
        from blockshrink.cli.live import run_live

        raise typer.Exit(run_live(plan, request, where, recorded, delay=delay, quiet=quiet))
    if not run_tasks(plan, request, where, recorded, jobs, quiet):
        raise typer.Exit(1)


# --------------------------------------------------------------------------------------------------
# What `--live` cannot be combined with, and why.


LEAST_FOR_DERIVATIVES = 32
"""With this delay, enough rows follow a header to tell which of its columns to rename."""


def _check_live(
    inputs: list[str],
    where: Destinations,
    reading: Reading,
    settings: Settings,
    *,
    delay: int,
    has_range: bool,
) -> None:
    """Raise `SettingsError` for what needs a whole file, or another kind than a table of rows.

    `has_range` says whether `--noise-range` refers to the input itself.
    """
    for_files = {
        "--out-dir": where.out_dir,
        "--skip-existing": where.skip_existing,
        "--force": where.force,
        "--plot": where.plot,
        "--residual": where.residual,
        "--errors": where.errors,
        "--noise-range without --noise-from": has_range,
        "--axis": reading.axis,
    }
    for name, value in for_files.items():
        require(not value, f"{name} is for whole files, and not for --live. Drop one")
    require(
        len(inputs) <= 1 and not any(Path(name).is_dir() for name in inputs),
        "--live reads one input. Pipe it in, or name one file, pipe or device",
    )
    require(reading.format in (None, "csv"), "--live reads text tables only. Drop it, or --format")
    extension = where.output.suffix.lower() if where.output else ""
    require(
        EXTENSIONS.get(extension, "csv") == "csv" and extension != ".gz",
        f"--live writes the table as it came, and not as {extension}. Give -o a name like out.csv",
    )
    require(
        not codecs.lookup(reading.encoding or "ascii").name.startswith(("utf-16", "utf-32")),
        f"--live does not read {reading.encoding}. Send UTF-8",
    )
    require(
        not settings.derivative or delay >= LEAST_FOR_DERIVATIVES,
        f"a derivative needs the rows that follow. Give --delay {LEAST_FOR_DERIVATIVES} or more",
    )
