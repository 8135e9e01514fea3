"""Estimate a window whose samples are missing in places."""

import numpy as np

from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator import gaps
from blockshrink.estimator.scaling import ScaledWindow


def is_irregular(window: ScaledWindow) -> bool:
    return window.present is not None


def estimate_irregular(
    window: ScaledWindow, method: Method, *, inner: bool, threads: int | None
) -> Blended:
    """The estimate is `window.signal - removed` at every index, missing ones too."""
    assert window.present is not None
    filled = gaps.fill(window.signal, window.present, window.variance)
    (blended,) = method.estimate([(filled, window.variance)], inner=inner, threads=threads)
    removed = np.asarray(blended.estimate.removed + (window.signal - filled))
    return blended._replace(estimate=blended.estimate._replace(removed=removed))
