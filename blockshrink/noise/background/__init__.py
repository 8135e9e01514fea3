"""The background of a recording, learned from its pauses and followed as it changes.

The recording is cut into passages of a few seconds (`passages`). Each one's spectrogram
(`spectrogram`) gives two readings of the background and some clues (`evidence`), which fitted
weights turn into a noise spectrum (`judgement`). This module makes one noise model of them all.
"""

import math
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples, moving_mean
from blockshrink.bases.variance import Variance
from blockshrink.noise.background.passages import Passage, find_passages
from blockshrink.noise.model import DoubtfulNoise, LocalNoise, NoiseModel, NoisyWindow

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
