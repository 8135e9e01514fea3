"""Outputs that must not drift, on a spread of signals and options.

Each pin holds sigma, the risk, and four random projections of what was removed. After a deliberate
change of the numbers, `python tests/core/test_pinned.py` with `tests` on the path writes new pins.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support import gaussian, pair

from blockshrink import denoise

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
    "default, short": ("heavisine", 100, "white", {}),
    "default, long": ("heartbeat", 150_000, "white", {}),
}


def fingerprint(name, n, noise, options):
    noisy = pair(name, n, noise=noise)[1]
    result = denoise(noisy, **options)
    projections = gaussian((4, n), 7) @ (noisy - result.signal) / (result.sigma * n**0.5)
    return [result.sigma, result.risk, *projections.tolist()]


@pytest.mark.parametrize("case", CASES)
def test_the_output_is_the_pinned_one(case):
    expected = json.loads(PINS.read_text())[case]
    assert fingerprint(*CASES[case]) == pytest.approx(expected, rel=0.005, abs=0.005)


if __name__ == "__main__":
    pins = {case: np.round(fingerprint(*given), 4).tolist() for case, given in CASES.items()}
    lines = (f"{json.dumps(case)}: {pin}" for case, pin in pins.items())
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
