"""A sample rate that the preamble states, for a table that has no time of its own."""

import re

import numpy as np

from blockshrink.formats.document import Axis
from blockshrink.formats.table.arrangement import Panel, Series
from blockshrink.formats.table.rulers import Rank
from blockshrink.formats.table.units import seconds_in

_STATEMENT = (
    r"(?i:sampl(?:e|ing)[ _]?(?:(?P<rate>rate|freq\w*)|interval|period))"
    r" *(?:[(\[](?P<before>[\w/]+)[)\]])?[\"' \t]*[:=,;\t ][\"'=,;\t ]*"
    r"(?P<number>\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)(?!,\d)[\"',;\t ]*(?P<after>[\w/]*)"
)
_RATE_UNIT = r"(?P<prefix>[kMG]?)(?i:hz|sa?/s|sps)|"
_PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9}


def stated_interval(preamble: str) -> float | None:
    """The seconds between samples, if all statements agree. A rate without a unit is in Hz."""
    if "sampl" not in preamble.lower():
        return None
    intervals = set()
    for found in re.finditer(_STATEMENT, preamble):
        number, unit = float(found["number"]), found["before"] or found["after"]
        if not found["rate"]:
            intervals.add(number * (seconds_in(unit) or 0))
        elif number and (hertz := re.fullmatch(_RATE_UNIT, unit)):
            intervals.add(1 / (number * _PREFIXES.get(hertz["prefix"], 1)))
    interval = intervals.pop() if len(intervals) == 1 else 0
    return interval if 0 < interval < np.inf else None


def with_interval(panel: Panel, interval: float) -> Panel:
    """The panel along time, if it had no axis or one that only counts its samples."""
    ruler = panel.ruler
    if ruler and ruler.rank not in (Rank.ROW_COUNT, Rank.FITTING_NAME):
        return panel
    if ruler and not (ruler.columns[0].whole and ruler.trend.is_ramp):
        return panel

    def timed(series: Series) -> Series:
        axis = series.axis or Axis("", np.arange(len(series.of(panel.columns[0].numbers))))
        seconds = interval * axis.positions[:]
        axis = axis._replace(name="time (s)", positions=seconds, unit="s", seconds=1.0)
        return series._replace(axis=axis)

    if not ruler and panel.series[0].axis:
        return panel
    return panel._replace(series=list(map(timed, panel.series)), is_ordered=True)
