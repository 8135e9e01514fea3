"""Replace many short runs of bytes at once."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Integers, positions_by_key
from blockshrink.formats.table.bulk import byte_windows


class Edits(NamedTuple):
    """The bytes from each start to each stop give way to a new text.

    `texts` holds the new texts end to end, and `lengths` the length of each.
    """

    starts: Integers
    stops: Integers
    texts: bytes
    lengths: Integers


def insertions(offsets: Integers, texts: list[bytes]) -> Edits:
    return Edits(offsets, offsets, b"".join(texts), np.fromiter(map(len, texts), int, len(texts)))


def splice(data: bytes, first: int, stop: int, edits: list[Edits]) -> bytes:
    """`data[first:stop]` with the edits made. Those at one offset keep the order of the list."""
    if not edits:
        return data[first:stop]
    starts = np.concatenate([each.starts for each in edits]) - first
    stops = np.concatenate([each.stops for each in edits]) - first
    lengths = np.concatenate([each.lengths for each in edits])
    source = b"".join([data[first:stop], *(each.texts for each in edits)])
    origins = stop - first + np.cumsum(lengths) - lengths
    if len(edits) > 1:
        order = np.argsort(starts, kind="stable")
        starts, stops, lengths, origins = (
            each[order] for each in (starts, stops, lengths, origins)
        )

    # The result alternates between what is kept and what is new, and ends with what is kept.
    run_starts, run_lengths = np.empty((2, 2 * len(starts) + 1), int)
    run_starts[0], run_starts[1::2], run_starts[2::2] = 0, origins, stops
    run_lengths[0::2] = np.concatenate((starts, [stop - first])) - run_starts[0::2]
    run_lengths[1::2] = lengths
    return joined_runs(source, run_starts, run_lengths)


def joined_runs(source: bytes, starts: Integers, lengths: Integers) -> bytes:
    """The slices of `source` with these starts and lengths, end to end.

    All slices of one length are copied in one step.
    """
    ends = np.cumsum(lengths)
    result = bytearray(int(ends[-1]))
    for members in positions_by_key(lengths):
        if length := int(lengths[members[0]]):
            copied = byte_windows(source, length)[starts[members]]
            byte_windows(result, length)[ends[members] - length] = copied
    return bytes(result)
