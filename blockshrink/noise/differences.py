"""The noise floor of samples at any positions, from their divided differences.

Divided differences over the true times are free of the slope's effect, and the closer together
their samples lie, the less signal they hold. Signal only ever adds to them, so the lowest sure
level is the noise.
"""

import math

import numpy as np

from blockshrink.arrays import GOLDEN, SQUARE_MEDIAN, Floats, median
from blockshrink.bases.clock import pseudo_residuals
from blockshrink.noise.floor import ROUNDS, Floor
from blockshrink.rules.sinusoids import UNTRACED, find_sinusoids

ORDERS = (1, 3, 6)
"""Low orders need few samples close together. High ones remove strong and fast signal better."""
FEWEST = 12
"""Differences from which a level is still estimated."""
TRIMMED_MEAN = 0.973
"""The mean of a standard normal value's square, where that is under `TRIM`."""
TRIM = 3.0**2
MISLED = 2.0
"""Signal has raised a level if that is this many times the lowest."""
SHUFFLE = 0.05
"""Spans within this share of each other are taken in mixed order, so from all over the signal."""
COARSE = 0.3
"""The share of equal neighbours that rounding to steps of one noise deviation gives."""


def is_coarse(values: Floats) -> bool:
    """Whether so many neighbours are equal that differences show the rounding, not the noise."""
    return bool(np.count_nonzero(values[1:] == values[:-1]) > COARSE * len(values))


def difference_floor(
    positions: Floats, values: Floats, variances: Floats | None = None, *, search: bool = True
) -> Floor:
    """The lowest sure level of the differences: of all, of the closest half, quarter and so on.

    With `search`, what is left beside the signal's sinusoids, if it has any, is looked at too.
    """
    # A value that is held, or a row that is doubled, would pass for a pair without noise.
    fresh = np.diff(values, prepend=np.nan) != 0
    if np.count_nonzero(fresh) > FEWEST:
        positions, values = positions[fresh], values[fresh]
        variances = None if variances is None else variances[fresh]
    signals = [values]
    weights = np.ones(len(values)) if variances is None else 1 / variances
    if search and (sinusoids := find_sinusoids(positions, values, weights)):
        signals.append((values - sinusoids.values) / math.sqrt(1 - sinusoids.leverages.mean()))
    floors, of_all = [], math.inf
    for order in ORDERS:
        spans = positions[order:] - positions[:-order]
        closest_first = np.argsort(spans * (1 + SHUFFLE * (GOLDEN * np.arange(len(spans)) % 1)))
        for signal in signals:
            residuals = pseudo_residuals(positions, signal, order, variances)[closest_first]
            floors.append(trimmed_level(residuals, order))
            of_all = min(of_all, floors[-1].level)
            while search and len(residuals := residuals[: len(residuals) // 2]) >= FEWEST:
                floors.append(trimmed_level(residuals, order))
    # Of many small samples some are low by luck, the more so as their levels are skewed.
    sure = min(floors, key=lambda floor: floor.at_most(3 * (1 + floor.error)))
    if of_all < MISLED * sure.level:
        return sure
    # The signal is too fast for most of the samples, so it likely raises this level too.
    lowest = min(floors, key=lambda floor: floor.at_most(1))
    if of_all < UNTRACED * np.mean(weights * (values - values.mean()) ** 2):
        return lowest
    # If it is hardly traced at all, too high a level does harm, and too low a level costs little.
    return lowest._replace(level=lowest.at_most(-1))


def trimmed_level(residuals: Floats, order: int) -> Floor:
    """The variance of the residuals, less those that edges and peaks have made large."""
    squares = residuals * residuals
    level = median(squares) / SQUARE_MEDIAN or float(squares.mean())
    kept = squares
    for _ in range(ROUNDS):
        count, kept = len(kept), squares[squares <= TRIM * level]
        level = float(kept.mean()) / TRIMMED_MEAN or level
        if len(kept) == count:
            break
    # Neighbouring differences share samples, so this many of them count as one.
    overlap = math.comb(4 * order, 2 * order) / math.comb(2 * order, order) ** 2
    return Floor(level, math.sqrt(3 * overlap / len(kept)), len(kept) / len(squares))
