"""Groups of stretches that look alike, transformed along time and across the group.

What repeats, such as a heartbeat, gathers in the group's first few coefficients.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, Integers, group_sums, moving_mean
from blockshrink.bases.expansion import Band, Expansion, Observed

GROUP = 8
SEARCH = 8192
"""Matches come from this many samples around a stretch, which keeps the cost linear."""
HOP = 2
APART = 0.5
BLOCK = 3


def stretch_expansion(size: int, guide: Floats, observed: Observed) -> Expansion:
    """Group stretches of `size` samples by how alike they are in `guide`, a first estimate."""
    n, dtype = observed.length, observed.loop.dtype
    starts = _matches(guide, size)
    groups, members = starts.shape
    across = _cosines(members).astype(dtype)
    # The coefficients are laid out (frequency, group, member), since blocks run along frequency.
    stacked = across @ sliding_window_view(observed.signal, size)[starts]
    coefficients = stacked @ _cosines(size).T.astype(dtype)

    variance = observed.variance.at(np.arange(size) / (2 * size))
    if observed.variance.profile is not None:
        local = moving_mean(observed.variance.profile, size)[starts + size // 2]
        variance = variance * local.mean(axis=1)[:, None, None]
    if not isinstance(variance, float):
        variance = variance.astype(dtype)

    taper = np.sin(np.pi * (np.arange(size) + 0.5) / size).astype(dtype)
    places = (starts[:, :, None] + np.arange(size)).ravel()

    def gather(values: Floats) -> Floats:
        weighted = np.broadcast_to(values * taper, coefficients.shape)
        return np.bincount(places, weighted.ravel(), n)

    cover = gather(np.ones(1, dtype))

    def synthesise(bands: list[Floats]) -> Floats:
        return (gather(across.T @ bands[0] @ _cosines(size).astype(dtype)) / cover).astype(dtype)

    def locate(amounts: list[Floats]) -> Floats:
        per_sample = gather(amounts[0].mean(axis=(1, 2), keepdims=True)) / cover
        return group_sums(per_sample.astype(dtype))

    return Expansion([Band(coefficients, variance, (1, 1, BLOCK), 2 / BLOCK)], synthesise, locate)


def _cosines(size: int) -> Floats:
    """The orthonormal DCT-II as a matrix."""
    rows = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _matches(guide: Floats, size: int) -> Integers:
    """For stretches that tile the signal, the starts of each and of its nearest look-alikes."""
    n = len(guide)
    references = np.append(np.arange(0, n - size, size // HOP), n - size)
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
        found.append(first + _best_apart(distances, int(size * APART)))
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
