"""Decide where everything goes, and refuse before any work if something would be lost."""

from __future__ import annotations

import glob
import json
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.delivery import check_figure
from blockshrink.cli.files import STDIN, STDOUT, STREAM, is_stream, real, shown
from blockshrink.errors import SettingsError
from blockshrink.formats import extension_of, format_named

EACH = "{}"
"""In the name of a plot, it stands for the name of each input."""
UNWRITABLE = (".xls", ".xlsb", ".ods", ".parquet", ".json", ".m4a", ".zip", ".bz2", ".xz", ".png")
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
    every_task = [
        _task(source, kept, where) for source, kept in _lossless_names(found.files).items()
    ]
    for task in every_task:
        _refuse_unwritable(task)
    refuse_clashes([*found.files, *also_read], _outputs(every_task, where))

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


def _refuse_unwritable(task: Task) -> None:
    """An input without a known extension, such as a pipe, may yet prove to be of the same kind."""
    source = format_named(task.source)
    for path in task.data_outputs:
        suffix, target = extension_of(path), format_named(path)
        if target and target.written == "never":
            raise SettingsError(f"{suffix} is not written, since it adds noise. Use .flac or .wav")
        if target and target.written == "own" and source not in (None, target):
            own = extension_of(task.source)
            raise SettingsError(f"{suffix} is not written from {own}. Use .csv, .npy or .wav")


def _lossless_names(files: dict[Path, Path]) -> dict[Path, Path]:
    """The paths that the files keep in a batch, in which lossy sound becomes FLAC."""
    uses = Counter(kept.with_suffix("") for kept in files.values())
    renamed = dict(files)
    for source, kept in files.items():
        if (kind := format_named(kept)) and kind.written == "never":
            stem = kept.stem if uses[kept.with_suffix("")] == 1 else kept.name
            renamed[source] = kept.with_name(f"{stem}.flac")
    return renamed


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
    refuse_unless_report(where.report)
    for plot in (where.overview, *(task.plot for task in tasks)):
        refuse_unless_picture(plot)
    if where.force:
        return
    if not where.out_dir:
        _refuse_unless_empty(where.residual, "--residual")
        _refuse_unless_empty(where.errors, "--errors")
        return
    remedy = "Give --skip-existing to resume, or --force to replace"
    if where.skip_existing:
        remedy = "Its input is not done, so it is not taken for this run's. Move or delete it"
    for task in tasks:
        for path in filter(os.path.lexists, task.data_outputs):
            raise SettingsError(f"{path} exists already. {remedy}")


# --------------------------------------------------------------------------------------------------
# Turn the files, folders and globs on the command line into a list of files.


WILDCARD = re.compile(r"[*?\[]")


class InputFiles(NamedTuple):
    """Each input with the path that it keeps under `--out-dir`, and the files passed over."""

    files: dict[Path, Path]
    passed_over: list[Path]


def find_inputs(arguments: list[str], outputs: list[Path]) -> InputFiles:
    """Searches skip the `outputs` that lie below where they start, so a rerun finds the same."""
    found = InputFiles({}, [])
    for argument in map(_as_a_shell_would, arguments):
        root = Path(argument)
        if os.path.isdir(argument):  # noqa: PTH112 - Path.is_dir raises on overlong names
            files = _searched(root, _walk(root), outputs)
            found.passed_over.extend(file for file in files if not _has_known_extension(file))
            files = [file for file in files if _has_known_extension(file)]
            fault = f"{argument} holds no tables, arrays or sound. Use a glob such as 'folder/*'"
        elif WILDCARD.search(argument) and not os.path.lexists(argument):
            parts = root.parts
            root = Path(*takewhile(lambda part: not WILDCARD.search(part), parts))
            files = _searched(root, _matches(root, parts[len(root.parts) :]), outputs)
            fault = f"no file matches {argument}. Check the pattern and the current folder"
        else:
            found.files.setdefault(root, Path(root.name))
            continue
        if not files:
            raise SettingsError(fault)
        for file in files:
            below_root = (part for part in file.relative_to(root).parts if part != "..")
            found.files.setdefault(file, Path(*below_root))
    return found


def _as_a_shell_would(argument: str) -> str:
    """Windows' shells leave `~` to the program, and cmd.exe leaves single quotes too."""
    if sys.platform != "win32" or os.path.lexists(argument):
        return argument
    return os.path.expanduser(re.sub(r"^'(.*)'$", r"\1", argument))  # noqa: PTH111


def _has_known_extension(file: Path) -> bool:
    return format_named(file) is not None


