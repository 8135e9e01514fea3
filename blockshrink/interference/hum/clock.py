"""When each sample was really taken, which a phase-true subtraction of hum depends on."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples, median
from blockshrink.errors import DataError

EXACT = 1e-3
"""Stamps that stay within this share of a step of a straight line are evenly spaced."""


class Clock(NamedTuple):
    """Seconds from a section's first sample, as straight lines between `indices` and `seconds`.

    `rate` is the number of samples per second where none are left out, and `is_even` tells that
    all samples lie on a grid of that rate. `is_assumed` tells that the stamps repeat, so that the
    samples may instead be repeated measurements, and `is_held` that it counts held readings.
    """

    indices: Floats
    seconds: Floats
    rate: float
    is_even: bool
    is_assumed: bool = False
    is_held: bool = False

    def at(self, indices: Floats) -> Floats:
        return np.interp(indices, self.indices, self.seconds)

    def held(self, starts: Integers, span: range, period: float) -> "Clock":
        """The clock of a sensor whose readings begin at `starts` and last `period` samples.

        It stands still during each reading, so the hum by this clock is held as the readings are.
        """
        seconds = self.at(starts.astype(float))
        ticks = np.concatenate(([0], np.cumsum(np.rint(np.diff(starts) / period).clip(1))))
        tick, _ = _straight_line(ticks, seconds)
        lasts = np.append(starts[1:], span.stop) - 0.5
        indices = np.column_stack((starts, lasts)).ravel()
        return Clock(indices, np.repeat(ticks * tick, 2), 1 / tick, is_even=True, is_held=True)


class Timing(NamedTuple):
    """A channel's stamps with the `seconds` in one unit of them, or else its `rate`."""

    stamps: Samples | None
    seconds: float
    rate: float

    def rate_in(self, span: range) -> float:
        """The mean number of samples per second; 0 if time stands still."""
        if self.stamps is None:
            return self.rate
        first, last = (float(self.stamps[at : at + 1][0]) for at in (span.start, span.stop - 1))
        duration = abs(last - first) * self.seconds
        return (len(span) - 1) / duration if 0 < duration < np.inf else 0.0

    def clocks(self, span: range) -> list[Clock]:
        """Each way to read the stamps. The hum itself shows which one is true.

        Stamps may be exact, or rounded or jittered versions of an even clock, from which rows may
        also have been dropped.
        """
        n = len(span)
        if self.stamps is None:
            return [_even(span, self.rate)]
        stamps = np.asarray(self.stamps[span.start : span.stop], float)
        stamps = np.abs(stamps - stamps[0]) * self.seconds
        if not (np.isfinite(stamps).all() and stamps[-1] > 0):
            return []
        step, misfit = _straight_line(np.arange(n, dtype=float), stamps)
        clocks = [_even(span, 1 / step)]
        intervals = np.diff(stamps)
        if misfit < EXACT * step or _are_rounded(intervals, misfit):
            return clocks

        # Stamps that repeat are too coarse to say more than the mean rate.
        if np.count_nonzero(intervals <= 0) > n / 16:
            return [clocks[0]._replace(is_assumed=True)]
        indices = np.arange(span.start, span.stop, dtype=float)
        usual = float(intervals[intervals < 1.6 * median(intervals)].mean())
        ticks = np.concatenate(([0], np.cumsum(np.rint(intervals / usual).clip(1))))
        tick, misfit = _straight_line(ticks, stamps)
        if misfit > 2 * tick:
            tick = step
        elif ticks[-1] >= n:
            clocks.append(Clock(indices, ticks * tick, 1 / tick, is_even=True))
            if misfit < EXACT * tick:
                return clocks
        return [*clocks, Clock(indices, np.maximum.accumulate(stamps), 1 / tick, is_even=False)]


def timing_of(
    stamps: Samples | None, *, seconds: float | None, rate: float | None, needed: bool
) -> Timing | None:
    """What is known of a channel's times; None, or an error if they are `needed`, if too little."""
    if rate:
        return Timing(None, 1.0, rate)
    if stamps is not None and seconds:
        return Timing(stamps, seconds, 0.0)
    if needed:
        raise DataError(
            "hum cannot be found without the sample rate, and no time axis in a known unit gives "
            "it. Give the samples per second with --rate (in Python, rate=)"
        )
    return None


def _even(span: range, rate: float) -> Clock:
    ends = np.array([span.start, span.stop], float)
    return Clock(ends, (ends - span.start) / rate, rate, is_even=True)


def _are_rounded(intervals: Floats, misfit: float) -> bool:
    """Whether the intervals take two close values, as those of a rounded even clock do."""
    shortest, longest = intervals.min(), intervals.max()
    digit = longest - shortest
    astray = np.minimum(intervals - shortest, longest - intervals).max()
    return bool(astray < digit / 100 and misfit < digit < 0.9 * shortest)


def _straight_line(ticks: Floats, stamps: Floats) -> tuple[float, float]:
    """The slope of the least-squares line through `stamps`, and their largest distance from it."""
    ticks, stamps = ticks - ticks.mean(), stamps - stamps.mean()
    slope = float(ticks @ stamps / (ticks @ ticks))
    return slope, float(np.abs(stamps - slope * ticks).max())
