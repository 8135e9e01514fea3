"""Continue a signal past its ends without a jump or a kink, which transforms would smear.

Signals are shaped (..., samples). Where a function takes `lengths`, shaped (signals, 1), each row
ends at its own length, and whatever follows in that row is ignored.
"""

from collections.abc import Callable

import numpy as np

from blockshrink.arrays import Floats, Integers

Extension = Callable[[Floats, int, Integers | None], Floats]
"""From a signal, a count and perhaps `lengths`, to that many samples that follow the signal."""

SLOPE_WINDOWS = 2 ** np.arange(3, 11)
"""Numbers of samples to which a line may be fitted at an end."""
AGREEMENT = 2.0
"""A window is used if its slope agrees with all shorter ones within this many standard errors."""
SLOPE_THRESHOLD = 4.0
"""A slope is shrunk to nothing if its square is below this many times its variance."""


def mirrored(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The `count` samples that follow the signal in its mirror image."""
    n = signal.shape[-1] if lengths is None else lengths
    places = (n + np.arange(count)) % (2 * n)
    return _take(signal, np.minimum(places, 2 * n - 1 - places))


def repeated(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The `count` samples that follow a periodic signal."""
    n = signal.shape[-1] if lengths is None else lengths
    return _take(signal, np.arange(count) % n)


def onward(signal: Floats, count: int, lengths: Integers | None = None) -> Floats:
    """The mirror image, tilted to carry on the last slope. The noise must have unit variance."""
    slope, window = _last_slope(signal, lengths)
    # The tilt levels off beyond the window in which the slope was measured.
    tilt = np.tanh((np.arange(count, dtype=signal.dtype) + 0.5) / window.astype(signal.dtype))
    tilt *= (2 * slope * window).astype(signal.dtype)
    return np.asarray(mirrored(signal, count, lengths) + tilt)


def between(before: Floats, after: Floats, count: int, extend: Extension = onward) -> Floats:
    """`count` samples that lead from one signal to another, by fading between their extensions."""
    leaving, arriving = extend(before, count, None), extend(after[..., ::-1], count, None)
    return _fade(leaving, arriving[..., ::-1], np.linspace(0, 1, count))


def close_loop(
    signal: Floats, total: int, extend: Extension, lengths: Integers | None = None
) -> Floats:
    """The signal, and then a bridge back to its start, `total` samples in all."""
    if lengths is None:
        count = total - signal.shape[-1]
        if not count:
            return signal
        return np.concatenate((signal, between(signal, signal, count, extend)), axis=-1)

    # All bridges end in the last column, but each starts in a column of its own.
    shortest, width = int(lengths.min()), signal.shape[-1]
    count, past_end = total - shortest, np.arange(shortest, total) - lengths
    leaving = _take(extend(signal, count, lengths), np.maximum(past_end, 0))
    arriving = extend(_backwards(signal, width, lengths), count, lengths)[..., ::-1]
    closed = np.empty((len(signal), total), signal.dtype)
    closed[:, shortest:] = _fade(leaving, arriving, past_end / (total - lengths - 1))
    np.copyto(closed[:, :width], signal, where=np.arange(width) < lengths)
    return closed


def _fade(leaving: Floats, arriving: Floats, progress: Floats) -> Floats:
    """Cross from `leaving` to `arriving` while `progress` runs from 1/4 to 3/4."""
    weight = np.sin(np.pi / 2 * (2 * progress.astype(leaving.dtype) - 0.5).clip(0, 1)) ** 2
    return np.asarray((1 - weight) * leaving + weight * arriving)


def _take(signal: Floats, places: Integers) -> Floats:
    """The samples at `places`, which are either the same for all rows or given row by row."""
    if places.ndim == 1:
        return signal[..., places]
    return np.take_along_axis(signal, places, axis=-1)


def _backwards(signal: Floats, count: int, lengths: Integers | None) -> Floats:
    """The last `count` samples in reverse order. A shorter row goes on with its first sample."""
    n = signal.shape[-1] if lengths is None else lengths
    return _take(signal, np.maximum(n - 1 - np.arange(count), 0))


def _last_slope(signal: Floats, lengths: Integers | None) -> tuple[Floats, Integers]:
    """The slope per sample at the signal's end, and the window that gave it, each (..., 1).

    Lines are fitted to ever longer windows, for as long as their slopes agree: the intersection of
    confidence intervals (Goldenshluger and Nemirovski 1997).
    """
    sizes = SLOPE_WINDOWS[signal.shape[-1] >= SLOPE_WINDOWS]
    if not len(sizes):
        return np.zeros((*signal.shape[:-1], 1)), np.ones((*signal.shape[:-1], 1), int)
    inward = _backwards(signal, sizes[-1], lengths).astype(float)
    inward -= inward[..., :1]
    terms = np.array([inward, inward * np.arange(sizes[-1]), inward * inward])
    total, moment, squares = np.add.reduceat(terms, [0, *sizes[:-1]], axis=-1).cumsum(axis=-1)
    spread = sizes * (sizes**2 - 1) / 12
    slopes = (total * (sizes - 1) / 2 - moment) / spread

    # A slope counts by how far it stands out from the noise, or from whatever else moves.
    explained = slopes**2 * spread
    misfit = np.maximum((squares - total**2 / sizes - explained) / sizes, 1)
    gains = np.maximum(1 - SLOPE_THRESHOLD * misfit / (explained + 1e-30), 0)

    margins = AGREEMENT / np.sqrt(spread)
    lowest = np.maximum.accumulate(slopes - margins, axis=-1)
    agree = lowest <= np.minimum.accumulate(slopes + margins, axis=-1)
    if lengths is not None:
        agree &= sizes <= lengths
    best = np.maximum(agree.sum(axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(gains * slopes, best, axis=-1), sizes[best]
