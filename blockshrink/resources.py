"""Use the machine well: tasks side by side, and a heap that keeps its pages."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future
import numpy as np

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
    pool: Executor, work: Callable[[Item], Outcome], items: Iterable[Item], ahead: int
) -> Iterator[Outcome]:
    """Like `pool.map`, but only `ahead` items are in memory at a time."""
    pending: deque[Future[Outcome]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


# --------------------------------------------------------------------------------------------------
# Spare NumPy's many short-lived arrays the cost of fresh pages of memory.


RESERVE = 30 * 2**20
"""Bytes. Just under 32 MiB, the largest block from which glibc learns to keep freed memory."""


def prepare_heap() -> None:
    """Make the calling thread's heap keep what is freed, and grow by huge pages.

    Otherwise page faults take a tenth of a run on Linux. Neither block is touched, so they take no
    memory, and on other systems they do nothing.
    """
    # Once glibc has unmapped a block this large, it serves smaller ones from the heap instead.
    np.empty(RESERVE, np.uint8)
    # So this one lies in the heap. NumPy asks for huge pages there, and the request outlasts it.
    np.empty(RESERVE - 2**20, np.uint8)
