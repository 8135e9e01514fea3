"""What a few seconds of sound show of their background: two readings, and clues to judge them by.

The *pauses* are the mean spectrum of the quietest frames. That is the background, narrow lines
and all, if the foreground really stops now and then, as speech does. The *floor* is the level of
each band between the partials and the notes, a low quantile as in Stahl, Fischer and Bippus
(2000). It is coarser, but can also be seen under music that never stops.

Every clue is a logarithm of a ratio or a correlation, so none depends on the recording's volume.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, median, moving_mean
from blockshrink.noise.background.spectrogram import HIGHEST_BIN, Bands
from blockshrink.noise.network import Features, named

PAUSE_SHARE = 0.2
"""The quietest fifth of the frames count as pauses, with any that are nearly as quiet."""
NEARLY, SOFTNESS = 0.15, 0.1
"""A frame this much more active, in natural logarithms, counts half; and how gradually it fades."""
FAINT = 1e-3
"""A band with this share of the strongest band's power has little say in what is a pause."""
TILE_FRAMES = 4
"""The floor is read from tiles of this many frames and two bins, which fit between partials."""
FLOOR_QUANTILE = 0.15
"""Of a band's tiles. For Gaussian noise it lies at about half the mean."""
PITCH_BINS = 256
"""Up to 4 kHz, where voices and instruments have their clear partials."""
LARGEST_LOG = 7
"""Ratios beyond 30 dB all say the same."""


class PassageEvidence(NamedTuple):
    """Powers are in the spectrogram's unit.

    Attributes
    ----------
    pauses
        The mean power in the pauses, shape (bins,).
    floor, overall
        The power between partials and notes, and the mean over all frames; shape (bands,).
    band_clues, passage_clues
        A row for each band, and a single row.
    """

    pauses: Floats
    floor: Floats
    overall: Floats
    band_clues: Features
    passage_clues: Features


def gather_evidence(power: Floats, bands: Bands) -> PassageEvidence:
    """Read a spectrogram `power` of shape (frames, bins)."""
    energy = bands.means(power).astype(float)
    overall = energy.mean(axis=0)
    faint = FAINT * (overall * bands.widths).max() / bands.widths
    lowest, low, typical = _quantiles(moving_mean(energy, 3), 0.03, PAUSE_SHARE, 0.5)

    # Each frame's activity: how far its bands rise above their own low level.
    activity = np.log(moving_mean(energy, 3) @ (1 / (low + faint)))
    calm, busy = _quantiles(activity, PAUSE_SHARE, 0.9)
    resting = 1 - np.tanh((activity - calm - NEARLY) / (2 * SOFTNESS))
    in_pause = _weights(resting)
    in_foreground = _weights(np.maximum(activity - median(activity), 0))
    pauses = (in_pause.astype(power.dtype) @ power).astype(float)
    level = bands.means(pauses)

    floor, middle_tile, lasting = _between_partials(power, bands)
    logs = np.log(energy)
    changes = np.abs(logs[2:] - logs[:-2])  # between frames that do not overlap
    band_clues = named(
        {
            # Where the band lies, and how much it matters.
            "frequency": np.log(np.minimum(bands.centres + 0.5, HIGHEST_BIN)),
            "share of pauses": _log_ratio(level * bands.widths, level @ bands.widths),
            "share of power": _log_ratio(overall * bands.widths, overall @ bands.widths),
            # A background is a plateau: the band often rests on it, and never falls far below.
            "lowest over pauses": _log_ratio(lowest, level),
            "median over pauses": _log_ratio(typical, level),
            "mean over pauses": _log_ratio(overall, level),
            "foreground over pauses": _log_ratio(np.exp(in_foreground @ logs), level),
            # Its lines last, while the notes in a lull of the music are gone at other times.
            "lasting over pauses": _log_ratio(lasting, level),
            "floor over pauses": _log_ratio(floor, level),
            "middle tile over floor": _log_ratio(middle_tile, floor),
            # Noise flickers from frame to frame by a known amount, and tones by less.
            "flicker in pauses": np.log(_pair_weights(in_pause, lag=2) @ changes + 0.1),
            "flicker": np.log(changes.mean(axis=0) + 0.1),
            **_floors_nearby(floor, bands),
        }
    )

    partials = _partials(power, bands.curve(level + faint))
    clues = {
        "frames": np.log(len(power)),
        "range of activity": np.log(busy - calm + 0.03),
        "pauses over mean": _log_ratio(level @ bands.widths, overall @ bands.widths),
        # Pitches in the pauses betray music. So do pitches held for longer than a syllable.
        "pitch held in pauses": _pitch_persistence(partials, in_pause, lag=2),
        "pitch held in foreground": _pitch_persistence(partials, in_foreground, lag=5),
        "share of pauses in time": np.log(resting.mean()),
        **_speech_clues(energy / (level + faint), partials, in_foreground, bands),
    }
    for weight, spectrum in (("pauses", level), ("power", overall)):
        means = _weights(np.sqrt(spectrum * bands.widths)) @ band_clues.values
        for name, mean in zip(band_clues.names, means, strict=True):
            clues[f"{name}, weighted by {weight}"] = mean
    passage_clues = Features([*clues], np.array([[*clues.values()]]))
    return PassageEvidence(pauses, floor, overall, band_clues, passage_clues)


