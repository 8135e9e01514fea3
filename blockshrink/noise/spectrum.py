"""The noise's spectrum and steadiness: what is measured of a signal, and what that says."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats, Mask, softmin
from blockshrink.bases.expansion import FREQUENCIES
from blockshrink.noise.floor import (
    DETAIL_FREEDOM,
    OCTAVES,
    Floor,
    Views,
    band_tiles,
    pooled,
    tile_floor,
    tile_means,
    view,
)
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.network import Features, named, predict, probability

BAND_EDGES = np.concatenate((0.5 ** np.arange(9, 5, -1), np.arange(1, 17) / 32))
"""In cycles per sample: four octaves, then the upper fifteen of `EQUAL_BANDS` equal bands."""

BANDS = len(BAND_EDGES) - 1
CENTRES = (BAND_EDGES[1:] + BAND_EDGES[:-1]) / 2
DOUBTFUL, SURE = 0.35, 0.65
"""A part of the model has no weight up to the first probability, and its full weight from the
second on. In between it grows steadily, so that nearly equal signals get nearly equal models."""
SHARPNESS = 2
"""An octave that may hold signal flattens the level, so the likeliest one is favoured."""
ALL_SIGNAL = -4.5
"""The logarithm of the share of a white floor that is noise, below which it is taken for none."""
LEVEL_OCTAVES = 3
"""The level over time is measured in tiles of `LEVEL_TILE` samples, in this many top octaves."""


class Outputs(NamedTuple):
    """Where each prediction lies among the network's outputs."""

    bands: slice = slice(0, BANDS)
    white: slice = slice(BANDS, BANDS + 1)
    odds: slice = slice(BANDS + 1, BANDS + 4)
    octaves: slice = slice(BANDS + 4, BANDS + 4 + LEVEL_OCTAVES)


OUTPUTS = Outputs()


class Judgement(NamedTuple):
    """What is believed of one signal of unit variance.

    Attributes
    ----------
    floor
        The white floor, which is the most that white noise can be.
    white, white_error
        The noise's variance if it is white, and the relative standard error of that.
    bands
        The logarithm of its power in each band, if it is colored.
    floors, ceiling
        The logarithm of each band's floor as it was measured, and of the power beyond which that
        may be a crowd of events.
    colored
        The probability that it is colored, and small enough to be told from the signal.
    random_floor
        The probability that something random and colored is there, be it noise or signal.
    varying
        The probability that its level changes over time.
    octave_weights
        How well each of the top octaves shows that level; they sum to 1.
    """

    floor: float
    white: float
    white_error: float
    bands: Floats
    floors: Floats
    ceiling: float
    colored: float
    random_floor: float
    varying: float
    octave_weights: Floats

    def band_levels(self, weight: float) -> Floats:
        """The logarithm of the noise's power in each band, with that `weight` on its colour."""
        return np.asarray(np.log(self.white) + weight * (self.bands - np.log(self.white)))

    def power(self, weight: float) -> Floats:
        """The same as powers at `FREQUENCIES`."""
        amplitudes = np.exp(self.band_levels(weight) / 2)
        return np.asarray(np.interp(FREQUENCIES, CENTRES, amplitudes) ** 2)

    def toward(self, other: Judgement, share: float) -> Judgement:
        """Moved by this `share` of the way to the other."""
        ours, theirs = cast(tuple[Any, ...], self), cast(tuple[Any, ...], other)
        return Judgement(*(a + share * (b - a) for a, b in zip(ours, theirs, strict=True)))

    def shifted(self, by: float) -> Judgement:
        """The same with so much added to the logarithm of every variance."""
        return self._replace(
            floor=self.floor * math.exp(by),
            white=self.white * math.exp(by),
            bands=self.bands + by,
            floors=self.floors + by,
            ceiling=self.ceiling + by,
        )

    def with_floors_above(self, cutoff: float) -> Judgement:
        """The same, if the whole floor above a frequency is noise. Below, it is no weaker."""
        first = min(int(np.searchsorted(BAND_EDGES, cutoff)), BANDS - 1)
        floors = self.floors[np.maximum(np.arange(BANDS), first)]
        bands = np.minimum(np.maximum(self.bands, floors), self.ceiling)
        return self._replace(bands=np.maximum(bands, self.band_levels(weight_of(self.colored))))


