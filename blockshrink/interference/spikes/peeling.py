"""Choose the narrow runs that are spikes, taking them out in rounds from the most obvious on."""

import numpy as np

from blockshrink.arrays import Floats, Mask, median, runs
from blockshrink.interference.spikes.bridging import bridged
from blockshrink.interference.spikes.families import FAMILY, isolated, real_peaks, switches_by
from blockshrink.interference.spikes.narrow_runs import (
    FLANK,
    HUGE_HEIGHT,
    OVER_ROUGHNESS,
    PLAIN_HEIGHT,
    SPIKE_HEIGHT,
    NarrowRuns,
    narrow_runs,
)

TAIL_HEIGHT = 2.5
"""Beside a spike, far less evidence is needed."""
ROUNDS = 4
"""Taking a spike out uncovers its tail, and smaller spikes beside it."""


def peel(values: Floats, noise: Floats, *, asked: bool, times: Floats | None) -> Mask | None:
    """Take out the spikes that stand clear, and look again at what is left."""
    is_spiky = _has_plain_spike(values, noise, times)
    found = narrow_runs(values, noise, SPIKE_HEIGHT) if asked or is_spiky else None
    if found is None:
        return None
    peaks = real_peaks(found, times)
    spikes, rest = np.zeros(len(values), bool), values
    for rounds_left in reversed(range(ROUNDS)):
        chosen = found.unresolved()
        if not is_spiky:
            chosen &= found.alone() | (found.heights > HUGE_HEIGHT * found.noise)
        if peaks:
            chosen &= peaks.differ_from(found, asked=asked) & ~isolated(found, times)
        covered = _without_enclosed(found.where(chosen), len(values))
        if not (covered & ~spikes).any() or np.count_nonzero(covered | spikes) > len(values) // 2:
            break
        spikes |= covered
        rest = bridged(values, spikes)
        if not rounds_left or (found := narrow_runs(rest, noise, SPIKE_HEIGHT)) is None:
            break
    return _confirmed(values, rest, spikes, noise, asked=asked) if spikes.any() else None


def _without_enclosed(found: NarrowRuns, length: int) -> Mask:
    """The samples of the runs, but for runs between two others: those may be the good samples."""
    covered = found.mask(length)
    neighbours = covered.take((found.starts - 1, found.starts + found.widths), mode="wrap")
    enclosed = neighbours[0] & neighbours[1]
    return found.where(~enclosed).mask(length) if enclosed.any() else covered


def _has_plain_spike(values: Floats, noise: Floats, times: Floats | None) -> bool:
    """Whether there is a tall, abrupt run with samples close by on both sides."""
    tall = narrow_runs(values, noise, PLAIN_HEIGHT)
    if tall is None:
        return False
    inner = (tall.starts > 0) & (tall.starts + tall.widths < len(values))
    return bool(np.any(tall.abrupt() & inner & ~isolated(tall, times)))


def _confirmed(
    values: Floats, rest: Floats, spikes: Mask, noise: Floats, *, asked: bool
) -> Mask | None:
    """The `spikes` whose surroundings are calm in the repaired `rest`, with their tails.

    What fails is a swing in a burst of ringing. If most do, the others are not trusted either.
    """
    starts, stops = runs(spikes).T
    offsets = values - rest
    heights = np.maximum.reduceat(np.abs(offsets), starts)
    outward = np.arange(FLANK)[:, None]
    flanks = rest.take((starts - 1 - outward, stops + outward), mode="clip")
    unrest = np.maximum(_unrest(flanks) - 2 * noise[starts], 0)
    disturbance = np.maximum(unrest, noise[starts])
    plain, huge = heights > PLAIN_HEIGHT * disturbance, heights > HUGE_HEIGHT * disturbance

    chosen = heights > OVER_ROUGHNESS * unrest
    rings = np.count_nonzero(~chosen) >= max(FAMILY, len(chosen) / 3)
    if not asked and (rings or not plain.any()):
        return None
    if rings:
        chosen = huge.copy()
    # The first samples after a step can look like a run, if noise pulls the next one back.
    from_flanks = np.median(np.abs(values[starts] - flanks[:, 1:]), axis=1).min(axis=0)
    chosen &= from_flanks > TAIL_HEIGHT * noise[starts]
    if switches_by(rest, heights):
        chosen &= heights > 2 * median(heights)
    # Signals often start or stop with a jolt, which is a spike only among others or if it is huge.
    at_an_end = (starts == 0) | (stops == len(values))
    if np.count_nonzero(plain & ~at_an_end) < FAMILY:
        chosen &= ~at_an_end | huge
    if not chosen.any():
        return None

    # A tail is a neighbour that is pulled the spike's way, past the samples beyond on both sides.
    pulled = flanks[:, :2] * np.sign(offsets[starts])
    has_tail = pulled[:, 0] - pulled[:, 1].max(axis=0) > TAIL_HEIGHT * noise[starts] + 2 * unrest
    confirmed = spikes.copy()
    confirmed[spikes] = np.repeat(chosen, stops - starts)
    confirmed[np.array((starts - 1, stops))[has_tail & chosen].clip(0, len(values) - 1)] = True
    return confirmed


def _unrest(flanks: Floats) -> Floats:
    """How much the signal swings beside each spike. `flanks` has shape (2, FLANK, spikes).

    A lone step makes one large difference and two large second differences, a slope only the
    former, and a wave many of both.
    """
    steps, bends = (
        np.sort(np.abs(np.diff(flanks, order, axis=1)).reshape(-1, flanks.shape[2]), axis=0)
        for order in (1, 2)
    )
    return np.asarray(np.minimum(steps[-2], bends[-3]))
