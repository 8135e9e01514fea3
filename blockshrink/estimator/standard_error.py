"""Each denoised sample's standard error, bias included.

The weighted divergence tells how much noise an estimate lets through, cell by cell. What it leaves
out is the signal that was removed, which only shows in sums of many squared residuals (Stein 1981).
The squared error is modelled as a weighted sum of five such terms. The weights are calibrated, so
that 1.96 errors cover about 95% of the samples; `benchmarks/coverage.py` checks that.
"""

import math
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, cell_count, group_sums, moving_mean
from blockshrink.blending.methods import Blended
from blockshrink.estimator.cells import cell_means, per_sample
from blockshrink.estimator.scaling import ScaledWindow

NEAR, WIDE = 3, 257
"""Cells over which the noise let through is averaged: to follow a feature, and to give a level."""
BAND = 8
"""Signal that was just too weak to keep lies below this many times the bandwidth that was kept."""
LEVEL_DOUBT, SHAPED_LEVEL_DOUBT = 0.015, 0.1
"""Relative error of the noise's variance, when it is white and steady, and when it is not."""
PLAIN_EXCESS = 3
"""A cell's residual shows lost signal from this many standard errors above the noise on."""
SHARPEST = 30
"""A squared second difference counts up to this, lest one jump hide all other bends."""
SHARP = 3
"""A bend counts half when its square is this many times the mean."""
FLOOR = 1e-4
"""No estimate is taken to let through less than this share of the noise."""


class Terms(NamedTuple):
    """The parts of the squared error, over the noise's variance. All are per cell, but `bends`.

    Attributes
    ----------
    let_through
        The noise that was let through nearby.
    bends
        The same, gathered on the samples where the estimate bends, as its error is.
    texture
        Detail too faint to keep. It grows with the noise let through, if that is spread evenly: a
        signal that needs coefficients everywhere is rough, and one that needs few places is not.
    lost_overall, lost_here
        Signal that shows in the residual's power, over the window and within the cell.
    """

    let_through: Floats | float
    bends: Floats | float
    texture: Floats | float
    lost_overall: Floats | float
    lost_here: Floats | float


WEIGHTS = Terms(let_through=0.25, bends=4.0, texture=0.65, lost_overall=0.7, lost_here=2.0)


def standard_errors(window: ScaledWindow, blended: Blended) -> Floats:
    """In units of `window.unit`, shape (n,). Samples that carry no noise have no error."""
    terms = error_terms(window, blended)
    per_cell = (
        WEIGHTS.let_through * terms.let_through
        + WEIGHTS.texture * terms.texture
        + WEIGHTS.lost_overall * terms.lost_overall
        + WEIGHTS.lost_here * terms.lost_here
    )
    squared = per_sample(np.asarray(per_cell), len(window.signal))
    squared += WEIGHTS.bends * terms.bends
    if window.variance.profile is not None:
        squared *= window.variance.profile
    if window.noisy is not None:
        squared *= window.noisy
    return np.asarray(np.sqrt(squared, out=squared))


def error_terms(window: ScaledWindow, blended: Blended) -> Terms:
    n, (spectrum, profile) = len(window.signal), window.variance
    residual = blended.estimate.removed
    bend = np.diff(window.signal - residual, 2).astype(np.float32, copy=False)
    counts = np.full(cell_count(n), CELL, np.float32)
    counts[-1] -= -n % CELL
    if window.noisy is not None:
        residual = residual * window.noisy
        counts = group_sums(window.noisy.astype(np.float32))
    divergence = blended.estimate.weighted_divergence.clip(0).astype(np.float32)
    if profile is not None:
        divergence /= cell_means(profile)
        deviation = np.sqrt(profile, dtype=np.float32)
        residual, bend = residual / deviation, bend / deviation[1:-1]
    divergence *= counts > 0

    near, wide = (
        moving_mean(divergence, width) / (moving_mean(counts, width) + FLOOR) + FLOOR
        for width in (NEAR, min(WIDE, len(counts) | 1))
    )
    total = float(counts.sum())
    mean = float(divergence.sum()) / total + FLOOR
    evenness = min(math.exp(np.log(near) @ counts / total) / mean, 1)
    in_band = max(_excess_in_band(residual, total, spectrum, BAND * mean) + 2 * mean, 0)

    squares = group_sums(residual * residual)
    peakedness = 1.0 if spectrum is None else float(np.mean(spectrum**2))
    doubt = LEVEL_DOUBT if spectrum is None and profile is None else SHAPED_LEVEL_DOUBT
    stein = float(squares.sum()) / total + 2 * mean - 1
    overall = max(stein - math.hypot(math.sqrt(2 * peakedness / total), doubt), 0)
    # Colored noise has few independent samples in a cell, and a long tail in their energy.
    by_chance = PLAIN_EXCESS * math.sqrt(2 * peakedness * CELL) + 4 * (peakedness - 1)
    return Terms(
        let_through=near,
        bends=_on_bends(bend, near),
        texture=wide * (evenness * (0.75 * evenness + in_band / mean)),
        lost_overall=wide * (overall / mean),
        lost_here=(squares + divergence - counts - by_chance).clip(0) / CELL,
    )


def _excess_in_band(residual: Floats, count: float, spectrum: Floats | None, share: float) -> float:
    """The residual's power less the noise's, in the lowest band with this `share` of the noise.

    The bands are those of the means of 1, 2, 4 and more samples. `count` samples are not zeros.
    """
    covariance = None if spectrum is None else np.fft.irfft(spectrum)
    sums, size = residual, 1
    shares, excesses = [], []
    while True:
        noise = 1 / size
        if covariance is not None:
            lags = np.arange(1 - size, size)
            noise = max(float(covariance[lags] @ (size - np.abs(lags))) / size**2, FLOOR / size)
        shares.append(-math.log(noise))
        excesses.append(float(sums @ sums) / (size * count) - noise)
        if noise <= share or len(sums) < 8 or size >= 1024:
            return float(np.interp(-math.log(share), shares[-2:], excesses[-2:]))
        sums, size = sums[:-1:2] + sums[1::2], 2 * size


def _on_bends(bend: Floats, let_through: Floats) -> Floats:
    """Gather the noise let through, per cell, on the samples with a large second difference."""
    squares = np.empty(len(bend) + 2, np.float32)
    np.square(bend.clip(-(SHARPEST**0.5), SHARPEST**0.5), out=squares[1:-1])
    squares[0], squares[-1] = squares[1], squares[-2]
    squares /= squares + np.float32(SHARP * squares.mean() + 1e-9)
    # Where all the noise gets through, it is even again.
    squares *= per_sample(let_through * (1 - 0.75 * let_through.clip(0, 1)), len(squares))
    return squares
