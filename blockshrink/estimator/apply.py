"""The one denoising path: from windows and their channels' models to chunks.

Files, arrays and live input all come through `apply`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, Mask
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.events import restore_common_losses, restore_stretches
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import estimate_windows
from blockshrink.estimator.joint import estimate_jointly
from blockshrink.estimator.onsets import without_precursors
from blockshrink.estimator.promises import (
    UNFOUND,
    Verdict,
    judge,
    with_its_direction,
    within_bounds,
)
from blockshrink.estimator.record import Window
from blockshrink.estimator.resolution import with_wide_features
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.standard_error import standard_errors
from blockshrink.estimator.windows import ScaledWindow, Span, scale
from blockshrink.noise.angles import Unwrapped
from blockshrink.noise.discrete import noisy_samples, reading_starts, without_stairs
from blockshrink.noise.model import NoiseModel

SOUNDS_FLOOR = 0.15
"""Sound keeps an even floor of noise, this far below the deviation of what gets through anyway.

It masks those remnants and the holes in a voice, and adds at most about 2% to the squared error.
"""


def apply(
    work: Sequence[tuple[FittedChannel, Span]],
    method: Method,
    settings: Settings,
    *,
    threads: int | None = 1,
    may_retry: bool = True,
) -> list[Chunk]:
    """Denoise one window of each channel in `work`, and return a chunk of all that it reads.

    The windows are independent of each other, unless `settings.joint` is set. Then they must
    cover the same indices of different channels. A window that proves to hold far less noise than
    was claimed is denoised again at that level, if it `may_retry`, and is otherwise kept whole.
    """
    prepared = [_prepare(fitted, span, settings) for fitted, span in work]
    scaled = [each.scaled for each in prepared if each.scaled]
    inner = all(span.is_inner for _, span in work)
    estimates = estimate_windows(scaled, method, inner=inner, threads=threads)
    if settings.joint and len(scaled) > 1:
        estimates = estimate_jointly(scaled, estimates, method, inner=inner, threads=threads)
    if method.blended:  # a named rule stays the paper's
        estimates = restore_stretches(scaled, estimates)
        is_sound = all(fitted.is_audible for fitted, _ in work)
        estimates = without_precursors(scaled, estimates, method, is_sound=is_sound)
    if method.blended and not settings.joint:
        estimates = _as_repeats([each for each in prepared if each.scaled], estimates)

    chunks, remaining = [], iter(estimates)
    for each, (fitted, span) in zip(prepared, work, strict=True):
        blended, verdict = next(remaining) if each.scaled else None, Verdict()
        chunk = finish(each, blended, settings)
        if method.blended and each.scaled and blended:
            verdict = judge(fitted, each.scaled, blended, chunk, settings)
        if verdict.level < 1 and may_retry:
            quieter = replace(fitted, noise=fitted.noise.lowered(verdict.level))
            (again,) = apply([(quieter, span)], method, settings, may_retry=False)
            if again.treated:
                spared = 1 - verdict.level if verdict.doubt == UNFOUND else 0.0
                chunks.append(replace(again.in_units(verdict.level), spared=spared))
                continue
        if verdict.doubt:
            chunk = _kept_whole(chunk, fitted, settings, doubt=verdict.doubt)
        if chunk.treated and (floor := _floor(chunk, fitted, settings)):
            chunk = _with_floor(chunk, floor, fitted.noise)
        if method.blended:
            chunk = within_bounds(chunk, fitted.noise, settings)
        if settings.derivative:
            chunk = _with_derivative(chunk, each, None if verdict.doubt else blended, settings)
        if settings.derivative == 1 and method.blended and len(chunk.original):
            chunk = with_its_direction(chunk, each.window.times)
        chunks.append(chunk)
    return chunks


def _as_repeats(prepared: list[Prepared], estimates: list[Blended]) -> list[Blended]:
    """The estimates, once those of like signals of one length have been compared."""
    alike: dict[object, dict[int, ScaledWindow]] = defaultdict(dict)
    for number, (fitted, _, _, _, scaled) in enumerate(prepared):
        if scaled and fitted.noise.is_shared:
            alike[fitted.original.family, len(scaled.signal)][number] = scaled
    results = dict(enumerate(estimates))
    for windows in alike.values():
        restored = restore_common_losses([*windows.values()], [results[n] for n in windows])
        results.update(zip(windows, restored, strict=True))
    return [*results.values()]


# --------------------------------------------------------------------------------------------------
# Before the estimate: read a window, and bring it into the form in which its noise is simplest.


class Prepared(NamedTuple):
    """A window of a channel at each step of its way to the estimator.

    Attributes
    ----------
    window
        The channel's samples without hum and spikes.
    readings, starts
        The same with one sample for each held reading, and the index in `window` at which each
        starts; None if readings are not held. They lie evenly over the window's times, or over its
        indices. The stairs of a rounded slope are made ramps.
    scaled
        The readings, stabilised if the noise needs that, in units of the noise. None if there are
        too few of them, or if they have no noise.
    """

    fitted: FittedChannel
    window: Window
    readings: Window
    starts: Integers | None
    scaled: ScaledWindow | None

    @property
    def rate(self) -> float:
        """Steps of the readings' positions in one unit of a derivative's or a width's."""
        return (self.fitted.original.rate or 1) if self.window.times is None else 1

    def width(self, settings: Settings) -> float | None:
        """The resolution, along the readings' positions."""
        return settings.resolution and settings.resolution * self.rate


