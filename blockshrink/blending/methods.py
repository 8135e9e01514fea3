"""Which candidates each choice of basis and rule stands for, and how they are run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Integers, Mask, cell_count, round_up
from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.expansion import PaddedSignal, Variance, onward, repeated
from blockshrink.bases.wavelets import LOOP_MULTIPLE, WAVELETS, depth
from blockshrink.blending import candidates as kinds
from blockshrink.blending.aggregation import blend
from blockshrink.blending.candidates import UNCHANGED, Candidate
from blockshrink.errors import require
from blockshrink.resources import ordered_map
from blockshrink.rules import BLOCKWISE
from blockshrink.rules.blockwise import Tuning
from blockshrink.rules.james_stein import Estimate
from blockshrink.rules.sliding import pad, pilot_of_padded, sliding_threshold

EDGES = kinds.wavelet("haar", block=0, threshold=12, power=3)
TONES = kinds.lines(threshold=9)
JUMPS = kinds.jumps(edges=EDGES)
TREND = kinds.trend(max_length=4096)
WAVELET_BLOCKS = {
    name: kinds.wavelet(name, block=1, threshold=7.5) for name in ("db2", "coif1", "sym8")
}
SHORT_BLOCKS = {2**octave: kinds.stft(2**octave, frames=3, threshold=4) for octave in range(4, 13)}
LONG_BLOCKS = {size: kinds.stft(size, frames=9, threshold=2.2) for size in (512, 2048, 8192)}
WIDE_BLOCKS = kinds.stft(256, frames=33, bins=3, threshold=1.45, power=1)
FRAMES = (*SHORT_BLOCKS.values(), *LONG_BLOCKS.values(), WIDE_BLOCKS)
STRETCHES = (kinds.stretches(120, frame=32, drift=61), kinds.stretches(384, frame=256, drift=767))
DEFAULT = (
    EDGES,
    *WAVELET_BLOCKS.values(),
    *FRAMES,
    TONES,
    JUMPS,
    TREND,
    UNCHANGED,
    kinds.wiener("sym4"),
    *STRETCHES,
)
"""Short blocks with high thresholds suit sparse signals; long ones with low thresholds, dense."""
SOUND = (
    WAVELET_BLOCKS["db2"],
    *(each for size, each in SHORT_BLOCKS.items() if size >= 64),
    *LONG_BLOCKS.values(),
    WIDE_BLOCKS,
    *(kinds.stft(size, frames=5, bins=3, threshold=1.5, power=1) for size in (512, 2048)),
    TONES,
    UNCHANGED,
    *STRETCHES,
)
"""Sound has no edges and no trend, and `JUMPS` would let bursts of hiss through at loud notes."""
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
        width = _common_width if self.blended else int
        results: dict[int, Blended] = {}
        for batch in _batches(signals, width=width, kind=lambda n: tuple(self.fitting(n))):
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

            made.update(zip(candidates, ordered_map(run, candidates, threads), strict=True))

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


# --------------------------------------------------------------------------------------------------
# The user's choice of basis and rule, checked once.


BASES = ("auto", "stft", *ORTHONORMAL)
RULES = ("auto", "sliding", *BLOCKWISE, "ti")
BOUNDARIES = ("reflect", "periodic")
BASIS_HELP = "auto, fourier, cosine, stft, haar, db1-38, sym2-20 or coif1-17"


@dataclass(frozen=True, kw_only=True)
class MethodChoice:
    """Which transform and rule to use; `blockshrink.denoise` describes each choice."""

    basis: str = "auto"
    rule: str = "auto"
    base: float | None = None
    block_length: int | None = None
    boundary: str = "reflect"

    def __post_init__(self) -> None:
        for name in ("basis", "rule", "boundary"):
            object.__setattr__(self, name, getattr(self, name).lower())
        require(self.basis in BASES, f"there is no basis {self.basis!r}. Use {BASIS_HELP}")
        for name, known in (("rule", RULES), ("boundary", BOUNDARIES)):
            value = getattr(self, name)
            require(value in known, f"there is no {name} {value!r}. Use {', '.join(known)}")
        if self.base is not None:
            require(1.001 <= self.base <= 100, f"base must lie in 1.001 to 100, not {self.base}")
            require(
                self.rule in ("geometric", "aligned"), "base needs the rule geometric or aligned"
            )
        if self.block_length is not None:
            require(1 <= self.block_length <= 4096, "block length must lie in 1 to 4096")
            require(
                self.rule in ("blockjs", "sliding"),
                "block length needs the rule blockjs or sliding",
            )
        require(
            self.basis != "stft" or self.rule in ("auto", "sliding"),
            f"the rule {self.rule} needs an orthonormal basis, which stft is not. Use sliding",
        )
        require(
            self.rule != "ti" or self.basis in ("auto", *WAVELETS),
            f"the rule ti averages over shifts of a wavelet, which {self.basis} is not. Try sym8",
        )


# --------------------------------------------------------------------------------------------------
# Stack signals that can go through the transforms together.
#
# A short signal spends most of its time on the overhead of each NumPy call, which a batch shares.


BATCH_SAMPLES = 2**15
"""Signals are stacked up to about this many samples. More would fall out of the cache."""


class Batch(NamedTuple):
    """Signals as the rows of one array.

    Attributes
    ----------
    indices
        Where each row stood in the list of signals.
    signals, variance
        Shaped (signals, width), and their noise, with one row for each.
    lengths
        Each signal's own length, shaped (signals, 1); None if all fill the width.
    """

    indices: list[int]
    signals: Floats
    variance: Variance
    lengths: Integers | None


def _common_width(length: int) -> int:
    """The next of the widths 16, 32, 48, 64, 96, 128, 192, ... 1024, 1280, 1536, ...

    It depends on the signal alone, and so the result does not depend on the signal's company.
    """
    step = 1 << max(length.bit_length() - 2, 0)
    return round_up(length, min(max(step, CELL), LOOP_MULTIPLE))


def _batches(
    signals: list[tuple[Floats, Variance]],
    *,
    width: Callable[[int], int],
    kind: Callable[[int], Hashable],
) -> Iterator[Batch]:
    """Group signals of one precision and form of noise, whose lengths give one width and kind."""
    groups = defaultdict(list)
    for index, (signal, (spectrum, profile)) in enumerate(signals):
        n = len(signal)
        groups[width(n), kind(n), signal.dtype, spectrum is None, profile is None].append(index)
    for (columns, *_), indices in groups.items():
        rows = max(BATCH_SAMPLES // max(columns, LOOP_MULTIPLE // 2), 1)
        for first in range(0, len(indices), rows):
            yield _stack(signals, indices[first : first + rows], columns)


def _stack(signals: list[tuple[Floats, Variance]], indices: list[int], width: int) -> Batch:
    samples = [signals[index][0] for index in indices]
    variances = [signals[index][1] for index in indices]
    spectra = [each.spectrum for each in variances if each.spectrum is not None]
    profiles = [each.profile for each in variances if each.profile is not None]
    variance = Variance(
        spectrum=np.array(spectra) if spectra else None,
        profile=_rows(profiles, width) if profiles else None,
    )
    lengths = np.array([[len(each)] for each in samples])
    return Batch(
        indices, _rows(samples, width), variance, lengths if lengths.min() < width else None
    )


def _rows(arrays: list[Floats], width: int) -> Floats:
    """The arrays one above the other, each followed by zeros up to `width`."""
    stacked = np.zeros((len(arrays), width), arrays[0].dtype)
    for row, values in zip(stacked, arrays, strict=True):
        row[: len(values)] = values
    return stacked


# --------------------------------------------------------------------------------------------------
# Spare a long signal the candidates that would make no difference to it.
#
# All candidates are run on an excerpt. They are then dropped one at a time (backward elimination),
# for as long as the blend moves by too little to be worth the time that they take.


TOLERANCE = 0.012
"""A candidate goes if that moves the blend by less than this share of its risk, per unit cost."""
USUAL_COST = 6
"""Once the candidates kept cost more than this, the tolerance grows with their cost squared.

