"""Stopping on a signal without leaving anything half done.

Ctrl-C raises `KeyboardInterrupt` as usual. A termination signal runs the pending clean-ups and
ends the process at once, without waiting for the threads that are still computing. Both wait
while a step that must not be split is under way.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

TERMINATIONS = ("SIGTERM", "SIGHUP", "SIGBREAK")
"""Each exists on some systems only."""

_clean_ups: list[Callable[[], object]] = []
_waiting: list[int] | None = None
"""During an uninterrupted step, the signals that have arrived. None at other times."""
_asked: list[int] | None = None
"""In a block that winds down by itself, the signal that has asked it to. None at other times."""


def handle_signals() -> None:
    """Take over the signals that stop a program, but for those ignored, as under `nohup`."""
    for name in ("SIGINT", *TERMINATIONS):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def handle_signals_in_worker() -> None:
    """Leave Ctrl-C to the parent, and drop the clean-ups that a fork has copied from it."""
    _clean_ups.clear()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    handle_signals()
    signal.signal(signal.SIGTERM, stop)
    _resume(but=signal.SIGINT)


def stop(signal_number: int, _frame: object = None) -> None:
    """End the run, with the exit status that a shell gives for that signal."""
    if _waiting is not None:
        _waiting.append(signal_number)
        return
    if _asked == []:
        _asked.append(signal_number)
        return
    if signal_number == signal.SIGINT:
        raise KeyboardInterrupt
    run_clean_ups()
    os._exit(128 + signal_number)


@contextmanager
def asking_to_stop() -> Iterator[list[int]]:
    """Let the block wind down by itself: the first signal is only added to the list that it gets.

    A second signal ends the run as usual.
    """
    global _asked
    _asked = []
    try:
        yield _asked
    finally:
        _asked = None


def run_clean_ups() -> None:
    """Run those that are still pending, the newest first."""
    for action in _clean_ups[::-1]:
        with suppress(Exception, SystemExit):  # one failure must not prevent the others
            action()


@contextmanager
def afterwards(action: Callable[[], object]) -> Iterator[None]:
    """Run `action` when the block ends, however it ends. It must bear being run twice."""
    _clean_ups.append(action)
    try:
        yield
    finally:
        try:
            action()
        except Exception:
            _clean_ups.remove(action)
            raise
        _clean_ups.remove(action)  # but if Ctrl-C cut it short, it stays pending


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make signals wait until the block ends. It must be brief, and never wait for a pipe."""
    global _waiting
    if _waiting is not None:
        yield
        return
    _waiting = []
    try:
        yield
    finally:
        _resume()


def _resume(but: int | None = None) -> None:
    global _waiting
    arrived, _waiting = _waiting or [], None
    for number in arrived:
        if number != but:
            stop(number)
