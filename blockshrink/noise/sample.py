"""Noise learned from a recording of nothing else."""

import math

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.stft import spectra
from blockshrink.bases.variance import FREQUENCIES
from blockshrink.errors import DataError
from blockshrink.noise.model import NoiseModel

SHORTEST = 32
FRAMES = 32
"""Frames are this much shorter than the sample, which trades resolution for steadiness."""
LONGEST_FRAME = 2 * (len(FREQUENCIES) - 1)


def from_sample(values: Floats) -> NoiseModel:
    """The level and spectrum of `values`; the spectrum is dropped if it is flat within chance."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    n = len(values)
    if n < SHORTEST or not np.ptp(values):
        fault = "is constant" if n >= SHORTEST else f"has only {n} values"
        raise DataError(f"the noise sample {fault}. Give at least {SHORTEST} samples of noise")
    size = int(np.clip(1 << (n // FRAMES).bit_length() - 1, 16, LONGEST_FRAME))
    centred = (values - values.mean()) / values.std()
    frames = np.abs(spectra(centred, size, size // 2)) ** 2
    power = moving_mean(frames.mean(axis=0), 2)
    sigma = float(values.std(ddof=1))
    if power.std() < 1.5 * power.mean() / math.sqrt(len(frames)):
        return NoiseModel("white", sigma, math.sqrt(2 / n), "white, as in the noise sample")
    spectrum = np.interp(FREQUENCIES, np.fft.rfftfreq(size), power)
    spectrum = np.maximum(spectrum / spectrum.mean(), 1e-6)
    error = math.sqrt(2 * np.mean(spectrum**2) / n)
    return NoiseModel("colored", sigma, error, "colored, as in the noise sample", spectrum)