So a signal that is costly to denoise gives up its smaller gains, which evens out the speed.
"""
PATIENCE = 10**6
"""Below this many samples time matters less, and the tolerance shrinks with the length cubed."""
GUIDE_SLACK = 4
"""An error in the guide matters this many times less than one in the result."""
POOLED_CELLS = 8
"""Cells over which the weights are averaged, to judge them as one."""


def narrow(method: Method, estimates: list[Estimate], padded: PaddedSignal, length: int) -> Method:
    """The method with only those candidates that a signal of `length` samples needs.

    `estimates` are those of `method` for `padded`, an excerpt of that signal whose length is a
    multiple of 128.
    """
    candidates = method.fitting(padded.length)
    if not method.blended:
        best = int(method.combine(estimates, padded)[1].argmax())
        return replace(method, candidates=(candidates[best],))

    tolerance = TOLERANCE * min(length / PATIENCE, 1) ** 3
    kept = _needed(candidates, estimates, padded, tolerance, chosen=set())
    if any(candidate.guide == "blend" for candidate in kept):
        guides = [each for each in candidates if each.guide != "blend"]
        kept |= _needed(guides, estimates[: len(guides)], padded, GUIDE_SLACK * tolerance, kept)
    return replace(method, candidates=tuple(each for each in candidates if each in kept))


def _needed(
    candidates: list[Candidate],
    estimates: list[Estimate],
    padded: PaddedSignal,
    tolerance: float,
    chosen: set[Candidate],
) -> set[Candidate]:
    """Drop the candidate that is missed least for its cost, until any other would be missed.

    A candidate is missed by the squared distance that the blend moves when its weight is shared
    among the others. Candidates that are already `chosen` stay.
    """
    estimate, weights = blend(estimates, padded)
    distances_of = _distance_measure(estimates, weights)
    costs = np.array([0 if each in chosen else each.cost for each in candidates])
    spent = sum(each.cost for each in chosen)
    allowance = tolerance * float(estimate.weighted_divergence.sum())
    kept, distance = np.ones(len(candidates), bool), 0.0
    fewest = 1 if chosen.isdisjoint(candidates) else 0
    while len(optional := np.flatnonzero(kept & (costs > 0))) > fewest:
        # Row r marks the candidates that would remain without the r-th optional one.
        distances = distances_of(kept & (np.arange(len(kept)) != optional[:, None]))
        prices = (distances - distance) / costs[optional]
        pressure = max((spent + costs[kept].sum()) / USUAL_COST, 1) ** 2
        if prices.min() > allowance * pressure:
            break
        kept[optional[prices.argmin()]], distance = False, distances[prices.argmin()]
    return {candidates[k] for k in np.flatnonzero(kept)}


def _distance_measure(estimates: list[Estimate], weights: Floats) -> Callable[[Mask], Floats]:
    """A function that tells how far the blend of each subset lies from the blend of all, squared.

    It takes subsets as masks, shaped (subsets, candidates), and returns shape (subsets,). In each
    pool, the inner products of the weighted estimates hold all that this needs.
    """
    removed = _pooled(np.array([each.removed for each in estimates]), POOLED_CELLS * CELL)
    weights = _pooled(weights, POOLED_CELLS).sum(axis=2, dtype=float) + 1e-20
    weights /= weights.sum(axis=1, keepdims=True)
    products = (removed @ removed.mT) * weights[:, :, None] * weights[:, None, :]
    with_all = products.sum(axis=2)

    def distances_of(subsets: Mask) -> Floats:
        members = subsets.T.astype(float)
        pairs = (members[:, None] * members).reshape(-1, len(subsets))
        shares = weights @ members
        squared = products.reshape(len(products), -1) @ pairs / shares**2
        crossed = with_all @ members / shares
        return np.asarray((squared - 2 * crossed).sum(axis=0) + with_all.sum())

    return distances_of


def _pooled(rows: Floats, size: int) -> Floats:
    """Cut `rows`, shaped (candidates, entries), into (pools, candidates, size)."""
    return rows.reshape(len(rows), -1, size).swapaxes(0, 1)
