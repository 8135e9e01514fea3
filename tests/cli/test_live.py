"""`--live` as a process: pipes, signals and refusals."""

import io
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support import COMMAND, ENVIRONMENT, ROOT, report, run, table_text, wave, write

TABLE = table_text(wave(600)).encode()
LINES = TABLE.splitlines(keepends=True)
PATIENCE = 120
"""Seconds after which a process that hangs is killed, so that its test fails."""


@contextmanager
def started(*options):
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONUNBUFFERED"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if sys.platform != "win32":  # a shell's background job would hand down an ignored Ctrl-C
        pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, "denoise", *options], env=environment, **pipes) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def send(process, lines):
    process.stdin.write(b"".join(lines))
    process.stdin.flush()


@pytest.mark.parametrize("delay", [0, 20])
def test_each_row_comes_out_while_the_pipe_is_open(delay):
    with started("--live", "--delay", str(delay)) as process:
        send(process, LINES[:delay])
        for number in range(100):
            send(process, [LINES[number + delay]])
            assert process.stdout.readline().split(b",")[0] == LINES[number].split(b",")[0]


def test_the_end_of_the_input_writes_the_rest_the_summary_and_the_report():
    done = run("denoise", "--live", "--report", "report.jsonl", stdin=TABLE)
    table = np.loadtxt(io.BytesIO(done.stdout), delimiter=",", skiprows=1)
    assert np.mean((table[:, 1] - 5 * np.sin(np.arange(600) / 30)) ** 2) < 0.15 * 0.5**2
    assert "volts: 600 samples" in done.stderr
    (line,) = report()
    assert line["options"] == {"delay": 128} and line["sigma"] == pytest.approx(0.5, rel=0.15)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no way to send these to one process")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_writes_the_rest_the_summary_and_the_report(name):
    with started("--live", "--report", "report.jsonl") as process:
        send(process, [*LINES, b"6.00,1.2"])
        first = process.stdout.readline()
        process.send_signal(getattr(signal, name))
        output, errors = first + process.stdout.read(), process.stderr.read().decode()
        assert process.wait() == 128 + getattr(signal, name)
    assert output == run("denoise", "--live", stdin=TABLE).stdout + b"6.00,1.2"
    assert "volts: 600 samples" in errors and "Traceback" not in errors
    assert len(report()) == 1


def test_a_closed_output_ends_the_run_quietly():
    with started("--live") as process:
        process.stdout.close()
        send(process, LINES)
        assert process.wait() == 141 and process.stderr.read() == b""


def test_files_may_be_named_for_input_and_output():
    source, target = write("in.csv", TABLE), write("out.csv", "an older file")
    run("denoise", source, "--live", "-o", target, "-q")
    assert target.read_bytes() == run("denoise", "--live", stdin=TABLE).stdout


def test_an_older_output_stays_if_the_input_is_refused():
    older = write("out.csv", "an older file")
    sound = (ROOT / "samples" / "melody.wav").read_bytes()[:5000]
    done = run("denoise", "--live", "-o", older, stdin=sound, status=2)
    assert "text tables" in done.stderr and older.read_text() == "an older file"


def test_an_error_loses_no_row():
    done = run("denoise", "--live", "--column", "amps", stdin=TABLE, status=1)
    assert done.stdout == TABLE and "no column of numbers is called 'amps'" in done.stderr


def test_text_without_a_table_passes_through_and_is_an_error():
    done = run("denoise", "--live", stdin=b"hello\nworld", status=1)
    assert done.stdout == b"hello\nworld" and "no rows of numbers" in done.stderr


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--delay 5", "Give --live"),
        ("--live --plot p.png", "--plot"),
        ("--live a.csv b.csv", "one input"),
        ("--live -o out.wav", ".wav"),
        ("--live --noise-range 0:100", "--noise-range"),
        ("--live --derivative 1 --delay 4", "--delay 32"),
    ],
)
def test_what_cannot_be_done_live_is_refused(options, named):
    done = run("denoise", *options.split(), status=2)
    assert named in done.stderr and not done.stdout


def test_a_pipe_that_stays_open_gets_one_hint_unless_quiet():
    with started("-q") as quiet, started() as process:
        send(quiet, LINES)
        send(process, LINES)
        assert b"--live" in process.stderr.readline()
        output, errors = process.communicate()
        assert output.count(b"\n") == len(LINES) and b"--live" not in errors
        assert quiet.communicate()[1] == b""


def test_a_pipe_that_ends_gets_no_hint():
    assert "--live" not in run("denoise", stdin=TABLE).stderr


@pytest.mark.parametrize("cell", ["1e999", "-1e300"])
def test_a_number_too_large_to_compute_with_passes_through(cell):
    lines = table_text(wave(600)).splitlines()
    lines[301] = f"3.00,{cell}"
    output = run("denoise", "--live", stdin="\n".join(lines).encode()).stdout.decode().splitlines()
    assert output[301] == lines[301]
    assert sum(new != old for new, old in zip(output[302:], lines[302:], strict=True)) > 290
