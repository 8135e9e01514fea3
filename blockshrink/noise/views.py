"""Signals seen through spectrograms and wavelet octaves, in which noise shows between the signal.

Clicks leave quiet tiles in short frames, chirps in medium ones and tones in long ones; edges and
peaks leave them in the wavelet octaves. White noise has the same variance in every view.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, sliding_windows
from blockshrink.bases.stft import frame_spectra, hann

FRAMES = (32, 256, 4096)
OCTAVES = 8
ROOT_THREE = 3**0.5
LOW_PASS = tuple(
    tap / 32**0.5 for tap in (1 + ROOT_THREE, 3 + ROOT_THREE, 3 - ROOT_THREE, 1 - ROOT_THREE)
)
HIGH_PASS = (LOW_PASS[3], -LOW_PASS[2], LOW_PASS[1], -LOW_PASS[0])
"""The filters of db2: blind to straight lines, and short enough to fit between events."""
DETAIL_FREEDOM = 0.68
"""Independent values per detail of the finest octave, whose neighbours share noise."""


class Views(NamedTuple):
    """Squared coefficients of several signals of `length` samples each.

    Attributes
    ----------
    spectrograms
        One for each of `FRAMES`, shaped (signals, frames, bins), without the bin at the Nyquist
        frequency. Frames overlap by half, and are shortened to fit a short signal.
    octaves
        The wavelet details from the finest octave down, each shaped (signals, coefficients).
        Octave k, counted from 0, has a coefficient every 2^k samples. A short signal has fewer.
    """

    spectrograms: list[Floats]
    octaves: list[Floats]
    length: int


def view(signals: Floats, profiles: Floats | None = None) -> Views:
    """Look at `signals`, shaped (signals, samples). Squares are divided by any noise `profiles`."""
    n = signals.shape[1]
    longest = max(1 << n.bit_length() - 1, FRAMES[0])
    by_size = {
        size: _spectrogram(signals, profiles, size) for size in {min(s, longest) for s in FRAMES}
    }
    spectrograms = [by_size[min(size, longest)] for size in FRAMES]
    return Views(spectrograms, wavelet_octaves(signals, profiles, OCTAVES), n)


def wavelet_octaves(signals: Floats, profiles: Floats | None, count: int) -> list[Floats]:
    """Squared db2 details of up to `count` octaves, at twice the critical sampling rate."""
    octaves, smooth = [], signals
    for octave in range(count):
        spacing = min(2**octave, 2)
        step = 2 if octave else 1
        if smooth.shape[-1] < 4 * spacing:
            break
        squares = _filtered(smooth, HIGH_PASS, spacing)[..., ::step] ** 2
        smooth = _filtered(smooth, LOW_PASS, spacing)[..., ::step]
        if profiles is not None:
            profiles = _filtered(profiles, np.square(LOW_PASS).tolist(), spacing)[..., ::step]
            squares /= profiles
        octaves.append(squares)
    return octaves


def tile_means(squares: Floats, size: int) -> Floats:
    """Means of each `size` consecutive entries along the last axis; a remainder is dropped."""
    *sets, n = squares.shape
    size = min(size, n)
    tiles = squares[..., : n - n % size].reshape(-1, size)
    return np.reshape(tiles @ np.full(size, 1 / size, squares.dtype), (*sets, -1))


def band_tiles(spectrogram: Floats, *, bands: int, bins: int, frames: int) -> Floats:
    """Tiles of `bins` by `frames` cells in equal `bands`, shaped (signals, bands, tiles)."""
    tiles = tile_means(tile_means(spectrogram, bins).swapaxes(1, 2), frames)
    return tiles.reshape(len(tiles), bands, -1)


def _spectrogram(signals: Floats, profiles: Floats | None, size: int) -> Floats:
    n = signals.shape[1]
    width = min(size, n)

    def frames(rows: Floats) -> Floats:
        every = sliding_windows(rows, width)
        if n >= 8 * width:
            return every[:, :: width // 2]
        # With few frames the last samples matter, so the frames are spread to reach them.
        return every[:, np.linspace(0, n - width, round(2 * n / width) - 1).astype(int)]

    power = np.abs(frame_spectra(frames(signals), size)[..., :-1]) ** 2
    if profiles is not None:
        power /= (frames(profiles) @ (hann(width, signals.dtype) ** 2 / width))[..., None]
    return np.asarray(power)


def _filtered(rows: Floats, taps: tuple[float, ...] | list[float], spacing: int) -> Floats:
    """Correlate four `taps` with the last axis. The first and last outputs fill in the ends."""
    n, reach = rows.shape[-1], 3 * spacing
    lead = reach - reach // 2
    filtered = np.empty_like(rows)
    inner = filtered[..., lead : n - reach // 2]
    np.multiply(rows[..., : n - reach], taps[0], out=inner)
    for place in (1, 2, 3):
        inner += taps[place] * rows[..., place * spacing : n - reach + place * spacing]
    filtered[..., :lead], filtered[..., n - reach // 2 :] = inner[..., :1], inner[..., -1:]
    return filtered
