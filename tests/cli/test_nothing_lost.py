"""Inputs survive, and no output is left half written."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import COMMAND, listing, run, table_text, wave, write

resource = pytest.importorskip("resource")
TEXT = table_text(wave())


@pytest.mark.parametrize("flag", ["-o", "--residual", "--report"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_not_replaced_even_through_a_link(flag, link):
    write("in.csv", TEXT)
    if link:
        link("in.csv", "alias.csv")
    done = run("denoise", "in.csv", flag, "alias.csv" if link else "./in.csv", status=2)
    assert "would replace the input" in done.stderr and Path("in.csv").read_text() == TEXT


def test_force_replaces_the_input_and_keeps_its_permissions():
    write("in.csv", TEXT).chmod(0o600)
    expected = run("denoise", "in.csv").stdout
    run("denoise", "in.csv", "-o", "in.csv", "--force")
    assert Path("in.csv").read_bytes() == expected
    assert Path("in.csv").stat().st_mode & 0o777 == 0o600


def test_the_output_of_a_private_file_is_private():
    write("in.csv", TEXT).chmod(0o600)
    run("denoise", "in.csv", "-o", "out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_leaves_the_old_output():
    write("in.csv", TEXT)
    write("out.csv", "old")

    def little_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = run("denoise", "in.csv", "-o", "out.csv", status=1, preexec_fn=little_space)
    assert "out.csv: file too large" in done.stderr
    assert listing() == ["in.csv", "out.csv"] and Path("out.csv").read_text() == "old"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named():
    write("in.csv", TEXT)
    assert "no space left" in run("denoise", "in.csv", "-o", "/dev/full", status=1).stderr


def test_an_unwritable_target_is_named():
    write("in.csv", TEXT)
    assert (
        "absent/out.csv: no such"
        in run("denoise", "in.csv", "-o", "absent/out.csv", status=1).stderr
    )


@pytest.mark.parametrize(
    ("interruption", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_an_interrupted_batch_leaves_only_whole_files_and_resumes(interruption, status):
    text = table_text(wave(3000))
    for number in range(60):
        write(f"runs/{number}.csv", text)
    expected = run("denoise", "runs/0.csv").stdout
    arguments = ["denoise", "runs", "--out-dir", "clean", "-j", "2"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while process.poll() is None and not any(Path().glob("clean/[0-9]*")):
            time.sleep(0.005)
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()  # ends when the workers have, too
    outputs = list(Path("clean").iterdir())
    assert process.returncode == status and 0 < len(outputs) < 60
    assert all(path.read_bytes() == expected for path in outputs)
    run(*arguments, "--skip-existing")
    assert len(listing("clean")) == 60
