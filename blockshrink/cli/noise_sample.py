"""`--noise-from` and `--noise-range`: where to find a sample of each signal's noise."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from blockshrink.cli.files import blaming, opened
from blockshrink.errors import DataError, SettingsError
from blockshrink.formats.document import Reading
from blockshrink.noise.model import NONE, NoiseModel
from blockshrink.noise.sample import SHORTEST, from_sample
from blockshrink.signals import Axis, Group, Signal

LONGEST = 2**21
"""More samples than this add nothing to a noise spectrum."""
STAMP_TOLERANCE = 0.01
"""A sample within this share of a step of a range's end is taken to lie at that end."""
REMEDY = "Give --noise-range in samples, or the sample rate with --rate"


class NoiseRange(NamedTuple):
    """From `start` to before `stop`, in samples or `in_seconds`, counted from the first sample."""

    start: float
    stop: float
    in_seconds: bool

    def within(self, signal: Signal, rate: float | None) -> slice:
        """The samples of the range. A `rate` in Hz outranks the signal's axis."""
        length, axis = len(signal.samples), signal.axis
        start, stop, extent = self.start, self.stop, f"{length:,} samples"
        if self.in_seconds and rate:
            start, stop, extent = start * rate, stop * rate, f"{length / rate:.6g} s"
        elif self.in_seconds and axis:
            start, stop, duration = self._along(axis)
            extent = f"{duration:.6g} s"
        elif self.in_seconds:
            raise DataError(f"it has no time axis or sample rate. {REMEDY}")
        if start >= length or (length + 1 < stop and self.stop < math.inf):
            raise DataError(f"--noise-range reaches past its {extent}. Shorten it")
        return slice(round(start), round(min(stop, start + LONGEST)))

    def guess_about(self, signal: Signal, rate: float | None) -> str:
        """What had to be assumed to place the range; empty if nothing had."""
        if (
            self.in_seconds
            and signal.axis
            and not (rate or signal.axis.stated_unit or signal.axis.is_date)
        ):
            name = signal.axis.name
            return f"the axis {name!r} names no unit, so --noise-range took it for seconds"
        return ""

    def _along(self, axis: Axis) -> tuple[float, float, float]:
        """The indices of both ends, infinite if beyond the axis, and its duration in seconds."""
        if axis.unit and not axis.seconds:
            raise DataError(f"its axis {axis.name!r} is in no known unit of time. {REMEDY}")
        positions = axis.positions[:]
        elapsed = np.fmax.accumulate(np.abs(positions - positions[0])) * (axis.seconds or 1)
        step = elapsed[-1] / max(len(elapsed) - 1, 1)
        ends = np.array([self.start, self.stop]) - STAMP_TOLERANCE * step
        start, stop = np.where(ends > elapsed[-1] + step, np.inf, np.searchsorted(elapsed, ends))
        return start, stop, elapsed[-1] + step


def parse_range(text: str) -> NoiseRange:
    """Read `0:500` or `0.2s:1.5s`. Either end may be left out."""
    end = r"(\d*\.?\d+(?:[eE][-+]?\d+)?)?s?"
    if found := re.fullmatch(f"{end}:{end}", text.strip()):
        start, stop = float(found[1] or 0), float(found[2] or "inf")
        if start < stop:
            return NoiseRange(start, stop, in_seconds="s" in text)
    raise SettingsError(
        f"{text!r} is no --noise-range. Count from the first sample, like 0:500 or 0.2s:1.5s"
    )


@dataclass(frozen=True)
class NoiseSource:
    """Where each signal's noise is known from; nowhere, by default.

    Attributes
    ----------
    quiet_range
        The part of each signal that holds only noise.
    learned
        Otherwise, the noise of each signal in a file of noise, by its name and group.
    rate
        That file's sample rate in Hz, if it is known.
    """

    quiet_range: NoiseRange | None = None
    learned: dict[tuple[str, Group], NoiseModel] = field(default_factory=dict)
    rate: float | None = None

    def learned_from(self, path: Path, reading: Reading) -> Self:
        """The noise in the `quiet_range` of the file at `path`, or in all of it."""
        part = self.quiet_range or NoiseRange(0, math.inf, in_seconds=False)
        with blaming(path), opened(path, reading) as document:
            rate = document.rate or self.rate
            signals = [each for each in document.signals if not _is_stray_group(each)]
            noises = {(each.name, each.group): _noise_in(each, part, rate) for each in signals}
            if not any(noise.sigma for noise in noises.values()):
                raise DataError(
                    "it holds no noise to learn from. Record some, or drop --noise-from"
                )
        return type(self)(learned=noises, rate=document.rate)

    def noise_of(self, signal: Signal, rate: float | None) -> NoiseModel | None:
        """None if the noise has to be fitted to the signal itself."""
        if not self.learned:
            if _is_stray_group(signal):
                return None
            return _noise_in(signal, self.quiet_range, rate) if self.quiet_range else None
        if rate and self.rate and rate != self.rate:
            raise DataError(f"it has {rate} Hz, and the noise sample {self.rate} Hz. Resample one")
        if len(self.learned) == 1:
            return next(iter(self.learned.values()))
        for group in (signal.group, ()):
            if (signal.name, group) in self.learned:
                return self.learned[signal.name, group]
        if _is_stray_group(signal):
            return None
        raise DataError(
            f"the noise sample has nothing called {_label(signal)}. "
            "Give one with the same columns and keys, or with a single signal"
        )

    def notes_on(self, signal: Signal, rate: float | None) -> tuple[str, ...]:
        """A note if the noise sample was not used, or its range lay on an axis with no unit."""
        is_asked = self.quiet_range or self.learned
        if is_asked and _is_stray_group(signal) and self.noise_of(signal, rate) is None:
            return ("too few rows have this key for a noise sample, so none was used",)
        guess = self.quiet_range and self.quiet_range.guess_about(signal, rate)
        return (guess,) if guess else ()


def _is_stray_group(signal: Signal) -> bool:
    """Whether it is a key with too few rows for a noise sample. It must not stop the rest."""
    return bool(signal.group) and len(signal.samples) < SHORTEST


def _label(signal: Signal) -> str:
    keys = " and ".join(f"{name} is {value!r}" for name, value in signal.group)
    return f"{signal.name!r} where {keys}" if keys else repr(signal.name)


def _noise_in(signal: Signal, part: NoiseRange, rate: float | None) -> NoiseModel:
    """The noise in a part of the signal. A complaint about one of several groups names it."""
    try:
        return _measured_noise(signal, part, rate)
    except DataError as error:
        if signal.group:
            raise DataError(f"in {_label(signal)}, {error}") from error
        raise


def _measured_noise(signal: Signal, part: NoiseRange, rate: float | None) -> NoiseModel:
    values = signal.samples[part.within(signal, rate)]
    if len(values) < SHORTEST and (guess := part.guess_about(signal, rate)):
        raise DataError(f"{guess}, and found {len(values)} samples. {REMEDY}")
    is_silent = len(values) >= SHORTEST and not np.ptp(values)
    return NONE if is_silent else from_sample(values)  # one silent channel must not stop the rest
