"""Each denoised sample's standard error, bias included.

The weighted divergence tells how much noise an estimate lets through, cell by cell. It leaves out
the signal that was removed, which only shows in sums of many squared residuals (Stein 1981). So the
squared error is modelled as a weighted sum of terms. The weights are calibrated so that 1.96
errors cover about 95% of the samples, which `benchmarks/coverage.py` checks.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Mask, cell_count, group_sums, moving_mean
from blockshrink.blending.methods import Blended
from blockshrink.estimator.joint import joint_share
from blockshrink.estimator.windows import TALLEST, ScaledWindow, cell_means, per_sample
from blockshrink.noise.model import NoiseModel

NEAR, AROUND, WIDE = 3, 15, 257
"""Cells over which the noise let through is averaged: for a feature, its surroundings, a level."""
BAND = 8
"""Signal that was just too weak to keep lies below this many times the bandwidth that was kept."""
STEEP = 100
"""A slope counts half when its square is this many times the window's geometric mean."""
UNEVEN = 0.1
"""From this share of odd steps on, samples count as wholly uneven."""
PLAIN_EXCESS = 3
"""A residual's power shows lost signal from this many standard errors above the noise's on."""
LEVEL_DOUBT, SHAPED_LEVEL_DOUBT = 0.03, 0.15
"""Relative error of the noise's variance, when it is white and steady, and when it is not."""
FLOOR = 1e-4
"""No estimate is taken to let through less than this share of the noise."""


class ErrorWeights(NamedTuple):
    """What each term counts for.

    Attributes
    ----------
    dense
        The square of the noise let through nearby. Where much is kept, more signal is lost too.
    hidden
        The same over the window, times the probability that colored noise has passed for signal.
    bends
        The noise let through nearby, gathered on the samples where the estimate bends.
    choice
        The geometric mean of that noise and of how far the candidates disagree.
    flanks
        Fine structure on slopes that are steep for this signal, such as those of spectral bands.
    texture
        Detail too faint to keep. It grows with the noise let through, if that is spread evenly: a
        signal that needs coefficients everywhere is rough, and one that needs few places is not.
    lost
        Signal that plainly shows in the residual's power within a cell.
    indirect
        The noise let through over the window, if the estimate goes by way of filled holes, a grid
        or other channels. Those steps add errors that its divergence does not show.
    """

    dense: float
    hidden: float
    bends: float
    choice: float
    flanks: float
    texture: float
    lost: float
    indirect: float


BLEND = ErrorWeights(
    dense=2, hidden=8, bends=0.3, choice=0.5, flanks=0.3, texture=0.6, lost=1.2, indirect=0.5
)
ONE_RULE = ErrorWeights(
    dense=1.6, hidden=3, bends=0.7, choice=0, flanks=0.8, texture=0.38, lost=1.3, indirect=0.5
)


class Levelled(NamedTuple):
    """An estimate, scaled so that the noise has a variance of 1 at every sample.

    Attributes
    ----------
    residual
        What was removed, shape (n,); 0 where there is no noise.
    slopes
        The estimate's differences, shape (n - 1,).
    divergence, counts
        The noise let through in each cell, and the number of its noisy samples.
    """

    residual: Floats
    slopes: Floats
    divergence: Floats
    counts: Floats

    def let_through(self, cells: int) -> Floats:
        """The noise let through per sample, over so many cells around each."""
        width = min(cells, len(self.counts) | 1)
        divergence, counts = moving_mean(np.array((self.divergence, self.counts)), width, axis=1)
        return np.asarray(divergence / (counts + FLOOR) + FLOOR)


