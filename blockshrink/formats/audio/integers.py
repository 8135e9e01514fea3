"""Where a sample's bits lie, if there are fewer of them than its bytes have room for.

The standards put them at the top. `arecord -f S24_LE` writes the same header and puts them at the
bottom, and some programs use more bits than they state. So the samples themselves are asked.
"""

import numpy as np

from blockshrink.formats import codings
from blockshrink.formats.audio.chunks import Span
from blockshrink.formats.codings import Coding
from blockshrink.formats.grid import Grid
from blockshrink.signals import BLOCK

EXACT_BITS = 53
"""As many as float64 holds."""


def integer_coding(
    samples: Span, *, channels: int, size: int, bits: int, order: str, unsigned: bool = False
) -> Coding:
    """The coding of integers of `size` bytes, of which the header says that `bits` are used."""
    every_bit = codings.pcm(size, min(8 * size, EXACT_BITS), order, unsigned=unsigned)
    count = samples.size // size
    if bits >= min(8 * size, EXACT_BITS) or not count:
        return every_bit

    (lane,) = Grid(samples.path, samples.start, every_bit, (count,)).lanes()
    uses_low_bits, lowest, highest = False, 0.0, 0.0
    leaps, wrapped_leaps = 0.0, 0.0
    for start in range(0, count, BLOCK):
        values = lane[start : start + BLOCK]
        uses_low_bits |= bool(np.any(values * 2.0 ** (bits - 1) % 1))
        as_low = values * 2.0 ** (8 * size - bits)
        lowest, highest = min(lowest, as_low.min()), max(highest, as_low.max())
        if lowest >= 0 and highest < 2:
            wrapped = np.where(as_low >= 1, as_low - 2, as_low)
            leaps += np.abs(as_low[channels:] - as_low[:-channels]).sum()
            wrapped_leaps += np.abs(wrapped[channels:] - wrapped[:-channels]).sum()

    if not unsigned:
        # With zeros above them, negative samples read as large ones, so the sound seems to leap.
        if lowest >= 0 and highest < 2 and wrapped_leaps < leaps:
            return codings.low_pcm(size, bits, order, sign_extended=False)
        if uses_low_bits and lowest >= -1 and highest < 1:
            return codings.low_pcm(size, bits, order, sign_extended=True)
    return every_bit if uses_low_bits else codings.pcm(size, bits, order, unsigned=unsigned)
