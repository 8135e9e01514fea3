"""Look for mains hum: when the samples were taken, and the narrow lines in their spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples, group_sums, median
from blockshrink.errors import DataError

MAINS = (50.0, 60.0)
TOLERANCE = 0.021
"""How far the fundamental may lie from its nominal value, relatively. Island grids reach 2%."""
USUAL_TOLERANCE = 0.006
"""Hum that lies further off is only removed on request and if `STRONG`: it may be any tone."""
STRONG = 4.0
"""The strength of a lone line that is some 30 dB above the power near it."""
HARMONICS = 8
"""The harmonics that are looked at. The fit later finds the higher ones."""
GRID = 24
"""Faster signals are averaged down to between this many samples a cycle and twice as many."""
CLIP = 4.0
"""Differences are clipped at this many times their median, so that loud moments count less."""
OVER_FLOOR = 14.0
"""A line has this many times the mean power near it. Noise does so once in a million bins."""
OVER_PEAKS = 1.5
"""A line also tops the peaks to either side, as one of a periodic signal's many lines does not."""


class HumLines(NamedTuple):
    """Lines at multiples of `frequency`, near the `nominal` fundamental, both in Hz.

    `harmonics` lists the multiples that stand out, and `strength` sums their log prominences.
    The `blur`, in Hz, is how far a jump of the phase can move a line in so short a signal.
    """

    nominal: float
    frequency: float
    harmonics: tuple[int, ...]
    strength: float
    blur: float = 0.0

    def is_plain(self) -> bool:
        """Whether to name it unasked. A lone line at a multiple may be any tone."""
        return self._is_usual() and (1 in self.harmonics or len(self.harmonics) >= 3)

    def is_likely(self) -> bool:
        """Whether to remove it when asked. Rectifiers and lamps hum at twice the mains."""
        if not self._is_usual(self.blur):
            return 1 in self.harmonics and self.strength > STRONG
        return 1 in self.harmonics or 2 in self.harmonics or len(self.harmonics) >= 2

    def _is_usual(self, blur: float = 0) -> bool:
        return abs(self.frequency - self.nominal) <= USUAL_TOLERANCE * self.nominal + blur


def alias(frequency: Floats, rate: float) -> Floats:
    """Where each frequency appears, from 0 to half the `rate`, once it is sampled."""
    return np.asarray(np.abs(frequency - rate * np.rint(frequency / rate)))


def find_lines(
    values: Floats, seconds: Floats, clock: SectionClock, nominals: Sequence[float]
) -> HumLines:
    """The best evidence for any of the `nominals` in finite `values`, taken at `seconds`."""
    gridded, rate = _differences_on_a_grid(values, seconds, clock, fastest=GRID * max(nominals))
    size = 2 << (len(gridded) - 1).bit_length()
    spectrum = np.fft.rfft(gridded * np.hanning(len(gridded) + 2)[1:-1], size)
    power = spectrum.real**2 + spectrum.imag**2
    power += 1e-9 * power.mean() + 1e-30
    found = (_sight_one(power, rate, len(gridded) / rate, nominal) for nominal in nominals)
    return max(found, key=lambda each: (each.is_likely(), each.strength))


def _differences_on_a_grid(
    values: Floats, seconds: Floats, clock: SectionClock, *, fastest: float
) -> tuple[Floats, float]:
    """The signal's clipped differences, of unit size, at even times; and the rate of those."""
    rate = clock.rate if clock.is_even else fastest
    factor = max(int(clock.rate / fastest), 1)
    if factor > 1:
        whole = len(values) // factor * factor
        values, seconds = group_sums(values[:whole], factor), seconds[:whole:factor]
        rate = clock.rate / factor if clock.is_even else fastest
    differences = np.diff(values)
    sizes = np.abs(differences)
    limit = CLIP * (median(sizes) or sizes.mean()) or 1.0
    differences = np.clip(differences, -limit, limit) / limit
    slots = np.rint((seconds[1:] - seconds[1]) * rate).astype(int)
    return np.bincount(slots, differences - differences.mean()), rate


