"""The noise floor: the level of the quiet tiles of a spectrogram or a wavelet band.

A tile is the mean square of a few neighbouring coefficients. Under Gaussian noise it follows a
chi-square law, and signal can only raise it.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, sliding_windows
from blockshrink.bases.fourier import frame_spectra, hann

CUTOFF = 1.3
"""Tiles count as noise up to this many standard deviations; pure noise has 90% of them there."""
FEWEST_TILES = 8
"""Fewer quiet tiles than this may be luck."""
ROUNDS = 12
AGREEMENT = 3.0
"""Floors within this many standard errors of the quiet ones' level are pooled with them."""


class Floor(NamedTuple):
    """A noise variance, its relative standard error, and the share of tiles that it explains.

    Each is a number, or an array with an entry for each set of tiles.
    """

    level: Any
    error: Any
    share: Any

    def at_most(self, errors: float = AGREEMENT) -> Any:
        """The level, raised by that many standard `errors`."""
        return self.level * np.exp(errors * self.error)


def tile_floor(tiles: Floats, freedom: float, independent: float = 1) -> Floor:
    """The noise variance under the tiles along the last axis, each of `freedom` squared values.

    Starting low, the mean of the tiles that look like noise is taken again until it settles.
    `independent` is the share of the tiles that count as separate evidence.
    """
    *sets, total = tiles.shape
    ordered = np.sort(tiles.reshape(-1, total))
    sums, rows = np.cumsum(ordered, axis=1, dtype=float), np.arange(len(ordered))
    limit, inside, trimmed_mean, fifth = _chi_square_figures(freedom)
    level = ordered[:, total // 5] / fifth
    count, fewest = np.zeros(len(ordered), int), min(total // 2 + 1, FEWEST_TILES)
    for _ in range(ROUNDS):
        below = (ordered < (level * limit).astype(ordered.dtype)[:, None]).sum(axis=1)
        previous, count = count, np.maximum(below, fewest)
        level = sums[rows, count - 1] / (count * trimmed_mean)
        if (count == previous).all():
            break
    share = np.minimum(count / (total * inside), 1)
    # A few quiet tiles among many may be a lucky cluster, so they count for less.
    error = np.sqrt(3 / (count * freedom * independent * share))
    return Floor(*(each.reshape(sets)[()] for each in (level, error, share)))


def pooled(floors: Floor) -> Floor:
    """Along the last axis: the mean of the quietest floor and all that do not clearly exceed it.

    The quietest is the one that bounds the noise most tightly, allowing for its error. The others
    join it from the lowest up, weighted by precision, until one lies too far above the pool.
    """
    bounds = floors.at_most()
    is_quietest = np.arange(bounds.shape[-1]) == bounds.argmin(axis=-1, keepdims=True)
    order = np.argsort(np.where(is_quietest, -1, floors.level), axis=-1)
    level, error, share = np.take_along_axis(np.array(floors), order[None], axis=-1)
    weight = error**-2
    precision = weight.cumsum(axis=-1)
    pools = np.array([weight * level, weight * share]).cumsum(axis=-1) / precision
    pool_error = precision**-0.5

    # Small levels are skewed, so a lone quiet floor gets more room than its error says.
    room = (
        AGREEMENT * np.hypot(pool_error[..., :-1], error[..., 1:]) * (1 + 2 * pool_error[..., :-1])
    )
    joins = level[..., 1:] * np.exp(-room) <= pools[0, ..., :-1]
    last = np.logical_and.accumulate(joins, axis=-1).sum(axis=-1, keepdims=True)
    chosen = np.take_along_axis(np.array([pools[0], pool_error, pools[1]]), last[None], axis=-1)
    return Floor(*chosen[..., 0])


@cache
def _chi_square_figures(freedom: float) -> tuple[float, float, float, float]:
    """For tiles of unit noise: the cut-off, their share and mean below it, and their 20% point.

    The chi-square law is taken in the cube-root approximation of Wilson and Hilferty (1931).
    """

    def quantile(deviations: float) -> float:
        spread = 2 / (9 * freedom)
        return float((1 - spread + deviations * math.sqrt(spread)) ** 3)

    def below(value: float, terms: float) -> float:
        spread = 2 / (9 * terms)
        return (1 + math.erf(((value / terms) ** (1 / 3) - 1 + spread) / math.sqrt(2 * spread))) / 2

    limit = quantile(CUTOFF)
    inside = below(limit * freedom, freedom)
    return limit, inside, below(limit * freedom, freedom + 2) / inside, quantile(-0.84)


# --------------------------------------------------------------------------------------------------
# Signals seen through spectrograms and wavelet octaves, in which noise shows between the signal.
#
# Clicks leave quiet tiles in short frames, chirps in medium ones and tones in long ones; edges and
# peaks leave them in the wavelet octaves. White noise has the same variance in every view.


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
    # For five columns, OpenBLAS's AVX-512 kernel can raise the flag for an invalid value from
    # stale memory, although the means are right.
    with np.errstate(invalid="ignore"):
        means = tiles @ np.full(size, 1 / size, squares.dtype)
    return np.reshape(means, (*sets, -1))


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
