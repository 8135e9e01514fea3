"""Decide which samples of a block are spikes, and what the signal would have been there."""

import numpy as np

from blockshrink.arrays import Floats, Mask, median, moving_mean, ranked, runs
from blockshrink.interference.narrow_runs import (
    FLANK,
    OVER_ROUGHNESS,
    WIDEST,
    NarrowRuns,
    local_noise,
    minmod,
    narrow_runs,
)

SHORTEST = FLANK + WIDEST + 1
"""Samples in the shortest signal that can be searched."""
SPIKE_HEIGHT = 4.0
"""In units of `local_noise`, which errs upward: Gaussian noise gets there once in some 20,000."""
PLAIN_HEIGHT = 7.0
"""Unless the user asks for spikes to be removed, one must be this tall before any is named."""
WIDE_HEIGHT = 20.0
"""The same for a wide spike, since filtered noise often comes in bursts of its own."""
TAIL_HEIGHT = 2.5
"""Beside a spike, far less evidence is needed."""
ROUNDS = 4
"""Taking a spike out uncovers its tail, and smaller spikes beside it."""
FAMILY = 3
"""So many narrow peaks of one kind are a feature of the signal."""
LONGEST_STRIDE = 6
"""The most samples per independent value of the noise that is allowed for."""
PROBE = 4096
"""Samples from which the rounding and the oversampling of a block are judged."""


def find_spikes(
    values: Floats, *, asked: bool, times: Floats | None, uncertainties: Floats | None
) -> tuple[Mask, Floats] | None:
    """Which of the finite `values` are spikes, and the noise's level at each; None if none is.

    If spikes were not `asked` for, there must be at least one that is beyond doubt.
    """
    quantum = _quantum(values, asked=asked)
    noise = local_noise(values, quantum)
    if uncertainties is not None:
        noise = np.fmax(noise, uncertainties)
    spikes = _peel(values, noise, asked=asked, times=times)
    if (stride := _oversampling(values)) > 1:
        rest = values if spikes is None else bridged(values, spikes)
        wide = _wide_spikes(rest, stride, quantum, asked=asked)
        if wide is not None:
            spikes = wide if spikes is None else spikes | wide
    return None if spikes is None or spikes.all() else (spikes, noise)


def bridged(values: Floats, spikes: Mask) -> Floats:
    """`values` with an arc across each run of `spikes`.

    The arc bends only as far as both sides agree, so it follows the top of a peak and does not
    ring beside a step.
    """
    good, bad = np.flatnonzero(~spikes), np.flatnonzero(spikes)
    around = good.take(good.searchsorted(bad) + np.arange(-2, 2)[:, None], mode="clip")
    known = values[around]
    before, across, after = np.diff(known, axis=0) / np.maximum(np.diff(around, axis=0), 1)
    curvature = minmod(
        (across - before) / np.maximum(around[2] - around[0], 1),
        (after - across) / np.maximum(around[3] - around[1], 1),
    )
    filled = values.copy()
    filled[bad] = known[1] + (bad - around[1]) * (across + curvature * (bad - around[2]))
    return filled


def _peel(values: Floats, noise: Floats, *, asked: bool, times: Floats | None) -> Mask | None:
    """Take out the spikes that stand clear, and look again at what is left."""
    if not asked and not _has_plain_spike(values, noise, times):
        return None
    spikes, rest, peak_height = np.zeros(len(values), bool), values, None
    for _ in range(ROUNDS):
        found = narrow_runs(rest, noise, SPIKE_HEIGHT)
        if found is None:
            break
        if peak_height is None:
            peak_height = _height_of_real_peaks(found, times)
        chosen = found.unresolved()
        if peak_height:
            unlike_them = (found.alone() & asked) | (found.heights > 2.5 * peak_height)
            chosen &= found.abrupt() & unlike_them & ~_isolated(found, times)
        covered = found.where(chosen).mask(len(values))
        if not (covered & ~spikes).any() or np.count_nonzero(covered | spikes) > len(values) // 2:
            break
        spikes |= covered
        rest = bridged(values, spikes)
    if not spikes.any():
        return None
    return _confirmed(values, rest, spikes, noise, asked=asked)


def _has_plain_spike(values: Floats, noise: Floats, times: Floats | None) -> bool:
    """Whether there is a tall, abrupt run with samples close by on both sides."""
    tall = narrow_runs(values, noise, PLAIN_HEIGHT)
    if tall is None:
        return False
    inner = (tall.starts > 0) & (tall.starts + tall.widths < len(values))
    return bool(np.any(tall.abrupt() & inner & ~_isolated(tall, times)))


