"""Inputs survive, and no output is left half written."""

import os
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, ENVIRONMENT, listing, report, request, run, table_text, wave, write

from blockshrink.cli.plan import Task
from blockshrink.cli.running import run_task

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
    "arguments",
    [
        ("denoise", "d", "--out-dir", "o", "--report", "d/0.csv"),
        ("denoise", "d", "--out-dir", "o", "--report", "d/0.csv", "--force"),
        ("denoise", "--out-dir", "o", "--report", "d/0.csv", "d/1.csv"),
        ("denoise", "--report", "d/0.csv", "d/1.csv"),
        ("denoise", "--residual", "d/0.csv", "d/1.csv"),
        ("denoise", "--errors", "d/0.csv", "d/1.csv"),
        ("denoise", "d/1.csv", "--report", "chat.jsonl"),
        ("denoise", "d/1.csv", "--plot", "link.svg"),
        ("denoise", "d/1.csv", "--residual", "notes.txt"),
        ("denoise", "d/1.csv", "--errors", "notes.txt"),
        ("denoise", "d", "--out-dir", "o", "--residual", "d/0.csv"),
        ("denoise", "d/1.csv", "--out-dir", "o", "--skip-existing", "--residual", "raw"),
        ("denoise", "d/1.csv", "--out-dir", "o", "--skip-existing", "--errors", "raw"),
        ("compare", "--report", "d/0.csv", "d/1.csv"),
        ("simulate", "--report", "d/0.csv"),
        ("simulate", "--plot", "link.svg"),
        ("minimax", "--report", "d/0.csv"),
    ],
    ids=" ".join,
)
def test_a_side_output_replaces_no_file_of_another_kind(arguments):
    before = dict.fromkeys(("d/0.csv", "d/1.csv", "raw/1.csv"), TEXT)
    before |= {"notes.txt": "Order more film.\n", "chat.jsonl": '{"input": "a", "output": "b"}\n'}
    for name, content in before.items():
        write(name, content)
    Path("link.svg").symlink_to("d/0.csv")
    run(*arguments, status=2)
    assert {name: Path(name).read_text() for name in before} == before
    assert not Path("o").exists()


def test_a_run_with_force_replaces_its_side_outputs():
    sides = ("--report", "report.jsonl", "--residual", "rest.csv", "--plot", "plot.svg")
    sides += ("--errors", "errors.npy")
    found = []
    write("in.csv", table_text(wave(100)))
    for strength in (1, 0.7):
        run("denoise", "in.csv", "--strength", strength, "--force", *sides)
        found.append([Path(name).read_bytes() for name in sides[1::2]])
    assert all(first != second for first, second in zip(*found, strict=True))
    assert len(report()) == 1


@pytest.mark.parametrize(
    "redirected",
    [
        "-o out.csv --report /dev/stdout >> log",
        "-o out.csv --report /dev/stderr 2>> log",
        "-o out.csv --report /dev/fd/3 3>> log",
        "-o out.csv --report link >> log",
        "-o /dev/stdout >> log",
    ],
)
def test_a_log_opened_for_appending_is_appended_to(redirected):
    write("in.csv", TEXT)
    write("log", "earlier\n")
    Path("link").symlink_to("/dev/stdout")
    script = f'"$@" denoise in.csv -q {redirected}'
    subprocess.run(["sh", "-c", script, "sh", *COMMAND], env=ENVIRONMENT, check=True)
    earlier, added, *_ = Path("log").read_text().splitlines()
    assert earlier == "earlier" and "volts" in added


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".wav", ".flac"])
def test_nothing_is_open_or_mapped_when_a_file_is_replaced(suffix, monkeypatch):
    """Windows cannot rename such a file."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs Linux's list of mappings")
    run("generate", "doppler", "-n", 1000, "-o", source := Path(f"in{suffix}"))
    monkeypatch.setattr("blockshrink.formats.grid.HELD_BYTES", 0)  # as for a long file
    in_use, rename = [], Path.replace

    def watched(draft, final):
        descriptors = [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]
        held = Path("/proc/self/maps").read_text().split() + descriptors
        in_use.append([name for name in held if name in (str(draft), str(final))])
        return rename(draft, final)

    monkeypatch.setattr(Path, "replace", watched)
    assert not run_task(Task(source, source, None, None, in_batch=False), request(), jobs=1).error
    assert in_use == [[]]
