"""Continue a signal past its ends without a jump or a kink, which transforms would smear."""

from collections.abc import Callable

import numpy as np

from blockshrink.arrays import Floats, periodic

Extension = Callable[[Floats, int], Floats]

WINDOWS = 2 ** np.arange(3, 11)
"""Samples to which a line may be fitted at an end."""
AGREEMENT = 2.0
"""A window is used if its line agrees with all shorter ones within this many standard errors."""


def mirrored(signal: Floats, count: int) -> Floats:
    """The `count` samples that follow the signal in its mirror image."""
    n = len(signal)
    places = (n + np.arange(count)) % (2 * n)
    return np.asarray(signal[np.minimum(places, 2 * n - 1 - places)])


def repeated(signal: Floats, count: int) -> Floats:
    """The `count` samples that follow a periodic signal."""
    return periodic(signal, 0, count)


def onward(signal: Floats, count: int) -> Floats:
    """The mirror image, tilted to carry on the last slope. The noise must have unit variance."""
    slope, window = _last_slope(signal[: -WINDOWS[-1] - 1 : -1].astype(float))
    return mirrored(signal, count) + 2 * slope * window * np.tanh((np.arange(count) + 0.5) / window)


def between(before: Floats, after: Floats, count: int, extend: Extension = onward) -> Floats:
    """`count` samples that lead from one signal to another, by fading between their extensions."""
    leaving, arriving = extend(before, count), extend(after[::-1], count)[::-1]
    fade = np.sin(np.pi / 2 * np.linspace(-0.5, 1.5, count).clip(0, 1)) ** 2
    return np.asarray(leaving + fade * (arriving - leaving), before.dtype)


def close_loop(signal: Floats, total: int, extend: Extension) -> Floats:
    """The signal, and a bridge back to its start that makes `total` samples of it."""
    if total == len(signal):
        return signal
    return np.concatenate((signal, between(signal, signal, total - len(signal), extend)))


def _last_slope(inward: Floats) -> tuple[float, int]:
    """The slope towards `inward[0]`, and its window, by intersecting confidence intervals."""
    sizes = WINDOWS[len(inward) >= WINDOWS]
    if not len(sizes):
        return 0.0, 1
    inward = inward - inward[0]
    terms = np.array([inward, inward * np.arange(len(inward)), inward * inward])
    total, moment, squares = terms.cumsum(axis=1)[:, sizes - 1]
    spread = sizes * (sizes**2 - 1) / 12
    slopes = (total * (sizes - 1) / 2 - moment) / spread
    margins = AGREEMENT / np.sqrt(spread)
    agree = np.maximum.accumulate(slopes - margins) <= np.minimum.accumulate(slopes + margins)
    best = int(np.count_nonzero(agree)) - 1
    explained = slopes[best] ** 2 * spread[best]
    misfit = squares[best] - total[best] ** 2 / sizes[best] - explained
    # A slope counts by how far it stands out from the noise, or from whatever else moves.
    share = max(1 - 4 * max(misfit / sizes[best], 1) / (explained + 1e-30), 0)
    return float(share * slopes[best]), int(sizes[best])
