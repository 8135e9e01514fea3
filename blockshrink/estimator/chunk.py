"""What the estimator makes of a window, and how neighbouring windows are joined."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.estimator.windows import FADE
from blockshrink.noise.angles import Unwrapped
from blockshrink.rules.james_stein import Blocks


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """Finished samples of a channel from index `start` on. Arrays have shape (n,).

    Attributes
    ----------
    original
        The input.
    without_interference
        The input less its hum and spikes, which is what the estimator saw.
    denoised
        That, less its noise.
    restored
        That, with any hum and spikes that are kept put back.
    derivative
        The derivative of that along the axis, if one was asked for.
    angles, wrapped
        If the input wraps around, its circle and its own values. The arrays above are unwrapped.
    errors
        The standard error of each of the `values`, if that was asked for.
    noisy
        Which samples carry noise, being neither missing nor in a constant run; None for all.
    treated
        False if the window was too short or too quiet to denoise, or was kept whole.
    doubt, doubted
        Why some scatter was kept although the noise model claims it, and at which samples.
    spared
        The share of the model's variance that was not assumed here, since it did not show.
    variance
        Each sample's noise variance, over the square of the noise model's sigma.
    weighted_divergence
        In the same units, the covariance of each denoised sample with its own noise.
    shares
        The weight of each kind of candidate in this window.
    blocks
        The blocks of a blockwise rule, in units of the noise times the strength.
    """

    start: int
    original: Floats
    without_interference: Floats
    denoised: Floats
    restored: Floats
    derivative: Floats | None = None
    angles: Unwrapped | None = None
    wrapped: Floats | None = None
    errors: Floats | None = None
    noisy: Mask | None = None
    treated: bool = True
    doubt: str = ""
    doubted: Mask | None = None
    spared: float = 0.0
    variance: Floats | float = 1.0
    weighted_divergence: Floats | float = 1.0
    shares: dict[str, float] = field(default_factory=dict)
    blocks: Blocks | None = None

    @property
    def values(self) -> Floats:
        """The output."""
        if self.derivative is not None:
            return self.derivative
        if self.angles is None:
            return self.restored
        near = self.near_input
        return np.where(near == self.wrapped, near, self.angles.wrapped(near))

    @property
    def near_input(self) -> Floats:
        """The output signal. An angle lies within half a turn of its input, if off its circle."""
        if self.wrapped is None:
            return self.restored
        with np.errstate(invalid="ignore"):
            return np.asarray(self.wrapped + np.nan_to_num(self.restored - self.original))

    def with_denoised(self, denoised: Floats) -> Self:
        """The same with another estimate. Hum and spikes that are kept stay in the output."""
        restored = denoised
        if self.restored is not self.denoised:
            is_spike = (self.restored == self.original) & (self.denoised != self.original)
            with np.errstate(invalid="ignore"):  # infinities are missing, and stay
                moves = ~is_spike & (np.abs(denoised - self.denoised) > 0)
                restored = np.where(
                    moves, self.restored + (denoised - self.denoised), self.restored
                )
        return replace(self, denoised=denoised, restored=restored)

    def in_units(self, ratio: float) -> Self:
        """The same for a noise model in whose units this chunk's sigma squared is `ratio`."""
        variance, divergence = self.variance * ratio, self.weighted_divergence * ratio
        return replace(self, variance=variance, weighted_divergence=divergence)

    def part(self, within: slice) -> Self:
        """The same for consecutive samples, counted from the chunk's first."""
        if within.start == 0 and within.stop == len(self.original):
            return self
        return replace(self.at(within), start=self.start + within.start)

    def at(self, places: slice | Integers) -> Self:
        """The same with each array reduced to the entries at `places`."""
        arrays = {k: v[places] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def repeated(self, counts: Integers) -> Self:
        """The same with each sample repeated, as often as `counts` says."""
        return self.at(np.repeat(np.arange(len(counts)), counts))

    def faded_in_from(self, earlier: Self) -> Self:
        """This chunk, starting as a cross-fade from the `FADE` samples of `earlier`."""
        faded = {
            name: _cross_fade(getattr(earlier, name), getattr(self, name))
            for name in ("denoised", "restored", "derivative", "errors")
            if getattr(self, name) is not None
        }
        return replace(self, **faded)  # type: ignore[arg-type]


def _cross_fade(leaving: Floats, arriving: Floats) -> Floats:
    faded = arriving.copy()
    present = np.flatnonzero(np.isfinite(leaving))
    faded[present] += (leaving[present] - faded[present]) * (1 - (present + 0.5) / FADE)
    return faded
