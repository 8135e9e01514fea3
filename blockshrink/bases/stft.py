"""The short-time Fourier transform, as a tight frame."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from blockshrink.arrays import CELL, Floats, group_sums, moving_mean, periodic, to_cells
from blockshrink.bases.expansion import Band, Expansion, PaddedSignal, block_weights

OVERLAP = 4
"""Frames that cover each sample."""


@cache
def hann(size: int, dtype: DTypeLike = np.float64) -> Floats:
    """A Hann window of unit mean square, so that white noise keeps its variance in every bin."""
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return np.asarray(window / np.sqrt(np.mean(window**2)), dtype)


def spectra(signal: Floats, size: int, hop: int) -> Floats:
    """Fourier coefficients of every whole frame, shaped (frames, bins)."""
    frames = sliding_window_view(signal, size)[::hop]
    return np.fft.rfft(frames * hann(size, signal.dtype), norm="ortho")


def stft_expansion(size: int, block: tuple[int, int], padded: PaddedSignal) -> Expansion:
    """Frames of `size` samples (a power of two); `block` is (frames, bins)."""
    hop, window = size // OVERLAP, hann(size, padded.samples.dtype)
    lead = size - hop
    count = -(-padded.length // hop) + OVERLAP - 1
    coefficients = spectra(periodic(padded.samples, -lead, count * hop), size, hop)

    variance = padded.variance.through(window)
    if padded.variance.profile is not None:
        per_hop = group_sums(periodic(padded.variance.profile, -lead, count * hop), hop) / hop
        per_frame = np.correlate(per_hop, group_sums(window**2, hop) / size)
        variance = variance * per_frame[:, None]

    def synthesise(bands: list[Floats]) -> Floats:
        frames = np.fft.irfft(bands[0], norm="ortho")
        frames *= window / OVERLAP
        return _overlap_add(frames.reshape(count, OVERLAP, hop)).ravel()[: padded.length]

    def locate(amounts: list[Floats]) -> Floats:
        # Every bin but the first and the last stands for two real coefficients.
        twice = np.full(size // 2 + 1, 2, window.dtype)
        twice[[0, -1]] = 1
        per_frame = amounts[0] @ twice / OVERLAP
        per_hop = np.convolve(per_frame, group_sums(window**2, hop) / size, "valid")
        cells = moving_mean(to_cells(per_hop, hop), hop // CELL)
        return cells[: -(-padded.length // CELL)]

    band = Band(coefficients, variance, block, _leverage(size, block))
    return Expansion([band], synthesise, locate)


def _overlap_add(parts: Floats) -> Floats:
    """Sum the hop-long parts of the frames, shaped (frames, OVERLAP, hop), that share a time."""
    total = parts[OVERLAP - 1 :, 0].copy()
    for part in range(1, OVERLAP):
        total += parts[OVERLAP - 1 - part : len(parts) - part, part]
    return total


@cache
def _leverage(size: int, block: tuple[int, int]) -> float:
    window, (in_time, in_frequency) = hann(min(size, 256)), map(block_weights, block)
    size = len(window)
    bins = np.abs(np.arange(len(in_frequency)) - len(in_frequency) // 2)
    leverage = 0.0
    for frame, weight in enumerate(in_time):
        shift = abs(frame - len(in_time) // 2) * size // OVERLAP
        if shift < size:
            shared = np.abs(np.fft.fft(window[shift:] * window[: size - shift], size)) / size
            leverage += float(weight * in_frequency @ shared[bins] ** 2)
    return leverage
