"""Find the hum in a signal of any length, and fit it a section at a time."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, Samples, runs
from blockshrink.interference.hum.clock import Clock, Timing
from blockshrink.interference.hum.fit import FittedHum, fit_hum
from blockshrink.interference.hum.frames import HumFrames
from blockshrink.interference.hum.jumps import find_jump
from blockshrink.interference.hum.model import HumModel, Part
from blockshrink.interference.hum.search import MAINS, STRONG, Sighting, sight
from blockshrink.interference.spans import blocks, spread_over
from blockshrink.noise.constant_runs import constant_runs
from blockshrink.noise.held import hold_period, reading_starts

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
GLANCES, LOOKS = 2, 16
"""The sections that are searched, without and with a request to remove hum."""
WORTH_A_GLANCE, GLANCE_SAMPLES = 256, 2**17
"""The fewest and the most samples of a section that are searched without that request."""
ROUNDS = 5
"""The most rounds of a fit. It takes them only for hum that dwarfs the noise."""
SURVEY_EVERY = 8
"""One section in so many tries every harmonic. The next ones try those that it found."""
MOST_SPLITS = 2
"""A section is split where its hum jumps, and so are the halves, to this depth."""
HOLD_PROBE = 4096
"""Samples of a section from which it is judged whether readings are held."""
PURE = 1e-3
"""A line is the whole signal if what it leaves is this small beside it."""


class Look(NamedTuple):
    """The finite `values` of a `span`, their `indices` and times by one clock, and their lines.

    `flat` holds the start and stop of each run that was left out because it is constant.
    """

    span: range
    indices: Integers
    values: Floats
    seconds: Floats
    clock: Clock
    sighting: Sighting
    flat: Integers

    def is_plain(self) -> bool:
        is_resolved = self.clock.rate >= 2 * self.sighting.nominal
        return self.sighting.is_plain() and is_resolved and not self.clock.is_assumed

    def frames(self, expected: Collection[int] = ()) -> HumFrames:
        return HumFrames(self.values, self.seconds, self.clock, self.sighting.frequency, expected)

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
) -> Look | None:
    """The clearest sight of hum at `frequency`, or else at 50 or 60 Hz; None if there is none.

    Unless its removal was `asked` for, only glances are taken, and it must be plain in them.
    """
    nominals = (frequency,) if frequency else MAINS
    if not asked:
        segments = [segment for segment in segments if len(segment) >= WORTH_A_GLANCE]
    spans = [own for own, _ in _sections(segments, timing, min(nominals), aliased=asked)]
    looks = (
        look
        for span in spread_over(spans, LOOKS if asked else GLANCES)
        for look in _looks(values, span if asked else span[:GLANCE_SAMPLES], timing, nominals)
        if (look.sighting.is_likely() if asked else look.is_plain())
    )
    best = None
    for look in looks:
        if best is None or look.sighting.strength > best.sighting.strength:
            best = look
        if best.sighting.strength > STRONG:
            break
    return best


def model_hum(
    values: Samples, segments: Sequence[range], timing: Timing, nominal: float
) -> HumModel | None:
    """Fit hum near `nominal` Hz to every section; None if none has any."""

    def parts_of(
        section: tuple[range, range], span: range, survey: FittedHum | None, splits: int
    ) -> Iterator[Part]:
        """The hum in a `span` of it. A `survey` of an earlier one tells how much work it needs."""
        look = _truest(_looks(values, span, timing, (nominal,)))
        if look is None:
            return
        frames = look.frames({*survey.orders.tolist(), *look.sighting.harmonics} if survey else ())
        if splits and (jump := find_jump(frames)) is not None:
            at = int(look.indices[jump])
            for half in (range(span.start, at), range(at, span.stop)):
                yield from parts_of(section, half, None, splits - 1)
        elif hum := fit_hum(frames, rounds=1 if survey and not survey.needs_rounds else ROUNDS):
            own, wider = section
            # A cross-fade would change the samples of one reading by different amounts.
            yield Part(own, own if look.clock.is_held else wider, span, hum, look.flat)

    parts: list[Part] = []
    survey = None
    for number, section in enumerate(_sections(segments, timing, nominal, aliased=True)):
        if number % SURVEY_EVERY == 0:
            survey = None
        found = list(parts_of(section, section[1], survey, MOST_SPLITS))
        # After a jump or a pause, the hum may be another.
        survey = (survey or found[0].hum) if len(found) == 1 else None
        parts += found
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


def _looks(values: Samples, span: range, timing: Timing, nominals: Sequence[float]) -> list[Look]:
    """A look at `span` by each clock that may be the true one; none if it holds too little."""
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
    looks, indices = [], np.arange(span.start, span.stop)[known]
    clocks = timing.clocks(span)
    if starts is not None:
        clocks = [clock.held(starts + span.start, span, period) for clock in clocks[:1]]
    for clock in clocks:
        seconds = clock.at(indices)
        cycles = (seconds[-1] - seconds[1]) * min(nominals)
        covered = min(cycles, len(samples) / clock.rate * min(nominals))
        # A vast hole would only make empty frames.
        if covered > FEWEST_CYCLES - 1 and cycles < 4 * len(span):
            sighting = sight(samples, seconds, clock, nominals)
            looks.append(Look(span, indices, samples, seconds, clock, sighting, flat + span.start))
    return looks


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


def _truest(looks: list[Look]) -> Look | None:
    """The look whose clock lets a quick fit explain the most; None if none shows a line."""
    looks = [look for look in looks if look.sighting.harmonics]
    if len(looks) < 2:
        return looks[0] if looks else None
    return min(looks, key=lambda look: look.roughness_left(fit_hum(look.frames(), rounds=1)))
