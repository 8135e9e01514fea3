"""Estimate the waveform of one click, given a linear predictor of the sound under it.

The sound is autoregressive, and the click is Gaussian noise within an envelope, as in Godsill and
Rayner's Bayesian restoration. Where the envelope is high, this is least-squares interpolation.
Where it is low, as in the click's tail, the samples still count.
"""

from functools import lru_cache

import numpy as np

from blockshrink.arrays import Floats, Integers
from blockshrink.interference.clicks.prediction import ORDER

CORRELATION_SECONDS = 1e-4
"""How long a click's waveform remembers itself: clicks are duller than white noise."""
ENVELOPE_SECONDS = 0.0015
"""The envelope is the root mean square of the estimate over this long."""
FIRST_ENVELOPE, NEXT_ENVELOPE = 0.25, 0.6
"""Envelopes are set this far below the swing, and then the estimate, which hold some sound too."""


def click_wave(
    samples: Floats, whitening: Floats, *, burst: int, variance: float, rate: float, rounds: int
) -> Floats:
    """The click in `samples`, but for the `ORDER` samples at each end, which are free of it.

    Parameters
    ----------
    whitening, variance
        The sound's prediction-error filter, and the variance of its errors.
    burst
        The number of samples after which the click begins to die away.
    rounds
        How often the click is estimated, each time within the envelope of the last estimate.
    """
    length = len(samples) - 2 * ORDER
    errors = np.convolve(samples, whitening, "valid")
    evidence = np.correlate(errors, whitening, "valid") / variance
    by_lag = np.append(np.correlate(whitening, whitening, "full")[ORDER:] / variance, 0)
    lags, click_precision, averaging = _matrices(length, rate)
    sound_precision = by_lag[lags]

    swing = np.abs(samples[ORDER:-ORDER] - samples[ORDER - 1]).max()
    decay = np.exp(-3 * np.maximum(np.arange(length) - burst, 0) / length)
    envelope, wave = FIRST_ENVELOPE * swing * decay, np.zeros(length)
    for _ in range(rounds):
        inverse = 1 / (envelope + 1e-9)
        precision = sound_precision + click_precision * inverse * inverse[:, None]
        wave = np.linalg.solve(precision, evidence)
        envelope = NEXT_ENVELOPE * np.sqrt(averaging @ (wave * wave))
        # A click does not swell again, as it would seem to at a pulse of the voice.
        envelope[burst:] = np.minimum.accumulate(envelope[burst:])
    return wave


@lru_cache(maxsize=32)
def _matrices(length: int, rate: float) -> tuple[Integers, Floats, Floats]:
    """Lags up to `ORDER + 1`, a unit click's inverse covariance, and a moving mean; all square."""
    lags = np.abs(np.arange(length)[:, None] - np.arange(length))
    memory = np.exp(-1 / (CORRELATION_SECONDS * rate))
    precision = ((1 + memory**2) * (lags == 0) - memory * (lags == 1)) / (1 - memory**2)
    near = lags <= ENVELOPE_SECONDS * rate / 2
    return np.minimum(lags, ORDER + 1), precision, near / near.sum(axis=1, keepdims=True)
