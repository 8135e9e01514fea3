"""A signal in which some samples are replaced, without a copy of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples


@dataclass(frozen=True, eq=False, kw_only=True)
class Repair:
    """What to do about the spikes of some part of a signal.

    Attributes
    ----------
    indices, values
        The samples to replace, in ascending order, and what to put there.
    listed
        The indices to report, and `count` the spikes that they belong to.
    error_norm
        The Euclidean length of the errors that the replacements are expected to have.
    """

    indices: Integers
    values: Floats
    listed: Integers
    count: int
    error_norm: float


def joined(repairs: Sequence[Repair]) -> Repair:
    """One repair from those of consecutive parts."""
    return Repair(
        indices=np.concatenate([each.indices for each in repairs]),
        values=np.concatenate([each.values for each in repairs]),
        listed=np.concatenate([each.listed for each in repairs]),
        count=sum(each.count for each in repairs),
        error_norm=float(np.hypot.reduce([each.error_norm for each in repairs])),
    )


@dataclass(frozen=True, eq=False)
class Patched:
    """`source`, with `values` in place of the samples at the ascending `indices`."""

    source: Samples
    indices: Integers
    values: Floats

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, span: slice, /) -> Floats:
        start, stop, _ = span.indices(len(self))
        samples = np.array(self.source[start:stop], float)
        within = slice(*self.indices.searchsorted((start, stop)))
        samples[self.indices[within] - start] = self.values[within]
        return samples


def blocks(segments: Sequence[range], *, size: int, margin: int) -> Iterator[tuple[range, range]]:
    """Cut each segment evenly into blocks of at most `size`; yield each, and it with margins."""
    for segment in segments:
        count = max(-(-len(segment) // size), 1)
        ends = (segment.start + len(segment) * number // count for number in range(count + 1))
        for start, stop in pairwise(ends):
            wider = range(max(start - margin, segment.start), min(stop + margin, segment.stop))
            yield range(start, stop), wider


def spread_over(spans: Sequence[range], count: int) -> list[range]:
    """At most `count` of the `spans`, evenly spaced among them."""
    count = min(count, len(spans))
    return [spans[(2 * number + 1) * len(spans) // (2 * count)] for number in range(count)]
