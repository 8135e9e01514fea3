"""Tell measurements from axes, counters, identifiers, flags and constants."""

import re
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, is_whole, median

AXIS, COUNTER, CONSTANT = "an axis", "a counter or part of a date", "constant"
FLAG, IDENTIFIER = "a flag", "an identifier"
UNCERTAINTY, ANGLE = "an uncertainty", "an angle that keeps wrapping around"
JUDGED = 200_000
"""Values looked at, from the start of a column."""

_AXIS_NAME = re.compile(
    r"\b(t|ms|s|sec\w*|millis\w*|micros|wave\w*|lambda|freq\w*|m z|2theta"
    r"|index|sample|pixel|bin|frame)\b"
)
_AXIS_OR_MEASUREMENT = re.compile(
    r"\b(x|nm|hz|shift|ppm|mass|energy|angle|theta|depth|distance|position|channel)\b"
)
_DATE_PART_NAME = re.compile(
    r"year|yr|yy+|month|mon?|day|dd|doy|week|weekday|quarter|hour|hr?h|hh|minute|second|jahr|monat"
    r"|(hh|hr) ?m[mn]( ?ss)?|tag|stunde|day of \w+|n ?(days|obs)"
)
_TIME_NAME = re.compile(r"\b(time\w*|zeit|temps|tiempo|date\w*|datum|epoch|utc|elapsed)\b")
_UNCERTAINTY_NAME = re.compile(r"\b(esd|sdev|std ?(dev|err)|stdev|unc|uncertainty)\b")
_SPREAD_OF = re.compile(r"^(sigma|sd|std|err|error|e) | ?(sigma|sd|std|err|error|sem)$")
_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uid|serial( n\w*)?|code|zip)|subject|station|trial|run")
_FLAG_NAME = re.compile(r"(.* )?(flags?|status|state|mode|label|class|marker|event|qc|annotation)")


class Trend(NamedTuple):
    """The share of a column's changes that go its main way, and whether they are regular."""

    onward: float
    regular: bool


def assign_roles(columns: list[tuple[str, Floats]], timed: bool) -> list[str]:
    """For each (name, values), why it is left alone, or "". `timed`: a date column is the axis."""
    judged = [(_words(name), _finite(values)) for name, values in columns]
    trends = [_trend(values) for _, values in judged]
    clocked = timed or any(_TIME_NAME.search(name) for name, _ in judged)
    roles = [_role(*column, trend, clocked) for column, trend in zip(judged, trends, strict=True)]

    # What only rises or falls is an axis with jitter, unless there is reason to think otherwise.
    for at, (name, _) in enumerate(judged):
        first = at == 0 and not timed and AXIS not in roles
        onward = trends[at].onward >= (0.97 if first else 1)
        needed = not name or not (timed or AXIS in roles)
        if not roles[at] and onward and needed and roles.count("") > 1:
            roles[at] = AXIS
    names = {name for name, _ in judged}
    for at, (name, values) in reversed(list(enumerate(judged))):
        role = "" if roles[at] else _supporting_role(name, values, trends[at], names)
        if role and roles.count("") > 1:
            roles[at] = role
    if "" not in roles:
        return ["" if role == CONSTANT else role for role in roles]
    return roles


def names_axis(name: str, timed: bool = False) -> bool:
    """In a table that is `timed`, a mass or a position is what was measured."""
    patterns = [_TIME_NAME, _AXIS_NAME] + [_AXIS_OR_MEASUREMENT] * (not timed)
    return any(pattern.search(_words(name)) for pattern in patterns)


def names_time(name: str) -> bool:
    return bool(_TIME_NAME.search(words := _words(name)) or _DATE_PART_NAME.fullmatch(words))


def _words(name: str) -> str:
    name = re.sub(r"(?<=[(\[])([^)\]/]+)/", r"\1per", name)  # the s of (m/s) is no time
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _finite(values: Floats) -> Floats:
    present = np.isfinite(values)
    return values[:JUDGED] if present.all() else values[present][:JUDGED]


def _trend(values: Floats) -> Trend:
    moves = np.diff(values)
    moves = moves[moves != 0]
    if not len(moves):
        return Trend(0, False)
    rising, sizes = moves > 0, np.abs(moves)
    even = np.mean(np.abs(sizes - median(sizes)) <= 0.02 * sizes) >= 0.85
    turns = np.count_nonzero(rising[1:] != rising[:-1]) / len(moves)
    return Trend(max(rising.mean(), 1 - rising.mean()), bool(even and turns <= 0.05))


def _role(name: str, values: Floats, trend: Trend, timed: bool) -> str:
    if len(values) > 1 and values.min() == values.max():
        return CONSTANT
    whole = is_whole(values)
    if whole and _DATE_PART_NAME.fullmatch(name) and not (trend.regular and np.diff(values).all()):
        return COUNTER
    if trend.regular or (trend.onward >= 0.9 and names_axis(name, timed)):
        held = np.count_nonzero(np.diff(values)) < len(values) / 2
        return COUNTER if held and not names_axis(name) else AXIS
    if _cycles(values):
        return COUNTER
    if whole and _IDENTIFIER_NAME.fullmatch(name) and not name.startswith("adc"):
        return IDENTIFIER
    if whole and (_FLAG_NAME.fullmatch(name) or _is_flag(values)):
        return FLAG
    return ANGLE if _wraps(values) else ""


def _supporting_role(name: str, values: Floats, trend: Trend, names: set[str]) -> str:
    """A role that holds only while some other column remains as the measurement."""
    of = _SPREAD_OF.sub("", name)
    if _UNCERTAINTY_NAME.search(name) or (of != name and of in names):
        return UNCERTAINTY
    return COUNTER if trend.onward == 1 and is_whole(values) else ""


def _wraps(values: Floats) -> bool:
    """Whether they fill a circle and often leap across its seam, where a mean is meaningless."""
    if len(values) < 16:
        return False
    low, high = values.min(), values.max()
    for turn in (360, 6.29):
        inside = (low >= 0 and high <= turn) or max(-low, high) <= turn / 2
        if inside and high - low > 0.97 * turn:
            return bool(np.mean(np.abs(np.diff(values)) > 0.8 * turn) > 0.02)
    return False


def _cycles(values: Floats) -> bool:
    """Whether they climb in a few kinds of steps and start again, like days or a packet counter."""
    moves = np.diff(values)
    ups, landings = moves[moves > 0], values[1:][moves < 0]
    if not 0 < 2 * len(landings) <= len(ups):
        return False
    if (
        np.mean(np.isclose(ups, median(ups), 0.02, 0)) > 0.9
        and np.mean(landings == values.min()) > 0.9
    ):
        return True
    far = np.all(-moves[moves < 0] > 0.6 * np.ptp(values))
    return bool(far and is_whole(values) and len(set(ups.tolist())) <= 5 < len(ups))


def _is_flag(values: Floats) -> bool:
    """Integers at two levels, or at a few small ones that seldom change."""
    if len(values) < 16:
        return False
    low, high = values.min(), values.max()
    if np.all((values == low) | (values == high)):
        return bool(high - low > 1 or abs(low) <= 1)
    seldom = np.count_nonzero(np.diff(values)) < 0.05 * len(values)
    return bool(seldom and low >= -1 and high <= 9)
