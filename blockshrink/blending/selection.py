"""Spare a long signal the candidates that would make no difference to it.

All candidates are run on an excerpt. They are then dropped one at a time (backward elimination),
for as long as the blend moves by too little to be worth the time that they take.
"""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import CELL, Floats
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
    among the others. In each pool, that is a quadratic form in the change of the weights.
    Candidates that are already `chosen` stay.
    """
    estimate, weights = blend(estimates, padded)
    removed = _pooled(np.array([each.removed for each in estimates]), POOLED_CELLS * CELL)
    products = (removed @ removed.mT).astype(float)
    weights = _pooled(weights, POOLED_CELLS).sum(axis=2, dtype=float)
    weights = weights / weights.sum(axis=1, keepdims=True) + 1e-20
    costs = np.array([0 if each in chosen else each.cost for each in candidates])
    spent = sum(each.cost for each in chosen)
    allowance = tolerance * float(estimate.weighted_divergence.sum())
    kept, distance = np.ones(len(candidates), bool), 0.0
    fewest = 1 if chosen.isdisjoint(candidates) else 0
    while len(optional := np.flatnonzero(kept & (costs > 0))) > fewest:
        # Row r holds the weights that would remain without the r-th optional candidate.
        trials = weights[:, None, :] * (kept & (np.arange(len(kept)) != optional[:, None]))
        changes = trials / trials.sum(axis=2, keepdims=True) - weights[:, None, :]
        distances = np.einsum("prk,prk->r", changes @ products, changes)
        prices = (distances - distance) / costs[optional]
        pressure = max((spent + costs[kept].sum()) / USUAL_COST, 1) ** 2
        if prices.min() > allowance * pressure:
            break
        kept[optional[prices.argmin()]], distance = False, distances[prices.argmin()]
    return {candidates[k] for k in np.flatnonzero(kept)}


def _pooled(rows: Floats, size: int) -> Floats:
    """Cut `rows`, shaped (candidates, entries), into (pools, candidates, size)."""
    return rows.reshape(len(rows), -1, size).swapaxes(0, 1)
