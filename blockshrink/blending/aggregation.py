"""Mix several estimates, each weighted by how low its estimated risk is nearby."""

import numpy as np

from blockshrink.arrays import CELL, Floats, group_sums, moving_mean, softmin
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.rules.james_stein import Estimate

NEIGHBOURHOODS = ((64, 0.08), (512, 0.05), (4096, 0.015))
"""(samples, weight): risk is summed close by, to follow the signal, and widely, for stability."""
NOISE_PRICE = 2.3
"""Stein's formula has 2. The excess offsets the luck of whichever estimate looks best."""
DIVERSITY = 0.6
"""How much of its distance from the mix an estimate is forgiven, as errors that differ cancel."""
ROUNDS = 2


def blend(estimates: list[Estimate], padded: PaddedSignal) -> tuple[Estimate, Floats]:
    """The mix, and its weights shaped (estimates, cells)."""
    removed = _by_cell(estimates)
    weighted_divergence = np.array(
        [estimate.weighted_divergence for estimate in estimates], removed.dtype
    )
    unit = _risk_unit(padded)
    squares = np.einsum("ksc,ksc->kc", removed, removed)
    cost = _local_cost(squares + NOISE_PRICE * weighted_divergence, unit)
    weights = softmin(cost)
    for _ in range(ROUNDS):
        # Squared distance from the mix, less a term that is the same for every estimate.
        distance = squares - 2 * np.einsum("ksc,sc->kc", removed, _weighted(removed, weights))
        weights += softmin(cost - DIVERSITY * _local_cost(distance, unit))
        weights /= 2
    mixed = _gliding(removed, weights).T.ravel()[: padded.length]
    return Estimate(mixed, np.einsum("kc,kc->c", weights, weighted_divergence)), weights


def _by_cell(estimates: list[Estimate]) -> Floats:
    """What was removed, as (estimates, samples of a cell, cells): long rows are fastest."""
    first = estimates[0].removed
    whole, rest = divmod(len(first), CELL)
    removed = np.zeros((len(estimates), CELL, whole + bool(rest)), first.dtype)
    for rows, estimate in zip(removed, estimates, strict=True):
        rows[:, :whole] = estimate.removed[: whole * CELL].reshape(whole, CELL).T
        rows[:rest, -1] = estimate.removed[whole * CELL :]
    return removed


def _risk_unit(padded: PaddedSignal) -> Floats | float:
    """The scale on which risks differ by chance: the noise's variance where the noise is."""
    spectrum, profile = padded.variance.spectrum, padded.variance.profile
    unit = 1.0 if spectrum is None else float(np.mean(spectrum**2))
    if profile is None:
        return unit
    return unit * moving_mean(group_sums(profile[: padded.length]) / CELL, 3)


def _local_cost(risk: Floats, unit: Floats | float) -> Floats:
    """Weighted totals of `risk`, shaped (estimates, cells), under a triangle around each cell."""
    risk = (risk / unit).T.copy()
    cost = np.zeros_like(risk)
    for samples, weight in NEIGHBOURHOODS:
        width = int(0.7 * samples / CELL) | 1
        cells = min(samples / CELL, len(risk))
        cost += moving_mean(moving_mean(risk, width), width) * (weight * cells)
    return cost.T.copy()


def _weighted(removed: Floats, weights: Floats) -> Floats:
    return np.asarray(np.einsum("ksc,kc->sc", removed, weights))


def _gliding(removed: Floats, weights: Floats) -> Floats:
    """The weighted sum, with weights that glide from one cell's centre to the next."""
    offsets = ((np.arange(CELL)[:, None] + 0.5) / CELL - 0.5).astype(removed.dtype)
    slopes = np.diff(weights, prepend=weights[:, :1], append=weights[:, -1:])
    mixed, half = _weighted(removed, weights), CELL // 2
    mixed[:half] += offsets[:half] * _weighted(removed[:, :half], slopes[:, :-1])
    mixed[half:] += offsets[half:] * _weighted(removed[:, half:], slopes[:, 1:])
    return mixed
