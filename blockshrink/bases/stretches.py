"""Groups of stretches that look alike, transformed along time and across the group.

What repeats, such as a heartbeat, gathers in the group's first few coefficients.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from blockshrink.arrays import GOLDEN, Floats, Integers, group_sums, moving_mean
from blockshrink.bases.expansion import Band, Expansion, PaddedSignal

GROUP = 12
SEARCH = 8192
"""Matches come from this many samples around a stretch, which keeps the cost linear."""
PROBES = 48
"""Samples of a stretch that are compared. The guide has little noise, so a few tell enough."""
BLOCK = 5
"""Neighbouring frequencies in a block."""


def stretch_expansion(size: int, guide: Floats, padded: PaddedSignal) -> Expansion:
    """Group stretches of `size` samples by how alike they are in `guide`, a first estimate."""
    n, dtype = padded.length, padded.samples.dtype
    starts = _matches(guide, size)
    across, along = _cosines(starts.shape[1], dtype), _cosines(size, dtype)
    stacked = across @ sliding_window_view(padded.signal, size)[starts]
    coefficients = (stacked.reshape(-1, size) @ along.T).reshape(stacked.shape)

    variance = padded.variance.at(np.arange(size) / (2 * size))
    if padded.variance.profile is not None:
        local = moving_mean(padded.variance.profile, size)[starts + size // 2]
        variance = variance * local.mean(axis=1)[:, None, None]
    if not isinstance(variance, float):
        variance = variance.astype(dtype)

    def under_tapers(per_group: Floats) -> Floats:
        """One value per group, summed over each sample's stretches. Two boxes make a triangle."""
        totals = np.bincount(starts.ravel(), np.repeat(per_group, starts.shape[1]), n)
        for width in (size // 2, size // 2 + 1):
            totals = np.cumsum(totals)
            totals[width:] -= totals[:-width].copy()
        return totals

    cover = under_tapers(np.ones(len(starts)))

    def synthesise(bands: list[Floats]) -> Floats:
        taper = np.minimum(np.arange(size) + 1, size - np.arange(size)).astype(dtype)
        pieces = (across.T @ bands[0]).reshape(-1, size) @ (along * taper)
        places = starts.reshape(-1, 1) + np.arange(size)
        total = np.zeros(n, dtype)
        np.add.at(total, places.ravel(), pieces.ravel())
        return (total / cover).astype(dtype)

    def locate(amounts: list[Floats]) -> Floats:
        return group_sums((under_tapers(amounts[0].mean(axis=(1, 2))) / cover).astype(dtype))

    return Expansion([Band(coefficients, variance, (1, 1, BLOCK), 2 / BLOCK)], synthesise, locate)


@cache
def _cosines(size: int, dtype: DTypeLike) -> Floats:
    """The orthonormal DCT-II as a matrix."""
    rows = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), dtype)


def _matches(guide: Floats, size: int) -> Integers:
    """For stretches that tile the signal, the starts of each and of its nearest look-alikes."""
    n = len(guide)
    references = np.append(np.arange(0, n - size, size * 3 // 4), n - size)
    span = min(SEARCH, n)
    found = []
    for batch in np.array_split(references, 1 if n <= span else -(-2 * n // span)):
        first = int(np.clip((batch[0] + batch[-1] + size - span) // 2, 0, n - span))
        distances = _distances(guide[first : first + span], batch - first, size)
        found.append(first + _best_apart(distances, size // 4))
    return np.concatenate(found)


def _distances(region: Floats, references: Integers, size: int) -> Floats:
    """How unlike each reference every stretch is, but for a constant: (starts, references)."""
    # Even spacing would be blind to some frequencies.
    probes = np.argsort(np.arange(size) * GOLDEN % 1)[: PROBES + 1]
    shapes = sliding_window_view(region, size).T[probes]
    shapes -= shapes[:-1].mean(axis=0)
    shapes[-1] = np.einsum("ps,ps->s", shapes[:-1], shapes[:-1]) / 2
    wanted = -shapes[:, references]
    wanted[-1] = 1
    distances: Floats = shapes.T @ wanted
    distances[references, np.arange(len(references))] = -np.inf
    return distances


def _best_apart(distances: Floats, slot: int) -> Integers:
    """Rows of the smallest distances in each column, skipping small shifts of a better one."""
    count, columns = distances.shape
    whole = count // slot * slot
    minima = distances[:whole].reshape(-1, slot, columns).min(axis=1)
    minima = np.vstack((minima, distances[whole:].min(axis=0, initial=np.inf)))
    shadowed = np.zeros(minima.shape, bool)
    shadowed[1:] = minima[:-1] < minima[1:]
    shadowed[:-1] |= minima[1:] < minima[:-1]
    group = min(GROUP, whole // (4 * slot))
    chosen = np.argsort(np.where(shadowed, np.inf, minima).T.copy())[:, :group]
    rows = np.minimum(chosen[..., None] * slot + np.arange(slot), count - 1)
    offsets = distances[rows, np.arange(columns)[:, None, None]].argmin(axis=2)
    return np.asarray(chosen * slot + offsets)
