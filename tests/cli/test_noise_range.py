"""`--noise-range` in seconds, along every kind of axis."""

import numpy as np
import pytest
from support import gaussian, report, run, write

N, QUIET = 400, 90
VALUES = 0.1 * gaussian(N) + 5 * np.sin(np.arange(N) / 9) * (np.arange(N) >= QUIET)
STAMPS = np.datetime64("2024-05-01T23:59:59.500") + np.arange(N) * np.timedelta64(10, "ms")


def write_table(header, positions):
    rows = (f"{position},{value:.5f}" for position, value in zip(positions, VALUES, strict=True))
    write("in.csv", "\n".join([f"{header},v", *rows]))


@pytest.mark.parametrize(
    ("header", "positions", "flags"),
    [
        ("time (ms)", 10 * np.arange(N), ()),
        ("time (s)", (np.arange(N) / 100 - 1.3).round(2), ()),
        ("t [ms]", 10 * np.arange(N)[::-1], ()),
        ("stamp", STAMPS, ()),
        ("time", 7 * np.arange(N), ("--rate", 100)),
        ("time", np.arange(N) / 100, ()),
    ],
)
def test_seconds_select_the_same_samples(header, positions, flags):
    write_table(header, positions)
    run("denoise", "in.csv", "--noise-range", "0s:0.9s", "--report", "report.jsonl", *flags)
    (line,) = report()
    assert line["sigma"] == pytest.approx(VALUES[:QUIET].std(ddof=1), rel=1e-4)
    is_guess = header == "time" and not flags
    assert any("took it for seconds" in note for note in line["warnings"]) == is_guess


@pytest.mark.parametrize(
    ("header", "span", "cause"),
    [
        ("wavelength (nm)", "0s:90s", "no known unit of time"),
        ("time (ms)", "0s:0.9s", "reaches past its 0.4 s"),
        ("time", "0s:0.9s", "names no unit"),
        ("time (ms)", "1s:", "reaches past its 0.4 s"),
        ("time (ms)", "0:900", "reaches past its 400 samples"),
    ],
)
def test_a_range_that_cannot_be_placed_is_refused(header, span, cause):
    write_table(header, np.arange(N))
    assert cause in run("denoise", "in.csv", "--noise-range", span, status=1).stderr


def write_groups(name, **groups):
    rows = (f"{at},{key},{v:.5f}" for key, values in groups.items() for at, v in enumerate(values))
    write(name, "\n".join(["time,sensor,v", *rows]))


def test_a_key_with_a_single_row_does_not_stop_the_others():
    write_groups("in.csv", a=VALUES, b=VALUES, stray=[1.5])
    done = run("denoise", "in.csv", "--noise-range", "0:90", "--report", "report.jsonl")
    assert [line["sigma"] for line in report()[:2]] == pytest.approx([0.1, 0.1], rel=0.2)
    assert "too few rows" in done.stderr and b"0,stray,1.50000" in done.stdout


def test_a_group_that_ends_within_the_range_is_named():
    write_groups("in.csv", a=VALUES, b=VALUES[:50])
    assert "sensor is 'b'" in run("denoise", "in.csv", "--noise-range", "0:90", status=1).stderr


def test_each_key_learns_its_own_noise_from_a_file():
    write_groups("in.csv", a=VALUES, b=10 * VALUES)
    write_groups("dark.csv", a=0.1 * gaussian(N, 1), b=gaussian(N, 2))
    run("denoise", "in.csv", "--noise-from", "dark.csv", "--report", "report.jsonl")
    assert [line["sigma"] for line in report()] == pytest.approx([0.1, 1], rel=0.2)
