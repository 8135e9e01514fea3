"""The times of an array's samples, and the order in which the estimator must see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from blockshrink.api.layout import Layout
from blockshrink.arrays import Floats, Integers
from blockshrink.errors import DataError
from blockshrink.estimator.account.diagnostics import Diagnostics

SMOOTHER = 0.8
"""Labels give the order if the values then travel less than this share of the distance."""


@dataclass(frozen=True)
class Sampling:
    """`times` are in time order, as seconds if they were dates; None if there are none.

    `order` lists the given indices in time order; None if they already were in it.
    """

    times: Floats | None
    are_dates: bool
    breaks: tuple[int, ...]
    order: Integers | None

    @property
    def seconds(self) -> float | None:
        """Plain numbers are taken for seconds too, which only the search for hum relies on."""
        return None if self.times is None else 1.0

    def in_time_order(self, values: Floats) -> Floats:
        return values if self.order is None else values[self.order]

    def in_given_order(self, values: Floats) -> Floats:
        if self.order is None:
            return values
        given = np.empty_like(values)
        given[self.order] = values
        return given

    def with_given_indices(self, diagnostics: Diagnostics) -> Diagnostics:
        """The diagnostics, with each index counting samples in the order that they were given."""
        change, spikes = diagnostics.largest_change, diagnostics.spikes
        if self.order is None:
            return diagnostics
        if change:
            change = replace(change, index=int(self.order[change.index]))
        if spikes:
            spikes = replace(
                spikes, indices=tuple(sorted(self.order[list(spikes.indices)].tolist()))
            )
        return replace(diagnostics, largest_change=change, spikes=spikes)


def sampling_of(layout: Layout, signals: Floats, *, times: Any, breaks: Sequence[int]) -> Sampling:
    """Take the given `times`, or else a DataFrame's own, or its labels if they are times."""
    inside = tuple(sorted({int(index) for index in breaks if 0 < index < layout.length}))
    if times is None:
        times = layout.own_times()
    if times is None:
        times = _labels_as_times(layout.labels(layout.axis), signals[0])
    if times is None:
        return Sampling(times=None, are_dates=False, breaks=inside, order=None)

    positions, are_dates = _as_numbers(layout.column(times) if isinstance(times, str) else times)
    if positions.shape != (layout.length,):
        raise DataError(
            f"times has shape {positions.shape}, and there are {layout.length:,} samples along "
            f"axis {layout.axis}. Give one time for each"
        )
    if not np.isfinite(positions).all():
        raise DataError("some times are missing. Drop those samples, or give each a time")
    order = None
    if not all(map(_is_monotonic, np.split(positions, inside))):
        segment = np.searchsorted(inside, np.arange(len(positions)), side="right")
        order = np.lexsort((positions, segment))
        positions = positions[order]
    return Sampling(times=positions, are_dates=are_dates, breaks=inside, order=order)


def _labels_as_times(labels: Any, values: Floats) -> Any:
    """Dates are times in any order. Numbers out of order are, if they put the `values` in order."""
    if labels is None or labels.dtype.kind not in "Mmfiu" or labels.hasnans:
        return None
    if labels.dtype.kind in "Mm":
        return labels
    numbers = np.asarray(labels, float)
    if not labels.is_unique or _is_monotonic(numbers):
        return labels if labels.is_unique else None
    present = np.isfinite(values)
    as_given, by_label = values[present], values[present][np.argsort(numbers[present])]
    travelled = [np.abs(np.diff(each)).sum() for each in (as_given, by_label)]
    return labels if travelled[1] < SMOOTHER * travelled[0] else None


def _as_numbers(times: Any) -> tuple[Floats, bool]:
    """The times as float64, and whether they were dates or durations, now seconds."""
    # Unless it is asked for datetime64, pandas gives dates with a time zone as objects.
    is_zoned = hasattr(getattr(times, "dtype", None), "tz")
    array = np.asarray(times, "datetime64[ns]" if is_zoned else None)
    if array.dtype.kind == "M":
        array = array - array[:1]
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s"), True
    if array.dtype.kind in "fiu":
        return array.astype(float), False
    try:
        dates = [datetime.fromisoformat(str(each)) for each in array]
        return np.array([(each - dates[0]).total_seconds() for each in dates]), True
    except (ValueError, TypeError) as error:
        raise DataError(
            f"the times are neither numbers nor ISO dates ({error}). Convert them to datetime64"
        ) from error


def _is_monotonic(positions: Floats) -> bool:
    steps = np.diff(positions)
    return bool(np.all(steps >= 0) or np.all(steps <= 0))
