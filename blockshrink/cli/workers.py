"""Worker processes that clean up after themselves, and never outlive the command."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from blockshrink.cli import files, interruption
from blockshrink.errors import DataError
from blockshrink.resources import in_order

Item = TypeVar("Item")
Product = TypeVar("Product")
AHEAD = 16
"""Items handed out per worker, so that one slow item does not leave the others idle."""
MOST_ON_WINDOWS = 61
"""Windows cannot wait for more processes at once."""
GRACE = 5.0
"""Seconds that workers get to clean up before they are killed."""
KILLED = "a worker was killed, perhaps for lack of memory"


@contextmanager
def process_map(
    work: Callable[[Item], Product],
    items: Iterable[Item],
    jobs: int,
    sweep: Callable[[], None] = lambda: None,
) -> Iterator[Iterator[Product]]:
    """Like `map`, on `jobs` processes. `sweep` runs if they had to be stopped in mid-work.

    Where a system has no semaphores, this process does the work.
    """
    if jobs <= 1:
        yield map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    if sys.platform == "win32":
        jobs = min(jobs, MOST_ON_WINDOWS)
    # Forking spares each worker the imports, but is safe on Linux only.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    finished = False

    def stop_early() -> None:
        if not finished:
            _stop_workers()
            sweep()

    try:
        pool = ProcessPoolExecutor(jobs, context, _start_worker, (files.workers_prefix(),))
    except (OSError, NotImplementedError, ImportError):
        pool = None
    if pool is None:
        yield map(work, items)
        return
    try:
        with pool, interruption.afterwards(stop_early):
            # The first item forks the workers. Signals wait until they have their own handlers.
            with interruption.uninterrupted():
                pool.submit(int)
            yield in_order(pool, work, items, AHEAD * jobs)
            finished = True
    except BrokenProcessPool as error:
        raise DataError(f"{KILLED}. Run again with --skip-existing and fewer --jobs") from error


def _stop_workers() -> None:
    """Return once no worker can write any more."""
    import multiprocessing

    workers = multiprocessing.active_children()
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + GRACE
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        worker.kill()
        worker.join()


def _start_worker(prefix: str) -> None:
    import multiprocessing
    import threading

    def stop_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        if sys.platform == "win32":
            interruption.stop(signal.SIGTERM)
            return
        # The main thread has to do the cleaning, or it could write a draft again behind our back.
        # The signal is repeated, since one that comes just before a blocking call goes unnoticed.
        while True:
            signal.pthread_kill(main_thread, signal.SIGTERM)
            time.sleep(1)

    main_thread = threading.get_ident()
    files.adopt_prefix(prefix)
    interruption.handle_signals_in_worker()
    threading.Thread(target=stop_with_parent, daemon=True).start()
