"""Numbers that stand for "no reading", such as -9999."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats, Samples
from blockshrink.formats.document import BLOCK, Signal

CUSTOMARY = re.compile(
    r"-?(9{2,}|8{4,}|7{4,})(\.(9+|25|8+|7+))?|-(3276[78]|[67]999|127)|-?[\d.]+e\+[23]\d"
)
"""Markers that need no repeats to be believed, as written by the format `%.7g`."""
REPEATS = 3
FAR = 3.0
FAR_IF_CUSTOMARY = 0.5
"""How far outside the data a marker lies, in multiples of the data's range."""
PER_SIDE = 3
LEVELS = 6
"""A column with this few values holds settings, of which none is a marker."""


@dataclass(frozen=True)
class Masked:
    """Samples in which the markers read as NaN."""

    samples: Samples
    markers: list[float]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, stretch: slice) -> Floats:
        values = self.samples[stretch]
        return np.where(np.isin(values, np.array(self.markers, values.dtype)), np.nan, values)


def without_markers(signal: Signal, given: tuple[str, ...], *, search: bool = True) -> Signal:
    """The signal with the `given` markers, and those that stand out, read as missing."""
    markers = [float(text) for text in given if re.fullmatch(r"[-+]?\d*\.?\d+([eE].?\d+)?", text)]
    found = _find(Masked(signal.samples, markers) if markers else signal.samples) if search else []
    return _masked(signal, markers, found)


def with_shared_markers(signals: list[Signal]) -> list[Signal]:
    """A marker that stands out in one column holds in the others, if it lies outside their data."""
    masks = (each.samples for each in signals if isinstance(each.samples, Masked))
    if not (known := {marker for mask in masks for marker in mask.markers} - {0}):
        return signals
    shared = []
    for signal in signals:
        low, high = _extremes(signal.samples, -np.inf, np.inf)
        ends = zip((low, high), _extremes(signal.samples, low, high), strict=True)
        found = [end for end, inner in ends if end in known and _is_apart(end, inner, high - low)]
        shared.append(_masked(signal, [], found))
    return shared


def _is_apart(end: float, inner: float, span: float) -> bool:
    return abs(end - inner) > 0.05 * span > 0


def _masked(signal: Signal, markers: list[float], found: list[float]) -> Signal:
    if not markers + found:
        return signal
    notes = [f"{marker:.7g} was taken to mean a missing value" for marker in found]
    masked = Masked(signal.samples, markers + found)
    return replace(signal, samples=masked, notes=(*signal.notes, *notes))


def _find(samples: Samples) -> list[float]:
    """Peel isolated extremes off both sides, and keep those that are far from what remains."""
    low, high = _extremes(samples, -np.inf, np.inf)
    suspects: list[float] = []
    for _ in range(PER_SIDE):
        inner_low, inner_high = _extremes(samples, low, high)
        if not inner_low < inner_high:
            break
        ends = [(low, inner_low), (high, inner_high)]
        peeled = [
            _is_apart(end, inner, high - low) and _is_plausible(samples, end) for end, inner in ends
        ]
        if not any(peeled):
            break
        suspects += [end for (end, _), gone in zip(ends, peeled, strict=True) if gone]
        low, high = inner_low if peeled[0] else low, inner_high if peeled[1] else high
    return [
        value
        for value in suspects
        if max(low - value, value - high)
        > (high - low) * (FAR_IF_CUSTOMARY if _is_customary(value) else FAR)
    ]


def _is_customary(value: float) -> bool:
    return bool(CUSTOMARY.fullmatch(f"{value:.7g}"))


def _is_plausible(samples: Samples, value: float) -> bool:
    """A level that a signal rests on for a third of the time is part of the signal."""
    if _is_customary(value):
        return True
    count = sum(np.count_nonzero(block == value) for block in _blocks(samples))
    return REPEATS <= int(count) < len(samples) / 3 and len(set(samples[:BLOCK].tolist())) > LEVELS


def _extremes(samples: Samples, above: float, below: float) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for block in _blocks(samples):
        inside = block[(block > above) & (block < below)]
        if len(inside):
            low, high = min(low, float(inside.min())), max(high, float(inside.max()))
    return low, high


def _blocks(samples: Samples) -> Iterator[Floats]:
    return (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))
