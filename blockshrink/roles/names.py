"""What a column's name says about it: its unit, and its role. All vocabulary is here."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

_SPELLINGS = {
    1.0: "s sec secs second seconds sek sekunde sekunden seconde secondes segundos",
    1e-3: "ms Ms MS msec msecs millis millisecond milliseconds",
    1e-6: "us µs μs usec µsec micros microsecond microseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    1e-12: "ps picoseconds",
    1e-15: "fs femtoseconds",
    60.0: "min mins minute minutes minuten minutos",
    3600.0: "h hr Hr hrs hour hours stunden",
    86400.0: "d day days jd JD mjd hjd bjd",
}
_SECONDS = {unit: length for length, units in _SPELLINGS.items() for unit in units.split()}
_BRACKETED = r"(?P<quantity>.*?\S)\s*(?:\((?P<unit>[^()]+)\)|\[(?P<square>[^\[\]]+)\])"
_AFTER_A_SLASH = r"(?P<quantity>[^/\s]+|[^/]*\w{3}[^/\w\s]?)\s*/\s*(?P<unit>%|°|°?[a-zA-Zµμ]{1,3})"
"""As in `Mass/mg`, but not in `speed m/s`."""
_AFTER_A_TIME = r"(?P<quantity>t|.*?(?i:time|zeit|elapsed|stamp))(?:[_ ]in)?[_ .,/]+(?P<unit>\w+)"
LONGEST_NAME = 200
"""A longer name is a sentence, and searching it for a unit would be slow."""
UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckh]?(s|V|A|m|g|Hz|Pa|W|N|T|K)(/\w+.?.?)?(/\w+(\^2)?)?|%|°.?|dB\w*"
    r"|a\.u\.|\d+[a-z]|(?i:deg ?\w*|volts?|amps?|sec|sec(ond|und|unde)e?[sn]?|hh:mm.*|counts)"
)
NUMERIC = re.compile(r"[-+]?\d[\d.,:/eE+ -]*")


def _phrases(text: str) -> frozenset[str]:
    """Words parted by spaces. A hyphen joins the words of one phrase."""
    return frozenset(phrase.replace("-", " ") for phrase in text.split())


TIME_STEMS = ("time", "zeit", "date")
TIMES = _phrases("temps tiempo datum epoch utc unix elapsed uptime jd mjd hjd bjd")
TIME_SPANS = _phrases(
    "year month week day days hour hours minute minutes sec secs second seconds sekunden"
    " msec millis milliseconds micros microseconds"
)
AXIS_STEMS = ("wavelength", "wavenumber", "wellen", "freq")
AXES = _phrases("wave lambda m-z 2theta 2-theta two-theta twotheta raman-shift ramanshift")
AXES_OR_MEASUREMENTS = _phrases(
    "x q nm hz shift ppm mass energy angle theta dept depth distance position"
    " channel sample pixel bin frame scan"
)
QUALIFIERS = _phrases("stamp point step local unix x") | TIME_SPANS
DATE_PARTS = {
    "year": _phrases("year yr yy yyyy jahr"),
    "month": _phrases("month mo mon mm monat"),
    "day": _phrases("day d dd dy tag day-of-month"),
    "day of year": _phrases("doy yday jday day-of-year julian-day"),
    "hour": _phrases("hour hr hh stunde"),
    "minute": _phrases("minute min mn mm"),
    "second": _phrases("second sec ss"),
    "other": _phrases("week weekday day-of-week quarter season hhmm hrmn hh-mm hr-mn hhmmss"),
}
NUMBERINGS = _phrases("no nr number")
KEYS = _phrases(
    "id name sensor channel device station site location subject participant patient node probe"
    " variable parameter metric series band filter well trial run sweep replicate group key symbol"
    " ticker country"
)
KEY_HINTS = _phrases("tag tagname unit source address addr mac room meter machine host topic")
"""Words that often name a key, but have other meanings: `Tag` is also German for a day."""
IDENTIFIERS = NUMBERINGS | _phrases(
    "id uid chk checksum crc crc8 crc16 crc32 serial code zip phone telephone index version"
    " subject station trial run customer client user account invoice ticket employee patient"
    " participant sku"
)
STATES = _phrases(
    "flag flags status state mode label class marker event qc quality annotation bits"
)
TALLIES = _phrases("sat sats satellites nsat nsats numsv num number-of ndays nobs")
SET_POINTS = _phrases(
    "setpoint setpoints set-point sollwert soll target command commanded cmd program lr"
    " learning-rate pwm pw"
)
COUNTS = _phrases("count counts cts cps photon photons events intensity hits")
SPREADS = _phrases(
    "unc uncert uncertainty uncertainties esd sdev stdev stddev stderr std-dev std-err std-error"
    " standard-deviation standard-error rms-err rms-error"
)
"""Words that mean an uncertainty wherever they stand."""
BARE_SPREADS = SPREADS | _phrases("err error errors sigma sig sd std sem fehler")
"""Words that mean one alone, or with another column's name."""
SPREAD_PREFIXES = BARE_SPREADS | _phrases("delta d e u")
SPREAD_SUFFIXES = BARE_SPREADS | {" se", " e"}
CONFIDENCE_LIMIT = re.compile(
    r"\b(ci ?\d\d|\d\d ?ci|[lu]c[il]|conf(idence)? (int|interval|limit|band)|moe"
    r"|(ci|conf|confidence) ?(lo|low|lower|hi|high|up|upper|min|max|l|u|width)\d*"
    r"|(lo|low|lower|hi|high|upper) ?(ci|bound|limit|95|90|99)|margin of error"
    r"|(err|error|sigma|unc) ?(plus|minus|pos|neg|lo|low|lower|hi|high|up|upper))\b"
)
"""Such as `ci95`, `flux_ci_low`, `err_plus` or `upper bound`. `Ci` is a concentration or a unit."""
QUALITY = re.compile(
    r"\b(conf|confidence|likelihood|prob|probability|ivar|invvar|cov|covariance|lqi|[hvpgt]dop"
    r"|dilution of precision|quantile|percentile|q ?(0?25|05|[159]0|[79]5|975|99)|p ?(05|9[059]))\b"
    r"|\b(lower|upper|lwr|upr)( \d+)?$|^(se|var|variance|weights?|wt)( \d+)?$"
    r"|\b(inv var|inverse variance|sample weights?|se fit|snr$)|^quality$|^([hvs] ?acc|97 5|2 5)$"
    r"|^(?!.*(train|val|test|top)).*accuracy"
)
"""What says how good another column is, such as `likelihood`, `yhat_upper` or `q95`."""
RATINGS = _phrases("var variance visibility presence score lo hi lower upper se weight")
"""Words that say so only with a part of that other column's name."""
PARTS = _phrases("epoch segment sweep trial")
"""What numbers the parts of a recording."""


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time. None for any other unit."""
    # Letter case tells seconds from siemens, and hours from henries.
    unit = unit.strip(" .")
    return _SECONDS.get(unit if len(unit) <= len("ms") else unit.lower())


@lru_cache(maxsize=2**16)
def split_unit(name: str) -> tuple[str, str]:
    """The quantity and the unit in `position (m)`, `t [ms]`, `Mass/mg` or `time_s`."""
    if name.isalnum() or len(name) > LONGEST_NAME:
        return name, ""
    if found := re.fullmatch(_BRACKETED, name):
        return found["quantity"], (found["unit"] or found["square"]).strip()
    if found := re.fullmatch(_AFTER_A_SLASH, name):
        return found["quantity"], found["unit"]
    if (found := re.fullmatch(_AFTER_A_TIME, name)) and seconds_in(found["unit"]):
        return found["quantity"], found["unit"]
    return name, ""


def derivative_name(quantity: str, along: str, order: int) -> str:
    """Such as `d2(height)/d(time)2`."""
    power = str(order) if order > 1 else ""
    return f"d{power}({quantity})/d({along}){power}"


def derivative_unit(unit: str, axis_unit: str, order: int) -> str:
    """`m/s` or `m/s^2` for metres along seconds. Empty unless both units are known."""
    if not (unit and axis_unit):
        return ""
    above = f"{{{unit}}}" if "/" in unit else unit
    below = axis_unit if axis_unit.isalpha() else f"{{{axis_unit}}}"
    return f"{above}/{below}" if order == 1 else f"{above}/{below}^{order}"


class Claim(IntEnum):
    """How strongly a name claims that its column is the axis."""

    NONE = 0
    AXIS_OR_MEASUREMENT = 1
    AXIS = 2
    TIME = 3


@lru_cache(maxsize=2**16)
def words(name: str) -> str:
    """A name without its unit, in lower case: `fluxErr (Jy)` gives `flux err`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", split_unit(name)[0])
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _mentions(name: str, phrases: frozenset[str], stems: tuple[str, ...] = ()) -> bool:
    """Whether the name has one of the phrases in it, or a word with one of the stems."""
    single = words(name).split()
    pairs = map(" ".join, pairwise(single))
    return not phrases.isdisjoint([*single, *pairs]) or any(w.startswith(stems) for w in single)


