"""Find the hum in a signal of any length, and subtract it a section at a time."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.interference.clock import Clock, Timing
from blockshrink.interference.hum_fit import FittedHum, fit_hum
from blockshrink.interference.hum_search import MAINS, Sighting, sight
from blockshrink.interference.patches import blocks

SECTION_SAMPLES = 2**14
SECTION_CYCLES = (800, 3000)
"""A section aims at `SECTION_SAMPLES`, but lasts between so many cycles of the fundamental."""
MOST_SAMPLES = 2**19
"""Whatever the rate, so many samples are the most in one section."""
FADE = 1 / 24
"""The share of a section by which it reaches into each neighbour, to be cross-faded."""
FEWEST_CYCLES, FEWEST_SAMPLES = 8, 48
"""In less than this, hum cannot be told from the signal."""
GLANCE_CYCLES, GLANCE_SAMPLES = 400, 2**17
"""The most of a section that is looked at when removal was not asked for."""
GLANCES, LOOKS = 2, 16
"""The sections that are searched, without and with a request to remove hum."""
ROUNDS = 3
PURE = 1e-3
"""A line is the whole signal if what it leaves is this small beside it."""


class Part(NamedTuple):
    """A section's hum. It fades in and out where `wider` extends past the section's `own` range."""

    own: range
    wider: range
    hum: FittedHum

    def faded_wave(self, span: range) -> Floats:
        wave = self.hum.wave_at(self.hum.clock.at(span))
        if lead := self.own.start - self.wider.start:
            count = min(max(self.own.start + lead - span.start, 0), len(span))
            wave[:count] *= (np.arange(count) + span.start - self.wider.start + 0.5) / (2 * lead)
        if lag := self.wider.stop - self.own.stop:
            count = min(max(span.stop - self.own.stop + lag, 0), len(span))
            left = self.wider.stop - np.arange(span.stop - count, span.stop) - 0.5
            wave[len(span) - count :] *= left / (2 * lag)
        return wave


@dataclass(frozen=True, eq=False)
class HumModel:
    """The hum of a whole signal, as the ascending `parts` that have any."""

    parts: list[Part]

    def wave(self, start: int, stop: int) -> Floats:
        wave = np.zeros(stop - start)
        number = bisect_right(self.parts, start, key=lambda part: part.wider.stop)
        while number < len(self.parts) and (part := self.parts[number]).wider.start < stop:
            if span := range(max(start, part.wider.start), min(stop, part.wider.stop)):
                wave[span.start - start : span.stop - start] += part.faded_wave(span)
            number += 1
        return wave

    def frequency(self) -> float:
        """The mean fundamental in Hz, where louder sections count for more."""
        sizes = np.array([part.hum.rms * len(part.own) for part in self.parts])
        return float(np.average([part.hum.frequency for part in self.parts], weights=sizes))

    def rms(self, length: int) -> float:
        return math.hypot(*(p.hum.rms * math.sqrt(len(p.own) / length) for p in self.parts))

    def error(self, length: int) -> float:
        return math.hypot(*(p.hum.error * math.sqrt(len(p.own) / length) for p in self.parts))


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


class Look(NamedTuple):
    """The finite `values` of a span, their times by the best clock, and the lines in them."""

    span: range
    values: Floats
    seconds: Floats
    clock: Clock
    sighting: Sighting

    def fit(self, *, rounds: int) -> FittedHum | None:
        frequency = self.sighting.frequency
        return fit_hum(self.values, self.seconds, self.clock, frequency, rounds=rounds)

    def is_all(self, hum: FittedHum) -> bool:
        """Whether `hum` is itself what was measured: it leaves nothing, or weaker white noise."""
        left = (self.values - hum.wave_at(self.seconds)) / hum.rms
        left -= left.mean()
        power = float(left @ left) / len(left)
        correlation = float(left[1:] @ left[:-1]) / len(left) / (power or 1)
        return power < PURE**2 or (power < 1 and correlation < 0.1 + 3 / math.sqrt(len(left)))


def find_hum(
    values: Samples,
    segments: Sequence[range],
    timing: Timing,
    *,
    asked: bool,
    frequency: float | None,
) -> Look | None:
    """The clearest sight of hum at `frequency`, or else at 50 or 60 Hz; None if there is none.

    Unless its removal was `asked` for, only short glances are taken, and it must be plain in them.
    """
    nominals = (frequency,) if frequency else MAINS
    spans = [own for own, _ in _sections(segments, timing, min(nominals), aliased=asked)]
    count = min(len(spans), LOOKS if asked else GLANCES)
    looks = []
    for number in range(count):
        span = spans[(2 * number + 1) * len(spans) // (2 * count)]
        if not asked:
            glance = int(GLANCE_CYCLES * timing.rate_in(span) / min(nominals))
            span = span[: min(glance, GLANCE_SAMPLES)]
        look = _look(values, span, timing, nominals)
        if look and (look.sighting.is_likely() if asked else look.sighting.is_plain()):
            looks.append(look)
    return max(looks, key=lambda look: look.sighting.strength, default=None)


def model_hum(
    values: Samples, segments: Sequence[range], timing: Timing, nominal: float
) -> HumModel | None:
    """Fit hum near `nominal` Hz to every section; None if none has any."""
    parts = []
    for own, wider in _sections(segments, timing, nominal, aliased=True):
        look = _look(values, wider, timing, (nominal,))
        if hum := look and look.fit(rounds=ROUNDS):
            parts.append(Part(own, wider, hum))
    return HumModel(parts) if parts else None


def _sections(
    segments: Sequence[range], timing: Timing, nominal: float, *, aliased: bool
) -> Iterator[tuple[range, range]]:
    """Each section that could show hum, and the same with its overlaps."""
    for segment in segments:
        if len(segment) < FEWEST_SAMPLES:
            continue
        per_cycle = timing.rate_in(segment) / nominal
        if per_cycle < (0.5 if aliased else 2) or len(segment) < FEWEST_CYCLES * per_cycle:
            continue
        shortest, longest = (cycles * per_cycle for cycles in SECTION_CYCLES)
        size = min(max(SECTION_SAMPLES, shortest), longest, MOST_SAMPLES)
        size = int(max(size, 4 * FEWEST_CYCLES * per_cycle))
        yield from blocks([segment], size=size, margin=int(size * FADE))


def _look(values: Samples, span: range, timing: Timing, nominals: Sequence[float]) -> Look | None:
    samples = np.asarray(values[span.start : span.stop], float)
    present = np.isfinite(samples)
    known = slice(None) if present.all() else present
    samples = samples[known]
    if len(samples) < FEWEST_SAMPLES or not 0 < samples.max() / 4 - samples.min() / 4 < 1e300:
        return None
    looks = []
    for clock in timing.clocks(span):
        seconds = clock.at(span)[known]
        cycles = (seconds[-1] - seconds[1]) * min(nominals)
        if FEWEST_CYCLES - 1 < cycles < 4 * len(span):
            sighting = sight(samples, seconds, clock, nominals)
            looks.append(Look(span, samples, seconds, clock, sighting))
    return max(looks, key=lambda look: look.sighting.strength, default=None)
