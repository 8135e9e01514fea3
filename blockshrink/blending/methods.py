"""Which candidates each choice of basis and rule stands for, and how they are run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, cell_count, round_up
from blockshrink.bases.ends import onward, repeated
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.taps import WAVELETS
from blockshrink.bases.undecimated import LOOP_MULTIPLE
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.blending import candidates as kinds
from blockshrink.blending.aggregation import blend
from blockshrink.blending.batches import batches, common_width
from blockshrink.blending.candidates import UNCHANGED, Candidate
from blockshrink.blending.choice import MethodChoice
from blockshrink.rules import BLOCKWISE
from blockshrink.rules.blockwise import Tuning
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.pilot import pad, pilot_of_padded
from blockshrink.rules.thresholds import sliding_threshold
from blockshrink.threads import ordered_map

EDGES = kinds.wavelet("haar", block=0, threshold=12, power=3)
TONES = kinds.lines(threshold=9)
JUMPS = kinds.jumps(edges=EDGES)
TREND = kinds.trend(max_length=4096)
WAVELET_BLOCKS = {
    name: kinds.wavelet(name, block=1, threshold=7.5) for name in ("db2", "coif1", "sym8")
}
SHORT_BLOCKS = {2**octave: kinds.stft(2**octave, frames=3, threshold=4) for octave in range(4, 13)}
LONG_BLOCKS = {size: kinds.stft(size, frames=9, threshold=2.2) for size in (512, 2048, 8192)}
FRAMES = (
    *SHORT_BLOCKS.values(),
    *LONG_BLOCKS.values(),
    kinds.stft(256, frames=33, bins=3, threshold=1.45, power=1),
)
DEFAULT = (
    EDGES,
    *WAVELET_BLOCKS.values(),
    *FRAMES,
    TONES,
    JUMPS,
    TREND,
    UNCHANGED,
    kinds.wiener("sym4"),
    kinds.stretches(120, frame=32, drift=61),
    kinds.stretches(384, frame=256, drift=767),
)
"""Short blocks with high thresholds suit sparse signals; long ones with low thresholds, dense."""
LIVE = (
    EDGES,
    *(WAVELET_BLOCKS[name] for name in ("db2", "sym8")),
    *(SHORT_BLOCKS[size] for size in (32, 128, 512)),
    LONG_BLOCKS[512],
    TONES,
    JUMPS,
    TREND,
    UNCHANGED,
)
"""Those that are worth their time when each sample is in a dozen windows."""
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
    """A set of candidates, and how to run them.

    Attributes
    ----------
    candidates
        Those that are guided by the blend come last.
    blended
        Whether the candidates are mixed, or the one of lowest risk is taken.
    ends
        How a signal is continued: by its other end, by its mirror image, or by the mirror image of
        a first estimate, which keeps the noise at the ends from counting twice.
    orthonormal
        Whether the candidates use orthonormal bases, and not redundant transforms.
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
        """Denoise each signal on its own. Signals of similar length are worked on at once.

        Parameters
        ----------
        signals
            Each signal, centred and in units of its noise, with that noise.
        inner
            Whether the caller throws the ends away, so that they need no extension.
        threads
            How many candidates run side by side; None for one per core.
        """
        # A named rule's thresholds and blocks follow from the exact length.
        width = common_width if self.blended else int
        results: dict[int, Blended] = {}
        for batch in batches(signals, width=width, kind=lambda n: tuple(self.fitting(n))):
            padded = self.pad(batch.signals, batch.variance, inner=inner, lengths=batch.lengths)
            results.update(zip(batch.indices, self._estimate_batch(padded, threads), strict=True))
        return [results[index] for index in range(len(signals))]

    def pad(
        self,
        signal: Floats,
        variance: Variance,
        *,
        inner: bool = False,
        lengths: Integers | None = None,
    ) -> PaddedSignal:
        """Bridge the signal from its end to its start, as the candidates' transforms need."""
        n, periodic = signal.shape[-1], self.ends == "periodic"
        multiple = 1 << depth(n) if self.orthonormal else LOOP_MULTIPLE
        if (periodic or inner) and n % multiple == 0 and lengths is None:
            return pad(signal, variance, total=n)
        total = 0  # the default of `pad`
        if self.orthonormal:  # its blocks are shared with the bridge, so that is kept short
            total = round_up(n + max(n // 32, min(n // 2, 1024)), multiple)
        elif self.blended:  # a longer bridge costs time, and makes the blend no better
            total = round_up(n + min(n // 4, 1024), multiple)
        padded = pad(signal, variance, total, repeated if periodic else onward, lengths)
        if self.ends == "estimate":
            padded = pad(pilot_of_padded(padded), variance, total, onward, lengths)
            np.copyto(padded.signal, signal, where=padded.measured())
        return padded

    def fitting(self, length: int) -> list[Candidate]:
        """The candidates that suit a signal of `length` samples."""
        fitting = [each for each in self.candidates if each.min_length <= length <= each.max_length]
        return fitting or [UNCHANGED]

    def estimates(self, padded: PaddedSignal, threads: int | None) -> list[Estimate]:
        """One estimate for each fitting candidate."""
        fitting = self._fitting(padded)
        made: dict[Candidate, Estimate] = {}

        def run_all(candidates: list[Candidate], guide: Floats) -> None:
            def run(candidate: Candidate) -> Estimate:
                if isinstance(candidate.guide, Candidate):
                    return candidate.run(padded, padded.signal - made[candidate.guide].removed)
                return candidate.run(padded, guide)

            results = ordered_map(run, candidates, threads if len(candidates) > 1 else 1)
            made.update(zip(candidates, results, strict=True))

        first = [each for each in fitting if each.guide != "blend"]
        run_all([each.guide for each in first if isinstance(each.guide, Candidate)], padded.signal)
        run_all([each for each in first if each not in made], padded.signal)
        if len(first) < len(fitting):
            first_blend, _ = blend([made[each] for each in first], padded)
            run_all(fitting[len(first) :], padded.signal - first_blend.removed)
        return [made[each] for each in fitting]

    def combine(self, estimates: list[Estimate], padded: PaddedSignal) -> tuple[Estimate, Floats]:
        """The final estimate of one signal, and the weights, shaped (estimates, cells or 1)."""
        return blend(estimates, padded) if self.blended else _lowest_risk(estimates)

    def _fitting(self, padded: PaddedSignal) -> list[Candidate]:
        """The candidates for a batch, all of whose signals have the same ones."""
        return self.fitting(padded.length if padded.lengths is None else int(padded.lengths.min()))

    def _estimate_batch(self, padded: PaddedSignal, threads: int | None) -> Iterator[Blended]:
        """The result for each row of a batch."""
        estimates = self.estimates(padded, threads)
        labels = [candidate.basis for candidate in self._fitting(padded)]
        distinct = list(dict.fromkeys(labels))
        has_label = np.equal.outer(distinct, labels).astype(np.float32)
        mixed = blend(estimates, padded) if self.blended else None
        for row in range(len(padded.samples)):
            n = padded.length if padded.lengths is None else int(padded.lengths[row, 0])
            candidates = [each.row(row, n) for each in estimates]
            if mixed:
                estimate, weights = mixed[0].row(row, n), mixed[1][:, row, : cell_count(n)]
                shares = has_label @ weights
            else:
                estimate, weights = _lowest_risk(candidates)
                shares = (has_label @ weights).repeat(cell_count(n), axis=1)
            yield Blended(estimate, dict(zip(distinct, shares, strict=True)), candidates, weights)


def _lowest_risk(estimates: list[Estimate]) -> tuple[Estimate, Floats]:
    """The best estimate of one signal, and weights of 1 for it and 0 for the others."""
    best = int(np.argmin([each.cost() for each in estimates])) if len(estimates) > 1 else 0
    return estimates[best], np.eye(len(estimates))[:, best, None]


def method_for(choice: MethodChoice) -> Method:
    """The method that the user's choice of basis, rule and boundary stands for."""
    blended, orthonormal = choice.rule == "auto", choice.rule in BLOCKWISE
    if blended:
        candidates = _to_blend(choice.basis)
    else:
        bases = TRIED_BASES if choice.basis == "auto" else (choice.basis,)
        candidates = tuple(each for basis in bases for each in _with_named_rule(basis, choice))
    if choice.boundary == "periodic":
        return Method(candidates, blended, ends="periodic", orthonormal=orthonormal)
    if orthonormal:
        return Method(candidates, blended, ends="mirror", orthonormal=True)
    return Method(candidates, blended, ends="estimate")


def _to_blend(basis: str) -> tuple[Candidate, ...]:
    """The candidates of the rule "auto": blocks from short to long, in the chosen basis."""
    if basis == "auto":
        return DEFAULT
    if basis == "stft":
        return (*FRAMES, UNCHANGED)
    if basis in WAVELETS:
        return (
            kinds.wavelet(basis, block=0, threshold=12, power=3),
            kinds.wavelet(basis, block=1, threshold=7.5),
            kinds.wavelet(basis, block=4, threshold=3.3),
            kinds.wavelet(basis, block=32, threshold=1.4, power=1),
            UNCHANGED,
        )
    return (
        kinds.frequencies(basis, block=1, threshold=14),
        kinds.frequencies(basis, block=5, threshold=3.3),
        kinds.frequencies(basis, block=33, threshold=1.4, power=1),
        *([TONES] if basis == "fourier" else []),
        UNCHANGED,
    )


def _with_named_rule(basis: str, choice: MethodChoice) -> list[Candidate]:
    """The candidates that apply the chosen rule in `basis`; none if the two do not go together."""
    if choice.rule == "ti":
        return [kinds.translation_invariant(basis)] if basis in WAVELETS else []
    if choice.rule in BLOCKWISE:
        tuning = Tuning(choice.base, choice.block_length)
        return [] if basis == "stft" else [kinds.blockwise(basis, BLOCKWISE[choice.rule], tuning)]
    block = choice.block_length or (2 if basis in WAVELETS else 5)
    threshold = sliding_threshold(block)
    if basis == "stft":
        return [kinds.stft(2**octave, frames=block, threshold=threshold) for octave in range(4, 14)]
    kind = kinds.wavelet if basis in WAVELETS else kinds.frequencies
    return [kind(basis, block=block, threshold=threshold)]
