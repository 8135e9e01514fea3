"""What the summary, the report and a printed `Result` tell the data's owner."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ENVIRONMENT, ROOT, gaussian, report, run, table_text, treat, wave, write

from blockshrink import denoise
from blockshrink.cli import summary
from blockshrink.cli.plot_data import AxisLabel
from blockshrink.cli.report import signal_line
from blockshrink.estimator.remarks import in_python
from blockshrink.noise.model import NONE, DoubtfulNoise
from blockshrink.text_layout import columns_of


def words(text):
    return " ".join(text.split())


def printed(outcome, capsys):
    summary.show([outcome], None, None)
    text = capsys.readouterr().err
    assert max(map(columns_of, text.splitlines())) <= 80
    return words(text)


def with_diagnostics(outcome, **changes):
    signals = [s._replace(diagnostics=replace(s.diagnostics, **changes)) for s in outcome.signals]
    return replace(outcome, signals=signals)


def troubled(n=3000):
    """A slow wave at 500 Hz, with noise, hum and a spike at index 1234."""
    time = np.arange(n) / 500
    values = np.sin(3 * time) + 0.1 * gaussian(n) + 0.4 * np.sin(2 * np.pi * 50 * time)
    values[1234] += 8
    return values


def test_hum_and_spikes_are_named_with_their_option_and_reported():
    rows = (f"{2 * at},{value:.4f}" for at, value in enumerate(troubled()))
    write("in.csv", "\n".join(["time (ms),v", *rows]))
    kept = words(run("denoise", "in.csv", "--report", "report.jsonl").stderr)
    assert re.search(r"Kept 50(\.0\d)? Hz hum of 0\.28\d?; --remove hum removes it", kept)
    assert "--remove spikes removes" in kept and "SURE" not in kept and "%" not in kept
    (line,) = report()
    assert line["hum"] == pytest.approx({"frequency": 50, "rms": 0.283, "removed": False}, 0.03)
    spikes = line["spikes"]
    assert 1234 in spikes["indices"] and not spikes["removed"]
    assert spikes["positions"] == [2 * index for index in spikes["indices"]]

    flags = ("--remove", "hum,spikes", "--report", "report.jsonl")
    removed = words(run("denoise", "in.csv", *flags).stderr)
    assert "--remove" not in removed and re.search(r"Largest change -[78]\.\d+ at 2468 ms", removed)
    change = report()[0]["largest_change"]
    assert change == pytest.approx({"size": -8, "index": 1234, "position": 2468}, abs=0.5)


def test_the_largest_change_of_a_group_is_found_in_its_file():
    source = ROOT / "samples/logger.csv"
    done = run("denoise", source, "-o", "out.csv", "--report", "report.jsonl")
    before, after = pd.read_csv(source), pd.read_csv("out.csv")
    changes = after.iloc[:, 2] - before.iloc[:, 2]
    assert [line["group"] for line in report()] == [{"sensor": s} for s in before.sensor[:3]]
    for line in report():
        change, sensor = line["largest_change"], line["group"]["sensor"]
        assert changes[before.sensor == sensor].abs().idxmax() == change["index"]
        assert change["size"] == pytest.approx(changes[change["index"]], abs=0.01)
        assert change["position"] == before.time[change["index"]]
        assert change["position"].replace("T", " ") in done.stderr
        assert f"[sensor={sensor}]" in done.stderr


def test_keys_with_nothing_to_say_are_null():
    outcome, _ = treat(table_text(wave()), strength=0)
    line = signal_line(outcome.signals[0], outcome)
    assert [line[key] for key in ("group", "hum", "spikes", "largest_change")] == [None] * 4


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("sigma", [0.0, 1e-4])
def test_doubt_is_given_its_size_and_option_and_no_false_certainty(count, sigma, capsys):
    outcome, _ = treat(table_text(*[wave()] * count, header="t" + ",v" * count))
    doubt = DoubtfulNoise(0.25, "--noise colored")
    outcome = with_diagnostics(outcome, sigma=sigma, rms_error=sigma / 7, doubtful_noise=doubt)
    text = printed(outcome, capsys)
    assert "up to 0.25" in text and "--noise colored removes it" in text and "--noise-from" in text
    assert "dB" not in text and "1.4e-05" not in text and "no noise" not in text
    line = signal_line(outcome.signals[0], outcome)
    assert line["doubtful_noise"] == {"sigma": 0.25, "option": "--noise colored"}


def test_noise_that_could_not_be_told_is_not_called_absent(capsys):
    outcome, _ = treat(table_text(wave()), strength=0)
    unknown = {"noise": NONE.name, "finding": NONE.finding, "sigma": 0.0, "rms_error": 0.0}
    text = printed(with_diagnostics(outcome, doubtful_noise=None, **unknown), capsys)
    assert "Removed nothing Error left not known" in text and "--noise-from" in text
    assert "no noise" not in text


@pytest.mark.parametrize("n", [40, 3000])
def test_a_steady_reading_is_kept_and_given_with_its_mean(n, capsys):
    steady, moving = 20 + 0.5 * gaussian(n), 20 + 0.5 * gaussian(n) + np.linspace(0, 2, n)
    outcome, output = treat(table_text(steady))
    assert output.decode() == table_text(steady)
    for text, option in (
        (printed(outcome, capsys), "--noise white"),
        (repr(denoise(steady)), 'noise="white"'),
    ):
        mean, error = map(float, re.search(r"it is (\S+) \+/- (\S+)", words(text)).groups())
        assert mean == pytest.approx(steady.mean(), abs=error / 10) and option in text
        assert error == pytest.approx(steady.std() / n**0.5, rel=0.05)
    assert np.std(denoise(steady, noise="white").signal) < 0.2 * steady.std()
    assert "steady" not in printed(treat(table_text(moving))[0], capsys)


@pytest.mark.parametrize(
    ("header", "order", "unit"),
    [("t (s),x (m)", 1, "m/s"), ("t (ms),x", 2, "per ms squared"), ("t,x", 1, "per unit of t")],
)
def test_a_derivative_has_its_own_error_and_unit(header, order, unit):
    write("in.csv", table_text(wave(), header=header))
    done = run("denoise", "in.csv", "--derivative", order, "--report", "report.jsonl")
    error = re.search(rf"Error left about (\S+) {unit} in the derivative", words(done.stderr))
    assert float(error[1]) == pytest.approx(report()[0]["risk"] ** 0.5, rel=0.05)


def test_long_and_wide_names_and_huge_values_fit_in_80_columns(capsys):
    names = ["温度" * 30, "a rather long name " * 6, "b", "c"]
    rows = (",".join([str(at), *[f"{1e160 * value:.5e}"] * 4]) for at, value in enumerate(wave()))
    outcome, _ = treat("\n".join([",".join(["t", *names]), *rows]))
    assert "e+159" in printed(outcome, capsys)
    assert "e+159" in printed(replace(outcome, signals=outcome.signals[:2]), capsys)


def test_the_report_of_huge_values_is_strict_json():
    np.save("in.npy", 1e160 * troubled())
    run("denoise", "in.npy", "--rate", 500, "-v", "--report", "report.jsonl")
    line = json.loads(Path("report.jsonl").read_text(), parse_constant=pytest.fail)
    assert line["risk"] is None and line["hum"]["rms"] == pytest.approx(2.83e159, rel=0.05)


def test_verbose_adds_the_method_and_the_default_needs_no_rich(monkeypatch):
    write("in.csv", table_text(wave()))
    assert re.search(r"blend of .*%\).*SURE", words(run("denoise", "in.csv", "-v").stderr))
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPROFILEIMPORTTIME", "1")
    imports = run("denoise", "in.csv").stderr
    assert "numpy" in imports and " rich" not in imports


@pytest.mark.parametrize(
    ("axis", "position", "text"),
    [
        (AxisLabel(), None, "sample 1,235"),
        (AxisLabel("t", "s", step=0.004), 3.6720000001, "3.672 s"),
        (AxisLabel("MJD", step=1e-5), 52753.27812, "52753.27812"),
        (AxisLabel("x", "nm", step=2), 0.0, "0 nm"),
        (AxisLabel("day", is_date=True, step=86400), 86400.0, "1970-01-02"),
        (AxisLabel("day", is_date=True, step=60), 86400.0, "1970-01-02 00:00:00"),
        (AxisLabel("day", is_date=True, step=0.01), -0.25, "1969-12-31 23:59:59.750"),
    ],
)
def test_a_place_is_as_precise_as_its_axis(axis, position, text):
    assert axis.place(1234, position) == text


def test_a_result_prints_the_same_account_with_python_arguments():
    dates = pd.date_range("2024-05-01", periods=3000, freq="2ms")
    frame = pd.DataFrame({"a": troubled(), "site": "x", "b\x1b": wave(3000)}, index=dates)
    text = repr(denoise(frame))
    assert 'in a; remove="hum" removes it' in words(text) and "2024-05-01 00:00:0" in text
    assert "--" not in text and "\x1b" not in text and max(map(len, text.splitlines())) <= 80
    assert "at index 1234" in repr(denoise(troubled(), rate=500, remove="spikes"))


@pytest.mark.parametrize(
    ("command", "python"),
    [
        ("Try --noise colored.", 'Try noise="colored".'),
        ("--sigma 1.6e-05 removes it", "sigma=1.6e-05 removes it"),
        ("Try --strength 1. Or --joint", "Try strength=1. Or joint=True"),
        ("with --sigma, or --noise-from FILE", "with sigma=, or noise_from="),
    ],
)
def test_options_are_respelled_for_python(command, python):
    assert in_python(command) == python


def test_the_blocks_of_huge_single_precision_values_are_numbers():
    np.save("in.npy", (1e37 * (8 + wave())).astype(np.float32))
    blocks = run("denoise", "in.npy", "-o", "out.npy", "-v").stderr.partition("Oracle risk")[2]
    assert "e+7" in blocks and "nan" not in blocks
