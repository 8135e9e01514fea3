"""Dates and clock times, however they are written, as seconds."""

import re
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.formats.table.bulk import byte_rows, positions_by_key
from blockshrink.formats.table.cells import CHUNK, Cells, Index
from blockshrink.formats.table.evidence import SHORTEST, trend
from blockshrink.formats.table.shapes import MONTHS, PADDING, TIME, Kind, place_values

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
YEARS = (1800, 2200)
"""A number outside this range is not taken for a year."""
CENTURY_TURN = 69
"""Two-digit years from this one on are of the 1900s, as in POSIX."""
UNIX_SECONDS = (6e8, 4e9)
"""From 1989 to 2096. Few recordings last for so many seconds."""
Order = tuple[int, int, int]
ORDERS: tuple[Order, ...] = ((2, 1, 0), (2, 0, 1), (0, 1, 2))
"""Where year, month and day may stand among a date's three numbers."""


class Stamps(NamedTuple):
    """The `days` since 1970 and the `clock` in seconds since midnight UTC. Either may be absent.

    `clock_is_sure` is false for `12:30` alone, which may also be minutes and seconds. `order` is
    the one in which the dates were read.
    """

    days: Floats | None
    clock: Floats | None
    clock_is_sure: bool = True
    order: Order = ORDERS[0]

    def seconds(self) -> Floats:
        if self.days is not None:
            return np.asarray(DAY * self.days + (0 if self.clock is None else self.clock))
        assert self.clock is not None
        present = np.flatnonzero(np.isfinite(self.clock))
        midnights = present[1:][np.diff(self.clock[present]) < -DAY / 2]
        if len(midnights) * SHORTEST > len(present):  # these are rows out of order
            return self.clock
        days = np.searchsorted(midnights, np.arange(len(self.clock)), "right")
        return np.asarray(self.clock + DAY * days)


def read_stamps(cells: Cells, index: Index, orders: tuple[Order, ...] = ORDERS) -> Stamps:
    """The dates and clock times that are written in these cells. NaN where there is none."""
    ids, starts = cells.shape_ids[index], cells.starts[index]
    dates, clock = np.zeros((3, len(ids)), np.int16), np.full(len(ids), np.nan)
    forms = []
    for group in positions_by_key(ids):
        if (shape := cells.shapes[ids[group[0]]]).kind != Kind.TIME:
            continue
        core = shape.text.strip(PADDING)
        form = re.fullmatch(TIME, core)
        assert form
        forms.append(form)
        weights, constants = _weights(form)
        for members in np.array_split(group, 1 + len(group) * len(core) // CHUNK):
            texts = byte_rows(cells.data, starts[members] + shape.text.index(core), len(core))
            *date, time, offset = weights @ (texts.T - float(ord("0"))) + constants[:, None]
            if form["half"]:
                time = time % (DAY / 2) + (DAY / 2 if form["half"].lower() == b"pm" else 0)
            dates[:, members], clock[members] = date, time - offset
    has_dates = any(form["date"] for form in forms)
    days, order = _steadiest_days(dates, orders) if has_dates else (None, orders[0])
    return Stamps(
        days=days,
        order=order,
        clock=clock if any(form["clock"] for form in forms) else None,
        clock_is_sure=any(form["second"] or form["fraction"] or form["half"] for form in forms),
    )


def _weights(form: re.Match[bytes]) -> tuple[Floats, Floats]:
    """`weights @ digits + constants` are a date's three numbers, the clock and its UTC offset."""
    text = form.string
    weights, constants = np.zeros((5, len(text))), np.zeros(5)
    if form["date"]:
        parts = list(re.compile(rb"0+|[A-Za-z]+").finditer(text, *form.span("date")))
        rows = [0, 1, 2]
        if len(parts) == 2:  # a month and its year stand for the first of the month
            day = rows.pop(2 if parts[0][0] == b"0000" else 0)
            constants[day] = 1
        for row, part in zip(rows, parts, strict=True):
            weights[row] = place_values(text, *part.span())
            if part[0].isalpha():
                constants[row] = MONTHS.index(part[0][:3].lower()) + 1
    # Two fields are hours and minutes, unless a fraction shows them to end in seconds.
    first, second = (MINUTE, 1.0) if form["fraction"] and not form["second"] else (HOUR, MINUTE)
    worths = {"hour": first, "minute": second, "second": 1.0}
    worths["fraction"] = 10.0 ** -len(form["fraction"] or b"")
    for name, worth in worths.items():
        weights[3] += worth * place_values(text, *form.span(name))
    for name, worth in {"offset_hours": HOUR, "offset_minutes": MINUTE}.items():
        weights[4] += worth * place_values(text, *form.span(name))
    weights[4] *= -1 if form["offset_sign"] == b"-" else 1
    return weights, constants


def _steadiest_days(dates: Floats, orders: tuple[Order, ...]) -> tuple[Floats, Order]:
    """Days since 1970, in that one of the `orders` that is valid and leaps least."""
    changes = np.flatnonzero(np.append(True, np.any(dates[:, 1:] != dates[:, :-1], axis=0)))

    def faults(days: Floats) -> tuple[int, int, float]:
        steps = np.diff(np.sort(days))
        steps = steps[steps > 0]
        leap = round(np.log(steps.max() / median(steps))) if len(steps) else 0
        return int(np.isnan(days).sum()), leap, steps.sum()

    days = {order: days_since_1970(*dates[list(order)][:, changes]) for order in orders}
    best = min(orders, key=lambda order: faults(days[order]))
    return np.repeat(days[best], np.diff(changes, append=dates.shape[1])), best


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


def unix_times(values: Floats) -> Floats | None:
    """Seconds, or their thousandths, millionths or billionths, since 1970, as seconds."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for per_second in (1, 1e3, 1e6, 1e9):
        if UNIX_SECONDS[0] * per_second <= low <= high < UNIX_SECONDS[1] * per_second:
            return np.asarray(values / per_second)
    return None
