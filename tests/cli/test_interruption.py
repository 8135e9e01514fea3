"""A run that is stopped leaves only whole files, each with its lines in the report."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import COMMAND, ENVIRONMENT, listing, report, run, table_text, wave, write

if sys.platform == "win32":
    pytest.skip("needs POSIX signals", allow_module_level=True)

TEXT = table_text(wave(100))
INPUTS = [f"runs/{number}.csv" for number in range(20)]
BATCH = ["denoise", *INPUTS, "--out-dir", "clean", "-j", "2"]


@contextmanager
def unfinished_batch(*more, held_up=INPUTS[-1], ignored=None):
    """A batch that has finished a file. One input is a silent pipe, so it cannot end."""

    def set_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)

    for name in INPUTS:
        write(name, TEXT)
    Path(held_up).unlink()
    os.mkfifo(held_up)
    Path("scratch").mkdir()
    with subprocess.Popen(
        [*COMMAND, *BATCH, *more],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT | {"TMPDIR": str(Path("scratch").resolve())},
        preexec_fn=set_signals,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not any(Path().glob("clean/[0-9]*")):
            time.sleep(0.002)
        yield process
    Path(held_up).unlink()
    write(held_up, TEXT)


@pytest.mark.parametrize(
    ("interruption", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGKILL, -9)],
)
def test_an_interrupted_batch_leaves_only_whole_files_and_resumes(interruption, status):
    with unfinished_batch("--report", "report.jsonl") as process:
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()  # ends when the workers have, too
    outputs = {str(path): path.read_bytes() for path in Path("clean").iterdir()}
    assert process.returncode == status and 0 < len(outputs) < len(INPUTS)
    assert sorted(line["output"] for line in report()) == sorted(outputs)
    assert listing() == ["clean", "report.jsonl", "runs", "scratch"] and not listing("scratch")

    run(*BATCH, "--report", "report.jsonl", "--skip-existing", "-q")
    assert len(listing("clean")) == len(INPUTS)
    assert [line["input"] for line in report()] == INPUTS
    assert set(outputs.values()) == {Path("clean", Path(INPUTS[-1]).name).read_bytes()}


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_files_that_overtook_a_slow_one_are_reported_when_the_group_is_stopped(interruption):
    with unfinished_batch("--report", "-", held_up=INPUTS[0]) as process:
        os.killpg(process.pid, interruption)
        lines, errors = process.communicate()
    assert process.returncode == 128 + interruption and not errors
    reported = [Path(json.loads(line)["output"]).name for line in lines.splitlines()]
    assert sorted(reported) == listing("clean") != []


def test_a_hangup_is_ignored_under_nohup():
    with unfinished_batch("-q", ignored=signal.SIGHUP) as process:
        os.killpg(process.pid, signal.SIGHUP)
        writer = subprocess.Popen(["cp", INPUTS[0], INPUTS[-1]])  # it waits for the pipe's reader
    with writer:
        writer.kill()
    assert process.returncode == 0 and len(listing("clean")) == len(INPUTS)
