"""Find and repair the clicks of a recording of any length, a block at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples, median, round_up
from blockshrink.interference.clicks.prediction import ORDER, Predictor, fit_predictor
from blockshrink.interference.clicks.search import Clicks, crackles, find_clicks
from blockshrink.interference.clicks.wave import click_wave
from blockshrink.interference.patches import Repair, joined
from blockshrink.interference.spans import blocks, spread_over

BLOCK, MARGIN = 2**17, 2**12
"""Samples that are repaired at once, and those on each side that are only listened to."""
EXCERPT = 2**13
EXCERPTS, EXCERPT_SHARE = (6, 128), 0.1
"""Unasked, this share of a recording is listened to, but between so many excerpts."""
SHORTEST = 1024
"""Samples in the shortest block that is listened to."""
LEAD = 2
"""A click may begin this many samples before its burst shows."""
TAIL_SECONDS = 0.0015
"""A click's tail is taken to fall by a factor of e in this time."""
LONGEST = 256
"""Samples in the longest repair, whose cost grows with their cube."""
CONTEXT_SECONDS = 0.008
"""The prediction errors this far to each side of a click tell how predictable the sound is."""
ERROR_SHARE = 0.3
"""About this share of a click's amplitude is left, or lost from the sound under it."""


class Heard(NamedTuple):
    """A block's predictor, its prediction errors, and the clicks in those."""

    predictor: Predictor
    errors: Floats
    clicks: Clicks


def locate_clicks(values: Samples, segments: Sequence[range], rate: float) -> Integers | None:
    """The index of each clear click's peak; None unless excerpts show that the sound crackles."""
    spans = [own for own, _ in blocks(segments, size=EXCERPT, margin=0)]
    chosen = spread_over(spans, int(np.clip(EXCERPT_SHARE * len(spans), *EXCERPTS)))
    heard = sum(len(_clear_peaks(values, span, span, rate)) for span in chosen)
    if not crackles(heard, sum(map(len, chosen)) / rate):
        return None
    parts = blocks(segments, size=BLOCK, margin=MARGIN)
    return np.concatenate([_clear_peaks(values, *part, rate) for part in parts])


def repair_clicks(values: Samples, segments: Sequence[range], rate: float) -> Repair | None:
    """The replacements for all clicks; None if there are none."""
    repairs = []
    for own, wider in blocks(segments, size=BLOCK, margin=MARGIN):
        samples = np.asarray(values[wider.start : wider.stop], float)
        sound, unit = _normalised(samples)
        if not unit:
            continue
        waves, peaks = _click_waves(sound, rate)
        at = _within(np.flatnonzero((waves != 0) & np.isfinite(samples)) + wider.start, own)
        waves, peaks = waves[at - wider.start], _within(peaks + wider.start, own)
        repair = Repair(
            indices=at,
            values=samples[at - wider.start] - unit * waves,
            listed=peaks,
            count=len(peaks),
            error_norm=ERROR_SHARE * unit * math.sqrt(waves @ waves),
        )
        repairs.append(repair)
    return joined(repairs)


def _clear_peaks(values: Samples, own: range, wider: range, rate: float) -> Integers:
    sound, unit = _normalised(np.asarray(values[wider.start : wider.stop], float))
    if not unit:
        return np.zeros(0, int)
    return _within(_listen(sound, sound, rate).clicks.clear().peaks + wider.start, own)


def _within(indices: Integers, span: range) -> Integers:
    return indices[(indices >= span.start) & (indices < span.stop)]


def _normalised(samples: Floats) -> tuple[Floats, float]:
    """The samples centred, bridged and divided by their range; and that range, or 0 if unusable."""
    present = np.isfinite(samples)
    if np.count_nonzero(present) < SHORTEST:
        return samples, 0.0
    if not present.all():
        samples = np.interp(np.arange(len(samples)), np.flatnonzero(present), samples[present])
    unit = float(samples.max()) - float(samples.min())
    if not 0 < unit < math.inf:
        return samples, 0.0
    sound = (samples - samples[0]) / unit
    return sound - sound.mean(), unit


def _listen(sound: Floats, cleaner: Floats, rate: float) -> Heard:
    """The clicks in `sound`, by a predictor that is fitted to a `cleaner` version of it."""
    predictor = fit_predictor(cleaner, rate)
    errors = predictor.errors(sound)
    errors[:ORDER] = 0
    return Heard(predictor, errors, find_clicks(errors, rate))


def _click_waves(sound: Floats, rate: float) -> tuple[Floats, Integers]:
    """The sum of all clicks, shaped like `sound`, and the index of each one's peak.

    A loud click bends the predictor towards itself, so all is done again after a rough repair.
    Faint bursts are only taken for clicks where there are clear ones too.
    """
    heard = _listen(sound, sound, rate)
    clear = heard.clicks.clear()
    if not len(clear.peaks):
        return np.zeros(len(sound)), clear.peaks
    crackling = crackles(len(clear.peaks), len(sound) / rate)
    rough = _repaired(sound, heard if crackling else heard._replace(clicks=clear), rate, rounds=1)
    heard = _listen(sound, rough, rate)
    if not crackling:
        heard = heard._replace(clicks=heard.clicks.clear())
    waves = sound - _repaired(sound, heard, rate, rounds=3)
    extents = _extents(heard.clicks, rate, len(sound))
    peaks = [start + np.abs(waves[start : start + burst]).argmax() for start, burst, _ in extents]
    return waves, np.unique(np.array(peaks, int))


def _repaired(sound: Floats, heard: Heard, rate: float, *, rounds: int) -> Floats:
    repaired, reach = sound.copy(), max(int(CONTEXT_SECONDS * rate), ORDER)
    for start, burst, stop in _extents(heard.clicks, rate, len(sound)):
        beside = heard.errors[max(start - reach, 0) : start], heard.errors[stop : stop + reach]
        squares = np.concatenate(beside, dtype=float) ** 2
        repaired[start:stop] -= click_wave(
            repaired[start - ORDER : stop + ORDER],
            heard.predictor.filter_at(start + burst // 2),
            burst=burst,
            # The cap keeps other clicks out of the variance.
            variance=float(np.minimum(squares, 30 * median(squares)).mean()) + 1e-14,
            rate=rate,
            rounds=rounds,
        )
    return repaired


def _extents(clicks: Clicks, rate: float, length: int) -> Iterator[tuple[int, int, int]]:
    """Each click's first sample, the length of its burst, and the end of its tail."""
    for first, last, height in zip(clicks.starts, clicks.stops, clicks.heights, strict=True):
        start = int(first) - LEAD
        burst = min(int(last) - start, LONGEST)
        size = min(round_up(burst + int(TAIL_SECONDS * rate * math.log(height)), 16), LONGEST)
        if start >= ORDER and start + size + ORDER <= length:
            yield start, burst, start + size
