"""Straight lines across missing samples, for the spectra that reports and plots show."""

import numpy as np

from blockshrink.arrays import Floats


def bridged(values: Floats) -> Floats:
    """The values less their mean, with straight lines across what is missing."""
    present = np.flatnonzero(np.isfinite(values))
    if not len(present):
        return np.zeros(len(values))
    return np.interp(np.arange(len(values)), present, values[present] - values[present].mean())
