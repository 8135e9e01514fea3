"""The paper's theorems in numbers: risk at the least favourable signal, over the minimax risk.

The model is y_i = theta_i + noise / sqrt(n). Each class but the Euclidean ball has the form sum
of c_i theta_i^(2 r) <= B, which is quadratically convex: its linear minimax risk is that of its
hardest rectangle (Donoho, Liu and MacGibbon 1990), whose corner is the signal used here.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.rules.blockwise import paper_base, paper_ends

NODES = 32
"""Sums over more indices than this are taken at this many midpoints."""
BEYOND = 20
"""Octaves past n in which the signal, set to zero there by the estimator, still counts."""


@dataclass(frozen=True)
class Parameters:
    """The classes of signals, and the estimator's blocks.

    Attributes
    ----------
    alpha, bound
        The smoothness of a class, and the bound B on its size.
    base
        The ratio by which blocks grow, in the theorems that hold it constant.
    q
        The exponent with which a Besov ball sums over levels.
    """

    alpha: float = 1.0
    bound: float = 1.0
    base: float = 2.0
    q: float = 2.0


@dataclass(frozen=True)
class Theorem:
    """One of the paper's claims.

    Attributes
    ----------
    family, source, estimator
        The class of signals, where the claim is made, and the blocks that it is about.
    limit
        The bound on the ratio of the two risks as n grows, if the paper gives a number.
    risks
        From the sample size n to the estimator's risk and the linear minimax risk.
    """

    family: str
    source: str
    estimator: str
    limit: float | None
    risks: Callable[[int], tuple[float, float]]


def theorems(given: Parameters) -> list[Theorem]:
    """The claims that can be checked in numbers, for the `given` classes."""
    alpha, base, q = given.alpha, given.base, given.q

    def risks(
        log_c: Callable[[Floats], Floats], *, r: float, ends: Callable[[int], list[int]]
    ) -> Callable[[int], tuple[float, float]]:
        return lambda n: _risks(n, log_c, r, given.bound, ends(n))

    # Each class, as the logarithm of its weight c_i at the index i.
    def sobolev(index: Floats) -> Floats:
        return np.asarray(2 * alpha * np.log(index))

    def besov(index: Floats) -> Floats:
        return np.asarray(np.floor(np.log2(index + 1)) * math.log(2) * (q * (alpha + 0.5) - 1))

    def analytic(index: Floats) -> Floats:
        return 2 * alpha * index

    def quartic(index: Floats) -> Floats:
        return 2 * sobolev(index)

    # Each estimator, as the ends of its blocks for the sample size n.
    def shrinking(n: int) -> list[int]:
        return paper_ends(n, paper_base(n))

    def constant(n: int) -> list[int]:
        return paper_ends(n, base)

    def levels(n: int) -> list[int]:
        return _level_ends(n.bit_length() - 1)

    def euclidean(n: int) -> tuple[float, float]:
        return james_stein_risk(n, n * given.bound) / n, given.bound / (1 + given.bound)

    fixed, varying = f"b = {base:g}", "b = 1 + 1/ln n"
    sobolev_limit, quartic_limit = (base ** (k * alpha / (1 + k * alpha)) for k in (2, 4))
    analytic_limit = base + 4 * alpha / math.log(base)
    return [
        Theorem("sobolev", "Theorem 1", varying, 1, risks(sobolev, r=1, ends=shrinking)),
        Theorem("sobolev", "Remark", fixed, sobolev_limit, risks(sobolev, r=1, ends=constant)),
        Theorem("besov", "Theorem 2", "levels", 1, risks(besov, r=q / 2, ends=levels)),
        Theorem("besov", "Theorem 3", varying, None, risks(besov, r=q / 2, ends=shrinking)),
        Theorem(
            "analytic", "Theorem 4", fixed, analytic_limit, risks(analytic, r=1, ends=constant)
        ),
        Theorem("quartic", "Theorem 5", fixed, quartic_limit, risks(quartic, r=2, ends=constant)),
        Theorem("quartic", "Theorem 5", varying, 1, risks(quartic, r=2, ends=shrinking)),
        Theorem("euclidean", "Pinsker", "single", 1, euclidean),
    ]


def _level_ends(levels: int) -> list[int]:
    """Level j, counted from 1, has 2^j coefficients."""
    return [2 ** (level + 1) - 2 for level in range(1, levels + 1)]


def _risks(
    n: int, log_c: Callable[[Floats], Floats], r: float, bound: float, ends: list[int]
) -> tuple[float, float]:
    """The risk of James-Stein on the blocks with these `ends`, and the linear minimax risk."""
    index, counts = _nodes(sorted({0, *ends, *_level_ends(n.bit_length() + BEYOND)}))
    ratios = _least_favourable(log_c(index), counts, r, math.log(bound) + r * math.log(n))
    blocks = np.searchsorted(np.array(ends, float), index)
    *energies, zeroed = np.bincount(blocks, counts * ratios)
    risk = zeroed + sum(map(james_stein_risk, np.diff([0, *ends]).tolist(), energies))
    return float(risk) / n, float(counts @ (ratios / (1 + ratios))) / n


def _nodes(cuts: list[int]) -> tuple[Floats, Floats]:
    """Indices that stand for all those between the cuts, and how many each stands for."""
    starts, sizes = np.array(cuts[:-1], float), np.diff(np.array(cuts, float))
    parts = np.minimum(sizes, NODES).astype(int)
    counts = np.repeat(sizes / parts, parts)
    within = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
    return np.repeat(starts, parts) + (within + 0.5) * counts + 0.5, counts


def _least_favourable(log_c: Floats, counts: Floats, r: float, log_bound: float) -> Floats:
    """The signal-to-noise ratio s = n theta^2 of the hardest signal, at each node.

    It maximises the sum of s / (1 + s) within the class. With a Lagrange multiplier mu, that gives
    s^(r - 1) (1 + s)^2 = mu / c. Bisection finds the mu at which the bound is just met.
    """
    grid = np.linspace(-150, 150, 60_001)
    left_side = (r - 1) * grid + 2 * np.logaddexp(0, grid)
    low, high = -300.0, 600.0
    for _ in range(50):
        log_mu = (low + high) / 2
        log_s = np.interp(log_mu - log_c, left_side, grid, left=-np.inf)
        used = np.logaddexp.reduce(np.log(counts) + log_c + r * log_s)
        low, high = (log_mu, high) if used < log_bound else (low, log_mu)
    return np.asarray(np.exp(log_s))


# --------------------------------------------------------------------------------------------------
# The risk of the positive-part James-Stein estimator, by integration instead of simulation.


ACROSS_POINTS, ALONG_POINTS = 300, 61
"""The size of the grid, across the signal's direction and along it."""
REACH = 7.0
"""Standard deviations covered on each side."""


def james_stein_risk(size: float, energy: float) -> float:
    """Expected squared error in a block of `size` coefficients, at unit noise.

    `energy` is the squared length of the block's true coefficients. The noisy block is the sum of a
    normal term along the signal and an independent term across it, whose length is chi distributed.
    The loss is summed over a grid of both.
    """
    if size <= 2:
        return size
    mode, signal = math.sqrt(size - 2), math.sqrt(energy)
    # The chi density, about its mode and up to a factor.
    edges = np.linspace(max(-mode, -REACH), REACH, ACROSS_POINTS + 1)
    excess = (edges[1:] + edges[:-1]) / 2
    across_weights = np.exp((size - 2) * np.log1p(excess / mode) - mode * excess - excess**2 / 2)
    noise = np.linspace(-REACH, REACH, ALONG_POINTS)[:, None]
    weights = np.exp(-(noise**2) / 2) * across_weights

    along, across = signal + noise, (mode + excess) ** 2
    gain = np.maximum(1 - (size - 2) / (along**2 + across), 0)
    loss = (gain * along - signal) ** 2 + gain**2 * across
    return float(np.sum(weights * loss) / weights.sum())