def _last_word(name: str) -> str:
    return words(name).rpartition(" ")[2]


def axis_claim(name: str, unit: str = "") -> Claim:
    """`unit` is one that is stated apart from the name."""
    quantity, unit = split_unit(name)[0], unit or split_unit(name)[1]
    if name.startswith(("d(", "d2(")):  # a derivative names its axis, but is none
        return Claim.NONE
    if words(name) == "t":  # a time or a temperature
        if unit:
            return Claim.TIME if seconds_in(unit) else Claim.NONE
        return Claim.TIME if quantity == "t" else Claim.AXIS_OR_MEASUREMENT
    is_stamp = re.search(r"(^|_)ts$", quantity)  # `Ts` is a surface's temperature
    if is_stamp or _mentions(name, TIMES, TIME_STEMS) or (words(name) in TIME_SPANS and not unit):
        return Claim.TIME
    if _mentions(name, AXES, AXIS_STEMS):
        return Claim.AXIS
    if _mentions(name, AXES_OR_MEASUREMENTS) or seconds_in(unit or name.strip("()[]")):
        return Claim.AXIS_OR_MEASUREMENT
    return Claim.NONE


def is_only_an_axis(name: str) -> bool:
    """True of `time`, `timestamp (ms)` or `x`, but not of `reaction time`."""
    return words(name) in AXES or all(
        word in QUALIFIERS or word.isdigit() or axis_claim(word) >= Claim.AXIS
        for word in words(name).split() or [""]
    )


