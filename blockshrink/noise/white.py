"""The level of white noise: that of the quietest part of the spectrum."""

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats
from blockshrink.noise.floor import Floor, pooled, tile_floor
from blockshrink.noise.views import (
    DETAIL_FREEDOM,
    Views,
    band_tiles,
    tile_means,
)

BANDS = 8
BAND_SAMPLES = 128
"""A band is worth a floor of its own from this many samples on."""
HANN_FREEDOM = 0.9
"""Independent values per cell of a half-overlapped Hann spectrogram, neighbours being alike."""
OUTLYING = 9 / SQUARE_MEDIAN
"""A square this many times the median square lies three standard deviations out."""


def white_floors(views: Views) -> Floor:
    """Each signal's white noise variance: the pool of the floors of every band of every view."""
    details = views.octaves[0]
    if views.length < BAND_SAMPLES:
        return _trimmed_mean(details)
    bands = min(BANDS, 1 << max(views.length // BAND_SAMPLES, 2).bit_length() - 1)
    distinct = {each.shape: each for each in views.spectrograms}.values()
    floors = [pooled(_band_floors(spectrogram, bands)) for spectrogram in distinct]
    floors.append(tile_floor(tile_means(details, 4), 4 * DETAIL_FREEDOM))
    by_view = Floor(*np.moveaxis(np.array(floors), 0, -1))
    # The views see the same samples, so pooling them gains no precision.
    quietest = by_view.at_most().argmin(axis=1)
    return pooled(by_view)._replace(error=by_view.error[np.arange(len(details)), quietest])


def _band_floors(spectrogram: Floats, bands: int) -> Floor:
    _, frames, bins = spectrogram.shape
    across = min(bins // bands, 4)
    along = max(min(8 // across, frames // 8), 1)
    tiles = band_tiles(spectrogram, bands=bands, bins=across, frames=along)
    if across == bins // bands:  # the lowest band is then no more than the trend
        tiles = tiles[:, 1:]
    return tile_floor(tiles, along * HANN_FREEDOM * (1 + across))


def _trimmed_mean(squares: Floats) -> Floor:
    """With too few tiles for a floor, single details are trimmed."""
    n = squares.shape[1]
    kept = squares <= OUTLYING * np.partition(squares, n // 2)[:, n // 2, None]
    count = kept.sum(axis=1)
    level = (squares * kept).sum(axis=1, dtype=float) / count
    return Floor(level, np.sqrt(2 / (count * DETAIL_FREEDOM)), count / n)
