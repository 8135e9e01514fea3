"""Measure the complex amplitude of each harmonic of hum in short frames, and how far to trust it.

Frames in which the signal itself is loud near a harmonic, as in a QRS complex or a vowel, get
little weight. So the hum is carried across them, and nothing rings.
"""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean
from blockshrink.interference.hum.clock import Clock
from blockshrink.interference.hum.harmonics import (
    analyse,
    frame_sums,
    frames_at,
    hann_weights,
    synthesise,
)
from blockshrink.interference.hum.search import alias

HOP_CYCLES = 2
"""With whole cycles between frames, each harmonic falls on a zero of the others' Hann windows."""
HOP_SAMPLES = 20
"""More cycles are taken where two hold fewer samples than this."""
FEWEST_ORDERS, MOST_ORDERS = 13, 128
"""Harmonics are tried up to half the sample rate, within these limits; the rest are aliased."""
NEAR = 0.04
"""Lines that are closer than this share of the fundamental, once sampled, are fitted as one."""
OVERLAP = 4 / 3
"""Neighbouring frames share noise, so a frame's variance counts this much more in an average."""
LOUD = 2.0
"""A frame loses weight once its neighbourhood's power is this many times the quiet level."""
QUIET_TENTH = 0.33
"""In noise, a tenth of the power's means over three frames lie below this share of its mean."""


class HumFrames:
    """Finite samples that are not all equal, cut into `count` frames, `hop` seconds apart.

    Amplitudes are in `unit`s, and relate to the phase `frequency * t + drift`, in cycles. `mass`
    holds the sum of each frame's window over the samples that are present, and `orders` the
    harmonics that can be measured, among those `expected` if that is given.
    """

    def __init__(
        self,
        values: Floats,
        seconds: Floats,
        clock: Clock,
        frequency: float,
        expected: Collection[int] = (),
    ) -> None:
        self.seconds, self.clock, self.frequency = seconds, clock, frequency
        self.duration = float(clock.seconds[-1])
        self.hop = max(HOP_CYCLES, math.ceil(HOP_SAMPLES * frequency / clock.rate)) / frequency
        self.count = int(self.duration / self.hop) + 2
        self.near = max(NEAR * frequency, 2 / self.duration)
        self.unit = float(np.ptp(values))
        self.values = (values - values[0]) / self.unit
        self._frames = frames_at(seconds, self.hop)
        self._later = hann_weights(self._frames)
        self.mass = self._sums(np.ones(len(values)))
        self.orders = self._measurable(expected)

    @cached_property
    def undrifted(self) -> Floats:
        """The amplitudes of all `orders` in the samples themselves, given no drift."""
        return self.observe(self.values, np.zeros(self.count), self.orders)

    def _measurable(self, expected: Collection[int]) -> Integers:
        """The harmonics to try: all but those that sampling folds onto the baseline."""
        highest = int(self.clock.rate / 2 / self.frequency)
        orders = np.arange(1, min(max(highest, FEWEST_ORDERS), MOST_ORDERS) + 1)
        if expected:
            orders = np.array(sorted(expected))
        return orders[self._passed(orders) > 0.25]

    def distinct(self, ranked: Integers) -> Integers:
        """The harmonics, less any that sampling folds onto an earlier one, which stands for it."""
        column = ranked[:, None]
        apart = np.minimum(self._alias(column - ranked), self._alias(column + ranked))
        return ranked[~np.tril(apart < self.near, -1).any(axis=1)]

    def less(self, drift: Floats, amplitudes: Floats, orders: Integers) -> Floats:
        """The samples, less hum whose `amplitudes` have shape (count, orders)."""
        wave = synthesise(amplitudes, self._cycles(drift), self._frames, orders)
        return np.asarray(self.values - wave)

    def baseline(self, samples: Floats) -> Floats:
        """What changes too slowly in `samples` to be hum."""
        means = moving_mean(self._sums(samples), 2) / (moving_mean(self.mass, 2) + 1e-9)
        return self._frames.between(means)

    def observe(self, samples: Floats, drift: Floats, orders: Integers) -> Floats:
        """The amplitudes of `orders` in `samples`, shaped (count, orders)."""
        # Without its baseline, the signal leaks nothing through the edge of a hole.
        samples = samples - self.baseline(samples)
        sums = analyse(
            samples, self._cycles(drift), self._frames, self._later, count=self.count, orders=orders
        )
        # At half the sample rate a line coincides with its own mirror image, and shows twice.
        gain = self._passed(orders) * np.where(self._alias(2 * orders) < self.near, 1, 0.5)
        return np.asarray(sums / gain / (self.mass[:, None] + 1e-9))

    def weights(self, misfit: Floats) -> Floats:
        """The inverse variance of each part of each amplitude, judging by the `misfit` near it."""
        share = (self.mass / self.mass.max())[:, None]
        nearby = moving_mean((misfit.real**2 + misfit.imag**2) * (share / 2), 2)
        ordered = np.sort(nearby[self.mass > self.mass.max() / 8], axis=0)
        quiet = ordered[len(ordered) // 10] / QUIET_TENTH + 1e-24
        return np.asarray(share / OVERLAP / np.maximum(quiet, nearby / LOUD))

    @cached_property
    def first_weights(self) -> Floats:
        """The weights before any fit: changes between frames show the noise, whatever the hum."""
        return self.weights(np.gradient(self.undrifted, axis=0) * math.sqrt(2))

    def _cycles(self, drift: Floats) -> Floats:
        return self.frequency * self.seconds + self._frames.between(drift)

    def _sums(self, values: Floats) -> Floats:
        return frame_sums(values, self._frames.before, self._later, (self.count, 1))[:, 0]

    def _alias(self, orders: Integers) -> Floats:
        return alias(orders * self.frequency, self.clock.rate)

    def _passed(self, orders: Integers) -> Floats:
        """The share of each harmonic that outlasts the removal of the baseline."""
        cycles = self._alias(orders) * self.hop
        hann = np.sinc(2 * cycles) + (np.sinc(2 * cycles - 1) + np.sinc(2 * cycles + 1)) / 2
        return np.asarray(1 - hann * np.sinc(cycles) ** 2 * np.cos(np.pi * cycles) ** 2)