def _prepare(fitted: FittedChannel, span: Span, settings: Settings) -> Prepared:
    window = fitted.without_interference.window(span.reads.start, span.reads.stop)
    readings, starts = window, None
    if fitted.noise.hold > 1 and len(window.values):
        starts = reading_starts(window.values, fitted.noise.hold)
        uncertainties = None if window.uncertainties is None else window.uncertainties[starts]
        first, last = (0, len(window.values) - 1) if window.times is None else window.times[[0, -1]]
        times = np.linspace(first, last, len(starts) + 1)[:-1]
        readings = Window(window.start, window.values[starts], times, uncertainties)
    if fitted.noise.step and settings.strength:
        readings = readings._replace(values=without_stairs(readings.values, fitted.noise.step))
    scaled = stabilise_and_scale(readings, fitted.noise, settings.strength)
    return Prepared(fitted, window, readings, starts, scaled)


def stabilise_and_scale(window: Window, noise: NoiseModel, strength: float) -> ScaledWindow | None:
    if stabiliser := noise.stabiliser:
        window = window._replace(values=stabiliser.forward(window.values, stabiliser.knee))
        noise = stabiliser.noise
    return scale(window, noise, strength)


# --------------------------------------------------------------------------------------------------
# After the estimate: back to the channel's own units and samples, with what was asked for.


def finish(prepared: Prepared, blended: Blended | None, settings: Settings) -> Chunk:
    """The chunk for a whole window. `blended` is its estimate; None if it was not scaled."""
    fitted, window, readings, starts, scaled = prepared
    values, noise = readings.values, fitted.noise
    chunk = Chunk(
        start=window.start,
        original=values,
        without_interference=values,
        denoised=values,
        restored=values,
    )
    if scaled and blended:
        chunk = _with_estimate(chunk, noise, scaled, blended, settings)
        if width := prepared.width(settings):
            chunk = with_wide_features(chunk, scaled, noise, width)
    else:
        chunk = replace(chunk, noisy=noisy_samples(values), treated=False)

    n, original = len(window.values), window.values
    if fitted.original.values is not fitted.without_interference.values:
        original = np.asarray(fitted.original.values[window.start : window.start + n], float)
    whole = chunk if starts is None else chunk.repeated(np.diff(starts, append=n))
    whole = replace(whole, original=original, without_interference=window.values)
    if isinstance(angles := fitted.original.values, Unwrapped):
        whole = replace(whole, angles=angles, wrapped=angles.given[window.start : window.start + n])
    if not whole.treated:
        return _kept_whole(whole, fitted, settings, doubt="")
    return replace(
        whole, restored=fitted.interference.put_back(window.start, original, whole.denoised)
    )


def _kept_whole(chunk: Chunk, fitted: FittedChannel, settings: Settings, *, doubt: str) -> Chunk:
    """The chunk with no noise removed. Its error is then its noise, if that is known."""
    values, noise = chunk.without_interference, fitted.noise
    errors = None
    if settings.needs_errors:
        variance = chunk.variance * (1 / noise.margin + noise.missed)
        size: Floats | float = noise.sigma * np.sqrt(variance)
        if chunk.errors is not None:  # those of the estimate allow for noise that a signal hides
            size = np.maximum(size, chunk.errors)
        elif noise.doubtful and not noise.sigma:
            size = noise.doubtful.sigma
        errors = np.where(np.isfinite(values) & (size > 0), size, np.nan)
    return replace(
        chunk,
        denoised=values,
        restored=fitted.interference.put_back(chunk.start, chunk.original, values),
        errors=errors,
        treated=False,
        doubt=doubt,
        doubted=np.isfinite(values) if doubt else None,
        weighted_divergence=chunk.variance,
        shares={},
    )


