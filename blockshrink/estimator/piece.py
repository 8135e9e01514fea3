"""Denoise one stretch of a signal that fits in the cache."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Mask, group_sums, median
from blockshrink.bases.variance import Variance
from blockshrink.blending.methods import Method
from blockshrink.estimator import gaps
from blockshrink.estimator.tally import Tally, tally_residual
from blockshrink.noise.constant_runs import constant_runs
from blockshrink.noise.model import Noise

SHORTEST = 16
"""Fewer samples than this say too little about what is signal and what is noise."""
SINGLE_PRECISION = 3e4
"""Up to this many noise deviations, float32 rounds by under a hundredth of the noise."""
TALLEST = 1e9
"""A spike of more noise deviations than this loses the same as one of this height."""
QUIETEST = 1e-4
"""No sample's variance is taken to be less than this share of the mean."""


class Scaled(NamedTuple):
    """Samples in units of `sigma`, with stand-ins for the missing ones.

    `noisy` marks the samples that are neither missing nor still; None stands for all.
    """

    signal: Floats
    variance: Variance
    sigma: float
    noisy: Mask | None


def scale(values: Floats, noise: Noise, strength: float) -> Scaled | None:
    """Make `values` ready for the transforms; None if too few of them are noisy."""
    sigma, (present, noisy) = noise.sigma * strength, usable(values)
    known = values if noisy is None else values[noisy]
    if len(known) < SHORTEST:
        return None
    if not known.max() / 2 - known.min() / 2 < TALLEST * sigma:
        limits = median(known) + TALLEST * sigma * np.array([-1, 1])
        values, known = values.clip(*limits), known.clip(*limits)
    centre = float(known.mean())
    signal = values - centre
    if present is not None:
        signal[~present] = 0
    small = max(signal.max(), -signal.min()) < SINGLE_PRECISION * sigma
    signal = np.multiply(signal, 1 / sigma, np.empty(len(values), "f4" if small else "f8"))

    profile = None
    if noise.local:
        profile = np.maximum(noise.local(known), QUIETEST)
        profile = profile if noisy is None else gaps.bridge(profile, noisy)
    variance = Variance(noise.spectrum, profile)
    if present is not None:
        signal = gaps.fill(signal, present, variance)
    return Scaled(signal, variance, sigma, noisy)


def usable(values: Floats) -> tuple[Mask | None, Mask | None]:
    """Which samples are present, and which of those are not still; None stands for all."""
    present, still = np.isfinite(values), constant_runs(values)
    if present.all():
        return None, None if still is None else ~still
    return present, present if still is None else present & ~still


def denoise_piece(
    values: Floats,
    counted: slice,
    noise: Noise,
    strength: float,
    method: Method,
    threads: int | None,
) -> tuple[Floats, Tally]:
    """The denoised values, and the tally of the `counted` ones, which start at a cell's edge."""
    present = np.isfinite(values)
    count = int(np.count_nonzero(present[counted]))
    if 2 * np.count_nonzero(present) < len(values):  # mostly gaps, as from a slower sensor
        before = int(np.count_nonzero(present[: counted.start]))
        clean, within = values.copy(), slice(before, before + count)
        clean[present], tally = denoise_piece(
            values[present], within, noise, strength, method, threads
        )
        return clean, tally
    scaled = scale(values, noise, strength) if count and noise.sigma * strength else None
    if scaled is None:
        return values, Tally(samples=count)

    inner = counted.start > 0 and counted.stop < len(values)
    padded = method.pad(scaled.signal, scaled.variance, inner=inner)
    estimate, weights = method.combine(method.estimates(padded, threads), padded)
    removed, passed = estimate.removed, estimate.weighted_divergence
    if scaled.noisy is not None:
        removed = removed * scaled.noisy
        passed = passed * (group_sums(scaled.noisy.astype(passed.dtype)) > 0)
    clean = values - np.multiply(removed, scaled.sigma, dtype=float)
    if noise.never_negative:
        _keep_counts(values, clean, present if scaled.noisy is None else scaled.noisy)

    cells = slice(counted.start // CELL, -(-counted.stop // CELL))
    shares = weights[:, cells].mean(axis=1) if method.blended else weights[:, 0]
    names = [candidate.basis for candidate in method.fitting(len(values))]
    profile = scaled.variance.profile
    tally = tally_residual(
        removed[counted] if strength == 1 else removed[counted] * strength,
        None if profile is None else profile[counted],
        None if scaled.noisy is None else scaled.noisy[counted],
        float(passed[cells].sum()),
    )
    return clean, tally.credited(count, zip(names, shares.tolist(), strict=True), estimate.blocks)


def _keep_counts(values: Floats, clean: Floats, noisy: Mask) -> None:
    """Raise negative estimates to zero, and restore the total that was counted."""
    kept = np.maximum(clean[noisy], 0)
    clean[noisy] = kept * (values[noisy].sum() / (kept.sum() or 1))
