"""The power of sound in frames and bands that mean the same at any sample rate."""

from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums, sliding_windows
from blockshrink.bases.expansion import FREQUENCIES
from blockshrink.bases.fourier import frame_spectra
from blockshrink.noise.discrete import noisy_samples

FRAME_SECONDS = 0.064
"""Short enough to fit between words, and long enough to resolve lines 50 Hz apart."""
FEWEST_FRAMES = 12
"""Under about 0.4 s of sound, there is no telling a pause from the rest."""
HIGHEST_BIN = 512
"""About 8 kHz. Above, there is often only what a codec has left."""
EMPTY = 1e-10
"""No bin counts as weaker than this share of the mean, so that all have a logarithm."""


class Bands(NamedTuple):
    """Frames of `frame` samples, whose bins are grouped into bands between `edges`.

    A bin is about 16 Hz wide. Bands are two bins wide up to 125 Hz, and a third of an octave above.
    """

    frame: int
    edges: Integers

    @property
    def widths(self) -> Integers:
        return np.diff(self.edges)

    @property
    def centres(self) -> Floats:
        """The middle of each band, in bins."""
        return np.asarray((self.edges[:-1] + self.edges[1:] - 1) / 2)

    def means(self, per_bin: Floats) -> Floats:
        """Average the last axis over each band: (..., bins) to (..., bands)."""
        sums = np.add.reduceat(per_bin, self.edges[:-1], axis=-1)
        return np.asarray(sums / self.widths.astype(sums.dtype))

    def variance(self, per_band: Floats) -> float:
        """The variance of a sound with this mean power in each band."""
        return float(np.average(per_band, weights=self.widths))

    def curve(self, per_band: Floats) -> Floats:
        """Join positive values at the bands' centres by power laws: (bands,) to (bins,)."""
        bins = np.arange(self.edges[-1])
        return np.exp(np.interp(np.log1p(bins), np.log1p(self.centres), np.log(per_band)))

    def at_model_frequencies(self, per_bin: Floats) -> Floats:
        """Resample a spectrum to `FREQUENCIES`. Where those are coarser, lines keep their power."""
        points = FREQUENCIES * self.frame
        if points[1] <= 1:
            return np.interp(points, np.arange(len(per_bin)), per_bin)
        nearest = np.rint(np.arange(len(per_bin)) / points[1]).astype(int)
        return np.asarray(np.bincount(nearest, per_bin) / np.bincount(nearest))


@cache
def bands_at(rate: float) -> Bands:
    """The frames and bands for sound with `rate` samples per second."""
    fast_sizes = [odd << twos for odd in (1, 3, 5, 9, 15, 25, 27, 45) for twos in range(2, 17)]
    frame = min(fast_sizes, key=lambda size: abs(size - FRAME_SECONDS * rate))
    bins = frame // 2 + 1
    edges = [0, 2, 4, 6, *(2 * np.rint(4 * 2 ** (np.arange(48) / 3)).astype(int))]
    # The last band takes in what would be left over.
    return Bands(frame, np.array([*(edge for edge in edges if 1.12 * edge < bins), bins]))


class Spectrogram(NamedTuple):
    """The `power` in half-overlapping frames, shaped (frames, bins), and the number of each frame.

    White noise of variance `unit` squared has a mean power of 1 in every bin.
    """

    power: Floats
    unit: float
    frames: Integers


def spectrogram(values: Floats, bands: Bands) -> Spectrogram | None:
    """Frames in digital silence or missing samples are left out; None if too few remain."""
    hop = bands.frame // 2
    count = len(values) // hop - 1
    if count < FEWEST_FRAMES:
        return None
    noisy = noisy_samples(values)
    whole: Floats | slice = slice(None)
    if noisy is not None:
        filled = group_sums(noisy[: (count + 1) * hop].astype(np.float32), hop) > hop / 2
        whole = np.flatnonzero(filled[:-1] & filled[1:])
        if len(whole) < FEWEST_FRAMES:
            return None
        values = np.where(np.isfinite(values), values, values[noisy].mean())
    centred = values - values.mean()
    unit = float(max(centred.max(), -centred.min()))
    if not unit:
        return None
    samples = np.multiply(centred, 1 / unit, np.empty(len(values), np.float32))
    power = np.abs(frame_spectra(sliding_windows(samples, bands.frame, hop)[whole]))
    power *= power
    power += EMPTY * max(power.mean(), EMPTY)
    return Spectrogram(power, unit, np.arange(count)[whole])
