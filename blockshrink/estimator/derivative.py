"""The derivative of a denoised window along its axis, and its standard errors.

A derivative magnifies the fast ripples that denoising lets through, so it wants a smoother estimate
than the signal does. It is taken from an adaptive Whittaker smoother. Differences of the denoised
signal take over only where that fits the data clearly better: at steps, in fast oscillations and
in repeats. They also serve where there is no noise, and for the hum and spikes that are kept.
"""

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers
from blockshrink.bases.clock import first_of_each
from blockshrink.bases.differences import Differences, finite_differences
from blockshrink.bases.variance import Variance
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.points import clock_of, per_sample
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.rules.spline_ladder import NOISE_PRICE, totals_nearby
from blockshrink.rules.whittaker import Fit, logistic, sample_variances, smooth_adaptively

NEIGHBOURHOODS = ((9, 20.0), (129, 30.0))
"""(reach in samples, margin): differences take over if they save this much risk within either."""


def differentiate(
    chunk: Chunk,
    window: Window,
    scaled: ScaledWindow | None,
    blended: Blended | None,
    *,
    order: int,
    rate: float | None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.restored`, and its standard errors; both of shape (n,).

    They are per unit of the window's times, or else per second if there is a `rate`, or else per
    sample. They are NaN where a sample is missing, or has too few neighbours in its segment.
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
            chunk, scaled, blended, present, positions, order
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
    order: int,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.denoised` at the samples that are `present`, and its errors."""
    assert chunk.errors is not None
    spectrum = scaled.variance.spectrum
    variances = sample_variances(scaled.variance, len(scaled.signal))
    divergences = per_sample(blended.estimate.weighted_divergence.clip(0), variances)[present]
    values, variances = scaled.signal[present].astype(float), variances[present]
    variance = Variance(spectrum, variances)
    smooth, slope = smooth_adaptively(positions, values, variance, derivative=order)

    sharp = values - blended.estimate.removed[present]
    denoised = chunk.denoised[present]
    differences = _differences(positions, (denoised - denoised[0]) / scaled.unit, order)
    # The noise that gets through is about as rough as what the smoother misses.
    missed = totals_nearby((differences.derivative - slope.values) ** 2, CELL + 1)
    if_white = totals_nearby(((sharp - smooth.values) * differences.noise_gain) ** 2, CELL + 1)
    roughness = missed / np.maximum(np.maximum(missed, if_white), np.finfo(float).tiny)
    noise = (chunk.errors[present] / scaled.unit * differences.noise_gain) ** 2 * roughness
    sharp_slope = Fit(differences.derivative, noise + differences.truncation**2)

    saved = (values - smooth.values) ** 2 - (values - sharp) ** 2
    saved += NOISE_PRICE * (smooth.variances - divergences)
    # Colored noise has fewer independent samples, so chance counts for more.
    saved /= variances if spectrum is None else variances * np.mean(spectrum**2)
    gains = [totals_nearby(saved, reach) - margin for reach, margin in NEIGHBOURHOODS]
    share = logistic(np.max(gains, axis=0))
    if scaled.noisy is not None:
        share[~scaled.noisy[present]] = 1
    mix = slope.mixed_with(sharp_slope, share)
    return scaled.unit * mix.values, scaled.unit * np.sqrt(mix.variances.clip(0))
