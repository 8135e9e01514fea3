"""Fit the weights by which sound's background is judged, in about five minutes.

    python fit.py VOICES MUSIC AMBIENCE

The three folders hold WAV files: clean speech and animal calls, clean music, and backgrounds
alone. docs/noise.md says which recordings gave today's weights. Each fourth file is kept out of
the fit, and scores it.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from examples import LOG_FACTORS, STEP, examples, hear
from mixtures import mixture

from blockshrink.noise import network
from blockshrink.noise.background.judgement import (
    CORRECTION_WEIGHTS,
    LARGEST_MARGIN,
    TRUST_WEIGHTS,
)

sys.path.append(str(Path(__file__).parents[1] / "noise_fit"))
from perceptron import fit_perceptron, save

FIDELITY = 0.25
"""The price of assuming another noise than the true one. It decides where the error does not."""
FINE = 8
"""How much steeper the cost is once a recording would be left no better than it was."""
SHARED = slice(17, -1)
"""The features of a band that are the clues of its passage."""
JITTER = 0.4
"""Standard deviations of noise on the clues of a passage, so that no recording is memorised."""


def jittered(clues, rng):
    return clues + JITTER * clues.std(axis=0) * rng.standard_normal(clues.shape, "f4")


def heard_mixtures(files, count, seed):
    mixtures = (mixture(files, np.random.default_rng([seed, number])) for number in range(count))
    return filter(None, (hear(*each) for each in mixtures))


def fit_trust(mixtures):
    # A "clean" voice has a faint background of its own, and a silence is only known by its context.
    known = [
        (each.evidence.passage_clues, each.true_trust)
        for each in mixtures
        if each.kind != "silence" and not (each.kind == "voice" and each.clean)
    ]
    clues, trusts = map(np.array, zip(*known * 10, strict=True))
    clues = jittered(clues, np.random.default_rng(0))

    def gradient(rows, log_odds):
        return network.probability(log_odds) - trusts[rows, None]

    return fit_perceptron(clues, gradient, hidden=(16, 8), outputs=1, epochs=10)


def errors_at(log_factors, tables):
    """Each band's error, and its derivative by the band's entry of `log_factors`."""
    place = ((log_factors - LOG_FACTORS[0]) / STEP).clip(0, len(LOG_FACTORS) - 1.001)
    rows, below = np.arange(len(place)), place.astype(int)
    low, high = tables[rows, below], tables[rows, below + 1]
    return low + (high - low) * (place - below), (high - low) / STEP * (place > 0)


def cost_slope(error, clean):
    """The derivative of a mixture's cost by its error.

    Under noise the cost is the error's logarithm, down to about 0.03, and there is a fine. On a
    clean recording it starts to count at two thousandths of the variance.
    """
    noisy = 1 / (error + 0.03) + FINE * (error > 0.9) / np.maximum(error, 0.9)
    return np.where(clean, 0.5 / (error + 0.002) + 3 / (error + 0.02), noisy)


def fit_corrections(data, epochs=16):
    features = data.features.copy()
    features[:, SHARED] = jittered(features[:, SHARED], np.random.default_rng(0))
    owners = data.owners()
    true_factor = data.true_factor.clip(1e-9, LARGEST_MARGIN)
    # A batch holds single bands, so the rest of each mixture counts with the error it last had.
    latest, _ = errors_at(np.zeros(len(owners)), data.errors)
    totals = np.bincount(owners, latest)

    def gradient(rows, predicted):
        (assumed, expected), mixtures = predicted.T, owners[rows]
        errors, error_slopes = errors_at(assumed, data.errors[rows])
        _, once = np.unique(rows, return_index=True)
        np.add.at(totals, mixtures[once], (errors - latest[rows])[once])
        latest[rows] = errors
        clean = data.clean[mixtures]
        of_error = cost_slope(totals[mixtures], clean) * error_slopes
        # Too little noise is a lesser fault than too much.
        of_fidelity = FIDELITY * ~clean * (assumed - np.log(true_factor[rows])).clip(-0.3, 1)
        # Poisson's deviance is least at the mean, so a doubtful band gets a value in between.
        of_expected = np.exp(expected.clip(max=3)) - true_factor[rows]
        importance = data.importance[rows]
        return np.column_stack((of_error + importance * of_fidelity, importance * of_expected))

    return fit_perceptron(features, gradient, hidden=(32, 16), outputs=2, epochs=epochs)


def errors_left(data):
    """Each mixture's error with the weights that are in the package."""
    log_factors = network.predict("corrections", data.features, CORRECTION_WEIGHTS)[:, 0]
    return np.bincount(data.owners(), errors_at(log_factors, data.errors)[0])


def report(data):
    errors = errors_left(data)
    for kind in np.unique(data.kind):
        noisy, clean = (errors[(data.kind == kind) & (data.clean == each)] for each in (0, 1))
        if len(noisy):
            left, worse = np.exp(np.log(noisy + 1e-9).mean()), np.mean(noisy > 1.05)
            print(f"noisy {kind}: {left:.3f} of the error left, over 1.05 in {worse:.1%}")
        if len(clean):
            harmed = np.mean(clean > 0.01)
            print(f"clean {kind}: over 1% lost in {harmed:.1%}, at most {clean.max():.1%}")


def split(folders):
    """The files to fit to, and the files to score with, each by kind."""
    files = {kind: sorted(folder.glob("*.wav")) for kind, folder in folders.items()}
    scored = {kind: paths[1::4] for kind, paths in files.items()}
    return {kind: sorted({*paths} - {*scored[kind]}) for kind, paths in files.items()}, scored


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for kind in ("voice", "music", "ambience"):
        parser.add_argument(kind, type=Path)
    learned, scored = split(vars(parser.parse_args()))
    save(TRUST_WEIGHTS, {"trust": fit_trust(heard_mixtures(learned, 5000, seed=0))})
    data = examples(heard_mixtures(learned, 10_000, seed=1), told=0.15)
    save(CORRECTION_WEIGHTS, {"corrections": fit_corrections(data)})
    report(examples(heard_mixtures(scored, 1500, seed=2)))


if __name__ == "__main__":
    main()
