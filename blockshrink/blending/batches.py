"""Stack signals that can go through the transforms together.

A short signal spends most of its time on the overhead of each NumPy call, which a batch shares.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, round_up
from blockshrink.bases.undecimated import LOOP_MULTIPLE
from blockshrink.bases.variance import Variance

BATCH_SAMPLES = 2**15
"""Signals are stacked up to about this many samples. More would fall out of the cache."""


class Batch(NamedTuple):
    """Signals as the rows of one array.

    Attributes
    ----------
    indices
        Where each row stood in the list of signals.
    signals, variance
        Shaped (signals, width), and their noise, with one row for each.
    lengths
        Each signal's own length, shaped (signals, 1); None if all fill the width.
    """

    indices: list[int]
    signals: Floats
    variance: Variance
    lengths: Integers | None


def common_width(length: int) -> int:
    """The next of the widths 16, 32, 48, 64, 96, 128, 192, ... 1024, 1280, 1536, ...

    It depends on the signal alone, and so the result does not depend on the signal's company.
    """
    step = 1 << max(length.bit_length() - 2, 0)
    return round_up(length, min(max(step, CELL), LOOP_MULTIPLE))


def batches(
    signals: list[tuple[Floats, Variance]],
    *,
    width: Callable[[int], int],
    kind: Callable[[int], Hashable],
) -> Iterator[Batch]:
    """Group signals of one precision and form of noise, whose lengths give one width and kind."""
    groups = defaultdict(list)
    for index, (signal, (spectrum, profile)) in enumerate(signals):
        n = len(signal)
        groups[width(n), kind(n), signal.dtype, spectrum is None, profile is None].append(index)
    for (columns, *_), indices in groups.items():
        rows = max(BATCH_SAMPLES // max(columns, LOOP_MULTIPLE // 2), 1)
        for first in range(0, len(indices), rows):
            yield _stack(signals, indices[first : first + rows], columns)


def _stack(signals: list[tuple[Floats, Variance]], indices: list[int], width: int) -> Batch:
    samples = [signals[index][0] for index in indices]
    variances = [signals[index][1] for index in indices]
    spectra = [each.spectrum for each in variances if each.spectrum is not None]
    profiles = [each.profile for each in variances if each.profile is not None]
    variance = Variance(
        spectrum=np.array(spectra) if spectra else None,
        profile=_rows(profiles, width) if profiles else None,
    )
    lengths = np.array([[len(each)] for each in samples])
    return Batch(
        indices, _rows(samples, width), variance, lengths if lengths.min() < width else None
    )


def _rows(arrays: list[Floats], width: int) -> Floats:
    """The arrays one above the other, each followed by zeros up to `width`."""
    stacked = np.zeros((len(arrays), width), arrays[0].dtype)
    for row, values in zip(stacked, arrays, strict=True):
        row[: len(values)] = values
    return stacked
