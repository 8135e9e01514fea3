"""A progress bar that appears on a terminal, once the work has taken a moment."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from blockshrink.cli.running.interruption import afterwards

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
