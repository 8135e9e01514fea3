"""The one denoising path: from windows and their channels' models to chunks.

Files, arrays and live input all come through `apply`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blockshrink.arrays import CELL, Floats, moving_mean
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.derivative import differentiate
from blockshrink.estimator.events import restore_events
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import estimate_irregular, is_irregular
from blockshrink.estimator.joint import estimate_jointly
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import ScaledWindow, scale
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.standard_error import standard_errors
from blockshrink.estimator.windows import Span
from blockshrink.noise.constant_runs import noisy_samples

NEAR_NEGATIVE = 65
"""Within this many samples around a negative value, the signal is not taken to be a count."""


def apply(
    work: Sequence[tuple[FittedChannel, Span]],
    method: Method,
    settings: Settings,
    *,
    threads: int | None = 1,
) -> list[Chunk]:
    """Denoise one window of each channel in `work`, and return a chunk of all that it reads.

    The windows are independent of each other, unless `settings.joint` is set. Then they must
    cover the same indices of different channels.
    """
    windows = [
        fitted.without_interference.window(span.reads.start, span.reads.stop)
        for fitted, span in work
    ]
    scaled = {
        number: found
        for number, (window, (fitted, _)) in enumerate(zip(windows, work, strict=True))
        if (found := scale(window, fitted.noise, settings.strength))
    }
    inner = all(span.is_inner for _, span in work)
    estimates = _estimate(list(scaled.values()), method, settings, inner=inner, threads=threads)
    blended = dict(zip(scaled, estimates, strict=True))
    return [
        _finish(fitted, window, scaled.get(number), blended.get(number), settings)
        for number, (window, (fitted, _)) in enumerate(zip(windows, work, strict=True))
    ]


def _estimate(
    windows: list[ScaledWindow],
    method: Method,
    settings: Settings,
    *,
    inner: bool,
    threads: int | None,
) -> list[Blended]:
    """An estimate for each window. Those that are evenly sampled go through together."""
    irregular = [is_irregular(window) for window in windows]
    even = [(w.signal, w.variance) for w, skip in zip(windows, irregular, strict=True) if not skip]
    even_estimates = iter(method.estimate(even, inner=inner, threads=threads))
    estimates = [
        estimate_irregular(window, method, inner=inner, threads=threads)
        if uneven
        else next(even_estimates)
        for window, uneven in zip(windows, irregular, strict=True)
    ]
    if settings.joint and len(windows) > 1:
        estimates = estimate_jointly(windows, estimates, method, inner=inner, threads=threads)
    if method.blended:
        estimates = restore_events(windows, estimates)
    return estimates


def _finish(
    fitted: FittedChannel,
    window: Window,
    scaled: ScaledWindow | None,
    blended: Blended | None,
    settings: Settings,
) -> Chunk:
    """Go back to the channel's own units, put back what is kept, and add what was asked for."""
    start, stop = window.start, window.start + len(window.values)
    original = window.values
    if fitted.original.values is not fitted.without_interference.values:
        original = np.asarray(fitted.original.values[start:stop], float)
    chunk = Chunk(
        start=start,
        original=original,
        without_interference=window.values,
        denoised=window.values,
        restored=window.values,
    )
    if scaled and blended:
        chunk = _with_estimate(chunk, fitted, scaled, blended, settings)
    else:
        errors = None
        if settings.needs_errors:
            errors = np.where(np.isfinite(original), fitted.noise.sigma, np.nan)
        chunk = replace(chunk, noisy=noisy_samples(window.values), treated=False, errors=errors)
    chunk = replace(chunk, restored=fitted.interference.put_back(start, original, chunk.denoised))
    if settings.derivative:
        derivative, errors = differentiate(
            chunk, window, scaled, blended, order=settings.derivative, rate=fitted.original.rate
        )
        chunk = replace(chunk, derivative=derivative, errors=errors)
    return chunk


def _with_estimate(
    chunk: Chunk, fitted: FittedChannel, scaled: ScaledWindow, blended: Blended, settings: Settings
) -> Chunk:
    values, estimate = chunk.without_interference, blended.estimate
    removed = estimate.removed if scaled.noisy is None else estimate.removed * scaled.noisy
    denoised = values - np.multiply(removed, scaled.unit, dtype=float)
    if fitted.noise.never_negative:
        _keep_counts(
            values, denoised, np.isfinite(values) if scaled.noisy is None else scaled.noisy
        )

    errors = None
    if settings.needs_errors:
        errors = np.multiply(standard_errors(scaled, blended), scaled.unit, dtype=float)
        if scaled.present is not None:
            errors[~scaled.present] = np.nan
    level = (scaled.unit / settings.strength / fitted.noise.sigma) ** 2
    profile = scaled.variance.profile
    return replace(
        chunk,
        denoised=denoised,
        errors=errors,
        noisy=scaled.noisy,
        variance=level if profile is None else level * profile,
        weighted_divergence=_per_noisy_sample(level * estimate.weighted_divergence, scaled),
        shares={label: float(weights.mean()) for label, weights in blended.shares.items()},
        blocks=estimate.blocks,
    )


def _per_noisy_sample(per_cell: Floats, scaled: ScaledWindow) -> Floats:
    """Share each cell's amount among its noisy samples."""
    n = len(scaled.signal)
    counts = np.minimum(n - np.arange(0, n, CELL), CELL)
    if scaled.noisy is not None:
        counts = np.add.reduceat(scaled.noisy, np.arange(0, n, CELL), dtype=int).clip(1)
    return np.repeat((per_cell / counts).astype(np.float32), CELL)[:n]


def _keep_counts(values: Floats, denoised: Floats, noisy: Floats) -> None:
    """Raise negative estimates of counts to zero, and restore the total that was counted."""
    counted = noisy
    if (negative := noisy & (values < 0)).any():
        counted = noisy & (moving_mean(negative.astype(float), NEAR_NEGATIVE) == 0)
    kept = np.maximum(denoised[counted], 0)
    denoised[counted] = kept * (values[counted].sum() / (kept.sum() or 1))