def _height_of_real_peaks(found: NarrowRuns, times: Floats | None) -> float:
    """The typical height of flanked runs, if most runs that tall are flanked; otherwise 0.

    One narrow peak cannot be told from a cosmic ray, but spectral lines and heartbeats come in
    families.
    """
    doubtful = found.heights[found.flanked() | _isolated(found, times)]
    if len(doubtful) < FAMILY:
        return 0.0
    typical = median(doubtful)
    peers = np.count_nonzero((found.heights >= typical / 2) & (found.heights <= typical * 2))
    return typical if 2 * len(doubtful) >= peers else 0.0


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
        calm = heights > 2 * PLAIN_HEIGHT * np.maximum(unrest, noise[starts])
        if not asked:
            return None

    # A tail is a neighbour that is pulled the spike's way, past the samples beyond on both sides.
    pulled = flanks[:, :2] * np.sign(offsets[starts])
    has_tail = pulled[:, 0] - pulled[:, 1].max(axis=0) > TAIL_HEIGHT * noise[starts] + 2 * unrest
    edges = np.zeros(len(values) + 1, np.int8)
    np.add.at(edges, (starts - has_tail[0])[calm].clip(0), 1)
    np.add.at(edges, (stops + has_tail[1])[calm].clip(0, len(values)), -1)
    return np.asarray(edges.cumsum(dtype=np.int8)[:-1] > 0) if calm.any() else None


def _isolated(found: NarrowRuns, times: Floats | None) -> Mask:
    """Which runs lie so far from a neighbour that the signal could have got there unseen."""
    if times is None:
        return np.zeros(len(found.starts), bool)
    intervals = np.abs(np.diff(times))
    sides = intervals.take((found.starts - 1, found.starts + found.widths - 1), mode="clip")
    closest = ranked(intervals[:PROBE], len(intervals[:PROBE]) // 4)
    return np.asarray(sides.max(axis=0) > 1.5 * (closest or np.inf))


def _wide_spikes(values: Floats, stride: int, quantum: float, *, asked: bool) -> Mask | None:
    """Spikes in an oversampled signal, which are narrow when only each `stride`-th sample counts.

    A filter widens a spike as much as it does the noise. A filtered heartbeat can be just as
    narrow, but its beats are alike in height, which accidents are not.
    """
    spikes, any_plain = np.zeros(len(values), bool), False
    for phase in range(stride):
        thinned = values[phase::stride]
        found = narrow_runs(thinned, local_noise(thinned, quantum), PLAIN_HEIGHT)
        if found is not None:
            found = found.where(found.unresolved() & (found.widths <= 2))
            spikes[phase::stride] = found.mask(len(thinned))
            any_plain |= bool(np.any(found.abrupt() & (found.heights > WIDE_HEIGHT * found.noise)))
    if not (asked or any_plain):
        return None
    # A spike that is this wide shows in most phases, and its feet lie a little beyond.
    spikes = moving_mean(spikes.astype(float), stride | 1) > 0.3
    spikes = moving_mean(spikes.astype(float), 2 * stride - 1) > 0
    if not spikes.any() or spikes.all():
        return None
    starts = np.flatnonzero(np.diff(spikes, prepend=False) & spikes)
    heights = np.maximum.reduceat(np.abs(values - bridged(values, spikes)), starts)
    alike = np.count_nonzero(heights > ranked(heights, len(heights) * 3 // 4) / 1.5)
    return None if alike >= max(FAMILY, len(heights) / 2) else spikes


def _oversampling(values: Floats) -> int:
    """The lag at which second differences stop growing, if the noise is smooth; otherwise 1."""
    probe = values[:PROBE]

    def bend(lag: int) -> float:
        steps = probe[lag:] - probe[:-lag]
        return median(np.abs(steps[lag:] - steps[:-lag]))

    # From lag 1 to 2, they grow fourfold for a smooth curve and by under 1.5 for most noise.
    if len(probe) < 2 * SHORTEST * LONGEST_STRIDE or not bend(2) > 2 * bend(1):
        return 1
    levelled = (lag for lag in range(2, LONGEST_STRIDE + 1) if bend(2 * lag) < 1.3 * bend(lag))
    return next(levelled, 1)


def _quantum(values: Floats, *, asked: bool) -> float:
    """The step of coarsely rounded values, whose flicker is noise however rare it is; else 0."""
    probe = values[:: max(len(values) // PROBE, 1)][:-1]
    following = values[1 :: max(len(values) // PROBE, 1)][: len(probe)]
    if np.count_nonzero(probe == following) < len(probe) / 16:
        return 0.0
    gaps = np.diff(np.unique(values))
    # With only two levels, the rarer one is either the signal or the spikes. The user says which.
    if len(gaps) == 0 or (len(gaps) == 1 and asked):
        return 0.0
    return ranked(gaps, len(gaps) // 4)
