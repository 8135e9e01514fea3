"""How noise is spread over frequency and time, from which each coefficient's variance follows."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats

FREQUENCIES = np.linspace(0, 0.5, 2049)
"""Where noise spectra are sampled, in cycles per sample."""


class Variance(NamedTuple):
    """Noise power as `spectrum(frequency) * profile(time)`; None stands for a flat 1.

    `spectrum` is sampled at `FREQUENCIES` and averages 1. `profile` has one entry per sample.
    """

    spectrum: Floats | None = None
    profile: Floats | None = None

    def at(self, frequencies: Floats) -> Floats | float:
        """Relative variance of a pure oscillation at each frequency."""
        if self.spectrum is None:
            return 1.0
        return np.asarray(np.interp(frequencies, FREQUENCIES, self.spectrum))

    def through(self, window: Floats) -> Floats | float:
        """Relative variance of each Fourier bin of a frame under `window`, leakage included."""
        if self.spectrum is None:
            return 1.0
        size = len(window)
        overlap = np.fft.irfft(np.abs(np.fft.rfft(window.astype(float), 2 * size)) ** 2)
        lags = min(size, len(FREQUENCIES) - 1)
        covariance = np.fft.irfft(self.spectrum)[:lags] * overlap[:lags] / overlap[0]
        bins = 2 * np.fft.rfft(covariance, size).real - covariance[0]
        return np.asarray(np.maximum(bins, self.spectrum.min()), window.dtype)

    def overall(self, length: int) -> float:
        """Mean of the profile over the first `length` samples."""
        return 1.0 if self.profile is None else float(self.profile[:length].mean())
