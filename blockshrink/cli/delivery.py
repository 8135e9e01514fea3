"""Outputs appear whole or not at all: each is written as a draft, which then takes its place."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from blockshrink.cli import files
from blockshrink.cli.files import STDIN, STREAM
from blockshrink.cli.interruption import afterwards, uninterrupted
from blockshrink.errors import SettingsError, missing_library

if TYPE_CHECKING:
    from matplotlib.figure import Figure


CLOSED_PIPE = 141
"""The exit status that a shell gives for SIGPIPE."""


class Draft(NamedTuple):
    """A file at `path` that is meant for `target`.

    `final` is the target without links, or None if the target is a stream.
    """

    path: Path
    target: Path
    final: Path | None


@contextmanager
def drafted(target: Path, audience: Audience) -> Iterator[Draft]:
    """A draft, which is removed afterwards unless it has been handed to `deliver`."""
    if files.is_stream(target):
        with files.scratch_folder() as scratch:
            yield Draft(scratch / f"output{target.suffix}", target, None)
        return
    # The draft lies beside the target, since only a rename within one file system is atomic.
    final = files.real(target)
    path = final.with_name(f".{files.temporary_name()}{target.suffix[:16]}")
    with afterwards(partial(_remove, path)):
        try:
            create_draft(path, final, audience)
            yield Draft(path, target, final)
        except OSError as error:
            if str(error.filename2 or error.filename or path) in (str(path), str(final)):
                raise OSError(error.errno, error.strerror, str(target)) from error
            raise


def deliver(drafts: list[Draft], record: Callable[[], None] = lambda: None) -> None:
    """Put the drafts in place, in one step with a call of `record`.

    The first draft comes last, so that where it exists, everything else has been done, and an
    input that it replaces is still there after any failure.
    """
    first, others = drafts[:1], drafts[1:]
    _pour_streams(others)
    with uninterrupted():
        record()
        for draft in reversed(drafts):
            if draft.final:
                draft.path.replace(draft.final)
    _pour_streams(first)


class Audience(NamedTuple):
    """Who may read a file besides its owner: everyone, the members of one group, or nobody."""

    everyone: bool
    group: int | None = None


EVERYONE, NOBODY = Audience(everyone=True), Audience(everyone=False)


@contextmanager
def delivered(target: Path, audience: Audience = EVERYONE) -> Iterator[Path]:
    """A path to write to. Its content reaches `target` at the end of the block."""
    with drafted(target, audience) as draft:
        yield draft.path
        deliver([draft])


def remove_leftovers(targets: Iterable[Path]) -> None:
    """Remove the drafts and scratch folders that killed workers have left."""
    pattern = f"{files.workers_prefix()}-*"
    for folder in {files.real(target).parent for target in targets}:
        for path in folder.glob(f".{pattern}"):
            _remove(path)
    for path in Path(tempfile.gettempdir()).glob(pattern):
        shutil.rmtree(path, ignore_errors=True)


def refuse_binary_on_terminal(target: Path, kind: str) -> None:
    if target == STREAM and kind != "csv" and os.isatty(files.STDOUT):
        raise SettingsError(f"{kind.upper()} would garble the terminal. Give -o FILE, or a pipe")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _pour_streams(drafts: list[Draft]) -> None:
    for draft in (each for each in drafts if not each.final):
        descriptor = files.descriptor_of(draft.target)
        outlet = draft.target if descriptor is None else descriptor
        with (
            pouring_into(draft.target),
            draft.path.open("rb") as source,
            open(outlet, "wb", closefd=descriptor is None) as sink,
        ):
            shutil.copyfileobj(source, sink, files.COPY_BYTES)


@contextmanager
def pouring_into(target: Path) -> Iterator[None]:
    """End the run quietly if `target` is a pipe that has closed, and name it in any other error."""
    try:
        yield
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise SystemExit(CLOSED_PIPE) from None
        raise OSError(error.errno, error.strerror, files.shown(target, "stdout")) from error


# --------------------------------------------------------------------------------------------------
# Permissions for new files: nothing is more readable than the files that it was made from.


ALL_READ = stat.S_IRGRP | stat.S_IROTH


def audience_of(sources: Iterable[Path]) -> Audience:
    """Those who may read every one of the sources."""
    limited = {_audience(source) for source in sources} - {EVERYONE}
    if not limited:
        return EVERYONE
    return limited.pop() if len(limited) == 1 else NOBODY


def create_draft(draft: Path, final: Path, audience: Audience) -> None:
    """Create an empty file that is to become `final`, readable by the `audience` at most.

    If `final` exists, its owner and permissions carry over as far as the audience allows.
    """
    replaced = final.stat() if final.exists() else None
    if replaced:
        final.open("ab").close()  # raises for a write-protected file, which stays protected
    if sys.platform == "win32" or (audience.everyone and not replaced):
        draft.touch(exist_ok=False)
        return

    draft.touch(0o600, exist_ok=False)  # private until it has the right group
    mode = replaced.st_mode & 0o777 if replaced else 0o666 & ~_umask()
    group = replaced.st_gid if replaced and audience.everyone else audience.group
    if group is not None:
        with suppress(OSError):  # only its members may give a file to a group
            os.chown(draft, -1, group)
    if not audience.everyone:
        mode &= ~stat.S_IRWXO
    reaches_others = draft.stat().st_gid != group or _has_access_list(draft)
    if reaches_others and not mode & stat.S_IROTH:
        mode &= ~stat.S_IRWXG
    with suppress(OSError):  # FAT and some network drives have no permissions
        draft.chmod(mode)
        if replaced:
            os.chown(draft, replaced.st_uid, -1)


def _audience(source: Path) -> Audience:
    file = STDIN if source == STREAM else source
    try:
        found = os.stat(file)  # noqa: PTH116 - it may be a descriptor
    except OSError:
        return EVERYONE  # nothing will be made from it
    if found.st_mode & ALL_READ == ALL_READ:
        return EVERYONE
    if source == STREAM and not stat.S_ISREG(found.st_mode):
        return EVERYONE  # a pipe's permissions say nothing about what flows through it
    if found.st_mode & stat.S_IRGRP and not _has_access_list(file):
        return Audience(everyone=False, group=found.st_gid)
    return NOBODY


def _has_access_list(file: Path | int) -> bool:
    """With a POSIX access list, the group's permission bits apply to others than the group."""
    if sys.platform == "linux":
        with suppress(OSError):
            return "system.posix_acl_access" in os.listxattr(file)
    return False


def _umask() -> int:
    umask = os.umask(0o077)  # it can only be read by setting it
    os.umask(umask)
    return umask


# --------------------------------------------------------------------------------------------------
# Making and saving a figure. Matplotlib is an extra, imported only here and on demand.


UNDATED: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
"""The formats, each with what keeps its bytes the same from run to run."""


def check_figure(path: Path) -> None:
    """Refuse, before any work, a picture that could not be drawn."""
    if path.suffix.lower() not in UNDATED:
        raise SettingsError(f"{path} is no picture. End its name in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise SettingsError(missing_library("--plot", "matplotlib"))


@contextmanager
def figure(
    path: Path, width: float, height: float, audience: Audience = EVERYONE
) -> Iterator[Figure]:
    """A figure to draw on, in inches, saved at the end. A `$` in a label is a dollar sign."""
    import matplotlib.style
    from matplotlib.figure import Figure

    style = {
        "text.parse_math": False,
        "svg.hashsalt": "blockshrink",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # glyphs that the font lacks
        drawing = Figure((width, height), dpi=110, layout="constrained")
        yield drawing
        with delivered(path, audience) as draft:
            drawing.savefig(draft, metadata=UNDATED[path.suffix.lower()])
