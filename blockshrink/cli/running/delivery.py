"""Outputs appear whole or not at all: each is written as a draft, which then takes its place."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.running import files
from blockshrink.cli.running.files import STREAM
from blockshrink.cli.running.interruption import afterwards, uninterrupted
from blockshrink.cli.running.privacy import EVERYONE, Audience, create_draft
from blockshrink.errors import SettingsError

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
