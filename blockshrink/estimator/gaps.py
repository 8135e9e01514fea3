"""Straight lines across missing samples, for the spectra that reports and plots show."""

import numpy as np

from blockshrink.arrays import Floats


def bridged(values: Floats) -> Floats:
    """The values less their mean, with straight lines across what is missing."""
    present = np.flatnonzero(np.isfinite(values))
    if not len(present):
        return np.zeros(len(values))
    centred = values[present] - values[present].mean()
    return np.asarray(np.interp(np.arange(len(values)), present, centred))
