"""Getting bytes in and out, so that no file is ever left half written."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from blockshrink import formats
from blockshrink.cli.messages import explain
from blockshrink.errors import DataError, SettingsError
from blockshrink.formats.document import Document, Reading

STREAM = Path("-")
"""Standard input or output."""
CLOSED_PIPE = 141

_temporary: set[Path] = set()


def abandon(signal_number: int, _: object = None) -> NoReturn:
    """Remove unfinished files and stop at once, with the shell's status for that signal."""
    for path in list(_temporary):
        _remove(path)
    os._exit(128 + signal_number)


def forget_temporary() -> None:
    """For a forked worker, which must not remove its parent's files."""
    _temporary.clear()


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[Path]:
    _temporary.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _temporary.discard(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with _removed_afterwards(Path(tempfile.mkdtemp(prefix="blockshrink-"))) as folder:
        yield folder


@contextmanager
def opened(source: Path, reading: Reading) -> Iterator[Document]:
    """The document in a file or a pipe. Pipes are spooled, since readers need to seek."""
    with scratch_folder() as scratch:
        path = source
        if source == STREAM or not stat.S_ISREG(source.stat().st_mode):
            path = scratch / "input"
            pipe = sys.stdin.buffer if source == STREAM else source.open("rb")
            with pipe, path.open("wb") as spool:
                shutil.copyfileobj(pipe, spool, 2**20)
        yield formats.read(path, reading, scratch)


@contextmanager
def blaming(source: Path) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except (DataError, OSError) as error:
        raise DataError(f"{shown(source)}: {explain(error, str(source))}") from error


def shown(path: Path, stream: str = "stdin") -> str:
    return stream if path == STREAM else str(path)


@contextmanager
def delivered(target: Path, source: Path = STREAM) -> Iterator[Path]:
    """A path to write to. Its content reaches `target` whole, or not at all.

    A new file is no more readable than the `source` that it was made from.
    """
    if target == STREAM or (target.exists() and not target.is_file()):
        with scratch_folder() as scratch:
            yield (draft := scratch / f"output{target.suffix}")
            _pour(draft, target)
        return
    final = Path(os.path.realpath(target))
    hidden = final.with_name(f".blockshrink-{os.urandom(6).hex()}{target.suffix[:16]}")
    with _removed_afterwards(hidden) as draft:
        try:
            mode = 0o666 if source == STREAM else source.stat().st_mode & 0o666 | 0o600
            draft.touch(mode, exist_ok=False)
            if final.exists():
                final.open("ab").close()  # a write-protected file stays protected
                shutil.copymode(final, draft)
            yield draft
            draft.replace(final)
        except OSError as error:
            if str(error.filename2 or error.filename or draft) == str(draft):
                raise OSError(error.errno, error.strerror, str(target)) from error
            raise


def _pour(draft: Path, target: Path) -> None:
    try:
        with (
            draft.open("rb") as source,
            open(1, "wb", closefd=False) if target == STREAM else target.open("wb") as sink,
        ):
            shutil.copyfileobj(source, sink, 2**20)
    except BrokenPipeError:
        raise SystemExit(CLOSED_PIPE) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, shown(target, "stdout")) from error


def refuse_binary_on_terminal(target: Path, kind: str) -> None:
    if target == STREAM and kind != "csv" and sys.stdout.isatty():
        raise SettingsError(f"{kind.upper()} would garble the terminal. Give -o FILE, or a pipe")


def refuse_clashes(inputs: list[Path], outputs: list[tuple[Path, Path | None]]) -> None:
    """Refuse outputs that fall on each other or on an input, through any kind of link.

    Each output comes with the one input that it may replace, if any.
    """
    read = {_identity(path, 0): path for path in inputs}
    written: dict[object, Path] = {}
    for path, replaceable in outputs:
        identity = _identity(path, 1)
        if identity is None:
            continue
        if path.is_dir():
            raise SettingsError(f"{path} is a folder. Name a file, or use --out-dir")
        if identity in written:
            raise SettingsError(
                f"two outputs would go to {shown(path, 'stdout')}. "
                "Give each its own name, or denoise their common folder"
            )
        if identity in read and not (replaceable and identity == _identity(replaceable, 0)):
            raise SettingsError(
                f"writing {shown(path, 'stdout')} would replace the input {shown(read[identity])}. "
                "Write elsewhere; --force lets a denoised file replace its own input"
            )
        written[identity] = path


def _identity(path: Path, descriptor: int) -> object:
    """The same for two names of one file; None for a device, which anything may share."""
    try:
        found = os.fstat(descriptor) if path == STREAM else path.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
        return descriptor if path == STREAM else None
    return found.st_dev, found.st_ino
