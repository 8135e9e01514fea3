"""Find and repair the clicks of a recording, in the errors of its linear prediction."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockshrink.arrays import (
    Floats,
    Integers,
    Mask,
    Samples,
    median,
    moving_mean,
    round_up,
    sliding_windows,
)
from blockshrink.interference.patches import Repair, blocks, joined, spread_over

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


class PredictedBlock(NamedTuple):
    """A block's predictor, its prediction errors, and the clicks in those."""

    predictor: Predictor
    errors: Floats
    clicks: Clicks


def locate_clicks(values: Samples, segments: Sequence[range], rate: float) -> Integers | None:
    """The index of each loud click's peak; None unless excerpts show that the sound crackles."""
    spans = [own for own, _ in blocks(segments, size=EXCERPT, margin=0)]
    chosen = spread_over(spans, int(np.clip(EXCERPT_SHARE * len(spans), *EXCERPTS)))
    heard = sum(len(_loud_peaks(values, span, span, rate, only_clear=True)) for span in chosen)
    if not _crackles(heard, sum(map(len, chosen)) / rate):
        return None
    parts = blocks(segments, size=BLOCK, margin=MARGIN)
    return np.concatenate([_loud_peaks(values, *part, rate, only_clear=False) for part in parts])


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


def _loud_peaks(
    values: Samples, own: range, wider: range, rate: float, *, only_clear: bool
) -> Integers:
    sound, unit = _normalised(np.asarray(values[wider.start : wider.stop], float))
    if not unit:
        return np.zeros(0, int)
    clicks = _listen(sound, sound, rate).clicks
    clicks = clicks.clear() if only_clear else clicks.among(clicks.heights > CLEAR_HEIGHT)
    return _within(clicks.peaks + wider.start, own)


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


def _listen(sound: Floats, cleaner: Floats, rate: float) -> PredictedBlock:
    """The clicks in `sound`, by a predictor that is fitted to a `cleaner` version of it."""
    predictor = _fit_predictor(cleaner, rate)
    errors = predictor.errors(sound)
    errors[:ORDER] = 0
    return PredictedBlock(predictor, errors, _find_clicks(errors, rate))


def _click_waves(sound: Floats, rate: float) -> tuple[Floats, Integers]:
    """The sum of all clicks, shaped like `sound`, and the index of each one's peak.

    A loud click bends the predictor towards itself, so all is done again after a rough repair.
    Faint bursts are only taken for clicks where there are clear ones too.
    """
    heard = _listen(sound, sound, rate)
    clear = heard.clicks.clear()
    if not len(clear.peaks):
        return np.zeros(len(sound)), clear.peaks
    crackling = _crackles(len(clear.peaks), len(sound) / rate)
    rough = _repaired(sound, heard if crackling else heard._replace(clicks=clear), rate, rounds=1)
    heard = _listen(sound, rough, rate)
    if not crackling:
        heard = heard._replace(clicks=heard.clicks.clear())
    waves = sound - _repaired(sound, heard, rate, rounds=3)
    extents = _extents(heard.clicks, rate, len(sound))
    peaks = [start + np.abs(waves[start : start + burst]).argmax() for start, burst, _ in extents]
    return waves, np.unique(np.array(peaks, int))


