"""Ways to cut a coefficient vector into blocks. Each gives the index at which every block ends."""

import math
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Integers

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


def geometric(n: int, base: float) -> Integers:
    """The paper's blocks, and then the tail that it sets to zero as one more block."""
    return np.array([end for end in paper_ends(n, base) if end <= n - MIN_BLOCK] + [n])


def aligned(levels: list[int], base: float) -> Integers:
    """Geometric blocks, cut so that none straddles two levels (the paper's section 6)."""
    ends = geometric(levels[-1], base)
    clear = np.abs(ends[:, None] - levels).min(axis=1) >= MIN_BLOCK
    return np.sort(np.concatenate((ends[clear], levels)))


def fixed(levels: list[int], length: int) -> Integers:
    """The coarse part, then blocks of `length` within each level; the last may be shorter."""
    within = (
        np.append(np.arange(start + length, stop, length), stop) for start, stop in pairwise(levels)
    )
    return np.concatenate(([levels[0]], *within))
