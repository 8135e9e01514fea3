"""Rules that shrink disjoint blocks of an orthonormal basis."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal, evenly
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
PROTECTED = 32
"""Coarse coefficients that BlockJS and the term-by-term rules leave alone."""
SOFT = 0.5


class Tuning(NamedTuple):
    """The user's choices, where a rule has any; None takes the paper's."""

    base: float | None = None
    block_length: int | None = None


class BlockThresholds(NamedTuple):
    """Where each block ends, and the threshold for its total of c^2 / variance."""

    ends: Integers
    thresholds: Floats
    power: float = 1


def james_stein(ends: Integers) -> BlockThresholds:
    """Equation (3): a block of m coefficients has the threshold m - 2."""
    return BlockThresholds(ends, np.maximum(np.diff(ends, prepend=0) - 2.0, 0))


def geometric(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    n = sequence.levels[-1]
    return james_stein(partitions.geometric(n, tuning.base or partitions.paper_base(n)))


def truncated(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    """Equation (3) to the letter: like `geometric`, but the last block is set to zero."""
    plan = geometric(sequence, tuning)
    return BlockThresholds(plan.ends, np.append(plan.thresholds[:-1], 1e30))


def aligned(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    base = tuning.base or partitions.paper_base(sequence.levels[-1])
    return james_stein(partitions.aligned(sequence.levels, base))


def levels(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    return james_stein(np.array(sequence.levels))


def single(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    return james_stein(np.array(sequence.levels[-1:]))


def blockjs(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    length = tuning.block_length or int(math.log(sequence.levels[-1]))
    ends = partitions.fixed(_detail_levels(sequence), length)
    thresholds = np.full(len(ends), BLOCKJS_THRESHOLD * length)
    thresholds[0] = 0
    return BlockThresholds(ends, thresholds)


def visushrink(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    return _term_by_term(sequence, lambda _: universal_threshold(sequence.levels[-1]))


def sureshrink(sequence: OrthonormalCoefficients, tuning: Tuning) -> BlockThresholds:
    return _term_by_term(sequence, sure_threshold)


def _term_by_term(
    sequence: OrthonormalCoefficients, choose: Callable[[Floats], float]
) -> BlockThresholds:
    edges = _detail_levels(sequence)
    _, *details, _ = np.split(sequence.coefficients**2 / sequence.variance, edges)
    thresholds = np.repeat([0, *map(choose, details)], np.diff(edges, prepend=0))
    return BlockThresholds(np.arange(1, edges[-1] + 1), thresholds, SOFT)


def _detail_levels(sequence: OrthonormalCoefficients) -> list[int]:
    """Level ends, with the protected coefficients merged into the first level."""
    protected = min(PROTECTED, sequence.levels[-1] // 4)
    return [end for end in sequence.levels if end >= protected]


def shrink_blocks(
    padded: PaddedSignal, sequence: OrthonormalCoefficients, plan: BlockThresholds
) -> Estimate:
    coefficients, variance = sequence.coefficients, sequence.variance
    sizes = np.diff(plan.ends, prepend=0)

    def totals(values: Floats) -> Floats:
        return np.add.reduceat(values, plan.ends - sizes).astype(float)

    squares = coefficients * coefficients
    energy = totals(squares)
    if isinstance(variance, float):
        noise, standardized = sizes * variance, energy / variance
    else:
        noise, standardized = totals(variance), totals(squares / variance)
    share = removed_share(standardized, plan.thresholds, plan.power)
    weighted_divergence = noise * divergence(
        share, 2 * energy / (standardized * noise + TINY), plan.power
    )

    removed = sequence.synthesise(coefficients * np.repeat(share.astype(squares.dtype), sizes))
    real = padded.length / len(coefficients)  # the rest belongs to the bridge
    risk = share**2 * energy + 2 * weighted_divergence - noise
    return Estimate(
        removed,
        evenly(real * float(weighted_divergence.sum()), padded.length),
        Blocks(sizes, energy, 1 - share, risk, oracle_risk(energy, noise)),
    )
