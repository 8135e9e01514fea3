"""Fit the weights by which sound's background is judged, in about three minutes on two cores.

    python fit.py CHECKOUTS

CHECKOUTS holds the repositories that recordings.tsv names, each as OWNER/NAME at the listed commit.
Each fourth recording is kept out of the fit, and scores it. The weights in the package come from
this list.
"""

import argparse
import csv
import hashlib
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from examples import LOG_FACTORS, STEP, Examples, example, hear
from mixtures import mixture
from threadpoolctl import threadpool_limits

from blockshrink.noise import network
from blockshrink.noise.background import CORRECTION_WEIGHTS, LARGEST_MARGIN, TRUST_WEIGHTS

sys.path.append(str(Path(__file__).parents[1] / "noise_fit"))
from perceptron import average, fit_perceptron, joined, save

RECORDINGS = Path(__file__).with_name("recordings.tsv")
MIXTURES = 20_000
"""For the trust. As many more fit the corrections, and a tenth as many score both."""
MEMBERS = 3
"""Networks whose mean gives the trust."""
FIDELITY = 0.25
"""The price of assuming another noise than the true one. It decides where the error does not."""
FINE = 8
"""How much steeper the cost is once a recording would be left no better than it was."""
JITTER = 0.2
"""Standard deviations of noise on the clues of a passage, so that no recording is memorised."""


def jittered(features, names):
    """`features` with noise on the columns that have one of these `names`."""
    values, chosen = features.values.copy(), np.isin(features.names, names)
    noise = np.random.default_rng(0).standard_normal((len(values), chosen.sum()), "f4")
    values[:, chosen] += JITTER * values[:, chosen].std(axis=0) * noise
    return features._replace(values=values)


def for_mixtures(work, files, count, seed):
    """What `work` makes of each of so many mixtures, unless that is None. It runs on every core."""
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        done = pool.map(partial(_for_mixture, work, files, seed), range(count), chunksize=100)
        return [*filter(None, done)]


def _for_mixture(work, files, seed, number):
    rng = np.random.default_rng([seed, number])
    heard = hear(*mixture(files, rng))
    return heard and work(heard, rng)


def trust_example(heard, _):
    # A "clean" voice has a faint background of its own, and a silence is only known by its context.
    is_known = heard.kind != "silence" and not (heard.kind == "voice" and heard.clean)
    return (heard.evidence.passage_clues, heard.true_trust) if is_known else None


def fit_trust(known):
    clues, trusts = zip(*known * 5, strict=True)
    clues, trusts = jittered(joined(clues), clues[0].names), np.array(trusts)

    def gradient(rows, log_odds):
        return network.probability(log_odds) - trusts[rows, None]

    return average(
        fit_perceptron(clues, gradient, hidden=(32, 16), outputs=1, epochs=15, seed=seed)
        for seed in range(MEMBERS)
    )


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


def fit_corrections(data, passage_clues, epochs=16):
    """`passage_clues` names the features that all bands of a mixture share."""
    features = jittered(data.features, passage_clues)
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

    return fit_perceptron(features, gradient, hidden=(48, 24), outputs=2, epochs=epochs)


def report(data, correction_weights):
    log_factors = network.predict("corrections", data.features, correction_weights)[:, 0]
    errors = np.bincount(data.owners(), errors_at(log_factors, data.errors)[0])
    for kind in np.unique(data.kind):
        noisy, clean = (errors[(data.kind == kind) & (data.clean == each)] for each in (0, 1))
        if len(noisy):
            left, worse = np.exp(np.log(noisy + 1e-9).mean()), np.mean(noisy > 1.05)
            print(f"noisy {kind}: {left:.3f} of the error left, over 1.05 in {worse:.1%}")
        if len(clean):
            harmed = np.mean(clean > 0.01)
            print(f"clean {kind}: over 1% lost in {harmed:.1%}, at most {clean.max():.1%}")


def listed_files(listing: Path, checkouts: Path) -> dict[str, list[Path]]:
    """The recordings of each kind, in the list's order. Exits if any is missing or differs."""
    files, faults = {"voice": [], "music": [], "ambience": []}, []
    with listing.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            path = checkouts / row["repository"] / row["path"]
            remedy = f"Check out {row['repository']} at {row['commit']}"
            if not path.is_file():
                faults.append(f"{path} is missing. {remedy}")
            elif hashlib.sha256(path.read_bytes()).hexdigest() != row["sha256"]:
                faults.append(f"{path} has another checksum than in {listing.name}. {remedy}")
            files[row["kind"]].append(path)
    if faults:
        sys.exit("\n".join(faults))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path, help="folder of the listed repositories")
    parser.add_argument("--list", type=Path, default=RECORDINGS, help="the recordings to use")
    parser.add_argument(
        "--out", type=Path, default=TRUST_WEIGHTS.parent, help="folder for the weights"
    )
    parser.add_argument("--mixtures", type=int, default=MIXTURES, help="for each network")
    options = parser.parse_args()
    files = listed_files(options.list, options.checkouts)
    scored = {kind: paths[1::4] for kind, paths in files.items()}
    learned = {kind: [each for each in files[kind] if each not in scored[kind]] for kind in files}
    trust, corrections = (options.out / each.name for each in (TRUST_WEIGHTS, CORRECTION_WEIGHTS))

    def data(files: dict[str, list[Path]], share: float, seed: int, told: float) -> Examples:
        work = partial(example, trust_weights=trust, told=told)
        rows = for_mixtures(work, files, round(share * options.mixtures), seed)
        return Examples(*map(joined, zip(*rows, strict=True)))

    fitted = fit_trust(for_mixtures(trust_example, learned, options.mixtures, seed=0))
    save(trust, {"trust": fitted})
    passage_clues, *_ = fitted
    fitted = fit_corrections(data(learned, 1, seed=1, told=0.15), passage_clues)
    save(corrections, {"corrections": fitted})
    report(data(scored, 0.1, seed=2, told=0), corrections)


if __name__ == "__main__":
    main()
