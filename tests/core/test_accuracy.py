"""Seeded floors, a tenth above what the default leaves of the noise's power."""

import numpy as np
import pytest
from support import left, pair

from blockshrink import denoise
from blockshrink.study.signals import DONOHO_JOHNSTONE
from blockshrink.study.simulation import SIZES, TABLE_1

MIXED = (*DONOHO_JOHNSTONE, "heartbeat", "peaks", "terrain")


@pytest.mark.parametrize(
    ("names", "n", "noise", "ceiling"),
    [
        (DONOHO_JOHNSTONE, 2048, "white", 0.033),
        (
            ("chirps", "hisine", "hypchirps", "linchirp", "mishmash", "twochirp"),
            2048,
            "white",
            0.12,
        ),
        (("steps", "drift", "decays", "ringing", "sweep", "tones"), 4096, "white", 0.03),
        (("melody",), 50_000, "white", 0.065),
        (("melody",), 50_000, "pink", 0.154),
        (MIXED, 4096, "white", 0.027),
        (MIXED, 4096, "colored", 0.137),
        (MIXED, 4096, "varying", 0.032),
        (MIXED, 4096, "counts", 0.041),
        (MIXED, 4096, "quantized", 0.041),
    ],
)
def test_error_left(names, n, noise, ceiling):
    pairs = [pair(name, n, 4, noise, seed) for name in names for seed in (1, 2)]
    shares = [left(denoise(noisy).signal, truth, noisy) for truth, noisy in pairs]
    assert np.exp(np.mean(np.log(shares))) < ceiling


def test_the_papers_estimator_through_denoise_is_near_table_1():
    ratios = []
    for name, (published, *_) in TABLE_1.items():
        for n, expected in zip(SIZES, published, strict=True):
            errors = []
            for seed in range(40):
                truth, noisy = pair(name, n, seed=seed)
                clean = denoise(noisy, basis="sym8", rule="geometric", boundary="periodic").signal
                errors.append(np.mean((clean - truth) ** 2))
            ratios.append(np.mean(errors) / expected)
    # Its noise level is steadier than the paper's, so it tends to do a little better.
    assert min(ratios) > 0.85 and sorted(ratios)[-2] < 1.05 and max(ratios) < 1.25
