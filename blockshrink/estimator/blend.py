"""Mix several estimates, each weighted by how low its estimated risk is nearby."""

import numpy as np

from blockshrink.arrays import CELL, Floats, group_sums, moving_mean, softmin
from blockshrink.bases.expansion import Observed
from blockshrink.rules.james_stein import Estimate

NEIGHBOURHOODS = ((64, 0.08), (512, 0.05), (4096, 0.015))
"""(samples, weight): risk is summed close by, to follow the signal, and widely, for stability."""
NOISE_PRICE = 2.3
"""Stein's formula has 2. The excess offsets the luck of whichever estimate looks best."""
DIVERSITY = 0.6
"""How much of its distance from the mix an estimate is forgiven, as errors that differ cancel."""
ROUNDS = 2


def blend(estimates: list[Estimate], observed: Observed) -> tuple[Estimate, Floats]:
    """The mix, and its weights shaped (cells, estimates)."""
    products, passed = cell_products(estimates)
    unit = risk_unit(observed)
    squares = np.einsum("ckk->ck", products)
    cost = local_cost(squares + NOISE_PRICE * passed, unit)
    weights = softmin(cost, axis=1)
    for _ in range(ROUNDS):
        # Squared distance from the mix, less a term that is the same for every estimate.
        distance = squares - 2 * (products @ weights[:, :, None])[:, :, 0]
        weights += softmin(cost - DIVERSITY * local_cost(distance, unit), axis=1)
        weights /= 2
    return Estimate(_mix(estimates, weights), np.einsum("ck,ck->c", weights, passed)), weights


def cell_products(estimates: list[Estimate]) -> tuple[Floats, Floats]:
    """Inner products of what the estimates removed, (cells, k, k), and their passed noise."""
    first = estimates[0]
    removed = np.zeros((len(estimates), len(first.passed) * CELL), first.removed.dtype)
    for row, estimate in zip(removed, estimates, strict=True):
        row[: len(estimate.removed)] = estimate.removed
    by_cell = removed.reshape(len(estimates), -1, CELL).swapaxes(0, 1)
    passed = np.stack([estimate.passed for estimate in estimates], axis=1, dtype=removed.dtype)
    return by_cell @ by_cell.swapaxes(1, 2).copy(), passed


def risk_unit(observed: Observed) -> Floats | float:
    """The scale on which risks differ by chance: the noise's variance where the noise is."""
    spectrum, profile = observed.variance.spectrum, observed.variance.profile
    unit = 1.0 if spectrum is None else float(np.mean(spectrum**2))
    if profile is None:
        return unit
    return unit * moving_mean(group_sums(profile[: observed.length]) / CELL, 3)[:, None]


def local_cost(risk: Floats, unit: Floats | float) -> Floats:
    """Weighted totals of `risk`, shaped (cells, k), under a triangle around each cell."""
    risk = risk / unit
    cost = np.zeros_like(risk)
    for samples, weight in NEIGHBOURHOODS:
        width = int(0.7 * samples / CELL) | 1
        cells = min(samples / CELL, len(risk))
        cost += moving_mean(moving_mean(risk, width), width) * (weight * cells)
    return cost


def _mix(estimates: list[Estimate], weights: Floats) -> Floats:
    """The weighted sum, with weights that glide from one cell's centre to the next."""
    n = len(estimates[0].removed)
    offsets = (np.arange(CELL) + 0.5) / CELL - 0.5
    ramps = np.maximum(1 - np.abs(offsets - np.array([[-1], [0], [1]])), 0).astype(weights.dtype)
    padded = np.concatenate((weights[:1], weights, weights[-1:])).T
    around = np.stack((padded[:, :-2], padded[:, 1:-1], padded[:, 2:]), axis=2)
    total = np.zeros(n, weights.dtype)
    for estimate, nearby in zip(estimates, around, strict=True):
        total += (nearby @ ramps).ravel()[:n] * estimate.removed
    return total
