"""The short-time Fourier transform, as a tight frame."""

import math
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from blockshrink.arrays import (
    CELL,
    Floats,
    cell_count,
    group_sums,
    moving_mean,
    periodic,
    sliding_windows,
    to_cells,
)
from blockshrink.bases.expansion import Band, Expansion, PaddedSignal, block_weights

OVERLAP = 4
"""Frames that cover each sample."""


@cache
def hann(size: int, dtype: DTypeLike = np.float64) -> Floats:
    """A Hann window of unit mean square, so that white noise keeps its variance in every bin."""
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return np.asarray(window / np.sqrt(np.mean(window**2)), dtype)


def spectra(signal: Floats, size: int, hop: int) -> Floats:
    """Fourier coefficients of every whole frame under a Hann window, shaped (..., frames, bins)."""
    return frame_spectra(sliding_windows(signal, size, hop))


def frame_spectra(frames: Floats, size: int | None = None) -> Floats:
    """The same of `frames` that lie anywhere, shaped (..., samples), and padded to `size`."""
    width = frames.shape[-1]
    window = hann(width, frames.dtype) * math.sqrt((size or width) / width)
    return np.fft.rfft(frames * window, size, norm="ortho")


def stft_expansion(size: int, block: tuple[int, int], padded: PaddedSignal) -> Expansion:
    """One band, shaped (..., frames, bins), from frames of `size` samples (a power of two).

    `block` is the extent of a rule's block, in frames and in bins.
    """
    hop, window = size // OVERLAP, hann(size, padded.samples.dtype)
    # The first and the last sample are covered by as many frames as any other.
    start, stop = hop - size, (-(-padded.length // hop) + OVERLAP - 1) * hop
    coefficients = spectra(periodic(padded.samples, start, stop, axis=-1), size, hop)

    variance = padded.variance.through(window)
    if not isinstance(variance, float):
        variance = variance[..., None, :]
    if padded.variance.profile is not None:
        per_hop = group_sums(periodic(padded.variance.profile, start, stop, axis=-1), hop) / hop
        variance = variance * _under_window(per_hop)[..., None]

    def synthesise(bands: list[Floats]) -> Floats:
        frames = np.fft.irfft(bands[0], norm="ortho")
        frames *= window / OVERLAP
        return overlap_add(frames, hop)[..., : padded.length]

    def locate(amounts: list[Floats]) -> Floats:
        # Every bin but the first and the last stands for two real coefficients.
        counts = np.full(size // 2 + 1, 2 / OVERLAP, window.dtype)
        counts[0] = counts[-1] = 1 / OVERLAP
        per_hop = _under_window(amounts[0] @ counts)
        cells = moving_mean(to_cells(per_hop, hop), hop // CELL, axis=-1)
        return cells[..., : cell_count(padded.length)]

    band = Band(coefficients, variance, block, _leverage(block))
    return Expansion([band], synthesise, locate)


def overlap_add(frames: Floats, hop: int) -> Floats:
    """Add up frames, shaped (..., frames, size), that start `hop` samples apart.

    Returns only the samples that are covered fully, from `size - hop` into the first frame on.
    """
    *rows, count, size = frames.shape
    overlap = size // hop
    parts = [
        frames[..., overlap - 1 - part : count - part, part * hop : (part + 1) * hop]
        for part in range(overlap)
    ]
    total: Floats = parts[0] + parts[1]
    for part in parts[2:]:
        total += part
    return total.reshape(*rows, -1)


def _under_window(values: Floats) -> Floats:
    """Means of each `OVERLAP` neighbours on the last axis, weighted by the window's energy.

    This turns values per hop into values per frame, and values per frame into values per hop.
    """
    count = values.shape[-1] - OVERLAP + 1
    terms = [share * values[..., k : k + count] for k, share in enumerate(_energy_per_hop())]
    return sum(terms[1:], terms[0])


@cache
def _energy_per_hop() -> list[float]:
    """The share of the window's energy that lies in each of its hops."""
    energy = hann(256) ** 2
    return [float(part.sum() / energy.sum()) for part in np.split(energy, OVERLAP)]


@cache
def _leverage(block: tuple[int, int]) -> float:
    """`Band.leverage`: each neighbour counts by its weight and its squared correlation.

    The correlations hardly depend on the frame's size.
    """
    size = 256
    window, (in_time, in_frequency) = hann(size), map(block_weights, block)
    bins = np.abs(np.arange(len(in_frequency)) - len(in_frequency) // 2)
    leverage = 0.0
    for frame, weight in enumerate(in_time):
        shift = abs(frame - len(in_time) // 2) * size // OVERLAP
        if shift < size:
            shared = np.abs(np.fft.fft(window[shift:] * window[: size - shift], size)) / size
            leverage += float(weight * in_frequency @ shared[bins] ** 2)
    return leverage
