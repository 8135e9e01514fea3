"""Repair the spikes of a measured signal of any length, a block at a time."""

from collections.abc import Sequence

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, Samples, runs
from blockshrink.interference.patches import Nudges, Repair, joined
from blockshrink.interference.spans import blocks
from blockshrink.interference.spikes.bridging import bridged
from blockshrink.interference.spikes.heavy_tails import huber_nudges
from blockshrink.interference.spikes.narrow_runs import NOISY_BEND, SHORTEST, TILE, WIDEST
from blockshrink.interference.spikes.search import LARGEST, find_spikes

BLOCK = 2**15
"""Samples that are searched at once: few enough to stay in the processor's cache."""


def repair_spikes(
    values: Samples,
    segments: Sequence[range],
    *,
    asked: bool,
    times: Samples | None,
    uncertainties: Samples | None,
) -> Repair | None:
    """The replacements for all spikes; None if there are none.

    If their removal was `asked` for, heavy tails are clipped as well. Otherwise the replacements
    only have to keep the spikes from pulling their neighbours.
    """
    repairs = []
    for block, wider in blocks(segments, size=BLOCK, margin=2 * TILE):
        span = slice(wider.start, wider.stop)
        samples = np.asarray(values[span], float)
        present = np.isfinite(samples)
        known = slice(None) if present.all() else present
        samples = samples[known]
        if len(samples) < SHORTEST or not max(samples.max(), -samples.min()) <= LARGEST:
            continue
        found = find_spikes(
            samples,
            asked=asked,
            times=None if times is None else np.asarray(times[span], float)[known],
            uncertainties=None if uncertainties is None else np.asarray(uncertainties[span])[known],
        )
        if found:
            indices = np.arange(wider.start, wider.stop)[known]
            spikes, noise = _away_from_holes(found[0], indices), found[1]
            repairs.append(
                _repair(samples, spikes, noise, indices=indices, block=block, asked=asked)
            )
    return joined(repairs)


def _away_from_holes(spikes: Mask, indices: Integers) -> Mask:
    """The `spikes`, less those beside a long run of missing samples: they may be a peak's foot."""
    starts, stops = runs(spikes).T
    reach = indices.take(stops, mode="clip") - indices.take(starts - 1, mode="clip")
    kept = spikes.copy()
    kept[spikes] = np.repeat(reach - (stops - starts) <= WIDEST, stops - starts)
    return kept


def _repair(
    values: Floats, spikes: Mask, noise: Floats, *, indices: Integers, block: range, asked: bool
) -> Repair:
    """The repair of those `values` whose `indices` lie in the `block`; the others are margins."""
    own = (indices >= block.start) & (indices < block.stop)
    replaced = spikes & own
    repaired, nudges = bridged(values, spikes), []
    error_norm = _norm(noise[replaced])  # a spike that is kept keeps its noise
    if asked:
        error_norm = _norm(_uncertainty(repaired, replaced, noise))
        if (changes := huber_nudges(values, repaired, spikes, noise)) is not None:
            for_block = np.zeros(len(block))
            for_block[indices[own] - block.start] = changes[own]
            nudges.append(Nudges.of(block.start, for_block))
    return Repair(
        indices=indices[replaced],
        values=_on_grid(repaired[replaced], values[~spikes], noise[replaced]),
        listed=indices[replaced],
        count=int(np.count_nonzero(own[runs(spikes)[:, 0]])),
        error_norm=error_norm,
        nudges=tuple(nudges),
    )


def _on_grid(estimates: Floats, good: Floats, noise: Floats) -> Floats:
    """Move each estimate to the nearest `good` value, if that is within the noise.

    Counts thus stay whole and rounded readings stay on their grid, which the noise models look for.
    """
    levels = np.sort(good)
    above = levels.searchsorted(estimates)
    lower, upper = levels.take((above - 1, above), mode="clip")
    nearest = np.where(estimates - lower < upper - estimates, lower, upper)
    return np.where(np.abs(nearest - estimates) <= noise / 2, nearest, estimates)


def _uncertainty(repaired: Floats, spikes: Mask, noise: Floats) -> Floats:
    """How far off each replacement may be, judging by how sharply the signal bends near it.

    Where it is smooth the bends are those of the noise, and the estimator's own risk covers it.
    """
    at = np.flatnonzero(spikes)
    near = repaired.take(at + np.arange(-2, 3)[:, None], mode="clip")
    bends = np.abs(np.diff(near, 2, axis=0)).max(axis=0)
    return np.asarray(np.maximum(bends - NOISY_BEND * noise[at], 0))


def _norm(values: Floats) -> float:
    return float(np.hypot.reduce(values, initial=0))
