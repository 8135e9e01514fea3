"""How often the truth lies within 1.96 standard errors of the output: python coverage.py

A case passes if that holds for 90% to 98% of its samples. Its bends are the twentieth of the
samples where the truth's second difference is largest.
"""

import zlib

import numpy as np

from blockshrink import denoise
from blockshrink.study.signals import DONOHO_JOHNSTONE, LOOKALIKES, add_noise, clean_signal
from blockshrink.study.simulation import SIZES

COPIES = 5
MIXED = (*DONOHO_JOHNSTONE, "heartbeat", "peaks", "terrain")
SUITES = {
    "Table 1's 20 cells": [(name, n, 3, "white", {}) for name in DONOHO_JOHNSTONE for n in SIZES],
    "Instrument look-alikes": [
        (name, 4096, snr, "white", {}) for name in LOOKALIKES for snr in (3, 10)
    ],
    **{
        f"{noise.capitalize()} noise": [(name, 4096, 5, noise, {}) for name in MIXED]
        for noise in ("colored", "varying", "counts")
    },
    "Named rules in sym8": [
        (name, 4096, 5, "white", {"basis": "sym8", "rule": rule})
        for name in MIXED
        for rule in ("geometric", "blockjs", "ti")
    ],
    "Long signals": [(name, 150_000, 3, "white", {}) for name in ("heartbeat", "melody", "drift")],
}


def coverage(name, n, snr, noise, options):
    """The share of all samples that is covered, and the share of the bends."""
    rng = np.random.default_rng(zlib.crc32(repr((name, n, snr, noise)).encode()))
    signal = clean_signal(name, n, rng)
    covered = np.zeros(n)
    for _ in range(COPIES):
        truth, noisy = add_noise(signal, snr, noise, rng)
        result = denoise(noisy, **options)
        covered += (np.abs(result.signal - truth) <= 1.96 * result.error) / COPIES
    bends = 1 + np.argsort(-np.abs(np.diff(signal, 2)), kind="stable")[: n // 20]
    return covered.mean(), covered[bends].mean()


def main():
    print("| Signals | Covered | Cases at 90% to 98% | Bends covered | Cases with 80% of bends |")
    print("|---" * 5 + "|")
    for suite, cases in SUITES.items():
        overall, bends = np.array([coverage(*case) for case in cases]).T
        passing = np.sum((overall >= 0.9) & (overall <= 0.98))
        print(
            f"| {suite} | {overall.mean():.1%} | {passing} of {len(cases)} "
            f"| {bends.mean():.1%} | {np.sum(bends >= 0.8)} of {len(cases)} |"
        )


if __name__ == "__main__":
    main()
