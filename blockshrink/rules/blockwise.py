"""Rules that shrink disjoint blocks of an orthonormal basis.

"The paper" is Cai, Low and Zhao, "Sharp adaptive estimation by a blockwise method". A rule only
lays out blocks and their thresholds; `shrink_blocks` applies them.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal
from blockshrink.rules import partitions
from blockshrink.rules.james_stein import (
    TINY,
    Blocks,
    Estimate,
    divergence,
    oracle_risk,
    removed_share,
)
from blockshrink.rules.thresholds import sure_threshold, universal_threshold

BLOCKJS_THRESHOLD = 4.50524
"""The root of x - ln x = 3 (Cai 1999)."""
SHARES = 0.7 ** np.arange(4)
"""Of that threshold, from which a level chooses if the noise is not white."""
PROTECTED = 32
"""Coarse coefficients that BlockJS and the term-by-term rules leave alone."""
SOFT = 0.5
"""The power at which the gain of a single coefficient is soft thresholding."""


class Tuning(NamedTuple):
    """The user's choices, where a rule has any; None takes the paper's."""

    base: float | None = None
    block_length: int | None = None


class BlockThresholds(NamedTuple):
    """A rule's blocks, for the gain (1 - (threshold / S)^power)+.

    `ends` holds the index at which each block ends. `thresholds`, shaped (..., blocks), are for S,
    the block's total of coefficient^2 / variance.
    """

    ends: Integers
    thresholds: Floats
    power: float = 1


BlockRule = Callable[[OrthonormalCoefficients, Tuning], BlockThresholds]


def james_stein(ends: Integers) -> BlockThresholds:
    """The paper's equation (3): a block of m coefficients has the threshold m - 2."""
    return BlockThresholds(ends, np.maximum(np.diff(ends, prepend=0) - 2.0, 0))


def geometric(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """The paper's estimator: James-Stein on blocks that grow geometrically."""
    n = transform.levels[-1]
    return james_stein(partitions.geometric(n, tuning.base or partitions.paper_base(n)))


def truncated(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """Equation (3) to the letter: like `geometric`, but the last block is set to zero."""
    blocks = geometric(transform, tuning)
    return BlockThresholds(blocks.ends, np.concatenate((blocks.thresholds[:-1], [1e30])))


def aligned(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """Like `geometric`, but no block straddles two resolution levels."""
    base = tuning.base or partitions.paper_base(transform.levels[-1])
    return james_stein(partitions.aligned(transform.levels, base))


def levels(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """James-Stein with each resolution level as one block."""
    return james_stein(np.array(transform.levels))


def single(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """James-Stein with all coefficients as one block."""
    return james_stein(np.array(transform.levels[-1:]))


def blockjs(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """BlockJS (Cai 1999): blocks of ln n coefficients, with a high threshold.

    Colored or varying noise is often strongest just where the signal is, and there that threshold
    costs more than the noise. So under such noise each level takes the share of it that has the
    lowest estimated risk, as in SureBlock (Cai and Zhou 2009).
    """
    length = tuning.block_length or int(math.log(transform.levels[-1]))
    ends = partitions.fixed(_detail_levels(transform), length)
    thresholds = np.full(len(ends), BLOCKJS_THRESHOLD * length)
    thresholds[0] = 0
    if isinstance(transform.variance, float):
        return BlockThresholds(ends, thresholds)
    return BlockThresholds(ends, thresholds * _least_risky_shares(transform, ends, thresholds))


def _least_risky_shares(
    transform: OrthonormalCoefficients, ends: Integers, thresholds: Floats
) -> Floats:
    """For each block, the one of `SHARES` of its threshold that suits its level; (..., blocks)."""
    sizes = np.diff(ends, prepend=0)
    variance = np.broadcast_to(transform.variance, transform.coefficients.shape)
    energy, noise = (
        np.add.reduceat(each, ends - sizes, axis=-1).astype(float)
        for each in (transform.coefficients**2 / variance, variance)
    )
    firsts = np.append(0, np.searchsorted(ends, _detail_levels(transform)[:-1], side="right"))
    risks = []
    for share in SHARES:
        removed = removed_share(energy, share * thresholds)
        risk = noise * (removed**2 * energy / sizes + 2 * divergence(removed, 2 / sizes))
        risks.append(np.add.reduceat(risk, firsts, axis=-1))
    return np.repeat(SHARES[np.argmin(risks, axis=0)], np.diff(firsts, append=len(ends)), axis=-1)


def visushrink(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """VisuShrink: soft thresholding of each coefficient, at the universal threshold."""
    edges = _detail_levels(transform)
    thresholds = np.full(edges[-1], universal_threshold(edges[-1]))
    thresholds[: edges[0]] = 0
    return BlockThresholds(np.arange(1, edges[-1] + 1), thresholds, power=SOFT)


def sureshrink(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """SureShrink: soft thresholding of each coefficient, at a threshold chosen for its level."""
    edges = _detail_levels(transform)
    squares = transform.coefficients**2 / transform.variance
    thresholds = np.zeros(squares.shape)
    for start, stop in pairwise(edges):
        chosen = np.apply_along_axis(sure_threshold, -1, squares[..., start:stop])
        thresholds[..., start:stop] = chosen[..., None]
    return BlockThresholds(np.arange(1, edges[-1] + 1), thresholds, power=SOFT)


def _detail_levels(transform: OrthonormalCoefficients) -> list[int]:
    """Level ends, with the protected coefficients merged into the first level."""
    protected = min(PROTECTED, transform.levels[-1] // 4)
    return [end for end in transform.levels if end >= protected]


def shrink_blocks(
    padded: PaddedSignal, transform: OrthonormalCoefficients, blocks: BlockThresholds
) -> Estimate:
    """Multiply each block of `transform`, which is that of `padded`, by its gain."""
    coefficients, variance = transform.coefficients, transform.variance
    sizes = np.diff(blocks.ends, prepend=0)

    def totals(values: Floats) -> Floats:
        return np.add.reduceat(values, blocks.ends - sizes, axis=-1).astype(float)

    squares = coefficients * coefficients
    energy = totals(squares)
    if isinstance(variance, float):
        noise, standardized = sizes * variance, energy / variance
    else:
        noise = totals(np.broadcast_to(variance, squares.shape))
        standardized = totals(squares / variance)
    share = removed_share(standardized, blocks.thresholds, blocks.power)
    mean_elasticity = 2 * energy / (standardized * noise + TINY)
    weighted_divergence = noise * divergence(share, mean_elasticity, blocks.power)

    removed = coefficients * share.astype(squares.dtype).repeat(sizes, axis=-1)
    measured = padded.length / coefficients.shape[-1]  # the rest belongs to the bridge
    risk = share**2 * energy + 2 * weighted_divergence - noise
    return Estimate(
        transform.synthesise(removed),
        padded.evenly(measured * weighted_divergence.sum(axis=-1)),
        Blocks(sizes, energy, 1 - share, risk, oracle_risk(energy, noise)),
    )
