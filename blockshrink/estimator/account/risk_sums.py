"""Running totals over the chunks of a channel, as they are written."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.promises.doubt import HIDDEN, STEADY
from blockshrink.rules.james_stein import Blocks


@dataclass
class RiskSums:
    """Sums over a channel's samples. Variances are in units of `sigma` squared.

    Attributes
    ----------
    sigma
        The noise model's standard deviation.
    as_stored
        Rounds and clips the output as its file will, if it does.
    rounding
        The squared error that this adds.
    present, noisy, untreated
        Samples that are not missing; those that carry noise; and those of them left unchanged
        because their segment is too short or was kept whole.
    doubts, doubted
        How many samples were kept for each reason to doubt the noise, and the variance in them.
    steady
        The mean of those kept as a steady reading.
    variance, removed, weighted_divergence
        The three terms of Stein's unbiased risk estimate, over the noisy samples.
    squares, lagged_products, fourth_powers
        Moments of what was removed, each sample divided by its own noise's deviation.
    with_errors, error_norm
        How many noisy samples or derivatives have a standard error, and the norm of these.
    largest_change, largest_change_index
        The change of the largest size, output less input, and where it is.
    samples_by_candidate
        How many samples each kind of candidate served.
    blocks
        The blocks of each window, for a blockwise rule.
    """

    sigma: float
    as_stored: Callable[[Floats], Floats] | None = None
    rounding: float = 0.0
    present: int = 0
    noisy: int = 0
    untreated: int = 0
    doubts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    doubted: float = 0.0
    steady: float = 0.0
    variance: float = 0.0
    removed: float = 0.0
    weighted_divergence: float = 0.0
    squares: float = 0.0
    lagged_products: float = 0.0
    fourth_powers: float = 0.0
    with_errors: int = 0
    error_norm: float = 0.0
    largest_change: float = 0.0
    largest_change_index: int = 0
    samples_by_candidate: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    blocks: list[Blocks] = field(default_factory=list)

    def add(self, chunk: Chunk) -> None:
        present = len(chunk.original)
        if chunk.noisy is not None:
            present = int(np.count_nonzero(np.isfinite(chunk.original)))
        self.present += present
        for label, share in chunk.shares.items():
            self.samples_by_candidate[label] += share * present
        if chunk.blocks:
            self.blocks.append(chunk.blocks)
        if present:
            self._add_change(chunk)
        if present and chunk.errors is not None:
            is_whole = chunk.noisy is None or chunk.derivative is not None or not self.sigma
            self._add_errors(chunk.errors if is_whole else chunk.errors[chunk.noisy])
        if self.sigma:
            self._add_noise(chunk)
        if chunk.doubted is not None:
            self._add_doubt(
                chunk, chunk.doubted if chunk.noisy is None else chunk.doubted & chunk.noisy
            )

    def _add_doubt(self, chunk: Chunk, doubted: Mask) -> None:
        if not (count := int(np.count_nonzero(doubted))):
            return
        self.doubts[chunk.doubt] += count
        if chunk.doubt != HIDDEN:
            self.doubted += float(np.broadcast_to(chunk.variance, len(doubted))[doubted].sum())
        if chunk.doubt == STEADY:
            mean = float(chunk.without_interference[doubted].mean())
            self.steady += (mean - self.steady) * count / self.doubts[STEADY]

    def _add_change(self, chunk: Chunk) -> None:
        written = chunk.restored
        with np.errstate(invalid="ignore"):  # infinities are missing, and have no change
            if self.as_stored and self.sigma and chunk.derivative is None:
                written = self.as_stored(written)
                added = (written - chunk.restored) / self.sigma
                self.rounding += float(
                    added @ added if chunk.noisy is None else np.nansum(added**2)
                )
            change = written - chunk.original
        if chunk.noisy is not None:
            change[~np.isfinite(change)] = 0
        at = int(np.abs(change).argmax())
        if abs(change[at]) > abs(self.largest_change):
            self.largest_change = float(change[at])
            self.largest_change_index = chunk.start + at

    def _add_errors(self, errors: Floats) -> None:
        if not (known := np.isfinite(errors)).all():
            errors = errors[known]
        self.with_errors += len(errors)
        if largest := float(errors.max(initial=0)):  # dividing by it keeps the squares in range
            norm = largest * float(np.linalg.norm(errors / largest))
            self.error_norm = float(np.hypot(self.error_norm, norm))

    def _add_noise(self, chunk: Chunk) -> None:
        noisy = slice(None) if chunk.noisy is None else chunk.noisy
        removed = (chunk.without_interference[noisy] - chunk.denoised[noisy]) / self.sigma

        def total(amount: Floats | float) -> float:
            if isinstance(amount, float):
                return amount * len(removed)
            return float(amount[noisy].sum(dtype=float))

        self.noisy += len(removed)
        variance = total(chunk.variance)
        self.variance += variance
        self.doubted += variance * chunk.spared / (1 - chunk.spared)
        self.weighted_divergence += total(chunk.weighted_divergence)
        if not chunk.treated:
            self.untreated += len(removed)
            return
        self.removed += float(removed @ removed)
        each = chunk.variance
        removed /= np.sqrt(each if isinstance(each, float) else each[noisy])
        squares = removed * removed
        self.squares += float(squares.sum())
        self.lagged_products += float(removed[1:] @ removed[:-1])
        self.fourth_powers += float(squares @ squares)
