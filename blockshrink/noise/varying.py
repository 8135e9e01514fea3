"""White noise whose level changes over time."""

import math
from functools import partial

import numpy as np

from blockshrink.arrays import Floats, group_sums, median
from blockshrink.bases.variance import Variance
from blockshrink.noise.floor import tile_floor
from blockshrink.noise.model import Evidence, NoiseModel, from_values
from blockshrink.noise.white import DETAIL_FREEDOM, fine_details, white_floor
from blockshrink.rules.pilot import pilot

TILE = 16
FREEDOM = TILE * DETAIL_FREEDOM
LOG_SPREAD = math.sqrt(2 / (FREEDOM - 1))
"""Standard deviation of the logarithm of a tile's mean square."""
LOUD = 2.5
"""Stretches count as loud from this multiple of the quiet stretches' variance."""
LOUD_SHARE = 0.1
LOUD_SAMPLES = 200
"""Loud stretches that are rarer or shorter than this are events in the signal."""


def fit(evidence: Evidence, insist: bool) -> NoiseModel | None:
    if len(evidence.unit) < (4 * TILE if insist else LOUD_SAMPLES * 3 // 2):
        return None
    levels = _tile_levels(evidence.unit)
    if not insist and not _is_noise(evidence.unit, levels):
        return None
    quiet, loud = evidence.scale * np.sqrt([levels.min(), levels.max()], dtype=float)
    sigma = evidence.scale * math.sqrt(levels.mean())
    error = 2 / math.sqrt(len(levels) * FREEDOM) + 0.02
    finding = f"changing over time, from {quiet:.2g} to {loud:.2g}"
    return NoiseModel("varying", sigma, error, finding, local=from_values(partial(_local, sigma)))


def _is_noise(samples: Floats, levels: Floats) -> bool:
    """Whether the loud stretches are long, and white: a consonant or a muscle's burst is not."""
    loud = levels > LOUD * np.partition(levels, len(levels) // 20)[len(levels) // 20]
    stretches = np.count_nonzero(np.diff(loud, prepend=False) & loud)
    if loud.mean() < LOUD_SHARE or loud.sum() * TILE < LOUD_SAMPLES * stretches:
        return False
    tiles = samples[: len(levels) * TILE].reshape(-1, TILE)
    # Whiteness must hold at the top, not merely on the slopes that lead there.
    loud &= levels >= median(levels[loud])
    floor = white_floor((tiles[loud] / np.sqrt(levels[loud, None])).ravel())
    return floor.level > 0.85 * math.exp(-2 * floor.error) and floor.share > 0.7


def _tile_levels(samples: Floats) -> Floats:
    """The noise variance of each whole tile."""
    squares = fine_details(samples) ** 2
    tiles = group_sums(squares[: len(squares) // TILE * TILE], TILE) / TILE
    tiles += 1e-6 * median(tiles) + 1e-30
    logs = np.log(tiles) / LOG_SPREAD
    # An edge or a spike in the signal lifts a tile or two far above their neighbours.
    padded = np.pad(logs, 3, "reflect")
    around = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7))[:, 3]
    logs = np.where(logs > around + 2.5, around, logs)
    shape = np.exp(LOG_SPREAD * pilot(logs, Variance(), "haar", 9))
    return np.asarray(shape * tile_floor(tiles / shape, FREEDOM).level)


def _local(sigma: float, values: Floats) -> Floats:
    unit = (values - values.mean()) / sigma
    if len(values) < 4 * TILE:
        return np.full(len(values), white_floor(unit).level)
    levels = _tile_levels(unit)
    return np.interp(np.arange(len(values)), TILE * np.arange(0.5, len(levels)), levels)
