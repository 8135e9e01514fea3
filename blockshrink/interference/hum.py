"""Fit mains hum in a signal of any length, a section at a time.

In each section, every harmonic is measured in short frames, and slow curves through those
measurements give its drifting amplitude and phase. A section is split where the hum jumps.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, Samples, median, moving_mean, runs
from blockshrink.interference.hum_search import (
    MAINS,
    STRONG,
    HumLines,
    SectionClock,
    Timing,
    alias,
    find_lines,
)
from blockshrink.interference.patches import blocks, overlap, spread_over
from blockshrink.noise.discrete import constant_runs, hold_period, reading_starts

SECTION_SAMPLES = 15_000
SECTION_CYCLES = (800, 3000)
"""A section aims at `SECTION_SAMPLES`, but lasts between so many cycles of the fundamental.
With its overlaps it then just fits a transform of 2**14."""
MOST_SAMPLES = 2**19
"""Whatever the rate, so many samples are the most in one section."""
FADE = 1 / 24
"""The share of a section by which it reaches into each neighbour, to be cross-faded."""
FEWEST_CYCLES, FEWEST_SAMPLES = 8, 48
"""In less than this, hum cannot be told from the signal."""
SEARCHED_UNASKED, SEARCHED_IF_ASKED = 2, 16
"""The sections that are searched, without and with a request to remove hum."""
FEWEST_UNASKED, MOST_UNASKED = 256, 2**17
"""The fewest and the most samples of a section that are searched without that request."""
ROUNDS = 5
"""The most rounds of a fit. It takes them only for hum that dwarfs the noise."""
FULL_FIT_EVERY = 8
"""One section in so many tries every harmonic. The next ones try those that it found."""
MOST_SPLITS = 2
"""A section is split where its hum jumps, and so are the halves, to this depth."""
HOLD_PROBE = 4096
"""Samples of a section from which it is judged whether readings are held."""
PURE = 1e-3
"""A line is the whole signal if what it leaves is this small beside it."""


class Section(NamedTuple):
    """The finite `values` of a `span`, their `indices` and times by one clock, and their lines.

    `flat` holds the start and stop of each run that was left out because it is constant.
    """

    span: range
    indices: Integers
    values: Floats
    seconds: Floats
    clock: SectionClock
    lines: HumLines
    flat: Integers

    def is_plain(self) -> bool:
        is_resolved = self.clock.rate >= 2 * self.lines.nominal
        return self.lines.is_plain() and is_resolved and not self.clock.is_assumed

    def frames(self, expected: Collection[int] = ()) -> HumFrames:
        return HumFrames(self.values, self.seconds, self.clock, self.lines.frequency, expected)

    def roughness_left(self, hum: FittedHum | None) -> float:
        """The mean size of the differences that `hum` leaves. They show it best."""
        left = self.values if hum is None else self.values - hum.wave_at(self.seconds)
        return float(np.abs(np.diff(left)).mean())

    def is_all_hum(self, wave: Floats) -> bool:
        """Whether `wave` is itself what was measured: it leaves nothing, or weaker white noise."""
        size = math.sqrt(2) / (np.abs(wave).max() or np.inf)
        left = (self.values - wave - self.values[0]) * size
        left -= left.mean()
        if not 0 < np.abs(left).max() < 1e6:
            return bool(size) and not left.any()
        power = float(left @ left) / len(left)
        correlation = abs(left[1:] @ left[:-1]) / len(left) / power
        return bool(power < PURE**2 or (power < 1 and correlation < 0.1 + 3 / len(left) ** 0.5))


def find_hum(
    values: Samples,
    segments: Sequence[range],
    timing: Timing,
    *,
    asked: bool,
    frequency: float | None,
) -> Section | None:
    """The section with the clearest hum at `frequency`, or else at 50 or 60 Hz, if any.

    Unless its removal was `asked` for, only a few short ones are searched, and it must be plain.
    """
    nominals = (frequency,) if frequency else MAINS
    if not asked:
        segments = [segment for segment in segments if len(segment) >= FEWEST_UNASKED]
    spans = [own for own, _ in _section_ranges(segments, timing, min(nominals), aliased=asked)]
    sections = (
        section
        for span in spread_over(spans, SEARCHED_IF_ASKED if asked else SEARCHED_UNASKED)
        for section in _by_each_clock(
            values, span if asked else span[:MOST_UNASKED], timing, nominals
        )
        if (section.lines.is_likely() if asked else section.is_plain())
    )
    best = None
    for section in sections:
        if best is None or section.lines.strength > best.lines.strength:
            best = section
        if best.lines.strength > STRONG:
            break
    return best


def model_hum(
    values: Samples, segments: Sequence[range], timing: Timing, nominal: float
) -> HumModel | None:
    """Fit hum near `nominal` Hz to every section; None if none has any."""

    def parts_of(
        ranges: tuple[range, range], span: range, earlier: FittedHum | None, splits: int
    ) -> Iterator[SectionHum]:
        """The hum in a `span` of it. The fit to an `earlier` one tells how much work it needs."""
        section = _with_true_clock(_by_each_clock(values, span, timing, (nominal,)))
        if section is None:
            return
        frames = section.frames(
            {*earlier.orders.tolist(), *section.lines.harmonics} if earlier else ()
        )
        if splits and (jump := _find_jump(frames)) is not None:
            at = int(section.indices[jump])
            for half in (range(span.start, at), range(at, span.stop)):
                yield from parts_of(ranges, half, None, splits - 1)
        elif hum := fit_hum(frames, rounds=1 if earlier and not earlier.needs_rounds else ROUNDS):
            own, wider = ranges
            # A cross-fade would change the samples of one reading by different amounts.
            yield SectionHum(own, own if section.clock.is_held else wider, span, hum, section.flat)

    parts: list[SectionHum] = []
    earlier = None
    for number, ranges in enumerate(_section_ranges(segments, timing, nominal, aliased=True)):
        if number % FULL_FIT_EVERY == 0:
            earlier = None
        found = list(parts_of(ranges, ranges[1], earlier, MOST_SPLITS))
        # After a jump or a pause, the hum may be another.
        earlier = (earlier or found[0].hum) if len(found) == 1 else None
        parts += found
    return HumModel(parts) if parts else None


def _section_ranges(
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


def _by_each_clock(
    values: Samples, span: range, timing: Timing, nominals: Sequence[float]
) -> list[Section]:
    """The section `span` by each clock that may be the true one; none if it holds too little."""
    samples = np.asarray(values[span.start : span.stop], float)
    present = np.isfinite(samples)
    period, starts = _held_readings(samples, present)
    # A shorter run may be a clipped crest of the hum, or a few equal readings.
    half_cycle = timing.rate_in(span) / min(nominals) / 2
    flat = _flat_runs(samples, longer_than=max(half_cycle, 4 * period))
    for start, stop in flat:
        present[start:stop] = False
    if starts is not None:
        # Each reading counts once: the steps between them have lines that the signal has not.
        present &= np.isin(np.arange(len(span)), starts)
    known = slice(None) if present.all() else present
    samples = samples[known]
    if len(samples) < FEWEST_SAMPLES or not 0 < samples.max() / 4 - samples.min() / 4 < 1e300:
        return []
    sections, indices = [], np.arange(span.start, span.stop)[known]
    clocks = timing.clocks(span)
    if starts is not None:
        clocks = [clock.held(starts + span.start, span, period) for clock in clocks[:1]]
    for clock in clocks:
        seconds = clock.at(indices)
        cycles = (seconds[-1] - seconds[1]) * min(nominals)
        covered = min(cycles, len(samples) / clock.rate * min(nominals))
        # A vast hole would only make empty frames.
        if covered > FEWEST_CYCLES - 1 and cycles < 4 * len(span):
            lines = find_lines(samples, seconds, clock, nominals)
            sections.append(
                Section(span, indices, samples, seconds, clock, lines, flat + span.start)
            )
    return sections


def _held_readings(samples: Floats, present: Mask) -> tuple[float, Integers | None]:
    """The samples for which each reading is held, and where each starts; None if none is held."""
    if not present.all():
        # A missing sample must not cut a reading in two.
        latest = np.maximum.accumulate(np.where(present, np.arange(len(samples)), present.argmax()))
        samples = np.where(present[latest], samples[latest], 0)
    probe = samples[:HOLD_PROBE]
    period = hold_period(probe / (np.abs(probe).max() or 1))
    return period, reading_starts(samples, period) if period > 1 else None


def _flat_runs(samples: Floats, *, longer_than: float) -> Integers:
    """The start and stop of each constant run of more than so many samples, shaped (runs, 2)."""
    constant = constant_runs(samples)
    if constant is None:
        return np.zeros((0, 2), int)
    ends = runs(constant)
    return np.asarray(ends[ends[:, 1] - ends[:, 0] > longer_than])


def _with_true_clock(sections: list[Section]) -> Section | None:
    """The section whose clock lets a quick fit explain the most; None if none shows a line."""
    sections = [section for section in sections if section.lines.harmonics]
    if len(sections) < 2:
        return sections[0] if sections else None
    return min(
        sections, key=lambda section: section.roughness_left(fit_hum(section.frames(), rounds=1))
    )


# --------------------------------------------------------------------------------------------------
# The hum of a whole signal, joined from the fits of its sections, and the signal without it.


class SectionHum(NamedTuple):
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

    parts: list[SectionHum]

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


# --------------------------------------------------------------------------------------------------
# Fit drifting hum to one section of a signal.
#
# The model is the sum over harmonics k of `Re(amplitude[k](t) * exp(2 pi i k cycles(t)))`, where
# `amplitude[k](t) = gain(t) * steady[k] + own[k](t)`. All harmonics share the drift of the phase
# and the swell of the gain, so the strong ones steer the weak ones. What each does on its own is
# constant unless its data insist.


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
        Their complex amplitudes as weights of `cosines`, shaped (orders, terms).
    unit
        The size of an amplitude of 1, in the signal's own units.
    rms, error
        The root mean square of the hum, and of the error expected in this estimate of it.
    needs_rounds
        Whether rounds after the first made a difference.
    """

    clock: SectionClock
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
        return _combine(basis, self.coefficients.T)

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
    phase = np.unwrap(np.angle(_combine(basis, curve.T)[:, 0]))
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


