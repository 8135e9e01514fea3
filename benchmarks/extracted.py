"""Errors of the numbers that people take from a denoised signal: python extracted.py

Each job runs on generated signals, as they are, through the filter that is usual for it, and
through blockshrink without and with a resolution. Lower is better throughout.
"""

import numpy as np
from scipy import ndimage, signal

from blockshrink import denoise

COPIES = 40
X = np.arange(2000.0)


def bell(centre, width):
    return 2 ** (-4 * ((X - centre) / width) ** 2)


def butterworth(values, cycles_per_sample):
    return signal.sosfiltfilt(signal.butter(4, cycles_per_sample, fs=1, output="sos"), values)


def methods(usual, width, **options):
    return (
        lambda values: values,
        usual,
        lambda values: denoise(values, **options).signal,
        lambda values: denoise(values, resolution=width, **options).signal,
    )


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def faint_peak(rng):
    """Two deviations high and 12 samples wide, on a slow wave."""
    baseline = 5 * np.sin(X / 200)
    noisy, tops = baseline + rng.normal(size=(COPIES, len(X))), rng.integers(200, 1800, COPIES)
    heights, areas, left = [], [], []
    for method in methods(lambda y: signal.savgol_filter(y, 19, 3), 12):
        plain = [method(y) for y in noisy]
        gains = [
            method(y + 2 * bell(t, 12)) - p for y, t, p in zip(noisy, tops, plain, strict=True)
        ]
        near = np.array([gain[top - 18 : top + 19] for gain, top in zip(gains, tops, strict=True)])
        heights.append(f"{1 - near[:, 18].mean() / 2:.0%}")
        areas.append(f"{abs(1 - near.sum(axis=1).mean() / (2 * bell(1000, 12).sum())):.0%}")
        left.append(f"{rms(plain - baseline):.2f}")
    yield "A faint peak: height lost", heights
    yield "The same: area lost", areas
    yield "The same: noise left, in deviations", left


def step(rng):
    """Twenty deviations high."""
    truth = 20.0 * (X >= 1000)
    noisy = truth + rng.normal(size=(COPIES, len(X)))
    results = ([method(y) for y in noisy] for method in methods(lambda y: butterworth(y, 0.02), 40))
    errors = (np.abs(each - truth)[:, 990:1010].max(axis=1).mean() for each in results)
    yield "A step: largest error beside it, in deviations", [f"{each:.1f}" for each in errors]


def onset(rng):
    """A burst of 20 deviations, picked by Akaike's criterion. The usual filter is causal."""

    def miss(values, start):
        part, cuts = values[start - 200 : start + 100], np.arange(10, 290)
        costs = [k * np.log(part[:k].var()) + (300 - k) * np.log(part[k:].var()) for k in cuts]
        return abs(cuts[np.argmin(costs)] - 200) > 5

    records = []
    for start in rng.integers(900, 1100, COPIES):
        since = (X - start).clip(0)
        burst = 28 * np.sin(rng.uniform(0.2, 1.2) * since) * np.exp(-since / 200)
        records.append((burst + rng.normal(size=len(X)), start))
    band = signal.butter(4, (0.01, 0.25), "band", fs=1, output="sos")
    every = methods(lambda y: signal.sosfilt(band, y), 4)
    shares = (np.mean([miss(method(y), start) for y, start in records]) for method in every)
    yield "An onset: picks over 5 samples off", [f"{each:.0%}" for each in shares]


def band(rng):
    """Nine deviations high, at the dim end of repeats of a spectrum of counts with a gain."""
    truth = 300 + 3000 * np.exp(-X / 500) + sum(2000 * bell(at, 6) for at in X[90:1500:130])
    height = 9 * np.sqrt(0.35 * truth[1850])
    truth += height * bell(1850, 7)
    noisy = np.rint(truth + np.sqrt(0.35 * truth) * rng.normal(size=(COPIES, len(X))))
    every = methods(lambda y: signal.savgol_filter(y, 9, 3), 7, axis=1)
    errors = (rms((method(noisy) - truth)[:, 1850]) / height for method in every)
    yield "A weak band in 40 spectra: error of its height", [f"{each:.1%}" for each in errors]


def acceleration(rng):
    """Of a reach that takes 25 frames."""
    truth = np.tanh((X[:150] - 90) / 8) + 0.3 * np.sin(X[:150] / 20)

    def twice(values):
        return np.gradient(np.gradient(values))

    every = (twice, lambda y: twice(butterworth(y, 0.12)), *methods(None, 8, derivative=2)[2:])
    noisy = truth + 0.005 * rng.normal(size=(COPIES, 150))
    errors = (
        rms([method(y) - twice(truth) for y in noisy]) / rms(twice(truth)) for method in every
    )
    yield "An acceleration: error over its size", [f"{each:.0%}" for each in errors]


def climb(rng):
    """The sum of all rises of a height, under wander with a memory of 50 samples."""
    truth = 60 * np.sin(X / 150)
    wander = signal.lfilter([1], [1, -0.98], rng.normal(size=(COPIES, len(X))))
    noisy = truth + 0.4 * wander + 0.2 * rng.normal(size=wander.shape)
    excess = (
        np.diff([method(y) for y in noisy]).clip(0).sum() / COPIES / np.diff(truth).clip(0).sum()
        - 1
        for method in methods(lambda y: ndimage.uniform_filter1d(y, 60), 60)
    )
    yield "A climb under wander: excess", [f"{abs(each):.0%}" for each in excess]


def main():
    print("| Number | Raw | Usual filter | Default | `--resolution` |")
    print("|---" * 5 + "|")
    for seed, job in enumerate((faint_peak, step, onset, band, acceleration, climb)):
        for name, figures in job(np.random.default_rng(seed)):
            print(f"| {name} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
