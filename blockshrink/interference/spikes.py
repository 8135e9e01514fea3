"""Find and repair the spikes of a measured signal, a block at a time.

Suspects are narrow runs that belong to no family of real peaks, readings at a stray level, and
spikes that interpolation has widened. If the evidence for them holds, their gaps are bridged.
Outliers that are too small to list are tamed as heavy tails.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import (
    NORMAL_MAD,
    Floats,
    Integers,
    Mask,
    Samples,
    is_whole,
    median,
    moving_mean,
    ranked,
    runs,
    sliding_windows,
)
from blockshrink.bases.expansion import Variance
from blockshrink.interference.patches import Nudges, Repair, blocks, joined
from blockshrink.noise.discrete import hold_period, reading_starts
from blockshrink.noise.uneven import usable
from blockshrink.rules.sliding import pilot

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
        found = _find_spikes(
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
        if (changes := _huber_nudges(values, repaired, spikes, noise)) is not None:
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


# --------------------------------------------------------------------------------------------------
# Decide which samples of a block are spikes.


TIES = 0.03
"""Values count as coarsely rounded if this share of them repeat the one before."""
LARGEST = 1e300
"""Values up to this size leave room for their differences and multiples."""
CHANGES_JUDGED = 2048
"""Changes of value from which rounding and holding are judged."""


def _find_spikes(
    values: Floats, *, asked: bool, times: Floats | None, uncertainties: Floats | None
) -> tuple[Mask, Floats] | None:
    """Which of the finite `values` are spikes, and the noise's level at each; None if none is.

    If spikes were not `asked` for, there must be at least one that is beyond doubt.
    """
    quantum = _quantum(values, asked=asked)
    if quantum and (period := _hold(values)) > 1:
        return _among_readings(values, period, asked=asked)
    noise = _local_noise(values, quantum)
    if uncertainties is not None and (stated := usable(uncertainties)) is not None:
        # Stated errors are often too small, but their proportions hold.
        with np.errstate(over="ignore"):
            noise = np.maximum(noise, stated * max(median(noise / stated), 1)).clip(max=LARGEST)

    spikes = _stray_readings(values, quantum)
    rest = values if spikes is None else bridged(values, spikes)
    if spikes is not None:
        noise = np.minimum(noise, _local_noise(rest, quantum))
    if (narrow := _peel(rest, noise, asked=asked, times=times)) is not None:
        spikes = narrow if spikes is None else spikes | narrow
    if (stride := _oversampling(values)) > 1:
        rest = values if spikes is None or spikes.all() else bridged(values, spikes)
        if (wide := _wide_spikes(rest, stride, quantum)) is not None:
            spikes = wide if spikes is None else spikes | wide
    if spikes is None or not _are_credible(values, spikes, noise, asked=asked):
        return None
    return spikes, noise


def _hold(values: Floats) -> float:
    """The samples for which each reading is held, judged from where the signal starts to move."""
    moves = np.flatnonzero(values[1:] != values[:-1])
    probe = values[moves[0] : moves[:CHANGES_JUDGED][-1] + 2]
    return hold_period(probe / np.abs(probe).max())


def _among_readings(values: Floats, period: float, *, asked: bool) -> tuple[Mask, Floats] | None:
    """`_find_spikes` for a sensor that holds each reading for `period` samples."""
    starts = reading_starts(values, period)
    if len(starts) < SHORTEST:
        return None
    readings = values[starts]
    noise = _local_noise(readings, _quantum(readings, asked=asked))
    spikes = _peel(readings, noise, asked=asked, times=None)
    if spikes is None or not _are_credible(readings, spikes, noise, asked=asked):
        return None
    holds = np.diff(starts, append=len(values))
    return spikes.repeat(holds), noise.repeat(holds)


def _quantum(values: Floats, *, asked: bool) -> float:
    """The step of coarsely rounded values, whose flicker is noise however rare it is; else 0."""
    moved = values[1:] != values[:-1]
    if np.count_nonzero(moved) > len(moved) * (1 - TIES):
        return 0.0
    at = np.flatnonzero(moved)[:CHANGES_JUDGED]
    levels = np.unique(values[np.append(at, at[-1:] + 1)])
    if len(levels) > 2:
        return ranked(np.diff(levels), (len(levels) - 1) // 4)
    # With only two levels, the rarer one is flicker or spikes. It is spikes if the user says so,
    # or if the levels are whole numbers too far apart to be neighbouring readings.
    if len(levels) < 2 or asked:
        return 0.0
    gap = float(levels[1] - levels[0])
    return 1.0 if is_whole(levels) and gap > np.abs(levels).max() / 10 else gap


# --------------------------------------------------------------------------------------------------
# Choose the narrow runs that are spikes, taking them out in rounds from the most obvious on.


TAIL_HEIGHT = 2.5
"""Beside a spike, far less evidence is needed."""
ROUNDS = 4
"""Taking a spike out uncovers its tail, and smaller spikes beside it."""


def _peel(values: Floats, noise: Floats, *, asked: bool, times: Floats | None) -> Mask | None:
    """Take out the spikes that stand clear, and look again at what is left."""
    is_spiky = _has_plain_spike(values, noise, times)
    found = _narrow_runs(values, noise, SPIKE_HEIGHT) if asked or is_spiky else None
    if found is None:
        return None
    peaks = _real_peaks(found, times)
    spikes, rest = np.zeros(len(values), bool), values
    for rounds_left in reversed(range(ROUNDS)):
        chosen = found.unresolved()
        if not is_spiky:
            chosen &= found.alone() | (found.heights > HUGE_HEIGHT * found.noise)
        if peaks:
            chosen &= peaks.differ_from(found, asked=asked) & ~_isolated(found, times)
        covered = _without_enclosed(found.where(chosen), len(values))
        if not (covered & ~spikes).any() or np.count_nonzero(covered | spikes) > len(values) // 2:
            break
        spikes |= covered
        rest = bridged(values, spikes)
        if not rounds_left or (found := _narrow_runs(rest, noise, SPIKE_HEIGHT)) is None:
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
    tall = _narrow_runs(values, noise, PLAIN_HEIGHT)
    if tall is None:
        return False
    inner = (tall.starts > 0) & (tall.starts + tall.widths < len(values))
    return bool(np.any(tall.abrupt() & inner & ~_isolated(tall, times)))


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
    distances = np.sort(np.abs(values[starts] - flanks[:, 1:]), axis=1)
    from_flanks = distances[:, FLANK // 2 - 1].min(axis=0)  # medians; `np.median` is slower
    chosen &= from_flanks > TAIL_HEIGHT * noise[starts]
    if _switches_by(rest, heights):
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


# --------------------------------------------------------------------------------------------------
# Find the short runs of samples that leave a signal abruptly and come back to it.
#
# A spike differs from a real peak in that the signal gives no sign of it: the samples on either
# side neither climb towards it nor move much by themselves. Nothing here is squared, so any scale
# of values works.


WIDEST = 6
"""Samples in the longest spike. A longer excursion is a pair of steps."""
FLANK = 6
"""Samples on each side of a run that tell what the signal does there."""
SHORTEST = FLANK + WIDEST + 1
"""Samples in the shortest signal that can be searched."""
TILE = 96
"""Samples that share one estimate of the noise's level."""
BEND_THIRD = 1.055
"""A third of the second differences of unit white noise are smaller than this."""
NOISY_BEND = 4.0
"""Second differences of up to this many noise deviations are put down to the noise."""
SPIKE_HEIGHT = 4.0
"""In units of `_local_noise`, which errs upward, so that Gaussian noise seldom gets there."""
PLAIN_HEIGHT = 7.0
"""Unless the user asks for spikes to be removed, one must be this tall before any is named."""
HUGE_HEIGHT = 15.0
"""Where there is reason for doubt, only spikes this tall are taken."""
END = 7
"""Beyond each end, the signal is taken to stay at the median of this many samples."""
FLATNESS = np.array([0, 0.3, 0.5, 0.7, 0.7, 0.7])
"""For each width, the share of its highest sample that a spike's lowest reaches. Peaks taper."""
OVER_ROUGHNESS = 4.0
"""A spike is this many times taller than the steps on its flanks; a swing of a wave is not."""
STEEPEST_SHOULDER = 0.6
"""Over its width, the largest share of a spike's height that both neighbours may be raised by.

A Gaussian peak passes up to a full width at half maximum of about two samples.
"""
STIR = 0.06
"""A side is disturbed if it strays by this share of the run's height."""


