"""The derivative of a denoised window along its axis."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import ScaledWindow


def differentiate(
    chunk: Chunk,
    window: Window,
    scaled: ScaledWindow | None,
    blended: Blended | None,
    *,
    order: int,
    rate: float | None,
) -> tuple[Floats, Floats]:
    """The derivative of `chunk.restored`, and its standard errors."""
    times = np.arange(len(window.values)) / (rate or 1) if window.times is None else window.times
    values, errors = chunk.restored, chunk.errors
    assert errors is not None
    for _ in range(order):
        values, errors = np.gradient(values, times), errors / np.abs(np.gradient(times))
    return values, errors
