"""An array of samples inside a binary file, read and rewritten a stretch at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.formats.codings import Coding
from blockshrink.formats.document import Signal, Writing

KEPT_MAPPED = 2**26
"""Larger arrays are mapped anew for each stretch, so that their pages do not pile up in memory."""
MAX_SIGNALS = 100_000


@dataclass(frozen=True)
class Grid:
    """A C-ordered array at `offset`. Its lanes run along `axis`, and are counted from 0."""

    path: Path
    offset: int
    coding: Coding
    shape: tuple[int, ...]
    axis: int = 0
    access: Literal["r", "r+"] = "r"

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.coding.dtype.itemsize

    @property
    def across(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    def lanes(self) -> list["Lane"]:
        count = math.prod(self.across)
        if count > MAX_SIGNALS:
            raise DataError(
                f"it holds {count:,} signals, and the limit is {MAX_SIGNALS:,}. "
                "Check --axis, or split the file"
            )
        return [Lane(self, index) for index in np.ndindex(self.across)]

    def raw(self, index: tuple[int, ...]) -> Floats:
        array = self._kept if self.size <= KEPT_MAPPED else self._map()
        place: Any = (*index[: self.axis], slice(None), *index[self.axis :])
        return np.asarray(array[place])

    @cached_property
    def _kept(self) -> Floats:
        return self._map()

    def _map(self) -> Floats:
        mapped = np.memmap(self.path, self.coding.dtype, self.access, self.offset, self.shape)
        return np.asarray(mapped)


@dataclass(frozen=True)
class Lane:
    grid: Grid
    index: tuple[int, ...]

    def __len__(self) -> int:
        return self.grid.shape[self.grid.axis]

    def __getitem__(self, stretch: slice) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):  # signalling NaNs are just missing
            return self.grid.coding.decode(self.grid.raw(self.index)[stretch])


class GridWriter:
    """Overwrites the samples that changed, in a copy of the input.

    `lanes` holds the lane of each column. `then` runs last, for files that need encoding.
    """

    def __init__(
        self, lanes: list[Lane], writing: Writing, then: Callable[[], None] = lambda: None
    ):
        if writing.mode == "append":
            raise DataError("--append adds columns to text tables only. Drop it, and use -o")
        self._lanes, self._writing, self._then = lanes, writing, then
        self._clipped = 0

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        stretch, lane = slice(start, start + len(clean)), self._lanes[signal.column - 1]
        old, coding = signal.samples[stretch], lane.grid.coding
        changed = np.isfinite(old)
        if self._writing.mode == "errors":
            assert errors is not None
            new = errors
        elif self._writing.mode == "residual":
            new = np.where(changed, old, 0) - clean
        else:
            new = clean
            if not self._writing.derivative:
                changed &= np.isfinite(clean) & (clean != old)
        where = slice(None) if changed.all() else changed
        values = new[where]
        within = values.clip(*coding.limits)
        self._clipped += int(np.count_nonzero(np.abs(within - values) > 0))
        lane.grid.raw(lane.index)[stretch][where] = coding.encode(within)

    def finish(self) -> list[str]:
        self._lanes = []  # unmaps the file
        self._then()
        return clipping_notes(self._clipped)


def clipping_notes(clipped: int) -> list[str]:
    return [f"{clipped:,} samples were clipped at full scale"] if clipped else []
