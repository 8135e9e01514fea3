"""Noise learned from a recording of nothing else."""

import math

import numpy as np

from blockshrink.arrays import Floats, moving_mean
from blockshrink.bases.expansion import FREQUENCIES
from blockshrink.bases.fourier import spectra
from blockshrink.errors import DataError
from blockshrink.noise.angles import unwrapped
from blockshrink.noise.discrete import noisy_samples
from blockshrink.noise.model import NoiseModel

SHORTEST = 32
FRAMES = 32
"""Frames are this many times shorter than the sample, which trades resolution for steadiness."""
LONGEST_FRAME = 2 * (len(FREQUENCIES) - 1)
FINER = 4
"""Narrow lines are sought in frames that are this many times longer."""
LINE_BINS, LINE_THRESHOLD = 5, 6
"""The finer spectrum counts where, over so many bins, it departs by so many times its variance."""
FLAT = 1.5
"""A spectrum is flat if it scatters by less than this many times what chance would give."""
WEAKEST = 1e-6
"""No frequency has less than this share of the mean power, which single precision could lose."""


def from_sample(values: Floats) -> NoiseModel:
    """The level and spectrum of `values`; the spectrum is dropped if it is flat within chance.

    Missing values and digital silence are left out, since they would dilute the level.
    """
    values = unwrapped(np.asarray(values, float))[:]
    noisy = noisy_samples(values)
    enough = noisy is not None and np.count_nonzero(noisy) >= SHORTEST
    values = values[noisy if enough else np.isfinite(values)]
    n = len(values)
    if n < SHORTEST or not np.ptp(values):
        fault = "is constant" if n >= SHORTEST else f"has only {n} values"
        raise DataError(f"the noise sample {fault}. Give at least {SHORTEST} samples of noise")
    centred = values - values.mean()
    largest = float(np.abs(centred).max())  # dividing by it keeps the squares in range
    sigma = largest * float((centred / largest).std(ddof=1))
    standard = centred / sigma

    size = int(np.clip(1 << (n // FRAMES).bit_length() - 1, 16, LONGEST_FRAME))
    power, frames = _welch(standard, size)
    power = moving_mean(power, 2)
    if power.std() < FLAT * power.mean() / math.sqrt(frames):
        return NoiseModel(
            "white", sigma, math.sqrt(2 / n), "white, as in the noise sample", is_known=True
        )
    if n >= FINER * size:
        power = _with_lines(power, standard, min(FINER * size, LONGEST_FRAME))
    spectrum = _resampled(power, FREQUENCIES)
    spectrum = np.maximum(spectrum / spectrum.mean(), WEAKEST)
    error = math.sqrt(2 * np.mean(spectrum**2) / n)
    return NoiseModel(
        "colored", sigma, error, "colored, as in the noise sample", spectrum, is_known=True
    )


def _welch(values: Floats, size: int) -> tuple[Floats, int]:
    """Welch's mean power of half-overlapping frames of `size` samples, and their count."""
    power = np.abs(spectra(values, size, size // 2)) ** 2
    return power.mean(axis=0) + WEAKEST**2, len(power)


def _with_lines(coarse: Floats, values: Floats, size: int) -> Floats:
    """The spectrum at the resolution of `size` samples, where that shows more than chance.

    This is block James-Stein shrinkage of the finer spectrum's logarithm toward the `coarse` one.
    """
    fine, frames = _welch(values, size)
    smooth = _resampled(coarse, np.fft.rfftfreq(size))
    departure = np.log(fine / smooth)
    strength = frames * moving_mean(departure**2, LINE_BINS)
    kept = 1 - LINE_THRESHOLD / np.maximum(strength, LINE_THRESHOLD)
    return np.asarray(smooth * np.exp(kept * departure))


def _resampled(power: Floats, frequencies: Floats) -> Floats:
    return np.interp(frequencies, np.linspace(0, 0.5, len(power)), power)
