"""Noise with a smooth spectrum that falls with frequency, as behind an instrument's bandwidth.

Signal can only raise a floor. So each frequency takes the lowest that any view gives it, and the
spectrum is followed downwards only while it climbs no faster than noise does.
"""

import math
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.noise.floor import Floor
from blockshrink.noise.model import Evidence, NoiseModel
from blockshrink.noise.octaves import TOP, Octaves, between_events, between_tones, predicted
from blockshrink.noise.white import UNLIKELY, calm_moves

SHORTEST = 256
TILT = 1.42
"""Noise is white unless it gains this factor by half the top frequency, and again below that."""
STOPBAND = 100
"""A top this far below the third octave has been filtered away, as by resampling."""
PINK_STEP, WALK_STEP, FLAT_STEP = 2.0, 3.0, 1.41
"""Gains per octave: pink noise's; a bound that a random walk, at 4, exceeds; and nearly none."""
WALK_LAGS = 2 ** np.arange(6)
SLACK = 1.25
"""Room for error in one octave's level."""
NOISE_LIKE, NOISE_ONLY = 0.35, 0.7
"""Shares of an octave's tiles that lie on its floor."""
REACH = 3
"""Octaves within which a climb must level off, and for which it is continued under signal."""
EASING = 0.65
"""The share of its last step, in dB, by which a hidden floor is taken to climb on."""


def fit(evidence: Evidence, insist: bool) -> NoiseModel | None:
    samples = evidence.unit
    if len(samples) < SHORTEST or not (insist or (_is_tilted(evidence) and not _walks(samples))):
        return None
    octaves = Octaves.of(samples)
    floors, bands = octaves.quietest, octaves.bands
    start = float(bands[octaves.centres < 0.5**TOP].mean())
    if floors[TOP - 1].share >= NOISE_LIKE:
        start = min(start, floors[TOP - 1].at_most())
    easing = [_eases(floors[at:]) or _eases(octaves.events[at:]) for at in range(len(floors))]

    levels, flat = _follow(floors[TOP - 1 :], easing[TOP - 1 :], start)
    if not levels and insist:
        levels = [floors[TOP].level]
    elif not levels and easing[TOP - 2]:
        levels = [min(start * FLAT_STEP, floors[TOP].level)]
    if not insist:
        # A peak above the lower octaves is a resonance, and so is signal.
        if not levels or bands.max() > 3 * max(levels):
            return None
        bands = np.minimum(bands, FLAT_STEP * levels[0])

    lower = 0.5 ** (TOP + 1.5 + np.arange(len(levels)))
    known = np.log([[*lower[::-1], *octaves.centres], [*levels[::-1], *bands]])
    power = np.exp(np.interp(np.log(np.maximum(FREQUENCIES, FREQUENCIES[1] / 2)), *known))
    variance = float(power.mean())
    rising = variance > 1 / 3 and not flat  # what keeps rising may be the whole signal
    moves = 2 * float(np.mean(power * (1 - np.cos(2 * np.pi * FREQUENCIES))))
    switching = moves > UNLIKELY * calm_moves(samples)
    if not insist and (rising or switching or not _shows_bare(power, octaves)):
        return None
    spectrum = np.maximum(power / variance, 1e-4)
    error = 0.05 + 8 / math.sqrt(len(samples))
    finding = "colored, stronger at low frequencies"
    return NoiseModel("colored", evidence.scale * math.sqrt(variance), error, finding, spectrum)


def _is_tilted(evidence: Evidence) -> bool:
    """Whether the floor rises from the top down; under white noise, only signal lifts it later."""
    white = evidence.floor.level
    # Two bands in the middle, since one may fall on a filter's null.
    third, _, *middle = between_tones(evidence.unit, np.arange(1, 6) / 16)
    if max(band.level for band in middle) < TILT * white and third.level < STOPBAND * white:
        return False
    return between_events(evidence.unit, 2)[1].level > TILT**2 * white


def _walks(samples: Floats) -> bool:
    """Whether the squared distance travelled grows evenly with time, as in a random walk."""
    travelled = [median((samples[lag:] - samples[:-lag]) ** 2) for lag in WALK_LAGS]
    rates = np.diff(travelled) / np.diff(WALK_LAGS)
    chance = 9 * np.sqrt(WALK_LAGS[2:] / len(samples))
    return bool(np.all(np.abs(rates[1:] - rates[0]) < chance * rates[0]))


def _eases(octaves: list[Floor]) -> bool:
    """Whether the first octave looks like noise, and a lower one rules out a random walk."""
    top, *below = octaves[: REACH + 1]
    return top.share >= NOISE_LIKE and any(
        floor.at_most(1.5) < top.level * WALK_STEP**distance
        for distance, floor in enumerate(below, 1)
    )


def _follow(octaves: list[Floor], easing: list[bool], start: float) -> tuple[list[float], bool]:
    """Noise levels below the first of `octaves`, which is at `start`, and whether they flatten."""
    levels, slope = [start], math.inf
    for at, (above, floor) in enumerate(pairwise(octaves)):  # up a filter's slope, to its passband
        step = floor.level / levels[-1]
        gentle = min(above.share, floor.share) >= NOISE_LIKE and step <= PINK_STEP * SLACK
        steepens = step > slope * FLAT_STEP
        if gentle or steepens or (any(easing[:at]) and not easing[at]):
            break
        levels.append(floor.level)
        slope = step
    if not any(easing[: len(levels)]):
        return [], False

    trusted = len(levels)
    for floor in octaves[len(levels) :]:
        if len(levels) - trusted > REACH:
            break
        expected = levels[-1] * (1 if _is_flat(levels[:trusted]) else PINK_STEP)
        seen = floor.share >= NOISE_LIKE and floor.level <= expected * SLACK
        levels.append(floor.level if seen else min(floor.level, expected))
        trusted = len(levels) if seen else trusted

    step = max(levels[trusted - 1] / levels[max(trusted - 2, 0)], 1)
    for hidden in range(trusted, len(levels)):
        step **= EASING
        levels[hidden] = min(levels[hidden], levels[hidden - 1] * step)
    return levels[1:], _is_flat(levels[:trusted])


def _is_flat(levels: list[float]) -> bool:
    return len(levels) >= 3 and levels[-1] <= levels[-3] * FLAT_STEP**1.5


def _shows_bare(power: Floats, octaves: Octaves) -> bool:
    """Whether such noise is what fills the quiet moments, or the gaps between steady tones.

    The skirts of a pulse's harmonics also make a smooth floor, but fail this.
    """
    seen = [floor.level for floor in octaves.events[: TOP + 2]]
    ratios = seen / predicted(power)[: len(seen)]
    if ratios[1:].min() < 1 / 4:  # the top is exempt, since rounding can leave it silent at times
        return False
    third = octaves.quietest[TOP - 1]
    under_tones = third is octaves.tones[TOP - 1] and third.share >= NOISE_ONLY
    return under_tones or int(np.count_nonzero(ratios < 2)) >= 2
