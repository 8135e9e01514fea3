"""Outputs that must not drift, on a spread of signals and options.

Each pin holds sigma, the risk, and four random projections of what was removed.

Unless sigma is given, the output depends on the networks. Such a case also has its "calls" pinned:
projections of the features, and the answers that came back. Replaying those answers checks the code
before and after the networks, whatever their weights. While the weights are the pinned ones, the
case also runs through the real networks.

After a deliberate change of the numbers, `python tests/core/test_pinned.py` with `tests` on the
path writes new pins.
"""

import hashlib
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from support import gaussian, pair

from blockshrink import denoise
from blockshrink.noise import background, level, network, spectrum
from blockshrink.noise.background import CORRECTION_WEIGHTS, TRUST_WEIGHTS

PINS = Path(__file__).with_name("pins.json")
SIGMA = 10 / 3
CASES = {
    **{
        f"{rule} in {basis}": (
            "bumps",
            1500,
            "white",
            {"basis": basis, "rule": rule, "sigma": SIGMA},
        )
        for basis in ("sym8", "cosine")
        for rule in ("geometric", "aligned", "levels", "blockjs", "sureshrink", "sliding")
    },
    "ti": ("blocks", 1024, "white", {"rule": "ti", "boundary": "periodic", "sigma": SIGMA}),
    "gentle": ("doppler", 2000, "white", {"rule": "geometric", "strength": 0.5, "sigma": SIGMA}),
    "breaks": ("steps", 2000, "white", {"rule": "blockjs", "breaks": [700, 900], "sigma": SIGMA}),
    "windows": ("drift", 150_000, "white", {"basis": "sym4", "rule": "sliding", "sigma": SIGMA}),
    **{
        f"default, {noise} noise": ("peaks", 3000, noise, {})
        for noise in ("white", "colored", "varying", "counts", "quantized")
    },
    "default, sound": ("melody", 16_000, "colored", {"rate": 8000}),
    "default, short": ("heavisine", 100, "white", {}),
    "default, long": ("heartbeat", 150_000, "white", {}),
}
JUDGED = [case for case, (*_, options) in CASES.items() if "sigma" not in options]
TIED = {"default, counts noise": 0.02, "default, quantized noise": 0.1}
"""Here tiles have equal means, and how the processor ranks them moves the dependence's features."""


def fingerprint(case, predict):
    """The pin of a case, with `predict` in the place of every network."""
    name, n, noise, options = CASES[case]
    noisy = pair(name, n, noise=noise)[1]
    with (
        patch.object(level, "predict", predict),
        patch.object(spectrum, "predict", predict),
        patch.object(background, "predict", predict),
    ):
        result = denoise(noisy, **options)
    projections = gaussian((4, n), 7) @ (noisy - result.signal) / (result.sigma * n**0.5)
    return [result.sigma, result.risk, *projections.tolist()]


def projected(features):
    values = features.values.ravel()
    return (gaussian((4, len(values)), 7) @ values / len(values) ** 0.5).tolist()


def weights_checksum():
    paths = (network.WEIGHTS, TRUST_WEIGHTS, CORRECTION_WEIGHTS)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@pytest.mark.parametrize("case", JUDGED)
def test_the_output_is_the_pinned_one_given_the_networks_answers(case):
    pins = json.loads(PINS.read_text())
    calls = pins[f"{case}: calls"]

    def replay(name, features, *_):
        assert calls, f"the {name} network is consulted more often than was pinned"
        pinned_name, projections, answers = calls.pop(0)
        slack = TIED.get(case, 0.001) if name == "dependence" else 0.001
        assert (name, projected(features)) == (pinned_name, pytest.approx(projections, abs=slack))
        return np.array(answers)

    assert fingerprint(case, replay) == pytest.approx(pins[case], rel=0.005, abs=0.005)
    assert not calls


@pytest.mark.parametrize("case", CASES)
def test_the_output_is_the_pinned_one(case):
    pins = json.loads(PINS.read_text())
    if case in JUDGED and pins["weights"] != weights_checksum():
        pytest.skip("the weights were fitted again since the pins were written")
    assert fingerprint(case, network.predict) == pytest.approx(pins[case], rel=0.005, abs=0.005)


def new_pins(case):
    calls = []

    def record(name, features, *stored_in):
        answers = network.predict(name, features, *stored_in)
        calls.append([name, np.round(projected(features), 5).tolist(), answers.round(6).tolist()])
        return answers

    pin = np.round(fingerprint(case, record), 4).tolist()
    return {f"{case}: calls": calls, case: pin} if case in JUDGED else {case: pin}


if __name__ == "__main__":
    pins = {"weights": weights_checksum()}
    for case in CASES:
        pins |= new_pins(case)
    lines = (f"{json.dumps(key)}: {json.dumps(pin)}" for key, pin in pins.items())
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
