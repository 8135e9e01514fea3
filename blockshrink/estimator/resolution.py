"""Keep whatever is at least a given width, however faint.

Shrinkage cannot tell a faint peak from noise, and takes part of it. So the slow part of all that an
estimate removed is given back. Below the cut-off the result is then a linear filter of the input,
with no bias, and above it steps and strong narrow peaks stay as sharp as the estimate had them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from blockshrink.arrays import Floats, moving_mean, ranked, round_up
from blockshrink.bases.expansion import Variance
from blockshrink.bases.splines import DEGREE, fit_spline, place_knots
from blockshrink.errors import DataError
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.irregular import clock_of, is_plain
from blockshrink.estimator.record import Channel
from blockshrink.estimator.windows import ScaledWindow
from blockshrink.noise.model import NoiseModel
from blockshrink.rules.james_stein import removed_share
from blockshrink.rules.uneven import SmoothFit, sample_variances

CUTOFF = 0.81
"""Cycles per width at which half of a wave is kept. A Gaussian peak keeps 95.5% of its height."""
NARROWEST = 2 * CUTOFF
"""In steps between samples. Keeping all that is this wide keeps all of the noise."""
REACH = 6
"""Widths beyond which a sample has no say in the filter."""
SLOPE_PENALTY, FINER = 0.0005, 1.08
"""The penalty settles the spline where few samples stand alone. Finer knots make up for holes."""
RADIANS = 2.0
"""Of a wave at the cut-off, per knot interval. More knots would cost time, and add nothing."""
OVER_NOISE, OVER_USUAL = 25, 10
"""Narrow detail stands out if its energy within a width is so many noise variances, or so many
times the upper quartile of that energy."""


def with_wide_features(
    chunk: Chunk, window: ScaledWindow, noise: NoiseModel, width: float
) -> Chunk:
    """The chunk of a `window`, with all put back that is `width` wide along the window's times."""
    low_pass = LowPass(window, width)
    present, n = low_pass.indices, len(chunk.denoised)
    values, estimate = chunk.without_interference[present], chunk.denoised[present]
    variances = np.broadcast_to(chunk.variance, n)[present]
    slow = low_pass(((values - estimate) / noise.sigma).astype(window.signal.dtype))
    ripple: Floats | float = 0.0
    if low_pass.spline is None:  # a second spline would cost more than the whole estimate
        kept = ((estimate - estimate.mean()) / noise.sigma).astype(window.signal.dtype)
        ripple = _ripple(kept - low_pass(kept).values, variances, low_pass.samples)

    change, let_through, lost = np.zeros((3, n))
    change[present], let_through[present] = slow.values - ripple, slow.variances * variances
    lost[present] = ripple * ripple
    if window.noisy is not None:
        change *= window.noisy
    errors = chunk.errors
    if errors is not None:
        # What the estimate got wrong lies mostly below the cut-off, where there now is noise.
        errors = np.maximum(errors, noise.sigma * np.sqrt(let_through + lost))
    return replace(
        chunk,
        denoised=chunk.denoised + noise.sigma * change,
        errors=errors,
        weighted_divergence=np.maximum(chunk.weighted_divergence, let_through),
    )


def _ripple(narrow: Floats, variances: Floats, samples: float) -> Floats:
    """The part of an estimate's `narrow` detail that runs all along it, and is below the noise.

    Over a whole record that can be told from noise, but within a width of so many `samples` not.
    """
    reach = min(round(samples), len(narrow)) | 1
    energy = reach * moving_mean((narrow * narrow / variances).astype(narrow.dtype), reach)
    some = energy[:: reach // 2 + 1]
    threshold = min(OVER_NOISE, OVER_USUAL * ranked(some, 3 * len(some) // 4))
    return np.asarray(narrow * removed_share(energy, threshold, power=3))


class LowPass:
    """The filter for a `width`, at the samples of a `window` that are present.

    Its gain at f cycles per width is 1 / (1 + (f / `CUTOFF`)^8). That is Butterworth's filter run
    both ways, and also a penalised spline, which serves at any times and weights.

    Attributes
    ----------
    indices, samples
        The samples that are present, and how many of them lie within a width on average.
    spline
        Its knots and weights; None for even samples, which go through a Fourier transform.
    """

    def __init__(self, window: ScaledWindow, width: float) -> None:
        n = len(window.signal)
        indices = np.arange(n) if window.present is None else np.flatnonzero(window.present)
        positions = clock_of(window.times, window.signal, indices).positions
        self.indices = slice(None) if window.present is None else indices
        self.samples = width * (len(positions) - 1) / (positions[-1] or width)

        self._share = passed_noise(None, self.samples)
        self._colour = passed_noise(window.variance.spectrum, self.samples) / self._share
        self.spline = None
        if not is_plain(window) or 4 * REACH * self.samples > n:
            knots = place_knots(positions, RADIANS * width / (2 * np.pi * CUTOFF * FINER))
            self.spline = knots, 1 / sample_variances(window.variance, n)[indices]

    def __call__(self, values: Floats) -> SmoothFit:
        """The slow part of `values`. Its variances are shares of each sample's own."""
        if self.spline:
            knots, weights = self.spline
            spline = fit_spline(
                knots, values, weights, slope_penalty=SLOPE_PENALTY, radians=RADIANS
            )
            shares = (weights * spline.variances()).clip(0, 1)
            return SmoothFit(spline.values(), self._colour * shares)
        n, reach = len(values), math.ceil(REACH * self.samples)
        size = round_up(n + 2 * reach, 1 << n.bit_length() - 4)
        transform = np.fft.rfft(np.pad(values, (reach, size - n - reach), "symmetric"))
        transform *= _gain(np.fft.rfftfreq(size).astype(values.dtype) * self.samples)
        slow = np.fft.irfft(transform, size)[reach : reach + n]
        from_end = np.minimum(np.arange(n), np.arange(n)[::-1])
        doubled = 1 + (1 - from_end * (2 / self.samples)).clip(
            0
        )  # where the mirror is within reach
        return SmoothFit(slow, self._colour * (self._share * doubled).clip(0, 1))


def passed_noise(spectrum: Floats | None, samples: float) -> float:
    """The share of the noise's variance that the filter for a width of so many `samples` passes."""
    frequencies, shares = _pass_band(samples)
    return float((Variance(spectrum).at(frequencies) * shares).sum())


@lru_cache
def _pass_band(samples: float) -> tuple[Floats, Floats]:
    """Frequencies, and the share of white noise that passes around each."""
    frequencies, step = np.linspace(0, min(3 * CUTOFF / samples, 0.5), 64, retstep=True)
    shares = 2 * step * _gain(frequencies * samples) ** 2
    shares[[0, -1]] /= 2
    return frequencies, shares


def _gain(cycles_per_width: Floats) -> Floats:
    return np.asarray(1 / (1 + np.minimum(cycles_per_width / CUTOFF, 100) ** (2 * DEGREE)))


def refuse_unfit_width(channels: Sequence[Channel], width: float) -> None:
    """Raise `DataError` if the width suits none of the channels, as one in a wrong unit would."""
    fault = ""
    for channel in channels:
        step, span = channel.step_and_span()
        if NARROWEST * step < width <= span:
            return
        if span and not fault:
            cause = f"would keep all noise, since the samples lie {channel.along(step)} apart"
            if width > span:
                cause = f"is wider than the whole signal, which spans {channel.along(span)}"
            fault = f"a resolution of {channel.along(width)} {cause}"
    if fault:
        raise DataError(f"{fault}. Give the width of your narrowest feature in that unit")
