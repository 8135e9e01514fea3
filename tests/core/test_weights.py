"""The networks check the names of their inputs, and the fitting scripts write usable weights."""

import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ENVIRONMENT, ROOT, gaussian, left, pair, run, write

from blockshrink.noise.network import named, predict

RATE = 8000
COLUMNS = "kind\trepository\tcommit\tpath\tsha256"
ONE, TWO = np.ones(1), np.ones((1, 2))


@pytest.fixture
def tiny():
    """The path of a network "tiny", whose inputs are one column "level" and two "bands"."""
    arrays = {
        "tiny inputs": np.array([b"level", b"bands", b"bands"]),
        "tiny range": np.array([[-5, -5, 0], [5, 5, 1]]),
        "tiny 0": np.array([[1, -1], [2, 0], [4, 0], [0, 1]]),
        "tiny 1": np.array([[1, 0], [1, 1], [-2, 0]]),
        "tiny 2": np.array([[1], [10], [-3]]),
    }
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    np.save("tiny.npy", np.array(tuple(arrays.values()), fields))
    return Path("tiny.npy").resolve()


def test_a_network_clips_its_inputs_and_rectifies_its_hidden_layers(tiny):
    features = named({"level": np.array([2, -1, 1]), "bands": np.array([[1, 9], [0, -9], [0, 0]])})
    # The hidden layers are (8, 0) and (6, 0); (0, 2) and (0, 2); (1, 0) and (0, 0).
    assert predict("tiny", features, tiny).tolist() == [[3], [17], [-3]]


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ({"level": ONE, "bands": TWO, "slope": ONE}, "'slope' was added"),
        ({"bands": TWO}, "'level' was dropped"),
        ({"slope": ONE, "bands": TWO}, "'slope' was added or widened, 'level' was dropped"),
        ({"level": TWO, "bands": ONE}, "'level' was added or widened, 'bands' was dropped or narr"),
        ({"bands": TWO, "level": ONE}, "their order has changed"),
    ],
)
def test_features_that_changed_since_the_fit_are_refused(tiny, blocks, complaint):
    with pytest.raises(RuntimeError, match=f"{complaint}.*Fit it again"):
        predict("tiny", named(blocks), tiny)


def fit(script, *arguments, status=0):
    command = [sys.executable, "-W", "error", ROOT / "benchmarks" / script / "fit.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def copy_package_without(*weights):
    """`run` then uses the copy, since `python -m` looks in the current folder first."""
    ignore = shutil.ignore_patterns("__pycache__", *weights)
    shutil.copytree(ROOT / "blockshrink", "blockshrink", ignore=ignore)


def list_generated_recordings():
    t, rows = np.arange(2 * RATE) / RATE, [COLUMNS]
    for seed in range(2):
        tone = np.sin(2 * np.pi * (200 + 70 * seed) * t) ** 3
        voice = tone * np.sin(9 * t).clip(0) + 1e-3 * gaussian(len(t), seed)
        ambience = np.convolve(gaussian(len(t), seed), np.ones(4) / 8)
        for kind, values in {"voice": voice, "music": tone, "ambience": ambience}.items():
            path = write(f"checkouts/some/sounds/{kind}{seed}.wav", b"")
            soundfile.write(path, values / 3, RATE)
            checksum = hashlib.sha256(path.read_bytes()).hexdigest()
            rows.append(f"{kind}\tsome/sounds\tabc123\t{path.name}\t{checksum}")
    write("list.tsv", "\n".join(rows) + "\n")


def test_the_package_can_use_a_new_fit_of_the_noise_model():
    copy_package_without("weights.npy")
    fit("noise_fit", "--seeds", "12", "--out", "blockshrink/noise")
    truth, noisy = pair("peaks", 3000)
    np.save("in.npy", noisy)
    run("denoise", "in.npy", "-o", "out.npy")
    assert left(np.load("out.npy"), truth, noisy) < 0.5


def test_the_package_can_use_a_new_fit_of_the_background():
    copy_package_without("trust.npy", "corrections.npy")
    list_generated_recordings()
    options = ["--list", "list.tsv", "--mixtures", "60", "--out", "blockshrink/noise/background"]
    assert "of the error left" in fit("background_fit", "checkouts", *options).stdout
    voice, room = (
        soundfile.read(f"checkouts/some/sounds/{kind}1.wav")[0] for kind in ("voice", "ambience")
    )
    noisy = voice + 0.3 * room[: len(voice)]
    soundfile.write("in.wav", noisy, RATE)
    run("denoise", "in.wav", "-o", "out.wav")
    assert left(soundfile.read("out.wav")[0], voice, noisy) < 0.8


def test_missing_and_changed_recordings_are_named_before_any_fit():
    list_generated_recordings()
    Path("checkouts/some/sounds/voice0.wav").unlink()
    shutil.copy("checkouts/some/sounds/music0.wav", "checkouts/some/sounds/music1.wav")
    done = fit("background_fit", "checkouts", "--list", "list.tsv", "--out", "new", status=1)
    missing, changed = done.stderr.splitlines()
    assert "voice0.wav is missing. Check out some/sounds at abc123" in missing
    assert "music1.wav has another checksum" in changed
    assert not Path("new").exists()


def test_the_list_of_recordings_is_well_formed_and_holds_none_twice():
    listing = ROOT / "benchmarks/background_fit/recordings.tsv"
    header, *rows = listing.read_text("utf-8").splitlines()
    form = r"(voice|music|ambience)\t[\w-]+/[\w.-]+\t[0-9a-f]{40}\t[^\t]+\t([0-9a-f]{64})"
    assert header == COLUMNS
    assert len({re.fullmatch(form, row)[2] for row in rows}) == len(rows)
