"""The background of a recording, learned from its pauses and followed as it changes.

The recording is cut into passages of a few seconds, which end at its `steps`. Each one's
`spectrogram`, less its `swells`, gives two readings of the background and some clues (`evidence`).
Fitted weights turn those into a noise spectrum, and all the spectra make one noise model.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, Samples, median, moving_mean
from blockshrink.bases.expansion import Variance
from blockshrink.noise.background.evidence import PassageEvidence, gather_evidence
from blockshrink.noise.background.spectrogram import Bands, bands_at, spectrogram
from blockshrink.noise.background.steps import find_steps
from blockshrink.noise.background.swells import level_over_time
from blockshrink.noise.model import DoubtfulNoise, LocalNoise, NoiseModel, NoisyWindow
from blockshrink.noise.network import Features, predict, probability

LOWEST_RATE = 4000
"""Slower files hold measurements, such as heartbeats, whose quiet parts are no pauses."""
SHORTEST_SOUND = 0.4
"""In seconds. What is shorter is treated as a measurement."""
BRIEF = 1.25
"""In seconds. What is shorter can be one note or syllable, whose quietest part is no background."""
LOWEST_PITCH, HEARD = 40, 0.15
"""Sound has at least this share of its variance above about half this many hertz."""
WHITE_ERROR, COLORED_ERROR = 0.05, 0.25
"""The typical relative error of a background's variance."""
WORTH_DOUBT, AUDIBLE = 0.5, 0.01
"""What may have been background is named if it has these shares of the background's variance and
of the recording's."""
MUSIC_TRUST, MUSIC_FLOOR = 0.25, 0.4
"""Clean music can earn this much trust, and have this share of its power between its partials."""
NEGLIGIBLE = 1e-7
"""A background of this share of the variance, 70 dB down, is only what the frames leak."""
FAINTEST = 1e-12
"""No passage counts as weaker than this share of the loudest, so that powers stay in range."""
STEADY = 1.3
"""A level that stays within this factor is not worth following."""
WEAKEST = 1e-6
"""No frequency has less than this share of the mean power, which single precision could lose."""


@dataclass(frozen=True, eq=False)
class Track:
    """The noise's power over sigma squared, as `spectra` of shape (passages, FREQUENCIES).

    Attributes
    ----------
    bounds, steps
        The index at which each passage but the first starts; those at which it changes at once.
    places, levels
        Ascending indices, and the logarithm of the power at each.
    """

    spectra: Floats
    bounds: Integers
    steps: Integers
    places: Floats
    levels: Floats

    def __call__(self, window: NoisyWindow) -> LocalNoise:
        """The spectrum is the mean, in decibels, of the passages that it covers between steps."""
        indices = np.arange(window.start, window.start + len(window.values), CELL)
        ends = np.concatenate((indices[:1], self.steps, indices[-1:] + 1))
        ends = ends.clip(ends[0], ends[-1])
        start, stop = ends[np.diff(ends).argmax() :][:2]
        covered = np.diff(self.bounds.clip(start, stop), prepend=start, append=stop)
        touched = np.flatnonzero(covered)
        power = np.exp(np.average(np.log(self.spectra[touched]), axis=0, weights=covered[touched]))
        levels = np.exp(np.interp(indices.clip(start, stop - 1), self.places, self.levels))
        level, profile = float(levels.mean()), None
        if levels.max() > STEADY * levels.min():
            profile = (levels / level).astype(np.float32).repeat(CELL)[: len(window.values)]
        return LocalNoise(level, Variance(_shape_of(power), profile))


def _track(passages: list[Passage], spectra: Floats) -> Track:
    levels = [
        each.swell.levels + np.log(s.mean()) for each, s in zip(passages, spectra, strict=True)
    ]
    return Track(
        spectra,
        bounds=np.array([each.indices.start for each in passages[1:]], int),
        steps=np.array([each.indices.start for each in passages if each.follows_step], int),
        places=np.concatenate([each.swell.places for each in passages], dtype=float),
        levels=np.concatenate(levels, dtype=float),
    )


def is_audible(values: Floats, rate: float) -> bool:
    """Whether `values`, taken at this `rate`, are sound rather than a measurement that drifts."""
    if rate < LOWEST_RATE:
        return False
    centred = values - values.mean()
    centred /= np.abs(centred).max()
    fast = centred - moving_mean(centred, round(rate / LOWEST_PITCH) | 1)
    return bool(fast @ fast > HEARD * centred @ centred)


