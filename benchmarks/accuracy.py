"""The error left by the default, by common filters and by the paper's rules: python accuracy.py

A score is the squared error left over the noise's power, as a geometric mean over the cases.
"""

import zlib

import numpy as np
from scipy.linalg import solveh_banded
from scipy.signal import savgol_filter
from scipy.sparse import diags
from skimage.restoration import cycle_spin, denoise_wavelet

from blockshrink import denoise
from blockshrink.study.signals import DONOHO_JOHNSTONE, LOOKALIKES, add_noise, clean_signal
from blockshrink.study.simulation import PAPER_RULES, SIZES

COPIES = 5
WAVES = ("chirps", "hisine", "hypchirps", "linchirp", "losine", "mishmash", "riemann", "twochirp")
MIXED = (*DONOHO_JOHNSTONE, "heartbeat", "peaks", "terrain")
SUITES = {
    "Table 1's 20 cells": [(name, n, 3, "white") for name in DONOHO_JOHNSTONE for n in SIZES],
    "Tones and chirps": [(name, 2048, 3, "white") for name in WAVES],
    "Instrument look-alikes": [(name, 4096, r, "white") for name in LOOKALIKES for r in (3, 10)],
    **{
        f"{noise.capitalize()} noise": [(name, 4096, 5, noise) for name in MIXED]
        for noise in ("colored", "varying", "counts", "quantized")
    },
    "Music under hiss": [("melody", 100_000, 3, "white")],
    "Music under pink noise": [("melody", 100_000, 3, "pink")],
}


def scikit_image(noisy):
    """BayesShrink in sym8, averaged over 16 shifts."""
    return cycle_spin(noisy, denoise_wavelet, 15, func_kw={"wavelet": "sym8"}, workers=1)


def savitzky_golay(noisy):
    """Every filter of 20 widths and 2 orders."""
    widths = np.unique(np.geomspace(5, min(len(noisy) // 2, 1001), 20).astype(int) | 1)
    return (savgol_filter(noisy, width, order) for width in widths for order in (2, 4))


def whittaker(noisy):
    """Every smoother of 20 penalties and 2 orders of differences."""
    n = len(noisy)
    for order in (2, 3):
        taps = np.diff(np.eye(order + 1), order)[:, 0]
        differences = diags(taps, range(order + 1), (n - order, n))
        penalty = differences.T @ differences
        bands = np.array([np.pad(penalty.diagonal(k), (0, k)) for k in range(order + 1)])
        for weight in np.geomspace(0.01, 1e9, 20):
            yield solveh_banded(weight * bands + np.eye(order + 1, 1), noisy, lower=True)


def named(rule):
    return lambda noisy: denoise(noisy, basis="sym8", rule=rule).signal


TUNED = {"Savitzky–Golay": savitzky_golay, "Whittaker": whittaker}
"""These get the best of their settings for each signal, judged by the truth, as no user could."""
RIVALS = {"scikit-image": scikit_image, **{rule: named(rule) for rule in PAPER_RULES}}


def score(case):
    """The default's reported error, its real one, and each rival's, over the noise's power."""
    name, n, snr, noise = case
    rng = np.random.default_rng(zlib.crc32(repr(case).encode()))
    signal, rows, tuned_rows = clean_signal(name, n, rng), [], []
    for _ in range(COPIES):
        truth, noisy = add_noise(signal, snr, noise, rng)
        result, power = denoise(noisy), np.mean((noisy - truth) ** 2)

        def left(estimates, truth=truth, power=power):
            return [np.mean((each - truth) ** 2) / power for each in estimates]

        rivals = (rival(noisy) for rival in RIVALS.values())
        rows.append([result.risk / power, *left([result.signal, *rivals])])
        tuned_rows.append([left(settings(noisy)) for settings in TUNED.values()])
    reported, ours, *theirs = np.mean(rows, axis=0)
    tuned = [np.mean(copies, axis=0).min() for copies in zip(*tuned_rows, strict=True)]
    return [reported, ours, *tuned, *theirs]


def main():
    print(f"| Signals | **default** | {' | '.join([*TUNED, *RIVALS])} | Risk within 2x |")
    print("|---" * (len(TUNED) + len(RIVALS) + 3) + "|")
    for suite, cases in SUITES.items():
        logs = np.log([score(case) for case in cases])
        ours, *theirs = (f"{value:.3f}" for value in np.exp(logs.mean(axis=0))[1:])
        honest = np.sum(np.abs(logs[:, 0] - logs[:, 1]) < np.log(2))
        print(f"| {suite} | **{ours}** | {' | '.join(theirs)} | {honest} of {len(cases)} |")


if __name__ == "__main__":
    main()
