"""Fourier transforms: of the whole signal, and of short frames."""

from __future__ import annotations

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
from blockshrink.bases.expansion import (
    Band,
    Expansion,
    OrthonormalCoefficients,
    PaddedSignal,
    block_weights,
)
from blockshrink.bases.wavelets import COARSE

ROOT_TWO = 2**0.5


def fourier_coefficients(padded: PaddedSignal) -> OrthonormalCoefficients:
    """The constant, and then a cosine and a sine for each frequency."""
    n = padded.length
    unpaired = [0] if n % 2 else [0, -1]  # the constant and the Nyquist term have no sine
    spectrum = np.fft.rfft(padded.signal, norm="ortho").conj() * ROOT_TWO
    spectrum[..., unpaired] /= ROOT_TWO
    coefficients = np.delete(spectrum.view(padded.samples.dtype), 1, axis=-1)[..., :n]

    def synthesise(values: Floats) -> Floats:
        pairs = np.zeros_like(spectrum).view(values.dtype)
        pairs[..., 0], pairs[..., 2 : n + 1] = values[..., 0], values[..., 1:]
        shrunk = pairs.view(spectrum.dtype).conj() / ROOT_TWO
        shrunk[..., unpaired] *= ROOT_TWO
        return np.fft.irfft(shrunk, n, norm="ortho")

    variance = _variance(padded, frequencies=(np.arange(n) + 1) // 2 / n)
    return OrthonormalCoefficients(coefficients, variance, _octaves(n), synthesise)


def cosine_coefficients(padded: PaddedSignal) -> OrthonormalCoefficients:
    """The orthonormal DCT-II: the Fourier basis of the signal followed by its mirror image."""
    n, signal = padded.length, padded.signal
    twiddle = np.exp(-0.5j * np.pi * np.arange(n) / n)
    spectrum = np.fft.rfft(np.concatenate((signal, signal[..., ::-1]), axis=-1), norm="ortho")
    coefficients = (spectrum[..., :n] * twiddle).real.astype(signal.dtype)
    coefficients[..., 0] /= ROOT_TWO

    def synthesise(values: Floats) -> Floats:
        shrunk = values / twiddle
        shrunk[..., 0] *= ROOT_TWO
        return np.fft.irfft(shrunk, 2 * n, norm="ortho")[..., :n].astype(signal.dtype)

    variance = _variance(padded, frequencies=np.arange(n) / (2 * n))
    return OrthonormalCoefficients(coefficients, variance, _octaves(n), synthesise)


def frequency_expansion(
    transform: OrthonormalCoefficients, block: int, padded: PaddedSignal
) -> Expansion:
    """Either basis as one band, for a block of `block` coefficients that slides along frequency."""
    return Expansion(
        [Band(transform.coefficients, transform.variance, block=(block,), leverage=2 / block)],
        synthesise=lambda bands: transform.synthesise(bands[0]),
        locate=lambda amounts: padded.evenly(amounts[0].sum(axis=-1)),
    )


def line_expansion(padded: PaddedSignal) -> Expansion:
    """The complex Fourier basis, in which each frequency's cosine and sine are one block."""
    n = padded.length
    spectrum = np.fft.rfft(padded.signal, norm="ortho")
    variance = _variance(padded, np.fft.rfftfreq(n))
    return Expansion(
        [Band(spectrum, variance, block=(1,), leverage=1.0)],
        synthesise=lambda bands: np.fft.irfft(bands[0], n, norm="ortho"),
        locate=lambda amounts: padded.evenly(n * amounts[0].mean(axis=-1)),
    )


def _variance(padded: PaddedSignal, frequencies: Floats) -> Floats | float:
    """Noise variance of the coefficients at `frequencies`, each of which spans the whole signal."""
    variance = padded.variance.at(frequencies) * padded.variance.overall(padded.length)
    return variance if isinstance(variance, float) else variance.astype(padded.samples.dtype)


def _octaves(n: int) -> list[int]:
    """Where each octave ends. Octaves stand in for the resolution levels of a wavelet basis."""
    return [edge for k in range(n.bit_length()) if (edge := COARSE << k) <= n - 3] + [n]


# --------------------------------------------------------------------------------------------------
# The short-time Fourier transform, as a tight frame.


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