def with_background(
    noise: NoiseModel, samples: Samples, rate: float, *, insist: bool = False
) -> NoiseModel:
    """The noise of a recording.

    Parameters
    ----------
    noise
        The noise that was fitted as to any signal. If it is steady, the background is at least
        its white part. It stands if nothing more is found, or if the sound is too short.
    samples
        The whole recording, which is read a few seconds at a time.
    rate
        Samples per second.
    insist
        Whether the user vouches that the quietest moments hold only background.
    """
    hiss = _white_part(noise)
    passages = find_passages(samples, rate, hiss=hiss, insist=insist)
    if not passages or (not insist and all(_is_only_hiss(each, hiss) for each in passages)):
        return noise
    # Powers are in units of the largest amplitude squared, since the squares might overflow.
    unit = max(passage.unit for passage in passages)
    scales = np.array([max((passage.unit / unit) ** 2, FAINTEST) for passage in passages])

    def mean_of(variances: list[float]) -> float:
        return float(np.mean(scales * variances))

    spectra = np.array([passage.assumed for passage in passages])
    spectra *= scales[:, None]
    mean_spectrum = spectra.mean(axis=0, dtype=float)
    assumed = float(mean_spectrum.mean())
    spectra /= assumed
    expected = mean_of([passage.expected for passage in passages])
    overall = mean_of([passage.overall for passage in passages])

    doubtful, suspect = None, mean_of([passage.doubt * passage.kept for passage in passages])
    if suspect > max(WORTH_DOUBT * expected, AUDIBLE * overall):
        kept = mean_of([passage.kept for passage in passages])
        doubtful = DoubtfulNoise(unit * math.sqrt(kept), "--noise-from")
    elif assumed < NEGLIGIBLE * overall and not hiss:
        return noise

    whiteness = float(np.mean([passage.whiteness for passage in passages]))
    is_white = whiteness > 0.5 and not insist
    track = _track(passages, spectra)
    return NoiseModel(
        name="white" if is_white else "colored",
        finding=_describe(passages, is_white=is_white),
        sigma=unit * math.sqrt(assumed),
        error=whiteness * WHITE_ERROR + (1 - whiteness) * COLORED_ERROR,
        spectrum=None if is_white else _shape_of(mean_spectrum),
        local=track,
        changes=tuple(track.steps.tolist()),
        doubtful=doubtful,
        missed=mean_of([passage.missed for passage in passages]) / assumed,
        margin=max(assumed / expected, 1),
    )


def _white_part(noise: NoiseModel) -> float:
    """The deviation of the steady white noise that lies under all of a model's spectrum."""
    if noise.local is not None:
        return 0.0
    lowest = 1.0 if noise.spectrum is None else float(noise.spectrum.min())
    return noise.without_margin().sigma * math.sqrt(lowest)


def _is_only_hiss(passage: Passage, hiss: float) -> bool:
    """Whether the background is white noise of deviation `hiss`, within the error of its level."""
    sigma = passage.unit * math.sqrt(passage.expected)
    return passage.whiteness == 1 and math.isclose(sigma, hiss, rel_tol=WHITE_ERROR)


def _shape_of(power: Floats) -> Floats | None:
    """A spectrum that averages 1; None if it is flat, which spares the transforms some work."""
    return np.maximum(power / power.mean(), WEAKEST) if np.ptp(power) else None


def _describe(passages: list[Passage], *, is_white: bool) -> str:
    what = "a white hiss" if is_white else "a background"
    has_pauses = np.mean([passage.trust for passage in passages]) > 0.5
    where = "heard in the pauses" if has_pauses else "as far as it shows without clear pauses"
    followed = ", and followed as it changes" if len(passages) > 1 else ""
    return f"{what}, {where}{followed}"


# --------------------------------------------------------------------------------------------------
# Follow a recording's background from one passage of a few seconds to the next.


PASSAGE_SECONDS = 5
"""Long enough for speech to pause several times, and short enough to follow passing traffic."""
SAME_BACKGROUND = 1.5
"""Decibels by which two readings of one background may differ. Each more costs 1 in log odds."""
STEP, HEARD_AT_STEP = 4.0, 0.2
"""A step stands if the pauses beside it differ by so many decibels, and the louder ones have these
log odds of trust."""
LEVELLING, SWELLING = (0.0, 0.6), (0.4, 0.8)
"""Ever more of a swell is followed between these gains in the log odds of trust, or between these
deviations of its logarithm."""
WHITE, COLORED = 0.25, 0.6
"""A background is white if a flat spectrum misplaces at most the first share of its power. One
level is measured more exactly than a spectrum, so it has a say up to the second share."""


class Swell(NamedTuple):
    """At some `places` in a recording, the logarithm of the background's power over its mean."""

    places: Integers
    levels: Floats


