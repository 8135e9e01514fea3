"""Dates whose year, month, day and time of day stand in columns of their own."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.formats.table import names, times
from blockshrink.formats.table.columns import NUMBERS, Column
from blockshrink.formats.table.evidence import judged, trend

Parts = dict[str, Column]
"""The column for each part, such as "year" or "day of year"."""
PART_RANGES = {
    "year": times.YEARS,
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 60),
    "second": (0, 61),
}
DAYS_OF_YEAR = (1, 366)
COARSER = {
    "month": "year",
    "day": "month",
    "day of year": "year",
    "minute": "hour",
    "second": "minute",
}
"""The part beside which a short name stands for the next finer one."""


def _fits(column: Column, part: str) -> bool:
    low, high = PART_RANGES.get(part, DAYS_OF_YEAR)
    if column.holds != NUMBERS or not len(column.head):
        return False
    low = 0 if part == "year" and column.name else low  # under its name, it may have two digits
    whole = column.whole or part == "second"
    return bool(whole and low <= column.head.min() and column.head.max() <= high)


def named_parts(columns: list[Column]) -> Parts:
    """Those whose names and ranges fit. A minute needs its hour, since `min` is also a minimum."""
    parts: Parts = {}
    spelled = _spelled_out(columns)
    for column in columns:
        for part in names.date_parts(column.name):
            coarser = COARSER[part] if part in ("minute", "second") else None
            is_new = part not in parts and part != "other" and (not coarser or coarser in parts)
            if is_new and spelled.get(part, column) is column and _fits(column, part):
                parts[part] = column
                break
    day, hour = parts.get("day"), parts.get("hour")
    if day and hour and "day" not in spelled and day.trend.moving > hour.trend.moving:
        del parts["day"]  # it changes within the hour, as the `tag` of a sensor does
    return parts


def is_date_part(column: Column, columns: list[Column]) -> bool:
    """Whether its name means a part of a date. A short name does so only beside other parts."""
    if names.spells_out_date_part(column.name):
        return True
    beside = {
        part for each in columns if each is not column for part in names.date_parts(each.name)
    }
    return any(
        COARSER.get(part) in beside and part not in _spelled_out(columns)
        for part in names.date_parts(column.name)
    )


def _spelled_out(columns: list[Column]) -> Parts:
    """The first column to name each part in full. No short name stands for that part then."""
    named = (each for each in reversed(columns) if names.spells_out_date_part(each.name))
    return {part: column for column in named for part in names.date_parts(column.name)}


def unnamed_parts(numeric: list[Column]) -> Parts:
    """A year and as many of the columns after it as it takes to tell all rows apart."""
    for start, year in enumerate(numeric[:2]):  # a station's number may come first
        parts: Parts = {}
        for part, column in zip(PART_RANGES, numeric[start:-1], strict=False):
            if year.name or not _fits(column, part):
                break
            parts[part] = column
            if len(parts) > 1 and trend(judged(seconds_from(parts))).moving == 1:
                return parts
    return {}


def seconds_from(parts: Parts) -> Floats:
    """Seconds since 1970, from a year, a month or a day of the year, and any finer parts."""
    year = parts["year"].values
    first = np.ones(len(year))
    if "day of year" in parts:
        days = times.days_since_1970(year, first, first) + parts["day of year"].values - 1
    else:
        day = parts["day"].values if "day" in parts else first
        days = times.days_since_1970(year, parts["month"].values, day)
    return times.Stamps(days, clock_from(parts)).seconds()


def clock_from(parts: Parts) -> Floats | None:
    """Seconds since midnight. None if there is no time of day."""
    worths = {"hour": times.HOUR, "minute": times.MINUTE, "second": 1.0}
    terms = [worth * parts[part].values for part, worth in worths.items() if part in parts]
    return np.sum(terms, axis=0) if terms else None
