"""Decide which samples of a block are spikes."""

import numpy as np

from blockshrink.arrays import Floats, Mask, is_whole, median, ranked
from blockshrink.interference.spikes.bridging import bridged
from blockshrink.interference.spikes.evidence import are_credible
from blockshrink.interference.spikes.narrow_runs import SHORTEST, local_noise
from blockshrink.interference.spikes.peeling import peel
from blockshrink.interference.spikes.stray_level import stray_readings
from blockshrink.interference.spikes.wide_spikes import oversampling, wide_spikes
from blockshrink.noise.held import hold_period, reading_starts
from blockshrink.noise.uncertainties import usable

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
    if (narrow := peel(rest, noise, asked=asked, times=times)) is not None:
        spikes = narrow if spikes is None else spikes | narrow
    if (stride := oversampling(values)) > 1:
        rest = values if spikes is None or spikes.all() else bridged(values, spikes)
        if (wide := wide_spikes(rest, stride, quantum)) is not None:
            spikes = wide if spikes is None else spikes | wide
    if spikes is None or not are_credible(values, spikes, noise, asked=asked):
        return None
    return spikes, noise


def _hold(values: Floats) -> float:
    """The samples for which each reading is held, judged from where the signal starts to move."""
    moves = np.flatnonzero(values[1:] != values[:-1])
    probe = values[moves[0] : moves[:PROBE][-1] + 2]
    return hold_period(probe / np.abs(probe).max())


def _among_readings(values: Floats, period: float, *, asked: bool) -> tuple[Mask, Floats] | None:
    """`find_spikes` for a sensor that holds each reading for `period` samples."""
    starts = reading_starts(values, period)
    if len(starts) < SHORTEST:
        return None
    readings = values[starts]
    noise = local_noise(readings, _quantum(readings, asked=asked))
    spikes = peel(readings, noise, asked=asked, times=None)
    if spikes is None or not are_credible(readings, spikes, noise, asked=asked):
        return None
    holds = np.diff(starts, append=len(values))
    return spikes.repeat(holds), noise.repeat(holds)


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
