"""Nothing derived is more readable than its source."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, ENVIRONMENT, run, table_text, wave, write

if sys.platform == "win32":
    pytest.skip("needs POSIX permissions", allow_module_level=True)

TEXT = table_text(wave(100))
SIDES = ("-o", "out.csv", "--residual", "rest.csv", "--report", "r.jsonl", "--plot", "plot.png")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def other_group():
    groups = {1234} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("needs a second group")
    return groups.pop()


def modes(*names):
    return {Path(name).stat().st_mode & 0o777 for name in names}


def test_everything_made_from_private_stdin_is_private():
    write("in.csv", TEXT).chmod(0o600)
    write("out.csv", "readable by all, so far")
    with Path("in.csv").open() as stdin:
        subprocess.run([*COMMAND, "denoise", *SIDES], stdin=stdin, env=ENVIRONMENT, check=True)
    assert modes(*SIDES[1::2]) == {0o600}


def test_a_pipe_or_a_public_file_leaves_it_to_the_umask():
    run("denoise", "-o", "piped.csv", stdin=TEXT.encode())
    run("denoise", "piped.csv", "-o", "out.csv", "--report", "r.jsonl")
    assert modes("piped.csv", "out.csv", "r.jsonl") == {0o644}


def test_what_a_group_may_read_goes_to_that_group(other_group):
    write("in.csv", TEXT).chmod(0o640)
    os.chown("in.csv", -1, other_group)
    run("denoise", "in.csv", *SIDES)
    assert modes(*SIDES[1::2]) == {0o640}
    assert {Path(name).stat().st_gid for name in SIDES[1::2]} == {other_group}


def test_a_group_that_cannot_be_kept_reads_nothing(other_group, monkeypatch):
    from blockshrink.cli.delivery import Audience, create_draft

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    create_draft(Path("draft"), Path("final"), Audience(everyone=False, group=other_group))
    assert modes("draft") == {0o600}


def test_what_covers_many_files_is_as_private_as_any_of_them():
    write("runs/open.csv", TEXT)
    write("runs/secret.csv", TEXT).chmod(0o600)
    run("denoise", "runs", "--out-dir", "clean", "--report", "r.jsonl", "--plot", "all.png")
    assert modes("clean/open.csv") == {0o644}
    assert modes("clean/secret.csv", "r.jsonl", "all.png") == {0o600}
    run("compare", "runs/open.csv", "--truth", "runs/secret.csv", "--report", "c.jsonl")
    assert modes("c.jsonl") == {0o600}
