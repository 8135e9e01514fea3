"""The estimate for whatever repeats, such as heartbeats, knocks and the periods of a note.

Each stretch is predicted from its look-alikes elsewhere in the signal, as in non-local means
(Buades, Coll and Morel 2005). The signal is then split into two parts with uncorrelated noise:
what it has in common with the prediction, which is nearly clean, and what is its own, which is
nearly all noise. Each part is shrunk by its own noise level, as in the collaborative filtering
of BM3D (Dabov, Foi, Katkovnik and Egiazarian 2007). What happens only once stays in the second
part, and is judged there as it would be in a signal that does not repeat.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import (
    GOLDEN,
    Floats,
    Integers,
    group_sums,
    moving_mean,
    round_up,
    sliding_windows,
    windows_at,
    zero_padded,
)
from blockshrink.bases.expansion import Expansion, PaddedSignal, Variance, close_loop, mirrored
from blockshrink.bases.fourier import hann, overlap_add, spectra, stft_expansion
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
    flat = np.vstack(starts + signal.shape[1] * np.arange(len(signal))[:, None, None])
    step = GATHERED // (flat.shape[1] * size)
    parts = (slice(first, first + step) for first in range(0, len(flat), step))
    results = np.concatenate([reduce(windows_at(signal, flat[part], size), part) for part in parts])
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


# --------------------------------------------------------------------------------------------------
# Block matching: for each stretch of a signal, find others nearby that look like it.
#
# Comparing a stretch with every shift of every other would take most of the running time. So only
# *anchored* stretches are compared: those that start where a fixed filter of the signal peaks. The
# filter moves with the signal, so two stretches that look alike have their anchors in the same
# place, and line up to the sample although only twelve starts are tried per stretch's length.


MATCHES = 16
"""Look-alikes found for each stretch, if the signal is long enough to hold so many."""
SLOTS_PER_STRETCH = 4
"""The signal is cut into slots, and each gives at most one match: no two are nearly the same."""
ANCHORS_PER_SLOT = 3
"""More anchors would line stretches up slightly better, and take longer to search."""
SEARCHED_SLOTS = 340
"""Matches come from this many slots around a stretch, which keeps the cost linear."""
PROBES = 32
"""Samples of a stretch that are compared. The guide has little noise, so a few tell enough."""
SILENT = 0.1
"""A stretch of less energy than this, in noise variances, has no shape to speak of."""
ANCHOR_TAPS = 16
"""Taps of the filter whose peaks are the anchors. They are spread over the whole stretch."""
BESIDE = np.array([[-1], [0], [1]])
"""A stretch's own slot and its two neighbours, which hold little more than the stretch itself."""
NUMBER_MASK = 2**10 - 1
"""The last ten bits of a float32, which have room for the number of any searched anchor."""


