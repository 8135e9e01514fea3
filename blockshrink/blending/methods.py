"""Which candidates each choice of basis and rule stands for, and how they are run."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, round_up
from blockshrink.bases.ends import onward, repeated
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.filters import WAVELETS
from blockshrink.bases.undecimated import LOOP_MULTIPLE
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.blending import candidates as kinds
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import UNCHANGED, Candidate
from blockshrink.blending.choice import MethodChoice
from blockshrink.rules import BLOCKWISE
from blockshrink.rules.blockwise import Tuning
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.pilot import pad, pilot
from blockshrink.rules.thresholds import sliding_threshold
from blockshrink.threads import ordered_map

EDGES = kinds.wavelet("haar", 0, 12, power=3)
TONES = kinds.lines(9)
FRAMES = (
    *(kinds.stft(size, (3, 1), 4) for size in (16, 32, 64, 128, 256, 512, 1024, 2048, 4096)),
    *(kinds.stft(size, (9, 1), 2.2) for size in (128, 512, 2048, 8192)),
    kinds.stft(256, (33, 3), 1.45, power=1),
)
DEFAULT = (
    EDGES,
    kinds.wavelet("haar", 0, 8),
    *(kinds.wavelet(name, 1, 7.5) for name in ("db2", "coif1", "sym8")),
    kinds.wavelet("db2", 32, 1.4, power=1),
    *FRAMES,
    TONES,
    kinds.jumps(EDGES),
    UNCHANGED,
    kinds.wiener("sym4"),
    kinds.stretches(96, 3.1),
    kinds.stretches(384, 3.1),
)
"""Short blocks with high thresholds suit sparse signals; long ones with low thresholds, dense."""
TRIED_BASES = ("haar", "db2", "sym4", "sym8", "fourier", "cosine", "stft")
"""What a named rule chooses from when the basis is left to it."""


class Blended(NamedTuple):
    """What a method made of one signal, in units of the signal's noise.

    Attributes
    ----------
    estimate
        The final estimate.
    shares
        The weight of each label, such as "sym8" or "stft 256", shaped (cells,).
    candidates
        The estimates that were mixed, or chosen from.
    weights
        The weight of each of `candidates`, shaped (candidates, cells or 1).
    """

    estimate: Estimate
    shares: dict[str, Floats]
    candidates: list[Estimate]
    weights: Floats


@dataclass(frozen=True)
class Method:
    """Candidates to blend, or to pick the best of. Guided ones come last.

    `ends` tells how a signal is continued: by its other end, by its mirror image, or by the mirror
    image of a first estimate, which spares the ends a second helping of their own noise.
    """

    candidates: tuple[Candidate, ...]
    blended: bool
    ends: Literal["periodic", "mirror", "estimate"]
    orthonormal: bool = False

    def estimate(
        self,
        signals: list[tuple[Floats, Variance]],
        *,
        inner: bool = False,
        threads: int | None = 1,
    ) -> list[Blended]:
        """Denoise each signal, which is centred and in units of its noise, on its own.

        `inner` tells that the caller throws the ends away, so that they need no extension.
        """
        results = []
        for signal, variance in signals:
            padded = self.pad(signal, variance, inner=inner)
            candidates = self.estimates(padded, threads)
            estimate, weights = self.combine(candidates, padded)
            shares: dict[str, Floats] = {}
            for candidate, weight in zip(self.fitting(len(signal)), weights, strict=True):
                so_far = shares.get(candidate.basis, np.zeros_like(estimate.weighted_divergence))
                shares[candidate.basis] = so_far + weight
            results.append(Blended(estimate, shares, candidates, weights))
        return results

    def pad(self, signal: Floats, variance: Variance, *, inner: bool = False) -> PaddedSignal:
        """Close the signal into a loop. The ends of an `inner` piece are thrown away anyway."""
        n, periodic = len(signal), self.ends == "periodic"
        multiple = 1 << depth(n) if self.orthonormal else LOOP_MULTIPLE
        if (periodic or inner) and n % multiple == 0:
            return pad(signal, variance, n)
        total = round_up(n + max(n // 32, min(n // 2, 1024)), multiple) if self.orthonormal else 0
        if self.ends != "estimate":
            return pad(signal, variance, total, repeated if periodic else onward)
        padded = pad(pilot(signal, variance), variance)
        padded.samples[:n] = signal
        return padded

    def fitting(self, length: int) -> list[Candidate]:
        return [each for each in self.candidates if each.min_length <= length] or [UNCHANGED]

    def estimates(self, padded: PaddedSignal, threads: int | None) -> list[Estimate]:
        """One estimate for each fitting candidate."""
        fitting = self.fitting(padded.length)
        threads = threads if fitting[1:] else 1

        def run(guided: bool, guide: Floats) -> list[Estimate]:
            chosen = (each for each in fitting if each.guided == guided)
            return list(ordered_map(lambda each: each.run(padded, guide), chosen, threads))

        first = run(False, padded.signal)
        if len(first) == len(fitting):
            return first
        return first + run(True, padded.signal - blend(first, padded)[0].removed)

    def combine(self, estimates: list[Estimate], padded: PaddedSignal) -> tuple[Estimate, Floats]:
        """The final estimate, and the weight of each, shaped (estimates, cells or 1)."""
        if self.blended:
            return blend(estimates, padded)
        best = int(np.argmin([each.cost() for each in estimates])) if estimates[1:] else 0
        return estimates[best], np.eye(len(estimates))[:, best, None]


def method_for(choice: MethodChoice) -> Method:
    periodic = choice.boundary == "periodic"
    if choice.rule == "auto":
        return Method(_blendable(choice.basis), True, "periodic" if periodic else "estimate")
    bases = TRIED_BASES if choice.basis == "auto" else (choice.basis,)
    options = tuple(option for basis in bases for option in _named(basis, choice))
    if choice.rule in BLOCKWISE:
        return Method(options, False, "periodic" if periodic else "mirror", orthonormal=True)
    return Method(options, False, "periodic" if periodic else "estimate")


def _blendable(basis: str) -> tuple[Candidate, ...]:
    if basis == "auto":
        return DEFAULT
    if basis == "stft":
        return (*FRAMES, UNCHANGED)
    if basis in WAVELETS:
        shapes = ((0, 12, 3), (1, 7.5, 2), (4, 3.3, 2), (32, 1.4, 1))
        return (*(kinds.wavelet(basis, *shape) for shape in shapes), UNCHANGED)
    blocks = ((1, 14, 2), (5, 3.3, 2), (33, 1.4, 1))
    tones = (TONES,) if basis == "fourier" else ()
    return (*(kinds.frequencies(basis, *block) for block in blocks), *tones, UNCHANGED)


def _named(basis: str, choice: MethodChoice) -> list[Candidate]:
    if choice.rule == "ti":
        return [kinds.translation_invariant(basis)] if basis in WAVELETS else []
    if choice.rule in BLOCKWISE:
        tuning = Tuning(choice.base, choice.block_length)
        return [] if basis == "stft" else [kinds.blockwise(basis, BLOCKWISE[choice.rule], tuning)]
    if basis == "stft":
        frames = choice.block_length or 5
        threshold = sliding_threshold(frames)
        return [kinds.stft(16 << octave, (frames, 1), threshold) for octave in range(10)]
    block = choice.block_length or (2 if basis in WAVELETS else 5)
    kind = kinds.wavelet if basis in WAVELETS else kinds.frequencies
    return [kind(basis, block, sliding_threshold(block))]
