"""Follow a recording's background from one passage of a few seconds to the next."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Samples, median
from blockshrink.noise.background.evidence import Evidence, gather_evidence
from blockshrink.noise.background.judgement import log_odds_of_trust, noise_spectra
from blockshrink.noise.background.spectrogram import Bands, bands_at, spectrogram
from blockshrink.noise.network import probability

PASSAGE_SECONDS = 5
"""Long enough for speech to pause several times, and short enough to follow passing traffic."""
SAME_BACKGROUND = 1.5
"""Decibels by which two readings of one background may differ. Each more costs 1 in log odds."""
WHITE, COLORED = 0.25, 0.6
"""A background is white if a flat spectrum misplaces at most the first share of its power. One
level is measured more exactly than a spectrum, so it has a say up to the second share."""


class Survey(NamedTuple):
    """The `evidence` at some `indices` of a recording, with powers in units of `unit` squared."""

    indices: range
    unit: float
    evidence: Evidence


class Passage(NamedTuple):
    """The background at some `indices` of a recording. Powers are in units of `unit` squared.

    Attributes
    ----------
    trust
        The share of the pauses' power that is expected to be background.
    whiteness
        From 0 to 1, how far a flat spectrum stands for the background.
    assumed
        The spectrum that is best assumed, at `FREQUENCIES`.
    expected
        The variance that the background is expected to have.
    missed
        The variance by which the background is expected to exceed `assumed`.
    kept
        The variance in the pauses that goes beyond `assumed`.
    overall
        The variance of the passage itself.
    """

    indices: range
    unit: float
    trust: float
    whiteness: float
    assumed: Floats
    expected: float
    missed: float
    kept: float
    overall: float


def find_passages(samples: Samples, rate: float, *, hiss: float, insist: bool) -> list[Passage]:
    """Every passage that holds enough sound to judge.

    `hiss` is the deviation of white noise that is known to be there. To `insist` is to trust all
    pauses.
    """
    bands = bands_at(rate)
    count = max(round(len(samples) / rate / PASSAGE_SECONDS), 1)
    edges = np.linspace(0, len(samples), count + 1).astype(int).tolist()
    surveys = [each for ends in pairwise(edges) if (each := _survey(samples, range(*ends), bands))]
    log_odds = np.full(len(surveys), np.inf) if insist else _shared_log_odds(surveys, bands)
    trusts = probability(log_odds)
    return [_conclude(*pair, hiss, bands) for pair in zip(surveys, trusts.tolist(), strict=True)]


def _survey(samples: Samples, indices: range, bands: Bands) -> Survey | None:
    found = spectrogram(np.asarray(samples[indices.start : indices.stop], float), bands)
    if found is None:
        return None
    power, unit = found
    return Survey(indices, unit, gather_evidence(power, bands))


def _shared_log_odds(surveys: list[Survey], bands: Bands) -> Floats:
    """Let trust spread to neighbours whose pauses sound the same.

    A long silence has no foreground that would mark it as a pause, and rapid speech has few
    pauses. Either is recognised by the background that it shares with the passages around it.
    """
    log_odds = np.array([log_odds_of_trust(survey.evidence) for survey in surveys])
    costs = [max(_distance(*pair, bands) - SAME_BACKGROUND, 0) for pair in pairwise(surveys)]
    for at, cost in enumerate(costs):
        log_odds[at + 1] = max(log_odds[at + 1], log_odds[at] - cost)
    for at, cost in reversed(list(enumerate(costs))):
        log_odds[at] = max(log_odds[at], log_odds[at + 1] - cost)
    return log_odds


def _distance(one: Survey, other: Survey, bands: Bands) -> float:
    """The mean difference between two passages' pauses in decibels; strong bands count most."""
    first, second = bands.means(one.evidence.pauses), bands.means(other.evidence.pauses)
    decibels = 10 * np.log10(first / second) + 20 * (math.log10(one.unit) - math.log10(other.unit))
    weights = np.sqrt(np.sqrt(first) * np.sqrt(second) * bands.widths)
    return float(np.average(np.abs(decibels), weights=weights))


def _conclude(survey: Survey, trust: float, hiss: float, bands: Bands) -> Passage:
    # A passage that is quieter than the hiss elsewhere cannot hold all of it.
    least = min(min(hiss / survey.unit, 1) ** 2, float(survey.evidence.pauses.mean()))
    assumed, expected = np.maximum(noise_spectra(survey.evidence, trust, bands), least)
    white = median(expected)
    misplaced = bands.variance(np.abs(bands.means(expected) - white)) / expected.mean()
    whiteness = float(np.interp(misplaced, (WHITE, COLORED), (1, 0)))
    assumed, expected = (white**whiteness * each ** (1 - whiteness) for each in (assumed, expected))

    def beyond_assumed(power: Floats) -> float:
        return bands.variance(np.maximum(bands.means(power - assumed), 0))

    return Passage(
        indices=survey.indices,
        unit=survey.unit,
        trust=trust,
        whiteness=whiteness,
        assumed=bands.at_model_frequencies(assumed).astype(np.float32),
        expected=float(expected.mean()),
        missed=beyond_assumed(expected),
        kept=beyond_assumed(survey.evidence.pauses),
        overall=bands.variance(survey.evidence.overall),
    )