def _sight_one(power: Floats, rate: float, duration: float, nominal: float) -> HumLines:
    bin_width = rate / (2 * len(power) - 2)
    orders = np.arange(1, HARMONICS + 1)
    centres = alias(orders * nominal, rate)
    # A line among the signal's slow changes proves nothing, nor does a high harmonic that could
    # have been folded to anywhere.
    reach = orders * nominal * TOLERANCE + 2 / duration
    usable = (centres > 2 * reach) & ((orders == 1) | (orders * nominal < rate / 2))
    if not usable.any():
        return HumLines(nominal, nominal, (), 0.0)
    orders, centres, reach = orders[usable], centres[usable], reach[usable]

    def at(bins: Integers) -> Floats:
        """The power in bins that may lie past either end of the spectrum."""
        last = len(power) - 1
        return np.asarray(power[last - np.abs(bins % (2 * last) - last)])

    def beside(width: float) -> Floats:
        """The power within `width` Hz of each harmonic's band, shaped (2, harmonics, bins)."""
        outward = np.rint(reach / bin_width).astype(int)[:, None] + np.arange(width // bin_width)
        middle = np.rint(centres / bin_width)[:, None]
        return at(np.array((middle - outward, middle + outward), int))

    near = np.sort(beside(max(nominal / 10, 10 / duration)))
    floor = near[..., near.shape[-1] // 2].mean(axis=0) / np.log(2)
    spread = max(nominal * TOLERANCE, 0.5 / duration)
    count = int(spread * orders[-1] / bin_width) + 1
    trials = nominal + spread * np.arange(-count, count + 1) / count
    prominence = at(np.rint(orders[:, None] * trials / bin_width).astype(int)) / floor[:, None]
    best = int(np.log1p(prominence / OVER_FLOOR).sum(axis=0).argmax())

    prominence = prominence[:, best]
    stands_out = prominence > OVER_FLOOR
    if stands_out.any():
        peaks = np.sqrt(beside(max(0.45 * nominal, 4 / duration)).max(axis=-1).prod(axis=0))
        stands_out &= prominence * floor > OVER_PEAKS * peaks
    return HumLines(
        nominal=nominal,
        frequency=float(trials[best]),
        harmonics=tuple(orders[stands_out].tolist()),
        strength=float(np.log1p(prominence / OVER_FLOOR).sum()),
        blur=0.5 / duration,
    )


# --------------------------------------------------------------------------------------------------
# When each sample was really taken, which a phase-true subtraction of hum depends on.


EXACT = 1e-3
"""Stamps that stay within this share of a step of a straight line are evenly spaced."""


class SectionClock(NamedTuple):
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

    def held(self, starts: Integers, span: range, period: float) -> SectionClock:
        """The clock of a sensor whose readings begin at `starts` and last `period` samples.

        It stands still during each reading, so the hum by this clock is held as the readings are.
        """
        seconds = self.at(starts.astype(float))
        ticks = np.concatenate(([0], np.cumsum(np.rint(np.diff(starts) / period).clip(1))))
        tick, _ = _straight_line(ticks, seconds)
        lasts = np.append(starts[1:], span.stop) - 0.5
        indices = np.column_stack((starts, lasts)).ravel()
        return SectionClock(
            indices, np.repeat(ticks * tick, 2), 1 / tick, is_even=True, is_held=True
        )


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

    def clocks(self, span: range) -> list[SectionClock]:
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
            clocks.append(SectionClock(indices, ticks * tick, 1 / tick, is_even=True))
            if misfit < EXACT * tick:
                return clocks
        return [
            *clocks,
            SectionClock(indices, np.maximum.accumulate(stamps), 1 / tick, is_even=False),
        ]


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


def _even(span: range, rate: float) -> SectionClock:
    ends = np.array([span.start, span.stop], float)
    return SectionClock(ends, (ends - span.start) / rate, rate, is_even=True)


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
