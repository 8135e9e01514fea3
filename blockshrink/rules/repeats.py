"""The estimate for whatever repeats, such as heartbeats, knocks and the periods of a note.

Each stretch is predicted from its look-alikes elsewhere in the signal, as in non-local means
(Buades, Coll and Morel 2005). The signal is then split into two parts with uncorrelated noise: what
it has in common with the prediction, which is nearly clean, and what is its own, which is nearly
all noise. Each part is shrunk by its own noise level, as in the collaborative filtering of BM3D
(Dabov, Foi, Katkovnik and Egiazarian 2007). What happens only once stays in the second part, and
is judged there as it would be in a signal that does not repeat.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import (
    Floats,
    Integers,
    group_sums,
    moving_mean,
    round_up,
    sliding_windows,
    zero_padded,
)
from blockshrink.bases.ends import close_loop, mirrored
from blockshrink.bases.expansion import Expansion, PaddedSignal
from blockshrink.bases.stft import hann, overlap_add, spectra, stft_expansion
from blockshrink.bases.stretches import match_stretches
from blockshrink.bases.variance import Variance
from blockshrink.rules.james_stein import TINY, Estimate, removed_share
from blockshrink.rules.sliding import shrink_bands

RIDGE = 0.5
"""The penalty on squared weights, in noise variances: large weights would let in more noise."""
ROUNDING_MARGIN = 10
"""The penalty is also this many times the rounding error of the products that it is added to."""
SOLVED = 1e-30
"""Keeps a denominator from zero once the regression is solved exactly."""
STEPS = 4
"""Conjugate-gradient steps of the regression: enough to match a height, a shift and a width."""
FIT_THRESHOLD = 2.5
"""The regression's correction is a James-Stein block with this threshold, in noise variances."""
FIT_FREEDOM = 2.5
"""Degrees of freedom that such a correction has."""
LEAST_NOISE = 1e-3
"""No prediction is trusted beyond this share of the noise's variance."""
BASELINE_FREEDOM = 0.6
"""Degrees of freedom in each `drift` samples of the baseline."""
COMMON_THRESHOLD, OWN_THRESHOLD = 3.0, 5.0
"""Thresholds for the two parts. The second is higher, since that part holds little but noise."""
GATHERED = 2**17
"""Samples of stretches that are copied out of the signal at a time."""
BLOCK = (3, 1)
"""Frames and bins in a block."""


class Prediction(NamedTuple):
    """A signal as its look-alikes predict it. Each field is shaped (signals, samples).

    `noise` is the variance that came with the look-alikes. `divergence` is how closely each
    predicted sample follows the noisy sample in its place, through the fitted weights.
    """

    samples: Floats
    noise: Floats
    divergence: Floats


def shrink_repeats(
    padded: PaddedSignal, guide: Floats, *, size: int, frame: int, drift: int
) -> Estimate:
    """Estimate a signal with the help of its repeats.

    Parameters
    ----------
    guide
        A first estimate, shaped like `padded.signal`, on which stretches are matched.
    size
        Samples in a stretch.
    frame
        Samples in a frame of the short-time Fourier transform in which the two parts are shrunk.
    drift
        Samples over which the guide is averaged, twice, to give the baseline. That is kept apart,
        since stretches can be alike although the level drifts.
    """
    n, (spectrum, profile) = padded.length, padded.variance
    signal, guide = padded.signal.reshape(-1, n), guide.reshape(-1, n)
    noise = np.ones_like(signal) if profile is None else profile[..., :n].reshape(-1, n)
    baseline = moving_mean(moving_mean(guide, drift, axis=1), drift, axis=1)
    signal, guide = signal - baseline, guide - baseline
    in_band = _noise_under(guide, padded.variance)
    prediction = _predict(signal, guide, noise, in_band, size)

    # The common part is the mean of signal and prediction, weighted by their precisions.
    total = prediction.noise + noise
    own = noise / total * (signal - prediction.samples)
    parts = [(signal - own, prediction.noise / total * noise), (own, noise / total * noise)]
    expansion = _expand_parts(parts, spectrum, frame)
    shrunk = shrink_bands(expansion, [COMMON_THRESHOLD, OWN_THRESHOLD], power=2)

    in_baseline = padded.variance.at(np.array([1 / (4 * drift)])) * BASELINE_FREEDOM / drift
    through_guide = (prediction.divergence * in_band + in_baseline) * noise
    weighted_divergence = shrunk.weighted_divergence + group_sums(through_guide).astype(own.dtype)
    rows = padded.signal.shape[:-1]
    return Estimate(shrunk.removed.reshape(*rows, n), weighted_divergence.reshape(*rows, -1))


def _expand_parts(
    parts: list[tuple[Floats, Floats]], spectrum: Floats | None, frame: int
) -> Expansion:
    """One short-time Fourier band for each of the two parts, given with its noise profile."""
    expansions = []
    for samples, profile in parts:
        n = samples.shape[1]
        variance = Variance(spectrum, close_loop(profile, n + 2 * frame, mirrored))
        between_zeros = PaddedSignal(zero_padded(samples, 0, 2 * frame), n, variance)
        expansions.append(stft_expansion(frame, BLOCK, between_zeros))
    common, own = expansions
    # The way back is linear, so it is taken once, for the sum of the parts.
    return Expansion(
        common.bands + own.bands,
        synthesise=lambda bands: common.synthesise([bands[0] + bands[1]]),
        locate=lambda amounts: common.locate([amounts[0] + amounts[1]]),
    )


