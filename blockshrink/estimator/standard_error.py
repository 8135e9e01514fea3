"""Each denoised sample's standard error."""

import numpy as np

from blockshrink.arrays import CELL, Floats
from blockshrink.blending.methods import Blended
from blockshrink.estimator.scaling import ScaledWindow


def standard_errors(window: ScaledWindow, blended: Blended) -> Floats:
    """In units of `window.unit`, shape (n,)."""
    per_cell = np.sqrt(blended.estimate.weighted_divergence.clip(0) / CELL)
    return np.repeat(per_cell, CELL)[: len(window.signal)]
