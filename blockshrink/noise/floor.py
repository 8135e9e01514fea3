"""The noise floor: the level of the quiet tiles of a spectrogram or a wavelet band."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, group_sums
from blockshrink.bases.stft import spectra

CUTOFF = 1.3
"""Tiles count as noise up to this many standard deviations; pure noise has 90% of them there."""
FEWEST_TILES = 8
"""Fewer quiet tiles than this may be luck."""
HANN_FREEDOM = 0.9
"""Independent values per cell of a half-overlapped Hann spectrogram, neighbours being alike."""


@dataclass(frozen=True)
class Floor:
    """A noise variance, its relative standard error, and the share of tiles that it explains."""

    level: float
    error: float
    share: float

    def at_most(self, errors: float = 3) -> float:
        return self.level * math.exp(errors * self.error)


UNKNOWN = Floor(math.inf, 1, 0)


def tile_floor(tiles: Floats, freedom: float, independent: float = 1) -> Floor:
    """The variance of the noise, given mean squares of `freedom` values each; signal only adds.

    Starting low, the mean of the tiles that look like noise is taken again until it settles.
    `independent` is the share of the tiles that count as separate evidence.
    """
    ordered = np.sort(tiles, axis=None)
    totals = np.cumsum(ordered, dtype=float)
    limit = _chi_square_quantile(CUTOFF, freedom)
    inside = _chi_square_below(limit * freedom, freedom)
    trimmed_mean = _chi_square_below(limit * freedom, freedom + 2) / inside
    level = float(ordered[len(ordered) // 5]) / _chi_square_quantile(-0.84, freedom)
    count, fewest = 0, min(len(ordered) // 2 + 1, FEWEST_TILES)
    for _ in range(12):
        below = int(ordered.searchsorted(ordered.dtype.type(level * limit)))
        previous, count = count, max(below, fewest)
        level = float(totals[count - 1]) / count / trimmed_mean
        if count == previous:
            break
    share = min(count / len(ordered) / inside, 1)
    # A few quiet tiles among many may be a lucky cluster, so they count for less.
    return Floor(level, math.sqrt(3 / (count * freedom * independent * share)), share)


def band_floors(samples: Floats, size: int, edges: Floats) -> list[Floor]:
    """The floor between each two `edges` (cycles per sample), seen through frames of `size`."""
    power = np.abs(spectra(samples, size, size // 2)) ** 2
    bins = np.rint(edges * size).astype(int).clip(2, size // 2)
    floors = []
    for low, high in pairwise(bins):
        if high <= low:
            floors.append(UNKNOWN)
            continue
        across = min(high - low, 4)
        along = max(min(8 // across, len(power) // 8), 1)
        cells = power[: len(power) // along * along, low : high - (high - low) % across]
        tiles = group_sums(group_sums(cells, across).T, along) / (across * along)
        floors.append(tile_floor(tiles, along * (0.9 + HANN_FREEDOM * across)))
    return floors


def quietest(floors: list[Floor]) -> Floor:
    """The floor that bounds the noise most tightly, allowing for its error."""
    return min(floors, key=Floor.at_most)


def _chi_square_quantile(deviations: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation, for the mean of `freedom` squares."""
    spread = 2 / (9 * freedom)
    return float((1 - spread + deviations * math.sqrt(spread)) ** 3)


def _chi_square_below(value: float, freedom: float) -> float:
    spread = 2 / (9 * freedom)
    return (1 + math.erf(((value / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(2 * spread))) / 2
