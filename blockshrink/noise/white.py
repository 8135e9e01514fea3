"""White noise, whose level is that of the quietest part of the spectrum."""

import math

import numpy as np

from blockshrink.arrays import Floats, group_sums, median, moving_mean, ranked
from blockshrink.bases.filters import filter_pair
from blockshrink.bases.stft import spectra
from blockshrink.noise.floor import Floor, band_floors, quietest, tile_floor
from blockshrink.noise.model import Evidence, NoiseModel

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
SQUARE_MEDIAN, SQUARE_THIRD = 0.455, 0.186
"""Half, and a third, of a standard normal value's squares lie below these."""
UNLIKELY = 3
"""A rough estimate overrules a fine one that is this many times higher."""


def fit(evidence: Evidence, insist: bool) -> NoiseModel:
    level, calm = evidence.floor.level, calm_moves(evidence.unit) / 2
    excess = UNLIKELY * (1 + 50 / len(evidence.unit))
    sigma = evidence.scale * math.sqrt(calm if level > excess * calm else level)
    return NoiseModel("white", sigma, evidence.floor.error, "white, the same at all frequencies")


def calm_moves(samples: Floats) -> float:
    """The variance of the steps of Gaussian noise, judging by the calmest third of all steps.

    Fast switching and sparse events have a noise's spectrum, but rest between their moves.
    """
    squares = np.diff(samples) ** 2
    rounding = squares.min(where=squares > 0, initial=squares.max()) / 4
    return float(ranked(squares, len(squares) // 3) + rounding) / SQUARE_THIRD


def white_floor(samples: Floats) -> Floor:
    n, squares = len(samples), fine_details(samples) ** 2
    if n < BAND_SAMPLES:
        return _short_floor(samples, squares)
    edges = np.linspace(0, 0.5, min(BANDS, max(n // BAND_SAMPLES, 2)) + 1)
    sizes = sorted({min(size, 1 << n.bit_length() - 1) for size in FRAMES})
    views = [_pooled(band_floors(samples, size, edges)) for size in sizes]
    views.append(tile_floor(group_sums(squares, 4)[:-1] / 4, 4 * DETAIL_FREEDOM))
    # The views see the same samples, so pooling them gains no precision.
    pool = _pooled(views)
    return Floor(pool.level, quietest(views).error, pool.share)


def _short_floor(samples: Floats, squares: Floats) -> Floor:
    """With too few tiles for a floor, trim single details, or look between a season's lines."""
    n = len(samples)
    kept = squares[squares <= 9 * median(squares) / SQUARE_MEDIAN]
    level = min(kept.mean(), QUIET_STRETCH * moving_mean(squares, 17)[8 : max(n - 8, 9)].min())
    power = np.sort(np.abs(spectra(samples, n, n)[0, 2:]) ** 2)
    between = power[power <= 9 * power[len(power) // 3]].mean()
    level = between if level > UNLIKELY * between else level
    return Floor(float(level), math.sqrt(2 / (n * DETAIL_FREEDOM)), len(kept) / n)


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
