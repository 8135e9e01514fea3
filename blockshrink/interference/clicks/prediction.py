"""Linear prediction of sound, frame by frame."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import Floats, moving_mean, sliding_windows

ORDER = 32
FRAME_SECONDS = 0.02
"""Speech and music are nearly steady for twice this long, which is what one filter is fitted to."""
SWELL = 1.5
"""A frame may have this many times the power of its louder neighbour, at each frequency."""
FLOOR = 1e-7
"""White noise of this relative power is assumed, which keeps empty bands from ruling a filter."""


class Predictor(NamedTuple):
    """A whitening filter for each `frame` samples: shape (frames, ORDER + 1), starting with 1."""

    filters: Floats
    frame: int

    def filter_at(self, index: int) -> Floats:
        return np.asarray(self.filters[index // self.frame])

    def errors(self, values: Floats) -> Floats:
        """What the filters leave of `values`, which are taken to start from silence."""
        padded = np.zeros(len(self.filters) * self.frame + ORDER, np.float32)
        padded[ORDER : ORDER + len(values)] = values
        frames = sliding_window_view(padded, self.frame + ORDER)[:: self.frame]
        filters = self.filters.astype(np.float32)
        parts = [np.convolve(*pair, "valid") for pair in zip(frames, filters, strict=True)]
        return np.concatenate(parts)[: len(values)]


def fit_predictor(values: Floats, rate: float) -> Predictor:
    """Fit a filter to the Hann-weighted samples around each frame: the autocorrelation method."""
    frame = 1 << round(np.log2(FRAME_SECONDS * rate))
    count = -(-len(values) // frame)
    padded = np.zeros((count + 1) * frame)
    padded[frame // 2 : frame // 2 + len(values)] = values
    windowed = sliding_windows(padded, 2 * frame, frame) * np.hanning(2 * frame)
    # The window's ends are so faint that correlating in a circle makes no difference.
    spectra = np.fft.rfft(windowed)
    power = _without_transients(spectra.real**2 + spectra.imag**2)
    covariances = np.fft.irfft(power)[:, : ORDER + 1].copy()
    covariances[:, 0] = covariances[:, 0] * (1 + FLOOR) + 1e-30
    return Predictor(levinson(covariances), frame)


def _without_transients(power: Floats) -> Floats:
    """Spectra, shaped (frames, bins), each limited by the nearest two that do not overlap it.

    A filter that had learned a click's spectrum would hide that click.
    """
    broad = np.pad(moving_mean(power.T, 5).T, ((2, 2), (0, 0)), mode="edge")
    allowed = SWELL * np.maximum(broad[:-4], broad[4:])
    return np.asarray(power * np.minimum(allowed / (broad[2:-2] + 1e-30), 1))


def levinson(covariances: Floats) -> Floats:
    """The prediction-error filter for each row of autocovariances, by Levinson and Durbin."""
    lags = np.ascontiguousarray(covariances.T)
    filters = np.zeros_like(lags)
    filters[0], power = 1, lags[0].copy()
    for order in range(1, len(lags)):
        reflection = -np.einsum("lf,lf->f", filters[:order], lags[order:0:-1]) / power
        filters[1 : order + 1] += reflection * filters[order - 1 :: -1]
        power *= 1 - reflection * reflection
    return filters.T
