"""Which axis of an array its signals run along.

A recording has more samples than channels, so the longest axis is the first guess. But a stack of
500 spectra of 200 points runs the other way, and denoising across it would take the differences
between the spectra for noise. Two kinds of evidence overrule the guess:

- Order. Along a signal, neighbours are alike. Along a list of signals, they need not be.
- Roughness. The noise is the same in every direction, so a direction that is much rougher than
  another holds real differences, which denoising along it would erase.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import GOLDEN, Floats, Integers

SHORTEST = 16
"""An axis with fewer samples cannot be denoised, so it is never preferred."""
LINES, PLACES = 128, 512
"""The evidence is gathered on this many lines along an axis, at this many places on each."""
STANDARD_ERRORS = 3
"""A correlation between neighbours that is this far from zero is no accident."""
ROUGHER = 1.12
"""A smaller ratio of two roughnesses may come from which samples were looked at."""
SLENDER = 100
"""An array this much longer than wide is a recording, even if its readings are steady."""


class AxisOrder(NamedTuple):
    """How an array behaves along one axis.

    `smooth` says that neighbours are alike, and `ordered` that the order matters in any way, as it
    also does in a fast oscillation. `roughness` is the RMS of the second differences.
    """

    smooth: bool
    ordered: bool
    roughness: float


def choose_axis(array: Any) -> int:
    """The axis that the signals in a real or complex array run along, counted from 0.

    Only a bounded sample is read, so `array` may be a memory map of any size.
    """
    array = np.asarray(array)
    if array.ndim < 2:
        return 0
    by_length = sorted(range(array.ndim), key=lambda axis: -array.shape[axis])
    best, *others = by_length
    others = [axis for axis in others if array.shape[axis] >= SHORTEST]
    if not others or not array.size:
        return best
    evidence = {axis: _evidence(array, axis) for axis in (best, *others)}
    for axis in others:
        if _overrules(evidence[axis], evidence[best], array.shape[best] / array.shape[axis]):
            best = axis
    return best


def _overrules(shorter: AxisOrder, longer: AxisOrder, length_ratio: float) -> bool:
    """Whether the shorter axis wins. The shorter it is, the more evidence it needs."""
    if not shorter.smooth:
        return False
    if longer.ordered:
        return longer.roughness > ROUGHER * math.pow(length_ratio, 0.25) * shorter.roughness
    return length_ratio < SLENDER or longer.roughness > ROUGHER * shorter.roughness


def _evidence(array: Floats, axis: int) -> AxisOrder:
    triples = _neighbours(array, axis)
    present = np.asarray(np.isfinite(triples).all(axis=0))
    if not triples[:, present].any():
        return AxisOrder(smooth=False, ordered=False, roughness=0.0)
    scale = float(np.abs(triples[:, present]).max())
    triples = np.where(present, triples, 0) / scale

    # Values show sparse peaks best, while ranks see past spikes and markers such as -9999.
    ranks = np.unique(triples, return_inverse=True)[1].reshape(triples.shape).astype(float)
    correlations = np.array([_correlations(each, present) for each in (triples, ranks)])
    chance = STANDARD_ERRORS / math.sqrt(triples.shape[2])
    second_differences = np.diff(triples, 2, axis=0)[0, present]
    return AxisOrder(
        smooth=bool(correlations[:, 0].max() > chance),
        ordered=bool(np.abs(correlations).max() > chance),
        roughness=scale * math.sqrt(np.mean(second_differences**2)),
    )


def _neighbours(array: Floats, axis: int) -> Floats:
    """Runs of three samples along `axis`, spread over the array: shape (3, lines, places)."""
    along_last = np.moveaxis(array, axis, -1)
    across = along_last.shape[:-1]
    lines = np.unravel_index(_spread(math.prod(across), LINES), across)
    places = _spread(along_last.shape[-1] - 2, PLACES)
    runs = [along_last[(*(line[:, None] for line in lines), places + step)] for step in range(3)]
    with np.errstate(invalid="ignore", over="ignore"):
        return np.real(runs).astype(float)


def _spread(length: int, most: int) -> Integers:
    """At most `most` indices below `length`, evenly spread but in step with no period."""
    if length <= most:
        return np.arange(length)
    return np.sort((np.arange(most) * GOLDEN % 1 * length).astype(int))


def _correlations(triples: Floats, present: Floats) -> list[float]:
    """The correlation of samples one and two steps apart, pooled over the lines.

    It is 1 less half of von Neumann's ratio (1941), the mean square difference over the variance,
    so it averages zero if the order is random, however short the lines are.
    """
    counts = present.sum(axis=1, keepdims=True)
    means = np.sum(triples * present, axis=2, keepdims=True) / np.maximum(counts, 1)
    squares = np.mean(((triples - means) * present) ** 2, axis=0)
    variation = np.sum(squares * counts / np.maximum(counts - 1, 1))
    if not variation:
        return [0.0, 0.0]
    differences = [(triples[step] - triples[0])[present] for step in (1, 2)]
    return [float(1 - np.sum(each**2) / (2 * variation)) for each in differences]


def line_name(index: tuple[int, ...], part: tuple[int, ...], axis: int) -> str:
    """Such as `[:, 3]` for the line at `index` along `axis`, or `[2, :].imag` for its `part` 1."""
    name = "signal"
    if index:
        subscripts = [*index[:axis], ":", *index[axis:]]
        name = f"[{', '.join(map(str, subscripts))}]"
    return name + (".real", ".imag")[part[0]] if part else name