class MeasuredPassage(NamedTuple):
    """The `evidence` at some `indices` of a recording, once the `swell` is taken out.

    Powers are in units of `unit` squared.
    """

    indices: range
    unit: float
    evidence: PassageEvidence
    swell: Swell


class Passage(NamedTuple):
    """The background at some `indices` of a recording. Powers are in units of `unit` squared.

    Attributes
    ----------
    follows_step, swell
        Whether the background changes at once where it starts, and how its level goes on.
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
    kept, doubt
        The variance in the pauses that goes beyond `assumed`, and the chance that it is background.
    overall
        The variance of the passage itself.
    """

    indices: range
    unit: float
    follows_step: bool
    swell: Swell
    trust: float
    whiteness: float
    assumed: Floats
    expected: float
    missed: float
    kept: float
    doubt: float
    overall: float


def find_passages(samples: Samples, rate: float, *, hiss: float, insist: bool) -> list[Passage]:
    """Every passage that holds enough sound to judge. They end where the background changes.

    `hiss` is the deviation of white noise that is known to be there. To `insist` is to trust all
    pauses.
    """
    bands = bands_at(rate)
    survey = cache(lambda start, stop: _survey(samples, range(start, stop), bands))

    def surveys_between(steps: list[int]) -> list[MeasuredPassage]:
        edges = [0]
        for start, stop in pairwise((0, *steps, len(samples))):
            count = max(round((stop - start) / rate / PASSAGE_SECONDS), 1)
            edges += np.linspace(start, stop, count + 1)[1:].astype(int).tolist()
        return [each for ends in pairwise(edges) if (each := survey(*ends))]

    # The foreground has steps too: where a voice sets in, or at a new chord.
    steps = find_steps(samples, bands)
    steps = [
        after.indices.start
        for before, after in pairwise(surveys_between(steps))
        if after.indices.start in steps and _is_step(before, after, bands)
    ]
    surveys = surveys_between(steps)
    log_odds = np.full(len(surveys), np.inf) if insist else _shared_log_odds(surveys, bands)
    return [
        _conclude(each, trust, hiss, bands, follows_step=each.indices.start in steps)
        for each, trust in zip(surveys, probability(log_odds).tolist(), strict=True)
    ]


def _is_step(before: MeasuredPassage, after: MeasuredPassage, bands: Bands) -> bool:
    louder = max(before, after, key=lambda each: each.unit * math.sqrt(each.evidence.pauses.mean()))
    return (
        _distance(before, after, bands) > STEP
        and _log_odds_of_trust(louder.evidence) > HEARD_AT_STEP
    )


