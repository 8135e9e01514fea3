"""Refusals, made before any work, of outputs that would destroy something."""

import json
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.running.files import STDIN, STDOUT, STREAM, is_stream, real, shown
from blockshrink.errors import SettingsError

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


def refuse_unless_empty(path: Path | None, option: str) -> None:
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