def _floor(chunk: Chunk, fitted: FittedChannel, settings: Settings) -> float:
    """The share of what was removed that is given back."""
    if settings.reduce is not None:
        return float(10 ** (-settings.reduce / 20))
    if not fitted.is_audible or settings.rule != "auto" or settings.derivative:
        return 0.0
    let_through = np.mean(chunk.weighted_divergence) / np.mean(chunk.variance)
    return SOUNDS_FLOOR * math.sqrt(np.clip(let_through, 0, 1))


def _with_floor(chunk: Chunk, floor: float, noise: NoiseModel) -> Chunk:
    with np.errstate(invalid="ignore"):  # infinities are missing, and stay
        removed = chunk.without_interference - chunk.denoised
    removed[~np.isfinite(removed)] = 0
    divergence = (1 - floor) * chunk.weighted_divergence + floor * chunk.variance
    errors = chunk.errors
    if errors is not None:
        added = floor * (divergence + (1 - floor) * chunk.weighted_divergence) / noise.margin
        squares = np.square(errors * ((1 - floor) / noise.sigma)) + np.clip(added, 0, np.inf)
        errors = noise.sigma * np.sqrt(squares)
    floored = chunk.with_denoised(chunk.denoised + floor * removed)
    return replace(floored, weighted_divergence=divergence, errors=errors)


def _with_estimate(
    chunk: Chunk, noise: NoiseModel, scaled: ScaledWindow, blended: Blended, settings: Settings
) -> Chunk:
    values, estimate = chunk.without_interference, blended.estimate
    noisy = np.isfinite(values) if scaled.noisy is None and noise.count else scaled.noisy
    in_noise_units = estimate.removed if scaled.noisy is None else estimate.removed * scaled.noisy
    removed = np.multiply(in_noise_units, scaled.unit, dtype=float)
    unit: Floats | float = scaled.unit
    if stabiliser := noise.stabiliser:
        stabilised = stabiliser.forward(values, stabiliser.knee) - removed
        # The mean of a logarithm lies below the logarithm of the mean, by half the variance.
        unbiased = stabiliser.backward(stabilised) * (1 + removed.var() / 2)
        denoised = np.where(removed != 0, unbiased, values)
        unit = unit * np.nan_to_num(stabiliser.slope(stabilised), posinf=0)
    else:
        denoised = values - removed
    if noise.count and noisy is not None:
        _keep_counts(values, denoised, noisy)

    errors = None
    if settings.needs_errors:
        relative = standard_errors(scaled, blended, noise, is_blend=settings.rule == "auto")
        errors = np.multiply(relative, unit / min(settings.strength, 1), dtype=float)
        if scaled.present is not None:
            errors[~scaled.present] = np.nan
    level, profile = (unit / settings.strength / noise.sigma) ** 2, scaled.variance.profile
    mean_shares = np.mean([*blended.shares.values()], axis=-1)
    return replace(
        chunk,
        denoised=denoised,
        errors=errors,
        noisy=scaled.noisy,
        variance=level if profile is None else level * profile,
        weighted_divergence=level * _per_noisy_sample(estimate.weighted_divergence, scaled),
        shares=dict(zip(blended.shares, mean_shares.tolist(), strict=True)),
        blocks=estimate.blocks,
    )


def _with_derivative(
    chunk: Chunk, prepared: Prepared, blended: Blended | None, settings: Settings
) -> Chunk:
    """Held readings are differentiated as readings, and each result is then held in turn."""
    from blockshrink.estimator.derivative import differentiate

    fitted, window, readings, starts, scaled = prepared
    derivative, errors = differentiate(
        chunk if starts is None else chunk.at(starts),
        readings,
        scaled,
        blended,
        settings=settings,
        rate=prepared.rate,
        width=prepared.width(settings),
        stabiliser=fitted.noise.stabiliser,
    )
    if starts is not None:
        counts = np.diff(starts, append=len(window.values))
        derivative, errors = derivative.repeat(counts), errors.repeat(counts)
    return replace(chunk, derivative=derivative, errors=errors)


def _per_noisy_sample(per_cell: Floats, scaled: ScaledWindow) -> Floats:
    """Share each cell's amount among its noisy samples."""
    n = len(scaled.signal)
    if scaled.noisy is None:
        counts = np.minimum(n - np.arange(0, n, CELL), CELL)
    else:
        counts = np.add.reduceat(scaled.noisy, np.arange(0, n, CELL), dtype=int).clip(1)
    return np.repeat((per_cell / counts).astype(np.float32), CELL)[:n]


def _keep_counts(values: Floats, denoised: Floats, noisy: Mask) -> None:
    """Raise negative estimates of counts to zero, and restore the total that was counted."""
    if (counts := values[noisy]).min() >= 0:
        kept = np.maximum(denoised[noisy], 0)
        denoised[noisy] = kept * (counts.sum() / (kept.sum() or 1))
