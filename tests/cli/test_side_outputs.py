"""`--residual` and `--errors` replace no file unasked, and hold no raw readings."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import gaussian, report, run, table_text, wave, write


def counts(seed):
    return np.random.default_rng(seed).poisson(1.5, 400)


@pytest.mark.parametrize(
    ("option", "values", "recording"),
    [
        ("--errors", wave(), table_text(20 + wave(), header="time,temp")),
        ("--errors", wave(), table_text(20 + wave(seed=1))),
        ("--errors", counts(0), table_text(counts(1) / 10)),
        ("--residual", wave(), table_text(0.5 * gaussian(400, seed=1))),
        ("--residual", wave(), table_text(0.5 * gaussian(300))),
    ],
    ids=["other header", "larger", "rougher", "other noise", "shorter"],
)
def test_a_recording_is_replaced_only_by_force(option, values, recording):
    write("in.csv", table_text(values))
    raw = write("raw.csv", recording)
    command = ("denoise", "in.csv", "-o", "out.csv", option, raw)
    assert "--force" in run(*command, status=2).stderr
    assert raw.read_text() == recording and not Path("out.csv").exists()
    run(*command, "--force")
    assert raw.read_text() != recording


@pytest.mark.parametrize("option", ["--residual", "--errors"])
def test_an_earlier_result_and_a_smooth_recording_need_force_too(option):
    write("run1.csv", table_text(wave()))
    run("denoise", "run1.csv", option, "earlier.csv")
    write("run2.csv", table_text(0.08 + 0.01 * np.sin(np.arange(400) / 90)))
    for name in ("earlier.csv", "run2.csv"):
        before = Path(name).read_bytes()
        assert "--force" in run("denoise", "run1.csv", option, name, status=2).stderr
        assert Path(name).read_bytes() == before


def test_room_tone_of_the_same_length_is_no_residual():
    tone = 0.3 * np.sin(0.3 * np.arange(8000))
    soundfile.write("take.wav", tone + 0.01 * gaussian(8000), 8000)
    soundfile.write("room.wav", 0.01 * gaussian(8000, seed=1), 8000)
    before = Path("room.wav").read_bytes()
    run("denoise", "take.wav", "-o", "out.wav", "--residual", "room.wav", status=2)
    assert Path("room.wav").read_bytes() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "failing",
    [
        ("--residual", "/dev/full"),
        ("--errors", "/dev/full"),
        ("--report", "/dev/full"),
        ("--plot", "full.svg"),
    ],
    ids=" ".join,
)
def test_an_input_is_replaced_last(failing):
    text = table_text(wave())
    source = write("in.csv", text)
    Path("full.svg").symlink_to("/dev/full")
    run("denoise", source, "-o", source, "--force", *failing, status=1)
    assert source.read_text() == text


def test_a_run_in_place_writes_its_report_and_picture():
    source = write("in.csv", text := table_text(wave()))
    run("denoise", source, "-o", source, "--force", "--report", "report.jsonl", "--plot", "p.svg")
    assert source.read_text() != text and Path("p.svg").stat().st_size
    assert [line["name"] for line in report()] == ["volts"]


NEW_QUANTITIES = pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--derivative", 1, "-o"), np.nan),
        (("--errors",), np.nan),
        (("--residual",), 0),
    ],
    ids=["derivative", "errors", "residual"],
)
SUPPLY = np.where(np.arange(400) // 50 % 2, 12, 24)


def long_table():
    rows = (
        f"{at / 10},probe,{v:.3f}\n{at / 10},supply,{SUPPLY[at]}\n" for at, v in enumerate(wave())
    )
    return "time,sensor,v\n" + "".join(rows)


@NEW_QUANTITIES
def test_a_key_that_is_left_alone_gives_no_raw_readings(options, expected):
    run("denoise", write("in.csv", long_table()), *options, "new.csv")
    times, values = np.loadtxt("new.csv", delimiter=",", skiprows=1, usecols=(0, 2)).T
    np.testing.assert_array_equal(values[1::2], expected)
    assert np.isfinite(values[::2]).all() and times[-1] == 39.9


def test_an_appended_derivative_has_no_raw_readings():
    run("denoise", write("in.csv", long_table()), "--derivative", 1, "--append", "-o", "new.csv")
    old, new = np.loadtxt("new.csv", delimiter=",", skiprows=1, usecols=(2, 3))[1::2].T
    assert np.array_equal(old, SUPPLY) and np.isnan(new).all()


@NEW_QUANTITIES
def test_a_blank_well_gives_no_raw_readings_but_a_named_flag_stays(options, expected):
    blank = 0.04 + 0.001 * (gaussian(400) > 0)
    text = table_text(wave(), blank, SUPPLY, header="time,A1,A2,supply")
    run("denoise", write("in.csv", text), *options, "new.csv")
    columns = np.loadtxt("new.csv", delimiter=",", skiprows=1).T
    np.testing.assert_array_equal(columns[2], expected)
    np.testing.assert_array_equal(columns[3], SUPPLY)


@NEW_QUANTITIES
@pytest.mark.parametrize("suffix", [".npy", ".csv"])
def test_a_line_of_an_array_that_is_left_alone_gives_no_raw_readings(options, expected, suffix):
    np.save("in.npy", np.column_stack((np.arange(400) / 10, wave(), SUPPLY)))
    run("denoise", "in.npy", *options, f"new{suffix}")
    new = (
        np.load("new.npy") if suffix == ".npy" else np.loadtxt("new.csv", delimiter=",", skiprows=1)
    )
    np.testing.assert_array_equal(new[:, 0], np.arange(400) / 10)
    np.testing.assert_array_equal(new[:, 2], expected)


def test_a_column_that_was_not_chosen_keeps_its_heading_and_values_beside_a_derivative():
    source = write("in.csv", table_text(wave(), wave(seed=1), header="time,x,y"))
    lines = run("denoise", source, "-c", "x", "--derivative", 1).stdout.decode().splitlines()
    kept = [line.split(",")[2] for line in source.read_text().splitlines()]
    assert [line.split(",")[2] for line in lines] == kept
