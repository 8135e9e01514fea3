"""`check`, `--resolution`, `--times`, `--across-files`, and what a paper needs of the report."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, bell, gaussian, left, listing, report, run, table_text, wave, write

from blockshrink import __version__, denoise
from blockshrink.cli import experiment
from blockshrink.cli.plan import Task

X = np.arange(2000)
NOISY = 5 * np.sin(X / 200) + gaussian(2000)


def column(source, number=1):
    text = io.BytesIO(source) if isinstance(source, bytes) else source
    return np.loadtxt(text, delimiter=",", skiprows=1)[:, number]


def test_check_tells_what_a_real_peak_would_keep():
    write("in.csv", table_text(NOISY, header="time (s),volts"))
    shown = run(
        "check", "in.csv", "--report", "report.jsonl", "--plot", "check.png"
    ).stdout.decode()
    lines = report()
    assert sorted({line["width"] for line in lines}) == [0.03, 0.1, 0.3, 1] and len(lines) == 20
    assert "--resolution 0.03 " in shown and max(map(len, shown.splitlines())) <= 80
    assert Path("check.png").read_bytes().startswith(b"\x89PNG")
    plain = denoise(NOISY).signal
    for line in lines[5:10]:
        places, height = X[70:-70:60], line["height"]
        outputs = (denoise(NOISY + height * bell(X, at, 10)).signal[at] for at in places)
        real = np.mean([*outputs] - plain[places]) / height
        assert line["kept"] == pytest.approx(real, abs=0.13)
        assert f"{line['kept']:.0%}" in shown


def test_check_shows_what_a_resolution_keeps_and_costs():
    write("in.csv", table_text(NOISY))
    run("check", "in.csv", "--resolution", 0.07, "--report", "report.jsonl")
    wide = [line for line in report() if line["width"] >= 0.07]
    assert wide[0]["width"] == 0.07 and min(line["kept"] for line in wide) > 0.94
    outputs = [denoise(gaussian(2000, seed), resolution=7).signal for seed in range(5)]
    rises = np.mean([np.sum(np.diff(1 * (each > wide[1]["height"])) > 0) for each in outputs])
    assert wide[1]["false_peaks"] == pytest.approx(rises, rel=0.4)


@pytest.mark.parametrize("options", [("--joint",), ("--derivative", 1), ("--rule", "blockjs")])
def test_check_takes_the_options_that_shape_the_result(options):
    write("in.csv", table_text(*(wave(300, seed) for seed in range(4)), header="time,a,b,c,d"))
    run("check", "in.csv", "--report", "plain.jsonl")
    shown = run("check", "in.csv", *options, "--report", "report.jsonl").stdout.decode()
    assert {line["name"] for line in report()} == {*"abc"} and "1 more" in shown
    assert [line["kept"] for line in report()] != [line["kept"] for line in report("plain.jsonl")]


def test_check_says_so_if_nothing_is_removed():
    write("in.csv", table_text(wave()))
    assert b"every peak survives" in run("check", "in.csv", "--strength", 0).stdout


@pytest.mark.parametrize(
    "command", [("denoise", "-o", "out.csv"), ("check", "--report", "r.jsonl")]
)
@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--resolution", 0), 2, "above 0"),
        (("--resolution", "inf"), 2, "finite"),
        (("--resolution", 9), 1, "in.csv: a resolution of 9 s is wider than the whole signal"),
        (("--resolution", 0.001), 1, "lie 0.01 s apart"),
        (("--times", "clock"), 1, "Choose from 1 (time (s)), 2 (volts)"),
        (("--times", 2, "-c", 2), 1, "two options name"),
    ],
)
def test_a_bad_width_or_column_writes_nothing(command, options, status, words):
    write("in.csv", table_text(wave(), header="time (s),volts"))
    assert words in run(*command, "in.csv", *options, status=status).stderr
    assert listing() == ["in.csv"]


@pytest.mark.parametrize("lines", [3, 20])
def test_times_names_a_line_of_an_array(lines):
    times = np.sort(np.random.default_rng(0).uniform(0, 10, 500))
    array = np.sin(times) + 0.01 * gaussian((lines, 500))
    array[-2] = times
    np.save("in.npy", array)
    run("denoise", "in.npy", "--times", lines - 1, "--derivative", 1, "-o", "out.npy")
    output = np.load("out.npy")
    assert np.array_equal(output[-2], times) and np.std(output[0] - np.cos(times)) < 0.02


def test_live_keeps_faint_peaks_at_a_resolution():
    tops = X[200:-100:130]
    tables = (table_text(NOISY + k * sum(bell(X, at, 10) for at in tops)).encode() for k in (1, 0))
    a, b = (column(run("denoise", "--live", "--resolution", 0.1, stdin=t).stdout) for t in tables)
    assert (a - b)[tops].mean() == pytest.approx(1, abs=0.05)
    assert left(b, 5 * np.sin(X / 200), NOISY) < 0.2
    done = run("denoise", "--live", "--resolution", 0.01, stdin=table_text(wave()).encode())
    assert "keeps the noise too" in " ".join(done.stderr.split())


@pytest.mark.parametrize("live", [(), ("--live",)])
def test_a_heading_that_crosses_north_is_denoised(live):
    truth = 25 * np.sin(X / 90)
    write("in.csv", table_text((truth + 4 * gaussian(2000)) % 360, header="time,heading"))
    run("denoise", "in.csv", "-o", "out.csv", *(live or ("--residual", "rest.csv")))
    output = column("out.csv")
    assert np.std((output - truth + 180) % 360) < 1.2 and 0 <= output.min() < output.max() <= 360
    assert live or np.abs(column("rest.csv")).max() < 20


def test_the_summary_says_below_what_size_peaks_are_weakened():
    write("in.csv", table_text(NOISY))
    summary = run("denoise", "in.csv", "-o", "out.csv").stderr
    (found,) = re.findall(
        r"Weakened peaks +under (\S+) if 3 samples wide, or (\S+) if 30;", summary
    )
    plain, places = denoise(NOISY).signal, X[150:-150:100]
    for width, height in zip((3, 30), map(float, found), strict=True):
        kept = [
            np.mean(
                [denoise(NOISY + h * bell(X, at, width)).signal[at] - plain[at] for at in places]
            )
            / h
            for h in (height / 2, 1.5 * height)
        ]
        assert kept[0] < 0.9 < kept[1]


def test_the_report_has_the_version_and_a_methods_sentence():
    write("in.csv", table_text(NOISY, header="time (s),volts"))
    run("denoise", "in.csv", "--resolution", 0.5, "--strength", 1.2, "--report", "report.jsonl")
    (line,) = report()
    assert line["version"] == __version__ and line["options"]["resolution"] == 0.5
    for words in (f"blockshrink {__version__}", "white", "James-Stein", "0.5 s wide", "1.2"):
        assert words in line["methods"]
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


K = np.arange(30)[:, None]
SPECTRA = (1 + np.sin(K / 9) / 3) * bell(X[:400], 150, 20) + K / 30 * bell(X[:400], 300, 40)
MEASURED = (SPECTRA + 0.2 * gaussian(SPECTRA.shape)).round(4)
EXPERIMENT = ("denoise", "runs", "--across-files", "--report", "report.jsonl", "--out-dir")


@pytest.fixture
def runs(in_scratch_folder):
    for number, each in enumerate(MEASURED):
        write(f"runs/{number:02}.csv", table_text(each, header="wavelength,absorbance"))


def outputs(folder):
    return np.array([column(f"{folder}/{number:02}.csv") for number in range(30)])


@pytest.mark.parametrize("joint", [False, True])
def test_a_folder_gains_as_much_as_one_file(runs, joint):
    run(*EXPERIMENT, "clean", *["--joint"] * joint)
    together = denoise(MEASURED, axis=1, joint=joint)
    np.testing.assert_allclose(outputs("clean"), together.signal, atol=2e-3)
    assert [line["sigma"] for line in report()] == pytest.approx(together.sigma, rel=1e-3)
    assert not joint or left(outputs("clean"), SPECTRA, MEASURED) < 0.02


def test_odd_and_bad_files_do_not_disturb_the_others(runs):
    run(*EXPERIMENT, "first", "--joint")
    write("runs/short.csv", table_text(wave(300), header="wavelength,absorbance"))
    write("runs/words.csv", "no numbers\n")
    write(
        "runs/vast.csv",
        "wavelength,absorbance\n"
        + "".join(f"{k / 100:.2f},{v}e299\n" for k, v in enumerate(MEASURED[0])),
    )
    done = run(*EXPERIMENT, "clean", "--joint", status=1)
    assert "short.csv" in done.stderr.partition("denoised alone")[0].rpartition("Note")[2]
    assert "words.csv: it has no rows" in done.stderr and "vast.csv: values of" in done.stderr
    assert Path("clean/short.csv").read_bytes() == run("denoise", "runs/short.csv").stdout
    np.testing.assert_allclose(outputs("clean"), outputs("first"), atol=0.01)


def test_an_experiment_of_several_lots_is_the_same_however_it_is_run():
    noisy = np.sin(X[:60] / 6) + 0.2 * gaussian((300, 60))
    Path("runs").mkdir()
    for number, each in enumerate(noisy):
        np.save(f"runs/{number:03}.npy", each)

    def written(folder, *options):
        run(*EXPERIMENT, folder, "--joint", *options)
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]

    one = written("one", "-j", 1)
    assert len(one) == 300 and written("two", "-j", 2) == one
    Path("two/007.npy").unlink()
    assert written("two", "--skip-existing") == one
    assert len({round(line["sigma"], 6) for line in report()}) < 60


def test_lots_are_bounded_in_files_and_in_bytes(monkeypatch):
    monkeypatch.setattr(experiment, "LOT_BYTES", 1000)
    paths = [write(f"{number}.csv", "1" * (300 if number < 20 else 1)) for number in range(700)]
    tasks = [Task(path, path, None, None, in_batch=True) for path in paths]
    lots = experiment.lots_of(tasks)
    assert [task for lot in lots for task in lot] == tasks and max(map(len, lots)) <= 256
    assert max(sum(task.source.stat().st_size for task in lot) for lot in lots) <= 1500


def test_sweeps_line_up_whenever_each_began():
    for number, each in enumerate(MEASURED):
        rows = (f"{1000 * number + k / 10:.1f},{value}\n" for k, value in enumerate(each))
        write(f"runs/{number:02}.csv", "time (s),current\n" + "".join(rows))
    run(*EXPERIMENT, "clean", "--joint")
    assert left(outputs("clean"), SPECTRA, MEASURED) < 0.02


def test_across_files_needs_a_batch():
    write("in.csv", table_text(wave()))
    assert "--out-dir" in run("denoise", "in.csv", "--across-files", status=2).stderr


def test_a_file_that_the_width_does_not_suit_is_refused_in_an_experiment(runs):
    rows = (f"{k},{value}\n" for k, value in enumerate(MEASURED[0]))
    write("runs/coarse.csv", "wavelength,absorbance\n" + "".join(rows))
    done = run(*EXPERIMENT, "clean", "--resolution", 0.2, status=1)
    assert "coarse.csv: a resolution" in done.stderr and len(listing("clean")) == 30


@pytest.mark.parametrize(
    ("values", "stretch"), [(NOISY % 360, 1), (NOISY.repeat(4), 4)], ids=["angles", "held"]
)
def test_check_sees_through_wrapped_and_held_readings(values, stretch):
    write("plain.csv", table_text(NOISY)), write("in.csv", table_text(values))
    run("check", "plain.csv", "--report", "plain.jsonl")
    run("check", "in.csv", "--report", "report.jsonl")
    for plain, line in zip(report("plain.jsonl"), report(), strict=True):
        assert line["width"] == pytest.approx(stretch * plain["width"])
        assert line["kept"] == pytest.approx(plain["kept"], abs=0.05)
