"""Numbers that stand for "no reading", such as -9999."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats, Samples, median
from blockshrink.signals import BLOCK, Signal

CUSTOMARY = re.compile(
    r"-?(9{2,}|8{4,}|7{4,})(\.(9+|25|8+|7+))?|-(3276[78]|[67]999|9900|127)|-?[\d.]+e\+[23]\d"
)
"""Numbers that instruments use as markers, as written by the format `%.7g`."""
HUGE, BEYOND_HUGE_DATA = 1e20, 1000
"""Any number of this size may be a marker, if it is this many times as large as the data."""
AMID_DATA = (-999.0, -9999.0, -99999.0)
"""The commonest markers, which are looked for even within the range of the data."""
REPEATS = 3
"""A number that occurs this often, exactly, is no accident."""
APART = 0.05
"""A marker leaves a gap of at least this share of the whole range beside it."""
FAR, FAR_IF_CUSTOMARY = 3.0, 0.5
"""How far outside the data a marker lies, in multiples of the data's range."""
PER_SIDE = 3
LEVELS = 6
"""A column with this few values holds settings, of which none is a marker."""
RESTING = 1 / 3
"""A level that a signal rests on for this share of the time is part of the signal."""
LEAP = 10
"""A marker amid the data is reached by steps this many times as large as the usual one."""


@dataclass(frozen=True)
class Masked:
    """Samples in which the markers read as NaN."""

    samples: Samples
    markers: list[float]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, part: slice) -> Floats:
        values = self.samples[part]
        return np.where(np.isin(values, np.array(self.markers, values.dtype)), np.nan, values)


def without_markers(signal: Signal, given: tuple[str, ...], *, search: bool = True) -> Signal:
    """The signal with the `given` markers, and those that stand out, read as missing."""
    samples = masked(signal.samples, numbers_among(given))
    found = find_markers(samples) if search else []
    return replace(signal, samples=masked(samples, found), notes=signal.notes + notes_on(found))


def numbers_among(texts: tuple[str, ...]) -> list[float]:
    """Those of the user's words for a missing value that are numbers."""
    return [float(text) for text in texts if re.fullmatch(r"[-+]?\d*\.?\d+([eE].?\d+)?", text)]


def masked(samples: Samples, markers: list[float]) -> Samples:
    return Masked(samples, markers) if markers else samples


def notes_on(markers: list[float]) -> tuple[str, ...]:
    return tuple(f"{marker:.7g} was taken to mean a missing value" for marker in markers)


def find_shared_markers(columns: list[Samples]) -> list[list[float]]:
    """Each column's markers. One column's hold in the others, if they lie outside their data."""
    found = [find_markers(column) for column in columns]
    if known := {marker for markers in found for marker in markers} - {0}:
        for column, markers in zip(columns, found, strict=True):
            rest = masked(column, markers)
            low, high = _extremes(rest, -np.inf, np.inf)
            ends = zip((low, high), _extremes(rest, low, high), strict=True)
            markers += [
                end for end, inner in ends if end in known and _is_apart(end, inner, high - low)
            ]
    return found


def find_markers(samples: Samples) -> list[float]:
    """Peel isolated extremes off both sides, and keep those that are unlike what remains."""
    low, high = _extremes(samples, -np.inf, np.inf)
    suspects: list[float] = []
    for _ in range(PER_SIDE):
        inner_low, inner_high = _extremes(samples, low, high)
        if not inner_low < inner_high:
            break
        peel_low = _is_apart(low, inner_low, high - low) and _is_plausible(samples, low)
        peel_high = _is_apart(high, inner_high, high - low) and _is_plausible(samples, high)
        if peel_low:
            suspects.append(low)
            low = inner_low
        if peel_high:
            suspects.append(high)
            high = inner_high
        if not (peel_low or peel_high):
            break
    outside = [value for value in suspects if _is_marker(samples, value, low, high)]
    return outside + [v for v in AMID_DATA if low <= v <= high and _is_leapt_to(samples, v)]


def _is_apart(end: float, inner: float, span: float) -> bool:
    return abs(end - inner) > APART * span > 0


def _is_marker(samples: Samples, value: float, low: float, high: float) -> bool:
    """Whether a suspect value is a marker, given the range of the other data."""
    gap = max(low - value, value - high)
    if not _is_customary(value):
        return gap > FAR * (high - low)
    if abs(value) >= HUGE:  # among other huge values, such as densities per m³, it is a peak
        return abs(value) > BEYOND_HUGE_DATA * max(abs(low), abs(high))
    if value < 0 <= low:
        return True
    # A lone 7777 among counts near 8,000 is one of them, however steady they are.
    other_size = gap > min(abs(low), abs(high)) / 2
    repeated = _count(samples, value) >= REPEATS
    return (repeated and value < 0) or (
        gap > FAR_IF_CUSTOMARY * (high - low) and (repeated or other_size)
    )


def _is_leapt_to(samples: Samples, value: float) -> bool:
    """Whether the signal reaches the value several times, and always by a leap."""
    head = samples[:BLOCK].astype(float)
    is_value = head == value
    if np.count_nonzero(is_value) < REPEATS:
        return False
    steps = np.nan_to_num(np.abs(np.diff(head)))
    arrivals = steps[is_value[1:] != is_value[:-1]]
    return len(arrivals) > 0 and median(arrivals) > LEAP * median(steps) > 0


def _is_customary(value: float) -> bool:
    return bool(CUSTOMARY.fullmatch(f"{value:.7g}"))


def _is_plausible(samples: Samples, value: float) -> bool:
    if _is_customary(value):
        return True
    repeated = REPEATS <= _count(samples, value) < RESTING * len(samples)
    return repeated and len(set(samples[:BLOCK].tolist())) > LEVELS


def _count(samples: Samples, value: float) -> int:
    return sum(int(np.count_nonzero(block == value)) for block in _blocks(samples))


def _extremes(samples: Samples, above: float, below: float) -> tuple[float, float]:
    """The least and the greatest of the samples that lie strictly between two bounds."""
    low, high = np.inf, -np.inf
    for block in _blocks(samples):
        least, greatest = block.min(), block.max()
        if not (above < least and greatest < below):  # as few blocks are
            inside = block[(block > above) & (block < below)]
            least, greatest = inside.min(initial=np.inf), inside.max(initial=-np.inf)
        low, high = min(low, float(least)), max(high, float(greatest))
    return low, high


def _blocks(samples: Samples) -> Iterator[Floats]:
    return (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))