def _repaired(sound: Floats, heard: PredictedBlock, rate: float, *, rounds: int) -> Floats:
    repaired, reach = sound.copy(), max(int(CONTEXT_SECONDS * rate), ORDER)
    for start, burst, stop in _extents(heard.clicks, rate, len(sound)):
        beside = heard.errors[max(start - reach, 0) : start], heard.errors[stop : stop + reach]
        squares = np.concatenate(beside, dtype=float) ** 2
        repaired[start:stop] -= _click_wave(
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


# --------------------------------------------------------------------------------------------------
# Find clicks in sound: brief bursts in what linear prediction cannot explain.
#
# The pulses of a voice are such bursts too, and so is the attack of a note. But a pulse is followed
# by more pulses, and an attack by the note, so a click must stand out from both sides.


TICK_SECONDS = 0.0005
"""Prediction errors are judged by their largest size in each tick of this length."""
TICKS_PER_TILE = 5
TILES_PER_SIDE = 9
"""Each side is long enough to hold two pulses of a deep voice."""
ECHO_TILES = 4
"""The later side starts so many tiles on, since a scratch often strikes more than once."""
DULL_SECONDS = 0.0003
"""The errors are also judged after averaging over this long, which brings out a dull thump."""
CLICK_HEIGHT = 2.0
"""A click is this many times its background: the second highest tile on the louder side."""
CLEAR_HEIGHT = 5.0
"""Lips and consonants seldom reach this height."""
AROUND = ((-15, -3), (-0.5, 0.5), (1.5, 5), (3, 12))
"""Milliseconds from a peak: before it, at it, in its tail, and after it."""
BRIEF, LINGERING = 30, 10
"""The power of a brief click falls by the first factor into its tail, and by more if some stays.
A burst that leaves the second factor more power than was there before is the start of a sound."""
CLEAR_PER_SECOND, FEWEST_CLEAR = 0.5, 3
"""A recording crackles if it has clear clicks this often, and this many."""


class Clicks(NamedTuple):
    """For each click: the samples of its burst, its peak, and its height over the background.

    A click `is_brief` if it is over at once, unlike a sound that rings in a throat or a room.
    """

    starts: Integers
    stops: Integers
    peaks: Integers
    heights: Floats
    is_brief: Mask

    def clear(self) -> Clicks:
        return self.among(self.is_brief & (self.heights > CLEAR_HEIGHT))

    def among(self, chosen: Mask) -> Clicks:
        return Clicks(*(each[chosen] for each in self))


def _crackles(clear_clicks: int, seconds: float) -> bool:
    return clear_clicks >= max(FEWEST_CLEAR, CLEAR_PER_SECOND * seconds)


def _find_clicks(errors: Floats, rate: float) -> Clicks:
    """The clicks in a recording's prediction `errors`, shaped (n,), in order of time."""
    tick = max(round(TICK_SECONDS * rate), 2)
    tile = tick * TICKS_PER_TILE
    padded = np.zeros(round_up(len(errors), tile), errors.dtype)
    padded[: len(errors)] = errors
    dulled = moving_mean(padded, round(DULL_SECONDS * rate) | 1)
    sizes = np.maximum(_over_background(padded, tick), _over_background(dulled, tick))
    heights = np.maximum.reduceat(sizes, np.arange(0, len(sizes), tick))

    # Loud ticks with less than a tile between them are one click.
    loud = np.flatnonzero(heights > CLICK_HEIGHT)
    firsts = np.flatnonzero(np.diff(loud, prepend=-np.inf) >= TICKS_PER_TILE)
    if not len(firsts):
        return Clicks(loud, loud, loud, heights[:0], loud > 0)
    first_tick, last_tick = loud[firsts], np.maximum.reduceat(loud, firsts)

    # A burst starts at the first sample that rises above the background.
    near = (first_tick[:, None] * tick + np.arange(-tick, 2 * tick)).clip(0, len(errors) - 1)
    risen = sizes[near] > 1
    rows = np.arange(len(near))
    peaks = near[rows, np.abs(padded[near]).argmax(axis=1)]
    before, at_peak, tail, after = _powers_around(errors, peaks, rate)
    is_brief = at_peak * np.minimum(before / after, 1) > BRIEF * tail
    clicks = Clicks(
        starts=near[rows, risen.argmax(axis=1)],
        stops=np.minimum((last_tick + 1) * tick, len(errors)),
        peaks=peaks,
        heights=np.maximum.reduceat(heights[loud], firsts),
        is_brief=is_brief,
    )
    return clicks.among((at_peak > BRIEF * tail) | (after < LINGERING * before))


def _powers_around(errors: Floats, peaks: Integers, rate: float) -> Floats:
    """The mean square of the errors in each of `AROUND`, shaped (4, peaks)."""
    totals = np.cumsum(np.square(errors, dtype=float))
    starts, stops = np.rint(np.array(AROUND).T[..., None] * rate / 1000).astype(int)
    sums = totals.take(peaks + stops, mode="clip") - totals.take(peaks + starts, mode="clip")
    return np.asarray(sums / (stops - starts) + 1e-30)


def _over_background(errors: Floats, tick: int) -> Floats:
    """The size of each error, as a multiple of its tile's background."""
    sizes = np.abs(errors).reshape(-1, tick * TICKS_PER_TILE)
    return np.ravel(sizes / _background(sizes.max(axis=1))[:, None])


def _background(by_tile: Floats) -> Floats:
    """For each tile, the second highest of the tiles on its louder side."""
    margin = TILES_PER_SIDE + ECHO_TILES
    windows = sliding_window_view(np.pad(by_tile, margin, mode="reflect"), TILES_PER_SIDE)
    second = np.sort(windows)[:, -2]
    before = second[ECHO_TILES : ECHO_TILES + len(by_tile)]
    after = second[margin + ECHO_TILES :][: len(by_tile)]
    # The floor keeps the flicker of a last bit in digital silence from counting.
    return np.asarray(np.maximum(before, after) + 1e-3 * by_tile.max() + 1e-30)


# --------------------------------------------------------------------------------------------------
# Linear prediction of sound, frame by frame.


ORDER = 32
FRAME_SECONDS = 0.02
"""Speech and music are nearly steady for twice this long, which is what one filter is fitted to."""
SWELL = 1.5
"""A frame may have this many times the power of its louder neighbour, at each frequency."""
FLOOR = 1e-7
"""White noise of this relative power is assumed, which keeps empty bands from ruling a filter."""


class Predictor(NamedTuple):
    """A whitening filter for each `frame` samples: shape (frames, ORDER + 1), starting with 1."""

    filters: Floats
    frame: int

    def filter_at(self, index: int) -> Floats:
        return np.asarray(self.filters[index // self.frame])

    def errors(self, values: Floats) -> Floats:
        """What the filters leave of `values`, which are taken to start from silence."""
        padded = np.zeros(len(self.filters) * self.frame + ORDER, np.float32)
        padded[ORDER : ORDER + len(values)] = values
        frames = sliding_window_view(padded, self.frame + ORDER)[:: self.frame]
        filters = self.filters.astype(np.float32)
        parts = [np.convolve(*pair, "valid") for pair in zip(frames, filters, strict=True)]
        return np.concatenate(parts)[: len(values)]


def _fit_predictor(values: Floats, rate: float) -> Predictor:
    """Fit a filter to the Hann-weighted samples around each frame: the autocorrelation method."""
    frame = 1 << round(np.log2(FRAME_SECONDS * rate))
    count = -(-len(values) // frame)
    padded = np.zeros((count + 1) * frame)
    padded[frame // 2 : frame // 2 + len(values)] = values
    windowed = sliding_windows(padded, 2 * frame, frame) * np.hanning(2 * frame)
    # The window's ends are so faint that correlating in a circle makes no difference.
    spectra = np.fft.rfft(windowed)
    power = _without_transients(spectra.real**2 + spectra.imag**2)
    covariances = np.fft.irfft(power)[:, : ORDER + 1].copy()
    covariances[:, 0] = covariances[:, 0] * (1 + FLOOR) + 1e-30
    return Predictor(levinson(covariances), frame)


def _without_transients(power: Floats) -> Floats:
    """Spectra, shaped (frames, bins), each limited by the nearest two that do not overlap it.

    A filter that had learned a click's spectrum would hide that click.
    """
    broad = np.pad(moving_mean(power.T, 5).T, ((2, 2), (0, 0)), mode="edge")
    allowed = SWELL * np.maximum(broad[:-4], broad[4:])
    return np.asarray(power * np.minimum(allowed / (broad[2:-2] + 1e-30), 1))


def levinson(covariances: Floats) -> Floats:
    """The prediction-error filter for each row of autocovariances, by Levinson and Durbin."""
    lags = np.ascontiguousarray(covariances.T)
    filters = np.zeros_like(lags)
    filters[0], power = 1, lags[0].copy()
    for order in range(1, len(lags)):
        reflection = -np.einsum("lf,lf->f", filters[:order], lags[order:0:-1]) / power
        filters[1 : order + 1] += reflection * filters[order - 1 :: -1]
        power *= 1 - reflection * reflection
    return filters.T


# --------------------------------------------------------------------------------------------------
# Estimate the waveform of one click, given a linear predictor of the sound under it.
#
# The sound is autoregressive, and the click is Gaussian noise within an envelope, as in Godsill and
# Rayner's Bayesian restoration. Where the envelope is high, this is least-squares interpolation.
# Where it is low, as in the click's tail, the samples still count.


CORRELATION_SECONDS = 1e-4
"""How long a click's waveform remembers itself: clicks are duller than white noise."""
ENVELOPE_SECONDS = 0.0015
"""The envelope is the root mean square of the estimate over this long."""
FIRST_ENVELOPE, NEXT_ENVELOPE = 0.25, 0.6
"""Envelopes are set this far below the swing, and then the estimate, which hold some sound too."""


def _click_wave(
    samples: Floats, whitening: Floats, *, burst: int, variance: float, rate: float, rounds: int
) -> Floats:
    """The click in `samples`, but for the `ORDER` samples at each end, which are free of it.

    Parameters
    ----------
    whitening, variance
        The sound's prediction-error filter, and the variance of its errors.
    burst
        The number of samples after which the click begins to die away.
    rounds
        How often the click is estimated, each time within the envelope of the last estimate.
    """
    length = len(samples) - 2 * ORDER
    errors = np.convolve(samples, whitening, "valid")
    evidence = np.correlate(errors, whitening, "valid") / variance
    by_lag = np.append(np.correlate(whitening, whitening, "full")[ORDER:] / variance, 0)
    lags, click_precision, averaging = _matrices(length, rate)
    sound_precision = by_lag[lags]

    swing = np.abs(samples[ORDER:-ORDER] - samples[ORDER - 1]).max()
    decay = np.exp(-3 * np.maximum(np.arange(length) - burst, 0) / length)
    envelope, wave = FIRST_ENVELOPE * swing * decay, np.zeros(length)
    for _ in range(rounds):
        inverse = 1 / (envelope + 1e-9)
        precision = sound_precision + click_precision * inverse * inverse[:, None]
        wave = np.linalg.solve(precision, evidence)
        envelope = NEXT_ENVELOPE * np.sqrt(averaging @ (wave * wave))
        # A click does not swell again, as it would seem to at a pulse of the voice.
        envelope[burst:] = np.minimum.accumulate(envelope[burst:])
    return wave


@lru_cache(maxsize=32)
def _matrices(length: int, rate: float) -> tuple[Integers, Floats, Floats]:
    """Lags up to `ORDER + 1`, a unit click's inverse covariance, and a moving mean; all square."""
    lags = np.abs(np.arange(length)[:, None] - np.arange(length))
    memory = np.exp(-1 / (CORRELATION_SECONDS * rate))
    precision = ((1 + memory**2) * (lags == 0) - memory * (lags == 1)) / (1 - memory**2)
    near = lags <= ENVELOPE_SECONDS * rate / 2
    return np.minimum(lags, ORDER + 1), precision, near / near.sum(axis=1, keepdims=True)