def judge(evidence: SpectrumEvidence) -> list[Judgement]:
    """The network corrects the measured levels, and gives the odds of each part of the model."""
    outputs = predict("spectrum", evidence.features)
    bands = _rounded(evidence.bands + outputs[:, OUTPUTS.bands])
    odds = probability(_rounded(outputs[:, OUTPUTS.odds]))
    # A plain floor leaves little room for a correction, unless it is the tail of a colored one.
    is_tail = (odds[:, 1] > 0.5) & (evidence.white.level < 0.5)
    lowest = np.where(evidence.is_plain & ~is_tail, -evidence.white.error, -np.inf)
    corrections = np.maximum(outputs[:, OUTPUTS.white][:, 0], lowest)
    # A floor that is nearly all signal, as that of clean switching is, gives no level at all.
    white = evidence.white.level * np.exp(corrections) * (corrections - ALL_SIGNAL).clip(1e-20, 1)
    white = np.exp(_rounded(np.log(white)))
    colored, random_floor, varying = odds.T.tolist()
    octave_weights = softmin(-SHARPNESS * _rounded(outputs[:, OUTPUTS.octaves]), axis=1)
    return [
        Judgement(
            floor=float(evidence.white.level[row]),
            white=float(white[row]),
            white_error=float(evidence.white.error[row]),
            bands=bands[row],
            floors=evidence.bands[row],
            ceiling=float(evidence.ceilings[row]),
            colored=colored[row],
            random_floor=random_floor[row],
            varying=varying[row],
            octave_weights=octave_weights[row],
        )
        for row in range(len(outputs))
    ]


def weight_of(belief: float) -> float:
    """The weight, from 0 to 1, of a part of the model that has the probability `belief`."""
    return min(max((belief - DOUBTFUL) / (SURE - DOUBTFUL), 0), 1)


def _rounded(logarithms: Floats) -> Floats:
    """Matrix products differ in their last digits with the signals beside; a model should not."""
    return np.asarray(logarithms.round(3))


# --------------------------------------------------------------------------------------------------
# Measurements of a signal from which its noise's spectrum and steadiness are predicted.
#
# None of them depends on the signal's scale or offset. Most are logarithms of ratios of powers.


EQUAL_BANDS = 16
LOW_OCTAVES = len(BAND_EDGES) - EQUAL_BANDS
LEVEL_TILE = 16
LEVEL_SCALES = (4, 16, 64)
"""Tiles over which that level is averaged, to tell short events from long changes."""
LAGS = np.arange(1, 33)
SEASON_SAMPLES = 256
"""A short season is sought at each of `LAGS`, at up to this many places."""
LEAKAGE = 1.5
"""A band may lie this far above its wavelet octave, in logarithms, as the two overlap in part."""
PLAIN_SHARE = 0.9
"""A white floor that explains this share of the tiles explains nearly all."""
GAUSSIAN_DIP, MIXED_DIP = -1.0, -1.6
"""Logarithms of the 15% point of an octave's tiles over their median: in Gaussian noise, and where
events fill half of the tiles, but not all."""
SUDDEN = np.log(16)
"""From one octave to the next, a floor rises so far only if events have come to fill it."""
SILENCE = 1e-14
"""The power, over the signal's variance, below which float32 holds only its own rounding."""


