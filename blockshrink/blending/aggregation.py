"""Mix several estimates, each weighted by how low its estimated risk is nearby.

This is exponentially weighted aggregation by Stein's unbiased risk estimate (Leung and Barron
2006), made local in time. A further term rewards estimates that differ from the mix, as in
Q-aggregation (Dai, Rigollet and Zhang 2012).

Inside this module, removed samples are laid out as (estimates, CELL, ..., cells), since operations
are fastest along long rows, and weights as (estimates, ..., cells).
"""

from functools import cache

import numpy as np

from blockshrink.arrays import CELL, Floats, group_sums, moving_mean, softmin, zero_padded
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.wavelets import Filter
from blockshrink.rules.james_stein import Estimate

NEIGHBOURHOODS = ((3, 0.13), (23, 0.056), (179, 0.032))
"""(reach in cells, weight): risk is summed under triangles of these reaches and heights.

The narrow one follows the signal, and the wide ones steady the weights.
"""
NOISE_PRICE = 2.2
"""Stein's formula has 2. The excess offsets the luck of whichever estimate looks best."""
PARSIMONY = 1.7
"""An estimate's prior weight falls with this power of the noise that it lets through nearby.

Where there is no signal, all risks are too small for Stein's formula to tell apart, and chance
peaks of the noise would survive in the mix as "musical noise". Elsewhere this changes little.
"""
NEGLIGIBLE = 0.05
"""Noise let through, summed over the neighbourhoods, that counts as none for that purpose."""
DIVERSITY = 0.6
"""How much of its distance from the mix an estimate is forgiven, as errors that differ cancel."""
ROUNDS = 2
"""How many times the weights are revised for that, since the mix depends on them."""


def blend(estimates: list[Estimate], padded: PaddedSignal) -> tuple[Estimate, Floats]:
    """The mix of `estimates` of `padded`, and their weights, shaped (estimates, ..., cells)."""
    removed = _by_cell(estimates)
    divergences = np.array([each.weighted_divergence for each in estimates], removed.dtype)
    if padded.lengths is not None:  # what follows a signal's end is no evidence
        measured = _by_cell([Estimate(padded.measured().astype(removed.dtype), divergences)])
        removed *= measured
        divergences *= measured.mean(axis=1)
    unit = _risk_unit(padded)
    squares = np.einsum("ks...,ks...->k...", removed, removed)
    cost = _sum_nearby((squares + NOISE_PRICE * divergences) / unit)
    cost += PARSIMONY * np.log(_sum_nearby(divergences / unit).clip(0, np.inf) + NEGLIGIBLE)
    np.moveaxis(cost, 0, -1)[...] -= np.log([each.prior for each in estimates], dtype=cost.dtype)
    weights = softmin(cost)
    for _ in range(ROUNDS):
        # Squared distance from the mix, less a term that is the same for every estimate.
        distance = squares - 2 * np.einsum("ks...,s...->k...", removed, _mix(removed, weights))
        weights += softmin(cost - _sum_nearby(distance * (DIVERSITY / unit)))
        weights /= 2
    mixed = np.moveaxis(_gliding_mix(removed, weights), 0, -1).reshape(*weights.shape[1:-1], -1)
    return Estimate(mixed[..., : padded.length], (weights * divergences).sum(axis=0)), weights


def _by_cell(estimates: list[Estimate]) -> Floats:
    """What was removed, shaped (estimates, CELL, ..., cells). A short last cell ends in zeros."""
    *rows, n = estimates[0].removed.shape
    removed = np.empty((len(estimates), CELL, *rows, -(-n // CELL)), estimates[0].removed.dtype)
    for target, estimate in zip(np.moveaxis(removed, 1, -1), estimates, strict=True):
        samples = zero_padded(estimate.removed, 0, -n % CELL) if n % CELL else estimate.removed
        target[...] = samples.reshape(*rows, -1, CELL)
    return removed


def _risk_unit(padded: PaddedSignal) -> Floats | float:
    """The scale on which risks differ by chance, per cell: the variance where the noise is."""
    spectrum, profile = padded.variance
    unit: Floats | float = 1.0
    if spectrum is not None:
        unit = np.mean(spectrum**2, axis=-1, keepdims=True).astype(np.float32)
    if profile is None:
        return unit
    return unit * moving_mean(group_sums(profile[..., : padded.length]) / CELL, 3, axis=-1)


def _sum_nearby(risk: Floats) -> Floats:
    """The weighted total of `risk`, shaped (..., cells), over the neighbourhoods of each cell."""
    cells = risk.shape[-1]
    reach = min(cells, NEIGHBOURHOODS[-1][0]) - 1
    return _neighbourhood(reach)(zero_padded(risk, 0, reach))[..., :cells]


@cache
def _neighbourhood(reach: int) -> Filter:
    """The sum of the triangles, as far as `reach` cells to either side."""
    distances = np.abs(np.arange(-reach, reach + 1))
    taps = sum(height * np.maximum(1 - distances / width, 0) for width, height in NEIGHBOURHOODS)
    return Filter(tuple(np.asarray(taps).tolist()), centre=reach)


def _mix(removed: Floats, weights: Floats) -> Floats:
    """The weighted sum of the estimates, shaped (CELL, ..., cells)."""
    return np.asarray(np.einsum("ks...,k...->s...", removed, weights))


def _gliding_mix(removed: Floats, weights: Floats) -> Floats:
    """The same, with weights that glide from one cell's centre to the next."""
    slopes = zero_padded(np.diff(weights), 1, 1)
    half = CELL // 2
    change = np.concatenate(
        (_mix(removed[:, :half], slopes[..., :-1]), _mix(removed[:, half:], slopes[..., 1:]))
    )
    from_centre = ((np.arange(CELL) + 0.5) / CELL - 0.5).astype(removed.dtype)
    change *= np.expand_dims(from_centre, tuple(range(1, change.ndim)))
    change += _mix(removed, weights)
    return change
