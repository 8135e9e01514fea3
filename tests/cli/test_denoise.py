"""One file or a pipe through the real command."""

import io
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import (
    COMMAND,
    ROOT,
    gaussian,
    left,
    listing,
    pair,
    report,
    run,
    table_text,
    wave,
    write,
)

from blockshrink import denoise
from blockshrink.study.signals import NOISES

SAMPLES = [ROOT / "samples" / name for name in ("heartbeat.csv", "spectrum.npy", "melody.wav")]


def column(name, number=1):
    return np.loadtxt(name, delimiter=",", skiprows=1)[:, number]


def test_the_command_gives_what_the_function_gives_and_accounts_for_it():
    write("in.csv", table_text(wave()))
    done = run("denoise", "in.csv", "-o", "out.csv", "--report", "report.jsonl")
    expected = denoise(column("in.csv"))
    np.testing.assert_allclose(column("out.csv"), expected.signal, atol=1e-4)
    assert not done.stdout and max(map(len, done.stderr.splitlines())) <= 80
    for words in ("time (an axis)", f"noise of {expected.sigma:.3g}", f"{expected.gain:.1f} dB"):
        assert words in done.stderr
    (line,) = report()
    known = {"input": "in.csv", "output": "out.csv", "name": "volts", "column": 2, "samples": 400}
    known |= {"missing": 0, "noise": "white", "basis": "auto", "rule": "auto", "warnings": []}
    assert known.items() <= line.items()
    for name in ("sigma", "risk", "sure"):
        assert line[name] == pytest.approx(getattr(expected, name), rel=1e-4)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_pipe_gives_the_same_bytes_as_file_names(sample):
    run("denoise", sample, "-o", sample.name)
    piped = run("denoise", "-q", stdin=sample.read_bytes())
    assert piped.stdout == Path(sample.name).read_bytes() != sample.read_bytes()
    assert not piped.stderr


def test_method_flags_reach_the_estimator_and_verbose_lists_blocks():
    write("in.csv", table_text(wave(512)))
    options = {"basis": "db4", "rule": "geometric", "base": 1.5, "boundary": "periodic"}
    options |= {"sigma": 0.4, "strength": 1.5}
    flags = [f"--{name}={value}" for name, value in options.items()]
    done = run("denoise", "in.csv", "-o", "out.csv", "-v", *flags)
    expected = denoise(column("in.csv"), **options).signal
    np.testing.assert_allclose(column("out.csv"), expected, atol=1e-4)
    assert "geometric in db4" in done.stderr and "Oracle risk" in done.stderr
    assert "Oracle risk" in run("denoise", "in.csv", "-v").stderr


@pytest.mark.parametrize("kind", [*NOISES, "slow flicker"])
def test_every_kind_of_noise_gets_its_summary_and_report(kind):
    if kind == "slow flicker":
        wander = np.convolve(gaussian(4015), np.hanning(16), "valid") / 7
        values = np.rint(pair("decays", 4000)[0] / 2 + wander)
    else:
        values = pair("peaks", 4000, noise=kind)[1]
    np.save("in.npy", values)
    done = run("denoise", "in.npy", "-v", "--report", "report.jsonl")
    expected = denoise(values)
    words = expected.finding if expected.sigma else "could not be told apart from the signal"
    assert words in " ".join(done.stderr.split()) and report()[0]["noise"] == expected.noise
    if kind == "slow flicker":
        assert expected.noise == "quantized" and expected.spectrum is not None


def test_output_and_residual_add_up_to_the_input():
    write("in.csv", table_text(wave()))
    run("denoise", "in.csv", "-o", "out.csv", "--residual", "rest.csv")
    np.testing.assert_allclose(column("out.csv") + column("rest.csv"), wave(), atol=2e-4)
    np.testing.assert_array_equal(column("rest.csv", 0), column("in.csv", 0))


