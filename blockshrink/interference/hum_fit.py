"""Fit drifting hum to one section of a signal.

The model is `gain(t) * sum of Re(amplitude[k](t) * exp(2 pi i k cycles(t)))`. All harmonics share
the drift of the phase and the swell of the gain, so the strong ones steer the weak ones. Each
harmonic's own amplitude changes only if its data insist.

The fit works on short frames. Those in which the signal itself is loud near a harmonic, as in a
QRS complex or a vowel, get little weight. So the hum is carried across them, and nothing rings.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean
from blockshrink.interference.clock import Clock
from blockshrink.interference.harmonics import (
    analyse,
    frame_sums,
    frames_at,
    hann_weights,
    synthesise,
)
from blockshrink.interference.hum_search import alias
from blockshrink.interference.slow_curves import cosines, fit_curves

HOP_CYCLES = 2
"""With whole cycles between frames, each harmonic falls on a zero of the others' Hann windows."""
HOP_SAMPLES = 12
FEWEST_ORDERS, MOST_ORDERS = 13, 128
"""Harmonics are tried up to half the sample rate, within these limits; the rest are aliased."""
TERMS_PER_SECOND, MOST_TERMS = 2.5, 48
"""Cosines in each slow curve: enough to follow changes that take about a second."""
OVERLAP = 4 / 3
"""Neighbouring frames share noise, so a frame's variance counts this much more in an average."""
LOUD = 2.0
"""A frame loses weight once its neighbourhood's power is this many times the quiet level."""
SIGNIFICANT = 12.0
"""A harmonic is kept if its squared amplitude is this many variances; noise: 1 in 400."""
LEADERS = 8
"""One of the harmonics up to this one gives the first estimate of the drift."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedHum:
    """The hum of one section, in a few numbers per second.

    Attributes
    ----------
    frequency
        The mean fundamental, in Hz.
    hop
        Seconds between frames.
    drift, gain
        For each frame, the cycles by which the phase leads `frequency * t`, and the shared gain.
    orders
        The harmonics that are present.
    coefficients
        Their complex amplitudes as weights of `slow_curves.cosines`, shaped (orders, terms).
    unit
        The size of an amplitude of 1 in the signal's own units, as are the next two.
    rms, error
        The root mean square of the hum, and of the error expected in this estimate of it.
    """

    clock: Clock
    frequency: float
    hop: float
    drift: Floats
    gain: Floats
    orders: Integers
    coefficients: Floats
    unit: float = 1.0
    rms: float = 0.0
    error: float = 0.0

    def amplitudes(self) -> Floats:
        """Each harmonic's complex amplitude in each frame, shaped (frames, orders)."""
        basis = cosines(len(self.gain), self.coefficients.shape[1])
        return np.asarray(basis @ self.coefficients.T * self.gain[:, None])

    def wave_at(self, seconds: Floats) -> Floats:
        """The hum at ascending times by its `clock`, within the section."""
        frames = frames_at(seconds, self.hop)
        cycles = self.frequency * seconds + frames.between(self.drift)
        return self.unit * synthesise(self.amplitudes(), cycles, frames, self.orders)