class SpectrumEvidence(NamedTuple):
    """What was measured of several signals, each of unit variance.

    Attributes
    ----------
    features
        A row for each signal.
    white
        The white floor of each signal, no lower than the variance of its rounding.
    bands
        The logarithm of the floor of each band, shape (signals, bands).
    ceilings
        The logarithm of the power beyond which a floor may be made of events, not of noise.
    is_plain
        Whether the white floor explains nearly every tile, and is neither a season nor rounding.
    """

    features: Features
    white: Floor
    bands: Floats
    ceilings: Floats
    is_plain: Mask


def measure(signals: Floats, steps: Floats, profiles: Floats | None = None) -> SpectrumEvidence:
    """Measure float32 `signals` of unit variance, shaped (signals, samples).

    `steps` holds each signal's rounding step, or 0. Powers are taken relative to any noise
    `profiles`, which are shaped like the signals and average 1.
    """
    views = view(signals, profiles)
    white = _white_floors(views)
    repeats = _repeat_variances(signals, profiles)
    # A season too short for any frame to resolve fills the floor, but cancels at its own lag.
    bound = repeats.min(axis=1) * (2 + 2 * SHORTEST / views.length)
    level = np.maximum(np.minimum(white.level, bound), steps**2 / 12 + SILENCE)
    # Far below the floor, a power only says that some tiles are silent.
    tiny = (1e-4 * level).astype(np.float32)
    reference = np.log(level)[:, None]

    bands, band_features = _bands(views, tiny)
    octaves = _octaves(views, tiny, reference)
    features = {
        "band floors": bands - reference,
        **band_features,
        "octave floors and spreads": octaves,
        **_level_over_time(views, tiny),
        **_moves(signals, steps, tiny, reference),
        "least change over any lag": np.log(repeats.min(axis=1) + tiny) - reference[:, 0],
        "change over one sample": np.log(repeats[:, 0] + tiny) - reference[:, 0],
        "length": np.full(len(signals), np.log(min(views.length, 2**15))),
        "white floor": reference,
        "white floor's deviation": np.sqrt(np.minimum(level, 1)),
        "white floor before its bounds": np.log(white.level / level + 1e-2),
        "white floor's error": white.error,
        "white floor's share of tiles": white.share,
    }
    return SpectrumEvidence(
        features=named(features, np.float32),
        white=white._replace(level=level),
        bands=reference + _bounded(bands - reference, octaves[..., 0]),
        ceilings=reference[:, 0] + _ceilings(octaves),
        is_plain=(white.share > PLAIN_SHARE - white.error) & (white.level <= bound) & (steps == 0),
    )


def level_tiles(octaves: list[Floats]) -> Floats:
    """Mean squares of the top octaves over time, shaped (signals, `LEVEL_OCTAVES`, tiles)."""
    chosen = [octaves[min(k, len(octaves) - 1)] for k in range(LEVEL_OCTAVES)]
    tiles = [tile_means(squares, LEVEL_TILE >> k) for k, squares in enumerate(chosen)]
    count = min(each.shape[-1] for each in tiles)
    return np.stack([each[..., :count] for each in tiles], axis=1)


