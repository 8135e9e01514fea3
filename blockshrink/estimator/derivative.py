"""The derivative of a denoised window along its axis, and its standard errors.

A derivative magnifies the fast ripples that denoising lets through, so it wants a smoother
estimate than the signal does. It is taken from an adaptive Whittaker smoother. Differences of
the denoised signal take over only where that fits the data clearly better: at steps, in fast
oscillations and in repeats. They also serve where there is no noise, and for the hum and spikes
that are kept.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, median, moving_mean
from blockshrink.bases.clock import first_of_each
from blockshrink.bases.expansion import Variance
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.irregular import clock_of, per_sample
from blockshrink.estimator.record import Window
from blockshrink.estimator.resolution import LowPass
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import ScaledWindow
from blockshrink.noise.model import Stabiliser
from blockshrink.rules.uneven import (
    NOISE_PRICE,
    SmoothFit,
    logistic,
    sample_variances,
    smooth_adaptively,
    totals_nearby,
    without_lone,
)

NEIGHBOURHOODS = ((9, 30.0), (129, 30.0))
"""(reach in samples, margin): differences take over if they save this much risk within either."""
LONELY = 300
"""Even at an end, a variance is seldom this many times the median. Beyond, the slope is unknown."""


def differentiate(
    chunk: Chunk,
    window: Window,
    scaled: ScaledWindow | None,
    blended: Blended | None,
    *,
    settings: Settings,
    rate: float,
    width: float | None,
    stabiliser: Stabiliser | None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.restored`, and its standard errors; both of shape (n,).

    They are per `rate` units of the window's times, or else per `rate` samples, and NaN where a
    sample is missing or has too few neighbours in its segment. Whatever is `width` wide is kept.
    `stabiliser` is the one that made `scaled`, if the noise is in proportion to the signal.
    """
    order = settings.derivative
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
            chunk, scaled, blended, present, positions, settings, width, stabiliser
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

    step /= rate
    if window.times is not None and window.times[-1] < window.times[0]:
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
    settings: Settings,
    width: float | None,
    stabiliser: Stabiliser | None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.denoised` at the samples that are `present`, and its errors."""
    assert chunk.errors is not None
    # Noise that a low strength would let pass is magnified beyond all use, so it counts in full.
    order, level = settings.derivative, min(settings.strength, 1) ** -2
    variances = level * sample_variances(scaled.variance, len(scaled.signal))
    divergences = per_sample(level * blended.estimate.weighted_divergence.clip(0), variances)
    values, denoised = scaled.signal[present].astype(float), chunk.denoised[present]
    variance = Variance(scaled.variance.spectrum, variances[present])
    sharp = SmoothFit(values - blended.estimate.removed[present], divergences[present])
    smooth, slope = smooth_adaptively(positions, values, variance, derivative=order)
    share = _share_of_sharp(values, variance, smooth=smooth, sharp=sharp)
    if scaled.noisy is not None:  # where there is no noise, the smoother has nothing to gain
        share[~scaled.noisy[present]] = 1
    least: Floats | float = 0.0
    if width:  # the denoised signal has its wide features already
        slow = LowPass(scaled, width)(values - smooth.values)
        slope.values[:] += _differences(positions, slow.values, order).derivative
        # The noise that passes fills the band up to the cut-off, which its share of all tells.
        least = variances[present] * slow.variances * (np.pi * slow.variances) ** (2 * order)
        least /= 2 * order + 1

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

    mix = slope.mixed_with(SmoothFit(differences, noise + (truncation / unit) ** 2), share)
    # A sample far from all others has an unknown slope, but likely one of the signal's usual size.
    squares = mix.values**2
    unknown = np.maximum(squares, max(squares.mean(), LONELY * median(mix.variances)))
    return unit * mix.values, unit * np.sqrt(np.maximum(mix.variances.clip(0, unknown), least))


def _share_of_sharp(
    values: Floats, variance: Variance, *, smooth: SmoothFit, sharp: SmoothFit
) -> Floats:
    """Near 1 where the `sharp` fit of `values` has clearly the lower risk, and near 0 elsewhere."""
    fall = (values - smooth.values) ** 2 - (values - sharp.values) ** 2
    saved = without_lone(fall / variance.profile)
    saved += NOISE_PRICE * (smooth.variances - sharp.variances) / variance.profile
    if variance.spectrum is not None:  # colored noise has fewer independent samples
        saved /= np.mean(variance.spectrum**2)
    gains = [totals_nearby(saved, reach) - margin for reach, margin in NEIGHBOURHOODS]
    return logistic(np.max(gains, axis=0))


# --------------------------------------------------------------------------------------------------
# Derivatives by finite differences, at any strictly rising positions.


AGREEMENT_SAMPLES = 7
"""Over which the cubic terms from the left and from the right are compared."""


class Differences(NamedTuple):
    """A derivative at each sample, and what its error is made of; all of shape (n,).

    Attributes
    ----------
    truncation
        The likely size of the error that noise-free values would give.
    noise_gain
        The standard deviation that independent noise of unit variance would add.
    """

    derivative: Floats
    truncation: Floats
    noise_gain: Floats


def finite_differences(positions: Floats, values: Floats, order: int) -> Differences:
    """The first or second derivative of the polynomial through each sample and its neighbours.

    That is a parabola, plus a cubic term as far as its estimates from both sides agree, so that a
    step does not ring. With no more samples than `order`, the derivative is NaN.
    """
    n = len(values)
    if n <= order:
        return Differences(*np.full((3, n), np.nan))
    steps = np.diff(positions)
    slopes = np.diff(values) / steps
    if n == 2:
        return Differences(slopes.repeat(2), np.zeros(2), np.sqrt(2) / steps.repeat(2))

    bends = np.diff(slopes) / (steps[1:] + steps[:-1])
    cubic, disagreement = _cubic_terms(np.diff(bends) / (positions[3:] - positions[:-3]))

    # Each sample's distance past the first, the middle and the last of its three points.
    a, b, c = (positions - _with_ends(positions[k : n - 2 + k]) for k in range(3))
    if order == 1:
        derivative = _with_ends(slopes[:-1]) + _with_ends(bends) * (a + b)
        of_cubic, numerators = a * b + b * c + a * c, (b + c, a + c, a + b)
        truncation = np.abs(of_cubic * disagreement) / 4
    else:
        derivative, of_cubic = 2 * _with_ends(bends), 2 * (a + b + c)
        numerators = (np.full(n, 2.0),) * 3
        truncation = np.abs((a - c) * disagreement) / 4
    denominators = (a - b) * (a - c), (a - b) * (b - c), (a - c) * (b - c)
    gains = np.array(numerators) / denominators
    return Differences(derivative + of_cubic * cubic, truncation, np.linalg.norm(gains, axis=0))


def _cubic_terms(third_differences: Floats) -> tuple[Floats, Floats]:
    """For each sample, the cubic coefficient that both sides support, and how far they differ."""
    largest = float(np.abs(third_differences).max(initial=0))
    if len(third_differences) < 2 or not largest:
        zeros = np.zeros(len(third_differences) + 3)
        return zeros, zeros
    left, right = third_differences[:-1] / largest, third_differences[1:] / largest
    # The two sides agree on a smooth signal, and are opposed at a step or in noise.
    products = moving_mean(left * right, AGREEMENT_SAMPLES).clip(0)
    squares = moving_mean(left * left + right * right, AGREEMENT_SAMPLES)
    cubic = (left + right) * products / np.maximum(squares, np.finfo(float).tiny)
    return _with_ends(largest * cubic, 2), _with_ends(largest * (right - left), 2)


def _with_ends(inner: Floats, count: int = 1) -> Floats:
    """The `count` samples at each end share the value of the nearest one that has its own."""
    return np.concatenate((inner[:1].repeat(count), inner, inner[-1:].repeat(count)))
