"""Decide where everything goes, and refuse before any work if something would be lost."""

import os
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.display.figures import check_figure
from blockshrink.cli.running import guards
from blockshrink.cli.running.files import STREAM, is_stream, real
from blockshrink.cli.running.guards import Output
from blockshrink.cli.running.inputs import find_inputs
from blockshrink.errors import SettingsError

EACH = "{}"
"""In the name of a plot, it stands for the name of each input."""
UNWRITABLE = (
    *(".xlsx", ".xls", ".ods", ".npz", ".mat", ".h5", ".parquet", ".json"),
    *(".mp3", ".ogg", ".gz", ".zip", ".png"),
)
"""Extensions that promise a format which is not written here."""


class Destinations(NamedTuple):
    """The options that say where outputs go, and what they may replace."""

    output: Path | None
    out_dir: Path | None
    residual: Path | None
    errors: Path | None
    report: Path | None
    plot: Path | None
    force: bool
    skip_existing: bool

    @property
    def overview(self) -> Path | None:
        """The one picture of the whole run, unless each input gets its own."""
        return self.plot if self.plot and EACH not in str(self.plot) else None


class Task(NamedTuple):
    """One input and its outputs. In a batch, folders are made and the format is kept."""

    source: Path
    target: Path
    residual: Path | None
    plot: Path | None
    in_batch: bool
    errors: Path | None = None

    @property
    def is_in_place(self) -> bool:
        return not is_stream(self.target) and real(self.target) == real(self.source)

    @property
    def data_outputs(self) -> list[Path]:
        """The outputs that hold samples, the denoised file first."""
        return [path for path in (self.target, self.residual, self.errors) if path]

    @property
    def outputs(self) -> list[Path]:
        return [*self.data_outputs, self.plot] if self.plot else self.data_outputs


class Plan(NamedTuple):
    """`every_task` is split, in order, into the `tasks` to run and those `done_before`."""

    tasks: list[Task]
    done_before: list[Task]
    passed_over: list[Path]
    every_task: list[Task]


def plan_tasks(arguments: list[str], where: Destinations, also_read: list[Path]) -> Plan:
    """The tasks for the inputs named by `arguments`. No output may replace a file `also_read`."""
    _check_options(where)
    not_inputs = [where.out_dir, where.residual, where.errors, where.report]
    found = find_inputs(arguments, [path for path in not_inputs if path and where.out_dir])
    if len(found.files) > 1 and not where.out_dir:
        raise SettingsError(
            f"there are {len(found.files):,} inputs. Give --out-dir, or put -o before an output"
        )
    if where.out_dir and STREAM in found.files:
        raise SettingsError("stdin has no name to keep in --out-dir. Give -o FILE")
    every_task = [_task(source, kept, where) for source, kept in found.files.items()]
    guards.refuse_clashes([*found.files, *also_read], _outputs(every_task, where))

    tasks: list[Task] = []
    done_before: list[Task] = []
    for task in every_task:
        skipped = where.skip_existing and task.target.is_file() and not is_stream(task.target)
        (done_before if skipped else tasks).append(task)
    _refuse_replacements(tasks, where)
    return Plan(tasks, done_before, found.passed_over, every_task)


def _check_options(where: Destinations) -> None:
    if where.output and where.out_dir:
        raise SettingsError("-o names one file, and --out-dir a folder for many. Drop one")
    if where.force and where.skip_existing:
        raise SettingsError("--force and --skip-existing contradict each other. Drop one")
    if where.out_dir and where.out_dir.exists() and not where.out_dir.is_dir():
        raise SettingsError(f"{where.out_dir} is a file. Give --out-dir a folder, or use -o")
    for path in (where.residual, where.errors):
        if where.out_dir and path and (path == STREAM or (path.exists() and not path.is_dir())):
            raise SettingsError(f"{path} is no folder. In a batch, give --residual or --errors one")
    for path in (where.output, where.residual, where.errors):
        if path and path.suffix.lower() in UNWRITABLE:
            raise SettingsError(f"{path.suffix} is not written here. Use .csv, .npy or .wav")
    if where.plot:
        check_figure(where.plot)


def _task(source: Path, kept: Path, where: Destinations) -> Task:
    """`kept` is the part of the source's path that its outputs keep in a batch."""

    def placed(path: Path | None) -> Path | None:
        return path / kept if path and where.out_dir else path

    plot = None
    if where.plot and not where.overview:
        plot = Path(str(where.plot).replace(EACH, str(kept.with_name(kept.stem))))
    return Task(
        source=source,
        target=placed(where.out_dir) or where.output or STREAM,
        residual=placed(where.residual),
        errors=placed(where.errors),
        plot=plot,
        in_batch=where.out_dir is not None,
    )


def _outputs(tasks: list[Task], where: Destinations) -> list[Output]:
    outputs = []
    for task in tasks:
        target, *others = task.outputs
        in_place = where.force and not is_stream(target)
        outputs.append(Output(target, may_replace=task.source if in_place else None))
        outputs += map(Output, others)
    return outputs + [Output(path) for path in (where.report, where.overview) if path]


def _refuse_replacements(tasks: list[Task], where: Destinations) -> None:
    """Refuse to replace existing files that the user may not have meant."""
    guards.refuse_unless_report(where.report)
    for plot in (where.overview, *(task.plot for task in tasks)):
        guards.refuse_unless_picture(plot)
    if where.force:
        return
    if not where.out_dir:
        guards.refuse_unless_empty(where.residual, "--residual")
        guards.refuse_unless_empty(where.errors, "--errors")
        return
    remedy = "Give --skip-existing to resume, or --force to replace"
    if where.skip_existing:
        remedy = "Its input is not done, so it is not taken for this run's. Move or delete it"
    for task in tasks:
        for path in filter(os.path.lexists, task.data_outputs):
            raise SettingsError(f"{path} exists already. {remedy}")
