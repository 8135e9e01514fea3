"""Worker processes that clean up after themselves, and never outlive the command."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from blockshrink.cli.running import files
from blockshrink.errors import DataError
from blockshrink.threads import in_order

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
AHEAD = 16
"""Items handed out per worker, so that one slow item does not leave the others idle."""


@contextmanager
def process_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], jobs: int
) -> Iterator[Iterator[Outcome]]:
    """Like `map`, on `jobs` processes."""
    if jobs == 1:
        yield map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Forking spares each worker the imports, but is safe on Linux only.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(jobs, context, _start_worker) as pool:
        try:
            yield in_order(pool, work, items, AHEAD * jobs)
        except BaseException as error:
            for worker in multiprocessing.active_children():
                worker.terminate()
            if isinstance(error, BrokenProcessPool):
                raise DataError(
                    "a worker was killed, perhaps for lack of memory. "
                    "Run again with --skip-existing and fewer --jobs"
                ) from error
            raise


def _start_worker() -> None:
    import multiprocessing
    import threading

    def watch_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        files.abandon(signal.SIGTERM)

    files.forget_temporary()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, files.abandon)
    threading.Thread(target=watch_parent, daemon=True).start()
