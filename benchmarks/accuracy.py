"""The error left by the default and by its rivals: python accuracy.py [UCR_FOLDER]

With a folder of the UCR Time Series Archive (2018), its real series are scored, and otherwise
generated signals. A score is the squared error left over the noise's power, as a geometric mean
over the cases.
"""

import sys
import zlib
from pathlib import Path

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


SIMULATED = {
    *("BME", "CBF", "ChlorineConcentration", "Mallat", "ShapeletSim", "SmoothSubspace"),
    *("SyntheticControl", "TwoPatterns", "UMD"),
}
"""The archive's sets that are no recordings."""
PADDED = "Missing_value_and_variable_length_datasets_adjusted"
"""The archive's second copies of some sets, filled up with a flat tail that is easy to denoise."""
SERIES_PER_SET, FEWEST_SAMPLES = 3, 32
LENGTHS = {"Under 128 samples": range(128), "128 to 511": range(128, 512)}
LENGTHS["512 or more"] = range(512, sys.maxsize)
AS_GOOD = 1.05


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


def seeded(case):
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def score_generated(case):
    name, n, snr, noise = case
    rng = seeded(case)
    return score(clean_signal(name, n, rng), snr, noise, rng, RIVALS.values())


def score(signal, snr, noise, rng, untuned):
    """The default's reported error, its real one, and each rival's, over the noise's power."""
    rows, tuned_rows = [], []
    for _ in range(COPIES):
        truth, noisy = add_noise(signal, snr, noise, rng)
        result, power = denoise(noisy), np.mean((noisy - truth) ** 2)

        def left(estimates, truth=truth, power=power):
            return [np.mean((each - truth) ** 2) / power for each in estimates]

        rivals = (rival(noisy) for rival in untuned)
        rows.append([result.risk / power, *left([result.signal, *rivals])])
        tuned_rows.append([left(settings(noisy)) for settings in TUNED.values()])
    reported, ours, *theirs = np.mean(rows, axis=0)
    tuned = [np.mean(copies, axis=0).min() for copies in zip(*tuned_rows, strict=True)]
    return [reported, ours, *tuned, *theirs]


def generated():
    print(f"| Signals | **default** | {' | '.join([*TUNED, *RIVALS])} | Risk within 2x |")
    print("|---" * (len(TUNED) + len(RIVALS) + 3) + "|")
    for suite, cases in SUITES.items():
        logs = np.log([score_generated(case) for case in cases])
        ours, *theirs = (f"{value:.3f}" for value in np.exp(logs.mean(axis=0))[1:])
        honest = np.sum(np.abs(logs[:, 0] - logs[:, 1]) < np.log(2))
        print(f"| {suite} | **{ours}** | {' | '.join(theirs)} | {honest} of {len(cases)} |")


def archive(folder):
    """The last series of each training set, without the missing values that pad some of them."""
    for path in sorted(folder.rglob("*_TRAIN.tsv")):
        name = path.stem.removesuffix("_TRAIN")
        if name not in SIMULATED and PADDED not in path.parts:
            for row in np.loadtxt(path)[-SERIES_PER_SET:, 1:]:
                if len(series := row[np.isfinite(row)]) >= FEWEST_SAMPLES:
                    yield name, (series - series.mean()) / series.std()


def real(folder):
    """A series counts as the truth, with whatever noise it has of its own."""
    cases = [(name, series, snr) for name, series in archive(folder) for snr in (3, 10)]
    if not cases:
        sys.exit(f"{folder} holds no NAME_TRAIN.tsv")
    names, lengths, snrs = map(np.array, zip(*((n, len(s), r) for n, s, r in cases), strict=True))
    logs = np.log(
        [
            score(series, snr, "white", seeded((name, number)), [scikit_image])
            for number, (name, series, snr) in enumerate(cases)
        ]
    )
    lead = logs[:, 2:4].min(axis=1) - logs[:, 1]
    groups = {f"All {len(set(names))} sets": lengths > 0}
    groups |= {
        label: np.array([n in span for n in lengths.tolist()]) for label, span in LENGTHS.items()
    }
    groups |= {f"Noise of 1/{snr} of the signal": snrs == snr for snr in (3, 10)}
    heads = [*TUNED, "scikit-image", "Median lead", "A filter is as good", "Worse than the input"]
    print(f"| Series | Cases | **default** | {' | '.join(heads)} |")
    print("|---" * (len(heads) + 3) + "|")
    for label, chosen in groups.items():
        if chosen.any():
            ours, *theirs = (f"{value:.2f}" for value in np.exp(logs[chosen].mean(axis=0))[1:])
            as_good, worse = lead[chosen] < np.log(AS_GOOD), logs[chosen, 1] > np.log(AS_GOOD)
            cells = [*theirs, f"{np.exp(np.median(lead[chosen])):.2f}"]
            cells += [f"{as_good.mean():.0%}", f"{worse.mean():.1%}"]
            print(f"| {label} | {chosen.sum()} | **{ours}** | {' | '.join(cells)} |")
    by_set = {name: np.exp(lead[names == name].mean()) for name in names.tolist()}
    ranked = [f"{name} {by_set[name]:.2f}" for name in sorted(by_set, key=by_set.get)]
    print(f"\nThe better filter's error over ours, by set: {', '.join(ranked)}")
    print(f"Largest error left: {np.exp(logs[:, 1].max()):.2f}")
    print(f"Risk within 2x: {np.mean(np.abs(logs[:, 0] - logs[:, 1]) < np.log(2)):.0%}")


if __name__ == "__main__":
    real(Path(sys.argv[1])) if sys.argv[1:] else generated()
