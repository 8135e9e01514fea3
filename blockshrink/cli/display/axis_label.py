"""How a position along a signal is written: in its axis's unit, as a date, or as a count."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.signals import Signal

DAY = 86_400
STEPS_SEEN = 9
MOST_DIGITS = 15
"""Significant digits that a float64 always holds."""


class AxisLabel(NamedTuple):
    """What a signal's axis measures. Without an axis, `name` says what is counted.

    `step` is the usual distance between samples, which sets how precisely a position is written.
    It is 0 if that is not known.
    """

    name: str = "sample"
    unit: str = ""
    is_date: bool = False
    step: float = 0.0

    def place(self, index: int, position: float | None) -> str:
        """Where the sample at `index` lies, given its `position` on the axis if it has one."""
        if position is None or not math.isfinite(position):
            return f"{'row' if self.name == 'row' else 'sample'} {index + 1:,}"
        if self.is_date:
            return self.date(position).replace("T", " ")
        digits = MOST_DIGITS
        if self.step and position:  # enough to show a tenth of a step
            digits = math.floor(math.log10(abs(position))) - math.floor(math.log10(self.step)) + 2
        rounded = float(f"{position:.{min(max(digits, 1), MOST_DIGITS)}g}")
        unit = f"({self.unit})" if self.unit[:1].isdigit() else self.unit  # such as 1/cm
        return f"{rounded:.{MOST_DIGITS}g} {unit}".rstrip()

    def date(self, seconds: float) -> str:
        """Seconds since 1970 in ISO 8601, without the parts that say nothing."""
        if self.step >= DAY and seconds % DAY == 0:
            return str(np.datetime64(round(seconds / DAY), "D"))
        if self.step >= 1 or seconds % 1 == 0:
            return str(np.datetime64(round(seconds), "s"))
        return str(np.datetime64(round(1000 * seconds), "ms"))


def axis_label(signal: Signal, rate: float | None) -> AxisLabel:
    """The label of the signal's own axis, or else of the time that `rate` in Hz gives it."""
    if axis := signal.axis:
        first = axis.positions[: STEPS_SEEN + 1].tolist()
        steps = sorted(abs(b - a) for a, b in pairwise(first) if a != b and math.isfinite(b - a))
        step = steps[len(steps) // 2] if steps else 0
        return AxisLabel(axis.name, axis.stated_unit, axis.is_date, step)
    if rate:
        return AxisLabel("time (s)", "s", step=1 / rate)
    return AxisLabel("sample" if signal.rows is None else "row")
