"""The diagnostics of a live signal, whose noise model changes as it goes, in constant memory."""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.estimator.account.diagnostics import Diagnostics, LargestChange, diagnose
from blockshrink.estimator.account.risk_sums import RiskSums
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.settings import Settings
from blockshrink.interference import Hum, Spikes

SPIKES_LISTED = 1000
"""Later spikes are only counted."""


class LiveAccount:
    """Totals over the samples that have gone out.

    Attributes
    ----------
    warnings
        Those of the latest fit of the noise.
    spike_positions
        Where each listed spike lies, if the signal has times or a rate.
    """

    def __init__(self) -> None:
        self.warnings: tuple[str, ...] = ()
        self.spike_positions: list[float] = []
        self._sums = RiskSums(sigma=0.0)
        self._samples = 0
        self._latest: FittedChannel | None = None
        self._largest: LargestChange | None = None
        self._hum: Hum | None = None
        self._spikes: Spikes | None = None

    @property
    def has_changed(self) -> bool:
        return self._largest is not None

    def add(
        self, chunk: Chunk, fitted: FittedChannel, indices: Integers, numbers: Integers
    ) -> None:
        """Take a chunk of the samples at `indices` in `fitted`, which are to be named `numbers`."""
        sums, sigma = self._sums, fitted.noise.sigma
        if sigma or not sums.sigma:
            self._latest = fitted
        # The sums stay in units of the first noise level that was found.
        sums.sigma = sums.sigma or sigma
        ratio = float(sigma / sums.sigma) ** 2 if sigma else 0.0
        chunk = replace(
            chunk.in_units(ratio),
            start=0,
            noisy=chunk.noisy if sigma else np.zeros(len(indices), bool),
            blocks=None,
        )
        largest_before = sums.largest_change
        sums.add(chunk)
        self._samples += len(indices)

        if sums.largest_change != largest_before:
            at = sums.largest_change_index
            position = _position(fitted, int(indices[at]), int(numbers[at]))
            self._largest = LargestChange(sums.largest_change, int(numbers[at]), position)
        self._hum = fitted.interference.hum or self._hum
        if found := fitted.interference.spikes:
            self._add_spikes(found, fitted, indices, numbers)

    def diagnostics(self, settings: Settings) -> Diagnostics:
        """The noise is named by its latest model. Its level and the risk are means over all."""
        assert self._latest
        noise, unit = self._latest.noise, self._sums.sigma
        missed = noise.missed * (noise.sigma / unit) ** 2 if unit else 0.0
        noise = replace(noise, sigma=unit, missed=missed)
        latest = replace(self._latest, noise=noise, warnings=self.warnings)
        return replace(
            diagnose(latest, replace(self._sums, largest_change=0.0), settings),
            missing=self._samples - self._sums.present,
            largest_change=self._largest,
            hum=self._hum,
            spikes=self._spikes,
        )

    def _add_spikes(
        self, found: Spikes, fitted: FittedChannel, indices: Integers, numbers: Integers
    ) -> None:
        """Count those of a window's spikes that go out now. Each begins where none came before."""
        if not len(due := np.flatnonzero(np.isin(indices, found.indices))):
            return
        so_far = self._spikes or Spikes(count=0, indices=(), removed=found.removed)
        count = int(np.count_nonzero(~np.isin(indices[due] - 1, found.indices)))
        listed = due[: SPIKES_LISTED - len(so_far.indices)]
        self._spikes = replace(
            so_far, count=so_far.count + count, indices=(*so_far.indices, *numbers[listed].tolist())
        )
        positions = (_position(fitted, int(indices[at]), int(numbers[at])) for at in listed)
        self.spike_positions += [each for each in positions if each is not None]


def _position(fitted: FittedChannel, index: int, number: int) -> float | None:
    """The time of the sample at `index` in a window, which is sample `number` of the stream."""
    channel = fitted.original
    if channel.times is not None:
        return float(channel.times[index : index + 1][0])
    return number / channel.rate if channel.rate else None
