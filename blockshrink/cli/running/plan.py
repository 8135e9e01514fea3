"""Decide where everything goes, and refuse before any work if something would be lost."""

from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.display.figures import check_figure
from blockshrink.cli.running.files import STREAM, refuse_clashes
from blockshrink.cli.running.inputs import find_inputs
from blockshrink.errors import SettingsError

EACH = "{}"
UNWRITABLE = (
    ".xlsx",
    ".xls",
    ".ods",
    ".npz",
    ".mat",
    ".h5",
    ".parquet",
    ".json",
    ".mp3",
    ".ogg",
    ".gz",
    ".zip",
    ".png",
)


class Destinations(NamedTuple):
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


class Plan(NamedTuple):
    tasks: list[Task]
    done_before: list[Task]
    passed_over: list[Path]


def plan_tasks(arguments: list[str], where: Destinations, also_read: list[Path]) -> Plan:
    _check(where)
    folders = [path for path in (where.out_dir, where.residual, where.errors, where.report) if path]
    found = find_inputs(arguments, folders if where.out_dir else [])
    if len(found.files) > 1 and not where.out_dir:
        raise SettingsError(
            f"there are {len(found.files):,} inputs. Give --out-dir, or put -o before an output"
        )
    if where.out_dir and STREAM in found.files:
        raise SettingsError("stdin has no name to keep in --out-dir. Give -o FILE")
    tasks = [_task(source, kept, where) for source, kept in found.files.items()]

    outputs = [
        (task.target, task.source if where.force and task.target != STREAM else None)
        for task in tasks
    ]
    extras = [path for task in tasks for path in (task.residual, task.errors, task.plot) if path]
    shared = [path for path in (where.report, where.overview) if path]
    refuse_clashes([*found.files, *also_read], outputs + [(path, None) for path in extras + shared])

    if where.skip_existing:
        done = [task for task in tasks if task.target != STREAM and task.target.exists()]
        return Plan(
            sorted({*tasks} - {*done}, key=lambda task: task.source), done, found.passed_over
        )
    if where.out_dir and not where.force:
        kept = (
            path for task in tasks for path in (task.target, task.residual, task.errors) if path
        )
        if taken := next((path for path in kept if path.exists() or path.is_symlink()), None):
            raise SettingsError(
                f"{taken} exists already. Give --skip-existing to resume, or --force to replace"
            )
    return Plan(tasks, [], found.passed_over)


def _check(where: Destinations) -> None:
    if where.output and where.out_dir:
        raise SettingsError("-o names one file, and --out-dir a folder for many. Drop one")
    if where.force and where.skip_existing:
        raise SettingsError("--force and --skip-existing contradict each other. Drop one")
    if where.out_dir and where.out_dir.exists() and not where.out_dir.is_dir():
        raise SettingsError(f"{where.out_dir} is a file. Give --out-dir a folder, or use -o")
    for path in (where.output, where.residual, where.errors):
        if path and path.suffix.lower() in UNWRITABLE:
            raise SettingsError(f"{path.suffix} is not written here. Use .csv, .npy or .wav")
    if where.plot:
        check_figure(where.plot)


def _task(source: Path, kept: Path, where: Destinations) -> Task:
    plot = None
    if where.plot and not where.overview:
        plot = Path(str(where.plot).replace(EACH, str(kept.with_name(kept.stem))))
    if not where.out_dir:
        return Task(
            source,
            where.output or STREAM,
            where.residual,
            plot,
            in_batch=False,
            errors=where.errors,
        )
    residual = where.residual and where.residual / kept
    errors = where.errors and where.errors / kept
    return Task(source, where.out_dir / kept, residual, plot, in_batch=True, errors=errors)
