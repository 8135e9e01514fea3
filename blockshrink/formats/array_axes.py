"""Lines of a matrix that hold an axis, such as time or wavelength, and no measurements.

An array has no names, so an axis is known by being unlike the lines beside it.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.formats.document import BLOCK

FEWEST = 8
"""Fewer values may be in order by chance."""
COMPARED = 16
"""This many lines are looked at, from the first on, and the last one too."""
STEP_TOLERANCE = 0.01
MOST_STEPS = 0.9
"""An even axis may have a few other steps, where it jumps or starts again."""


class MatrixAxes(NamedTuple):
    """The indices of the rows and of the columns that are axes."""

    rows: list[int]
    columns: list[int]


def find_axes(matrix: Floats) -> MatrixAxes:
    # The corner is left out. Between two axes it belongs to neither, and holds anything.
    return MatrixAxes(rows=_axis_rows(matrix[:, 1:]), columns=_axis_rows(matrix.T[:, 1:]))


def _axis_rows(matrix: Floats) -> list[int]:
    """Rows with even steps among others without; or the first, if it alone is in order."""
    count, length = matrix.shape
    if count < 2 or length < FEWEST:
        return []
    judged = matrix[:, : max(BLOCK // count, 4096)]
    with np.errstate(invalid="ignore", over="ignore"):
        indices = sorted({*range(min(count, COMPARED)), count - 1})
        steps = {index: np.diff(judged[index].astype(float)) for index in indices}
        even = [index for index in indices if _is_even(steps[index])]
        others = [index for index in indices if index not in even]
        monotonic = [index for index in others if _is_monotonic(steps[index])]
        straight = [index for index in monotonic if _is_straight(steps[index])]
    if len(even) > max(len(others), 2) or not others:
        return []
    # Beside an even axis, a line that only rises is a measurement, such as a heating curve.
    return even or ([0] if [0] in (monotonic, straight) else [])


def _is_even(steps: Floats) -> bool:
    usual = np.sort(steps)[len(steps) // 2]
    return bool(np.mean(np.abs(steps - usual) < STEP_TOLERANCE * abs(usual)) >= MOST_STEPS)


def _is_straight(steps: Floats) -> bool:
    """Whether the values stay within a step of a straight line, as an even axis does if rounded."""
    return bool(np.abs(np.cumsum(steps - steps.mean())).max() < abs(steps.mean()))


def _is_monotonic(steps: Floats) -> bool:
    moving = np.count_nonzero(steps) > len(steps) / 2
    return bool(moving and (np.all(steps >= 0) or np.all(steps <= 0)))
