"""Turn the files, folders and globs on the command line into a list of files."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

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
    for argument in arguments:
        path = Path(argument)
        if os.path.isdir(argument):  # noqa: PTH112 - Path.is_dir raises on overlong names
            root, files = path, sorted(_walk(path))
        elif WILDCARD.search(argument) and not os.path.lexists(argument):
            root = Path(*takewhile(lambda part: not WILDCARD.search(part), path.parts))
            matches = map(Path, glob.glob(argument, recursive=True))  # noqa: PTH207
            files = sorted(match for match in matches if not match.is_dir())
        else:
            found.files.setdefault(path, Path(path.name))
            continue

        ours = [each.resolve() for each in outputs if root.resolve() in each.resolve().parents]
        files = [file for file in files if not any(map(file.resolve().is_relative_to, ours))]
        if root == path:
            found.passed_over.extend(f for f in files if f.suffix.lower() not in EXTENSIONS)
            files = [file for file in files if file.suffix.lower() in EXTENSIONS]
        if not files:
            raise SettingsError(
                f"{argument} holds no tables, arrays or sound. Use a glob such as 'folder/*'"
                if root == path
                else f"no file matches {argument}. Check the pattern and the current folder"
            )
        for file in files:
            parts = file.relative_to(root).parts
            found.files.setdefault(file, Path(*(part for part in parts if part != "..")))
    return found


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
