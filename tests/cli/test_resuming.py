"""`--skip-existing`, and the report that it carries on."""

import shutil
from pathlib import Path

import pytest
from support import report, run, table_text, wave, write

BATCH = ("denoise", "runs", "--out-dir", "clean", "--report", "report.jsonl")


@pytest.fixture(autouse=True)
def runs(in_scratch_folder):
    write("runs/a.csv", table_text(wave(100), wave(100, 1), header="time,left,right"))
    write("runs/day1/a.csv", table_text(wave(100, 2)))
    write("runs/bad.csv", "no numbers")


def mend():
    write("runs/bad.csv", table_text(wave(100, 3)))


@pytest.mark.parametrize("spelling", ["absolute", "roundabout", "from inside", "one file"])
def test_lines_survive_any_spelling_of_the_paths(spelling):
    run(*BATCH, status=1)
    finished = [line for line in report() if "error" not in line]
    mend()
    folder, source, out_dir = {
        "absolute": (".", Path("runs").resolve(), Path("clean").resolve()),
        "roundabout": (".", "clean/../runs/**/*.csv", "runs/../clean"),
        "from inside": ("runs", ".", "../clean"),
        "one file": (".", "runs/bad.csv", "clean"),
    }[spelling]
    where = ("--out-dir", out_dir, "--report", Path("report.jsonl").resolve())
    assert not run("denoise", source, *where, "--skip-existing", "-q", cwd=folder).stderr
    (new,) = [line for line in report() if line not in finished]
    assert len(report()) == 4 and new["output"].endswith("bad.csv")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_report_of_an_earlier_release_is_read_back_whole(release):
    shutil.copy(Path(__file__).parent / f"data/report-{release}.jsonl", "report.jsonl")
    finished = [line for line in report() if "error" not in line]
    write("clean/a.csv", "done")
    write("clean/day1/a.csv", "done")
    mend()
    assert not run(*BATCH, "--skip-existing", "-q").stderr
    assert len(finished) == 3 and len(report()) == 4
    assert [line for line in report() if "bad" not in line["input"]] == finished


def test_a_torn_last_line_and_the_lines_of_a_deleted_output_are_dropped():
    mend()
    run(*BATCH)
    whole = Path("report.jsonl").read_bytes()
    write("report.jsonl", whole + whole[:40])
    Path("clean/a.csv").unlink()
    run(*BATCH, "--skip-existing")
    assert Path("report.jsonl").read_bytes() == whole


def test_changed_options_are_pointed_out():
    mend()
    run(*BATCH, "--strength", 0.5, "--noise", "White")
    assert report()[0]["options"] == {"strength": 0.5, "noise": "white"}
    resume = (*BATCH, "--skip-existing", "-q", "--noise", "white")
    assert not run(*resume, "--strength", "0.50", "-j", 1).stderr
    warning = run(*resume, "--residual", "rest").stderr
    assert "--strength was 0.5 and is not given" in warning and "--noise" not in warning
    assert "without the --residual" in warning
    Path("report.jsonl").unlink()
    assert "no earlier lines" in run(*resume).stderr
