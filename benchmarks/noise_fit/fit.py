"""Fit the weights of the noise model, in about twenty minutes: python fit.py"""

import argparse
from pathlib import Path

import numpy as np
from examples import examples
from perceptron import average, fit_perceptron, joined, save

from blockshrink.arrays import softmin
from blockshrink.noise.level import KINDS
from blockshrink.noise.network import WEIGHTS, probability
from blockshrink.noise.spectrum import BAND_EDGES, LOW_OCTAVES, OUTPUTS

SEEDS, MEMBERS = 7500, 2
WIDTHS = np.diff(BAND_EDGES) / np.ptp(BAND_EDGES)
SHARE_PER_VALUE = 1 / 3500
HARMFUL_SHARE, WORST_HARM = 0.01, 6
"""Taking this share of a signal's variance for noise costs as much as leaving real noise alone.
The cost grows with the share, up to this many times as much."""


def soft_sign(misses, width):
    """The slope of a loss that is quadratic within `width`, and linear beyond."""
    return misses / np.hypot(misses, width)


def spectrum_gradient(data):
    true, removable, restless = data["true bands"], data["removable"], data["restless"]
    shares = np.exp(true - data["true variance"][:, None])
    colored = (np.abs(np.log(shares)) @ WIDTHS).clip(0.15, 0.35) * 5 - 0.75
    # The fewer independent values a colored floor has, the smaller it must be to count as noise.
    independent = data["length"] / (shares**2 @ WIDTHS)
    removable = removable & (np.exp(data["true variance"]) < SHARE_PER_VALUE * independent)
    audible = data["true variance"] > np.log(1e-11)

    # What is doubtful in a restless signal is all its floor, short of the climb at the low end.
    doubtful = restless & ~removable & ((colored > 0) | ~audible)
    floor = np.minimum(data["bands"] + 0.1, data["bands"][:, LOW_OCTAVES + 1, None] + 0.9)
    band_targets = (np.where(doubtful[:, None], floor, true) - data["bands"]).clip(-12, 4)
    # A band matters by the noise that it holds, and low ones also by the signal at stake.
    band_weights = 0.03 + 0.5 * np.sqrt(shares * WIDTHS.clip(0.02))
    band_weights *= np.where(doubtful, 0.5, audible * (0.3 + 0.7 * colored))[:, None]
    white_target = np.where(
        colored < 1, data["true variance"], true[:, LOW_OCTAVES + 1 :].min(axis=1)
    )
    white_target = (white_target - data["white"]).clip(-5, 3)
    white_weight = np.where((colored < 1) | ~removable, 2.0, 0.5)
    varying = (data["swell"].clip(0.15, 0.35) * 5 - 0.75) * (removable | (colored == 0))
    labels = np.column_stack((colored * removable, np.maximum(colored, restless), varying))

    def gradient(rows, predicted):
        slope = np.empty_like(predicted)
        bands, white, odds, octaves = (predicted[:, place] for place in OUTPUTS)
        slope[:, OUTPUTS.bands] = band_weights[rows] * soft_sign(bands - band_targets[rows], 0.1)
        misses = white - white_target[rows, None]
        slope[:, OUTPUTS.white] = white_weight[rows, None] * soft_sign(misses, 0.04)
        at_stake = np.exp((data["bands"][rows] + bands).clip(None, 5)) @ WIDTHS
        at_stake -= np.exp(white_target[rows] + data["white"][rows])
        harm = (at_stake / HARMFUL_SHARE).clip(1, WORST_HARM)[:, None]
        # Noise that is too large to be removed by default would still be rightly removed.
        harm = np.where((restless | (colored == 0))[rows, None], harm, 1)
        costs = np.where(labels[rows] == 0, harm ** np.array([1, 0, 0.5]), 1) * [2, 0.5, 2]
        slope[:, OUTPUTS.odds] = costs * (probability(odds) - labels[rows])
        best = data["octave"][rows, None]
        slope[:, OUTPUTS.octaves] = (softmin(-octaves, 1) - (np.arange(3) == best)) * (best >= 0)
        return slope

    return gradient


def fit(data, epochs=70):
    def law_gradient(rows, predicted):
        return softmin(-predicted, 1) - np.eye(len(KINDS))[data["law"][rows]]

    gradient, outputs = spectrum_gradient(data), OUTPUTS.octaves.stop
    members = [
        fit_perceptron(
            data["features"], gradient, hidden=(160, 96), outputs=outputs, epochs=epochs, seed=seed
        )
        for seed in range(MEMBERS)
    ]
    return {
        "spectrum": average(members),
        "dependence": fit_perceptron(
            data["law features"], law_gradient, hidden=(48, 32), outputs=len(KINDS), epochs=40
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=WEIGHTS.parent, help="folder for the weights")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="each gives about 50 mixtures")
    options = parser.parse_args()
    parts = [examples(seed) for seed in range(options.seeds)]
    data = {key: joined([part[key] for part in parts]) for key in parts[0]}
    save(options.out / WEIGHTS.name, fit(data))


if __name__ == "__main__":
    main()