# --------------------------------------------------------------------------------------------------
# Find where hum changes at a stroke: at a cut in a recording, or when something is switched.


SIDE = 8
"""Frames on each side of a jump that are compared."""
OVER_USUAL, CHANCE = 3.0, 100.0
"""A jump's contrast is this many times the usual one, which noise and drift make, and beyond
what chance gives a few harmonics."""
SHARE = 0.1
"""It also changes the hum by this share of its power. Less is left to the slow curves."""


def _find_jump(frames: HumFrames) -> int | None:
    """The number of the first sample after the greatest jump; None if there is no jump."""
    orders = frames.orders
    if frames.count < 5 * SIDE or not len(orders):
        return None
    drift = _usual_drift(frames)
    observed, weights = frames.undrifted * turn(-drift, orders), frames.first_weights
    count = frames.count - SIDE + 1
    sums, totals = (
        np.sum([each[first : first + count] for first in range(SIDE)], axis=0)
        for each in (weights * observed, weights)
    )
    totals += 1e-300
    means = sums / totals
    # Entry i compares the frames before frame i + SIDE with those after it.
    before, after = means[: -SIDE - 1], means[SIDE + 1 :]
    precision = 1 / (1 / totals[: -SIDE - 1] + 1 / totals[SIDE + 1 :])
    contrasts = precision * np.abs(after - before) ** 2
    # A high harmonic turns with the least drift, so each is judged by what is usual for it.
    usual = np.sort(contrasts, axis=0)[len(contrasts) // 2] + 1
    contrast = contrasts @ (1 / usual)
    best = int(contrast.argmax())
    power = precision[best] / usual @ np.maximum(np.abs(before[best]), np.abs(after[best])) ** 2
    if contrast[best] <= max(OVER_USUAL * median(contrast), CHANCE, SHARE * power):
        return None

    # Near there, find the sample up to which the earlier hum fits better than the later.
    times = (best + np.array([SIDE / 2, 3 * SIDE / 2])) * frames.hop
    near = slice(*frames.seconds.searchsorted(times))
    if near.stop - near.start < 2:
        return None
    baseline = frames.baseline(frames.values)
    earlier, later = (
        (frames.less(drift, np.tile(each[best], (frames.count, 1)), orders) - baseline)[near] ** 2
        for each in (before, after)
    )
    return int(near.start + 1 + np.cumsum(earlier - later).argmin())


def _usual_drift(frames: HumFrames) -> Floats:
    """The cycles by which the phase would lead in each frame, at its median pace.

    A jump shifts the spectrum's peak, and at that frequency the phase turns all along.
    """
    amplitudes, weights = frames.undrifted, frames.first_weights
    clearest = int((weights * np.abs(amplitudes) ** 2).sum(axis=0).argmax())
    lag = SIDE // 2
    turns = np.angle(amplitudes[lag:, clearest] * amplitudes[:-lag, clearest].conj())
    pace = median(turns) / (2 * np.pi * lag * frames.orders[clearest])
    return np.asarray(pace * np.arange(frames.count))


# --------------------------------------------------------------------------------------------------
# Measure the complex amplitude of each harmonic of hum in short frames, and how far to trust it.
#
# Frames in which the signal itself is loud near a harmonic, as in a QRS complex or a vowel, get
# little weight. So the hum is carried across them, and nothing rings.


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
        clock: SectionClock,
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
        return _frame_sums(values, self._frames.before, self._later, (self.count, 1))[:, 0]

    def _alias(self, orders: Integers) -> Floats:
        return alias(orders * self.frequency, self.clock.rate)

    def _passed(self, orders: Integers) -> Floats:
        """The share of each harmonic that outlasts the removal of the baseline."""
        cycles = self._alias(orders) * self.hop
        hann = np.sinc(2 * cycles) + (np.sinc(2 * cycles - 1) + np.sinc(2 * cycles + 1)) / 2
        return np.asarray(1 - hann * np.sinc(cycles) ** 2 * np.cos(np.pi * cycles) ** 2)


# --------------------------------------------------------------------------------------------------
# Between samples and the slowly changing complex amplitudes of a wave's harmonics.
#
# Both directions go through a table of one cycle for each frame, so the work per sample does not
# depend on the number of harmonics, and samples may be missing or unevenly spaced.


ENTRIES, FEWEST_ENTRIES = 8, 128
"""A table has at least so many entries per cycle of the highest harmonic, and so many in all."""


class Frames(NamedTuple):
    """Where samples lie among frames that are evenly spaced in time. Arrays have shape (n,).

    Each sample is the `fraction` of the way from the centre of frame `before` to the next.
    """

    before: Integers
    fraction: Floats

    def between(self, per_frame: Floats) -> Floats:
        """Straight lines through a value for each frame, at each sample."""
        return np.asarray(per_frame[self.before] + np.diff(per_frame)[self.before] * self.fraction)


def frames_at(seconds: Floats, hop: float) -> Frames:
    position = seconds / hop
    before = position.astype(int)
    return Frames(before, position - before)


def hann_weights(frames: Frames) -> Floats:
    """Each sample's weight in the frame after it. The rest of 1 is its weight in the one before."""
    return np.asarray(np.sin(np.pi / 2 * frames.fraction.astype(np.float32)) ** 2, float)


def _frame_sums(values: Floats, slots: Integers, later: Floats, shape: tuple[int, int]) -> Floats:
    """Add `values` into flat `slots` of a table with a row per frame, and the row after.

    The next row gets the share `later` of each value.
    """
    rows, size = shape
    passed_on = values * later
    sums = np.bincount(slots, values - passed_on, rows * size)
    np.add.at(sums[size:], slots, passed_on)
    return sums.reshape(shape)


def analyse(
    values: Floats, cycles: Floats, frames: Frames, later: Floats, *, count: int, orders: Integers
) -> Floats:
    """Hann-weighted sums of `values * exp(-2 pi i order cycles)`, shaped (count, orders).

    `cycles` is the fundamental's phase at each sample, and `later` is `hann_weights(frames)`.
    """
    waves = _one_cycle(tuple(orders.tolist()))
    size = waves.shape[1]
    slots = frames.before * size + (np.rint(cycles * size).astype(int) & (size - 1))
    return np.asarray(_frame_sums(values, slots, later, (count, size)) @ waves.T).view(complex)


def synthesise(amplitudes: Floats, cycles: Floats, frames: Frames, orders: Integers) -> Floats:
    """The real part of the sum of `amplitude * exp(2 pi i order cycles)`, at each sample.

    `amplitudes` has shape (frames, orders), and is interpolated between frames.
    """
    waves = _one_cycle(tuple(orders.tolist()))
    size = waves.shape[1]
    first, last = int(frames.before[0]), int(frames.before[-1]) + 1
    # Straight lines between the entries weaken each harmonic by this much.
    raised = np.ascontiguousarray(amplitudes[first : last + 1] / np.sinc(orders / size) ** 2)
    tables = (raised.view(float) @ waves).ravel()

    position = cycles * size
    entry = np.floor(position).astype(int)
    position -= entry
    row = (frames.before - first) * size

    def at(entries: Integers) -> Floats:
        slots = row + (entries & (size - 1))
        earlier = tables[slots]
        return np.asarray(earlier + (tables[size:][slots] - earlier) * frames.fraction)

    wave = at(entry)
    return np.asarray(wave + (at(entry + 1) - wave) * position)


def turn(cycles: Floats, orders: Integers) -> Floats:
    """The factors that advance each harmonic by the fundamental's `cycles`: (frames, orders)."""
    powers = np.broadcast_to(np.exp(2j * np.pi * cycles)[:, None], (len(cycles), orders[-1]))
    return np.cumprod(powers, axis=1)[:, orders - 1]


@lru_cache(maxsize=8)
def _one_cycle(orders: tuple[int, ...]) -> Floats:
    """Each harmonic's cosine and negated sine over one cycle, shaped (2 * orders, entries).

    The rows alternate as the real and imaginary parts of complex numbers do in memory.
    """
    size = max(1 << (ENTRIES * max(orders) - 1).bit_length(), FEWEST_ENTRIES)
    turn = np.exp(-2j * np.pi * np.arange(size) / size)
    return np.asarray(turn[np.outer(np.arange(size), orders) % size]).view(float).T.copy()


# --------------------------------------------------------------------------------------------------
# Slow curves through noisy points, each as smooth as its own data call for.
#
# Each curve is a constant plus a Gaussian process, written in a few cosines (Solin and Särkkä,
# 2020). The process's variance is chosen by marginal likelihood, and may be nil.


MARGIN = 0.15
"""The cosines' domain extends this far past each end, so that curves need not arrive level."""
DECAY = 2.5
"""The prior's amplitude falls as frequency to this power."""
VARIANCES = 10.0 ** np.arange(-1, 13, 0.5)
"""Those that are tried, in units of the noise in the best-measured component."""
EVIDENCE = 2.0
"""A curve bends only if that raises the log likelihood by this much."""


class SlowCurves(NamedTuple):
    """Coefficients of `cosines`, shaped (curves, terms), and each curve's degrees of freedom."""

    coefficients: Floats
    freedom: Floats


@lru_cache(maxsize=8)
def cosines(points: int, terms: int) -> Floats:
    """A constant and cosines, scaled by their prior deviations, shaped (points, terms)."""
    return _plain_cosines(points, terms) * _prior_deviations(terms)


@lru_cache(maxsize=8)
def _plain_cosines(points: int, terms: int) -> Floats:
    position = (np.linspace(0, 1, points) + MARGIN) / (1 + 2 * MARGIN)
    return np.asarray(np.cos(np.pi * position[:, None] * np.arange(terms)))


def _prior_deviations(terms: int) -> Floats:
    return np.asarray((1 + (np.arange(terms) / 2) ** 2) ** (-DECAY / 2))


def _gram(weights: Floats, terms: int) -> Floats:
    """The weighted inner products of `cosines`, shaped (curves, terms, terms).

    A product of two cosines is the mean of those at the sum and difference of their frequencies.
    """
    sums = weights.T @ _plain_cosines(len(weights), 2 * terms - 1)
    order, deviations = np.arange(terms), _prior_deviations(terms)
    products = sums[:, order[:, None] + order] + sums[:, np.abs(order[:, None] - order)]
    return np.asarray(products * np.outer(deviations, deviations / 2))


def _combine(basis: Floats, coefficients: Floats) -> Floats:
    """`basis @ coefficients`, without making the real `basis` complex for complex coefficients."""
    parts = np.ascontiguousarray(coefficients).view(float)
    return np.asarray(basis @ parts).view(coefficients.dtype)


def fit_curves(values: Floats, weights: Floats, basis: Floats) -> SlowCurves:
    """Fit each column of `values`, real or complex, shaped (points, curves).

    `weights` has the same shape, and holds the inverse variance of each real or imaginary part.
    """
    gram = _gram(weights, basis.shape[1])
    totals = gram[:, 0, 0]
    means = (weights * values).sum(axis=0) / totals
    wave_means = gram[:, 0, 1:] / totals[:, None]
    gram = gram[:, 1:, 1:] - gram[:, 1:, :1] * wave_means[:, None, :]
    precisions, directions = np.linalg.eigh(gram)
    precisions = np.maximum(precisions, 0)
    projections = _combine(basis[:, 1:].T, weights * (values - means))
    seen = np.einsum("ctd,tc->cd", directions, projections)

    parts = 2 if np.iscomplexobj(values) else 1
    variances = VARIANCES[:, None, None] / (precisions[:, -1:] + 1e-300)
    gains = variances / (1 + variances * precisions)
    evidence = (gains * np.abs(seen) ** 2 - parts * np.log1p(variances * precisions)).sum(2) / 2
    chosen = gains[evidence.argmax(axis=0), np.arange(len(totals))]
    chosen *= (evidence.max(axis=0) > EVIDENCE)[:, None]

    bends = np.einsum("ctd,cd->ct", directions, chosen * seen)
    constants = means - (bends * wave_means).sum(axis=1)
    return SlowCurves(
        np.column_stack((constants, bends)), parts * (1 + (chosen * precisions).sum(1))
    )
