"""The command at a pseudo-terminal."""

import os
import re
import subprocess
from contextlib import suppress

import pytest
from support import COMMAND, ENVIRONMENT, ROOT

pty = pytest.importorskip("pty")


def at_terminal(*arguments):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = b""
    with subprocess.Popen(
        [*COMMAND, *arguments], env=ENVIRONMENT | {"TERM": "xterm"}, **streams
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux signals that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    return process.returncode, shown.decode()


def test_a_bare_denoise_shows_usage_instead_of_waiting():
    status, shown = at_terminal("denoise")
    assert status == 2 and "Usage" in shown


@pytest.mark.parametrize(
    "arguments", [("denoise", ROOT / "samples/melody.wav"), ("generate", "bumps", "--format=npy")]
)
def test_no_binary_is_written(arguments):
    status, shown = at_terminal(*arguments)
    assert status == 2 and "garble the terminal" in shown and len(shown) < 200


def test_the_summary_has_a_trace():
    status, shown = at_terminal("denoise", ROOT / "samples/heartbeat.csv", "-o", "out.csv")
    before, after = (re.findall("[\u2801-\u28ff]", part) for part in shown.split("After"))
    assert status == 0 and len(before) >= len(after) > 60
