"""The cores that are used, and what a host program is left with."""

import os
from pathlib import Path

import pytest
from support import write
from threadpoolctl import threadpool_info, threadpool_limits

from blockshrink import resources
from blockshrink.cli.workers import process_map


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 32),
        ({"cpu/cpu.cfs_quota_us": "250000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 32),
    ],
)
def test_a_containers_quota_limits_the_cores(files, expected, monkeypatch):
    for name, text in files.items():
        write(name, text)
    monkeypatch.setattr(resources, "CGROUP", Path.cwd())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(32), raising=False)
    assert resources.cores() == expected


def test_the_work_is_done_without_semaphores(monkeypatch):
    def pool(*_):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr("concurrent.futures.process.ProcessPoolExecutor", pool)
    with process_map(abs, [-1, -2], 2) as products:
        assert [*products] == [1, 2]


def test_overlapping_calls_leave_the_hosts_threads_as_they_were():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2):
        before, calls = threads(), [resources.one_native_thread() for _ in range(2)]
        for call in calls:
            call.__enter__()
        calls[0].__exit__(None, None, None)
        assert threads() <= {1}
        calls[1].__exit__(None, None, None)
        assert threads() == before
