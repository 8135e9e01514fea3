"""The Monte Carlo study in Table 1 of Cai, Low and Zhao, run again."""

import zlib
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import NORMAL_MAD, Floats
from blockshrink.bases.expansion import PaddedSignal, Variance
from blockshrink.bases.wavelets import wavelet_coefficients
from blockshrink.blending import candidates
from blockshrink.blending.methods import method_for
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.rules.blockwise import Tuning, truncated
from blockshrink.study.signals import add_noise, clean_signal

WAVELET, SNR = "sym8", 3.0
SIZES = (512, 1024, 2048, 4096, 8192)
PAPER_RULES = ("geometric", "visushrink", "ti", "blockjs")
TABLE_1 = {
    "doppler": (
        (2.25, 1.26, 0.87, 0.46, 0.31),
        (5.43, 3.76, 2.38, 1.36, 0.90),
        (4.33, 3.01, 1.87, 1.05, 0.67),
        (2.49, 1.49, 0.85, 0.56, 0.31),
    ),
    "bumps": (
        (6.42, 4.93, 2.94, 1.83, 1.04),
        (18.21, 11.73, 8.10, 4.32, 2.68),
        (14.46, 8.98, 5.78, 2.94, 1.76),
        (9.22, 4.56, 2.54, 1.81, 0.92),
    ),
    "blocks": (
        (4.67, 3.49, 2.36, 1.66, 1.13),
        (9.02, 6.68, 4.82, 2.78, 1.97),
        (8.08, 5.91, 4.27, 2.51, 1.71),
        (6.16, 3.94, 2.58, 2.10, 1.35),
    ),
    "heavisine": (
        (1.25, 0.82, 0.54, 0.35, 0.20),
        (1.06, 0.64, 0.45, 0.35, 0.25),
        (0.90, 0.56, 0.38, 0.26, 0.18),
        (1.05, 0.64, 0.41, 0.35, 0.24),
    ),
}
"""The published mean squared errors, by signal, then `PAPER_RULES`, then `SIZES`."""


@dataclass(frozen=True)
class Experiment:
    """`replications` noisy copies of one test signal, each to be denoised by all the `rules`.

    `snr` is the signal's standard deviation over the noise's.
    """

    signal: str
    n: int
    snr: float
    rules: tuple[str, ...]
    replications: int
    seed: int


@dataclass(frozen=True)
class Score:
    """A rule's mean squared error, the standard error of that mean, and the paper's figure."""

    signal: str
    n: int
    rule: str
    mse: float
    standard_error: float
    published: float | None


def run_experiment(experiment: Experiment) -> list[Score]:
    """One score for each rule, all from the same noisy copies."""
    name, n = experiment.signal, experiment.n
    rng = np.random.default_rng([experiment.seed, n, zlib.crc32(name.encode())])
    signal = clean_signal(name, n, rng)
    errors = np.empty((len(experiment.rules), experiment.replications))
    for column in errors.T:
        truth, noisy = add_noise(signal, experiment.snr, "white", rng)
        column[:] = [np.mean((_estimate(noisy, rule) - truth) ** 2) for rule in experiment.rules]
    spreads = errors.std(axis=1, ddof=1) / experiment.replications**0.5
    return [
        Score(name, n, rule, float(mse), float(spread), _published(experiment, rule))
        for rule, mse, spread in zip(experiment.rules, errors.mean(axis=1), spreads, strict=True)
    ]


def _estimate(noisy: Floats, rule: str) -> Floats:
    """The default as users get it; any other rule as in the paper, with its estimate of sigma."""
    if rule == "auto":
        return denoise_in_memory([Channel(values=noisy)], Settings(), jobs=1)[0].values
    n = len(noisy)
    transform = wavelet_coefficients(WAVELET, PaddedSignal(noisy, n, Variance()))
    finest_level = transform.coefficients[n // 2 :]
    sigma = float(np.median(np.abs(finest_level))) / NORMAL_MAD
    (candidate,) = method_for(Settings(basis=WAVELET, rule=rule)).candidates
    if rule == "geometric":
        candidate = candidates.blockwise(WAVELET, truncated, Tuning())
    padded = PaddedSignal(noisy / sigma, n, Variance())
    return noisy - sigma * candidate.run(padded, padded.signal).removed


def _published(experiment: Experiment, rule: str) -> float | None:
    """The entry of Table 1 for this experiment and rule, if it has one."""
    name, n = experiment.signal, experiment.n
    if experiment.snr != SNR or name not in TABLE_1 or rule not in PAPER_RULES or n not in SIZES:
        return None
    return TABLE_1[name][PAPER_RULES.index(rule)][SIZES.index(n)]
