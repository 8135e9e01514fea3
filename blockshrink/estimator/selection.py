"""Spare a long signal the candidates that would make no difference to it."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.expansion import Observed
from blockshrink.estimator.blend import cell_products
from blockshrink.estimator.methods import Method
from blockshrink.rules.james_stein import Estimate

TOLERANCE = 0.006
"""A candidate goes if that moves the blend by less than this share of its risk, per unit cost."""
POOLED_CELLS = 8
"""Cells that are judged as one."""


def narrow(method: Method, estimates: list[Estimate], observed: Observed) -> Method:
    """The same method with fewer candidates, judging by its `estimates` of an excerpt."""
    candidates = method.fitting(observed.length)
    estimate, weights = method.combine(estimates, observed)
    if not method.blended:
        return replace(method, candidates=(candidates[int(weights.argmax())],))

    products, weights = _pooled(cell_products(estimates)[0]), _pooled(weights).astype(float)
    weights = weights / weights.sum(axis=1, keepdims=True) + 1e-20
    costs = np.array([candidate.cost for candidate in candidates])
    allowance = TOLERANCE * float(estimate.passed.sum())
    kept, distance = np.ones(len(candidates), bool), 0.0
    while len(optional := np.flatnonzero(kept & (costs > 0))) > 1:
        # Row r holds the weights that would remain without the r-th optional candidate.
        trials = weights[:, None, :] * (kept & (np.arange(len(kept)) != optional[:, None]))
        changes = trials / trials.sum(axis=2, keepdims=True) - weights[:, None, :]
        distances = np.einsum("crk,crk->r", changes @ products, changes)
        prices = (distances - distance) / costs[optional]
        if prices.min() > allowance:
            break
        kept[optional[prices.argmin()]], distance = False, distances[prices.argmin()]
    return replace(method, candidates=tuple(candidates[k] for k in np.flatnonzero(kept)))


def _pooled(per_cell: Floats) -> Floats:
    whole = len(per_cell) // POOLED_CELLS * POOLED_CELLS
    return np.asarray(per_cell[:whole].reshape(-1, POOLED_CELLS, *per_cell.shape[1:]).sum(axis=1))
