"""Opening inputs, the names of the standard streams, and room for scratch files."""

from __future__ import annotations

import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from blockshrink import formats
from blockshrink.cli.interruption import afterwards
from blockshrink.cli.serial import is_port, open_device
from blockshrink.cli.terminal import complain, explain
from blockshrink.errors import DataError
from blockshrink.formats import FOREIGN, FORMATS, MAGIC_BYTES
from blockshrink.formats.document import Document, Reading

STREAM = Path("-")
"""Standard input or output."""
STDIN, STDOUT = 0, 1
COPY_BYTES = 2**20
DESCRIPTOR_NAME = re.compile(r"/(?:dev|proc/[^/]+)/fd/(\d+)")
MOST_LINKS = 40
"""Linux follows no longer chain of symbolic links either."""

_prefix = f"blockshrink-{os.urandom(4).hex()}"
"""How the names of this process's temporary files begin."""


def temporary_name() -> str:
    return f"{_prefix}-{os.urandom(4).hex()}"


def workers_prefix() -> str:
    """The prefix for this process's workers, by which it finds what a killed one has left."""
    return f"{_prefix}w"


def adopt_prefix(prefix: str) -> None:
    global _prefix
    _prefix = prefix


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that is removed afterwards."""
    folder = Path(tempfile.gettempdir(), temporary_name())
    with afterwards(partial(shutil.rmtree, folder, ignore_errors=True)):
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def opened(source: Path, reading: Reading, *, may_hint: bool = False) -> Iterator[Document]:
    """The document in a file or a pipe. Pipes are copied to disk, since readers need to seek.

    With `may_hint`, the user is told why nothing comes out of a pipe that stays open.
    """
    with scratch_folder() as scratch:
        path = source
        if source == STREAM or not stat.S_ISREG(source.stat().st_mode):
            _refuse_port(source)
            path = scratch / "input"
            inlet = STDIN if source == STREAM else source
            with (
                open(inlet, "rb", closefd=source != STREAM) as pipe,
                path.open("wb") as spool,
                _hint_if_slow(pipe.peek()) if may_hint else nullcontext(),
            ):
                shutil.copyfileobj(pipe, spool, COPY_BYTES)
        yield formats.read(path, reading, scratch)


def _refuse_port(source: Path) -> None:
    """It would never end, and would echo what it reads to the instrument."""
    if source != STREAM and (descriptor := open_device(source)) is not None:
        with os.fdopen(descriptor, "rb"):
            if is_port(descriptor):
                raise DataError("it is a serial port, whose input has no end. Give --live")


@contextmanager
def blaming(source: Path) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except (DataError, OSError) as error:
        raise DataError(f"{shown(source)}: {explain(error, str(source))}") from error


def shown(path: Path, stream: str = "stdin") -> str:
    """The name to show the user."""
    return stream if path == STREAM else str(path)


def real(path: Path | str) -> Path:
    """The absolute path without links. Unlike `Path.resolve`, it bears a link that loops."""
    return Path(os.path.realpath(path))


def descriptor_of(target: Path | None) -> int | None:
    """The open descriptor that an output such as `-`, `/dev/stdout` or `/dev/fd/3` stands for.

    Such an output is written through the descriptor. Opening the file behind it afresh would
    erase a log that the shell has opened for appending.
    """
    if target is None:
        return None
    if target == STREAM:
        return STDOUT
    for _ in range(MOST_LINKS):
        if found := DESCRIPTOR_NAME.fullmatch(os.path.abspath(target)):  # noqa: PTH100
            return int(found[1])
        if not os.path.islink(target):  # noqa: PTH114 - Path.is_symlink raises on overlong names
            break
        target = real(target.parent) / target.readlink()
    return None


def is_stream(target: Path) -> bool:
    """Whether an output is poured into a descriptor, pipe or device, rather than replaced."""
    return descriptor_of(target) is not None or (target.exists() and not target.is_file())


# --------------------------------------------------------------------------------------------------
# A pipe that stays open: what it carries, and a hint for a user who waits for its output.


PATIENCE = 2.0
"""Seconds from a pipe's first bytes to the hint."""
HINT = "waiting for the input to end. To have rows written as they arrive, give --live"


def is_text(start: bytes) -> bool:
    """Whether a file that begins with these bytes is in none of the known binary formats."""
    magics = [*FOREIGN, *(each.magic for each in FORMATS.values() if each.magic)]
    # Frames of MP3 and AAC begin with two bytes that a starting device also sends as garbage.
    is_known = any(re.match(magic, start[:MAGIC_BYTES], re.DOTALL) for magic in magics)
    return not is_known or (start[0] == 0xFF and start[1] >= 0xE0)


@contextmanager
def _hint_if_slow(start: bytes) -> Iterator[None]:
    """Give the hint if the block lasts, and a pipe that began with `start` may hold a table."""
    timer = threading.Timer(PATIENCE, lambda: complain(HINT) if is_text(start) else None)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
