"""What a column's name says about it. All vocabulary is here."""

import re
from enum import IntEnum
from functools import lru_cache

from blockshrink.formats.table.units import seconds_in, split_unit

_TIME = re.compile(r"\b(time\w*|zeit\w*|temps|tiempo|date\w*|datum|epoch|utc|elapsed|[bhm]?jd)\b")
_TIME_SPAN = re.compile(
    r"year|month|week|days?|hours?|minutes?|(milli|micro)s|(m|milli|micro)?se[ck](ond|unde)?[sn]?"
)
_AXIS = re.compile(
    r"\b(wave|wave(length|number)\w*|wellen\w+|lambda|freq\w*|m z|(2|two) ?theta|raman ?shift)\b"
)
_AXIS_OR_MEASUREMENT = re.compile(
    r"\b(x|q|nm|hz|shift|ppm|mass|energy|angle|theta|dept|depth|distance|position"
    r"|channel|sample|pixel|bin|frame|scan)\b"
)
_QUALIFIER = re.compile(r"\b(stamp|point|step|local|unix|x|\d+)\b")
_DATE_PARTS = {
    "year": r"year|yr|yy+|jahr",
    "month": r"month|mon?|mm|monat",
    "day": r"day|dd?|dy|tag|day of month",
    "day of year": r"doy|day of year|yday|jday|julian day",
    "hour": r"hour|hr?h|hr|hh|stunde",
    "minute": r"minute|min|mn|mm",
    "second": r"second|sec|ss",
    "other": r"week|weekday|day of week|quarter|season|(hh|hr) ?m[mn]( ?ss)?",
}
_KEY = re.compile(
    r"(.* )?(id|name|sensor|channel|device|station|site|location|subject|participant|patient"
    r"|node|probe|variable|parameter|metric|series|band|filter|well|trial|run|sweep|replicate"
    r"|group|key|symbol|ticker|country)( (no|nr|number))?"
)
_IDENTIFIER = re.compile(
    r"(?!adc)(.* )?(id|uid|serial|code|zip|(tele)?phone|number|no|nr|index|version)( n[or]\w*)?"
    r"|subject|station|trial|run"
)
_STATE = re.compile(
    r"(.* )?(flags?|status|state|mode|label|class|marker|event|qc|quality|annotation|bits"
    r"|(n|num)? ?(sats?|satellites|svs?)( \w+)?|n ?(days|obs))"
    r"|(num|number of|n) (?!.*(count|phot)).*"
)
_SET_POINT = re.compile(r"\b(set ?points?|soll\w*|target|commanded|program(med)?)\b")
_COUNTS = re.compile(r"\b(counts?|cts|cps|photons?|events|intensity|hits)\b")
_SPREAD = r"unc|uncert\w*|esd|sdev|st?d ?(?:dev\w*|err\w*)|stdev|standard (?:dev|err)\w*"
_SPREAD_IN_CONTEXT = r"err|errors?|sigma|sig|sd|std|sem"
_SPREAD_OF_ANOTHER = (
    re.compile(rf"(?:{_SPREAD}|{_SPREAD_IN_CONTEXT}|delta|e|d|u) ?(?:of |in )?(?P<of>.+)"),
    re.compile(rf"(?P<of>.+?) ?(?:{_SPREAD}|{_SPREAD_IN_CONTEXT}| se| e)"),
)
_DERIVATIVE = re.compile(r"d2?\(.*\)/d\(")


class Claim(IntEnum):
    """How strongly a name claims that its column is the axis."""

    NONE = 0
    AXIS_OR_MEASUREMENT = 1
    AXIS = 2
    TIME = 3


@lru_cache(maxsize=2**12)
def words(name: str) -> str:
    """A name without its unit, in lower case: `fluxErr (Jy)` gives `flux err`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", split_unit(name)[0])
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def axis_claim(name: str, unit: str = "") -> Claim:
    quantity, unit = split_unit(name)[0], unit or split_unit(name)[1]
    said = words(name)
    if _DERIVATIVE.match(name):
        return Claim.NONE
    if said == "t":  # a time or a temperature
        if unit:
            return Claim.TIME if seconds_in(unit) else Claim.NONE
        return Claim.TIME if quantity == "t" else Claim.AXIS_OR_MEASUREMENT
    if _TIME.search(said) or (_TIME_SPAN.fullmatch(said) and not unit):
        return Claim.TIME
    if _AXIS.search(said):
        return Claim.AXIS
    if _AXIS_OR_MEASUREMENT.search(said) or seconds_in(unit or name.strip("()[]")):
        return Claim.AXIS_OR_MEASUREMENT
    return Claim.NONE


def is_only_an_axis(name: str) -> bool:
    """True of `time`, `timestamp (ms)` or `x`, but not of `reaction time`."""
    rest = _QUALIFIER.sub("", _AXIS.sub("", _TIME.sub("", words(name)))).strip()
    return axis_claim(name) > Claim.NONE and (not rest or axis_claim(rest) == Claim.TIME)


def is_time(name: str) -> bool:
    """True of `time` or `Date`, but not of `seconds`, which may be how long something took."""
    return is_only_an_axis(name) and bool(_TIME.search(words(name)))


def date_parts(name: str) -> list[str]:
    """The parts of a date that the name may stand for, such as "month" or "minute" for `mm`."""
    return [part for part, form in _DATE_PARTS.items() if re.fullmatch(form, words(name))]


def is_key(name: str) -> bool:
    return bool(_KEY.fullmatch(words(name)))


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(words(name)))


def is_state(name: str) -> bool:
    """A flag, or a tally that is exact, such as the number of satellites in view."""
    return bool(_STATE.fullmatch(words(name)))


def is_set_point(name: str) -> bool:
    return bool(_SET_POINT.search(words(name)))


def is_counts(name: str) -> bool:
    return bool(_COUNTS.search(name.casefold().replace("_", " ")))


def is_uncertainty(name: str) -> bool:
    """Whether the name says so, whichever column it belongs to."""
    return bool(re.search(rf"\b({_SPREAD})\b", words(name)))


def is_bare_uncertainty(name: str) -> bool:
    """True of `Err` or `sigma`, which belong to the column before them."""
    return bool(re.fullmatch(f"{_SPREAD}|{_SPREAD_IN_CONTEXT}", words(name)))


def uncertainty_of(name: str) -> list[str]:
    """The words of the columns whose uncertainty this may be: `flux` for `flux_err`."""
    matches = (form.fullmatch(words(name)) for form in _SPREAD_OF_ANOTHER)
    return [match["of"] for match in matches if match]
