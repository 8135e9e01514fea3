"""`--noise-from` and `--noise-range`: where to find a sample of each signal's noise."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from blockshrink.cli.running.files import blaming, opened
from blockshrink.errors import DataError, SettingsError
from blockshrink.formats.document import Reading, Signal
from blockshrink.noise.model import NONE, NoiseModel
from blockshrink.noise.sample import SHORTEST, from_sample

LONGEST = 2**21
"""More samples than this add nothing to a noise spectrum."""


class Stretch(NamedTuple):
    """From `start` to before `stop`, in samples or in seconds from the beginning."""

    start: float
    stop: float
    seconds: bool

    def within(self, signal: Signal, rate: float | None) -> slice:
        ends = np.array([self.start, self.stop])
        if self.seconds and rate:
            ends *= rate
        elif self.seconds and signal.axis:
            positions = signal.axis.positions[:]
            ends = np.searchsorted(np.fmax.accumulate(positions) - positions[0], ends) * 1.0
        elif self.seconds:
            raise DataError("it has no time axis or sample rate. Give --noise-range in samples")
        length = len(signal.samples)
        if ends[0] >= length or length + 1 < ends[1] < np.inf:
            raise DataError(f"--noise-range reaches past its {length:,} samples. Shorten it")
        return slice(round(ends[0]), round(min(ends[1], ends[0] + LONGEST)))


def parse_range(text: str) -> Stretch:
    end = r"(\d*\.?\d+(?:[eE][-+]?\d+)?)?s?"
    found = re.fullmatch(f"{end}:{end}", text.strip())
    stretch = found and Stretch(float(found[1] or 0), float(found[2] or "inf"), "s" in text)
    if not stretch or stretch.stop <= stretch.start:
        raise SettingsError(
            f"{text!r} is no --noise-range. Count from the first sample, like 0:500 or 0.2s:1.5s"
        )
    return stretch


@dataclass(frozen=True)
class NoiseSource:
    """Either each signal's own `stretch`, or the noises `learned` from a file, by name."""

    stretch: Stretch | None = None
    learned: dict[str, NoiseModel] = field(default_factory=dict)
    rate: float | None = None

    def learned_from(self, path: Path, reading: Reading) -> Self:
        whole = NoiseSource(self.stretch or Stretch(0, np.inf, False))
        with blaming(path), opened(path, reading) as document:
            noises = {each.name: whole._own(each, document.rate) for each in document.signals}
            if not any(noise.sigma for noise in noises.values()):
                raise DataError(
                    "it holds no noise to learn from. Record some, or drop --noise-from"
                )
        return type(self)(None, noises, document.rate)

    def noise_of(self, signal: Signal, rate: float | None) -> NoiseModel | None:
        if not self.learned:
            return self._own(signal, rate) if self.stretch else None
        if rate and self.rate and rate != self.rate:
            raise DataError(f"it has {rate} Hz, and the noise sample {self.rate} Hz. Resample one")
        if len(self.learned) == 1:
            return next(iter(self.learned.values()))
        if signal.name not in self.learned:
            raise DataError(
                f"the noise sample has nothing called {signal.name!r}. "
                "Give one with the same columns, or with a single one"
            )
        return self.learned[signal.name]

    def _own(self, signal: Signal, rate: float | None) -> NoiseModel:
        assert self.stretch
        values = signal.samples[self.stretch.within(signal, rate)]
        # One silent channel must not stop the others.
        return NONE if len(values) >= SHORTEST and not np.ptp(values) else from_sample(values)
