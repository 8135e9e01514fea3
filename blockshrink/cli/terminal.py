"""What appears on a terminal beside the summary: errors in one line, and progress."""

from __future__ import annotations

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from blockshrink.cli.interruption import afterwards

REMEDIES = {
    errno.ENOENT: "Check the name, and that its folder exists",
    errno.ENOTDIR: "Check the name, and that its folder exists",
    errno.EACCES: "Check its permissions",
    errno.ELOOP: "Mend or remove the link",
    errno.EROFS: "Write somewhere else",
    errno.ENOSPC: "Free some space, here or in TMPDIR",
    errno.EDQUOT: "Free some space",
    errno.EFBIG: "Raise the limit on file size, or write somewhere else",
}


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def explain(error: Exception, subject: str = "") -> str:
    """The cause and the remedy. `subject` is the file that the message will be shown under."""
    if isinstance(error, MemoryError):
        return "there is not enough memory. Use fewer --jobs, or save the data as NPY"
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename and str(error.filename) != subject else ""
    remedy = REMEDIES.get(error.errno or 0, "Check the name and the disk")
    return f"{where}{(error.strerror or str(error)).lower()}. {remedy}"


def complain(message: str) -> None:
    print(f"blockshrink: {printable(message)}.", file=sys.stderr)


# --------------------------------------------------------------------------------------------------
# A progress bar that appears on a terminal, once the work has taken a moment.


PATIENCE = 0.5
REDRAW = 0.1
"""Seconds before the bar first appears, and between its updates."""


@contextmanager
def progress_bar(title: str, quiet: bool = False) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each further share of the work that is done."""
    done, due = 0.0, time.monotonic() + PATIENCE
    draw: Callable[[float], None] | None = None

    def advance(share: float) -> None:
        nonlocal done, due, draw
        done += share
        if time.monotonic() >= due:
            if draw is None:
                draw = stack.enter_context(_bar(title))
            draw(done)
            due = time.monotonic() + REDRAW

    with ExitStack() as stack:
        yield advance if sys.stderr.isatty() and not quiet else lambda share: None


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    with afterwards(bar.stop):  # which gives the cursor back, after a termination signal too
        bar.start()
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done, refresh=True)
