"""The derivative of a denoised window along its axis, and its standard errors.

A derivative magnifies the fast ripples that denoising lets through, so it wants a smoother estimate
than the signal does. It is taken from an adaptive Whittaker smoother. Differences of the denoised
signal take over only where that fits the data clearly better: at steps, in fast oscillations and
in repeats. They also serve where there is no noise, and for the hum and spikes that are kept.
"""

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, median
from blockshrink.bases.clock import first_of_each
from blockshrink.bases.differences import Differences, finite_differences
from blockshrink.bases.variance import Variance
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.irregular.points import clock_of, per_sample
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.noise.model import Stabiliser
from blockshrink.rules.spline_ladder import NOISE_PRICE, totals_nearby
from blockshrink.rules.whittaker import Fit, logistic, sample_variances, smooth_adaptively

NEIGHBOURHOODS = ((9, 20.0), (129, 30.0))
"""(reach in samples, margin): differences take over if they save this much risk within either."""
LONELY = 300
"""Even at an end, a variance is seldom this many times the median. Beyond, the slope is unknown."""


def differentiate(
    chunk: Chunk,
    window: Window,
    scaled: ScaledWindow | None,
    blended: Blended | None,
    *,
    order: int,
    rate: float | None,
    stabiliser: Stabiliser | None = None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.restored`, and its standard errors; both of shape (n,).

    They are per unit of the window's times, or else per second if there is a `rate`, or else per
    sample. They are NaN where a sample is missing, or has too few neighbours in its segment.
    `stabiliser` is the one that made `scaled`, if the noise is in proportion to the signal.
    """
    derivative, errors = np.full((2, len(window.values)), np.nan)
    present = np.flatnonzero(np.isfinite(chunk.restored))
    if len(present) <= order:
        return derivative, errors
    positions = clock_of(window.times, window.values, present).positions
    # The work is done in mean steps, which keeps every power of a step in range.
    step = positions[-1] / (len(present) - 1)
    if not step:
        return derivative, errors
    positions = positions / step

    starts = first_of_each(np.diff(positions))
    if scaled and blended and len(starts) > order:
        derivative[present], errors[present] = _of_estimate(
            chunk, scaled, blended, present, positions, order=order, stabiliser=stabiliser
        )
    else:
        assert chunk.errors is not None
        derivative[present], truncation, gain = _differences(
            positions, chunk.denoised[present], order
        )
        errors[present] = np.hypot(truncation, gain * chunk.errors[present])
    if chunk.restored is not chunk.denoised:
        kept = chunk.restored[present] - chunk.denoised[present]
        of_kept, truncation, _ = _differences(positions, kept, order)
        derivative[present] += of_kept
        errors[present] = np.hypot(errors[present], truncation)

    if window.times is None:
        step /= rate or 1
    elif window.times[-1] < window.times[0]:
        step = -step
    return derivative / step**order, errors / abs(step) ** order


def _differences(positions: Floats, values: Floats, order: int) -> Differences:
    """Finite differences in which the samples at one position count as their mean."""
    starts = first_of_each(np.diff(positions))
    if len(starts) == len(values):
        return finite_differences(positions, values, order)
    counts = np.diff(starts, append=len(values))
    means = np.add.reduceat(values, starts) / counts
    found = finite_differences(positions[starts], means, order)
    return Differences(*(each.repeat(counts) for each in found))


def _of_estimate(
    chunk: Chunk,
    scaled: ScaledWindow,
    blended: Blended,
    present: Integers,
    positions: Floats,
    *,
    order: int,
    stabiliser: Stabiliser | None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.denoised` at the samples that are `present`, and its errors."""
    assert chunk.errors is not None
    variances = sample_variances(scaled.variance, len(scaled.signal))
    divergences = per_sample(blended.estimate.weighted_divergence.clip(0), variances)
    values, denoised = scaled.signal[present].astype(float), chunk.denoised[present]
    variance = Variance(scaled.variance.spectrum, variances[present])
    sharp = Fit(values - blended.estimate.removed[present], divergences[present])
    smooth, slope = smooth_adaptively(positions, values, variance, derivative=order)

    unit: Floats | float = scaled.unit
    if stabiliser:  # the chain rule leads back from the stabilised values
        stabilised = stabiliser.forward(denoised, stabiliser.knee)
        stabilised += scaled.unit * (smooth.values - sharp.values)
        unit = scaled.unit * stabiliser.slope(stabilised)
        if order == 2:
            first = _differences(positions, smooth.values, 1).derivative
            slope.values[:] += scaled.unit * np.tanh(stabilised) * first**2

    differences, truncation, gain = _differences(positions, denoised, order)
    differences /= unit
    # The noise that gets through is about as rough as what the smoother misses.
    missed = totals_nearby((differences - slope.values) ** 2, CELL + 1)
    if_white = totals_nearby(((sharp.values - smooth.values) * gain) ** 2, CELL + 1)
    roughness = missed / np.maximum(np.maximum(missed, if_white), np.finfo(float).tiny)
    noise = roughness * (chunk.errors[present] / unit * gain) ** 2

    # Where there is no noise, there is nothing for the smoother to gain.
    share = _share_of_sharp(values, variance, smooth=smooth, sharp=sharp)
    if scaled.noisy is not None:
        share[~scaled.noisy[present]] = 1
    mix = slope.mixed_with(Fit(differences, noise + (truncation / unit) ** 2), share)
    # A sample far from all others has an unknown slope, but likely one of the signal's usual size.
    squares = mix.values**2
    unknown = np.maximum(squares, max(squares.mean(), LONELY * median(mix.variances)))
    return unit * mix.values, unit * np.sqrt(mix.variances.clip(0, unknown))


def _share_of_sharp(values: Floats, variance: Variance, *, smooth: Fit, sharp: Fit) -> Floats:
    """Near 1 where the `sharp` fit of `values` has clearly the lower risk, and near 0 elsewhere."""
    saved = (values - smooth.values) ** 2 - (values - sharp.values) ** 2
    saved += NOISE_PRICE * (smooth.variances - sharp.variances)
    saved /= variance.profile
    if variance.spectrum is not None:  # colored noise has fewer independent samples
        saved /= np.mean(variance.spectrum**2)
    gains = [totals_nearby(saved, reach) - margin for reach, margin in NEIGHBOURHOODS]
    return logistic(np.max(gains, axis=0))
