"""Tame noise with heavy tails, whose outliers come in every size down to that of the noise.

Where tails are heavy, each sample becomes Huber's pseudo-observation: the estimate, plus the
clipped residual divided by the share of residuals that escape clipping. These are unbiased, and
their noise has light tails, so denoising them gives a robust estimate with an honest risk.
"""

import math

import numpy as np

from blockshrink.arrays import NORMAL_MAD, Floats, Mask, median, sliding_windows
from blockshrink.bases.variance import Variance
from blockshrink.interference.spikes.narrow_runs import PLAIN_HEIGHT, SPIKE_HEIGHT
from blockshrink.rules.pilot import pilot

SMALL_SPIKES = 0.001
"""Tails are only examined if this share of the samples are spikes that barely stand out."""
TAIL, HEAVY_SHARE = 3.0, 0.012
"""Tails are heavy if this share of residuals is past `TAIL` deviations: four times the normal."""
CLIP = 1.2
"""Huber's corner, in standard deviations of the residuals."""
CAUTION = 1.4
"""The denoiser is told of this much more noise than there is, so that outliers do not pass it."""
MISFIT = 1.5
"""Where most residuals are this many deviations large, it is the estimate that is wrong."""
WIDEST_RANGE = 1e9
"""A signal that spans more noise deviations than this has no noise worth the trouble."""


def huber_nudges(values: Floats, filled: Floats, spikes: Mask, noise: Floats) -> Floats | None:
    """What to add to `filled` to make pseudo-observations; None if the tails are not heavy.

    `filled` is `values` with the `spikes` bridged, and `noise` is the noise's rough level at each
    sample. All arrays have shape (n,).
    """
    heights, levels = np.abs(values[spikes] - filled[spikes]), noise[spikes]
    small = (heights > SPIKE_HEIGHT * levels) & (heights < PLAIN_HEIGHT * levels)
    if np.count_nonzero(small) < SMALL_SPIKES * len(values):
        return None
    unit, centre = median(noise), median(filled)
    span = float(np.ptp(filled))
    if not max(span, noise.max()) / WIDEST_RANGE < unit:
        return None
    precision = np.float32 if span < 1e4 * unit else np.float64
    level: Floats = np.maximum(noise / unit, 0.01).astype(precision)
    observed: Floats = ((filled - centre) / unit).astype(precision)

    estimate = pilot(observed, Variance(profile=(CAUTION * level) ** 2))
    sizes = np.abs(observed - estimate) / level
    spread = median(sizes[~spikes]) / NORMAL_MAD
    if spread < 1e-3:  # nothing was denoised
        return None
    nearby = np.maximum(_running_median(sizes), spread)
    fits = nearby <= MISFIT * spread
    expected = HEAVY_SHARE * len(filled)
    if np.count_nonzero(sizes > TAIL * nearby) < expected + math.sqrt(expected):
        return None

    residuals, limit = observed - estimate, CLIP * level * nearby
    unclipped = max(float(np.mean((np.abs(residuals) < limit) & ~spikes)), 0.5)
    clipped = np.clip(residuals, -limit, limit) / np.where(fits, unclipped, 1)
    # Where the estimate misses the signal, the neighbours are the better guide to a spike.
    is_estimated = fits & (sizes < MISFIT * spread)
    nudges = np.where(spikes, -residuals * is_estimated, clipped - residuals)
    return np.asarray(unit * nudges.astype(float))


def _running_median(values: Floats) -> Floats:
    """Over nine samples, so that up to four outliers among them do not count."""
    return np.asarray(np.sort(sliding_windows(np.pad(values, 4, mode="reflect"), 9))[:, 4])
