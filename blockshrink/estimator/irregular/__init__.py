"""Estimate windows whose samples may be missing, unevenly spaced, repeated or unequally certain.

The samples that are present become points. If those are even after all, as when a sensor fills
every fifth row, the method runs on them directly. If they are even but for a few holes, the holes
are filled. Anything else is left to `scattered`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blockshrink.arrays import Integers
from blockshrink.bases.clock import grid_slots, has_equal_steps, shortened
from blockshrink.bases.variance import Variance
from blockshrink.blending.candidates import UNCHANGED
from blockshrink.blending.filling import Gapped, fill_holes
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.irregular.points import Points, back_to_window, points_of
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.noise.model import SHORTEST

UNEQUAL = 0.1
"""Weights pay once the logarithms of neighbours' variances differ by this much, in mean square."""
LOOKED_AT = 1024
"""Pairs of neighbours that are enough to tell."""


def estimate_windows(
    windows: Sequence[ScaledWindow], method: Method, *, inner: bool, threads: int | None
) -> list[Blended]:
    """An estimate for each window, whatever its sampling. Like windows are worked on at once.

    The estimate is `window.signal - removed` at every index, missing ones too.
    """
    points = {k: points_of(window) for k, window in enumerate(windows) if not _is_plain(window)}
    even = {k: (each.signal, each.variance) for k, each in enumerate(windows) if k not in points}
    gapped, scattered, results = {}, {}, {}
    for k, each in points.items():
        if len(each.values) < SHORTEST:
            # A few distinct times, each measured often: their means are all that can be said.
            unchanged = replace(method, candidates=(UNCHANGED,))
            (results[k],) = unchanged.estimate([(each.values, each.variance)])
        elif (slots := _slots(each, room=len(windows[k].signal))) is None:
            scattered[k] = each
        else:
            gapped[k] = Gapped(each.values, each.variance, slots)

    even.update(zip(gapped, fill_holes([*gapped.values()]), strict=True))
    estimates = method.estimate([*even.values()], inner=inner, threads=threads)
    if scattered:
        from blockshrink.estimator.irregular.scattered import estimate_scattered

        estimates += estimate_scattered([*scattered.values()], method, threads=threads)
    results.update(zip([*even, *scattered], estimates, strict=True))
    for k, each in points.items():
        signal, places = each.values, np.arange(len(each.values))
        if k in gapped:
            signal, places = even[k][0], gapped[k].slots
        results[k] = back_to_window(results[k], signal, places, each, windows[k])
    return [results[k] for k in range(len(windows))]


def _is_plain(window: ScaledWindow) -> bool:
    """Whether the method can take the window as it is, as it can most."""
    if window.present is not None or _is_unequally_certain(window.variance):
        return False
    return window.times is None or has_equal_steps(window.times)


def _is_unequally_certain(variance: Variance) -> bool:
    """Whether the noise's level changes from sample to sample, and not only gradually."""
    if (profile := variance.profile) is None:
        return False
    stride = (len(profile) // LOOKED_AT) | 1
    return bool(np.mean(np.log(profile[1::stride] / profile[:-1:stride]) ** 2) > UNEQUAL)


def _slots(points: Points, *, room: int) -> Integers | None:
    """Each point's index on an even grid; None if the points must be treated as scattered.

    Long holes are shortened if the grid would outgrow both `room` and twice the points.
    """
    if _is_unequally_certain(points.variance):
        return None
    if points.clock.is_even:
        return np.arange(len(points.values))
    if (slots := grid_slots(points.clock.positions)) is None:
        return None
    steps = shortened(np.diff(slots), max(room, 2 * len(slots))).astype(int)
    return np.concatenate(([0], np.cumsum(steps)))
