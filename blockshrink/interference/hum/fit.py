"""Fit drifting hum to one section of a signal.

The model is the sum over harmonics k of `Re(amplitude[k](t) * exp(2 pi i k cycles(t)))`, where
`amplitude[k](t) = gain(t) * steady[k] + own[k](t)`. All harmonics share the drift of the phase and
the swell of the gain, so the strong ones steer the weak ones. What each does on its own is
constant unless its data insist.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats, Integers, moving_mean
from blockshrink.interference.hum.clock import Clock
from blockshrink.interference.hum.frames import HumFrames
from blockshrink.interference.hum.harmonics import frames_at, synthesise, turn
from blockshrink.interference.hum.slow_curves import combine, cosines, fit_curves

TERMS_PER_SECOND, MOST_TERMS = 2.5, 40
"""Cosines in each slow curve: enough to follow changes that take about a second."""
SIGNIFICANT = 12.0
"""A harmonic is kept if its squared amplitude is this many variances; noise: 1 in 400."""
SLIPPING, SLIP, SLIP_DISCOUNT = 3, 0.5, 4.0
"""The lowest `SLIPPING` harmonics also count if they lie up to `SLIP` Hz off, as a motor's do,
given `SLIP_DISCOUNT` times the evidence."""
LOW_ORDERS = 12
"""The clearest of the lowest so many harmonics gives the first estimate of the drift."""
LEAK = 0.1
"""The first round can be off by this share of the hum, which for weak hum is below the noise."""
SETTLED = 4.0
"""The fit ends once a round moves it by less than this many standard errors."""
NEEDLESS = 1.5
"""A round that moves the fit by less than this many standard errors could have been spared."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedHum:
    """The hum of one section, in a few numbers per second.

    Attributes
    ----------
    frequency
        The mean fundamental, in Hz.
    hop
        Seconds between frames.
    drift
        For each frame, the cycles by which the phase leads `frequency * t`.
    orders
        The harmonics that are present.
    coefficients
        Their complex amplitudes as weights of `slow_curves.cosines`, shaped (orders, terms).
    unit
        The size of an amplitude of 1, in the signal's own units.
    rms, error
        The root mean square of the hum, and of the error expected in this estimate of it.
    needs_rounds
        Whether rounds after the first made a difference.
    """

    clock: Clock
    frequency: float
    hop: float
    drift: Floats
    orders: Integers
    coefficients: Floats
    unit: float
    rms: float
    error: float
    needs_rounds: bool = False

    def amplitudes(self) -> Floats:
        """Each harmonic's complex amplitude in each frame, shaped (frames, orders)."""
        basis = cosines(len(self.drift), self.coefficients.shape[1])
        return combine(basis, self.coefficients.T)

    def wave_at(self, seconds: Floats) -> Floats:
        """The hum at ascending times by its `clock`, within the section."""
        frames = frames_at(seconds, self.hop)
        cycles = self.frequency * seconds + frames.between(self.drift)
        return self.unit * synthesise(self.amplitudes(), cycles, frames, self.orders)


