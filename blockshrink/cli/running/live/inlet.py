"""Read a pipe as its bytes come, and stop waiting when a signal asks for that.

Windows cannot wait on a pipe with a time limit. So a thread does the waiting, and hands over what
it reads through a queue.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from blockshrink.cli.running.files import STDIN, STREAM

PART = 2**16
PARTS_AHEAD = 2
"""At most this many parts of `PART` bytes are read ahead. Then the writer has to wait."""
GLANCE = 0.1
"""Seconds between two looks at whether to stop."""
GRACE = 0.3
"""After a signal, input is still taken for this many seconds: it may have been on its way."""


def arriving(source: Path, should_stop: Callable[[], bool]) -> Iterator[bytes]:
    """The input in parts, each with all that has arrived since the one before."""
    parts: Queue[bytes | OSError] = Queue(PARTS_AHEAD)
    closing = threading.Event()
    threading.Thread(target=_read, args=(source, parts, closing), daemon=True).start()
    deadline = None
    while True:
        if deadline is None and should_stop():
            deadline = time.monotonic() + GRACE
        if deadline is not None and time.monotonic() > deadline:
            closing.set()
        waiting: list[bytes | OSError] = []
        with suppress(Empty):
            waiting.append(parts.get(timeout=GLANCE))
            while len(waiting) < PARTS_AHEAD:
                waiting.append(parts.get_nowait())
        if data := b"".join(part for part in waiting if isinstance(part, bytes)):
            yield data
        if waiting and isinstance(waiting[-1], OSError):
            raise waiting[-1]
        if waiting[-1:] == [b""] or (deadline is not None and not waiting):
            return


def _read(source: Path, parts: Queue[bytes | OSError], closing: threading.Event) -> None:
    """Put each part into the queue, and then an empty one or the error that ended the input."""
    try:
        # A buffered file's lock would keep Python from ending while this thread still waits.
        descriptor = STDIN
        if source != STREAM:
            descriptor = os.open(source, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        while not closing.is_set() and (part := os.read(descriptor, PART)):
            parts.put(part)
        parts.put(b"")
    except OSError as error:
        parts.put(error)
