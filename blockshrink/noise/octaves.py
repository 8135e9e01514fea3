"""The noise floor of each octave, as seen between a signal's events and between its tones."""

from typing import NamedTuple, Self

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.filters import octave_powers
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.variance import Variance
from blockshrink.noise.floor import Floor, band_floors, quietest, tile_floor
from blockshrink.rules.pilot import pad

WAVELET = "db2"
"""Short enough to fit between events."""
FRAMES = (256, 4096)
TOP = 3
"""These octaves are also measured in narrow bands, since a filter's nulls lie there."""
CLIFF = 300
"""A fall by this factor within two bands, for good, is the edge of a resampler or a codec."""
SILENT = 1e-3
"""An octave this far below its bands is only silent at times, as rounded noise is."""


class Octaves(NamedTuple):
    """Floors from the highest octave down, and the `centres` and levels of the narrow `bands`."""

    events: list[Floor]
    tones: list[Floor]
    quietest: list[Floor]
    centres: Floats
    bands: Floats

    @classmethod
    def of(cls, samples: Floats) -> Self:
        depth = min((len(samples) // 16).bit_length() - 1, 10)
        events = between_events(samples, depth)
        tones = between_tones(samples, 0.5 ** np.arange(depth + 1, 0, -1))[::-1]
        lowest = [quietest(list(pair)) for pair in zip(events, tones, strict=True)]
        return cls(events, tones, lowest, *_narrow_bands(samples, events))


def between_tones(samples: Floats, edges: Floats) -> list[Floor]:
    """The floor between each two `edges`, in cycles per sample."""
    sizes = {min(size, 1 << len(samples).bit_length() - 1) for size in FRAMES}
    views = [band_floors(samples, size, edges) for size in sorted(sizes)]
    return [quietest(list(floors)) for floors in zip(*views, strict=True)]


def between_events(samples: Floats, depth: int) -> list[Floor]:
    """The floor of each wavelet level, from the highest octave down."""
    padded = pad(samples, Variance())
    floors = []
    for band in wavelet_expansion(WAVELET, 2, depth, padded).bands:
        details = band.coefficients[: len(samples) * len(band.coefficients) // len(padded.samples)]
        tiles = moving_mean(details**2, band.block[0])[:: band.block[0] // 2]
        floors.append(tile_floor(tiles, 2.7, 0.4))
    return floors


def predicted(power: Floats) -> Floats:
    """What `between_events` would find in noise of that spectrum."""
    return octave_powers(WAVELET, power)[:, 1]


def _narrow_bands(samples: Floats, octaves: list[Floor]) -> tuple[Floats, Floats]:
    """Centres and levels of equal bands across the top octaves, none louder than its octave."""
    count = min(max(1 << len(samples).bit_length() - 8, 8), 32)
    edges = np.linspace(0, 0.5, count + 1)[count >> TOP :]
    levels = np.array([floor.level for floor in between_tones(samples, edges)]).clip(1e-14)
    beyond = np.maximum.accumulate(levels[::-1])[::-1]
    cliffs = np.flatnonzero(levels[:-2] > CLIFF * beyond[2:])
    levels = np.exp(moving_mean(np.log(levels), 2))
    centres = (edges[1:] + edges[:-1]) / 2
    for octave, floor in enumerate(octaves[:TOP]):
        within = np.floor(-np.log2(centres)) == octave + 1
        if SILENT < (ratio := floor.at_most() / levels[within].mean()) < 1:
            levels[within] *= ratio
    # The band in which a steep filter cuts off has the stopband's floor, but holds full noise.
    for edge in cliffs[:1]:
        levels[edge : edge + 4] = levels[edge]
    return centres, levels
