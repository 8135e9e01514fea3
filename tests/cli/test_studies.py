"""generate, compare, simulate and minimax."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import pair, report, run

from blockshrink.study.signals import NAMES, NOISES

FORMATS = {
    "csv": lambda name: np.loadtxt(name, delimiter=",", skiprows=1)[:, 1],
    "npy": np.load,
    "wav": lambda name: soundfile.read(name)[0],
}


@pytest.mark.parametrize("kind", FORMATS)
def test_generate_writes_a_noisy_signal_and_its_truth(kind):
    run("generate", "Bumps", "-n", 3000, "--snr", 7, "-o", f"in.{kind}", "--truth", f"true.{kind}")
    noisy, truth = (FORMATS[kind](f"{name}.{kind}") for name in ("in", "true"))
    assert len(noisy) == 3000 and truth.std() / np.std(noisy - truth) == pytest.approx(7, rel=0.05)


def test_generate_is_seeded_and_pipes_into_denoise():
    first, again, other = (run("generate", "doppler", "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other
    assert "white" in run("denoise", stdin=first).stderr
    assert "Use doppler, bumps" in run("generate", "dopler", status=2).stderr


@pytest.mark.parametrize("name", NAMES)
def test_every_signal_can_be_made(name):
    truth, noisy = pair(name, 1024)
    assert truth.std() == pytest.approx(10) and noisy.shape == (1024,)


@pytest.mark.parametrize("kind", [kind for kind in NOISES if kind != "none"])
def test_every_noise_has_the_ratio_asked_for(kind):
    truth, noisy = pair("doppler", 2**15, 5, kind)
    assert truth.std() / np.std(noisy - truth) == pytest.approx(5, rel=0.1)


def test_compare_ranks_by_an_estimate_that_follows_the_real_error():
    run("generate", "blocks", "-o", "in.csv", "--truth", "true.csv")
    shown = run("compare", "in.csv", "--truth", "true.csv", "--report", "report.jsonl").stdout
    risks, errors = np.array([(line["risk"], line["mse"]) for line in report()]).T
    assert np.all(np.diff(risks) >= 0) and errors[0] < 1.2 * errors.min()
    assert np.corrcoef(risks, errors)[0, 1] > 0.95 and not report()[-1]["tied"]
    assert b"Real error" in shown
    run("denoise", "in.csv", *shown.decode().split("Use:")[1].split()[:4])


def test_compare_says_when_it_cannot_tell():
    run("generate", "heavisine", "-n", 512, "-o", "in.npy")
    shown = run("compare", "in.npy", "--basis", "sym7,sym8", "--rule", "ti").stdout
    assert b"too close to tell" in shown


def test_simulate_reproduces_the_first_column_of_table_1():
    run("simulate", "--rule", "geometric", "--report", "report.jsonl")
    assert set(report()[0]) == {"signal", "n", "rule", "mse", "standard_error", "published"}
    close = [abs(line["mse"] / line["published"] - 1) < 0.12 for line in report()]
    assert len(close) == 20 and sum(close) >= 18


def test_simulate_takes_options_and_draws_figure_1():
    options = ("--signal", "doppler", "-n", "512,1024", "--replications", 5)
    shown = run("simulate", *options, "--plot", "one.png", "--report", "report.jsonl").stdout
    errors = {line["rule"]: line["mse"] for line in report() if line["n"] == 1024}
    assert errors["auto"] < errors["geometric"] < errors["ti"] < errors["visushrink"]
    assert b"paper" in shown and Path("one.png").read_bytes().startswith(b"\x89PNG")
    assert run("simulate", *options, "-j", 1).stdout == shown
    assert b"paper" not in run("simulate", *options, "--snr", 7).stdout


def test_minimax_approaches_each_limit():
    run("minimax", "--report", "report.jsonl")
    first = {line["n"]: line["ratio"] for line in report() if line["theorem"] == "Theorem 1"}
    found = [first[10**power] for power in (4, 6, 9, 15)]
    np.testing.assert_allclose(found, [4.7, 2.7, 1.37, 1.01], rtol=0.015)
    last = [line for line in report() if line["n"] == 10**15]
    assert len({line["class"] for line in last}) == 5
    assert all(0.8 < line["ratio"] < 1.1 * line["limit"] for line in last if line["limit"])


def test_compare_takes_a_noise_in_any_letter_case():
    run("generate", "blocks", "-n", 256, "-o", "in.csv")
    shown = run("compare", "in.csv", "--noise", "White", "--basis", "haar", "--rule", "ti").stdout
    assert b"--noise white" in shown