class NarrowRuns(NamedTuple):
    """Runs that stand out from both sides. Arrays have shape (runs,).

    Attributes
    ----------
    starts, widths
        The index of each run's first sample, and its number of samples.
    heights
        How far its lowest sample lies from the middle of its neighbours, upward or downward.
    shoulders
        How far the lower of its two neighbours is raised above the signal beyond them.
    calmer_side, busier_side
        How far the two nearest samples on a side stray, either way, from the signal beyond them.
    noise
        The noise's standard deviation there.
    """

    starts: Integers
    widths: Integers
    heights: Floats
    shoulders: Floats
    calmer_side: Floats
    busier_side: Floats
    noise: Floats

    def where(self, chosen: Mask) -> NarrowRuns:
        return NarrowRuns(*(each[chosen] for each in self))

    def unresolved(self) -> Mask:
        """Which are narrower than any peak that the sampling resolves."""
        allowed = STEEPEST_SHOULDER / self.widths * self.heights
        return np.asarray(self.shoulders < np.maximum(allowed, self.noise))

    def abrupt(self) -> Mask:
        """Which surely have no shoulders, even allowing for the noise."""
        allowed = STEEPEST_SHOULDER / (self.widths + 1) * self.heights
        return np.asarray(self.shoulders + 2 * self.noise < allowed)

    def flanked(self) -> Mask:
        """Which belong to something wider, since the signal stirs on both sides."""
        return np.asarray(self.calmer_side > np.maximum(STIR * self.heights, 2 * self.noise))

    def alone(self) -> Mask:
        """Which leave both sides undisturbed."""
        return np.asarray(self.busier_side < np.maximum(STIR * self.heights, 3 * self.noise))

    def mask(self, length: int) -> Mask:
        """Which of a signal's `length` samples lie in a run."""
        covered = np.zeros(length, bool)
        offsets = np.minimum(np.arange(WIDEST), self.widths[:, None] - 1)
        covered[self.starts[:, None] + offsets] = True
        return covered