def fit_hum(frames: HumFrames, *, rounds: int) -> FittedHum | None:
    """The hum in `frames`; None if there is none.

    Each of the `rounds` after the first measures again on what the fit so far leaves, which
    removes what strong harmonics leak into weak ones.
    """
    tried = frames.orders
    if not len(tried):
        return None
    terms = min(int(TERMS_PER_SECOND * frames.duration) + 6, MOST_TERMS, frames.count // 2 + 1)
    basis = cosines(frames.count, terms)
    weights = frames.first_weights
    drift = _first_drift(frames, weights, basis)
    observed = frames.undrifted * turn(-drift, tried)
    hum = _fit(frames, observed, weights, drift, tried, basis)

    needs_rounds = False
    for _ in range(rounds - 1):
        if hum is None or LEAK * hum.rms < hum.error:
            break
        earlier, amplitudes = hum, hum.amplitudes()
        # What the fit overdid would show at each harmonic that is folded onto one of its own.
        tried = np.sort(frames.distinct(np.append(hum.orders, np.setdiff1d(tried, hum.orders))))
        observed = frames.observe(frames.less(hum.drift, amplitudes, hum.orders), hum.drift, tried)
        weights = frames.weights(observed)
        observed[:, tried.searchsorted(hum.orders)] += amplitudes
        hum = _fit(frames, observed, weights, hum.drift, tried, basis)
        moved = _moved(earlier, hum, tried) / hum.error if hum else 0.0
        needs_rounds |= moved > NEEDLESS
        if moved < SETTLED:
            break
    return hum and _with_mean_frequency(replace(hum, needs_rounds=needs_rounds))


def _first_drift(frames: HumFrames, weights: Floats, basis: Floats) -> Floats:
    """The unwrapped phase of the clearest low harmonic, in cycles of the fundamental."""
    # An aliased harmonic may have landed on a rhythm of the signal, so it does not lead.
    unfolded = int(np.count_nonzero(frames.orders * frames.frequency < frames.clock.rate / 2))
    low = slice(min(max(unfolded, 1), LOW_ORDERS))
    observed, weights = frames.undrifted[:, low], weights[:, low]
    width = max(len(basis) // basis.shape[1], 2)
    clarity = np.abs(moving_mean(weights * observed, width)) ** 2
    clarity /= moving_mean(weights, width) + 1e-300
    leader = int(np.sort(clarity, axis=0)[len(clarity) * 2 // 3].argmax())
    curve = fit_curves(observed[:, [leader]], weights[:, [leader]], basis).coefficients
    phase = np.unwrap(np.angle(combine(basis, curve.T)[:, 0]))
    return np.asarray((phase - phase[0]) / (2 * np.pi * frames.orders[leader]))


def _fit(
    frames: HumFrames,
    observed: Floats,
    weights: Floats,
    drift: Floats,
    tried: Integers,
    basis: Floats,
) -> FittedHum | None:
    """Choose the harmonics, and fit in turn what they share and what each does on its own.

    `observed` holds the amplitudes of the harmonics `tried`, given the `drift` so far.
    """
    steady, clarity = _steady_parts(frames, observed, weights, tried)
    ranked = np.argsort(-clarity / tried)
    orders = np.sort(frames.distinct(tried[ranked[clarity[ranked] > SIGNIFICANT]]))
    if not len(orders):
        return None
    kept = tried.searchsorted(orders)
    observed, weights, steady = observed[:, kept], weights[:, kept], steady[kept]

    # To first order, a change of phase moves each harmonic sideways and one of gain along itself.
    agreement, power = weights * observed * steady.conj(), weights * np.abs(steady) ** 2
    speed = 2 * np.pi * orders
    precisions = np.column_stack((power @ speed**2, power.sum(axis=1))) + 1e-300
    targets = np.column_stack((agreement.imag @ speed, agreement.real.sum(axis=1))) / precisions
    targets[:, 0] += drift
    shared = fit_curves(targets, precisions, basis)
    new_drift, gain = shared.coefficients @ basis.T
    observed = observed * turn(drift - new_drift, orders)
    own = fit_curves(observed - gain[:, None] * steady, weights, basis)

    coefficients = own.coefficients + steady[:, None] * shared.coefficients[1]
    # James and Stein's factor gives up part of a harmonic that is barely there.
    coefficients *= (1 - 2 / clarity[kept])[:, None]
    # Each degree of freedom takes up the noise of one frame.
    freedom = own.freedom + (shared.freedom.sum() - 2) * power.sum(axis=0) / power.sum()
    hum = FittedHum(
        clock=frames.clock,
        frequency=frames.frequency,
        hop=frames.hop,
        drift=new_drift,
        orders=orders,
        coefficients=coefficients,
        unit=frames.unit,
        rms=0.0,
        error=frames.unit * math.sqrt((freedom / weights.sum(axis=0)).sum() / 2),
    )
    mean_square = np.average((np.abs(hum.amplitudes()) ** 2).sum(axis=1), weights=frames.mass) / 2
    return replace(hum, rms=frames.unit * math.sqrt(mean_square))


def _steady_parts(
    frames: HumFrames, observed: Floats, weights: Floats, tried: Integers
) -> tuple[Floats, Floats]:
    """Each harmonic's mean amplitude, and its square over the variance of either of its parts.

    That variance is judged from the spectrum nearby, where a rhythm of the signal may be strong.
    """
    precision = weights.sum(axis=0)
    steady = (weights * observed).sum(axis=0) / precision
    spectrum = np.fft.fft(weights * (observed - steady), axis=0)
    reach = max(min(int(frames.near * frames.duration), (len(spectrum) - 1) // 2), 1)
    nearby = np.abs(spectrum[np.r_[1 : reach + 1, -reach:0]]) ** 2
    clarity = np.abs(steady * precision) ** 2 / np.maximum(precision, nearby.mean(axis=0) / 2)

    low, slip = tried <= SLIPPING, max(min(int(SLIP * frames.duration), reach), 1)
    peak = np.maximum(nearby[:slip, low], nearby[-slip:, low]).max(axis=0)
    floor = np.maximum(precision[low], np.sort(nearby[:, low], axis=0)[reach])
    clarity[low] = np.maximum(clarity[low], peak / floor / SLIP_DISCOUNT)
    return steady, clarity


def _moved(earlier: FittedHum, later: FittedHum, tried: Integers) -> float:
    """The root mean square of the difference between two fits."""
    change = np.zeros((len(later.drift), len(tried)), complex)
    turned = later.amplitudes() * turn(later.drift - earlier.drift, later.orders)
    change[:, tried.searchsorted(later.orders)] = turned
    change[:, tried.searchsorted(earlier.orders)] -= earlier.amplitudes()
    return later.unit * float(np.linalg.norm(change)) / math.sqrt(2 * len(change))


def _with_mean_frequency(hum: FittedHum) -> FittedHum:
    """The same wave, with the drift's mean slope moved into the frequency."""
    per_frame = float(hum.drift[-1] - hum.drift[0]) / (len(hum.drift) - 1)
    drift = hum.drift - per_frame * np.arange(len(hum.drift))
    return replace(hum, frequency=hum.frequency + per_frame / hum.hop, drift=drift)
