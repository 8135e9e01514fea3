"""How the noise's variance moves from sample to sample: with the signal, or over time."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from blockshrink.arrays import (
    NORMAL_MAD,
    Floats,
    Integers,
    Mask,
    is_whole,
    median,
    moving_mean,
    ranked,
)
from blockshrink.bases.expansion import Variance
from blockshrink.noise.floor import tile_means, wavelet_octaves
from blockshrink.noise.model import LocalNoise, NoisyWindow
from blockshrink.noise.network import Features, named, predict
from blockshrink.noise.spectrum import LEVEL_OCTAVES, LEVEL_TILE, level_tiles
from blockshrink.rules.sliding import pilot

QUIETEST = 1e-5
"""No sample's variance is taken to be less than this share of the mean."""


class Profile(NamedTuple):
    """The parts that shape the variance in any window, and their `mean` over the whole signal."""

    counts: Dependence | None = None
    level: LevelOverTime | None = None
    mean: float = 1.0

    def of(self, values: Floats) -> Floats:
        """Each value's noise variance, relative to the whole signal's."""
        rates = self._rates(values)
        variances = np.ones(len(values)) if rates is None else rates
        if self.level:
            variances = variances * self.level.profile(values, rates)
        return np.asarray(np.maximum(variances, QUIETEST * variances.mean()) / self.mean)

    def with_level(self, level: LevelOverTime, values: Floats) -> Self:
        """This profile and a `level` over time, fitted to the `values` that stand for a signal."""
        return self._replace(level=level.with_ceiling(values, self._rates(values)))

    def with_spectrum(self, spectrum: Floats | None) -> Callable[[NoisyWindow], LocalNoise]:
        return partial(self._in_window, spectrum)

    def _rates(self, values: Floats) -> Floats | None:
        return _count_rates(values, self.counts) if self.counts else None

    def _in_window(self, spectrum: Floats | None, window: NoisyWindow) -> LocalNoise:
        noisy = window.noisy
        profile = self.of(window.values if noisy is None else window.values[noisy])
        if noisy is not None:
            profile = np.interp(np.arange(len(noisy)), np.flatnonzero(noisy), profile)
        return LocalNoise(1.0, Variance(spectrum, profile))


# --------------------------------------------------------------------------------------------------
# A noise level that changes over time, followed in the octaves where the signal is weakest.


FEWEST_TILES = 4
NEIGHBOURS = 7
EVENT = 4.0
"""An edge or a spike in the signal lifts a tile this many deviations above its `NEIGHBOURS`."""
RARE, HEADROOM = 0.08, 3.0
"""In the loudest `RARE` share of a signal, the level rises by at most this factor more."""
LOUD, FEWEST_LOUD = 0.3, 0.4
"""A sample is loud from this share of the mean level on, or if it is in this loudest share."""
LEAST_SCATTER = 0.35
"""The deviation of the logarithm of a tile under steady noise, at the least."""
STEP_THRESHOLD = 9
"""Of the Haar shrinkage that smooths the level, yet keeps its steps sharp."""


class LevelOverTime(NamedTuple):
    """How to read the noise's level off any window of a signal.

    Attributes
    ----------
    octave_weights
        The weight of each top octave's logarithm in the level.
    weight
        From 0 to 1: how far the level is followed, rather than taken as steady.
    scale
        The signal's standard deviation, which keeps squares in range.
    ceiling
        The highest level that is put down to noise.
    """

    octave_weights: Floats
    weight: float
    scale: float
    ceiling: float = math.inf

    def profile(self, values: Floats, known: Floats | None) -> Floats:
        """The noise variance of each sample, over any `known` part of it and up to a factor."""
        signal = (values - values.mean()) / self.scale
        profiles = None if known is None else known[None]
        octaves = wavelet_octaves(signal[None], profiles, LEVEL_OCTAVES)
        tiles = level_tiles(octaves)[0]
        # Rounding can leave a tile without any detail, which has no logarithm.
        logs = self.octave_weights @ np.log(tiles + 1e-6 * median(tiles[0]) + 1e-30)
        logs = _smoothed(logs) if len(logs) >= FEWEST_TILES else np.full(len(logs), logs.mean())
        centres = LEVEL_TILE * np.arange(0.5, len(logs))
        levels = np.minimum(np.exp(self.weight * logs), self.ceiling)
        return np.interp(np.arange(len(values)), centres, levels)

    def with_ceiling(self, values: Floats, known: Floats | None) -> Self:
        """What is far louder than the rest, and rare, is a peak of the signal."""
        loud = ranked(self.profile(values, known), int((1 - RARE) * len(values)))
        return self._replace(ceiling=HEADROOM * loud)