class Section:
    """Finite samples, their times, and the frames that they fall into."""

    def __init__(self, values: Floats, seconds: Floats, clock: Clock, frequency: float) -> None:
        self.seconds, self.clock, self.frequency = seconds, clock, frequency
        self.hop = max(HOP_CYCLES, math.ceil(HOP_SAMPLES * frequency / clock.rate)) / frequency
        self.count = int(clock.seconds[-1] / self.hop) + 2
        self.frames = frames_at(seconds, self.hop)
        self.later = hann_weights(self.frames)
        self.mass = self._frame_sums(np.ones(len(values)))
        terms = min(int(TERMS_PER_SECOND * clock.seconds[-1]) + 6, MOST_TERMS, self.count // 2 + 1)
        self.basis = cosines(self.count, terms)
        self.unit = float(np.ptp(values))
        self.values = (values - values[0]) / self.unit

    def _frame_sums(self, values: Floats) -> Floats:
        return frame_sums(values, self.frames.before, self.later, (self.count, 1))[:, 0]

    def passed(self, frequencies: Floats) -> Floats:
        """The share of a line at each frequency that outlasts the removal of the baseline."""
        if self.clock.is_even:
            frequencies = alias(frequencies, self.clock.rate)
        cycles = frequencies * self.hop
        hann = np.sinc(2 * cycles) + (np.sinc(2 * cycles - 1) + np.sinc(2 * cycles + 1)) / 2
        return np.asarray(1 - hann * np.sinc(cycles) ** 2 * np.cos(np.pi * cycles) ** 2)

    def observe(self, hum: FittedHum, orders: Integers) -> Floats:
        """The complex amplitudes of `orders` in what `hum` leaves, shaped (frames, orders)."""
        cycles = hum.frequency * self.seconds + self.frames.between(hum.drift)
        left = self.values
        if len(hum.orders):
            left = left - synthesise(hum.amplitudes(), cycles, self.frames, hum.orders)
        baseline = moving_mean(self._frame_sums(left), 2) / (moving_mean(self.mass, 2) + 1e-9)
        left = left - self.frames.between(baseline)
        sums = analyse(left, cycles, self.frames, self.later, count=self.count, orders=orders)
        # At half the sample rate a line coincides with its own mirror image, and shows twice.
        mirrored = self.clock.is_even & (self._apart(orders, -orders) < 0.5 / self.hop)
        gain = self.passed(orders * self.frequency) * np.where(mirrored, 1, 0.5)
        return np.asarray(sums / gain / (self.mass[:, None] + 1e-9))

    def _apart(self, first: Integers, second: Integers) -> Floats:
        """The distance in Hz between two harmonics, once they are sampled."""
        return alias((first - second) * self.frequency, self.clock.rate)

    def distinct(self, ranked: Integers) -> Integers:
        """The harmonics, less any that sampling folds onto an earlier one, which stands for it."""
        if not self.clock.is_even or ranked.max(initial=0) * self.frequency < self.clock.rate / 2:
            return ranked
        column = ranked[:, None]
        apart = np.minimum(self._apart(column, ranked), self._apart(column, -ranked))
        close = apart < max(0.04 / self.hop, 2 / self.clock.seconds[-1])
        return ranked[~np.tril(close, -1).any(axis=1)]

    def weights(self, misfit: Floats) -> Floats:
        """The inverse variance of each part of each amplitude, judging by the `misfit` near it."""
        share = (self.mass / self.mass.max())[:, None]
        power = np.abs(misfit) ** 2 * share / 2
        nearby = moving_mean(power, 2)
        quiet = np.sort(nearby[self.mass > self.mass.max() / 8], axis=0)
        # In noise alone, a quarter of these means of three frames lie below 0.53 of the variance.
        quiet = quiet[len(quiet) // 4] / 0.53 + 1e-24
        return np.asarray(share / np.maximum(quiet, nearby / LOUD) / OVERLAP)


def fit_hum(
    values: Floats, seconds: Floats, clock: Clock, frequency: float, *, rounds: int
) -> FittedHum | None:
    """The hum near `frequency` in finite `values` that are not all equal; None if there is none.

    Each of the `rounds` after the first measures again on what the fit so far leaves, which
    removes what strong harmonics leak into weak ones.
    """
    section = Section(values, seconds, clock, frequency)
    highest = min(max(int(clock.rate / 2 / frequency), FEWEST_ORDERS), MOST_ORDERS)
    tried = np.arange(1, highest + 1)
    tried = tried[section.passed(tried * frequency) > 0.25]
    if not len(tried):
        return None
    hum = FittedHum(
        clock=clock,
        frequency=frequency,
        hop=section.hop,
        drift=np.zeros(section.count),
        gain=np.ones(section.count),
        orders=tried[:0],
        coefficients=np.zeros((0, section.basis.shape[1])),
    )
    for number in range(rounds):
        observed = section.observe(hum, tried)
        observed[:, tried.searchsorted(hum.orders)] += hum.amplitudes()
        drift = _first_drift(section, observed, tried) if number == 0 else hum.drift
        observed *= _turn(hum.drift - drift, tried)
        found = _improve(section, replace(hum, drift=drift), observed, tried)
        if found is None:
            return None
        hum = found
    slope = (hum.drift[-1] - hum.drift[0]) / (section.count - 1) / section.hop
    return replace(
        hum,
        frequency=frequency + float(slope),
        drift=hum.drift - slope * section.hop * np.arange(section.count),
        coefficients=hum.coefficients.astype(np.complex64),
        unit=section.unit,
        rms=hum.rms * section.unit,
        error=hum.error * section.unit,
    )


def _turn(cycles: Floats, orders: Integers) -> Floats:
    return np.asarray(np.exp(2j * np.pi * cycles[:, None] * orders))


def _first_drift(section: Section, observed: Floats, orders: Integers) -> Floats:
    """The unwrapped phase of the clearest low harmonic, in cycles of the fundamental."""
    low = orders.searchsorted(section.distinct(orders[:LEADERS]))
    observed, orders = observed[:, low], orders[low]
    # Changes from one frame to the next show the noise, however the hum drifts.
    weights = section.weights(np.gradient(observed, axis=0) * math.sqrt(2))
    second = max(round(0.5 / section.hop), 2)
    clarity = np.abs(moving_mean(weights * observed, second)) ** 2
    clarity /= moving_mean(weights, second) + 1e-300
    leader = [int(np.sort(clarity, axis=0)[len(clarity) // 2].argmax())]
    curve = fit_curves(observed[:, leader], weights[:, leader], section.basis).coefficients[0]
    return np.unwrap(np.angle(section.basis @ curve)) / (2 * np.pi * int(orders[leader[0]]))


def _improve(
    section: Section, hum: FittedHum, observed: Floats, tried: Integers
) -> FittedHum | None:
    """Choose the harmonics, and fit in turn the drift, the gain and what each does on its own."""
    basis, gain = section.basis, hum.gain[:, None]
    weights = section.weights(np.gradient(observed, axis=0) * math.sqrt(2))
    for _ in range(2):
        precision = (weights * gain**2).sum(axis=0)
        steady = (weights * gain * observed).sum(axis=0) / precision
        expected = gain * steady
        expected[:, tried.searchsorted(hum.orders)] = hum.amplitudes()
        if len(hum.orders):
            weights = section.weights(observed - expected)
    clarity = np.abs(steady) ** 2 * precision
    ranked = np.argsort(-clarity / tried)
    orders = np.sort(section.distinct(tried[ranked[clarity[ranked] > SIGNIFICANT]]))
    if not len(orders):
        return None
    kept = tried.searchsorted(orders)
    observed, weights, steady = observed[:, kept], weights[:, kept], steady[kept]

    # To first order, a change of phase moves each harmonic sideways and one of gain along itself.
    agreement = weights * observed * steady.conj()
    power = weights * np.abs(steady) ** 2
    speed = 2 * np.pi * orders
    precisions = np.column_stack((hum.gain**2 * (power @ speed**2), power.sum(axis=1))) + 1e-300
    moves = np.column_stack((hum.gain * (agreement.imag @ speed), agreement.real.sum(axis=1)))
    targets = moves / precisions
    targets[:, 0] += hum.drift
    shared = fit_curves(targets, precisions, basis)
    drift, gain = shared.coefficients @ basis.T
    gain = (gain / (np.abs(gain).max() or 1))[:, None]
    gain = np.where(np.abs(gain) < 1e-6, 1e-6, gain)
    observed = observed * _turn(hum.drift - drift, orders)
    own = fit_curves(observed / gain, weights * gain**2, basis)

    # James and Stein's factor gives up a harmonic that is barely there.
    coefficients = own.coefficients * (1 - 2 / clarity[kept])[:, None]
    hum = replace(hum, drift=drift, gain=gain[:, 0], orders=orders, coefficients=coefficients)
    # Each degree of freedom takes up the noise of one frame.
    shares = power.sum(axis=0) / power.sum()
    freedom = own.freedom + (shared.freedom.sum() - 2) * shares
    mean_square = section.mass @ (np.abs(hum.amplitudes()) ** 2).sum(axis=1) / section.mass.sum()
    error = math.sqrt((freedom / weights.sum(axis=0)).sum() / 2)
    return replace(hum, rms=math.sqrt(mean_square / 2), error=error)
