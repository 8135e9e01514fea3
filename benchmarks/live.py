"""`denoise --live`: its speed and memory, and its error over that of the whole file.

python benchmarks/live.py [--rows N] [--delay N]
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np

import blockshrink
from blockshrink.arrays import Floats
from blockshrink.study.signals import clean_signal

NOISE = 0.2
"""The noise's standard deviation. The signals have about 1."""
JUDGED_ROWS = 10_000


def slow_signals(n: int, rng: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    t = np.arange(n)
    for width in (50, 150, 400):
        kernel = np.exp(-0.5 * (np.arange(-4 * width, 4 * width + 1) / width) ** 2)
        drift = np.convolve(rng.normal(size=n + 8 * width), kernel, "valid")
        yield f"drift over {width} rows", drift / drift.std()
    yield "random walk", np.cumsum(rng.normal(size=n)) / 100
    yield "one tone", np.sin(t / 150)
    yield "exactly ten periods", np.sin(20 * np.pi * t / n)
    yield "two tones on a slope", np.sin(t / 270) + 0.5 * np.sin(t / 61) + t / n
    yield "warming up", 3 * (1 - np.exp(-t / 2000)) + 0.3 * np.sin(t / 130 + (t / 3000) ** 2)
    heavisine = clean_signal("heavisine", n, rng)
    yield "heavisine", heavisine / heavisine.std()


def table(times: Floats, *columns: Floats) -> bytes:
    text, header = io.BytesIO(), ",".join(["time", *"abcdef"[: len(columns)]])
    np.savetxt(text, np.column_stack((times, *columns)), "%.4f", ",", header=header, comments="")
    return text.getvalue()


def run_live(content: bytes, delay: int) -> tuple[bytes, float, float]:
    """The command's output, its processor time in seconds, and its peak memory in MiB."""
    command = [sys.executable, "-m", "blockshrink", "denoise", "--live", "-q", f"--delay={delay}"]
    with tempfile.TemporaryFile() as source:
        source.write(content)
        source.seek(0)
        with subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    per_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mebibyte


def streams(rows: int, rng: np.random.Generator) -> Iterator[tuple[str, int, bytes]]:
    def noisy(times: Floats) -> Floats:
        return np.asarray(np.sin(times * 7) + NOISE * rng.normal(size=len(times)))

    even, longer = np.arange(rows) / 1000, np.arange(4 * rows) / 1000
    uneven = np.cumsum(rng.uniform(0.2, 1.8, rows)) / 1000
    yield "one column", rows, table(even, noisy(even))
    yield "one column", len(longer), table(longer, noisy(longer))
    yield "three columns", rows, table(even, *(noisy(even) for _ in range(3)))
    yield "1% missing", rows, table(even, np.where(rng.random(rows) < 0.01, np.nan, noisy(even)))
    yield "uneven times", rows, table(uneven, noisy(uneven))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000, help="for the speed and the memory")
    parser.add_argument("--delay", type=int, default=128)
    arguments, rng = parser.parse_args(), np.random.default_rng(2027)

    print(f"{'Signal':24}{'noise left':>12}{'over whole file':>18}")
    for name, truth in slow_signals(JUDGED_ROWS, rng):
        noisy = truth + NOISE * rng.normal(size=len(truth))
        output, _, _ = run_live(table(np.arange(len(truth)) / 1000, noisy), arguments.delay)
        live = np.loadtxt(io.BytesIO(output), delimiter=",", skiprows=1)[:, 1]
        error, whole = (
            np.mean((x - truth) ** 2) for x in (live, blockshrink.denoise(noisy).signal)
        )
        print(f"{name:24}{error / NOISE**2:12.4f}{error / whole:18.2f}", flush=True)

    print(f"\n{'Stream':24}{'rows':>12}{'rows a second':>18}{'MiB':>8}")
    for name, rows, content in streams(arguments.rows, rng):
        _, seconds, memory = run_live(content, arguments.delay)
        print(f"{name:24}{rows:12,}{rows / seconds:18,.0f}{memory:8.0f}", flush=True)


if __name__ == "__main__":
    main()
