"""Share the work on one file among copies of this process, on Linux.

Threads that make many short NumPy calls mostly wait for each other, and processes do not. A copy
inherits its work, which could not be pickled, and sends each outcome through a pipe. It writes no
file, so it needs no clean-up, and it ends with the pipe if the command is killed.
"""

import fcntl
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from blockshrink.cli import interruption
from blockshrink.cli.workers import KILLED
from blockshrink.errors import DataError

PIPE_BYTES = 2**20
"""The most that Linux lets any user ask for."""


def forked_map(
    work: Callable[[Any], Any], items: Sequence[Any], jobs: int, known: Sequence[object] = ()
) -> Iterator[Any]:
    """A `ParallelMap`. Each copy takes every `jobs`-th item, and waits while its pipe is full."""
    if (jobs := min(jobs, len(items))) < 2:
        yield from map(work, items)
        return

    class Receiver(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return known[number]

    with ExitStack() as stack:
        pipes: list[BinaryIO] = []
        for first in range(jobs):
            _fork(map(work, items[first::jobs]), known, pipes, stack)
        for number in range(len(items)):
            try:
                outcome = Receiver(pipes[number % jobs]).load()
            except (EOFError, pickle.UnpicklingError) as error:
                raise DataError(f"{KILLED}. Run again with fewer --jobs") from error
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome


def _fork(
    outcomes: Iterator[Any], known: Sequence[object], pipes: list[BinaryIO], stack: ExitStack
) -> None:
    """Add to `pipes` that from a new process, which lasts as long as `stack`."""
    reading, writing = os.pipe()
    pipes.append(stack.enter_context(os.fdopen(reading, "rb")))
    with suppress(OSError):  # a small pipe is only slower
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with os.fdopen(writing, "wb") as sink, interruption.uninterrupted():
        if process := os.fork():
            stack.callback(_end, process)
            return
        try:
            interruption.handle_signals_in_worker()
            for pipe in pipes:
                pipe.close()
            _send(outcomes, known, sink)
        finally:
            os._exit(0)


def _send(outcomes: Iterator[Any], known: Sequence[object], sink: BinaryIO) -> None:
    numbers = {id(each): number for number, each in enumerate(known)}

    class Sender(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return numbers.get(id(part))

    try:
        for outcome in outcomes:
            Sender(sink, pickle.HIGHEST_PROTOCOL).dump(outcome)
            sink.flush()
    except Exception as error:
        sink.write(pickle.dumps(error))
        sink.flush()


def _end(process: int) -> None:
    with suppress(OSError):  # where SIGCHLD is ignored, it is gone without a trace
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
