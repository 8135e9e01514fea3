"""Errors, derivatives and groups on their way into arrays, sound and other formats."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import gaussian, run, wave, write

from blockshrink import formats
from blockshrink.formats.document import Reading, Writing
from blockshrink.formats.grid import as_stored

PHASE = np.arange(2000) / 20
SOUND = 0.5 * np.sin(PHASE) + 0.01 * gaussian(2000)


def test_an_array_gets_errors_in_its_own_layout():
    array = np.column_stack((np.arange(400) / 10, wave()))
    array[7, 1] = np.nan
    np.save("in.npy", array)
    run("denoise", "in.npy", "-o", "out.npy", "--errors", "errors.npy")
    times, errors = np.load("errors.npy").T
    np.testing.assert_array_equal(times, array[:, 0])
    assert np.isnan(errors[7]) and 0.02 < np.median(np.delete(errors, 7)) < 0.4


def test_the_derivative_and_errors_of_integer_sound_are_floats():
    soundfile.write("in.wav", SOUND, 1000, "PCM_16")
    done = run("denoise", "in.wav", "-o", "out.wav", "--derivative", 1, "--errors", "errors.wav")
    assert "32-bit floats" in " ".join(done.stderr.split())
    assert soundfile.info("errors.wav").subtype == "FLOAT"
    assert np.std(soundfile.read("out.wav")[0] - 25 * np.cos(PHASE)) < 2
    refusal = run("denoise", "in.wav", "-o", "out.flac", "--derivative", 1, status=1).stderr
    assert "only -1 to 1" in refusal and not Path("out.flac").exists()


def test_a_converted_derivative_is_renamed():
    np.save("in.npy", SOUND)
    run("denoise", "in.npy", "-o", "out.csv", "--derivative", 2, "--rate", 0.5)
    header, _, second, *_ = Path("out.csv").read_text().splitlines()
    assert header == "time (s),d2(signal)/d(time)2" and second.startswith("2.0,")


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (("--rate", 0.5, "-o", "out.wav"), 1, "whole --rate"),
        (("--rate", 0), 2, "above 0"),
        (("--rate", "nan"), 2, "above 0"),
        (("--derivative", 1, "--residual", "rest.npy"), 2, "no residual"),
        (("--remove", "Hum,clicks"), 2, "'clicks' cannot be removed"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, status, cause):
    np.save("in.npy", SOUND)
    assert cause in run("denoise", "in.npy", *options, status=status).stderr


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "ULAW"])
def test_a_writer_tells_how_it_will_round(subtype):
    soundfile.write("in.wav", SOUND, 8000, subtype)
    document = formats.read(Path("in.wav"), Reading(), Path())
    writer = document.writer(Path("out.wav"), Writing())
    writer.put(document.signals[0], 0, 3 * SOUND, None)
    writer.finish()
    np.testing.assert_array_equal(as_stored(writer)(3 * SOUND), soundfile.read("out.wav")[0])


def test_a_long_table_becomes_an_array_in_the_order_of_its_rows():
    rows = [
        (at, key, 100 * key + value) for key in (1, 2) for at, value in enumerate(wave(99, key))
    ]
    np.random.default_rng(0).shuffle(rows)
    write("in.csv", "time,sensor,temp\n" + "".join(f"{t},{key},{v:.4f}\n" for t, key, v in rows))
    for name in ("out.csv", "out.npy"):
        run("denoise", "in.csv", "--by", "sensor", "-o", name)
    table = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(np.load("out.npy"), table, atol=0.01)
    assert np.abs(table[:, 2] - 100 * table[:, 1]).max() < 8
