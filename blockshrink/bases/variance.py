"""How noise is spread over frequency and time, from which each coefficient's variance follows."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers

FREQUENCIES = np.linspace(0, 0.5, 2049)
"""Where noise spectra are sampled, in cycles per sample."""


class Variance(NamedTuple):
    """Noise power as the product `spectrum(frequency) * profile(time)`.

    Attributes
    ----------
    spectrum
        Power at `FREQUENCIES`, with a mean of 1, shaped (..., 2049). None for white noise.
    profile
        Variance of each sample, shaped (..., samples). None for a variance of 1 throughout.
    """

    spectrum: Floats | None = None
    profile: Floats | None = None

    def at(self, frequencies: Floats, rows: Integers | None = None) -> Floats | float:
        """The spectrum at `frequencies`, in cycles per sample, shaped (..., frequencies).

        With `rows`, each frequency is looked up only in the spectrum of the signal in that row.
        """
        if self.spectrum is None:
            return 1.0
        spacing = FREQUENCIES[1]
        places = np.minimum(frequencies, FREQUENCIES[-1]) / spacing
        below = np.minimum(places.astype(int), len(FREQUENCIES) - 2)
        if rows is None or self.spectrum.ndim == 1:
            left, right = self.spectrum[..., below], self.spectrum[..., below + 1]
        else:
            left, right = self.spectrum[rows, below], self.spectrum[rows, below + 1]
        return np.asarray(left + (places - below) * (right - left))

    def through(self, window: Floats) -> Floats | float:
        """The spectrum as the Fourier bins of a frame under `window` see it, leakage included.

        Returns shape (..., bins): the transform of the noise's autocovariance times the window's.
        """
        if self.spectrum is None:
            return 1.0
        size = len(window)
        overlap = np.fft.irfft(np.abs(np.fft.rfft(window.astype(float), 2 * size)) ** 2)
        lags = min(size, len(FREQUENCIES) - 1)
        covariance = np.fft.irfft(self.spectrum)[..., :lags] * (overlap[:lags] / overlap[0])
        bins = 2 * np.fft.rfft(covariance, size).real - covariance[..., :1]
        return np.asarray(np.maximum(bins, self.spectrum.min(-1, keepdims=True)), window.dtype)

    def overall(self, length: int) -> Floats | float:
        """Mean of the profile over the first `length` samples, shaped (..., 1)."""
        if self.profile is None:
            return 1.0
        return np.asarray(self.profile[..., :length].mean(-1, keepdims=True))
