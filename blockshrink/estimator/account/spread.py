"""How much a denoised signal still varies, which tells whether it became a flat line."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blockshrink.arrays import Floats, median

SAMPLED = 255
"""Values that are enough to place the centre."""


@dataclass
class Spread:
    """The mean absolute distance of the finite values from the median of the first part added."""

    centre: float = 0.0
    total: float = 0.0
    count: int = 0

    def add(self, values: Floats) -> Self:
        present = np.isfinite(values)
        if not present.all():
            values = values[present]
        if len(values):
            if not self.count:
                self.centre = median(values[:: 1 + len(values) // SAMPLED])
            self.total += float(np.abs(values - self.centre).sum())
            self.count += len(values)
        return self

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)
