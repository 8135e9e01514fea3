"""Groups of stretches that look alike, transformed along time and across the group.

What repeats, such as a heartbeat, gathers in the group's first few coefficients.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from blockshrink.arrays import Floats, Integers, group_sums, moving_mean
from blockshrink.bases.expansion import Band, Expansion, Observed

GROUP = 10
SEARCH = 8192
"""Matches come from this many samples around a stretch, which keeps the cost linear."""
BLOCK = 5
"""Neighbouring frequencies in a block."""


def stretch_expansion(size: int, guide: Floats, observed: Observed) -> Expansion:
    """Group stretches of `size` samples by how alike they are in `guide`, a first estimate."""
    n, dtype = observed.length, observed.loop.dtype
    starts = _matches(guide, size)
    across, along = _cosines(starts.shape[1], dtype), _cosines(size, dtype)
    stacked = across @ sliding_window_view(observed.signal, size)[starts]
    coefficients = (stacked.reshape(-1, size) @ along.T).reshape(stacked.shape)

    variance = observed.variance.at(np.arange(size) / (2 * size))
    if observed.variance.profile is not None:
        local = moving_mean(observed.variance.profile, size)[starts + size // 2]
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
        return (np.bincount(places.ravel(), pieces.ravel(), n) / cover).astype(dtype)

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
    references = np.append(np.arange(0, n - size, size // 2), n - size)
    span = min(SEARCH, n)
    sums = np.cumsum(np.pad([guide, np.square(guide, dtype=float)], ((0, 0), (1, 0))), axis=1)
    total, squares = sums[:, size:] - sums[:, :-size]
    half_energy = ((squares - total**2 / size) / 2).astype(guide.dtype)

    found = []
    for batch in np.array_split(references, 1 if n <= span else -(-4 * n // span)):
        first = int(np.clip((batch[0] + batch[-1] + size - span) // 2, 0, n - span))
        shapes = sliding_window_view(guide, size)[batch]
        shapes = shapes - shapes.mean(axis=1, keepdims=True)
        products = _correlate(shapes, guide[first : first + span])
        distances = half_energy[first : first + products.shape[1]] - products
        distances[np.arange(len(batch)), batch - first] = -np.inf
        found.append(first + _best_apart(distances, size // 2))
    return np.concatenate(found)


def _correlate(shapes: Floats, region: Floats) -> Floats:
    """Inner product of each shape with every stretch of the region."""
    size = shapes.shape[1]
    length = 1 << (len(region) - 1).bit_length()
    product = np.fft.rfft(shapes, length, norm="ortho").conj()
    product *= np.fft.rfft(region - region.mean(), length, norm="ortho") * length**0.5
    return np.fft.irfft(product, length, norm="ortho")[:, : len(region) - size + 1]


def _best_apart(distances: Floats, apart: int) -> Integers:
    """Positions of the smallest distances in each row, skipping small shifts of a better one."""
    rows, count = distances.shape
    slots = np.full((rows, -(-count // apart) + 2, apart), np.inf, distances.dtype)
    slots.reshape(rows, -1)[:, apart : apart + count] = distances
    offsets = slots.argmin(axis=2)
    best = np.take_along_axis(slots, offsets[..., None], 2)[..., 0]
    offsets, here = offsets[:, 1:-1], best[:, 1:-1]
    shadowed = np.where(offsets < apart // 2, best[:, :-2], best[:, 2:]) < here
    chosen = np.lexsort((here, shadowed))[:, : min(GROUP, here.shape[1] // 2)]
    return np.asarray(chosen * apart + np.take_along_axis(offsets, chosen, 1))