def _speech_clues(
    rises: Floats, partials: Floats, in_foreground: Floats, bands: Bands
) -> dict[str, float]:
    """Whatever lies in the pauses of a voice is background, be it a crowd or a tone.

    `rises` is each band's power over that of the pauses, shaped (frames, bands).
    """
    heights = np.log1p(rises[:, bands.centres < HIGHEST_BIN] / 2)
    loudness, places = heights.mean(axis=1), np.log1p(bands.centres[: heights.shape[1]])
    shapes, spectrum = heights - loudness[:, None], in_foreground @ heights
    size, moves = loudness.std() + 0.01, loudness[2:] - loudness[:-2]
    clues = {
        # Syllables come and go several times a second, and end as quickly as they begin.
        "depth of syllables": np.log(size),
        "skewness of changes": np.tanh(np.mean((moves / (moves.std() + 0.01)) ** 3)),
        "height of foreground": _weights(spectrum) @ places,
        "strength of partials": np.log(in_foreground @ partials.std(axis=1) + 0.01),
    }
    for lag in (2, 4, 8):
        # A voice's formants and pitch keep moving.
        weights, change = _pair_weights(in_foreground, lag=lag), shapes[lag:] - shapes[:-lag]
        clues[f"loudness changed in {lag} frames"] = (
            np.abs(loudness[lag:] - loudness[:-lag]).mean() / size
        )
        clues[f"timbre changed in {lag} frames"] = np.log(
            weights @ np.abs(change).mean(axis=1) / size + 0.01
        )
        clues[f"pitch held for {lag} frames"] = _pitch_persistence(partials, in_foreground, lag=lag)
    return clues


def _between_partials(power: Floats, bands: Bands) -> tuple[Floats, Floats, Floats]:
    """Each band's floor, its middling tile, and the mean of what its bins seldom fall below."""
    count = len(power) // TILE_FRAMES
    tiles = power[: count * TILE_FRAMES, :-1].reshape(count, TILE_FRAMES, -1).sum(axis=1)
    tiles = (tiles[:, ::2] + tiles[:, 1::2]) / (2 * TILE_FRAMES)
    columns = [slice(*ends) for ends in pairwise(bands.edges // 2)]
    low, middle = np.array(
        [_quantiles(tiles[:, band].ravel(), FLOOR_QUANTILE, 0.4) for band in columns], float
    ).T
    (lasting,) = _quantiles(tiles, FLOOR_QUANTILE)
    return 2 * low, middle, np.array([lasting[band].mean() for band in columns], float)


def _floors_nearby(floor: Floats, bands: Bands) -> dict[str, Floats]:
    """What the other bands suggest for a floor that the foreground hides, over that floor.

    These are the floors of its two neighbours, the lowest floor below it, and the most white and
    the most pink noise that fit under the floors of the decade above it.
    """
    frequency = bands.centres + 0.5
    ratio = frequency / frequency[:, None]
    decade_above = np.where((ratio >= 1) & (ratio < 10), floor, np.inf)
    padded = np.concatenate((floor[:1], floor, floor[-1:]))
    return {
        "floor below": _log_ratio(padded[:-2], floor),
        "floor above": _log_ratio(padded[2:], floor),
        "lowest floor below": _log_ratio(np.minimum.accumulate(floor), floor),
        "white floor above": _log_ratio(decade_above.min(axis=1), floor),
        "pink floor above": _log_ratio((decade_above * ratio).min(axis=1), floor),
    }


def _partials(power: Floats, level: Floats) -> Floats:
    """How far each bin stands out from the bins around it, shape (frames, PITCH_BINS)."""
    height = np.log1p(np.sqrt(power[:, :PITCH_BINS] / level[:PITCH_BINS].astype(power.dtype)))
    return np.asarray(height - moving_mean(height, 7, axis=1))


def _pitch_persistence(partials: Floats, weights: Floats, *, lag: int) -> float:
    """The mean correlation of frames `lag` apart, leaving out the lines that all of them share."""
    passing = partials - weights.astype(partials.dtype) @ partials
    passing /= np.sqrt(np.einsum("tf,tf->t", passing, passing))[:, None] + 1e-3
    correlations = np.einsum("tf,tf->t", passing[lag:], passing[:-lag])
    return float(_pair_weights(weights, lag=lag) @ correlations)


def _pair_weights(weights: Floats, *, lag: int) -> Floats:
    """Weights for the pairs of frames `lag` apart: high where both frames have a high one."""
    return _weights(np.sqrt(weights[lag:] * weights[:-lag]))


def _weights(amounts: Floats) -> Floats:
    """Shares that sum to 1. They are equal if all amounts are zero."""
    amounts = amounts + 1e-12
    return np.asarray(amounts / amounts.sum())


def _quantiles(values: Floats, *shares: float) -> Floats:
    """Quantiles along the first axis, without interpolation: one row for each share."""
    return np.sort(values, axis=0)[[int(share * len(values)) for share in shares]]


def _log_ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.log(above / below).clip(-LARGEST_LOG, LARGEST_LOG))
