"""Run tasks side by side, and collect their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from blockshrink.memory import prepare_heap

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any], int], Iterator[Any]]
"""Takes the work, its items and the cores to use, and gives the outcomes in order."""


def cores() -> int:
    """How many processor cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int | None
) -> Iterator[Outcome]:
    """Like `map`, on `threads` threads (None: one per core)."""
    threads = threads or cores()
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, initializer=prepare_heap)
    try:
        yield from in_order(pool, work, items, 2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)  # after an error or Ctrl-C, nothing new is started


def in_order(
    pool: "Executor", work: Callable[[Item], Outcome], items: Iterable[Item], ahead: int
) -> Iterator[Outcome]:
    """Like `pool.map`, but only `ahead` items are in memory at a time."""
    pending: deque[Future[Outcome]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