def standard_errors(
    window: ScaledWindow, blended: Blended, noise: NoiseModel, *, is_blend: bool
) -> Floats:
    """In units of `window.unit`, shape (n,). A constant run has the error of one reading."""
    n, (spectrum, profile) = len(window.signal), window.variance
    weights = BLEND if is_blend else ONE_RULE
    levelled = _levelled(window, blended)
    count = float(levelled.counts.sum())
    mean = float(levelled.divergence.sum()) / count + FLOOR
    near = levelled.let_through(NEAR)
    evenness = min(math.exp(np.log(near) @ levelled.counts / count) / mean, 1)

    # Stein's estimate of the risk, in the band where nearly all of it lies.
    in_band = _excess_in_band(levelled.residual, count, spectrum, share=BAND * mean) + 2 * mean
    wide = levelled.let_through(WIDE)
    texture = evenness**2 * max(in_band, 0) / mean * wide

    # Each cell's residual energy, less what is expected if only noise was removed.
    excess = group_sums(levelled.residual**2) + levelled.divergence - levelled.counts
    peakedness = 1.0 if spectrum is None else float(np.mean(spectrum**2))
    by_chance = PLAIN_EXCESS * math.sqrt(2 * peakedness)
    # Colored noise has few independent samples in a cell, and a long tail in their energy.
    lost = (excess - by_chance * math.sqrt(CELL) - 4 * (peakedness - 1)).clip(0) / CELL

    by_cell = weights.dense * near**2 + weights.hidden * noise.hidden * wide**2
    by_cell += weights.texture * texture + weights.lost * lost
    by_cell += weights.indirect * min(window.odd_steps() / UNEVEN + joint_share(blended), 1) * wide
    if weights.choice:
        disagreement = _disagreement(blended, window.noisy) / (
            1 if profile is None else cell_means(profile)
        )
        by_cell += weights.choice * np.sqrt(near * disagreement)
    squared = per_sample(by_cell, n)
    squared += _bending(levelled.slopes) * per_sample(weights.bends * near, n)
    around = weights.flanks * np.sqrt(levelled.let_through(AROUND))
    squared += _steepness(levelled.slopes) * per_sample(around, n)
    # The errors never claim less than Stein's estimate for the whole window plainly shows.
    doubt = LEVEL_DOUBT if spectrum is None and profile is None else SHAPED_LEVEL_DOUBT
    least = float(excess.sum()) / count + mean - math.hypot(by_chance / math.sqrt(count), doubt)
    if least > 0:
        squared += max(least - float(squared.mean()), 0)

    if window.noisy is not None:
        squared[~window.noisy] = 1
    squared += np.float32(noise.missed)
    if profile is not None:
        squared *= profile
    return np.asarray(np.sqrt(squared, out=squared))


def _levelled(window: ScaledWindow, blended: Blended) -> Levelled:
    n, residual = len(window.signal), blended.estimate.removed
    slopes: Floats = np.diff(window.signal - residual).astype(np.float32, copy=False)
    divergence = blended.estimate.weighted_divergence.clip(0).astype(np.float32)
    if window.noisy is None:
        counts = np.full(cell_count(n), CELL, np.float32)
        counts[-1] -= -n % CELL
    else:
        counts = group_sums(window.noisy.astype(np.float32))
        residual, divergence = residual * window.noisy, divergence * (counts > 0)
    if (profile := window.variance.profile) is not None:
        deviation = np.sqrt(profile, dtype=np.float32)
        residual, slopes = residual / deviation, (slopes / deviation[1:]).clip(-TALLEST, TALLEST)
        divergence /= cell_means(profile)
    return Levelled(residual, slopes, divergence, counts)


def _excess_in_band(
    residual: Floats, count: float, spectrum: Floats | None, *, share: float
) -> float:
    """The residual's power less the noise's, in the lowest band with this `share` of the noise.

    The bands are those of the means of 1, 2, 4 and more samples. `count` samples are not zeros.
    """
    covariance = None if spectrum is None else np.fft.irfft(spectrum)
    sums, size = residual, 1
    narrowness, excesses = [], []
    while True:
        noise = 1 / size
        if covariance is not None:
            lags = np.arange(1 - size, size)
            noise = max(float(covariance[lags] @ (size - np.abs(lags))) / size**2, FLOOR / size)
        narrowness.append(-math.log(noise))
        excesses.append(float(sums @ sums) / (size * count) - noise)
        if noise <= share or len(sums) < 8 or size >= 1024:
            return float(np.interp(-math.log(share), narrowness[-2:], excesses[-2:]))
        sums, size = sums[:-1:2] + sums[1::2], 2 * size


def _bending(slopes: Floats) -> Floats:
    """How sharply an estimate bends at each sample, over how it does nearby; shape (n,)."""
    squares = np.empty(len(slopes) + 3, np.float32)
    np.square(slopes[1:] - slopes[:-1], out=squares[2:-2])
    squares[:2], squares[-2:] = squares[2], squares[-3]
    here = squares[:-2] + squares[1:-1] + squares[2:]
    usual = per_sample(moving_mean(cell_means(here), NEAR), len(here))
    return np.asarray(np.sqrt(here / (usual + 1e-12)))


def _steepness(slopes: Floats) -> Floats:
    """From 0 to 1, how steep an estimate is at each sample, for this signal; shape (n,)."""
    squares = np.square(np.append(slopes, slopes[-1]))
    typical = math.exp(np.log(cell_means(squares) + 1e-6).mean())
    return np.asarray(squares / (squares + np.float32(STEEP * typical)))


def _disagreement(blended: Blended, noisy: Mask | None) -> Floats:
    """In each cell, the weighted mean square distance of the candidates from their blend."""
    used = np.flatnonzero(blended.weights.max(axis=1) > FLOOR)
    distances = np.array([blended.candidates[number].removed for number in used])
    distances -= blended.estimate.removed
    distances *= distances if noisy is None else distances * noisy
    return np.asarray(np.einsum("kc,kc->c", blended.weights[used], cell_means(distances)))
