"""Dates and clock times as seconds, to find where a recording was interrupted."""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats
from blockshrink.formats.table.cells import CHUNK, Cells, Index, positions_by_key
from blockshrink.formats.table.shapes import MONTHS, PADDING, TIME, Kind, place_values

DAY = 86400.0
ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))
"""Where year, month and day may stand."""


def seconds(cells: Cells, columns: list[Index]) -> Floats:
    """Seconds since the first row, from a column of dates, one of clock times, or both."""
    parts = [_parts(cells, column) for column in columns[:2]]
    dates = next((date for date, _ in parts if date.any()), None)
    clock = next((time for _, time in parts if np.nan_to_num(time).any()), parts[0][1])
    if dates is None:  # a clock that is set back by over 12 hours has passed midnight
        total = clock + DAY * np.cumsum(np.diff(clock, prepend=0) < -DAY / 2)
    else:
        total = _steadiest(dates, clock)
    return np.asarray(total - total[np.isfinite(total).argmax()])


def compact_dates(values: Floats) -> Floats | None:
    """Numbers like 20240131 or 202401312359 as seconds since the first; None if they are not."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    fits = (k for k in range(4) if 1800_01_01 * 100**k <= low <= high < 2201_00_00 * 100**k)
    if (fields := next(fits, None)) is None:
        return None
    whole = np.nan_to_num(values).astype(int) * 100 ** (3 - fields)
    month, day, hour, minute, second = (whole // 100**k % 100 for k in range(4, -1, -1))
    total = (
        DAY * _days(np.array([whole // 10**10, month, day])) + 3600 * hour + 60 * minute + second
    )
    valid = np.array_equal(np.isnan(total), np.isnan(values)) and hour.max() <= 24
    return np.asarray(total - total[0]) if valid and max(minute.max(), second.max()) < 60 else None


def _steadiest(dates: Floats, clock: Floats) -> Floats:
    """Of the orders of day, month and year, the valid one under which time moves least."""
    readings = (DAY * _days(dates[list(order)]) + clock for order in ORDERS)
    return min(readings, key=lambda time: (np.isnan(time).sum(), np.nansum(np.abs(np.diff(time)))))


def _days(dates: Floats) -> Floats:
    year, month, day = dates.astype(np.int32)
    first = ((year + 2000 * (year < 100) - 1970) * 12 + month - 1).astype("M8[M]")
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return np.where(valid, first.astype("M8[D]").astype(float) + day, np.nan)


def _parts(cells: Cells, column: Index) -> tuple[Floats, Floats]:
    """The three numbers of each date as they stand, and the seconds since midnight."""
    ids, starts = cells.shape_ids[column], cells.starts[column]
    dates, clock = np.zeros((3, len(ids)), np.int16), np.full(len(ids), np.nan)
    text = np.frombuffer(cells.data, np.uint8)
    for group in positions_by_key(ids):
        if (shape := cells.shapes[ids[group[0]]]).kind != Kind.TIME:
            continue
        core = shape.text.strip(PADDING)
        found = TIME.fullmatch(core)
        assert found
        weights, fixed = _weights(found)
        for members in np.array_split(group, 1 + len(group) * len(core) // CHUNK):
            rows = sliding_window_view(text, len(core))[starts[members] + shape.text.index(core)]
            numbers = weights @ (rows.T - 48.0) + fixed[:, None]
            dates[:, members], clock[members] = numbers[:3], numbers[3]
    if any(
        re.search(rb"(?i)[ap]m", cells.shapes[k].text) for k in np.flatnonzero(np.bincount(ids))
    ):
        afternoon = np.array([b"pm" in shape.text.lower() for shape in cells.shapes])[ids]
        clock = clock % (DAY / 2) + DAY / 2 * afternoon
    return dates, clock


def _weights(found: re.Match[bytes]) -> tuple[Floats, Floats]:
    """The date's numbers and the seconds are `weights @ digits + fixed`."""
    text = found.string
    weights, fixed = np.zeros((4, len(text))), np.zeros(4)
    if found["date"]:
        fixed[2] = found["date"] == b"0000-00"
        for row, word in enumerate(
            re.compile(rb"0+|[A-Za-z]+").finditer(text, *found.span("date"))
        ):
            weights[row] = place_values(text, *word.span())
            fixed[row] = MONTHS.index(word[0][:3].lower()) + 1 if word[0].isalpha() else 0
    if found["clock"]:
        fields = list(re.compile(rb"0+").finditer(text, *found.span("clock")))
        # Two fields are hours and minutes, unless a fraction shows them to end in seconds.
        worths = (60, 1) if len(fields) == 2 and found["fraction"] else (3600, 60, 1)
        for worth, field in zip(worths, fields, strict=False):
            weights[3] += worth * place_values(text, *field.span())
        if found["fraction"]:
            fraction = place_values(text, *found.span("fraction"))
            weights[3] += fraction / 10 ** len(found["fraction"])
    return weights, fixed
