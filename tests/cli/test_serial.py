"""`--live` on a serial port, for which a pseudo-terminal stands in."""

import io
import os
import select
import signal
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import pytest
from support import run
from test_live import LINES, PATIENCE, started

termios = pytest.importorskip("termios")
tty = pytest.importorskip("tty")


class Cable(NamedTuple):
    """The two ends, as descriptors."""

    instrument: int
    port: int

    def send(self, data):
        assert os.write(self.instrument, data) == len(data)


@pytest.fixture
def cable():
    ends = Cable(*os.openpty())
    yield ends
    for end in ends:
        with suppress(OSError):
            os.close(end)


@contextmanager
def listening(cable, *options):
    before, deadline = termios.tcgetattr(cable.port), time.monotonic() + PATIENCE
    with started("--live", os.ttyname(cable.port), *options) as process:
        while termios.tcgetattr(cable.port) == before:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        yield process


def test_no_byte_is_echoed_or_taken_for_a_command_and_the_port_is_restored(cable):
    before = termios.tcgetattr(cable.port)
    lines = [line.replace(b"\n", b"\r\n") for line in LINES[:60]]
    lines[30] = b"\x03\x04\x11\x13\x7f reset\r\n"
    with listening(cable, "--delay", "0") as process:
        cable.send(b"".join(lines))
        output = [process.stdout.readline() for _ in lines]
        assert not select.select([cable.instrument], [], [], 0)[0]
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130 and not process.stdout.read()
    assert output[30] == lines[30] and all(line.endswith(b"\r\n") for line in output)
    assert termios.tcgetattr(cable.port) == before


def test_it_waits_on_a_port_that_returns_at_once_and_passes_garbage_on(cable):
    tty.setraw(cable.port)
    settings = termios.tcgetattr(cable.port)
    settings[tty.CC][termios.VMIN] = 0
    termios.tcsetattr(cable.port, termios.TCSANOW, settings)
    with listening(cable, "--delay", "0") as process:
        cable.send(b"\xff\xf8\x00\x80 boot\n" + b"".join(LINES[:40]))
        output = [process.stdout.readline() for _ in range(41)]
    assert output[:2] == [b"\xff\xf8\x00\x80 boot\n", LINES[0]] and output[-1].startswith(b"0.38,")


def test_a_pulled_cable_ends_with_the_last_rows_denoised(cable):
    with listening(cable, "--delay", "100") as process:
        cable.send(b"".join(LINES[:301]))
        output = b"".join(process.stdout.readline() for _ in range(201))
        os.close(cable.instrument)
        output += process.stdout.read()
        assert process.wait() == 1 and b"disconnected" in process.stderr.read()
    volts = np.loadtxt(io.BytesIO(output), delimiter=",", skiprows=1)[:, 1]
    assert len(volts) == 300 and np.std((volts - 5 * np.sin(np.arange(300) / 30))[200:]) < 0.25


def test_a_port_needs_live(cable):
    assert "Give --live" in run("denoise", os.ttyname(cable.port), status=1).stderr
