"""Work on a long signal in spans, and replace some of its samples without copying the rest."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples


class Nudges(NamedTuple):
    """Small changes to each sample from `start` on, as half-precision multiples of `unit`."""

    start: int
    unit: float
    amounts: Floats

    @classmethod
    def of(cls, start: int, changes: Floats) -> Self:
        unit = float(np.abs(changes).max()) or 1.0
        return cls(start, unit, (changes / unit).astype(np.float16))

    @property
    def stop(self) -> int:
        return self.start + len(self.amounts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Repair:
    """What to do about the spikes of a signal, or of a part of it.

    Attributes
    ----------
    indices, values
        The samples to replace, in ascending order, and what to put there.
    listed, count
        The indices to report, and the number of spikes that they belong to.
    error_norm
        The Euclidean length of the errors that the replacements are expected to have.
    nudges
        What to add afterwards, in ascending order, in the parts whose noise has heavy tails.
    """

    indices: Integers
    values: Floats
    listed: Integers
    count: int
    error_norm: float
    nudges: tuple[Nudges, ...] = ()


def joined(repairs: Sequence[Repair]) -> Repair | None:
    """One repair from those of consecutive parts; None if they found no spike."""
    if not any(each.count for each in repairs):
        return None
    return Repair(
        indices=np.concatenate([each.indices for each in repairs]),
        values=np.concatenate([each.values for each in repairs]),
        listed=np.concatenate([each.listed for each in repairs]),
        count=sum(each.count for each in repairs),
        error_norm=math.hypot(*(each.error_norm for each in repairs)),
        nudges=tuple(nudges for each in repairs for nudges in each.nudges),
    )


@dataclass(frozen=True, eq=False)
class Patched:
    """`source` with the `repair` made as it is read."""

    source: Samples
    repair: Repair

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, span: slice, /) -> Floats:
        start, stop, _ = span.indices(len(self))
        samples, repair = np.array(self.source[start:stop], float), self.repair
        within = slice(*repair.indices.searchsorted((start, stop)))
        samples[repair.indices[within] - start] = repair.values[within]

        first = bisect_right(repair.nudges, start, key=lambda each: each.stop)
        last = bisect_right(repair.nudges, stop - 1, key=lambda each: each.start)
        for nudges in repair.nudges[first:last]:
            low, high = max(start, nudges.start), min(stop, nudges.stop)
            amounts = nudges.amounts[low - nudges.start : high - nudges.start].astype(float)
            samples[low - start : high - start] += nudges.unit * amounts
        return samples


# --------------------------------------------------------------------------------------------------
# Cut a long signal into spans that are worked on one at a time.


def blocks(segments: Sequence[range], *, size: int, margin: int) -> Iterator[tuple[range, range]]:
    """Cut each segment evenly into blocks of at most `size`; yield each, and it with margins."""
    for segment in segments:
        count = max(-(-len(segment) // size), 1)
        ends = (segment.start + len(segment) * number // count for number in range(count + 1))
        for start, stop in pairwise(ends):
            yield range(start, stop), overlap(range(start - margin, stop + margin), segment)


def overlap(*spans: range) -> range:
    return range(max(span.start for span in spans), min(span.stop for span in spans))


def spread_over(spans: Sequence[range], count: int) -> list[range]:
    """At most `count` of the `spans`, evenly spaced among them."""
    count = min(count, len(spans))
    return [spans[(2 * number + 1) * len(spans) // (2 * count)] for number in range(count)]