def _summary(tiles: Floats, tiny: Floats) -> Floats:
    """The logarithms of the median, the 15% point and the mean along the last axis."""
    ordered, count = np.sort(tiles), tiles.shape[-1]
    middle = (ordered[..., count // 2] + ordered[..., (count - 1) // 2]) / 2
    figures = np.stack([middle, ordered[..., count * 3 // 20], tiles.sum(axis=-1) / count], axis=-1)
    return np.asarray(np.log(figures + tiny.reshape(-1, *[1] * (tiles.ndim - 1))))


def _bands(views: Views, tiny: Floats) -> tuple[Floats, dict[str, Floats]]:
    """The log level of each band, and how each spectrogram's tiles lie around that."""
    by_shape = {}
    for spectrogram in views.spectrograms:
        if spectrogram.shape not in by_shape:
            across = min(spectrogram.shape[2] // EQUAL_BANDS, 4)
            tiles = band_tiles(spectrogram, bands=EQUAL_BANDS, bins=across, frames=4 // across)
            by_shape[spectrogram.shape] = _summary(tiles, tiny)[:, 1:]
    equal = np.stack([by_shape[each.shape] for each in views.spectrograms], axis=2)
    equal_levels = equal[..., 0].min(axis=2)

    finest = views.spectrograms[-1]
    edges = (BAND_EDGES[: LOW_OCTAVES + 1] * 2 * finest.shape[2]).astype(int).clip(1)
    low = np.stack(
        [
            _summary(finest[:, :, start : max(stop, start + 1)].reshape(len(finest), -1), tiny)
            for start, stop in pairwise(edges)
        ],
        axis=1,
    )
    levels = np.concatenate((low[..., 0], equal_levels), axis=1)

    equal -= equal_levels[..., None, None]
    return levels, {
        "low band spreads": low[..., 1:] - low[..., :1],
        "middle band spreads": equal[:, :6],
        # High bands are alike, and are summed up in threes.
        "high band spreads": equal[:, 6:].reshape(len(equal), 3, 3, -1).mean(axis=2),
    }


def _octaves(views: Views, tiny: Floats, reference: Floats) -> Floats:
    """The level of each wavelet octave between events, and how its tiles lie around that."""
    found = [_summary(tile_means(squares, 4), tiny) for squares in views.octaves]
    figures = np.stack(found + found[-1:] * (OCTAVES - len(found)), axis=1)
    figures[..., 1:] -= figures[..., :1]
    figures[..., 0] -= reference
    return figures


def _ceilings(octaves: Floats) -> Floats:
    """The level between events, in the last octave that has room between them; else the highest.

    In coarser octaves a crowd of narrow peaks merges into something that looks like noise.
    """
    medians, dips = octaves[..., 0], octaves[..., 1]
    is_last = (dips < MIXED_DIP) | (np.diff(medians, append=medians[:, -1:]) > SUDDEN)
    between = medians + np.minimum(dips - GAUSSIAN_DIP, 0)
    levels = between[np.arange(len(between)), is_last.argmax(axis=1)]
    return np.asarray(np.where(is_last.any(axis=1), levels, medians.max(axis=1) + LEAKAGE))


def _bounded(bands: Floats, octaves: Floats) -> Floats:
    """Log band levels over the white floor, limited to what noise could be, given the `octaves`.

    Noise must show between events too, and at the low end it climbs no faster than a random walk.
    """
    octave_of_band = (-np.log2(BAND_EDGES[1:]) - 1).astype(int)
    bands = bands.clip(0, octaves[:, octave_of_band].clip(0) + LEAKAGE)
    for band in reversed(range(LOW_OCTAVES)):
        bands[:, band] = np.minimum(bands[:, band], bands[:, band + 1] + np.log(4))
    return bands


def _level_over_time(views: Views, tiny: Floats) -> dict[str, Floats]:
    """How far and how slowly the top octaves swell, whether together, and with what spectrum."""
    logs = np.log(level_tiles(views.octaves) + tiny[:, None, None])
    logs -= logs.mean(axis=2, keepdims=True)
    features = {}
    for scale in LEVEL_SCALES:
        smoothed = tile_means(logs, scale)
        count = smoothed.shape[2]
        ranks = [count // 10, count // 2, count - 1 - count // 10]
        features[f"level quantiles over {scale} tiles"] = np.sort(smoothed)[..., ranks]
        spreads = np.sqrt((smoothed * smoothed).sum(axis=2) + 0.01 * count)
        together = (smoothed[:, 1:] * smoothed[:, :-1]).sum(axis=2)
        together /= spreads[:, 1:] * spreads[:, :-1]
        features[f"octave correlations over {scale} tiles"] = together
    features["level jitter"] = np.abs(np.diff(logs, append=logs[..., :1])).mean(axis=2)

    # Noise that swells keeps its colour, where an event in the signal has one of its own.
    spectrogram = np.log(views.spectrograms[0] + tiny[:, None, None])
    loudness = tile_means(logs[:, 0] + logs[:, 1], LEVEL_SCALES[0])
    frames = spectrogram.shape[1]
    loudness = loudness[:, np.arange(frames) * loudness.shape[1] // frames]
    loudness -= loudness.mean(axis=1, keepdims=True)
    loudness /= np.abs(loudness).sum(axis=1, keepdims=True) + 0.01 * frames
    features["spectrum of swells"] = tile_means((loudness[:, None] @ spectrogram)[:, 0], 2)
    return features


def _repeat_variances(signals: Floats, profiles: Floats | None) -> Floats:
    """Half the variance of the change over each of `LAGS`: the noise's, if the signal repeats."""
    n = signals.shape[1]
    lags = LAGS[: n // 2]
    earlier = np.arange(n - lags[-1])[:: 1 + n // SEASON_SAMPLES | 1]
    changes = signals[:, earlier + lags[:, None]] - signals[:, None, earlier]
    if profiles is not None:
        changes /= np.sqrt(profiles[:, None, earlier])
    return np.asarray(changes.var(axis=2) / 2)


def _moves(signals: Floats, steps: Floats, tiny: Floats, reference: Floats) -> dict[str, Floats]:
    """How a signal moves from sample to sample, which shows rounding and switching."""
    n = signals.shape[1]
    moves = np.diff(signals)
    sizes = np.sort(np.abs(moves))[:, [n // 10, n // 3, 2 * n // 3, (n - 2) * 19 // 20]]

    moved = np.count_nonzero(moves, axis=1) + 1
    turns = {
        lag: np.count_nonzero(moves[:, lag:] * moves[:, :-lag] < 0, axis=1) for lag in (1, 2, 4)
    }
    # The sign of the latest move, carried through the runs between moves.
    latest = np.maximum.accumulate(np.where(moves != 0, np.arange(n - 1), 0), axis=1)
    heading = np.take_along_axis(moves, latest, axis=1) > 0
    reversals = np.count_nonzero(heading[:, 1:] != heading[:, :-1], axis=1) / moved
    singles = np.count_nonzero((np.abs(moves) < 1.5 * steps[:, None]) & (moves != 0), axis=1)
    levels = np.ptp(signals, axis=1) / np.maximum(steps, 1e-6)
    squares = signals * signals
    return {
        "move quantiles": np.log(sizes * sizes + tiny[:, None]) - reference,
        **{f"turns at lag {lag}": count / moved for lag, count in turns.items()},
        "reversals": reversals,
        "share of samples that move": np.log(moved / n),
        "share of moves by one step": singles / moved,
        "rounding levels": np.log(levels.clip(1, 100)),
        "rounding's share": np.exp(np.log(steps**2 / 12 + SILENCE) - reference[:, 0]) * (steps > 0),
        "kurtosis": np.log((squares * squares).sum(axis=1) / n),
        "mean magnitude": np.log(np.sqrt(squares).sum(axis=1) / n),
    }


# --------------------------------------------------------------------------------------------------
# The level of white noise: that of the quietest part of the spectrum.


WHITE_BANDS = 8
BAND_SAMPLES = 128
"""A band is worth a floor of its own from this many samples on."""
HANN_FREEDOM = 0.9
"""Independent values per cell of a half-overlapped Hann spectrogram, neighbours being alike."""
OUTLYING = 9 / SQUARE_MEDIAN
"""A square this many times the median square lies three standard deviations out."""


def _white_floors(views: Views) -> Floor:
    """Each signal's white noise variance: the pool of the floors of every band of every view."""
    details = views.octaves[0]
    if views.length < BAND_SAMPLES:
        return _trimmed_mean(details)
    bands = min(WHITE_BANDS, 1 << max(views.length // BAND_SAMPLES, 2).bit_length() - 1)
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
