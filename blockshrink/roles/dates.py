"""Dates and times of day as seconds, also where they are packed into plain numbers."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.noise.model import SHORTEST
from blockshrink.roles.evidence import trend

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
YEARS = (1800, 2200)
"""A number outside this range is not taken for a year."""
CENTURY_TURN = 69
"""Two-digit years from this one on are of the 1900s, as in POSIX."""
UNIX_SECONDS = (6e8, 4e9)
"""From 1989 to 2096. Few recordings last for so many seconds."""
RECENT = 1e9
"""Earlier Unix times, from before 2001, need a name that states their unit."""
EPOCH = np.datetime64("1970-01-01")


class Stamps(NamedTuple):
    """The `days` since 1970 and the `clock` in seconds since midnight UTC. Either may be absent.

    `clock_is_sure` is false for `12:30` alone, which may also be minutes and seconds. The clock
    of a duration runs on past 24 hours.
    """

    days: Floats | None
    clock: Floats | None
    clock_is_sure: bool = True
    is_duration: bool = False

    def seconds(self) -> Floats:
        if self.days is not None:
            return np.asarray(DAY * self.days + (0 if self.clock is None else self.clock))
        assert self.clock is not None
        present = np.flatnonzero(np.isfinite(self.clock))
        midnights = present[1:][np.diff(self.clock[present]) < -DAY / 2]
        # Too many midnights are rows out of order.
        if self.is_duration or len(midnights) * SHORTEST > len(present):
            return self.clock
        days = np.searchsorted(midnights, np.arange(len(self.clock)), "right")
        return np.asarray(self.clock + DAY * days)


def stamps_of(values: Floats, first: np.datetime64 = EPOCH) -> Stamps:
    """Of NumPy's dates or durations. Counted from a `first` date, fast sampling is not rounded."""
    second = np.timedelta64(1, "s")
    if values.dtype.kind == "m":
        return Stamps(None, values / second, is_duration=True)
    days, day = values.astype("M8[D]"), first.astype("M8[D]")
    return Stamps((days - day) / np.timedelta64(1, "D"), ((values - days) - (first - day)) / second)


def days_since_1970(year: Floats, month: Floats, day: Floats) -> Floats:
    """NaN where the numbers make no date."""
    year = np.where(year < 100, year + np.where(year < CENTURY_TURN, 2000, 1900), year)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (year >= 1000) & (year < 1e4)
    months = np.where(valid, (year - 1970.0) * 12 + month - 1, 0).astype(np.int64)
    return np.where(valid, months.astype("M8[M]").astype("M8[D]").astype(float) + day - 1, np.nan)


def packed_dates(values: Floats) -> Floats | None:
    """Whole numbers like 20240131 or 202401312359 as seconds since 1970. None if they are not."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for pairs in range(1, 6):  # of digits after the year
        if YEARS[0] * 100**pairs <= low <= high < YEARS[1] * 100**pairs:
            digits = np.nan_to_num(values).astype(np.int64) * 100 ** (5 - pairs)
            month, day, hour, minute, second = (digits // 100**k % 100 for k in (4, 3, 2, 1, 0))
            days = days_since_1970(digits // 100**5, month, day if pairs > 1 else day + 1)
            all_dates = np.array_equal(np.isnan(days), np.isnan(values))
            if all_dates and hour.max() <= 24 and max(minute.max(), second.max()) < 60:
                return np.asarray(DAY * days + HOUR * hour + MINUTE * minute + second)
    return None


def packed_clock(values: Floats) -> Floats | None:
    """Whole numbers like 2359 or 235959 as seconds, if that makes their steps more even."""
    present = values[np.isfinite(values)]
    pairs = 1 if present.max() <= 2400 else 2  # of digits after the hour
    if not 0 <= present.min() <= present.max() <= 24 * 100**pairs or (present % 100).max() >= 60:
        return None
    digits = values * 100 ** (2 - pairs)
    clock = HOUR * (digits // 100**2) + MINUTE * (digits // 100 % 100) + digits % 100
    more_even = trend(clock[np.isfinite(clock)]).even > trend(present).even
    return Stamps(None, clock).seconds() if more_even else None


def unix_unit(values: Floats, seconds: float | None) -> float | None:
    """The unit in seconds in which these are Unix times, if any. `seconds` is the stated one.

    A device's ticks since it started pass through the same numbers. Read as Unix times they would
    be hours apart, at no round times.
    """
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if UNIX_SECONDS[0] <= values.min() * unit <= values.max() * unit < UNIX_SECONDS[1]:
            if seconds:
                return unit if seconds == unit else None
            times = values / round(1 / unit)
            is_brisk = np.ptp(times) <= HOUR * len(times)
            is_round = np.mean(np.abs((np.diff(times) + MINUTE) % HOUR) <= 2 * MINUTE) > 1 / 2
            return unit if times.min() >= RECENT and (is_brisk or is_round) else None
    return None
