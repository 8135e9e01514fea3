"""Cut a segment of any length into overlapping windows, each of which fits in the cache."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, round_up

WINDOW = 2**16
"""Samples transformed at once. Longer windows would fall out of the processor's cache."""
BLOCKWISE_WINDOW = 2**20
"""The same for blockwise rules, whose blocks depend on the length."""
OVERLAP = 4096
"""Neighbouring windows share at least this many samples."""
FADE = 1024
"""In the middle of their overlap, this many samples fade from one window to the next."""


class Span(NamedTuple):
    """The indices that a window `reads`, and those of them that it `writes`.

    A window that follows another fades in over the first `FADE` samples that it writes.
    """

    reads: range
    writes: range

    @property
    def is_inner(self) -> bool:
        """Whether both of the window's ends are thrown away."""
        return self.reads.start < self.writes.start and self.writes.stop < self.reads.stop

    @property
    def written(self) -> slice:
        """Where the written samples lie within the window. They start at a cell's edge."""
        return slice(self.writes.start - self.reads.start, self.writes.stop - self.reads.start)


def cut_into_spans(segment: range, size: int) -> list[Span]:
    """Windows of `size` samples that between them write each index of `segment` once."""
    if len(segment) <= size:
        return [Span(reads=segment, writes=segment)]
    # All windows have the one size that transforms fastest, so they overlap as much as it takes.
    count = -(-(len(segment) - OVERLAP) // (size - OVERLAP))
    starts = np.linspace(segment.start, segment.stop - size, count).astype(int).tolist()
    seams = [
        later + round_up((earlier + size - later) // 2, CELL) - FADE // 2
        for earlier, later in pairwise(starts)
    ]
    written = pairwise((segment.start, *seams, segment.stop))
    return [
        Span(reads=range(start, start + size), writes=range(*ends))
        for start, ends in zip(starts, written, strict=True)
    ]
