"""Block matching: for each stretch of a signal, find others nearby that look like it.

Comparing a stretch with every shift of every other would take most of the running time. So only
*anchored* stretches are compared: those that start where a fixed filter of the signal peaks. The
filter moves with the signal, so two stretches that look alike have their anchors in the same place,
and line up to the sample although only twelve starts are tried per stretch's length.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from blockshrink.arrays import GOLDEN, Floats, Integers, sliding_windows

MATCHES = 16
"""Look-alikes found for each stretch, if the signal is long enough to hold so many."""
SLOTS_PER_STRETCH = 4
"""The signal is cut into slots, and each gives at most one match: no two are nearly the same."""
ANCHORS_PER_SLOT = 3
"""More anchors would line stretches up slightly better, and take longer to search."""
SEARCHED_SLOTS = 340
"""Matches come from this many slots around a stretch, which keeps the cost linear."""
PROBES = 32
"""Samples of a stretch that are compared. The guide has little noise, so a few tell enough."""
SILENT = 0.1
"""A stretch of less energy than this, in noise variances, has no shape to speak of."""
ANCHOR_TAPS = 16
"""Taps of the filter whose peaks are the anchors. They are spread over the whole stretch."""
BESIDE = np.array([[-1], [0], [1]])
"""A stretch's own slot and its two neighbours, which hold little more than the stretch itself."""
NUMBER_MASK = 2**10 - 1
"""The last ten bits of a float32, which have room for the number of any searched anchor."""


def match_stretches(guide: Floats, size: int, wanted: Integers) -> Integers:
    """Find the look-alikes of stretches of `size` samples.

    Parameters
    ----------
    guide
        First estimates of the signals, without their baselines, shaped (signals, samples).
    size
        Samples in a stretch: a multiple of 12.
    wanted
        Roughly where each stretch is to start, in rising order, shaped (stretches,).

    Returns
    -------
    Integers
        Starts, shaped (signals, stretches, 1 + matches): that of the stretch itself, moved to the
        nearest anchor, and then those of its look-alikes.
    """
    guide = guide.astype(np.float32, copy=False)
    slot, last = size // SLOTS_PER_STRETCH, guide.shape[1] - size
    response = _anchor_response(guide, size)
    anchors = _peaks(response[:, : (last + 1) // slot * slot], slot // ANCHORS_PER_SLOT)
    around = (wanted - slot // 2).clip(0, last + 1 - slot)
    starts = around + sliding_windows(response, slot)[:, around].argmax(axis=2)
    # The first and the last stretch must reach the signal's ends.
    starts[:, wanted <= 0], starts[:, wanted >= last] = 0, last

    slots = anchors.shape[1] // ANCHORS_PER_SLOT
    searched, count = min(SEARCHED_SLOTS, slots), min(MATCHES, slots // 3)
    offered, sought = _probe(guide, anchors, size), _probe(guide, starts, size)
    # Likeness is the correlation, so a look-alike may be of another height.
    offered /= np.sqrt(np.einsum("...p,...p->...", offered, offered) + SILENT)[..., None]
    offered = offered.reshape(len(guide), slots, ANCHORS_PER_SLOT, -1).transpose(2, 0, 3, 1).copy()
    numbers = np.arange(searched * ANCHORS_PER_SLOT, dtype=np.int32).reshape(searched, -1).T.copy()

    # Neighbouring stretches share one region of search, so that one matrix product serves them all.
    regions = 1 if searched == slots else -(-2 * slots // searched)
    edges = [len(wanted) * region // regions for region in range(regions + 1)]
    found = []
    for begin, end in pairwise(edges):
        middle = int(around[(begin + end) // 2]) // slot
        first = min(max(middle - searched // 2, 0), slots - searched)
        likeness = sought[:, begin:end] @ offered[..., first : first + searched]
        best = _best(likeness, numbers, starts[:, begin:end] // slot - first, count)
        found.append(first * ANCHORS_PER_SLOT + best)
    rows = np.arange(len(guide))[:, None, None]
    return np.concatenate((starts[..., None], anchors[rows, np.hstack(found)]), axis=2)


def _anchor_response(guide: Floats, size: int) -> Floats:
    """The anchor filter's output for each start, shaped (signals, starts).

    The filter adds and subtracts slopes, so that it follows the sharpest features in the stretch.
    """
    slopes = sliding_windows(np.diff(guide), guide.shape[1] - size + 1)
    response = np.zeros_like(slopes[:, 0])
    for index, tap in enumerate(_scattered(size - 1)[:ANCHOR_TAPS].tolist()):
        # These signs, the Thue-Morse sequence, favour no frequency.
        if index.bit_count() % 2:
            response -= slopes[:, tap]
        else:
            response += slopes[:, tap]
    # With its largest swing pointing up, it is the same for a signal that is upside down.
    upward = response.max(axis=1, keepdims=True) > -response.min(axis=1, keepdims=True)
    return np.where(upward, response, -response)


def _peaks(response: Floats, width: int) -> Integers:
    """Where the largest of each `width` consecutive entries is, shaped (signals, peaks)."""
    within = response.reshape(len(response), -1, width).argmax(axis=2)
    return np.asarray(within + np.arange(0, response.shape[1], width))


def _probe(guide: Floats, starts: Integers, size: int) -> Floats:
    """The compared samples of the stretches at `starts`, shaped (signals, stretches, PROBES)."""
    rows = np.arange(len(guide))[:, None]
    return sliding_windows(guide, size)[rows, starts].take(_scattered(size)[:PROBES], axis=2)


@cache
def _scattered(size: int) -> Integers:
    """The numbers below `size`, in an order whose every beginning is spread out but irregular.

    Evenly spaced samples would be blind to some frequencies.
    """
    return np.argsort(np.arange(size) * GOLDEN % 1)


def _best(likeness: Floats, numbers: Integers, own_slots: Integers, count: int) -> Integers:
    """The `count` best anchors for each stretch, from different slots and not beside its own.

    Parameters
    ----------
    likeness
        Shaped (anchors in a slot, signals, stretches, slots). It is overwritten.
    numbers
        The number of each anchor, shaped (anchors in a slot, slots).
    own_slots
        The slot in which each stretch itself starts, shaped (signals, stretches).

    Returns
    -------
    Integers
        Numbers of anchors, shaped (signals, stretches, count).
    """
    # Positive floats sort as their bits do. With the anchor's number in place of the last bits, a
    # plain maximum and sort also tell where the best are, at a sixth of the cost of `argsort`.
    keys = likeness.view(np.int32)
    keys &= ~NUMBER_MASK
    keys |= numbers[:, None, None]
    best = keys.max(axis=0).reshape(own_slots.size, -1)
    beside = np.maximum(np.minimum(own_slots.ravel() + BESIDE, best.shape[1] - 1), 0)
    best[np.arange(len(best)), beside] = -(2**31)
    best.sort(axis=1)
    return np.asarray(best[:, -count:] & NUMBER_MASK).reshape(*own_slots.shape, count)