def match_stretches(guide: Floats, size: int, wanted: Integers) -> Integers:
    """Find the look-alikes of stretches of `size` samples.

    Parameters
    ----------
    guide
        First estimates of the signals, without their baselines, shaped (signals, samples).
    size
        Samples in a stretch: a multiple of 12.
    wanted
        Roughly where each stretch is to start, in rising order, shaped (stretches,).

    Returns
    -------
    Integers
        Starts, shaped (signals, stretches, 1 + matches): that of the stretch itself, moved to the
        nearest anchor, and then those of its look-alikes.
    """
    guide = guide.astype(np.float32, copy=False)
    slot, last = size // SLOTS_PER_STRETCH, guide.shape[1] - size
    response = _anchor_response(guide, size)
    anchors = _peaks(response[:, : (last + 1) // slot * slot], slot // ANCHORS_PER_SLOT)
    around = (wanted - slot // 2).clip(0, last + 1 - slot)
    starts = around + sliding_windows(response, slot)[:, around].argmax(axis=2)
    # The first and the last stretch must reach the signal's ends.
    starts[:, wanted <= 0], starts[:, wanted >= last] = 0, last

    slots = anchors.shape[1] // ANCHORS_PER_SLOT
    searched, count = min(SEARCHED_SLOTS, slots), min(MATCHES, slots // 3)
    by_place = anchors.reshape(len(guide), slots, -1).transpose(2, 0, 1)
    offered, sought = _probe(guide, by_place, size), _probe(guide, starts, size).mT
    # Likeness is the correlation, so a look-alike may be of another height.
    offered /= np.sqrt(np.einsum("...ps,...ps->...s", offered, offered) + SILENT)[..., None, :]
    numbers = np.arange(searched * ANCHORS_PER_SLOT, dtype=np.int32).reshape(searched, -1).T.copy()

    # Neighbouring stretches share one region of search, so that one matrix product serves them all.
    regions = 1 if searched == slots else -(-2 * slots // searched)
    edges = [len(wanted) * region // regions for region in range(regions + 1)]
    found = []
    for begin, end in pairwise(edges):
        middle = int(around[(begin + end) // 2]) // slot
        first = min(max(middle - searched // 2, 0), slots - searched)
        likeness = sought[:, begin:end] @ offered[..., first : first + searched]
        best = _best(likeness, numbers, starts[:, begin:end] // slot - first, count)
        found.append(first * ANCHORS_PER_SLOT + best)
    rows = np.arange(len(guide))[:, None, None]
    return np.concatenate((starts[..., None], anchors[rows, np.hstack(found)]), axis=2)


def _anchor_response(guide: Floats, size: int) -> Floats:
    """The anchor filter's output for each start, shaped (signals, starts).

    The filter adds and subtracts slopes, so that it follows the sharpest features in the stretch.
    """
    slopes = sliding_windows(np.diff(guide), guide.shape[1] - size + 1)
    response = np.zeros_like(slopes[:, 0])
    for index, tap in enumerate(_scattered(size - 1)[:ANCHOR_TAPS].tolist()):
        # These signs, the Thue-Morse sequence, favour no frequency.
        if index.bit_count() % 2:
            response -= slopes[:, tap]
        else:
            response += slopes[:, tap]
    # With its largest swing pointing up, it is the same for a signal that is upside down.
    upward = response.max(axis=1, keepdims=True) > -response.min(axis=1, keepdims=True)
    return np.where(upward, response, -response)


def _peaks(response: Floats, width: int) -> Integers:
    """Where the largest of each `width` consecutive entries is, shaped (signals, peaks)."""
    within = response.reshape(len(response), -1, width).argmax(axis=2)
    return np.asarray(within + np.arange(0, response.shape[1], width))


def _probe(guide: Floats, starts: Integers, size: int) -> Floats:
    """The compared samples of the stretches at `starts`, shaped (..., PROBES, stretches)."""
    places = starts + guide.shape[1] * np.arange(len(guide))[:, None]
    probes: Floats = guide.take(places[..., None, :] + _scattered(size)[:PROBES, None], mode="wrap")
    return probes


@cache
def _scattered(size: int) -> Integers:
    """The numbers below `size`, in an order whose every beginning is spread out but irregular.

    Evenly spaced samples would be blind to some frequencies.
    """
    return np.argsort(np.arange(size) * GOLDEN % 1)


def _best(likeness: Floats, numbers: Integers, own_slots: Integers, count: int) -> Integers:
    """The `count` best anchors for each stretch, from different slots and not beside its own.

    Parameters
    ----------
    likeness
        Shaped (anchors in a slot, signals, stretches, slots). It is overwritten.
    numbers
        The number of each anchor, shaped (anchors in a slot, slots).
    own_slots
        The slot in which each stretch itself starts, shaped (signals, stretches).

    Returns
    -------
    Integers
        Numbers of anchors, shaped (signals, stretches, count).
    """
    # Positive floats sort as their bits do. With the anchor's number in place of the last bits, a
    # plain maximum and sort also tell where the best are, at a sixth of the cost of `argsort`.
    keys = likeness.view(np.int32)
    keys &= ~NUMBER_MASK
    keys |= numbers[:, None, None]
    best = keys.max(axis=0).reshape(own_slots.size, -1)
    beside = np.maximum(np.minimum(own_slots.ravel() + BESIDE, best.shape[1] - 1), 0)
    best[np.arange(len(best)), beside] = -(2**31)
    best.sort(axis=1)
    return np.asarray(best[:, -count:] & NUMBER_MASK).reshape(*own_slots.shape, count)
