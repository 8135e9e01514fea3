"""Dates and clock times, however they are written, as seconds."""

import re

import numpy as np

from blockshrink.arrays import Floats, median, positions_by_key
from blockshrink.formats.table.bulk import byte_rows
from blockshrink.formats.table.cells import CHUNK, Cells, Index
from blockshrink.formats.table.shapes import MONTHS, PADDING, TIME, Kind, place_values
from blockshrink.roles.dates import DAY, HOUR, MINUTE, Stamps, days_since_1970

Order = tuple[int, int, int]
ORDERS: tuple[Order, ...] = ((2, 1, 0), (2, 0, 1), (0, 1, 2))
"""Where year, month and day may stand among a date's three numbers."""
SUMMER_TIME = re.compile(rb"[A-Z]+DT|[CEMW]ES[TZ]|BST")
"""The name of a zone matters only where it changes, as from EST to EDT."""
ANY_YEAR = 2000
"""Stands in where a date has none. It is a leap year, so that every day exists."""


def read_stamps(
    cells: Cells, index: Index, orders: tuple[Order, ...] = ORDERS
) -> tuple[Stamps, Order]:
    """The dates and clock times in these cells, or NaN; and which of the `orders` they are in."""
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
                time = time % (DAY / 2) + (DAY / 2 if form["half"][:1] in b"pP" else 0)
            dates[:, members], clock[members] = date, time - offset

    def has(*parts: str) -> bool:
        return any(form[part] for form in forms for part in parts)

    if any(re.search(rb"[A-Za-z]{3}", form["date"] or b"") for form in forms):
        orders = tuple(order for order in orders if order[1] == 1) or orders
    days, order = _steadiest_days(dates, orders) if has("date") else (None, orders[0])
    is_sure = has("second", "fraction", "half")
    return Stamps(days, clock if has("clock") else None, is_sure, has("days")), order


def _weights(form: re.Match[bytes]) -> tuple[Floats, Floats]:
    """`weights @ digits + constants` are a date's three numbers, the clock and its UTC offset."""
    text = form.string
    weights, constants = np.zeros((5, len(text))), np.zeros(5)
    for row, part in enumerate(_date_parts(form) if form["date"] else ()):
        if isinstance(part, int):
            constants[row] = part
        else:
            weights[row] = place_values(text, *part)
    # Two fields are hours and minutes, unless a fraction shows them to end in seconds.
    first, second = (MINUTE, 1.0) if form["fraction"] and not form["second"] else (HOUR, MINUTE)
    worths = {"days": DAY, "hour": first, "minute": second, "second": 1.0}
    worths["fraction"] = 10.0 ** -len(form["fraction"] or b"")
    for name, worth in worths.items():
        weights[3] += worth * place_values(text, *form.span(name))
    for name, worth in {"offset_hours": HOUR, "offset_minutes": MINUTE}.items():
        weights[4] += worth * place_values(text, *form.span(name))
    weights[4] *= -1 if form["offset_sign"] == b"-" else 1
    if SUMMER_TIME.fullmatch(form["zone"] or b"") and not form["offset_sign"]:
        constants[4] = HOUR
    return weights, constants


def _date_parts(form: re.Match[bytes]) -> list[int | tuple[int, int]]:
    """A date's three numbers, or where each is written. A month's name goes in the middle."""
    start, stop = form.span("date")
    if form["packed"]:
        return [(start, start + 4), (start + 4, start + 6), (start + 6, stop)]
    spans = [digits.span() for digits in re.compile(rb"0+").finditer(form.string, start, stop)]
    name = re.search(b"|".join(MONTHS), form["date"].lower())
    if not name:  # a month and its year stand for the first of the month
        return [*spans] if len(spans) == 3 else [*spans, 1]
    month = MONTHS.index(name[0]) + 1
    if len(spans) == 2:
        return [spans[0], month, spans[1]]
    if form["date"].endswith(b"0000"):
        return [1, month, spans[0]]
    return [spans[0], month, form.span("year") if form["year"] else ANY_YEAR]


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