def _searched(root: Path, paths: Iterator[Path], outputs: list[Path]) -> list[Path]:
    """The files among the paths that a search from `root` came upon, in order.

    A broken link counts as a file, so that it is named as a failure. A named pipe does not, since
    reading it could wait for ever.
    """
    files = sorted(path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
    ours = [output for output in map(real, outputs) if real(root) in output.parents]
    if not ours:
        return files
    return [file for file in files if not any(map(real(file).is_relative_to, ours))]


def _walk(folder: Path) -> Iterator[Path]:
    """Everything below a folder that is not hidden, as Excel's `~$` lock files are on Windows."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _matches(
    folder: Path, pattern: tuple[str, ...], above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """What the parts of a glob match in a folder.

    `glob` itself follows `**` round and round a link to a parent folder. Here it stops at the
    folders `above`, through which it has come.
    """
    if not pattern:
        yield folder
    elif pattern[0] != "**":
        for name in glob.glob(pattern[0], root_dir=folder):  # noqa: PTH207
            yield from _matches(folder / name, pattern[1:], above)
    elif real(folder) not in above:
        yield from _matches(folder, pattern[1:] or ("*",), above)
        for name in glob.glob(f"*{os.sep}", root_dir=folder):  # noqa: PTH207
            yield from _matches(folder / name, pattern, (*above, real(folder)))


# --------------------------------------------------------------------------------------------------
# Refusals, made before any work, of outputs that would destroy something.


REPORT_KEYS = (
    {"input", "name", "column"},
    {"input", "error"},
    {"signal", "rule", "mse"},
    {"class", "theorem"},
)
"""Every line of a report, whichever command wrote it, has all the keys of one of these sets."""
PICTURE = re.compile(rb"\x89PNG|%PDF|\s*<.*?svg", re.DOTALL)
LOOKED_AT = 2**20
"""The bytes at the start of a file from which its kind is told."""


class Output(NamedTuple):
    """A file to be written, and the one input that it is allowed to replace, if any."""

    path: Path
    may_replace: Path | None = None


def refuse_clashes(inputs: Iterable[Path], outputs: Iterable[Output]) -> None:
    """Refuse outputs that fall on each other or on an input, through any kind of link."""
    read = {_identity(path, STDIN): path for path in inputs}
    written = set()
    for path, may_replace in outputs:
        identity = _identity(path, STDOUT)
        if identity is None:
            continue
        if path != STREAM and path.is_dir():
            raise SettingsError(f"{path} is a folder. Name a file, or use --out-dir")
        if identity in written:
            raise SettingsError(
                f"two outputs would go to {shown(path, 'stdout')}. "
                "Give each its own name, or denoise their common folder"
            )
        if identity in read and not (may_replace and identity == _identity(may_replace, STDIN)):
            raise SettingsError(
                f"writing {shown(path, 'stdout')} would replace the input {shown(read[identity])}. "
                "Write elsewhere; --force lets a denoised file replace its own input"
            )
        written.add(identity)


def refuse_unless_report(path: Path | None) -> None:
    """`--report *.csv` makes the first table the report's name. It must not be replaced."""
    if path and (start := _start_of(path).strip()):
        try:
            line = json.loads(start.splitlines()[0])
        except (ValueError, RecursionError):
            line = None
        if not (isinstance(line, dict) and any(keys <= line.keys() for keys in REPORT_KEYS)):
            raise _other_kind(path, "--report", "report")


def refuse_unless_picture(path: Path | None) -> None:
    if path and (start := _start_of(path)) and not PICTURE.match(start):
        raise _other_kind(path, "--plot", "picture")


def _refuse_unless_empty(path: Path | None, option: str) -> None:
    """Nothing in a file tells an earlier residual, or earlier errors, from a recording."""
    if path and _start_of(path):
        raise SettingsError(
            f"{option} would replace {path}. Give another name, or --force to replace it"
        )


def _start_of(path: Path) -> bytes:
    """The first bytes of what writing to `path` would replace."""
    if is_stream(path) or not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(LOOKED_AT)


def _other_kind(path: Path, option: str, kind: str) -> SettingsError:
    return SettingsError(
        f"{option} would replace {path}, which looks like no {kind}. "
        "Give another name, or delete that file first"
    )


def _identity(path: Path, descriptor: int) -> object:
    """The same for two names of one file; None for a device, which anything may share."""
    try:
        found = os.fstat(descriptor) if path == STREAM else path.stat()
    except OSError:
        return real(path)
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
        return descriptor if path == STREAM else None
    if not found.st_ino:  # some network and cloud drives on Windows do not number their files
        return descriptor if path == STREAM else real(path)
    return found.st_dev, found.st_ino
