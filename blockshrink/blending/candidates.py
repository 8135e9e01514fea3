"""Single estimates of a signal: one basis with one rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from blockshrink.arrays import Floats, cell_count, group_sums
from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.expansion import Expansion, PaddedSignal, Variance
from blockshrink.bases.fourier import frequency_expansion, line_expansion, stft_expansion
from blockshrink.bases.wavelets import depth, filter_pair, wavelet_expansion
from blockshrink.rules.blockwise import BlockRule, Tuning, shrink_blocks, shrink_invariant
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.jumps import shrink_between_jumps
from blockshrink.rules.repeats import shrink_repeats
from blockshrink.rules.sliding import shrink_like, shrink_sliding
from blockshrink.rules.smooth import shrink_trend

Run = Callable[[PaddedSignal, Floats], Estimate]
"""From a noisy signal, or a batch of them, and its guide to an estimate."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to estimate a signal.

    Attributes
    ----------
    basis
        The label under which its weight is reported.
    run
        Makes the estimate.
    min_length, max_length
        The fewest and the most samples that it is used for.
    cost
        Its running time, in units of one short-time Fourier candidate's. Long signals drop the
        candidates that are not worth their cost, and never those of cost 0.
    guide
        The first estimate that `run` is given: that of another candidate, or the "blend" of all
        that do not ask for the blend. With None, `run` is given the noisy signal.
    """

    basis: str
    run: Run
    min_length: int = 0
    max_length: float = math.inf
    cost: float = 1
    guide: "Candidate | Literal['blend'] | None" = None


def wavelet(name: str, *, block: int, threshold: float, power: float = 2) -> Candidate:
    """Sliding blocks in an undecimated wavelet transform, for edges, peaks and trends."""

    def expand(padded: PaddedSignal) -> Expansion:
        return wavelet_expansion(name, block, depth(padded.length, coarse=2), padded)

    cost = 1.7 + len(filter_pair(name)[0].taps) / 20 + block.bit_length() / 5
    return Candidate(name, _sliding(expand, threshold, power), cost=cost)


def stft(size: int, *, frames: int, bins: int = 1, threshold: float, power: float = 2) -> Candidate:
    """Sliding blocks of `frames` by `bins` in a short-time Fourier transform, for oscillations."""
    run = _sliding(partial(stft_expansion, size, (frames, bins)), threshold, power)
    return Candidate(f"stft {size}", run, min_length=size)


def frequencies(name: str, *, block: int, threshold: float, power: float = 2) -> Candidate:
    """Blocks that slide along frequency in the "fourier" or the "cosine" basis."""

    def expand(padded: PaddedSignal) -> Expansion:
        return frequency_expansion(ORTHONORMAL[name](padded), block, padded)

    return Candidate(name, at_own_length(_sliding(expand, threshold, power)))


def lines(*, threshold: float) -> Candidate:
    """Single frequencies of the Fourier transform, for steady tones.

    A weak tone shows only in a long signal, and not in its excerpts, so this is never dropped.
    """
    return Candidate("fourier", at_own_length(_sliding(line_expansion, threshold, 2)), cost=0)


def stretches(size: int, *, frame: int, drift: int) -> Candidate:
    """Prediction from similar stretches of `size` samples, for whatever repeats."""
    run = partial(shrink_repeats, size=size, frame=frame, drift=drift)
    return Candidate("similar stretches", run, min_length=4 * size, cost=5.5, guide="blend")


def wiener(name: str) -> Candidate:
    """Empirical Wiener shrinkage in an undecimated wavelet transform."""

    def run(padded: PaddedSignal, guide: Floats) -> Estimate:
        bridge = padded.samples[..., padded.length :]
        guiding = PaddedSignal(np.concatenate((guide, bridge), axis=-1), padded.length, Variance())
        expand = partial(wavelet_expansion, name, 0, depth(padded.length, coarse=2))
        return shrink_like(expand(padded), expand(guiding))

    # Priced above its time: it needs a second blend, and moves the result more than it mends it.
    return Candidate(name, run, cost=8, guide="blend")


def jumps(*, edges: Candidate) -> Candidate:
    """Polynomials between the jumps that the candidate `edges` shows."""
    return Candidate("jumps", shrink_between_jumps, cost=3.5, guide=edges)


def trend(*, max_length: int) -> Candidate:
    """One smooth curve through the whole signal, which few long signals are."""
    return Candidate("trend", lambda padded, _: shrink_trend(padded), max_length=max_length)


def translation_invariant(name: str) -> Candidate:
    """Thresholding, averaged over the shifts of a wavelet."""
    return Candidate(name, lambda padded, _: shrink_invariant(name, padded))


def blockwise(basis: str, rule: BlockRule, tuning: Tuning) -> Candidate:
    """A rule with disjoint blocks, in an orthonormal basis."""

    def run(padded: PaddedSignal, _: Floats) -> Estimate:
        transform = ORTHONORMAL[basis](padded)
        return shrink_blocks(padded, transform, rule(transform, tuning))

    return Candidate(basis, run)


def at_own_length(run: Run) -> Run:
    """Adapt `run`, which needs signals of exactly one length, to a batch of unequal ones."""

    def run_by_length(padded: PaddedSignal, guide: Floats) -> Estimate:
        if padded.lengths is None:
            return run(padded, guide)
        removed = np.zeros_like(padded.signal)
        weighted_divergence = np.zeros((len(removed), cell_count(padded.length)), removed.dtype)
        for n in set(padded.lengths.ravel().tolist()):
            rows = np.flatnonzero(padded.lengths == n)
            variance = Variance(*(None if each is None else each[rows] for each in padded.variance))
            estimate = run(PaddedSignal(padded.samples[rows], n, variance), guide[rows, :n])
            removed[rows, :n] = estimate.removed
            weighted_divergence[rows, : cell_count(n)] = estimate.weighted_divergence
        return Estimate(removed, weighted_divergence)

    return run_by_length


def _sliding(expand: Callable[[PaddedSignal], Expansion], threshold: float, power: float) -> Run:
    return lambda padded, _: shrink_sliding(expand(padded), threshold, power)


def _unchanged(padded: PaddedSignal, _: Floats) -> Estimate:
    """Nothing is removed, and so all the noise gets through."""
    profile = padded.variance.profile
    noise = np.ones_like(padded.signal) if profile is None else profile[..., : padded.length]
    return Estimate(np.zeros_like(padded.signal), group_sums(noise))


UNCHANGED = Candidate("unchanged input", _unchanged, cost=0)
