"""Turn the files, folders and globs on the command line into a list of files."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.running.files import real
from blockshrink.errors import SettingsError
from blockshrink.formats import EXTENSIONS

WILDCARD = re.compile(r"[*?\[]")


class Found(NamedTuple):
    """Each input with the path that it keeps under `--out-dir`, and the files passed over."""

    files: dict[Path, Path]
    passed_over: list[Path]


def find_inputs(arguments: list[str], outputs: list[Path]) -> Found:
    """Searches skip the `outputs` that lie below where they start, so a rerun finds the same."""
    found = Found({}, [])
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
    return file.suffix.lower() in EXTENSIONS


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
    """Everything below a folder that is not hidden."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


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
