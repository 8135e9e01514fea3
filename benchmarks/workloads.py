"""Input files for the benchmarks, and the cost of a process that reads them."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from blockshrink.study.signals import add_noise, clean_signal

COMMAND = [str(Path(sys.executable).with_name("blockshrink"))]
RATE = 44_100
SHAPES = ("heartbeat", "peaks", "steps", "drift", "ringing")
ROWS_AT_ONCE = 4096
# A forked child starts with its parent's peak memory, so a small launcher stands between them.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float


def measure(*command):
    """Wall time, processor time and peak resident memory of a whole process, on Linux."""
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def use_two_cores():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


def noisy(name, n, seed=0, noise="white"):
    rng = np.random.default_rng(seed)
    return add_noise(clean_signal(name, n, rng), 3, noise, rng)[1]


def write_table(path, *columns, times=None):
    """A CSV file with a column of `times`, by default at 1,000 rows a second."""
    time_format = "%.3f" if times is None else "%.6f"
    times = np.arange(len(columns[0])) / 1000 if times is None else times
    header = ",".join(["time", *(f"ch{number}" for number in range(len(columns)))])
    line = ",".join([time_format] + ["%.6f"] * len(columns)) + "\n"
    with path.open("w") as file:
        file.write(header + "\n")
        # One format for many rows is several times faster than `numpy.savetxt`.
        for start in range(0, len(times), ROWS_AT_ONCE):
            rows = np.column_stack([each[start:][:ROWS_AT_ONCE] for each in (times, *columns)])
            file.write(line * len(rows) % tuple(rows.ravel().tolist()))
    return path


def write_array(path, values):
    np.save(path, values)
    return path


def write_stereo(path, minutes):
    minute = np.column_stack([noisy("melody", 60 * RATE, seed) for seed in (1, 2)])
    with soundfile.SoundFile(path, "w", RATE, 2, "PCM_16") as file:
        for _ in range(minutes):
            file.write(0.9 * minute / np.abs(minute).max())
    return path


def write_folder(path, files, rows):
    path.mkdir()
    for number in range(files):
        write_table(path / f"{number}.csv", noisy(SHAPES[number % len(SHAPES)], rows, number))
    return path
