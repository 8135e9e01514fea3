"""`--residual` and `--errors` replace their earlier versions, and no recording."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import gaussian, run, table_text, wave, write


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


def test_room_tone_of_the_same_length_is_no_residual():
    tone = 0.3 * np.sin(0.3 * np.arange(8000))
    soundfile.write("take.wav", tone + 0.01 * gaussian(8000), 8000)
    soundfile.write("room.wav", 0.01 * gaussian(8000, seed=1), 8000)
    before = Path("room.wav").read_bytes()
    command = ("denoise", "take.wav", "-o", "out.wav", "--errors", "errors.wav", "--residual")
    run(*command, "rest.wav")
    run(*command, "rest.wav", "--strength", 0.5)
    run(*command, "room.wav", status=2)
    assert Path("room.wav").read_bytes() == before


def test_the_same_command_runs_twice_on_a_pipe():
    for _ in range(2):
        sides = ("--residual", "rest.npy", "--errors", "errors.csv")
        run("denoise", "-", *sides, stdin=table_text(wave()).encode())
