"""Units: where a name holds one, how long a unit of time is, and the unit of a derivative."""

import re

_SECONDS = {
    r"s|secs?|se[ck](ond|und)e?[ns]?|segundos?": 1.0,
    r"ms|Ms|MS|msecs?|millis|millise[ck]\w*": 1e-3,
    r"[uµμ]s|[uµμ]secs?|micros|microse[ck]\w*": 1e-6,
    r"ns|nsecs?|nanos|nanose[ck]\w*": 1e-9,
    r"ps|picose[ck]\w*": 1e-12,
    r"fs|femtose[ck]\w*": 1e-15,
    r"mins?|minut[eo][ns]?": 60.0,
    r"h|Hr|hrs?|hours?|stunden?": 3600.0,
    r"d|days?|JD|[bhm]?jd": 86400.0,
}
_BRACKETED = re.compile(r"(?P<quantity>.*?\S)\s*(?:\((?P<unit>[^()]+)\)|\[(?P<square>[^\[\]]+)\])")
_AFTER_A_SLASH = re.compile(
    r"(?P<quantity>[^/\s]+|[^/]*\w{3}[^/\w\s]?)\s*/\s*(?P<unit>%|°|°?[a-zA-Zµμ]{1,3})"
)
"""As in `Mass/mg`, but not in `speed m/s`."""
_AFTER_A_TIME = re.compile(
    r"(?P<quantity>t|.*(?i:time|zeit|elapsed|stamp))(?:[_ ]in[_ ]|[_ .,/]+)(?P<unit>\w+)"
)


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time. None for any other unit."""
    # Letter case tells seconds from siemens, and hours from henries.
    unit = unit.strip(" .")
    unit = unit if len(unit) <= len("ms") else unit.lower()
    return next((length for form, length in _SECONDS.items() if re.fullmatch(form, unit)), None)


def split_unit(name: str) -> tuple[str, str]:
    """The quantity and the unit in `position (m)`, `t [ms]`, `Mass/mg` or `time_s`."""
    if found := _BRACKETED.fullmatch(name):
        return found["quantity"], (found["unit"] or found["square"]).strip()
    if found := _AFTER_A_SLASH.fullmatch(name):
        return found["quantity"], found["unit"]
    if (found := _AFTER_A_TIME.fullmatch(name)) and seconds_in(found["unit"]):
        return found["quantity"], found["unit"]
    return name, ""


def derivative_unit(unit: str, axis_unit: str, order: int) -> str:
    """`m/s` or `m/s^2` for metres along seconds. Empty unless both units are known."""
    if not (unit and axis_unit):
        return ""
    above = f"{{{unit}}}" if "/" in unit else unit
    below = axis_unit if axis_unit.isalpha() else f"{{{axis_unit}}}"
    return f"{above}/{below}" if order == 1 else f"{above}/{below}^{order}"
