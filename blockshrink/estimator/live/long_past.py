"""Let the end of a live window draw on the samples before the window.

A window is short, and its transforms must guess how the signal goes on. That costs a slow signal
most: it may have kept the same few frequencies for thousands of samples. So the window's estimate
is blended with that of `rules.stationary` from a longer past, by their risks like any candidates.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, bridged, group_sums
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.variance import Variance
from blockshrink.blending.aggregation import blend
from blockshrink.blending.methods import Blended
from blockshrink.estimator.cells import cell_means
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.promises import restore_stretches
from blockshrink.estimator.record import Channel
from blockshrink.estimator.scaling import SINGLE_PRECISION, ScaledWindow
from blockshrink.noise.model import NoiseModel
from blockshrink.rules.james_stein import TINY, Estimate
from blockshrink.rules.stationary import Smoother, fit_smoother, shrink_stationary

PAST, SHORTEST_PAST = 4096, 256
"""The most samples that are drawn on, and the fewest that show a spectrum."""
LABEL = "long past"
"""The name under which its weight is reported."""


class LongPast(NamedTuple):
    """The `smoother` for a signal divided by `unit`, in which its noise has this `variance`."""

    smoother: Smoother
    unit: float
    variance: Variance

    @property
    def samples(self) -> int:
        return CELL * len(self.smoother.precision)


def is_steady(noise: NoiseModel) -> bool:
    """Whether the noise is the same at every sample, as the smoother needs it to be."""
    return bool(noise.sigma and not (noise.local or noise.stabiliser or noise.hold > 1))


def fit_past(channel: Channel, latest: FittedChannel, strength: float) -> LongPast | None:
    """The past of a channel's last segment, whose `latest` samples have steady noise.

    None if the segment is too short, or its noise too faint.
    """
    noise, unit = latest.noise, latest.noise.sigma * strength
    count = min(len(channel.segments()[-1]), PAST) // CELL * CELL
    if count < SHORTEST_PAST or not unit:
        return None
    values = channel.window(len(channel) - count, len(channel)).values
    scaled = _scaled(values, latest.without_interference.values[:], unit)
    variance = Variance(noise.spectrum)
    smoother = None if scaled is None else fit_smoother(cell_means(scaled), variance)
    return LongPast(smoother, unit, variance) if smoother else None


def blend_with_past(work: list[tuple[Chunk, LongPast, Floats]]) -> list[Chunk]:
    """Improve each chunk, given its signal's past and that many samples up to the chunk's end."""
    chunks = [chunk for chunk, _, _ in work]
    found = {number: both for number, each in enumerate(work) if (both := _blended(*each))}
    windows, estimates = [pair[0] for pair in found.values()], [pair[1] for pair in found.values()]
    # The smoother knows nothing of one-off events, and may have outvoted one.
    for number, blended in zip(found, restore_stretches(windows, estimates), strict=True):
        chunks[number] = _with_end(chunks[number], blended, work[number][1].unit)
    return chunks


@np.errstate(over="ignore", invalid="ignore")
def _scaled(values: Floats, cleaner_end: Floats, unit: float) -> Floats | None:
    """The values in units of the noise, centred and without gaps. None if some are too far out.

    The last ones give way to `cleaner_end`, which has lost its hum and spikes.
    """
    cleaner_end = cleaner_end[-len(values) :]
    scaled = bridged(np.concatenate((values[: len(values) - len(cleaner_end)], cleaner_end))) / unit
    return scaled if np.abs(scaled).max() < SINGLE_PRECISION else None


def _blended(chunk: Chunk, past: LongPast, values: Floats) -> tuple[ScaledWindow, Blended] | None:
    """The chunk's last whole cells as a window, and the blend of both estimates of that."""
    n = min(len(chunk.denoised) // CELL * CELL, past.samples)
    scaled = _scaled(values, chunk.without_interference, past.unit)
    if scaled is None or not chunk.treated:
        return None
    end = chunk.at(slice(-n, None))
    noisy = np.ones(n, bool) if end.noisy is None else end.noisy
    own = np.zeros(n, np.float32)
    own[noisy] = (end.without_interference[noisy] - end.denoised[noisy]) / past.unit
    slow = shrink_stationary(cell_means(scaled), scaled[-n:], past.smoother)
    estimates = [
        Estimate(own, group_sums(np.where(noisy, end.weighted_divergence, 0))),
        slow._replace(removed=(slow.removed * noisy).astype(np.float32)),
    ]
    signal = scaled[-n:].astype(np.float32)
    mixed, weights = blend(estimates, PaddedSignal(signal, n, past.variance))
    window = ScaledWindow(signal, past.variance, past.unit, None, end.noisy, None)
    return window, Blended(mixed, {LABEL: weights[1]}, estimates, weights)


def _with_end(chunk: Chunk, blended: Blended, unit: float) -> Chunk:
    """The chunk with a new estimate of its last samples."""
    estimate, own = blended.estimate, blended.candidates[0]
    end = slice(len(chunk.denoised) - len(own.removed), None)
    change = np.zeros(len(chunk.denoised))
    change[end] = unit * (own.removed - estimate.removed).astype(float)
    if chunk.noisy is not None:
        change *= chunk.noisy
    divergence = chunk.weighted_divergence * np.ones(len(change))
    divergence[end] = np.repeat(estimate.weighted_divergence / CELL, CELL)
    errors = chunk.errors
    if errors is not None:  # which shrink with the noise that is let through
        before = np.sum(chunk.weighted_divergence * np.ones(len(change)))
        errors = errors * math.sqrt(min(divergence.sum() / (before + TINY), 1))
    share = float(blended.shares[LABEL].mean())
    return replace(
        chunk.with_denoised(chunk.denoised + change),
        weighted_divergence=divergence,
        errors=errors,
        shares={label: (1 - share) * old for label, old in chunk.shares.items()} | {LABEL: share},
    )
