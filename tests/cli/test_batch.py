"""Many files at once."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from support import report, run, table_text, wave, write

NAMES = ["a.csv", "day1/b.CSV", "day1/deep/c.txt"]


@pytest.fixture(autouse=True)
def runs(in_scratch_folder):
    for seed, name in enumerate(NAMES):
        write(f"runs/{name}", table_text(wave(100, seed)))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_folder_keeps_its_paths_and_does_not_depend_on_jobs():
    write("runs/notes.pdf", "%PDF")
    done = run("denoise", "runs", "--out-dir", "two", "-j", 2, "--residual", "rest")
    run("denoise", "runs", "--out-dir", "one", "-j", 1)
    assert contents("one") == contents("two")
    assert sorted(contents("two")) == sorted(contents("rest")) == NAMES
    assert contents("two")["a.csv"] == run("denoise", "runs/a.csv").stdout
    assert "3 denoised" in done.stderr and "Passed over notes.pdf" in done.stderr


def test_a_glob_keeps_paths_from_its_root():
    run("denoise", "runs/day1/**/*.txt", "runs/a.csv", "--out-dir", "clean")
    assert sorted(contents("clean")) == ["a.csv", "deep/c.txt"]


def test_an_empty_glob_is_an_error():
    assert "no file matches" in run("denoise", "*.wav", "--out-dir", "clean", status=2).stderr


def test_a_bad_file_is_named_and_the_rest_finish():
    write("runs/bad.npy", b"\x93NUMPY\x01\0")
    done = run("denoise", "runs", "--out-dir", "clean", "--report", "report.jsonl", status=1)
    assert f"{Path('runs/bad.npy')}: its NPY header is damaged" in done.stderr
    assert sorted(contents("clean")) == NAMES and len(report()) == 4
    assert [set(line) for line in report() if "bad" in line["input"]] == [{"input", "error"}]


def test_existing_outputs_are_kept_resumed_or_forced():
    command = ("denoise", "runs", "--out-dir", "clean", "--report", "report.jsonl")
    run(*command)
    whole = contents("clean")
    write("clean/a.csv", "mine")
    Path("clean/day1/b.CSV").unlink()
    assert "--skip-existing" in run(*command, status=2).stderr and len(contents("clean")) == 2
    run(*command, "--skip-existing")
    assert contents("clean") == whole | {"a.csv": b"mine"} and len(report()) == 3
    run(*command, "--force")
    assert contents("clean") == whole


def test_colliding_outputs_are_refused_before_any_work():
    write("other/a.csv", table_text(wave()))
    done = run("denoise", "runs", "other", "--out-dir", "clean", "--force", status=2)
    assert (
        f"two outputs would go to {Path('clean/a.csv')}" in done.stderr
        and not Path("clean").exists()
    )


def test_outputs_inside_the_input_folder_are_not_read_again():
    for _ in range(2):
        run("denoise", "runs", "--out-dir", "runs/clean", "--force")
    assert sorted(contents("runs/clean")) == NAMES


def test_one_noise_sample_serves_the_batch():
    np.save("floor.npy", sample := np.random.default_rng(0).normal(0, 0.4, 5000))
    run(
        "denoise", "runs", "--out-dir", "o", "--noise-from", "floor.npy", "--report", "report.jsonl"
    )
    assert [line["sigma"] for line in report()] == [pytest.approx(sample.std(ddof=1))] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")
@pytest.mark.parametrize("search", ["runs", "runs/**/*.[cCt]*", "runs/**"])
def test_looping_links_and_pipes_do_not_stop_a_search(search):
    Path("runs/loop.csv").symlink_to("loop.csv")
    Path("runs/day1/up").symlink_to("..")
    Path("runs/day1/here").symlink_to(".")
    os.mkfifo("runs/pipe.csv")
    done = run("denoise", search, "--out-dir", "runs/clean", "-q", status=1)
    assert done.stderr.count("\n") == 1 and "runs/loop.csv: too many levels" in done.stderr
    assert sorted(contents("runs/clean")) == NAMES


def test_a_bare_column_of_noise_serves_as_the_sample():
    np.savetxt("floor.txt", sample := np.random.default_rng(0).normal(0, 0.4, 500))
    run("denoise", "runs/a.csv", "--noise-from", "floor.txt", "--report", "report.jsonl")
    assert report()[0]["sigma"] == pytest.approx(sample.std(ddof=1))
