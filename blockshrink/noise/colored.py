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
TILT = 1.7
"""Noise is white unless its second octave is this much louder than its quietest band."""
TOP_OCTAVES = 3
"""These are measured in narrow bands, since a filter's nulls lie there."""
PINK_STEP = 10**0.37
"""Pink noise doubles per octave. A random walk quadruples, and is signal."""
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
    levels, flat = _follow(octaves[TOP_OCTAVES - 1 :], start)
    if DEBUG: print(np.round(10*np.log10([o.level/start for o in octaves]),1),np.round([o.share for o in octaves],1),np.round(10*np.log10(np.array(levels)/start),1),flat,round(bands.max()/start,1))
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
    if DEBUG: print('    var',variance)
    if not insist and variance > 1 / 3 and not flat:  # what keeps rising may be the whole signal
        return None
    spectrum = np.maximum(power / variance, 1e-4)
    error = 0.05 + 8 / math.sqrt(len(samples))
    finding = "colored, stronger at low frequencies"
    return Noise("colored", evidence.scale * math.sqrt(variance), error, finding, spectrum)

DEBUG=0

def _is_tilted(evidence: Evidence) -> bool:
    white = TILT * evidence.floor.level
    if _between_events(evidence.unit, 2)[1].level < white:
        return False
    # Several bands, since one may fall on a filter's null.
    bands = _between_tones(evidence.unit, np.array([5, 6, 7, 8]) / 32)
    return max(band.level for band in bands) > white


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
    levels, found, flat, climb = [start], 0, 0, math.inf
    for above, floor in pairwise(octaves):
        step = floor.level / levels[-1]
        if found:
            limit = min(climb * FLAT_STEP**1.5, PINK_STEP) * math.exp(floor.error)
        else:
            limit = PINK_STEP * (above.share >= NOISE_LIKE)
        if floor.share >= NOISE_LIKE and step <= limit:
            found, flat = len(levels), flat + 1 if step <= FLAT_STEP else 0
            step = min(step, PINK_STEP)
            climb = max(step, 1) ** EASING
        elif len(levels) - found > HIDDEN_OCTAVES or (not found and step > climb * FLAT_STEP):
            break  # a filter's slope eases towards its passband; this one steepens
        elif found:
            step, climb = min(step, climb), climb**EASING
        else:
            climb = step
        levels.append(levels[-1] * step)
    return levels[1:] if found else [], flat >= 2