def test_the_extension_sets_the_format():
    soundfile.write("in.wav", wave() / 10, 8000, "FLOAT")
    expected = denoise(soundfile.read("in.wav")[0]).signal
    for name in ("out.csv", "out.npy", "out.flac"):
        run("denoise", "in.wav", "-o", name)
    np.testing.assert_allclose(column("out.csv", 0), np.arange(400) / 8000)
    for found in (column("out.csv"), np.load("out.npy"), soundfile.read("out.flac")[0]):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert "Give --rate" in run("denoise", "out.npy", "-o", "back.wav", status=1).stderr
    run("denoise", "out.npy", "-o", "back.wav", "--rate", 8000, "--strength", 0)
    np.testing.assert_allclose(soundfile.read("back.wav")[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "flags", [("--noise-range", "0:3000"), ("--noise-range", "0s:3s"), ("--noise-from", "hum.wav")]
)
def test_noise_is_learned_from_a_sample(flags):
    hum = np.convolve(gaussian(12_063), np.hanning(64) * np.sin(np.arange(64)), "valid") / 50
    truth = 0.3 * np.sin(np.arange(8000) / 50) * (np.arange(8000) > 3000)
    soundfile.write("in.wav", truth + hum[:8000], 1000)
    soundfile.write("hum.wav", hum[8000:], 1000)
    clean = soundfile.read(io.BytesIO(run("denoise", "in.wav", *flags).stdout))[0]
    assert left(clean, truth, truth + hum[:8000]) < 0.1


def test_many_columns_do_not_depend_on_jobs():
    write("in.csv", table_text(*(wave(100, seed) for seed in range(12)), header="t" + ",v" * 12))
    one, two = (run("denoise", "in.csv", "-j", jobs) for jobs in (1, 2))
    assert one.stdout == two.stdout and "v #13" in one.stderr


@pytest.mark.parametrize("name", ["voltage [mV]", "a[/b]", ":smile: $x$", "\x1b[2Jgone"])
def test_names_stay_text(name):
    write("r[1].csv", table_text(wave(), header=f"t,{name}"))
    done = run("denoise", "r[1].csv", "--report", "report.jsonl")
    assert name.replace("\x1b", r"\x1b") in done.stderr and "\x1b" not in done.stderr
    assert "r[1].csv" in done.stderr and report()[0]["name"] == name


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule best", "no rule 'best'"),
        ("--basis stft --rule levels", "orthonormal"),
        ("--noise-range 9", "no --noise-range"),
        ("--noise-range 0:99 --sigma 1", "Drop --sigma"),
        ("-o a.csv --out-dir b", "Drop one"),
        ("-o out.xlsx", ".xlsx is not written"),
        ("--plot out.bmp", "no picture"),
        ("--delimiter ab", "no delimiter"),
        ("--encoding runes", "no encoding"),
        ("-q -v", "contradict"),
        ("in.csv other.csv", "--out-dir"),
    ],
)
def test_usage_errors_exit_2_before_any_work(flags, message):
    write("in.csv", table_text(wave()))
    done = run("denoise", "in.csv", *flags.split(), status=2)
    assert message in done.stderr and not done.stdout and listing() == ["in.csv"]


def test_a_bad_input_gets_one_line_with_file_cause_and_remedy():
    stderr = run("denoise", "absent.csv", "-o", "out.csv", status=1).stderr
    assert stderr.startswith("blockshrink: absent.csv: no such file or directory. Check")
    assert stderr.count("\n") == 1 and not listing()
    assert "stdin: it is empty" in run("denoise", status=1).stderr


def test_a_closed_pipe_ends_quietly():
    write("in.csv", table_text(wave(20_000)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "denoise", "in.csv"], **pipes) as process:
        assert process.stdout.readline() == b"time,volts\n"
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 141


def test_help_opens_with_examples_and_the_version_is_printed():
    text = run("denoise", "--help").stdout.decode()
    assert text.index("in.csv -o out.csv") < text.index("Output") < text.index("Method")
    assert run("--version").stdout.decode() == f"blockshrink {version('blockshrink')}\n"


def test_a_long_signal_does_not_depend_on_its_workers():
    np.save("in.npy", values := pair("drift", 450_000)[1])
    one, two = (run("denoise", "in.npy", "-j", jobs).stdout for jobs in (1, 2))
    assert one == two
    np.testing.assert_array_equal(np.load(io.BytesIO(two)), denoise(values).signal)
