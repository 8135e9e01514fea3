"""What the networks see of each mixture, and what each answer of theirs would cost.

Running the estimator for every trial of the weights would take weeks. So one plain shrinkage of
the short-time spectrum stands in for it, and each band's error under that is tabulated once, for
every factor by which the reading might be corrected.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import moving_mean
from blockshrink.bases.fourier import spectra
from blockshrink.noise.background import (
    Bands,
    PassageEvidence,
    band_features,
    bands_at,
    blended_reading,
    gather_evidence,
    spectrogram,
)
from blockshrink.noise.network import Features, predict, probability

STEP = 0.25
LOG_FACTORS = np.arange(-7, 4 + STEP, STEP)
LOG_POWERS = np.arange(-9, 15, STEP) + STEP / 2
"""Coefficients are sorted into classes by their power over the reading."""


class Heard(NamedTuple):
    """A mixture in its spectrogram's unit. `true_noise` is the background's power in each band."""

    kind: str
    bands: Bands
    noisy: np.ndarray
    foreground: np.ndarray
    evidence: PassageEvidence
    true_noise: np.ndarray

    @property
    def clean(self):
        return not self.true_noise.any()

    @property
    def true_trust(self):
        level = self.bands.means(self.evidence.pauses)
        shares = np.minimum(self.true_noise / level, 1)
        return np.average(shares, weights=np.sqrt(level * self.bands.widths))


class Examples(NamedTuple):
    """Mixtures: three fields with an entry for each, and the rest with one for each of its bands.

    `errors`, of shape (bands, LOG_FACTORS), are shares of the noise's variance, or of the
    foreground's if the mixture is `clean`. `importance` is mostly a band's share of the reading.
    """

    kind: np.ndarray
    clean: np.ndarray
    band_count: np.ndarray
    features: Features
    errors: np.ndarray
    true_factor: np.ndarray
    importance: np.ndarray

    def owners(self):
        """The mixture that each band belongs to."""
        return np.repeat(np.arange(len(self.kind)), self.band_count)


def hear(kind, foreground, background, rate):
    """None if the mixture is too short to be judged."""
    bands, noisy = bands_at(rate), (foreground + background).astype(float)
    if not (found := spectrogram(noisy, bands)):
        return None
    power, unit, _ = found
    noise_power = np.abs(spectra((background / unit).astype("f4"), bands.frame, bands.frame)) ** 2
    noisy, foreground = (
        ((each - noisy.mean()) / unit).astype("f4") for each in (noisy, foreground)
    )
    true_noise = bands.means(noise_power.mean(axis=0, dtype=float))
    return Heard(kind, bands, noisy, foreground, gather_evidence(power, bands), true_noise)


def shrinkage_errors(heard, reading):
    """Each band's mean squared error, shaped (bands, LOG_FACTORS)."""
    size = heard.bands.frame // 2
    seen, truth = (spectra(each, size, size // 2) for each in (heard.noisy, heard.foreground))
    power, agreement = np.abs(seen) ** 2, (seen * truth.conj()).real
    band = np.searchsorted(heard.bands.edges, 2 * np.arange(size // 2 + 1), "right") - 1
    leaked = np.convolve(np.pad(reading, 2, "reflect"), np.array([1, 4, 6, 4, 1]) / 16, "valid")
    log_power = np.log(moving_mean(power, 3) / leaked[::2].astype("f4") + 1e-30)

    shape = (len(heard.bands.widths), len(LOG_POWERS))
    steps = ((log_power - float(LOG_POWERS[0])) / STEP + 0.5).clip(0, shape[1] - 1).astype(int)
    classes = (steps + band * shape[1]).ravel()
    powers, agreements = (
        np.bincount(classes, each.ravel(), np.prod(shape)).reshape(shape)
        for each in (power, agreement)
    )
    # The mean of a firm and a gentle James-Stein gain, shaped (LOG_POWERS, LOG_FACTORS).
    noise_share = np.exp(LOG_FACTORS - LOG_POWERS[:, None])
    gain = ((1 - (3 * noise_share) ** 2).clip(0) + (1 - (1.6 * noise_share) ** 1.5).clip(0)) / 2
    all_lost = np.bincount(band, (np.abs(truth) ** 2).sum(axis=0))[:, None]
    return (powers @ gain**2 - 2 * agreements @ gain + all_lost).clip(0) / power.size


def example(heard, rng, *, trust_weights, told=0.0):
    """The `Examples` of one mixture, with the trust that the file `trust_weights` gives it.

    In a share `told` of the noisy mixtures the true trust is given, as by other passages.
    """
    trust = probability(predict("trust", heard.evidence.passage_clues, trust_weights)).item()
    if heard.kind == "silence":
        trust = rng.uniform(0.8, 1)
    elif not heard.clean and rng.random() < told:
        trust = max(trust, heard.true_trust)
    reading = blended_reading(heard.evidence, trust, heard.bands)
    level = heard.bands.means(reading)
    shares = level * heard.bands.widths / reading.sum()
    variance = (heard.foreground if heard.clean else heard.noisy - heard.foreground).var()
    return Examples(
        kind=[heard.kind],
        clean=[heard.clean],
        band_count=[len(level)],
        features=band_features(heard.evidence, trust),
        errors=(shrinkage_errors(heard, reading) / variance).astype("f4"),
        true_factor=heard.true_noise / level,
        importance=0.7 * shares + 0.3 / len(shares),
    )
