"""Single estimates of a signal: one basis with one rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.expansion import Expansion, OrthonormalCoefficients, PaddedSignal, evenly
from blockshrink.bases.filters import filter_pair
from blockshrink.bases.fourier import frequency_expansion, line_expansion
from blockshrink.bases.stft import stft_expansion
from blockshrink.bases.stretches import stretch_expansion
from blockshrink.bases.undecimated import wavelet_expansion
from blockshrink.bases.wavelet import depth
from blockshrink.rules.blockwise import PROTECTED, SOFT, BlockThresholds, Tuning, shrink_blocks
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.jumps import shrink_between_jumps
from blockshrink.rules.sliding import shrink_sliding
from blockshrink.rules.thresholds import universal_threshold
from blockshrink.rules.wiener import shrink_like


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to estimate a signal.

    `run` takes the observation and a guide: the blend of the candidates that are not `guided`.
    `cost` is its running time, in units of 30 ns per sample; 0 marks those always worth it.
    """

    basis: str
    run: Callable[[PaddedSignal, Floats], Estimate]
    min_length: int = 0
    cost: float = 1
    guided: bool = False


def _sliding(
    expand: Callable[[PaddedSignal], Expansion], threshold: float, power: float
) -> Callable[[PaddedSignal, Floats], Estimate]:
    return lambda padded, _: shrink_sliding(expand(padded), threshold, power)


def wavelet(name: str, block: int, threshold: float, power: float = 2) -> Candidate:
    def expand(padded: PaddedSignal) -> Expansion:
        return wavelet_expansion(name, block, depth(padded.length, 2), padded)

    cost = 1 + len(filter_pair(name)[0].taps) / 8 + block.bit_length() / 5
    return Candidate(name, _sliding(expand, threshold, power), cost=cost)


def stft(size: int, block: tuple[int, int], threshold: float, power: float = 2) -> Candidate:
    run = _sliding(lambda padded: stft_expansion(size, block, padded), threshold, power)
    # Priced below their time, since an excerpt understates what one more frame size is worth.
    return Candidate(f"stft {size}", run, min_length=size, cost=0.4)


def frequencies(name: str, block: int, threshold: float, power: float = 2) -> Candidate:
    def expand(padded: PaddedSignal) -> Expansion:
        return frequency_expansion(ORTHONORMAL[name](padded), block)

    return Candidate(name, _sliding(expand, threshold, power))


def lines(threshold: float) -> Candidate:
    return Candidate("fourier", _sliding(line_expansion, threshold, 2), cost=0)


def stretches(size: int, threshold: float) -> Candidate:
    def run(padded: PaddedSignal, guide: Floats) -> Estimate:
        return shrink_sliding(stretch_expansion(size, guide, padded), threshold, 2)

    return Candidate("similar stretches", run, 6 * size, cost=20, guided=True)


def wiener(name: str) -> Candidate:
    def run(padded: PaddedSignal, guide: Floats) -> Estimate:
        guiding = replace(padded, samples=np.concatenate((guide, padded.samples[len(guide) :])))
        levels = depth(padded.length, 2)
        return shrink_like(*(wavelet_expansion(name, 0, levels, x) for x in (padded, guiding)))

    return Candidate(name, run, cost=6, guided=True)


def jumps(edges: Candidate) -> Candidate:
    def run(padded: PaddedSignal, guide: Floats) -> Estimate:
        return shrink_between_jumps(padded, padded.signal - edges.run(padded, guide).removed)

    return Candidate("jumps", run, cost=8)


def translation_invariant(name: str) -> Candidate:
    """Coifman and Donoho's average of VisuShrink over all shifts."""

    def run(padded: PaddedSignal, _: Floats) -> Estimate:
        expansion = wavelet_expansion(name, 0, depth(padded.length, PROTECTED), padded)
        return shrink_sliding(expansion, universal_threshold(padded.length), SOFT)

    return Candidate(name, run)


def blockwise(
    basis: str, rule: Callable[[OrthonormalCoefficients, Tuning], BlockThresholds], tuning: Tuning
) -> Candidate:
    def run(padded: PaddedSignal, _: Floats) -> Estimate:
        sequence = ORTHONORMAL[basis](padded)
        return shrink_blocks(padded, sequence, rule(sequence, tuning))

    return Candidate(basis, run)


def _unchanged(padded: PaddedSignal, _: Floats) -> Estimate:
    n, variance = padded.length, padded.variance
    weighted_divergence = evenly(n * variance.overall(n), n, variance.profile)
    return Estimate(np.zeros_like(padded.signal), weighted_divergence)


UNCHANGED = Candidate("unchanged input", _unchanged, cost=0)
