"""The noise floor: the level of the quiet tiles of a spectrogram or a wavelet band.

A tile is the mean square of a few neighbouring coefficients. Under Gaussian noise it follows a
chi-square law, and signal can only raise it.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats

CUTOFF = 1.3
"""Tiles count as noise up to this many standard deviations; pure noise has 90% of them there."""
FEWEST_TILES = 8
"""Fewer quiet tiles than this may be luck."""
ROUNDS = 12
AGREEMENT = 3.0
"""Floors within this many standard errors of the quiet ones' level are pooled with them."""


class Floor(NamedTuple):
    """A noise variance, its relative standard error, and the share of tiles that it explains.

    Each is a number, or an array with an entry for each set of tiles.
    """

    level: Any
    error: Any
    share: Any

    def at_most(self, errors: float = AGREEMENT) -> Any:
        """The level, raised by that many standard `errors`."""
        return self.level * np.exp(errors * self.error)


def tile_floor(tiles: Floats, freedom: float, independent: float = 1) -> Floor:
    """The noise variance under the tiles along the last axis, each of `freedom` squared values.

    Starting low, the mean of the tiles that look like noise is taken again until it settles.
    `independent` is the share of the tiles that count as separate evidence.
    """
    *sets, total = tiles.shape
    ordered = np.sort(tiles.reshape(-1, total))
    sums, rows = np.cumsum(ordered, axis=1, dtype=float), np.arange(len(ordered))
    limit, inside, trimmed_mean, fifth = _chi_square_figures(freedom)
    level = ordered[:, total // 5] / fifth
    count, fewest = np.zeros(len(ordered), int), min(total // 2 + 1, FEWEST_TILES)
    for _ in range(ROUNDS):
        below = (ordered < (level * limit).astype(ordered.dtype)[:, None]).sum(axis=1)
        previous, count = count, np.maximum(below, fewest)
        level = sums[rows, count - 1] / (count * trimmed_mean)
        if (count == previous).all():
            break
    share = np.minimum(count / (total * inside), 1)
    # A few quiet tiles among many may be a lucky cluster, so they count for less.
    error = np.sqrt(3 / (count * freedom * independent * share))
    return Floor(*(each.reshape(sets)[()] for each in (level, error, share)))


def pooled(floors: Floor) -> Floor:
    """Along the last axis: the mean of the quietest floor and all that do not clearly exceed it.

    The quietest is the one that bounds the noise most tightly, allowing for its error. The others
    join it from the lowest up, weighted by precision, until one lies too far above the pool.
    """
    bounds = floors.at_most()
    is_quietest = np.arange(bounds.shape[-1]) == bounds.argmin(axis=-1, keepdims=True)
    order = np.argsort(np.where(is_quietest, -1, floors.level), axis=-1)
    level, error, share = np.take_along_axis(np.array(floors), order[None], axis=-1)
    weight = error**-2
    precision = weight.cumsum(axis=-1)
    pools = np.array([weight * level, weight * share]).cumsum(axis=-1) / precision
    pool_error = precision**-0.5

    # Small levels are skewed, so a lone quiet floor gets more room than its error says.
    room = (
        AGREEMENT * np.hypot(pool_error[..., :-1], error[..., 1:]) * (1 + 2 * pool_error[..., :-1])
    )
    joins = level[..., 1:] * np.exp(-room) <= pools[0, ..., :-1]
    last = np.logical_and.accumulate(joins, axis=-1).sum(axis=-1, keepdims=True)
    chosen = np.take_along_axis(np.array([pools[0], pool_error, pools[1]]), last[None], axis=-1)
    return Floor(*chosen[..., 0])


@cache
def _chi_square_figures(freedom: float) -> tuple[float, float, float, float]:
    """For tiles of unit noise: the cut-off, their share and mean below it, and their 20% point.

    The chi-square law is taken in the cube-root approximation of Wilson and Hilferty (1931).
    """

    def quantile(deviations: float) -> float:
        spread = 2 / (9 * freedom)
        return float((1 - spread + deviations * math.sqrt(spread)) ** 3)

    def below(value: float, terms: float) -> float:
        spread = 2 / (9 * terms)
        return (1 + math.erf(((value / terms) ** (1 / 3) - 1 + spread) / math.sqrt(2 * spread))) / 2

    limit = quantile(CUTOFF)
    inside = below(limit * freedom, freedom)
    return limit, inside, below(limit * freedom, freedom + 2) / inside, quantile(-0.84)
