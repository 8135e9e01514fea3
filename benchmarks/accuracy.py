"""The error left by the default, the paper's rules and scikit-image: python accuracy.py

A score is the squared error left over the noise's power, as a geometric mean over the cases.
"""

import zlib

import numpy as np
from skimage.restoration import cycle_spin, denoise_wavelet

from blockshrink import denoise
from blockshrink.study.lookalikes import LOOKALIKES
from blockshrink.study.signals import DONOHO_JOHNSTONE, add_noise, clean_signal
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


def named(rule):
    return lambda noisy: denoise(noisy, basis="sym8", rule=rule).signal


RIVALS = {"scikit-image": scikit_image, **{rule: named(rule) for rule in PAPER_RULES}}


def score(case):
    """The default's reported error, its real one, and each rival's, over the noise's power."""
    name, n, snr, noise = case
    rng = np.random.default_rng(zlib.crc32(repr(case).encode()))
    signal, totals = clean_signal(name, n, rng), np.zeros(len(RIVALS) + 3)
    for _ in range(COPIES):
        truth, noisy = add_noise(signal, snr, noise, rng)
        result = denoise(noisy)
        estimates = [result.signal, *(rival(noisy) for rival in RIVALS.values()), noisy]
        totals += [result.risk, *(np.mean((each - truth) ** 2) for each in estimates)]
    return totals[:-1] / totals[-1]


def main():
    print(f"| Signals | **default** | {' | '.join(RIVALS)} | Risk within 2x |")
    print("|---" * (len(RIVALS) + 3) + "|")
    for suite, cases in SUITES.items():
        logs = np.log([score(case) for case in cases])
        ours, *theirs = (f"{value:.3f}" for value in np.exp(logs.mean(axis=0))[1:])
        honest = np.sum(np.abs(logs[:, 0] - logs[:, 1]) < np.log(2))
        print(f"| {suite} | **{ours}** | {' | '.join(theirs)} | {honest} of {len(cases)} |")


if __name__ == "__main__":
    main()
