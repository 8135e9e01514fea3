"""Units: where a name holds one, how long a unit of time is, and the unit of a derivative."""

import re
from functools import lru_cache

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


def derivative_unit(unit: str, axis_unit: str, order: int) -> str:
    """`m/s` or `m/s^2` for metres along seconds. Empty unless both units are known."""
    if not (unit and axis_unit):
        return ""
    above = f"{{{unit}}}" if "/" in unit else unit
    below = axis_unit if axis_unit.isalpha() else f"{{{axis_unit}}}"
    return f"{above}/{below}" if order == 1 else f"{above}/{below}^{order}"
