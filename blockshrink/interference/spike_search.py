"""Decide which samples of a block are spikes."""

import numpy as np

from blockshrink.arrays import Floats, Mask, is_whole, median, ranked, runs
from blockshrink.interference.bridging import bridged
from blockshrink.interference.families import FAMILY, height_of_real_peaks, isolated, switches_by
from blockshrink.interference.narrow_runs import (
    FLANK,
    OVER_ROUGHNESS,
    SHORTEST,
    NarrowRuns,
    local_noise,
    narrow_runs,
)
from blockshrink.interference.stray_level import stray_readings
from blockshrink.interference.wide_spikes import oversampling, wide_spikes
from blockshrink.noise.held import hold_period, reading_starts
from blockshrink.noise.uneven import usable

SPIKE_HEIGHT = 4.0
"""In units of `local_noise`, which errs upward, so that Gaussian noise seldom gets there."""
PLAIN_HEIGHT = 7.0
"""Unless the user asks for spikes to be removed, one must be this tall before any is named."""
TALLEST, SIGHT, OVER_COMPANY = 8, 50, 4.0
"""Most of the `TALLEST` must also be so many times the third largest step within `SIGHT`."""
HUGE_HEIGHT = 15.0
"""Where there is reason for doubt, only spikes this tall are taken."""
TAIL_HEIGHT = 2.5
"""Beside a spike, far less evidence is needed."""
ROUNDS = 4
"""Taking a spike out uncovers its tail, and smaller spikes beside it."""
TIES = 0.03
"""Values count as coarsely rounded if this share of them repeat the one before."""
LARGEST = 1e300
"""Values up to this size leave room for their differences and multiples."""
PROBE = 2048
"""Changes of value from which rounding and holding are judged."""


def find_spikes(
    values: Floats, *, asked: bool, times: Floats | None, uncertainties: Floats | None
) -> tuple[Mask, Floats] | None:
    """Which of the finite `values` are spikes, and the noise's level at each; None if none is.

    If spikes were not `asked` for, there must be at least one that is beyond doubt.
    """
    quantum = _quantum(values, asked=asked)
    if quantum and (period := _hold(values)) > 1:
        return _among_readings(values, period, asked=asked)
    noise = local_noise(values, quantum)
    if uncertainties is not None and (stated := usable(uncertainties)) is not None:
        # Stated errors are often too small, but their proportions hold.
        with np.errstate(over="ignore"):
            noise = np.maximum(noise, stated * max(median(noise / stated), 1)).clip(max=LARGEST)

    spikes = stray_readings(values, quantum)
    rest = values if spikes is None else bridged(values, spikes)
    if spikes is not None:
        noise = np.minimum(noise, local_noise(rest, quantum))
    if (narrow := _peel(rest, noise, asked=asked, times=times)) is not None:
        spikes = narrow if spikes is None else spikes | narrow
    if (stride := oversampling(values)) > 1:
        rest = values if spikes is None or spikes.all() else bridged(values, spikes)
        if (wide := wide_spikes(rest, stride, quantum, asked=asked)) is not None:
            spikes = wide if spikes is None else spikes | wide
    return (
        (spikes, noise)
        if spikes is not None and _are_credible(values, spikes, asked=asked)
        else None
    )


def _are_credible(values: Floats, spikes: Mask, *, asked: bool) -> bool:
    """Whether the `spikes` leave a signal and, unless `asked` for, the tallest catch the eye.

    Gusts, movements and showers are abrupt too, but they have lesser company nearby.
    """
    if spikes.all():
        return False
    if asked:
        return True
    rest = bridged(values, spikes)
    starts, stops = runs(spikes).T
    heights = np.maximum.reduceat(np.abs(values - rest), starts)
    tallest = np.argsort(heights)[-TALLEST:]
    nearby = starts[tallest, None] + np.arange(-SIGHT, SIGHT + 1)
    steps = np.sort(np.abs(np.diff(rest.take(nearby, mode="clip"))))
    is_inner = (starts[tallest] > 0) & (stops[tallest] < len(values))
    stands_alone = heights[tallest] > OVER_COMPANY * steps[:, -3]
    shares = heights[tallest] / (heights.max() or 1)
    return bool(
        np.any(is_inner & stands_alone) and np.average(stands_alone, weights=shares + 1e-9) > 0.5
    )


def _hold(values: Floats) -> float:
    """The samples for which each reading is held, judged from where the signal starts to move."""
    moves = np.flatnonzero(values[1:] != values[:-1])
    probe = values[moves[0] : moves[:PROBE][-1] + 2]
    return hold_period(probe / np.abs(probe).max())


