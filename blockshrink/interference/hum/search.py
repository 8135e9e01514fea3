"""Look in a signal's spectrum for the narrow lines of mains hum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums, median
from blockshrink.interference.hum.clock import Clock

MAINS = (50.0, 60.0)
TOLERANCE = 0.021
"""How far the fundamental may lie from its nominal value, relatively. Island grids reach 2%."""
USUAL_TOLERANCE = 0.006
"""Hum that lies further off is only removed on request and if `STRONG`: it may be any tone."""
STRONG = 4.0
"""The strength of a lone line that is some 30 dB above the power near it."""
HARMONICS = 8
"""The harmonics that are looked at. The fit later finds the higher ones."""
GRID = 24
"""Faster signals are averaged down to between this many samples a cycle and twice as many."""
CLIP = 4.0
"""Differences are clipped at this many times their median, so that loud moments count less."""
OVER_FLOOR = 14.0
"""A line has this many times the mean power near it. Noise does so once in a million bins."""
OVER_PEAKS = 1.5
"""A line also tops the peaks to either side, as one of a periodic signal's many lines does not."""


class Sighting(NamedTuple):
    """Lines at multiples of `frequency`, near the `nominal` fundamental, both in Hz.

    `harmonics` lists the multiples that stand out, and `strength` sums their log prominences.
    The `blur`, in Hz, is how far a jump of the phase can move a line in so short a signal.
    """

    nominal: float
    frequency: float
    harmonics: tuple[int, ...]
    strength: float
    blur: float = 0.0

    def is_plain(self) -> bool:
        """Whether to name it unasked. A lone line at a multiple may be any tone."""
        return self._is_usual() and (1 in self.harmonics or len(self.harmonics) >= 3)

    def is_likely(self) -> bool:
        """Whether to remove it when asked. Rectifiers and lamps hum at twice the mains."""
        if not self._is_usual(self.blur):
            return 1 in self.harmonics and self.strength > STRONG
        return 1 in self.harmonics or 2 in self.harmonics or len(self.harmonics) >= 2

    def _is_usual(self, blur: float = 0) -> bool:
        return abs(self.frequency - self.nominal) <= USUAL_TOLERANCE * self.nominal + blur


def alias(frequency: Floats, rate: float) -> Floats:
    """Where each frequency appears, from 0 to half the `rate`, once it is sampled."""
    return np.asarray(np.abs(frequency - rate * np.rint(frequency / rate)))


def sight(values: Floats, seconds: Floats, clock: Clock, nominals: Sequence[float]) -> Sighting:
    """The best evidence for any of the `nominals` in finite `values`, taken at `seconds`."""
    gridded, rate = _differences_on_a_grid(values, seconds, clock, fastest=GRID * max(nominals))
    size = 2 << (len(gridded) - 1).bit_length()
    spectrum = np.fft.rfft(gridded * np.hanning(len(gridded) + 2)[1:-1], size)
    power = spectrum.real**2 + spectrum.imag**2
    power += 1e-9 * power.mean() + 1e-30
    found = (_sight_one(power, rate, len(gridded) / rate, nominal) for nominal in nominals)
    return max(found, key=lambda each: (each.is_likely(), each.strength))


def _differences_on_a_grid(
    values: Floats, seconds: Floats, clock: Clock, *, fastest: float
) -> tuple[Floats, float]:
    """The signal's clipped differences, of unit size, at even times; and the rate of those."""
    rate = clock.rate if clock.is_even else fastest
    factor = max(int(clock.rate / fastest), 1)
    if factor > 1:
        whole = len(values) // factor * factor
        values, seconds = group_sums(values[:whole], factor), seconds[:whole:factor]
        rate = clock.rate / factor if clock.is_even else fastest
    differences = np.diff(values)
    sizes = np.abs(differences)
    limit = CLIP * (median(sizes) or sizes.mean()) or 1.0
    differences = np.clip(differences, -limit, limit) / limit
    slots = np.rint((seconds[1:] - seconds[1]) * rate).astype(int)
    return np.bincount(slots, differences - differences.mean()), rate


def _sight_one(power: Floats, rate: float, duration: float, nominal: float) -> Sighting:
    bin_width = rate / (2 * len(power) - 2)
    orders = np.arange(1, HARMONICS + 1)
    centres = alias(orders * nominal, rate)
    # A line among the signal's slow changes proves nothing, nor does a high harmonic that could
    # have been folded to anywhere.
    reach = orders * nominal * TOLERANCE + 2 / duration
    usable = (centres > 2 * reach) & ((orders == 1) | (orders * nominal < rate / 2))
    if not usable.any():
        return Sighting(nominal, nominal, (), 0.0)
    orders, centres, reach = orders[usable], centres[usable], reach[usable]

    def at(bins: Integers) -> Floats:
        """The power in bins that may lie past either end of the spectrum."""
        last = len(power) - 1
        return np.asarray(power[last - np.abs(bins % (2 * last) - last)])

    def beside(width: float) -> Floats:
        """The power within `width` Hz of each harmonic's band, shaped (2, harmonics, bins)."""
        outward = np.rint(reach / bin_width).astype(int)[:, None] + np.arange(width // bin_width)
        middle = np.rint(centres / bin_width)[:, None]
        return at(np.array((middle - outward, middle + outward), int))

    near = np.sort(beside(max(nominal / 10, 10 / duration)))
    floor = near[..., near.shape[-1] // 2].mean(axis=0) / np.log(2)
    spread = max(nominal * TOLERANCE, 0.5 / duration)
    count = int(spread * orders[-1] / bin_width) + 1
    trials = nominal + spread * np.arange(-count, count + 1) / count
    prominence = at(np.rint(orders[:, None] * trials / bin_width).astype(int)) / floor[:, None]
    best = int(np.log1p(prominence / OVER_FLOOR).sum(axis=0).argmax())

    prominence = prominence[:, best]
    stands_out = prominence > OVER_FLOOR
    if stands_out.any():
        peaks = np.sqrt(beside(max(0.45 * nominal, 4 / duration)).max(axis=-1).prod(axis=0))
        stands_out &= prominence * floor > OVER_PEAKS * peaks
    return Sighting(
        nominal=nominal,
        frequency=float(trials[best]),
        harmonics=tuple(orders[stands_out].tolist()),
        strength=float(np.log1p(prominence / OVER_FLOOR).sum()),
        blur=0.5 / duration,
    )
