"""The background of a recording, learned from its pauses and followed as it changes.

The recording is cut into passages of a few seconds (`passages`). Each one's spectrogram
(`spectrogram`) gives two readings of the background and some clues (`evidence`), which fitted
weights turn into a noise spectrum (`judgement`). This module makes one noise model of them all.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import (
    Floats,
    Integers,
    Samples,
    group_sums,
    median,
    moving_mean,
    sliding_windows,
)
from blockshrink.bases.expansion import FREQUENCIES, Variance
from blockshrink.bases.fourier import frame_spectra
from blockshrink.noise.discrete import noisy_samples
from blockshrink.noise.model import DoubtfulNoise, LocalNoise, NoiseModel, NoisyWindow
from blockshrink.noise.network import Features, named, predict, probability

LOWEST_RATE = 4000
"""Slower files hold measurements, such as heartbeats, whose quiet parts are no pauses."""
LOWEST_PITCH, HEARD = 40, 0.15
"""Sound has at least this share of its variance above about half this many hertz."""
WHITE_ERROR, COLORED_ERROR = 0.05, 0.25
"""The typical relative error of a background's variance."""
WORTH_DOUBT, AUDIBLE = 0.5, 0.01
"""What may have been background is named if it has these shares of the background's variance and
of the recording's."""
MUSIC_TRUST = 0.05
"""Even the lulls of clean music earn about this much trust, which is no reason for doubt."""
NEGLIGIBLE = 1e-7
"""A background of this share of the variance, 70 dB down, is only what the frames leak."""
FAINTEST = 1e-12
"""No passage counts as weaker than this share of the loudest, so that powers stay in range."""
WEAKEST = 1e-6
"""No frequency has less than this share of the mean power, which single precision could lose."""