def _survey(samples: Samples, indices: range, bands: Bands) -> MeasuredPassage | None:
    found = spectrogram(np.asarray(samples[indices.start : indices.stop], float), bands)
    if found is None:
        return None
    power, unit, frames = found
    evidence = gather_evidence(power, bands)
    levels = level_over_time(power, evidence.pauses)
    # Under music the level follows the music, so it counts only if the pauses then earn trust.
    share = 0.0
    if levels.max() > STEADY * levels.min():
        levelled = _log_odds_of_trust(gather_evidence(power / levels[:, None], bands))
        gain = levelled - _log_odds_of_trust(evidence)
        reason = max(
            np.interp(gain, LEVELLING, (0, 1)), np.interp(np.log(levels).std(), SWELLING, (0, 1))
        )
        share = float(probability(np.array(levelled)) ** 2 * reason)
    levels = levels**share / np.mean(levels**share)
    if share:
        evidence = gather_evidence(power / levels[:, None], bands)
    places = indices.start + (frames + 1) * (bands.frame // 2)
    places[[0, -1]] = indices.start, indices.stop - 1
    some = slice(None) if share else slice(None, None, len(frames) - 1)
    return MeasuredPassage(indices, unit, evidence, Swell(places[some], np.log(levels[some])))


def _shared_log_odds(surveys: list[MeasuredPassage], bands: Bands) -> Floats:
    """Let trust spread to neighbours whose pauses sound the same.

    A long silence has no foreground that would mark it as a pause, and rapid speech has few
    pauses. Either is recognised by the background that it shares with the passages around it.
    """
    log_odds = np.array([_log_odds_of_trust(survey.evidence) for survey in surveys])
    costs = [max(_distance(*pair, bands) - SAME_BACKGROUND, 0) for pair in pairwise(surveys)]
    for at, cost in enumerate(costs):
        log_odds[at + 1] = max(log_odds[at + 1], log_odds[at] - cost)
    for at, cost in reversed(list(enumerate(costs))):
        log_odds[at] = max(log_odds[at], log_odds[at + 1] - cost)
    return log_odds


def _distance(one: MeasuredPassage, other: MeasuredPassage, bands: Bands) -> float:
    """The mean difference between two passages' pauses in decibels; strong bands count most."""
    first, second = bands.means(one.evidence.pauses), bands.means(other.evidence.pauses)
    decibels = 10 * np.log10(first / second) + 20 * (math.log10(one.unit) - math.log10(other.unit))
    weights = np.sqrt(np.sqrt(first) * np.sqrt(second) * bands.widths)
    return float(np.average(np.abs(decibels), weights=weights))


def _conclude(
    survey: MeasuredPassage, trust: float, hiss: float, bands: Bands, *, follows_step: bool
) -> Passage:
    # A passage that is quieter than the hiss elsewhere cannot hold all of it.
    least = min(min(hiss / survey.unit, 1) ** 2, float(survey.evidence.pauses.mean()))
    assumed, expected = np.maximum(_noise_spectra(survey.evidence, trust, bands), least)
    white = median(expected)
    misplaced = bands.variance(np.abs(bands.means(expected) - white)) / expected.mean()
    whiteness = float(np.interp(misplaced, (WHITE, COLORED), (1, 0)))
    assumed, expected = (white**whiteness * each ** (1 - whiteness) for each in (assumed, expected))

    floor, overall = map(bands.variance, (survey.evidence.floor, survey.evidence.overall))

    def beyond_assumed(power: Floats) -> float:
        return bands.variance(np.maximum(bands.means(power - assumed), 0))

    return Passage(
        indices=survey.indices,
        unit=survey.unit,
        follows_step=follows_step,
        swell=survey.swell,
        trust=trust,
        whiteness=whiteness,
        assumed=bands.at_model_frequencies(assumed).astype(np.float32),
        expected=float(expected.mean()),
        missed=beyond_assumed(expected),
        kept=beyond_assumed(survey.evidence.pauses),
        doubt=(1 - whiteness) * max(trust - MUSIC_TRUST, floor / overall - MUSIC_FLOOR, 0),
        overall=overall,
    )


# --------------------------------------------------------------------------------------------------
# From the evidence of a passage to the noise that is best assumed in it.
#
# One small network gives the *trust*: the share of the pauses' power that is background. The trust
# decides between the two readings, and a second network then corrects each band.
# `benchmarks/background_fit/fit.py` fits both on mixtures whose parts are known.
#
# The corrections are fitted to the error left after shrinkage, not to the true noise, so they weigh
# what being wrong would cost. A band that holds only background gets a margin for its gusts, and
# one that may hold music gets less than was read.


TRUST_WEIGHTS = Path(__file__).with_name("trust.npy")
CORRECTION_WEIGHTS = Path(__file__).with_name("corrections.npy")
LEAKED = 3e-3
"""A share of a band's power in the pauses."""
LARGEST_MARGIN = 4
"""Assuming this many times all the power in a band removes it. More would gain nothing."""


def _log_odds_of_trust(evidence: PassageEvidence) -> float:
    return float(predict("trust", evidence.passage_clues, TRUST_WEIGHTS)[0, 0])


def _noise_spectra(evidence: PassageEvidence, trust: float, bands: Bands) -> tuple[Floats, Floats]:
    """The noise's power in each bin: what is best assumed, and what it is expected to be."""
    factors = np.exp(predict("corrections", band_features(evidence, trust), CORRECTION_WEIGHTS)).T
    reading = blended_reading(evidence, trust, bands)
    # Far below a tone that never stops, the reading is only what the frames leak.
    heard = factors * bands.means(reading) / bands.means(evidence.pauses)
    assumed, expected = factors / (1 + (LEAKED / heard) ** 2)
    everything = evidence.overall / bands.means(reading)
    return (
        reading * bands.curve(np.minimum(assumed, LARGEST_MARGIN * everything)),
        reading * bands.curve(np.minimum(expected, everything)),
    )


def blended_reading(evidence: PassageEvidence, trust: float, bands: Bands) -> Floats:
    """A spectrum between the floor and the pauses, in decibels; shape (bins,).

    The odds are squared, so that a fan's lines come in whole, and a lull's notes stay out.
    """
    share = trust**2 / (trust**2 + (1 - trust) ** 2)
    return np.asarray(evidence.pauses**share * bands.curve(evidence.floor) ** (1 - share))


def band_features(evidence: PassageEvidence, trust: float) -> Features:
    """A row for each band: its own clues, then those of the passage and its trust."""
    own, passage = evidence.band_clues, evidence.passage_clues
    shared = np.tile(np.append(passage.values, trust), (len(own.values), 1))
    return Features([*own.names, *passage.names, "trust"], np.hstack((own.values, shared)))