def _local_noise(values: Floats, quantum: float = 0.0) -> Floats:
    """The noise's standard deviation at each sample, from the smaller second differences.

    It errs upward, since each tile takes the highest level among itself and its neighbours, and it
    is never below `quantum`.
    """
    bends = np.abs(np.diff(values, 2))
    size = min(TILE, len(bends))
    tiles = np.concatenate((bends[: (len(bends) - 1) // size * size], bends[-size:]))
    tiles = tiles.reshape(-1, size)
    tiles.sort()
    levels = np.maximum(tiles[:, size // 3] / BEND_THIRD, quantum)
    levels = np.concatenate((levels[:1], levels, levels[-1:], levels[-1:], levels[-1:]))
    levels = np.maximum(np.maximum(levels[:-2], levels[2:]), levels[1:-1])
    return np.repeat(levels, size)[: len(values)]


def _narrow_runs(values: Floats, noise: Floats, threshold: float) -> NarrowRuns | None:
    """The runs that stand over `threshold` times the `noise` from their neighbours, if any.

    `values` are finite and number at least `SHORTEST`; `noise` has the same shape.
    """
    margin = FLANK + WIDEST
    head, tail = (np.full(margin, median(end)) for end in (values[:END], values[-END:]))
    padded = np.concatenate((head, values, tail))
    starts, widths = _opposite_edges(padded, threshold * noise, margin)
    if not len(starts):
        return None
    first, last, noise = starts + margin, starts + margin + widths - 1, noise[starts]

    # Turn dips over, and take out the slope that both flanks share.
    sign = np.sign(padded[first] - padded[first - 1])[:, None]
    outward = np.arange(1, FLANK + 1)
    left, right = sign * padded[first[:, None] - outward], sign * padded[last[:, None] + outward]
    offsets = np.minimum(np.arange(WIDEST), widths[:, None] - 1)
    slope = _minmod(left[:, 0] - left[:, 1], right[:, 1] - right[:, 0])
    inside = sign * padded[first[:, None] + offsets] - left[:, :1] - slope[:, None] * (offsets + 1)
    step_across = right[:, 0] - left[:, 0] - slope * (widths + 1)
    lowest, highest = (each - step_across / 2 for each in (inside.min(1), inside.max(1)))

    flank_steps = np.hstack((left[:, :4] - left[:, 1:5], right[:, 1:5] - right[:, :4]))
    flank_steps = np.sort(np.abs(flank_steps))
    at_an_end = (starts == 0) | (starts + widths == len(values))
    stands_out = (
        (lowest - np.abs(step_across) / 2 > (threshold - 1) * noise)
        & (lowest > FLATNESS[widths - 1] * highest)
        # The fourth smallest of eight steps is not disturbed by two other spikes nearby.
        & (lowest > OVER_ROUGHNESS * (flank_steps[:, 3] - noise / 2))
        # The signal comes back to where it was, as it does not after the overshoot of a step.
        & (lowest > np.abs(step_across) * (widths + 1) / 2)
        # At an end there is only one side to judge by, so it must be calm.
        & (~at_an_end | (flank_steps[:, -2] < np.maximum(2.5 * noise, lowest / OVER_ROUGHNESS**2)))
        & (starts + widths <= len(values))
    )
    if not stands_out.any():
        return None
    before, after = _departures(left, right, widths)
    # A run that only looks tall because its neighbours stray the other way is noise.
    sunk = np.minimum(before[:, 0] + after[:, 0], 0) / 2
    stands_out &= lowest + np.maximum(sunk, -2 * noise) > threshold * noise
    # On a broad peak the neighbours are raised too, but they are no longer climbing steeply.
    rise, fall = left[:, 0] - left[:, 1], right[:, 0] - right[:, 1]
    last_step = _minmod(2 * _minmod(rise, fall), (rise + fall) / 2)
    sides = np.abs((before, after)).max(axis=2)
    found = NarrowRuns(
        starts=starts,
        widths=widths,
        heights=lowest,
        shoulders=np.abs(_minmod(_minmod(before[:, 0], after[:, 0]), 1.5 * last_step)),
        calmer_side=sides.min(axis=0),
        busier_side=sides.max(axis=0),
        noise=noise,
    )
    return found.where(stands_out) if stands_out.any() else None


def _opposite_edges(padded: Floats, limit: Floats, margin: int) -> tuple[Integers, Integers]:
    """The start and width of each run between a sudden step and a step back."""
    steps = np.diff(padded)
    starts = np.flatnonzero(np.abs(steps[margin - 1 : -margin]) > limit)
    rises = steps[starts + margin - 1]
    sudden = np.abs(rises - steps[starts + margin - 2]) > np.abs(rises) / 3
    starts, rises = starts[sudden], rises[sudden]
    falls = steps[starts[:, None] + np.arange(margin, margin + WIDEST)] * np.sign(-rises)[:, None]
    which, widths = np.nonzero(falls > np.maximum(limit[starts] / 2, np.abs(rises) / 4)[:, None])
    return starts[which], widths + 1


def _departures(left: Floats, right: Floats, widths: Integers) -> tuple[Floats, Floats]:
    """How far the two nearest samples on each side lie above the line through the flanks' medians.

    `left` and `right` hold the flanks, counted outward, with shape (runs, FLANK). The results
    have shape (runs, 2).
    """
    middle = FLANK // 2
    far_left, far_right = (np.sort(side[:, 1:])[:, middle - 1, None] for side in (left, right))
    climb = (far_right - far_left) / (widths[:, None] + 1 + 2 * middle) * (middle, middle - 1)
    return left[:, :2] - far_left - climb, right[:, :2] - far_right + climb


# --------------------------------------------------------------------------------------------------
# Tell when things that look like spikes are a feature of the signal.
#
# One narrow peak cannot be told from a cosmic ray. But spectral lines, heartbeats and the pulses of
# a switching signal come in families, whose members resemble each other as accidents do not.


FAMILY = 3
"""So many narrow peaks of one kind are a family."""
OVER_FAMILY = 10.0
"""What is over this many times as tall as a family's usual member is not one of it."""
BEATS = 6
"""So many events can show a rhythm, or so many steps a switching signal."""
STEADY_RHYTHM = 0.2
"""Half of a rhythm's intervals are within this share of their median. By chance it is 0.7."""
SHARP_SHARE = 0.75
"""A rhythm is a machine's glitch if this share of its beats are single samples."""


class RealPeaks(NamedTuple):
    """A family of narrow peaks that belong to the signal.

    `tallest` is the greatest height among them. From the height `disguised` up, noise hides their
    shoulders, so that they look just like spikes.
    """

    tallest: float
    disguised: float

    def differ_from(self, found: NarrowRuns, *, asked: bool) -> Mask:
        """Which of the runs are surely not of this family."""
        differ = found.heights > 2 * self.tallest
        if asked:
            differ |= found.alone() & (found.heights < self.disguised)
        return found.abrupt() & differ


def _real_peaks(found: NarrowRuns, times: Floats | None) -> RealPeaks | None:
    """The family that the doubtful runs form, if they are the rule among runs of their height."""
    beats = _heartbeats(found)
    doubtful = found.heights[found.flanked() | beats | _isolated(found, times)]
    if len(doubtful) < FAMILY:
        return None
    typical = median(doubtful)
    peers = np.count_nonzero((found.heights >= typical / 2) & (found.heights <= typical * 2))
    if 2 * len(doubtful) < peers:
        return None
    are_disguised = beats.any() and np.mean(found.alone()[beats]) > 0.5
    return RealPeaks(
        tallest=float(doubtful[doubtful <= OVER_FAMILY * typical].max()),
        disguised=float(found.heights[beats].min()) / 2 if are_disguised else np.inf,
    )


def _heartbeats(found: NarrowRuns) -> Mask:
    """Which are the tall runs, if those keep a rhythm and have some width; otherwise none."""
    tall = found.heights > ranked(found.heights, len(found.heights) * 3 // 4) / 2
    is_sharp = found.alone() & (found.widths == 1)
    if _is_rhythmic(found.starts[tall]) and np.mean(is_sharp[tall]) < SHARP_SHARE:
        return tall
    return np.zeros_like(tall)


def _isolated(found: NarrowRuns, times: Floats | None) -> Mask:
    """Which runs lie so far from a neighbour that the signal could have got there unseen."""
    if times is None:
        return np.zeros(len(found.starts), bool)
    intervals = np.abs(np.diff(times))
    sides = intervals.take((found.starts - 1, found.starts + found.widths - 1), mode="clip")
    # Stamps that are only rounded or jittered differ by less than this.
    short = ranked(intervals, len(intervals) // 4)
    return np.asarray(sides.max(axis=0) > 1.7 * (short or np.inf))


def _is_rhythmic(starts: Integers) -> bool:
    intervals = np.diff(starts)
    intervals = intervals[intervals > WIDEST] if np.any(intervals > 4 * WIDEST) else intervals
    if len(intervals) < BEATS:
        return False
    usual = median(intervals)
    steady = np.count_nonzero(np.abs(intervals - usual) < STEADY_RHYTHM * usual)
    # Among few intervals, half can agree by chance.
    return bool(steady >= max(len(intervals) / 2, min(len(intervals), 2 * BEATS) * 3 / 4))


def _are_alike(heights: Floats) -> bool:
    """Whether there is a family of peaks of nearly one height."""
    alike = np.count_nonzero(heights > ranked(heights, len(heights) * 3 // 4) / 1.5)
    return bool(alike >= max(FAMILY, len(heights) / 2))


def _switches_by(rest: Floats, heights: Floats) -> bool:
    """Whether `rest` often jumps by the usual of these `heights`, which are then brief switches."""
    steps = np.abs(np.diff(rest)) / median(heights)
    is_jump = (np.abs(steps[1:-1] - 1) < 0.2) & (np.maximum(steps[:-2], steps[2:]) < 0.3)
    return bool(np.count_nonzero(is_jump) >= max(BEATS, len(heights) / 2))


# --------------------------------------------------------------------------------------------------
# Bad readings that all land near one wrong level, however thickly they come.
#
# Where a third of the samples are bad, no run has calm surroundings. But the values then fall into
# two groups with a wide empty gap between them.


VALUES_FOR_A_GAP = 512
"""Values among which the gap is sought."""
MOST_STRAYS = 0.4
"""Beyond this share, it is unclear which level is the wrong one."""
GAP_QUANTA = 8
"""Counts and rounded readings have gaps of their own. This one is so many times wider."""


def _stray_readings(values: Floats, quantum: float) -> Mask | None:
    """The samples in short, scattered runs across a gap from the rest; None if there are none."""
    probe = np.sort(values[:: len(values) // VALUES_FOR_A_GAP | 1])
    gaps = np.diff(probe)
    at = int(gaps.argmax())
    are_below = 2 * (at + 1) < len(probe)
    spread = max(_spread(probe[: at + 1]), _spread(probe[at + 1 :]))
    fewer = min(at + 1, len(gaps) - at)
    if fewer < BEATS or gaps[at] <= max(2 * spread, GAP_QUANTA * quantum):
        return None

    middle = probe[at] + gaps[at] / 2
    strays: Mask = values < middle if are_below else values > middle
    # The flanks of real peaks pass through the gap, though the probe may have missed them.
    in_gap = np.count_nonzero(np.abs(values - middle) < 0.4 * gaps[at])
    if in_gap > np.count_nonzero(strays) / 20:
        return None
    starts, stops = runs(strays).T
    widths = stops - starts
    if len(widths) < BEATS or strays.mean() > MOST_STRAYS:
        return None
    # A signal that switches between two levels stays for longer, or keeps a rhythm.
    if ranked(widths, len(widths) * 3 // 4) > WIDEST // 2 + 1 or _is_periodic(starts):
        return None
    strays[strays] = np.repeat(widths <= 2 * WIDEST, widths)
    return strays


def _spread(ascending: Floats) -> float:
    """The range of the middle nine tenths."""
    return float(ascending[len(ascending) * 19 // 20] - ascending[len(ascending) // 20])


def _is_periodic(starts: Integers) -> bool:
    return bool(np.ptp(np.diff(starts)) <= 2)


# --------------------------------------------------------------------------------------------------
# Spikes in a signal that was interpolated, which widens them as it does the noise.


LONGEST_STRIDE = 6
"""The most samples per independent value of the noise that is allowed for."""
SAMPLES_FOR_WIDTH = 2048
"""Samples from which the oversampling is judged."""
WIDE_HEIGHT, PLAIN_WIDE_HEIGHT = 6.0, 20.0
"""In noise deviations: a wide spike, and one that is needed to believe in any, since filtered
noise often has bursts."""


def _oversampling(values: Floats) -> int:
    """The lag at which second differences stop growing, if the noise is smooth; otherwise 1."""
    probe = values[:SAMPLES_FOR_WIDTH]

    def bend(lag: int) -> float:
        steps = probe[lag:] - probe[:-lag]
        return median(np.abs(steps[lag:] - steps[:-lag]))

    # From lag 1 to 2, they grow fourfold for a smooth curve and by under 1.5 for most noise.
    if len(probe) < 2 * SHORTEST * LONGEST_STRIDE or not bend(2) > 2 * bend(1):
        return 1
    levelled = (lag for lag in range(2, LONGEST_STRIDE + 1) if bend(2 * lag) < 1.3 * bend(lag))
    return next(levelled, 1)


def _wide_spikes(values: Floats, stride: int, quantum: float) -> Mask | None:
    """The spikes that are narrow when only each `stride`-th sample counts; None if there are none.

    A filtered heartbeat can be just as narrow, but its beats are alike in height.
    """
    spikes, any_plain = np.zeros(len(values), bool), False
    for phase in range(stride):
        thinned = values[phase::stride]
        found = _narrow_runs(thinned, _local_noise(thinned, quantum), WIDE_HEIGHT)
        if found is not None:
            found = found.where(found.unresolved() & (found.widths <= 2))
            spikes[phase::stride] = found.mask(len(thinned))
            is_tall = found.heights > PLAIN_WIDE_HEIGHT * found.noise
            any_plain |= any(is_tall & found.abrupt() & found.alone())
    if not any_plain:
        return None
    # A spike that is this wide shows in several phases, and its feet lie a little beyond.
    spikes = moving_mean(spikes.astype(float), stride | 1) > 0.3
    spikes = moving_mean(spikes.astype(float), 2 * stride - 1) > 0
    if not spikes.any() or spikes.all():
        return None
    heights = np.maximum.reduceat(np.abs(values - bridged(values, spikes)), runs(spikes)[:, 0])
    return None if _are_alike(heights) else spikes


# --------------------------------------------------------------------------------------------------
# Judge whether a block has spikes at all.
#
# Among thousands of samples, noise and the signal's own sharp turns make a few runs that pass every
# local test. So those runs are believed only if something about them is beyond such chance.


RIVAL = 1.5
"""A peak of the signal rivals a spike that is less than this many times as tall."""
SHOULDER = 1.5
"""A run whose neighbours are raised by this many noise deviations is the cusp of a real peak."""
FEWEST_IN_A_CROWD, SAMPLES_PER_CHANCE = 6, 4096
"""A crowd of small spikes numbers at least so many, and one more for each so many samples."""
TALLEST, NEARBY, OVER_NEARBY_STEPS = 8, 50, 4.0
"""To be named, most of the `TALLEST` spikes are `OVER_NEARBY_STEPS` times the third largest step
within `NEARBY` samples."""
AT_REST = 0.1
"""An amount that is zero in this share of its samples comes in bursts, as rain does."""


def _are_credible(values: Floats, spikes: Mask, noise: Floats, *, asked: bool) -> bool:
    """Whether to believe in the `spikes`. All arrays have shape (n,).

    If they were `asked` for, one that stands far above its flanks is enough, or some that the
    signal's own peaks do not rival, or a crowd. Otherwise the tallest must dwarf the steps nearby.
    """
    if spikes.all():
        return False
    rest = bridged(values, spikes)
    starts, stops = runs(spikes).T
    heights = np.maximum.reduceat(np.abs(values - rest), starts)
    is_inner = (starts > 0) & (stops < len(values))
    outward = np.arange(FLANK)[:, None]
    # Shaped (2 sides, FLANK, spikes), and turned so that each spike points up.
    flanks = values.take((starts - 1 - outward, stops + outward), mode="clip")
    flanks = flanks * np.sign(values[starts] - rest[starts])
    levels = noise[starts]

    bends = np.abs(np.diff(flanks, 2, axis=1)).max(axis=(0, 1))
    disturbance = np.maximum(bends - NOISY_BEND * levels, levels)
    shoulders = flanks[:, 0].mean(axis=0) - flanks[:, 2:].mean(axis=(0, 1))
    is_cusp = shoulders > np.maximum(SHOULDER * levels, STIR * heights)
    is_needle = (stops - starts == 1) & is_inner & (shoulders < levels) & (disturbance < 2 * levels)
    is_clear = heights > np.where(is_needle, PLAIN_HEIGHT, HUGE_HEIGHT) * disturbance
    crowd = FEWEST_IN_A_CROWD + len(values) // SAMPLES_PER_CHANCE
    if not (is_clear.any() or np.count_nonzero(is_needle) >= crowd):
        peaks = _peak_heights(rest, width=(stops - starts)[heights.argmax()])
        if not _outnumber(heights[is_inner & ~is_cusp], np.append(peaks, heights[is_cusp])):
            return False
    return asked or (
        _dwarf_nearby_steps(rest, starts, heights, is_inner) and not _is_bursty(values, spikes)
    )


def _dwarf_nearby_steps(rest: Floats, starts: Integers, heights: Floats, is_inner: Mask) -> bool:
    """Whether the tallest spikes dwarf the steps of `rest` around them."""
    tallest = np.argsort(heights)[-TALLEST:]
    nearby = rest.take(starts[tallest, None] + np.arange(-NEARBY, NEARBY + 1), mode="clip")
    # Gusts and movements are abrupt too, but they have lesser company nearby.
    stands_alone = heights[tallest] > OVER_NEARBY_STEPS * np.sort(np.abs(np.diff(nearby)))[:, -3]
    return bool(
        np.any(is_inner[tallest] & stands_alone)
        and 2 * heights[tallest][stands_alone].sum() > heights[tallest].sum()
    )


def _peak_heights(values: Floats, *, width: int) -> Floats:
    """How far each sample lies beyond both of those that are `width` and one samples away."""
    lag = width + 1
    rises = values[lag:] - values[:-lag]
    return np.asarray(np.abs(_minmod(rises[:-lag], -rises[lag:])))


def _outnumber(heights: Floats, peaks: Floats) -> bool:
    """Whether, from some height up, there are more spikes than `peaks` that rival them."""
    rivals = len(peaks) - np.sort(peaks).searchsorted(np.sort(heights)[::-1] / RIVAL)
    return bool(np.any(rivals <= np.arange(len(heights))))


def _is_bursty(values: Floats, spikes: Mask) -> bool:
    """Whether the signal is an amount that is often nothing, and has lesser bursts as well."""
    return bool(values.min() == 0 and AT_REST < np.mean(values[~spikes] == 0) < 1)


# --------------------------------------------------------------------------------------------------
# What a signal would have been where its samples are spikes.


LONGEST_ARC = 3
"""Longer runs get a straight line, since an arc would magnify the noise at its ends."""


def bridged(values: Floats, spikes: Mask) -> Floats:
    """`values` with an arc across each run of `spikes`.

    The arc bends only as far as both sides agree, so it follows the top of a peak and does not
    ring beside a step.
    """
    good, bad = np.flatnonzero(~spikes), np.flatnonzero(spikes)
    around = good.take(good.searchsorted(bad) + np.arange(-2, 2)[:, None], mode="clip")
    known = values[around]
    before, across, after = np.diff(known, axis=0) / np.maximum(np.diff(around, axis=0), 1)
    curvature = _minmod(
        (across - before) / np.maximum(around[2] - around[0], 1),
        (after - across) / np.maximum(around[3] - around[1], 1),
    )
    curvature[around[2] - around[1] > LONGEST_ARC + 1] = 0
    filled = values.copy()
    filled[bad] = known[1] + (bad - around[1]) * (across + curvature * (bad - around[2]))
    return filled


def _minmod(first: Floats, second: Floats) -> Floats:
    """Whichever is nearer to zero, or zero where they differ in sign."""
    return np.asarray(np.clip(0, np.minimum(first, second), np.maximum(first, second)))


# --------------------------------------------------------------------------------------------------
# Tame noise with heavy tails, whose outliers come in every size down to that of the noise.
#
# Where tails are heavy, each sample becomes Huber's pseudo-observation: the estimate, plus the
# clipped residual divided by the share of residuals that escape clipping. These are unbiased, and
# their noise has light tails, so denoising them gives a robust estimate with an honest risk.


SMALL_SPIKES = 0.001
"""Tails are only examined if this share of the samples are spikes that barely stand out."""
TAIL, HEAVY_SHARE = 3.0, 0.012
"""Tails are heavy if this share of residuals is past `TAIL` deviations: four times the normal."""
CLIP = 1.2
"""Huber's corner, in standard deviations of the residuals."""
CAUTION = 1.4
"""The denoiser is told of this much more noise than there is, so that outliers do not pass it."""
MISFIT = 1.5
"""Where most residuals are this many deviations large, it is the estimate that is wrong."""
WIDEST_RANGE = 1e9
"""A signal that spans more noise deviations than this has no noise worth the trouble."""


def _huber_nudges(values: Floats, filled: Floats, spikes: Mask, noise: Floats) -> Floats | None:
    """What to add to `filled` to make pseudo-observations; None if the tails are not heavy.

    `filled` is `values` with the `spikes` bridged, and `noise` is the noise's rough level at each
    sample. All arrays have shape (n,).
    """
    heights, levels = np.abs(values[spikes] - filled[spikes]), noise[spikes]
    small = (heights > SPIKE_HEIGHT * levels) & (heights < PLAIN_HEIGHT * levels)
    if np.count_nonzero(small) < SMALL_SPIKES * len(values):
        return None
    unit, centre = median(noise), median(filled)
    span = float(np.ptp(filled))
    if not max(span, noise.max()) / WIDEST_RANGE < unit:
        return None
    precision = np.float32 if span < 1e4 * unit else np.float64
    level: Floats = np.maximum(noise / unit, 0.01).astype(precision)
    observed: Floats = ((filled - centre) / unit).astype(precision)

    estimate = pilot(observed, Variance(profile=(CAUTION * level) ** 2))
    sizes = np.abs(observed - estimate) / level
    spread = median(sizes[~spikes]) / NORMAL_MAD
    if spread < 1e-3:  # nothing was denoised
        return None
    nearby = np.maximum(_running_median(sizes), spread)
    fits = nearby <= MISFIT * spread
    expected = HEAVY_SHARE * len(filled)
    if np.count_nonzero(sizes > TAIL * nearby) < expected + math.sqrt(expected):
        return None

    residuals, limit = observed - estimate, CLIP * level * nearby
    unclipped = max(float(np.mean((np.abs(residuals) < limit) & ~spikes)), 0.5)
    clipped = np.clip(residuals, -limit, limit) / np.where(fits, unclipped, 1)
    # Where the estimate misses the signal, the neighbours are the better guide to a spike.
    is_estimated = fits & (sizes < MISFIT * spread)
    nudges = np.where(spikes, -residuals * is_estimated, clipped - residuals)
    return np.asarray(unit * nudges.astype(float))


def _running_median(values: Floats) -> Floats:
    """Over nine samples, so that up to four outliers among them do not count."""
    return np.asarray(np.sort(sliding_windows(np.pad(values, 4, mode="reflect"), 9))[:, 4])
