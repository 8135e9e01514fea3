"""A pipe that stays open: what it carries, and a hint for a user who waits for its output."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from blockshrink.cli.messages import complain
from blockshrink.formats import FOREIGN, MAGIC_BYTES, READERS

PATIENCE = 2.0
"""Seconds from a pipe's first bytes to the hint."""
HINT = "waiting for the input to end. To have rows written as they arrive, give --live"


def is_text(start: bytes) -> bool:
    """Whether a file that begins with these bytes is in none of the known binary formats."""
    magics = [*FOREIGN, *(reader.magic for reader in READERS.values() if reader.magic)]
    return not any(re.match(magic, start[:MAGIC_BYTES], re.DOTALL) for magic in magics)


@contextmanager
def hint_if_slow(start: bytes) -> Iterator[None]:
    """Give the hint if the block lasts, and a pipe that began with `start` may hold a table."""
    timer = threading.Timer(PATIENCE, lambda: complain(HINT) if is_text(start) else None)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
