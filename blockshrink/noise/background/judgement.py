"""From the evidence of a passage to the noise that is best assumed in it.

One small network gives the *trust*: the share of the pauses' power that is background. The trust
decides between the two readings, and a second network then corrects each band.
`benchmarks/background_fit/fit.py` fits both on mixtures whose parts are known.

The corrections are fitted to the error left after shrinkage, not to the true noise, so they weigh
what being wrong would cost. A band that holds only background gets a margin for its gusts, and one
that may hold music gets less than was read.
"""

from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.noise.background.evidence import Evidence
from blockshrink.noise.background.spectrogram import Bands
from blockshrink.noise.network import Features, predict

TRUST_WEIGHTS = Path(__file__).with_name("trust.npy")
CORRECTION_WEIGHTS = Path(__file__).with_name("corrections.npy")
LARGEST_MARGIN = 4
"""Assuming this many times all the power in a band removes it. More would gain nothing."""


def log_odds_of_trust(evidence: Evidence) -> float:
    return float(predict("trust", evidence.passage_clues, TRUST_WEIGHTS)[0, 0])


def noise_spectra(evidence: Evidence, trust: float, bands: Bands) -> tuple[Floats, Floats]:
    """The noise's power in each bin: what is best assumed, and what it is expected to be."""
    corrections = predict("corrections", band_features(evidence, trust), CORRECTION_WEIGHTS)
    assumed, expected = np.exp(corrections).T
    reading = blended_reading(evidence, trust, bands)
    everything = evidence.overall / bands.means(reading)
    return (
        reading * bands.curve(np.minimum(assumed, LARGEST_MARGIN * everything)),
        reading * bands.curve(np.minimum(expected, everything)),
    )


def blended_reading(evidence: Evidence, trust: float, bands: Bands) -> Floats:
    """A spectrum between the floor and the pauses, in decibels; shape (bins,).

    The odds are squared, so that a fan's lines come in whole, and a lull's notes stay out.
    """
    share = trust**2 / (trust**2 + (1 - trust) ** 2)
    return np.asarray(evidence.pauses**share * bands.curve(evidence.floor) ** (1 - share))


def band_features(evidence: Evidence, trust: float) -> Features:
    """A row for each band: its own clues, then those of the passage and its trust."""
    own, passage = evidence.band_clues, evidence.passage_clues
    shared = np.tile(np.append(passage.values, trust), (len(own.values), 1))
    return Features([*own.names, *passage.names, "trust"], np.hstack((own.values, shared)))