def loud_samples(profile: Floats) -> Integers:
    """The samples that hold most of the noise, given a `profile` that averages 1.

    The spectrum is measured there. In the quiet rest, leaking signal or a steady floor may prevail.
    """
    return np.flatnonzero(
        profile >= min(LOUD, ranked(profile, int((1 - FEWEST_LOUD) * len(profile))))
    )


def _smoothed(logs: Floats) -> Floats:
    scatter = max(median(np.abs(np.diff(logs))) / (NORMAL_MAD * 2**0.5), LEAST_SCATTER)
    scores = (logs - logs.mean()) / scatter
    padded = np.pad(scores, NEIGHBOURS // 2, "reflect")
    around = np.sort(np.lib.stride_tricks.sliding_window_view(padded, NEIGHBOURS))[
        :, NEIGHBOURS // 2
    ]
    scores = np.where(scores > around + EVENT, around, scores)
    return np.asarray(logs.mean() + scatter * pilot(scores, Variance(), "haar", STEP_THRESHOLD))


# --------------------------------------------------------------------------------------------------
# Noise that depends on the signal: that of counts, and noise in proportion to the signal.


Kind = Literal["none", "poisson", "counts", "proportional"]
KINDS: tuple[Kind, ...] = ("none", "poisson", "counts", "proportional")
"""Poisson's counts are whole numbers with a known variance; other counts have been scaled."""
TILE = 16
MOST_TILES = 1024
LEAP = 10
"""A leap is this many times the upper quartile of the moves from sample to sample."""
KNEES = np.array([1e-18, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3])
"""Levels, over the highest, below which a constant noise may take over."""
KNEE_PRICE = 2.0
"""The fall in the tiles' total misfit that a knee must bring, so that chance does not add one."""
WORST_MISFIT = 1.5
"""A tile whose log variance lies further from the law holds an event, and counts as this far."""
GROUPS = (0, 0.25, 0.5, 0.75, 0.94, 1)
"""Tiles are ranked by their mean, and compared in the groups between these quantiles."""
CAUTION = 1.0
"""The logarithm of the odds by which a law must be likelier than none, to be used."""
POISSON_MISFIT = 0.8
"""Poisson's counts have a variance within this distance of their mean, in logarithms."""
POISSON_CHANCE = 9
"""Over the root of their number, it lies no further below."""
COARSE = 0.12
"""With this share of equal neighbours, the rounding itself shapes the noise."""
OF_WHOLE_NUMBERS = (
    "dispersions",
    "distances from Poisson's dispersion",
    "whole numbers",
    "low and middle counts",
)
"""The features that are 0 for any other numbers."""
LEAST_RATE = 0.02
"""Counts per sample assumed where there seem to be none, so that no variance is zero."""
ANSCOMBE = 3 / 8


class Dependence(NamedTuple):
    """The variance at the level m: gain (m + knee) for counts, gain (m^2 + knee^2) in proportion.

    `knee` is in the signal's units. It is 0 for counts that have no other noise.
    """

    kind: Kind
    gain: float
    knee: float

    @property
    def is_count(self) -> bool:
        return self.kind in ("poisson", "counts")

    def may_hold_for(self, values: Floats) -> bool:
        """Whether the values are of a sign, and of a kind, to which the law applies."""
        if self.kind == "poisson":
            return bool(values.min() >= 0) and is_whole(values)
        return self.kind != "counts" or bool(values.mean() > 0)


NO_DEPENDENCE = Dependence("none", gain=0.0, knee=0.0)


class Laws(NamedTuple):
    """The best law of each power, 1 and 2, for several signals; and the evidence for it.

    `gains` and `knees` are shaped (signals, 2), and `features` has a row for each signal.
    `may_be_poisson` marks those rows of whole numbers whose variance is near their mean.
    """

    gains: Floats
    knees: Floats
    features: Features
    is_whole: Mask
    may_be_poisson: Mask


def find_dependence(
    signals: Floats, *, counts: bool = False, contrasts: Floats | None = None
) -> list[Dependence]:
    """How the noise depends on each row of `signals`. With `counts`, they are known to be such.

    The noise is measured in any `contrasts`: the same rows, less some of their signal.
    """
    rows = np.arange(len(signals))[:, None], np.array([_by_level(signal) for signal in signals])
    is_negative = signals.mean(axis=1) < 0
    signals = np.where(is_negative[:, None], -signals, signals)[rows]
    laws = fit_laws(signals, None if contrasts is None else contrasts[rows])
    log_odds = predict("dependence", laws.features)
    # A converter makes whole numbers of counts with any gain, so being whole tells nothing more.
    is_poisson = laws.may_be_poisson & (log_odds.argmax(axis=1) == KINDS.index("poisson"))
    are_fine = np.mean(signals[:, 1:] == signals[:, :-1], axis=1) < COARSE
    if (others := laws.is_whole & are_fine & ~is_poisson).any():
        names, values = laws.features
        as_fractions = values[others] * ~np.isin(names, OF_WHOLE_NUMBERS)
        log_odds[others] = predict("dependence", Features(names, as_fractions))
    log_odds[
        ~(is_poisson | (counts & laws.may_be_poisson)) | is_negative, KINDS.index("poisson")
    ] = -np.inf
    log_odds[is_negative, KINDS.index("counts")] = -np.inf
    log_odds[:, KINDS.index("none")] += CAUTION
    if counts:
        log_odds[:, [KINDS.index("none"), KINDS.index("proportional")]] = -np.inf
    found = []
    for best, gains, knees in zip(log_odds.argmax(axis=1), laws.gains, laws.knees, strict=True):
        kind = KINDS[best]
        power = int(kind == "proportional")
        law = (1.0, 0.0) if kind == "poisson" else (float(gains[power]), float(knees[power]))
        found.append(Dependence(kind, *law))
    return found


def _by_level(values: Floats) -> Integers:
    """The indices of a signal. If it often leaps, its pieces stand in the order of their levels.

    A tile that holds a leap tells nothing of the noise.
    """
    moves = np.abs(np.diff(values))
    starts = np.flatnonzero(
        np.append(True, moves > LEAP * (ranked(moves, 3 * len(moves) // 4) or np.inf))
    )
    lengths = np.diff(starts, append=len(values))
    if 4 * TILE * len(starts) < len(values) or median(lengths) < 3:
        return np.arange(len(values))
    levels = np.add.reduceat(values, starts) / lengths
    return np.argsort(levels.repeat(lengths), kind="stable")


def fit_laws(signals: Floats, contrasts: Floats | None = None) -> Laws:
    """Compare the variance of short tiles with their mean, in float64 rows of equal length."""
    count, n = signals.shape
    highest = np.abs(signals).max(axis=1, keepdims=True)
    scaled, size = signals / highest, TILE if n >= 8 * TILE else 4
    fine, coarse = wavelet_octaves(scaled if contrasts is None else contrasts / highest, None, 2)
    some = slice(None, None, -(-n // size // MOST_TILES) or 1)
    means, variances = tile_means(scaled, size)[:, some], tile_means(fine, size)[:, some]
    tiles = means.shape[1]
    colours = tile_means(coarse, size // 2)[:, some][:, :tiles]
    # Rounding can leave a tile without any detail.
    least = np.where(variances > 0, variances, np.inf).min(axis=1, keepdims=True).clip(1e-60, 1)
    logs = np.log(variances + least / 2)

    knees = KNEES[:, None]
    laws = np.stack((means.clip(0)[:, None] + knees, means[:, None] ** 2 + knees**2), axis=1)
    offsets, misfits = _misfit(logs[:, None, None] - np.log(laws))
    best = (misfits + KNEE_PRICE / tiles * (KNEES[0] < KNEES)).argmin(axis=2, keepdims=True)
    offset, misfit = (np.take_along_axis(each, best, 2)[..., 0] for each in (offsets, misfits))
    knee = KNEES[best[..., 0]]

    constant = _misfit(logs)[1][:, None]
    chance = np.minimum(np.abs(np.diff(logs)), WORST_MISFIT).mean(axis=1, keepdims=True)
    whole = (signals == np.rint(signals)).all(axis=1, keepdims=True)
    order = np.argsort(np.abs(means), axis=1)
    figures = np.array([np.abs(means), variances, logs, np.log(colours + least / 2) - logs])
    in_order = np.take_along_axis(figures, order[None], axis=2)
    starts = (np.array(GROUPS[:-1]) * tiles).astype(int)
    level, variance, log_variance, colour = np.add.reduceat(in_order, starts, axis=2) / np.maximum(
        np.diff(starts, append=tiles), 1
    )
    level = np.log(level + 1e-18)
    # For whole numbers, the variance over the mean is 1 if they are Poisson's counts.
    dispersion = (np.log((variance + least / 2) * highest) - level).clip(-4, 4) * whole
    features = {
        "misfit of a constant": constant,
        "misfit by chance": chance,
        "gain in fit by each law": constant - misfit,
        "gain in fit without a knee": constant - misfits[..., 0],
        "knees": np.log(knee.clip(1e-4)),
        "proportional factor": (offset[:, 1:] / 4).clip(-6),
        "level steps between groups": np.arcsinh(level[:, 1:] - level[:, :-1]),
        "variance steps between groups": np.arcsinh(log_variance[:, 1:] - log_variance[:, :-1]),
        "colours": colour.clip(-3, 6),
        "dispersions": dispersion,
        "distances from Poisson's dispersion": np.abs(dispersion).clip(0, 1),
        "whole numbers": whole,
        "low and middle counts": (level[:, [0, 2]] + np.log(highest)).clip(-5, 12) * whole,
        "negative share": np.sqrt((signals < 0).mean(axis=1)),
        "length": np.full(count, np.log(tiles * size)),
    }
    gains = np.exp(offset) * np.column_stack((highest, np.ones(count)))
    knee[knee[:, 0] == KNEES[0], 0] = 0
    typical = np.sort(dispersion)[:, dispersion.shape[1] // 2]
    # Signal only adds to the variance, so just chance can take that of Poisson's counts lower.
    least = -min(POISSON_MISFIT, POISSON_CHANCE / math.sqrt(tiles * size))
    return Laws(
        gains=gains,
        knees=knee * highest,
        features=named(features, np.float32),
        is_whole=whole[:, 0],
        may_be_poisson=whole[:, 0] & (least < typical) & (typical < POISSON_MISFIT),
    )


def _count_rates(values: Floats, dependence: Dependence) -> Floats:
    """Each sample's expected count, which is also its variance in counts.

    It is estimated where the root of Anscombe (1948) has made the variance constant.
    """
    counts = np.maximum((values + dependence.knee) / dependence.gain, 0)
    roots = 2 * np.sqrt(counts + ANSCOMBE)
    rate = pilot((roots - roots.mean()).astype(np.float32), Variance()) + roots.mean()
    rate = (rate / 2) ** 2 - 1 / 8
    # The root is biased below a few counts, where a plain average does better.
    rate = np.where(rate > 2, rate, np.minimum(moving_mean(counts, 65), rate))
    return np.asarray(np.maximum(rate, max(LEAST_RATE, dependence.knee / dependence.gain)))


def _misfit(residuals: Floats) -> tuple[Floats, Floats]:
    """Along the last axis: the median, and the mean of the bounded distances from it."""
    half = residuals.shape[-1] // 2
    middle = np.partition(residuals, half)[..., half]
    return middle, np.minimum(np.abs(residuals - middle[..., None]), WORST_MISFIT).mean(axis=-1)
