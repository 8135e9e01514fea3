"""A channel's windows: where they lie, and their samples in units of the noise."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Mask, group_sums, median, round_up
from blockshrink.bases.clock import OFF_GRID, has_equal_steps
from blockshrink.bases.expansion import Variance
from blockshrink.estimator.record import Window
from blockshrink.noise.discrete import noisy_samples
from blockshrink.noise.model import SHORTEST, NoiseModel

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


def cut_into_spans(segment: range, size: int, seams: Iterable[int] = ()) -> list[Span]:
    """Windows of up to `size` samples that between them write each index of `segment` once.

    One fades into the next at each of the ascending `seams` that has room for that.
    """
    ends, beyond = [segment.start], OVERLAP // 2
    for seam in seams:
        if ends[-1] + beyond < seam < segment.stop - beyond:
            ends.append(seam)
    spans = []
    for start, stop in pairwise((*ends, segment.stop)):
        lead, tail = start > segment.start, stop < segment.stop
        part = _even_spans(range(start - beyond * lead, stop + beyond * tail), size)
        first, last = start - FADE // 2 * lead, stop - FADE // 2 * tail
        spans += [Span(r, range(max(w.start, first), min(w.stop, last))) for r, w in part]
    return spans


def _even_spans(segment: range, size: int) -> list[Span]:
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


# --------------------------------------------------------------------------------------------------
# Express a window in units of its noise, which is what every transform and rule expects.


SINGLE_PRECISION = 3e4
"""Up to this many noise deviations, float32 rounds by under a hundredth of the noise."""
TALLEST = 1e9
"""A spike of more noise deviations than this loses the same as one of this height."""


class ScaledWindow(NamedTuple):
    """A window's samples, centred and divided by `unit`. Arrays have shape (n,).

    Attributes
    ----------
    signal
        Float32 where that is exact enough. Straight lines stand in for missing samples.
    variance
        How the noise, now of about unit variance, is spread over frequency and time.
    unit
        The noise's standard deviation times the strength, in the channel's own units.
    present
        Which samples are not missing; None if all are there.
    noisy
        Which samples are neither missing nor in a constant run; None if all are noisy.
    times
        The window's times, if it has any.
    """

    signal: Floats
    variance: Variance
    unit: float
    present: Mask | None
    noisy: Mask | None
    times: Floats | None

    def odd_steps(self) -> float:
        """The share of the samples that are missing, or follow an unusual step."""
        missing = 0.0 if self.present is None else 1 - float(self.present.mean())
        if self.times is None or has_equal_steps(self.times):
            return missing
        steps = np.abs(np.diff(self.times))
        return missing + float(np.mean(np.abs(steps - median(steps)) > OFF_GRID * median(steps)))


def scale(window: Window, noise: NoiseModel, strength: float) -> ScaledWindow | None:
    """Make a window ready for the transforms; None if there is too little noise to work on."""
    if not noise.sigma * strength:
        return None
    values, noisy = window.values, noisy_samples(window.values)
    known = values if noisy is None else values[noisy]
    if len(known) < SHORTEST:
        return None
    present = None if noisy is None or np.isfinite(values).all() else np.isfinite(values)

    limit = TALLEST * noise.sigma * strength
    if not known.max() / 2 - known.min() / 2 < limit:
        middle = median(known)
        values, known = (each.clip(middle - limit, middle + limit) for each in (values, known))
    level, variance = noise.in_window(
        values, start=window.start, noisy=noisy, uncertainties=window.uncertainties
    )
    unit = noise.sigma * math.sqrt(level) * strength
    if not unit:
        return None

    centred = values - float(known.mean())
    if present is not None:
        centred = np.interp(np.arange(len(values)), np.flatnonzero(present), centred[present])
    small = max(centred.max(), -centred.min()) < SINGLE_PRECISION * unit
    signal = np.multiply(centred, 1 / unit, np.empty(len(values), "f4" if small else "f8"))
    return ScaledWindow(signal, variance, unit, present, noisy, window.times)


# --------------------------------------------------------------------------------------------------
# Go from samples to cells and back.


_FROM_CENTRE = (np.arange(CELL, dtype=np.float32) + 0.5) / CELL - 0.5
_TENTS = np.array([(1 - np.abs(_FROM_CENTRE - cell)).clip(0) for cell in (-1, 0, 1)])
"""The weight of the cell before, the cell itself and the cell after, at each sample of a cell."""


def cell_means(values: Floats) -> Floats:
    """The mean of each cell along the last axis. The last cell may be short."""
    means = group_sums(values) / np.float64(CELL)
    if rest := values.shape[-1] % CELL:
        means[..., -1] *= CELL / rest
    return means


def per_sample(per_cell: Floats, n: int) -> Floats:
    """Straight lines from the centre of each cell to the next, as float32 of shape (n,)."""
    around = np.empty((len(per_cell), 3), np.float32)
    around[:, 1], around[1:, 0], around[:-1, 2] = per_cell, per_cell[:-1], per_cell[1:]
    around[0, 0], around[-1, 2] = per_cell[0], per_cell[-1]
    return np.asarray(around @ _TENTS).ravel()[:n]
