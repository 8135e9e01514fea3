"""White noise, whose level is that of the quietest part of the spectrum."""

import math

import numpy as np

from blockshrink.arrays import Floats, group_sums, median, moving_mean
from blockshrink.bases.filters import filter_pair
from blockshrink.noise.floor import Floor, band_floors, quietest, tile_floor
from blockshrink.noise.model import Evidence, Noise

FRAMES = (32, 256, 4096)
"""Clicks leave quiet tiles in short frames, chirps in medium ones and tones in long ones."""
BANDS = 8
BAND_SAMPLES = 128
"""A band is worth a floor of its own from this many samples on."""
AGREEMENT = 3.0
"""Bands within this many standard errors of the quiet ones' level are pooled with them."""
DETAIL_FREEDOM = 0.68
"""Independent values per sample of `fine_details`, whose neighbours share noise."""
QUIET_STRETCH = 8
"""By chance, 17 samples of noise are seldom this many times quieter than the rest."""
SQUARE_MEDIAN = 0.455
"""The median of a standard normal value's square."""


def fit(evidence: Evidence, insist: bool) -> Noise:
    sigma = evidence.scale * math.sqrt(evidence.floor.level)
    return Noise("white", sigma, evidence.floor.error, "white, the same at all frequencies")


def white_floor(samples: Floats) -> Floor:
    n, squares = len(samples), fine_details(samples) ** 2
    if n < BAND_SAMPLES:  # too few tiles for a floor: trim single details instead
        kept = squares[squares <= 9 * median(squares) / SQUARE_MEDIAN]
        level = min(kept.mean(), QUIET_STRETCH * moving_mean(squares, 17)[8 : max(n - 8, 9)].min())
        return Floor(float(level), math.sqrt(2 / (n * DETAIL_FREEDOM)), len(kept) / n)
    edges = np.linspace(0, 0.5, min(BANDS, max(n // BAND_SAMPLES, 2)) + 1)
    sizes = sorted({min(size, 1 << n.bit_length() - 1) for size in FRAMES})
    views = [_pooled(band_floors(samples, size, edges)) for size in sizes]
    views.append(tile_floor(group_sums(squares, 4)[:-1] / 4, 4 * DETAIL_FREEDOM))
    # The views see the same samples, so pooling them gains no precision.
    pool = _pooled(views)
    return Floor(pool.level, quietest(views).error, pool.share)


def fine_details(samples: Floats) -> Floats:
    """What is left of each sample once its local trend is gone; white noise keeps its variance."""
    taps = np.array(filter_pair("db2")[1].taps, samples.dtype)
    details = np.correlate(samples, taps)
    return np.concatenate((details[:2], details, details[-1:]))


def _pooled(floors: list[Floor]) -> Floor:
    """The mean of the quietest floor and of all that do not clearly exceed the growing pool."""
    pool = quietest(floors)
    rest = sorted((floor for floor in floors if floor is not pool), key=lambda floor: floor.level)
    for floor in rest:
        # Small levels are skewed, so a lone quiet floor gets more room than its error says.
        room = AGREEMENT * math.hypot(pool.error, floor.error) * (1 + 2 * pool.error)
        if floor.level * math.exp(-room) > pool.level:
            break
        precision = pool.error**-2 + floor.error**-2
        weight = floor.error**-2 / precision
        level = pool.level + weight * (floor.level - pool.level)
        pool = Floor(level, precision**-0.5, pool.share + weight * (floor.share - pool.share))
    return pool