def _noise_under(guide: Floats, variance: Variance) -> Floats | float:
    """The noise's spectrum, averaged over the frequencies of each guide: shape (signals, 1)."""
    if variance.spectrum is None:
        return 1.0
    size = 256
    power = (np.abs(spectra(guide, size, hop=size)) ** 2).sum(axis=1) + TINY
    noise = power * variance.through(hann(size, guide.dtype))
    return np.asarray(noise.sum(axis=1, keepdims=True) / power.sum(axis=1, keepdims=True))


def _predict(
    signal: Floats, guide: Floats, noise: Floats, in_band: Floats | float, size: int
) -> Prediction:
    """Predict each half-overlapping frame of `size` samples, and cross-fade the predictions.

    `signal`, `guide` and the variance `noise` are shaped (signals, samples). `in_band` tells how
    many times stronger the noise is at the guide's frequencies.
    """
    n, hop = signal.shape[1], size // 2
    frames = np.arange(-hop, round_up(n, hop), hop)
    starts = match_stretches(guide, size, wanted=frames)
    levels = noise[np.arange(len(signal))[:, None, None], starts + hop]
    products = _on_stretches(lambda found, _: found[:, 1:] @ found.mT, guide, starts, size)
    products /= size * (levels[..., 0] * in_band)[..., None, None]
    weights, freedom = _fit_weights(products, size)

    # A matched stretch lies a little off its frame, so its look-alikes are read as far off.
    shifted = starts[..., 1:] + (frames[:, None] - starts[..., :1])
    as_rows = weights.reshape(-1, 1, weights.shape[-1])
    predicted = _on_stretches(
        lambda found, part: (as_rows[part] @ found)[:, 0],
        zero_padded(signal, size, 2 * size),
        shifted + size,
        size,
    )
    brought = _dot(weights**2, levels[..., 1:]) + LEAST_NOISE * levels[..., :1]

    taper = (np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2).astype(signal.dtype)
    per_frame = predicted, brought, freedom / size
    return Prediction(*(overlap_add(each * taper, hop)[:, :n] for each in per_frame))


def _on_stretches(
    reduce: Callable[[Floats, slice], Floats], signal: Floats, starts: Integers, size: int
) -> Floats:
    """Apply `reduce` to the stretches at `starts`, shaped (signals, frames, stretches).

    All the stretches together would not fit in the cache. So `reduce` gets those of a few frames at
    a time, shaped (frames, stretches, size), and a slice that tells which of all the frames it has.
    """
    stretches = sliding_windows(signal.ravel(), size)
    flat = np.vstack(starts + signal.shape[1] * np.arange(len(signal))[:, None, None])
    step = GATHERED // (flat.shape[1] * size)
    parts = (slice(first, first + step) for first in range(0, len(flat), step))
    results = np.concatenate([reduce(stretches[flat[part]], part) for part in parts])
    return results.reshape(*starts.shape[:2], *results.shape[1:])


def _fit_weights(products: Floats, size: int) -> tuple[Floats, Floats]:
    """The weights with which its look-alikes best add up to each stretch.

    They start as a plain mean. A ridge regression then corrects them for differences in height and
    for shifts by part of a sample, as far as that correction stands out from the noise.

    Parameters
    ----------
    products
        The mean product of each look-alike with the stretch and with every look-alike, in units of
        the noise's variance, shaped (..., matches, 1 + matches).
    size
        Samples in a stretch.

    Returns
    -------
    weights, freedom
        Shaped (..., matches), and the degrees of freedom that the fit used, shaped (..., 1).
    """
    target, gram = products[..., 0], products[..., 1:]
    mean = np.sign(target) / target.shape[-1]
    misfit = target - _times(gram, mean)
    correction = _solve_ridge(gram, misfit)

    explained = size * _dot(correction, misfit)
    share = removed_share(explained, FIT_THRESHOLD)
    freedom = (share < 1 - 1e-6) * (FIT_FREEDOM * (1 - share) + 2 * share)
    return mean + (1 - share) * correction, freedom


def _solve_ridge(gram: Floats, target: Floats) -> Floats:
    """Approach the x of (gram + RIDGE) x = target by conjugate gradients, for many at once."""
    # For a tall signal, the system is scaled to keep squares in range, and the ridge grows to stay
    # above the rounding of `gram`.
    size = np.einsum("...kk->...", gram)[..., None] + RIDGE
    ridge = RIDGE + ROUNDING_MARGIN * np.finfo(gram.dtype).eps * size
    solution, residual = np.zeros_like(target), target / size
    direction, squared = residual, _dot(residual, residual)
    for _ in range(STEPS):
        moved = (_times(gram, direction) + ridge * direction) / size
        step = squared / (_dot(direction, moved) + SOLVED)
        solution += step * direction
        residual = residual - step * moved
        before, squared = squared, _dot(residual, residual)
        direction = residual + squared / (before + SOLVED) * direction
    return solution


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(matrices @ vectors[..., None])[..., 0]


def _dot(left: Floats, right: Floats) -> Floats:
    """Inner products along the last axis, which is kept."""
    return np.asarray(np.einsum("...k,...k->...", left, right))[..., None]
