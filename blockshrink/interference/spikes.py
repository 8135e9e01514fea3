"""Repair the spikes of a measured signal of any length, a block at a time."""

from collections.abc import Sequence

import numpy as np

from blockshrink.arrays import Floats, Mask, Samples, runs
from blockshrink.interference.heavy_tails import refined
from blockshrink.interference.narrow_runs import TILE
from blockshrink.interference.patches import Repair, blocks, joined
from blockshrink.interference.spike_search import SHORTEST, bridged, find_spikes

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

    If their removal was `asked` for, the replacements are refined and heavy tails are clipped.
    Otherwise they only have to keep the spikes from pulling their neighbours.
    """
    repairs = []
    for block, wider in blocks(segments, size=BLOCK, margin=2 * TILE):
        span = slice(wider.start, wider.stop)
        samples = np.asarray(values[span], float)
        present = np.isfinite(samples)
        known = slice(None) if present.all() else present
        samples = samples[known]
        if len(samples) < SHORTEST or not max(samples.max(), -samples.min()) < 1e306:
            continue
        found = find_spikes(
            samples,
            asked=asked,
            times=None if times is None else np.asarray(times[span], float)[known],
            uncertainties=None if uncertainties is None else np.asarray(uncertainties[span])[known],
        )
        if found:
            indices = np.arange(wider.start, wider.stop)[known]
            own = (indices >= block.start) & (indices < block.stop)
            repairs.append(_repair(samples, *found, indices=indices, own=own, asked=asked))
    return joined(repairs) if any(each.count for each in repairs) else None


def _repair(
    values: Floats, spikes: Mask, noise: Floats, *, indices: Floats, own: Mask, asked: bool
) -> Repair:
    """The repair of a block's `own` samples. `indices` says where each of `values` belongs."""
    repaired = filled = bridged(values, spikes)
    if asked:
        repaired = refined(values, filled, spikes, noise)
    changed = own & (spikes | (repaired != values))
    return Repair(
        indices=indices[changed],
        values=_on_grid(repaired[changed], values[~spikes], noise[changed]),
        listed=indices[own & spikes],
        count=int(np.count_nonzero(own[runs(spikes)[:, 0]])),
        error_norm=_error_norm(repaired, spikes & own, noise)
        if asked
        else _norm(noise[own & spikes]),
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


def _error_norm(repaired: Floats, spikes: Mask, noise: Floats) -> float:
    """How far off the replacements may be: a third of the signal's move across them.

    That is the spread of a value that may lie anywhere between its neighbours. The share of the
    move that continues the slope on both sides is predictable, and so is the noise's share.
    """
    at = np.flatnonzero(spikes)
    near = repaired.take(at + np.arange(-2, 3)[:, None], mode="clip")
    bends = np.abs(np.diff(near, 2, axis=0)).max(axis=0)
    return _norm(np.maximum(bends - 3 * noise[at], 0))


def _norm(values: Floats) -> float:
    return float(np.hypot.reduce(values, initial=0))
