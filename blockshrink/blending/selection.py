"""Spare a long signal the candidates that would make no difference to it.

All candidates are run on an excerpt. They are then dropped one at a time (backward elimination),
for as long as the blend moves by too little to be worth the time that they take.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blockshrink.arrays import CELL, Floats, Mask
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import Candidate
from blockshrink.blending.methods import Method
from blockshrink.rules.james_stein import Estimate

TOLERANCE = 0.012
"""A candidate goes if that moves the blend by less than this share of its risk, per unit cost."""
USUAL_COST = 6
"""Once the candidates kept cost more than this, the tolerance grows with their cost squared.

So a signal that is costly to denoise gives up its smaller gains, which evens out the speed.
"""
PATIENCE = 10**6
"""Below this many samples time matters less, and the tolerance shrinks with the length cubed."""
GUIDE_SLACK = 4
"""An error in the guide matters this many times less than one in the result."""
POOLED_CELLS = 8
"""Cells over which the weights are averaged, to judge them as one."""


def narrow(method: Method, estimates: list[Estimate], padded: PaddedSignal, length: int) -> Method:
    """The method with only those candidates that a signal of `length` samples needs.

    `estimates` are those of `method` for `padded`, an excerpt of that signal whose length is a
    multiple of 128.
    """
    candidates = method.fitting(padded.length)
    if not method.blended:
        best = int(method.combine(estimates, padded)[1].argmax())
        return replace(method, candidates=(candidates[best],))

    tolerance = TOLERANCE * min(length / PATIENCE, 1) ** 3
    kept = _needed(candidates, estimates, padded, tolerance, chosen=set())
    if any(candidate.guide == "blend" for candidate in kept):
        guides = [each for each in candidates if each.guide != "blend"]
        kept |= _needed(guides, estimates[: len(guides)], padded, GUIDE_SLACK * tolerance, kept)
    return replace(method, candidates=tuple(each for each in candidates if each in kept))


def _needed(
    candidates: list[Candidate],
    estimates: list[Estimate],
    padded: PaddedSignal,
    tolerance: float,
    chosen: set[Candidate],
) -> set[Candidate]:
    """Drop the candidate that is missed least for its cost, until any other would be missed.

    A candidate is missed by the squared distance that the blend moves when its weight is shared
    among the others. Candidates that are already `chosen` stay.
    """
    estimate, weights = blend(estimates, padded)
    distances_of = _distance_measure(estimates, weights)
    costs = np.array([0 if each in chosen else each.cost for each in candidates])
    spent = sum(each.cost for each in chosen)
    allowance = tolerance * float(estimate.weighted_divergence.sum())
    kept, distance = np.ones(len(candidates), bool), 0.0
    fewest = 1 if chosen.isdisjoint(candidates) else 0
    while len(optional := np.flatnonzero(kept & (costs > 0))) > fewest:
        # Row r marks the candidates that would remain without the r-th optional one.
        distances = distances_of(kept & (np.arange(len(kept)) != optional[:, None]))
        prices = (distances - distance) / costs[optional]
        pressure = max((spent + costs[kept].sum()) / USUAL_COST, 1) ** 2
        if prices.min() > allowance * pressure:
            break
        kept[optional[prices.argmin()]], distance = False, distances[prices.argmin()]
    return {candidates[k] for k in np.flatnonzero(kept)}


def _distance_measure(estimates: list[Estimate], weights: Floats) -> Callable[[Mask], Floats]:
    """A function that tells how far the blend of each subset lies from the blend of all, squared.

    It takes subsets as masks, shaped (subsets, candidates), and returns shape (subsets,). In each
    pool, the inner products of the weighted estimates hold all that this needs.
    """
    removed = _pooled(np.array([each.removed for each in estimates]), POOLED_CELLS * CELL)
    weights = _pooled(weights, POOLED_CELLS).sum(axis=2, dtype=float) + 1e-20
    weights /= weights.sum(axis=1, keepdims=True)
    products = (removed @ removed.mT) * weights[:, :, None] * weights[:, None, :]
    with_all = products.sum(axis=2)

    def distances_of(subsets: Mask) -> Floats:
        members = subsets.T.astype(float)
        pairs = (members[:, None] * members).reshape(-1, len(subsets))
        shares = weights @ members
        squared = products.reshape(len(products), -1) @ pairs / shares**2
        crossed = with_all @ members / shares
        return np.asarray((squared - 2 * crossed).sum(axis=0) + with_all.sum())

    return distances_of


def _pooled(rows: Floats, size: int) -> Floats:
    """Cut `rows`, shaped (candidates, entries), into (pools, candidates, size)."""
    return rows.reshape(len(rows), -1, size).swapaxes(0, 1)
