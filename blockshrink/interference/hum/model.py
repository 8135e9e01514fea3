"""The hum of a whole signal, joined from the fits of its sections, and the signal without it."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.interference.hum.fit import FittedHum
from blockshrink.interference.spans import overlap


class Part(NamedTuple):
    """A section's hum. It fades in and out where `wider` extends past the section's `own` range.

    It holds in the span that was `fitted`, which ends at a jump. There is none within the `flat`
    runs, shaped (runs, 2), where the input is constant.
    """

    own: range
    wider: range
    fitted: range
    hum: FittedHum
    flat: Integers

    def length(self) -> int:
        return len(overlap(self.own, self.fitted))

    def faded_wave(self, span: range) -> Floats:
        indices = np.arange(span.start, span.stop, dtype=float)
        wave = self.hum.wave_at(self.hum.clock.at(indices))
        for start, stop in (self.flat - span.start).clip(0):
            wave[start:stop] = 0
        lead, lag = self.own.start - self.wider.start, self.wider.stop - self.own.stop
        rising = indices < self.own.start + lead
        wave[rising] *= (indices[rising] + 0.5 - self.wider.start) / max(2 * lead, 1)
        falling = indices >= self.own.stop - lag
        wave[falling] *= (self.wider.stop - indices[falling] - 0.5) / max(2 * lag, 1)
        return wave


@dataclass(frozen=True, eq=False)
class HumModel:
    """The hum of a whole signal, as the ascending `parts` that have any."""

    parts: list[Part]

    def wave(self, start: int, stop: int) -> Floats:
        wave = np.zeros(stop - start)
        number = bisect_right(self.parts, start, key=lambda part: part.wider.stop)
        while number < len(self.parts) and (part := self.parts[number]).wider.start < stop:
            if span := overlap(range(start, stop), part.wider, part.fitted):
                wave[span.start - start : span.stop - start] += part.faded_wave(span)
            number += 1
        return wave

    def frequency(self) -> float:
        """The mean fundamental in Hz, where louder sections count for more."""
        sizes = np.array([part.hum.rms * part.length() for part in self.parts])
        return float(np.average([part.hum.frequency for part in self.parts], weights=sizes))

    def rms(self, length: int) -> float:
        return math.hypot(*(p.hum.rms * math.sqrt(p.length() / length) for p in self.parts))

    def error(self, length: int) -> float:
        return math.hypot(*(p.hum.error * math.sqrt(p.length() / length) for p in self.parts))


@dataclass(frozen=True, eq=False)
class WithoutHum:
    """`source` less its hum, computed as it is read."""

    source: Samples
    model: HumModel

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, span: slice, /) -> Floats:
        start, stop, _ = span.indices(len(self))
        return np.asarray(self.source[start:stop] - self.model.wave(start, max(stop, start)))
