"""Signal that is too fast for its uneven samples, and so passes for white noise.

Taken in their order, such samples look independent. But pairs of them that lie the same time apart
are correlated, as pairs of noise are not. This is the slotted autocorrelation of laser Doppler
anemometry, here also taken in short blocks so that a changing frequency shows.
"""

import math

import numpy as np

from blockshrink.arrays import Floats, ranked
from blockshrink.bases.clock import typical_step, unevenness
from blockshrink.bases.variance import Variance
from blockshrink.rules.pilot import pilot
from blockshrink.rules.sinusoids import find_sinusoids

SUSPECT, UNRESOLVED = 0.35, 0.45
"""As the correlated share rises from the first to the second, ever less is removed, down to none.

Removing does harm once half of it is signal, and the correlated share understates that part.
"""
SCATTERED, TOO_FEW = 0.2, 100
"""Samples this uneven and this few have too few pairs to tell a steady reading from a fast one."""
PARTNERS = 10
"""Each sample is paired with this many of those that follow."""
SLOTS = 24
"""The time between a pair is rounded to one of this many lags. Pairs further apart are left out."""
SLOTS_PER_STEP = 4
"""A slot is as wide as the closest tenth of the steps, but a median step has at most this many."""
BLOCKS = (16, 64, math.inf)
"""Samples over which the correlations are taken to be steady. Each length is tried."""
LARGEST = 3.0
"""Residuals are limited to this many noise deviations, so that no edge or spike decides."""
SIGNIFICANT = 5.0
"""Standard errors. The bar is high because many lags and blocks are tried."""


def share_to_keep(positions: Floats, values: Floats, profile: Floats | None) -> float:
    """The share of the supposed noise's variance that may be signal, and should not be removed.

    `values` are in units of that noise, whose relative variance at each of the strictly rising
    `positions` is `profile`; None if it is steady. The result lies between 0 and 1.
    """
    from blockshrink.rules.whittaker import sample_variances, smooth_adaptively

    is_mostly_noise = values.var() < 2
    if is_mostly_noise and len(values) < TOO_FEW and unevenness(positions) > SCATTERED:
        return 1.0
    variance = Variance(None, profile)
    variances = sample_variances(variance, len(values))
    if sinusoids := find_sinusoids(positions, values, 1 / variances):
        values = values - sinusoids.values

    def share_beside(fit: Floats) -> float:
        return correlated_share(positions, (values - fit) / np.sqrt(variances))

    # Wavelets follow steps and peaks, and splines follow slopes. What either follows is resolved.
    if (share := share_beside(pilot(values, variance))) > SUSPECT:
        (smooth,) = smooth_adaptively(positions, values, variance)
        share = min(share, share_beside(smooth.values))
    return float(np.interp(share, (SUSPECT, UNRESOLVED), (0, 1)))


def correlated_share(positions: Floats, residuals: Floats) -> float:
    """The share that a sinusoid would need, to make the `residuals` as correlated as they are.

    They are in units of the supposed noise, at strictly rising `positions`. The share is of their
    variance or the noise's, whichever is larger, and is 0 if chance explains the correlation. For
    any signal but a sinusoid it is too low.
    """
    n, steps = len(residuals), np.diff(positions)
    slot = max(ranked(steps, n // 10), typical_step(steps) / SLOTS_PER_STEP)
    first, apart = np.indices((n, PARTNERS)).reshape(2, -1)
    second = first + apart + 1
    lags = np.rint((positions.take(second, mode="clip") - positions[first]) / slot)
    paired = (second < n) & (lags < SLOTS)
    first, second, lags = first[paired], second[paired], lags[paired].astype(int)
    limited = residuals.clip(-LARGEST, LARGEST)
    products = limited[first] * limited[second]
    powers = (None, products, products**2, (products**2) ** 2)

    share = 0.0
    for block in BLOCKS:
        groups = first // min(block, n) * SLOTS + lags
        size = (groups.max() // SLOTS + 1) * SLOTS
        counts, sums, squares, fourths = (np.bincount(groups, each, size) for each in powers)
        # Two different products of a group multiply to the squared covariance, on average.
        terms = np.array([counts * (counts - 1), sums**2 - squares, 2 * (squares**2 - fourths)])
        pairs, total, variance = terms.reshape(3, -1, SLOTS).sum(axis=1).cumsum(axis=1)
        sure = (pairs > 0) & (total > SIGNIFICANT * np.sqrt(variance.clip(1)))
        share = max(share, math.sqrt(2 * (total[sure] / pairs[sure]).max(initial=0)))
    return share / max(float(np.mean(limited**2)), 1)
