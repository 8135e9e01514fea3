"""What the numbers themselves say about the order that they belong in."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import NORMAL_MAD, Floats, Integers, median
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import STANDARD_ERRORS

JUDGED = 50_000
"""Values that are looked at, from the start of a column."""
MOSTLY = 0.9
"""The share that makes a rule, leaving room for a few dropped or garbled rows."""
STEP_TOLERANCE = 0.02
"""Steps that differ by this share are the same step, rounded."""
CLEARLY_SMOOTHER = 0.8
"""One reading of the rows must be this much less rough than another to overrule it."""
MIXED = 0.6
"""Series were mixed if parting them makes the steps this much smaller."""


class Trend(NamedTuple):
    """How a column moves from row to row.

    `moving` is the share of steps that are not zero. Of those, `onward` is the share that go the
    main way, `turning` the share that change direction, and `even` the share of the usual size.
    """

    moving: float
    onward: float
    turning: float
    even: float

    @property
    def sweeps(self) -> bool:
        """Whether it keeps its direction for many steps at a time."""
        return self.moving > 0 and self.turning * SHORTEST <= 2

    @property
    def is_ramp(self) -> bool:
        """Whether it sweeps in equal steps, as no noisy measurement does."""
        return self.sweeps and min(self.even, self.moving) >= MOSTLY


def judged(values: Floats) -> Floats:
    """The first values that are present."""
    head = values[:JUDGED]
    return head if np.isfinite(head).all() else values[np.isfinite(values)][:JUDGED]


def count_distinct(values: Floats) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(values))))


def trend(values: Floats) -> Trend:
    """Of values that are all present."""
    steps = values[1:] - values[:-1]
    moves = steps[steps != 0]
    if not len(moves):
        return Trend(moving=0, onward=0, turning=0, even=0)
    rising, sizes, count = moves > 0, np.abs(moves), len(moves)
    rises = np.count_nonzero(rising)
    return Trend(
        moving=count / len(steps),
        onward=max(rises, count - rises) / count,
        turning=np.count_nonzero(rising[1:] != rising[:-1]) / count,
        even=np.count_nonzero(np.abs(sizes - median(sizes)) <= STEP_TOLERANCE * sizes) / count,
    )


def rises_alone(first: Trend, others: Iterable[Trend]) -> bool:
    """Whether the `first` never goes back, while each of the `others` does."""
    return first.onward == 1 and all(each.onward < 1 for each in others)


def is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and bool(np.all(steps > 0) or np.all(steps < 0))


def follows_rows(positions: Floats) -> bool:
    """Whether positions rise or fall with the row number, whatever their jitter."""
    if len(positions) < 2 or not np.ptp(positions):
        return False
    ranks = np.argsort(np.argsort(positions, kind="stable"))
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= MOSTLY)


def roughness(earlier: Floats, later: Floats) -> Floats:
    """The mean size of the steps from `earlier` to `later`, for each column of (rows, columns)."""
    sizes = np.abs(later - earlier)
    present = np.isfinite(sizes)
    return np.asarray(sizes.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1))


def ratio(these: Floats, those: Floats) -> float:
    """The geometric mean, over the columns, of one roughness over another. 1 if there is none."""
    known = (these > 0) & (those > 0) & np.isfinite(these + those)
    return float(np.exp(np.log(these[known] / those[known]).mean())) if known.any() else 1.0


def gain_of_parting(values: Floats, codes: Integers) -> float:
    """The roughness of `values` among the rows of each code, over that from row to row."""
    order = np.argsort(codes, kind="stable")
    within = np.flatnonzero(np.diff(codes[order]) == 0)
    apart = roughness(values[order[within], None], values[order[within + 1], None])
    return ratio(apart, roughness(values[:-1, None], values[1:, None]))


def runs_on(firsts: Floats, lasts: Floats) -> bool:
    """Whether blocks of values continue each other, given the first and the last of each.

    If they do, the step from the end of one block to the start of the next is smaller than that
    from the start of one to the end of the next. If order within a block means nothing, the two
    are alike. This is a paired t-test between them. A tall peak adds to both alike, so the spread
    is taken to be no more than that of steps of their usual size.
    """
    near, far = np.abs(firsts[1:] - lasts[:-1]), np.abs(lasts[1:] - firsts[:-1])
    present = np.isfinite(near + far)
    near, far = near[present], far[present]
    if len(far) < 2 or not far.any():
        return False
    gains = (far - near) / far.mean()
    return bool(gains.mean() * math.sqrt(len(gains)) > STANDARD_ERRORS * min(gains.std(ddof=1), 1))


def scatter_over(values: Floats, uncertainties: Floats) -> float:
    """How far the values scatter about their neighbours, in multiples of their uncertainties."""
    count = min(len(values), len(uncertainties), JUDGED)
    variances = uncertainties[:count] ** 2
    expected = np.sqrt(variances[:-2] + 4 * variances[1:-1] + variances[2:])
    sizes = np.abs(np.diff(values[:count], 2)) / expected
    sizes = sizes[np.isfinite(sizes)]
    return median(sizes) / NORMAL_MAD if len(sizes) else math.nan
