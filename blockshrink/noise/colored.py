"""Noise with a smooth spectrum that falls with frequency, as behind an instrument's bandwidth.

Signal can only raise a floor. So each frequency takes the lowest that any view gives it, and the
spectrum is followed downwards only while it climbs no faster than noise does.
"""

import math
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.variance import FREQUENCIES, Variance
from blockshrink.noise.floor import Floor, band_floors, quietest, tile_floor
from blockshrink.noise.model import Evidence, Noise
from blockshrink.rules.pilot import observe

SHORTEST = 256
FRAMES = (256, 4096)
TILT = 1.42
"""Noise is white unless it gains this factor by half the top frequency, and again below that."""
TOP_OCTAVES = 3
"""These are measured in narrow bands, since a filter's nulls lie there."""
PINK_STEP = 2.0
"""Pink noise doubles per octave. A random walk quadruples, and is signal."""
SLACK = 1.25
FLAT_STEP = 10**0.15
NOISE_LIKE = 0.35
"""The least share of an octave's tiles that must lie on its floor."""
HIDDEN_OCTAVES = 3
"""How far the climb is continued under signal that hides the floor."""
EASING = 0.8
"""The share of its last step, in dB, by which a hidden floor is taken to climb on."""


def fit(evidence: Evidence, insist: bool) -> Noise | None:
    samples = evidence.unit
    if len(samples) < SHORTEST or not (insist or _is_tilted(evidence)):
        return None
    depth = min((len(samples) // 32).bit_length() - 1, 10)
    between_events = _between_events(samples, depth)
    between_tones = _between_tones(samples, 0.5 ** np.arange(depth + 1, 0, -1))[::-1]
    octaves = [quietest(list(pair)) for pair in zip(between_events, between_tones, strict=True)]
    centres, bands = _narrow_bands(samples, between_events)

    start = float(bands[centres < 0.5**TOP_OCTAVES].mean())
    if octaves[TOP_OCTAVES - 1].share >= NOISE_LIKE:
        start = min(start, octaves[TOP_OCTAVES - 1].at_most())
    levels, flat = _follow(octaves[TOP_OCTAVES - 1 :], start)
    # A peak above the lower octaves is a resonance, and so is signal.
    if not insist and (not levels or bands.max() > 3 * max(levels)):
        return None
    if not levels:
        levels = [floor.level for floor in octaves[TOP_OCTAVES:][:1]] or [start]
    if not insist:
        bands = np.minimum(bands, FLAT_STEP * levels[0])

    lower = 0.5 ** (TOP_OCTAVES + 1.5 + np.arange(len(levels)))
    known = np.log([[*lower[::-1], *centres], [*levels[::-1], *bands]])
    power = np.exp(np.interp(np.log(np.maximum(FREQUENCIES, FREQUENCIES[1] / 2)), *known))
    variance = float(power.mean())
    if not insist and variance > 1 / 3 and not flat:  # what keeps rising may be the whole signal
        return None
    spectrum = np.maximum(power / variance, 1e-4)
    error = 0.05 + 8 / math.sqrt(len(samples))
    finding = "colored, stronger at low frequencies"
    return Noise("colored", evidence.scale * math.sqrt(variance), error, finding, spectrum)


def _is_tilted(evidence: Evidence) -> bool:
    """Whether the floor rises from the top down; under white noise, only signal lifts it later."""
    white = evidence.floor.level
    # Two bands, since one may fall on a filter's null.
    bands = _between_tones(evidence.unit, np.array([3, 4, 5]) / 16)
    if max(band.level for band in bands) < TILT * white:
        return False
    return _between_events(evidence.unit, 2)[1].level > TILT**2 * white


def _narrow_bands(samples: Floats, octaves: list[Floor]) -> tuple[Floats, Floats]:
    """Centres and levels of equal bands across the top octaves, none louder than its octave."""
    count = min(max(1 << len(samples).bit_length() - 8, 8), 32)
    edges = np.linspace(0, 0.5, count + 1)[count >> TOP_OCTAVES :]
    levels = np.array([floor.level for floor in _between_tones(samples, edges)]).clip(1e-14)
    levels = np.exp(moving_mean(np.log(levels), 2))
    centres = (edges[1:] + edges[:-1]) / 2
    for octave, floor in enumerate(octaves[:TOP_OCTAVES]):
        within = np.floor(-np.log2(centres)) == octave + 1
        levels[within] *= min(floor.at_most() / levels[within].mean(), 1)
    return centres, levels


def _between_tones(samples: Floats, edges: Floats) -> list[Floor]:
    sizes = {min(size, 1 << len(samples).bit_length() - 1) for size in FRAMES}
    views = [band_floors(samples, size, edges) for size in sorted(sizes)]
    return [quietest(list(floors)) for floors in zip(*views, strict=True)]


def _between_events(samples: Floats, depth: int) -> list[Floor]:
    """The floor of each wavelet level, from the highest octave down."""
    observed = observe(samples, Variance())
    floors = []
    for band in wavelet_expansion("db2", 2, depth, observed).bands:
        details = band.coefficients[: len(samples) * len(band.coefficients) // len(observed.loop)]
        tiles = moving_mean(details**2, band.block[0])[:: band.block[0] // 2]
        floors.append(tile_floor(tiles, 2.7, 0.4))
    return floors


def _follow(octaves: list[Floor], start: float) -> tuple[list[float], bool]:
    """Noise levels below the first of `octaves`, which is at `start`, and whether they flatten."""
    levels, slope = [start], math.inf
    for above, floor in pairwise(octaves):  # up a filter's slope, to its passband
        step = floor.level / levels[-1]
        if min(above.share, floor.share) >= NOISE_LIKE and step <= PINK_STEP * SLACK:
            break
        if step > slope * FLAT_STEP:  # a filter's slope eases; this one steepens
            return [], False
        levels.append(floor.level)
        slope = step
    else:
        return [], False

    trusted = len(levels)
    for floor in octaves[len(levels) :]:
        if len(levels) - trusted > HIDDEN_OCTAVES:
            break
        climb = 1 if _is_flat(levels[:trusted]) else PINK_STEP
        levels.append(min(floor.level, levels[-1] * climb * (1 + floor.error)))
        if floor.share >= NOISE_LIKE and floor.level <= levels[-1] * SLACK:
            trusted = len(levels)

    step = max(levels[trusted - 1] / levels[trusted - 2], 1)
    for hidden in range(trusted, len(levels)):
        step **= EASING
        levels[hidden] = min(levels[hidden], levels[hidden - 1] * step)
    return levels[1:], _is_flat(levels[:trusted])


def _is_flat(levels: list[float]) -> bool:
    return len(levels) >= 3 and levels[-1] <= levels[-3] * FLAT_STEP**1.5