@dataclass(frozen=True, eq=False)
class Track:
    """The noise's power over sigma squared, as `spectra` of shape (passages, FREQUENCIES).

    `bounds` has the index at which each passage but the first starts.
    """

    bounds: Integers
    spectra: Floats

    def __call__(self, window: NoisyWindow) -> LocalNoise:
        """The mean, in decibels, of the passages that a window covers."""
        start, stop = window.start, window.start + len(window.values)
        covered = np.diff(self.bounds.clip(start, stop), prepend=start, append=stop)
        touched = np.flatnonzero(covered)
        power = np.exp(np.average(np.log(self.spectra[touched]), axis=0, weights=covered[touched]))
        return LocalNoise(float(power.mean()), Variance(_shape_of(power)))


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
        The whole recording, which is read once, a passage at a time.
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

    doubtful = None
    if mean_of([*map(_suspect, passages)]) > max(WORTH_DOUBT * expected, AUDIBLE * overall):
        kept = mean_of([passage.kept for passage in passages])
        doubtful = DoubtfulNoise(unit * math.sqrt(kept), "--noise-from")
    elif assumed < NEGLIGIBLE * overall and not hiss:
        return noise

    whiteness = float(np.mean([passage.whiteness for passage in passages]))
    is_white = whiteness > 0.5 and not insist
    return NoiseModel(
        name="white" if is_white else "colored",
        finding=_describe(passages, is_white=is_white),
        sigma=unit * math.sqrt(assumed),
        error=whiteness * WHITE_ERROR + (1 - whiteness) * COLORED_ERROR,
        spectrum=None if is_white else _shape_of(mean_spectrum),
        local=Track(np.array([passage.indices.start for passage in passages[1:]], int), spectra),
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


def _suspect(passage: Passage) -> float:
    """The variance that was kept, weighed by the chance that it is background."""
    return max(passage.trust - MUSIC_TRUST, 0) * (1 - passage.whiteness) * passage.kept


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
WHITE, COLORED = 0.25, 0.6
"""A background is white if a flat spectrum misplaces at most the first share of its power. One
level is measured more exactly than a spectrum, so it has a say up to the second share."""


class MeasuredPassage(NamedTuple):
    """The `evidence` at some `indices` of a recording, with powers in units of `unit` squared."""

    indices: range
    unit: float
    evidence: PassageEvidence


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


def _survey(samples: Samples, indices: range, bands: Bands) -> MeasuredPassage | None:
    found = spectrogram(np.asarray(samples[indices.start : indices.stop], float), bands)
    if found is None:
        return None
    power, unit = found
    return MeasuredPassage(indices, unit, gather_evidence(power, bands))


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


def _conclude(survey: MeasuredPassage, trust: float, hiss: float, bands: Bands) -> Passage:
    # A passage that is quieter than the hiss elsewhere cannot hold all of it.
    least = min(min(hiss / survey.unit, 1) ** 2, float(survey.evidence.pauses.mean()))
    assumed, expected = np.maximum(_noise_spectra(survey.evidence, trust, bands), least)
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
LARGEST_MARGIN = 4
"""Assuming this many times all the power in a band removes it. More would gain nothing."""


def _log_odds_of_trust(evidence: PassageEvidence) -> float:
    return float(predict("trust", evidence.passage_clues, TRUST_WEIGHTS)[0, 0])


def _noise_spectra(evidence: PassageEvidence, trust: float, bands: Bands) -> tuple[Floats, Floats]:
    """The noise's power in each bin: what is best assumed, and what it is expected to be."""
    corrections = predict("corrections", band_features(evidence, trust), CORRECTION_WEIGHTS)
    assumed, expected = np.exp(corrections).T
    reading = blended_reading(evidence, trust, bands)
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


# --------------------------------------------------------------------------------------------------
# What a few seconds of sound show of their background: two readings, and clues to judge them by.
#
# The *pauses* are the mean spectrum of the quietest frames. That is the background, narrow lines
# and all, if the foreground really stops now and then, as speech does. The *floor* is the level of
# each band between the partials and the notes, a low quantile as in Stahl, Fischer and Bippus
# (2000). It is coarser, but can also be seen under music that never stops.
#
# Every clue is a logarithm of a ratio or a correlation, so none depends on the recording's volume.


PAUSE_SHARE = 0.2
"""The quietest fifth of the frames count as pauses, with any that are nearly as quiet."""
NEARLY, SOFTNESS = 0.15, 0.1
"""A frame this much more active, in natural logarithms, counts half; and how gradually it fades."""
FAINT = 1e-3
"""A band with this share of the strongest band's power has little say in what is a pause."""
TILE_FRAMES = 4
"""The floor is read from tiles of this many frames and two bins, which fit between partials."""
FLOOR_QUANTILE = 0.15
"""Of a band's tiles. For Gaussian noise it lies at about half the mean."""
PITCH_BINS = 256
"""Up to 4 kHz, where voices and instruments have their clear partials."""
LARGEST_LOG = 7
"""Ratios beyond 30 dB all say the same."""


class PassageEvidence(NamedTuple):
    """Powers are in the spectrogram's unit.

    Attributes
    ----------
    pauses
        The mean power in the pauses, shape (bins,).
    floor, overall
        The power between partials and notes, and the mean over all frames; shape (bands,).
    band_clues, passage_clues
        A row for each band, and a single row.
    """

    pauses: Floats
    floor: Floats
    overall: Floats
    band_clues: Features
    passage_clues: Features


def gather_evidence(power: Floats, bands: Bands) -> PassageEvidence:
    """Read a spectrogram `power` of shape (frames, bins)."""
    energy = bands.means(power).astype(float)
    overall = energy.mean(axis=0)
    faint = FAINT * (overall * bands.widths).max() / bands.widths
    lowest, low, typical = _quantiles(moving_mean(energy, 3), 0.03, PAUSE_SHARE, 0.5)

    # Each frame's activity: how far its bands rise above their own low level.
    activity = np.log(moving_mean(energy, 3) @ (1 / (low + faint)))
    calm, busy = _quantiles(activity, PAUSE_SHARE, 0.9)
    in_pause = _weights(1 - np.tanh((activity - calm - NEARLY) / (2 * SOFTNESS)))
    in_foreground = _weights(np.maximum(activity - median(activity), 0))
    pauses = (in_pause.astype(power.dtype) @ power).astype(float)
    level = bands.means(pauses)

    floor, middle_tile, lasting = _between_partials(power, bands)
    logs = np.log(energy)
    changes = np.abs(logs[2:] - logs[:-2])  # between frames that do not overlap
    band_clues = named(
        {
            # Where the band lies, and how much it matters.
            "frequency": np.log(np.minimum(bands.centres + 0.5, 2 * PITCH_BINS)),
            "share of pauses": _log_ratio(level * bands.widths, level @ bands.widths),
            "share of power": _log_ratio(overall * bands.widths, overall @ bands.widths),
            # A background is a plateau: the band often rests on it, and never falls far below.
            "lowest over pauses": _log_ratio(lowest, level),
            "median over pauses": _log_ratio(typical, level),
            "mean over pauses": _log_ratio(overall, level),
            "foreground over pauses": _log_ratio(np.exp(in_foreground @ logs), level),
            # Its lines last, while the notes in a lull of the music are gone at other times.
            "lasting over pauses": _log_ratio(lasting, level),
            "floor over pauses": _log_ratio(floor, level),
            "middle tile over floor": _log_ratio(middle_tile, floor),
            # Noise flickers from frame to frame by a known amount, and tones by less.
            "flicker in pauses": np.log(_pair_weights(in_pause, lag=2) @ changes + 0.1),
            "flicker": np.log(changes.mean(axis=0) + 0.1),
            **_floors_nearby(floor, bands),
        }
    )

    partials = _partials(power, bands.curve(level + faint))
    clues = {
        "frames": np.log(len(power)),
        "range of activity": np.log(busy - calm + 0.03),
        "pauses over mean": _log_ratio(level @ bands.widths, overall @ bands.widths),
        # Pitches in the pauses betray music. So do pitches held for longer than a syllable.
        "pitch held in pauses": _pitch_persistence(partials, in_pause, lag=2),
        "pitch held in foreground": _pitch_persistence(partials, in_foreground, lag=5),
    }
    for weight, spectrum in (("pauses", level), ("power", overall)):
        means = _weights(np.sqrt(spectrum * bands.widths)) @ band_clues.values
        for name, mean in zip(band_clues.names, means, strict=True):
            clues[f"{name}, weighted by {weight}"] = mean
    passage_clues = Features([*clues], np.array([[*clues.values()]]))
    return PassageEvidence(pauses, floor, overall, band_clues, passage_clues)


def _between_partials(power: Floats, bands: Bands) -> tuple[Floats, Floats, Floats]:
    """Each band's floor, its middling tile, and the mean of what its bins seldom fall below."""
    count = len(power) // TILE_FRAMES
    tiles = power[: count * TILE_FRAMES, :-1].reshape(count, TILE_FRAMES, -1).sum(axis=1)
    tiles = (tiles[:, ::2] + tiles[:, 1::2]) / (2 * TILE_FRAMES)
    columns = [slice(*ends) for ends in pairwise(bands.edges // 2)]
    low, middle = np.array(
        [_quantiles(tiles[:, band].ravel(), FLOOR_QUANTILE, 0.4) for band in columns], float
    ).T
    (lasting,) = _quantiles(tiles, FLOOR_QUANTILE)
    return 2 * low, middle, np.array([lasting[band].mean() for band in columns], float)


def _floors_nearby(floor: Floats, bands: Bands) -> dict[str, Floats]:
    """What the other bands suggest for a floor that the foreground hides, over that floor.

    These are the floors of its two neighbours, the lowest floor below it, and the most white and
    the most pink noise that fit under the floors of the decade above it.
    """
    frequency = bands.centres + 0.5
    ratio = frequency / frequency[:, None]
    decade_above = np.where((ratio >= 1) & (ratio < 10), floor, np.inf)
    padded = np.concatenate((floor[:1], floor, floor[-1:]))
    return {
        "floor below": _log_ratio(padded[:-2], floor),
        "floor above": _log_ratio(padded[2:], floor),
        "lowest floor below": _log_ratio(np.minimum.accumulate(floor), floor),
        "white floor above": _log_ratio(decade_above.min(axis=1), floor),
        "pink floor above": _log_ratio((decade_above * ratio).min(axis=1), floor),
    }


def _partials(power: Floats, level: Floats) -> Floats:
    """How far each bin stands out from the bins around it, shape (frames, PITCH_BINS)."""
    height = np.log1p(np.sqrt(power[:, :PITCH_BINS] / level[:PITCH_BINS].astype(power.dtype)))
    return np.asarray(height - moving_mean(height, 7, axis=1))


def _pitch_persistence(partials: Floats, weights: Floats, *, lag: int) -> float:
    """The mean correlation of frames `lag` apart, leaving out the lines that all of them share."""
    passing = partials - weights.astype(partials.dtype) @ partials
    passing /= np.sqrt(np.einsum("tf,tf->t", passing, passing))[:, None] + 1e-3
    correlations = np.einsum("tf,tf->t", passing[lag:], passing[:-lag])
    return float(_pair_weights(weights, lag=lag) @ correlations)


def _pair_weights(weights: Floats, *, lag: int) -> Floats:
    """Weights for the pairs of frames `lag` apart: high where both frames have a high one."""
    return _weights(np.sqrt(weights[lag:] * weights[:-lag]))


def _weights(amounts: Floats) -> Floats:
    """Shares that sum to 1. They are equal if all amounts are zero."""
    amounts = amounts + 1e-12
    return np.asarray(amounts / amounts.sum())


def _quantiles(values: Floats, *shares: float) -> Floats:
    """Quantiles along the first axis, without interpolation: one row for each share."""
    return np.sort(values, axis=0)[[int(share * len(values)) for share in shares]]


def _log_ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.log(above / below).clip(-LARGEST_LOG, LARGEST_LOG))


# --------------------------------------------------------------------------------------------------
# The power of a passage of sound in frames and bands that mean the same at any sample rate.


FRAME_SECONDS = 0.064
"""Short enough to fit between words, and long enough to resolve lines 50 Hz apart."""
FEWEST_FRAMES = 12
"""Under about 0.4 s of sound, there is no telling a pause from the rest."""
EMPTY = 1e-10
"""No bin counts as weaker than this share of the mean, so that all have a logarithm."""


class Bands(NamedTuple):
    """Frames of `frame` samples, whose bins are grouped into bands between `edges`.

    A bin is about 16 Hz wide. Bands are two bins wide up to 125 Hz, and a third of an octave above.
    """

    frame: int
    edges: Integers

    @property
    def widths(self) -> Integers:
        return np.diff(self.edges)

    @property
    def centres(self) -> Floats:
        """The middle of each band, in bins."""
        return np.asarray((self.edges[:-1] + self.edges[1:] - 1) / 2)

    def means(self, per_bin: Floats) -> Floats:
        """Average the last axis over each band: (..., bins) to (..., bands)."""
        sums = np.add.reduceat(per_bin, self.edges[:-1], axis=-1)
        return np.asarray(sums / self.widths.astype(sums.dtype))

    def variance(self, per_band: Floats) -> float:
        """The variance of a sound with this mean power in each band."""
        return float(np.average(per_band, weights=self.widths))

    def curve(self, per_band: Floats) -> Floats:
        """Join positive values at the bands' centres by power laws: (bands,) to (bins,)."""
        bins = np.arange(self.edges[-1])
        return np.exp(np.interp(np.log1p(bins), np.log1p(self.centres), np.log(per_band)))

    def at_model_frequencies(self, per_bin: Floats) -> Floats:
        """Resample a spectrum to `FREQUENCIES`. Where those are coarser, lines keep their power."""
        points = FREQUENCIES * self.frame
        if points[1] <= 1:
            return np.interp(points, np.arange(len(per_bin)), per_bin)
        nearest = np.rint(np.arange(len(per_bin)) / points[1]).astype(int)
        return np.asarray(np.bincount(nearest, per_bin) / np.bincount(nearest))


@cache
def bands_at(rate: float) -> Bands:
    """The frames and bands for sound with `rate` samples per second."""
    fast_sizes = [odd << twos for odd in (1, 3, 5, 9, 15, 25, 27, 45) for twos in range(2, 17)]
    frame = min(fast_sizes, key=lambda size: abs(size - FRAME_SECONDS * rate))
    bins = frame // 2 + 1
    edges = [0, 2, 4, 6, *(2 * np.rint(4 * 2 ** (np.arange(48) / 3)).astype(int))]
    # The last band takes in what would be left over.
    return Bands(frame, np.array([*(edge for edge in edges if 1.12 * edge < bins), bins]))


def spectrogram(values: Floats, bands: Bands) -> tuple[Floats, float] | None:
    """The power in half-overlapping frames, shaped (frames, bins), and its unit of amplitude.

    White noise of variance `unit` squared has a mean power of 1 in every bin. Frames that reach
    into digital silence or missing samples are left out; None if too few remain.
    """
    hop = bands.frame // 2
    count = len(values) // hop - 1
    if count < FEWEST_FRAMES:
        return None
    noisy = noisy_samples(values)
    whole: Floats | slice = slice(None)
    if noisy is not None:
        filled = group_sums(noisy[: (count + 1) * hop].astype(np.float32), hop) > hop / 2
        whole = np.flatnonzero(filled[:-1] & filled[1:])
        if len(whole) < FEWEST_FRAMES:
            return None
        values = np.where(np.isfinite(values), values, values[noisy].mean())
    centred = values - values.mean()
    unit = float(max(centred.max(), -centred.min()))
    if not unit:
        return None
    samples = np.multiply(centred, 1 / unit, np.empty(len(values), np.float32))
    power = np.abs(frame_spectra(sliding_windows(samples, bands.frame, hop)[whole]))
    power *= power
    power += EMPTY * max(power.mean(), EMPTY)
    return power, unit
