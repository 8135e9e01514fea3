"""Use the machine well: tasks side by side, and a heap that keeps its pages."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future
import numpy as np

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    """How many processor cores this process may use. A container's quota counts too."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([seen or 1, *_quotas(CGROUP)])


@cache
def _quotas(root: Path) -> list[int]:
    """In cores, rounded up: those of this process's control group and of the groups around it."""
    folders = [root]
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].rpartition(":")[2])
        folders += [root / str(each).lstrip("/") for each in (own, *own.parents)]
    places = [[folder / "cpu.max"] for folder in folders]
    places.append([root / "cpu/cpu.cfs_quota_us", root / "cpu/cpu.cfs_period_us"])  # version 1
    found = []
    for paths in places:
        with suppress(OSError, ValueError):  # without a quota, it is "max" or -1
            quota, period = map(int, " ".join(path.read_text() for path in paths).split())
            found += [-(-quota // period)] if quota > 0 else []
    return found


class ParallelMap(Protocol):
    """Like `map`, on `jobs` cores. Outcomes may refer to `known` objects, which are not copied."""

    def __call__(
        self,
        work: Callable[[Item], Outcome],
        items: Sequence[Item],
        jobs: int,
        known: Sequence[object] = (),
    ) -> Iterator[Outcome]: ...


def ordered_map(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    jobs: int | None,
    known: Sequence[object] = (),
) -> Iterator[Outcome]:
    """The `ParallelMap` on threads; `jobs` of None takes one per core."""
    if (threads := min(jobs or cores(), len(items))) < 2:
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
# Matrix products here are small, so a second layer of threads only gets in the way.


_lock = threading.Lock()
_limits: list[Any] = []
"""One entry for each call that is under way. The first can restore the host's setting."""


@contextmanager
def one_native_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last of overlapping calls has to lift it."""
    with _lock:
        _limits.append(None if _limits else _native_threads().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


@cache
def _native_threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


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
