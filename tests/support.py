"""Signals, files and commands that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from blockshrink.cli.noise_sample import NoiseSource
from blockshrink.cli.outcome import Request
from blockshrink.cli.plan import Task
from blockshrink.cli.running import run_task
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Reading
from blockshrink.study.signals import add_noise, clean_signal

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "blockshrink"]
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if "COLOR" not in name and name != "CI"
} | {"COLUMNS": "80", "PYTHONUTF8": "1"}


def gaussian(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def pair(name, n, snr=3, noise="white", seed=0):
    """A true signal and its noisy copy."""
    rng = np.random.default_rng(seed)
    return add_noise(clean_signal(name, n, rng), snr, noise, rng)


def wave(n=400, seed=0):
    """A slow sine of amplitude 5 under noise of 0.5."""
    return 5 * np.sin(np.arange(n) / 30 + seed) + 0.5 * gaussian(n, seed)


def left(estimate, truth, noisy):
    """The squared error that remains, as a share of the noise's."""
    return np.nanmean((estimate - truth) ** 2) / np.nanmean((noisy - truth) ** 2)


def bell(positions, centre, width):
    """A Gaussian peak of height 1, which is `width` wide at half height."""
    return 2.0 ** (-4 * ((positions - centre) / width) ** 2)


def table_text(*columns, header="time,volts"):
    rows = (
        ",".join([f"{at / 100:.2f}", *(f"{value:.4f}" for value in row)])
        for at, row in enumerate(zip(*columns, strict=True))
    )
    return "\n".join([header, *rows]) + "\n"


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def run(*arguments, status=0, stdin=b"", **options):
    """The real command, in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=ENVIRONMENT,
        timeout=300,
        **options,
    )
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def report(name="report.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def request(*, append=False, reading=None, **settings):
    return Request(
        settings=Settings(**settings),
        reading=reading or Reading(),
        noise=NoiseSource(),
        append=append,
        plotted=False,
        verbose=False,
    )


def treat(content, suffix=".csv", *, strength=1.0, append=False, **reading):
    """One file through the command's own code, in this process: its outcome and new bytes."""
    source, target = write(f"in{suffix}", content), Path(f"out{suffix}")
    target.unlink(missing_ok=True)
    asked = request(strength=strength, append=append, reading=Reading(**reading))
    outcome = run_task(Task(source, target, None, None, in_batch=False), asked, jobs=1)
    assert target.exists() != bool(outcome.error)
    return outcome, None if outcome.error else target.read_bytes()