def is_time(name: str) -> bool:
    """True of `time` or `Date`, but not of `seconds`, which may be how long something took."""
    return _mentions(name, TIMES, TIME_STEMS) and is_only_an_axis(name)


def date_parts(name: str) -> list[str]:
    """The parts of a date that the name may stand for, such as "month" or "minute" for `mm`."""
    return [part for part, phrases in DATE_PARTS.items() if words(name) in phrases]


def spells_out_date_part(name: str) -> bool:
    """True of `day` or `Monat`, but not of `tag`, `mm` or `hr`, which have other meanings."""
    return bool(date_parts(name)) and (len(words(name)) > len("min") or words(name) == "day")


def is_key(name: str) -> bool:
    return _last_word(name) in KEYS or (_last_word(name) in NUMBERINGS and _mentions(name, KEYS))


def hints_at_key(name: str) -> bool:
    return _last_word(name) in KEY_HINTS


def is_identifier(name: str) -> bool:
    return _last_word(name) in IDENTIFIERS and not words(name).startswith("adc")


def is_state(name: str) -> bool:
    return _last_word(name) in STATES


def is_tally(name: str) -> bool:
    """An exact count, such as that of the satellites in view."""
    return _mentions(name, TALLIES) and not is_counts(name)


def is_set_point(name: str) -> bool:
    return _mentions(name, SET_POINTS)


def is_counts(name: str) -> bool:
    """Counts of random events, which are noisy. The word may stand in the unit."""
    return _mentions(name, COUNTS) or _mentions(split_unit(name)[1], COUNTS)


def is_uncertainty(name: str) -> bool:
    """Whether the name says so, whichever column it belongs to."""
    return _mentions(name, SPREADS)


def is_confidence_limit(name: str) -> bool:
    """True of the width or of either end of a confidence interval."""
    ends_in_ci = re.search(r"(^|[ _.])(CI|ci)$", split_unit(name)[0])
    return bool(ends_in_ci or CONFIDENCE_LIMIT.search(words(name)))


def is_quality(name: str, unit: str) -> bool:
    """Whether it rates another column. With a unit of its own, a `weight` is a measurement."""
    is_weighed = words(name).startswith("w") and (unit or split_unit(name)[1])
    is_heading = name[:1].isdigit() and not name.endswith("%")
    return bool(QUALITY.search(words(name))) and not (is_weighed or is_heading)


def rates_one_of(name: str, others: list[str]) -> bool:
    """True of `flux_var` beside `flux`, but not of an `explained variance`."""
    own = set(words(name).split())
    if not (rest := own - RATINGS) or rest == own:
        return False
    return any(rest <= set(words(each).split()) for each in others if each != name)


def numbers_parts(name: str) -> bool:
    return _mentions(name, PARTS)


def is_bare_uncertainty(name: str) -> bool:
    """True of `Err` or `sigma`, which belong to the column before them."""
    return words(name) in BARE_SPREADS or split_unit(name)[0] in ("±", "+/-", "+-")


def uncertainty_of(name: str) -> list[str]:
    """The words of the columns whose uncertainty this may be: `flux` for `flux_err`."""
    said = words(name)
    after = [said.removeprefix(each).strip().removeprefix("of ") for each in SPREAD_PREFIXES]
    before = [said.removesuffix(each).strip() for each in SPREAD_SUFFIXES]
    appended = words(name.removesuffix("_error"))  # --append puts the suffix after the unit
    return sorted({*after, *before, appended} - {said, ""})
