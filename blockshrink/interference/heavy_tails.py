"""Refine the repair of spikes in turns with a denoiser, and tame noise with heavy tails.

Residuals from the denoised signal are clipped, which gives Huber's pseudo-observations. Denoising
those again and again approaches the robust estimate (Oh, Nychka and Lee, 2007).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, Mask, median
from blockshrink.bases.variance import Variance
from blockshrink.rules.pilot import pilot

NORMAL_MEDIAN = 0.6745
"""Half of a standard normal value's magnitudes lie below this."""
TAIL = 3.0
HEAVY_SHARE = 0.012
"""Tails are heavy if this share of the residuals lies beyond `TAIL`: four times the Gaussian's."""
CLIP = 1.5
"""Huber's corner, in standard deviations of the residuals."""
ROUNDS = 3
WIDEST_RANGE = 1e9
"""A signal that spans more noise deviations than this has no noise worth the trouble."""


def refined(values: Floats, filled: Floats, spikes: Mask, noise: Floats) -> Floats:
    """`values` with a denoised estimate at the `spikes`, and with heavy tails clipped.

    `filled` holds a first estimate at the spikes, and `noise` the noise's rough level at each
    sample. All arrays have shape (n,).
    """
    unit, centre = median(noise), median(filled)
    if not max(np.ptp(filled), noise.max()) < WIDEST_RANGE * unit:
        return filled
    level = np.maximum(noise / unit, 0.01)
    observed = (filled - centre) / unit
    if np.abs(observed).max() < 1e4:
        observed = observed.astype(np.float32)
    variance = Variance(profile=level * level)

    estimate = pilot(observed, variance)
    residuals = np.abs(observed - estimate) / level
    spread = median(residuals[~spikes]) / NORMAL_MEDIAN
    limit = _local_spread(residuals, spread)
    expected = HEAVY_SHARE * len(values)
    if np.count_nonzero(residuals > TAIL * limit) < expected + np.sqrt(expected):
        return np.where(spikes, centre + unit * estimate.astype(float), values)

    limit = (CLIP * level * limit).astype(observed.dtype)
    variance = Variance(profile=(spread * level) ** 2)
    for _ in range(ROUNDS - 1):
        tamed = estimate + np.where(spikes, 0, np.clip(observed - estimate, -limit, limit))
        estimate = pilot(tamed, variance)
    tamed = estimate + np.where(spikes, 0, np.clip(observed - estimate, -limit, limit))
    changed = spikes | (np.abs(observed - estimate) > limit)
    return np.where(changed, centre + unit * tamed.astype(float), values)


def _local_spread(residuals: Floats, spread: float) -> Floats:
    """`spread`, or more where most neighbours are off too: there the estimate is at fault."""
    windows = sliding_window_view(np.pad(residuals, 3, mode="reflect"), 7)
    return np.asarray(np.maximum(np.sort(windows)[:, 3], spread))
