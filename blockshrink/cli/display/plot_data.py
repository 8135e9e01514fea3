"""Reduce a signal of any length to what a picture of it can show."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Samples, moving_mean
from blockshrink.bases.ends import mirrored
from blockshrink.bases.stft import hann
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.estimator.gaps import bridged
from blockshrink.formats import codings
from blockshrink.formats.document import BLOCK, Signal
from blockshrink.formats.grid import Grid
from blockshrink.rules.pilot import pad

POINTS = 3000
COLUMNS = 600
FRAME_SECONDS = 0.025


class Recording:
    """A denoised signal, kept on disk as it arrives."""

    def __init__(self, path: Path) -> None:
        self._path, self._length = path, 0

    def add(self, clean: Floats) -> None:
        with self._path.open("ab") as file:
            file.write(clean.tobytes())
        self._length += len(clean)

    def samples(self) -> Samples:
        return Grid(self._path, 0, codings.plain(np.dtype(float)), (self._length,)).lanes()[0]


class PlotData(NamedTuple):
    """`before`, `after` and `removed` hold the lowest and highest value at each position.

    Sound has `spectrograms` of the three in dB, shaped (3, frequencies, times). Anything else has
    the share of amplitude `kept`, shaped (wavelet levels from the finest, times).
    """

    axis: str
    positions: Floats
    before: Floats
    after: Floats
    removed: Floats
    rate: int | None
    spectrograms: Floats | None
    kept: Floats | None


def plot_data(signal: Signal, clean: Samples, rate: int | None) -> PlotData:
    n = len(clean)
    stride = -(-n // POINTS)
    step, parts = max(BLOCK // stride, 1) * stride, []
    for start in range(0, n, step):
        old, new = (_finite(each[start : start + step]) for each in (signal.samples, clean))
        three, starts = np.array([old, new, old - new]), np.arange(0, len(old), stride)
        parts.append([np.fmin.reduceat(three, starts, 1), np.fmax.reduceat(three, starts, 1)])
    before, after, removed = np.concatenate(parts, axis=2).swapaxes(0, 1)

    name, positions = "time (s)" if rate else "sample", np.arange(0, n, stride) / (rate or 1)
    if signal.axis and np.isfinite(placed := signal.axis.positions[0:n:stride]).all():
        steps = np.diff(placed)
        if np.all(steps >= 0) or np.all(steps <= 0):  # one that doubles back would hide itself
            name, positions = signal.axis.name, placed
    spectrograms = _spectrograms(signal.samples, clean, rate) if rate else None
    kept = None if rate else _kept(signal.samples, clean)
    return PlotData(name, positions, before, after, removed, rate, spectrograms, kept)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _spectrograms(noisy: Samples, clean: Samples, rate: int) -> Floats:
    size = min(max(1 << round(FRAME_SECONDS * rate).bit_length(), 128), 2048, len(clean))
    starts = np.unique(np.linspace(0, len(clean) - size, COLUMNS).astype(int))
    old, new = (
        np.nan_to_num(_finite(np.array([each[at : at + size] for at in starts])))
        for each in (noisy, clean)
    )
    frames = np.array([old, new, old - new])
    frames -= frames.mean(axis=(1, 2), keepdims=True)  # an offset would outshine the sound
    power = np.abs(np.fft.rfft(frames * hann(size), norm="ortho")) ** 2
    return np.asarray(10 * np.log10(power.swapaxes(1, 2) + 1e-30), np.float32)


def _kept(noisy: Samples, clean: Samples) -> Floats:
    n = len(clean)
    levels, columns = min(depth(n, 8), 12), min(n, COLUMNS)
    energies = np.zeros((2, levels, columns))
    for start in range(0, n, BLOCK):
        for totals, samples in zip(energies, (noisy, clean), strict=True):
            padded = pad(bridged(samples[start : start + BLOCK]), Variance(), extend=mirrored)
            bands = wavelet_expansion("sym4", 1, levels, padded).bands
            for total, band in zip(totals, bands, strict=True):
                spacing = len(padded.samples) // len(band.coefficients)
                energy = moving_mean(band.coefficients**2, 2 * band.block[0])
                places = (start + np.arange(padded.length)) * columns // n
                total += np.bincount(places, np.repeat(energy, spacing)[: len(places)], columns)
    return np.asarray(np.sqrt(np.minimum((energies[1] + 1e-300) / (energies[0] + 1e-300), 1)))