def _among_readings(values: Floats, period: float, *, asked: bool) -> tuple[Mask, Floats] | None:
    """The same for a sensor that holds each reading for `period` samples."""
    starts = reading_starts(values, period)
    if len(starts) < SHORTEST:
        return None
    readings = values[starts]
    noise = local_noise(readings, _quantum(readings, asked=asked))
    spikes = _peel(readings, noise, asked=asked, times=None)
    if spikes is None or not _are_credible(readings, spikes, asked=asked):
        return None
    holds = np.diff(starts, append=len(values))
    return spikes.repeat(holds), noise.repeat(holds)


def _peel(values: Floats, noise: Floats, *, asked: bool, times: Floats | None) -> Mask | None:
    """Take out the spikes that stand clear, and look again at what is left."""
    is_spiky = _has_plain_spike(values, noise, times)
    if not (asked or is_spiky):
        return None
    spikes, rest, peak_height = np.zeros(len(values), bool), values, None
    for _ in range(ROUNDS):
        found = narrow_runs(rest, noise, SPIKE_HEIGHT)
        if found is None:
            break
        if peak_height is None:
            peak_height = height_of_real_peaks(found, times)
        chosen = found.unresolved()
        if not is_spiky:
            chosen &= found.alone() | (found.heights > HUGE_HEIGHT * found.noise)
        if peak_height:
            unlike_them = (found.alone() & asked) | (found.heights > 2 * peak_height)
            chosen &= found.abrupt() & unlike_them & ~isolated(found, times)
        covered = _without_enclosed(found.where(chosen), len(values))
        if not (covered & ~spikes).any() or np.count_nonzero(covered | spikes) > len(values) // 2:
            break
        spikes |= covered
        rest = bridged(values, spikes)
    if not spikes.any():
        return None
    return _confirmed(values, rest, spikes, noise, asked=asked)


def _without_enclosed(found: NarrowRuns, length: int) -> Mask:
    """The samples of the runs, but for runs between two others: those may be the good samples."""
    covered = found.mask(length)
    neighbours = covered.take((found.starts - 1, found.starts + found.widths), mode="wrap")
    enclosed = neighbours.all(axis=0)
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
    flanks = rest.take((starts - 1 - outward, stops + outward), mode="clip")  # (2, FLANK, spikes)
    # A lone step makes one large difference and two large second differences, a slope only the
    # former, and a wave many of both.
    steps, bends = (
        np.sort(np.abs(np.diff(flanks, order, axis=1)).reshape(-1, len(starts)), axis=0)
        for order in (1, 2)
    )
    unrest = np.maximum(np.minimum(steps[-2], bends[-3]) - 2 * noise[starts], 0)
    calm = heights > OVER_ROUGHNESS * unrest
    plain = heights > PLAIN_HEIGHT * np.maximum(unrest, noise[starts])
    if not (asked or plain.any()) or np.count_nonzero(~calm) >= max(FAMILY, len(calm) / 3):
        calm = heights > HUGE_HEIGHT * np.maximum(unrest, noise[starts])
        if not asked:
            return None

    if switches_by(rest, heights):
        calm &= heights > 2 * median(heights)

    # Signals often start or stop with a jolt, which is a spike only among others or if it is huge.
    at_an_end = (starts == 0) | (stops == len(values))
    if np.count_nonzero(plain & ~at_an_end) < FAMILY:
        calm &= ~at_an_end | (heights > HUGE_HEIGHT * np.maximum(unrest, noise[starts]))

    # A tail is a neighbour that is pulled the spike's way, past the samples beyond on both sides.
    pulled = flanks[:, :2] * np.sign(offsets[starts])
    has_tail = pulled[:, 0] - pulled[:, 1].max(axis=0) > TAIL_HEIGHT * noise[starts] + 2 * unrest
    edges = np.zeros(len(values) + 1, np.int8)
    np.add.at(edges, (starts - has_tail[0])[calm].clip(0), 1)
    np.add.at(edges, (stops + has_tail[1])[calm].clip(0, len(values)), -1)
    return np.asarray(edges.cumsum(dtype=np.int8)[:-1] > 0) if calm.any() else None


def _quantum(values: Floats, *, asked: bool) -> float:
    """The step of coarsely rounded values, whose flicker is noise however rare it is; else 0."""
    moved = values[1:] != values[:-1]
    if np.count_nonzero(moved) > len(moved) * (1 - TIES):
        return 0.0
    at = np.flatnonzero(moved)[:PROBE]
    levels = np.unique(values[np.append(at, at[-1:] + 1)])
    if len(levels) > 2:
        return ranked(np.diff(levels), (len(levels) - 1) // 4)
    # With only two levels, the rarer one is flicker or spikes. It is spikes if the user says so,
    # or if the levels are whole numbers too far apart to be neighbouring readings.
    if len(levels) < 2 or asked:
        return 0.0
    gap = float(levels[1] - levels[0])
    return 1.0 if is_whole(levels) and gap > np.abs(levels).max() / 10 else gap
