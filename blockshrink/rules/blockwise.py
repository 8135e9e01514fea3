"""Rules that shrink disjoint blocks of an orthonormal basis.

"The paper" is Cai, Low and Zhao, "Sharp adaptive estimation by a blockwise method". A rule only
lays out blocks and their thresholds; `shrink_blocks` applies them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.bases.expansion import Band, OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.wavelets import depth, wavelet_expansion
from blockshrink.rules.james_stein import (
    TINY,
    Blocks,
    Estimate,
    divergence,
    oracle_risk,
    removed_share,
)
from blockshrink.rules.sliding import shrink_bands, sure_threshold, universal_threshold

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
    return james_stein(_geometric_starts(n, tuning.base or paper_base(n)))


def truncated(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """Equation (3) to the letter: like `geometric`, but the last block is set to zero."""
    blocks = geometric(transform, tuning)
    return BlockThresholds(blocks.ends, np.concatenate((blocks.thresholds[:-1], [1e30])))


def aligned(transform: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """Like `geometric`, but no block straddles two resolution levels."""
    base = tuning.base or paper_base(transform.levels[-1])
    return james_stein(_aligned_starts(transform.levels, base))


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
    ends = _fixed_starts(_detail_levels(transform), length)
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


# --------------------------------------------------------------------------------------------------
# Ways to cut a coefficient vector into blocks. Each gives the index at which every block ends.


MIN_BLOCK = 3
"""James-Stein improves on the data from three dimensions on."""


def paper_base(n: int) -> float:
    """The ratio b by which blocks grow for n coefficients, in Cai, Low and Zhao's Theorem 1."""
    return 1 + 1 / math.log(n)


def paper_ends(n: int, base: float) -> list[int]:
    """Steps 1 and 2 of Cai, Low and Zhao: the ends [b^k], for k from K0 to K1."""
    last = math.floor(math.log(n) / math.log(base) + 1e-9) - 1
    # Blocks only grow from the k at which b^k - b^(k-1) reaches MIN_BLOCK + 1.
    first = max(math.ceil(math.log((MIN_BLOCK + 1) / (base - 1)) / math.log(base)), 0)

    def end(k: int) -> int:
        return math.floor(base**k + 1e-9)

    while end(first - 1) >= MIN_BLOCK and end(first) - end(first - 1) >= MIN_BLOCK:
        first -= 1
    while end(first) < MIN_BLOCK:
        first += 1
    return [end(k) for k in range(first, last + 1)]


def _geometric_starts(n: int, base: float) -> Integers:
    """The paper's blocks, and then the tail that it sets to zero as one more block."""
    return np.array([end for end in paper_ends(n, base) if end <= n - MIN_BLOCK] + [n])


def _aligned_starts(levels: list[int], base: float) -> Integers:
    """Geometric blocks, cut so that none straddles two levels (the paper's section 6)."""
    ends = _geometric_starts(levels[-1], base)
    clear = np.abs(ends[:, None] - levels).min(axis=1) >= MIN_BLOCK
    return np.sort(np.concatenate((ends[clear], levels)))


def _fixed_starts(levels: list[int], length: int) -> Integers:
    """The coarse part, then blocks of `length` within each level; the last may be shorter."""
    within = (
        np.append(np.arange(start + length, stop, length), stop) for start, stop in pairwise(levels)
    )
    return np.concatenate(([levels[0]], *within))


# --------------------------------------------------------------------------------------------------
# Translation-invariant denoising: thresholding, averaged over the shifts of a wavelet.


GARROTE = 1
"""The power at which the gain of a single coefficient is the non-negative garrote (Gao 1998)."""
FRACTIONS = 0.6 ** np.arange(8)
"""Shares of the universal threshold from which a level chooses, if the noise is not white."""


def shrink_invariant(wavelet: str, padded: PaddedSignal) -> Estimate:
    """Coifman and Donoho's (1995) rule, which for white noise is soft and universal.

    Soft thresholding takes the threshold off every coefficient that it keeps. Colored or varying
    noise is often strongest just where the signal is, and there that loss can exceed the noise.
    So under such noise the garrote is used, which spares large coefficients, and each level has the
    threshold of lowest estimated risk, as Johnstone and Silverman (1997) propose.
    """
    expansion = wavelet_expansion(wavelet, 0, depth(padded.length, coarse=PROTECTED), padded)
    universal = universal_threshold(padded.length)
    if padded.variance.spectrum is None and padded.variance.profile is None:
        return shrink_bands(expansion, [universal] * len(expansion.bands), power=SOFT)
    measured = padded.length / padded.samples.shape[-1]
    thresholds = [_least_risky(band, universal * FRACTIONS, measured) for band in expansion.bands]
    return shrink_bands(expansion, thresholds, power=GARROTE)


def _least_risky(band: Band, thresholds: Floats, measured: float) -> Floats:
    """The one of `thresholds` with the lowest Stein risk, shaped (..., 1).

    Only the first share `measured` of the band counts, since the rest belongs to the bridge.
    """
    count = int(measured * band.coefficients.shape[-1])
    variance = np.broadcast_to(band.variance, band.coefficients.shape)[..., :count]
    energy = band.coefficients[..., :count] ** 2 / variance
    risks = []
    for threshold in thresholds.tolist():
        share = removed_share(energy, threshold, GARROTE)
        risk = share**2 * energy + 2 * divergence(share, band.leverage, GARROTE)
        risks.append(np.sum(variance * risk, axis=-1, dtype=float))
    return np.asarray(thresholds[np.argmin(risks, axis=0), None], band.coefficients.dtype)
