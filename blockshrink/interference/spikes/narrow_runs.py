"""Find the short runs of samples that leave a signal abruptly and come back to it.

A spike differs from a real peak in that the signal gives no sign of it: the samples on either
side neither climb towards it nor move much by themselves. Nothing here is squared, so any scale
of values works.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask, median
from blockshrink.interference.spikes.bridging import minmod

WIDEST = 6
"""Samples in the longest spike. A longer excursion is a pair of steps."""
FLANK = 6
"""Samples on each side of a run that tell what the signal does there."""
SHORTEST = FLANK + WIDEST + 1
"""Samples in the shortest signal that can be searched."""
TILE = 96
"""Samples that share one estimate of the noise's level."""
BEND_THIRD = 1.055
"""A third of the second differences of unit white noise are smaller than this."""
NOISY_BEND = 4.0
"""Second differences of up to this many noise deviations are put down to the noise."""
SPIKE_HEIGHT = 4.0
"""In units of `local_noise`, which errs upward, so that Gaussian noise seldom gets there."""
PLAIN_HEIGHT = 7.0
"""Unless the user asks for spikes to be removed, one must be this tall before any is named."""
HUGE_HEIGHT = 15.0
"""Where there is reason for doubt, only spikes this tall are taken."""
END = 7
"""Beyond each end, the signal is taken to stay at the median of this many samples."""
FLATNESS = np.array([0, 0.3, 0.5, 0.7, 0.7, 0.7])
"""For each width, the share of its highest sample that a spike's lowest reaches. Peaks taper."""
OVER_ROUGHNESS = 4.0
"""A spike is this many times taller than the steps on its flanks; a swing of a wave is not."""
STEEPEST_SHOULDER = 0.6
"""Over its width, the largest share of a spike's height that both neighbours may be raised by.

A Gaussian peak passes up to a full width at half maximum of about two samples.
"""
STIR = 0.06
"""A side is disturbed if it strays by this share of the run's height."""


class NarrowRuns(NamedTuple):
    """Runs that stand out from both sides. Arrays have shape (runs,).

    Attributes
    ----------
    starts, widths
        The index of each run's first sample, and its number of samples.
    heights
        How far its lowest sample lies from the middle of its neighbours, upward or downward.
    shoulders
        How far the lower of its two neighbours is raised above the signal beyond them.
    calmer_side, busier_side
        How far the two nearest samples on a side stray, either way, from the signal beyond them.
    noise
        The noise's standard deviation there.
    """

    starts: Integers
    widths: Integers
    heights: Floats
    shoulders: Floats
    calmer_side: Floats
    busier_side: Floats
    noise: Floats

    def where(self, chosen: Mask) -> "NarrowRuns":
        return NarrowRuns(*(each[chosen] for each in self))

    def unresolved(self) -> Mask:
        """Which are narrower than any peak that the sampling resolves."""
        allowed = STEEPEST_SHOULDER / self.widths * self.heights
        return np.asarray(self.shoulders < np.maximum(allowed, self.noise))

    def abrupt(self) -> Mask:
        """Which surely have no shoulders, even allowing for the noise."""
        allowed = STEEPEST_SHOULDER / (self.widths + 1) * self.heights
        return np.asarray(self.shoulders + 2 * self.noise < allowed)

    def flanked(self) -> Mask:
        """Which belong to something wider, since the signal stirs on both sides."""
        return np.asarray(self.calmer_side > np.maximum(STIR * self.heights, 2 * self.noise))

    def alone(self) -> Mask:
        """Which leave both sides undisturbed."""
        return np.asarray(self.busier_side < np.maximum(STIR * self.heights, 3 * self.noise))

    def mask(self, length: int) -> Mask:
        """Which of a signal's `length` samples lie in a run."""
        covered = np.zeros(length, bool)
        offsets = np.minimum(np.arange(WIDEST), self.widths[:, None] - 1)
        covered[self.starts[:, None] + offsets] = True
        return covered


def local_noise(values: Floats, quantum: float = 0.0) -> Floats:
    """The noise's standard deviation at each sample, from the smaller second differences.

    It errs upward, since each tile takes the highest level among itself and its neighbours, and it
    is never below `quantum`.
    """
    bends = np.abs(np.diff(values, 2))
    size = min(TILE, len(bends))
    tiles = np.concatenate((bends[: (len(bends) - 1) // size * size], bends[-size:]))
    tiles = tiles.reshape(-1, size)
    tiles.sort()
    levels = np.maximum(tiles[:, size // 3] / BEND_THIRD, quantum)
    levels = np.concatenate((levels[:1], levels, levels[-1:], levels[-1:], levels[-1:]))
    levels = np.maximum(np.maximum(levels[:-2], levels[2:]), levels[1:-1])
    return np.repeat(levels, size)[: len(values)]


def narrow_runs(values: Floats, noise: Floats, threshold: float) -> NarrowRuns | None:
    """The runs that stand over `threshold` times the `noise` from their neighbours, if any.

    `values` are finite and number at least `SHORTEST`; `noise` has the same shape.
    """
    margin = FLANK + WIDEST
    head, tail = (np.full(margin, median(end)) for end in (values[:END], values[-END:]))
    padded = np.concatenate((head, values, tail))
    starts, widths = _opposite_edges(padded, threshold * noise, margin)
    if not len(starts):
        return None
    first, last, noise = starts + margin, starts + margin + widths - 1, noise[starts]

    # Turn dips over, and take out the slope that both flanks share.
    sign = np.sign(padded[first] - padded[first - 1])[:, None]
    outward = np.arange(1, FLANK + 1)
    left, right = sign * padded[first[:, None] - outward], sign * padded[last[:, None] + outward]
    offsets = np.minimum(np.arange(WIDEST), widths[:, None] - 1)
    slope = minmod(left[:, 0] - left[:, 1], right[:, 1] - right[:, 0])
    inside = sign * padded[first[:, None] + offsets] - left[:, :1] - slope[:, None] * (offsets + 1)
    step_across = right[:, 0] - left[:, 0] - slope * (widths + 1)
    lowest, highest = (each - step_across / 2 for each in (inside.min(1), inside.max(1)))

    flank_steps = np.hstack((left[:, :4] - left[:, 1:5], right[:, 1:5] - right[:, :4]))
    flank_steps = np.sort(np.abs(flank_steps))
    at_an_end = (starts == 0) | (starts + widths == len(values))
    stands_out = (
        (lowest - np.abs(step_across) / 2 > (threshold - 1) * noise)
        & (lowest > FLATNESS[widths - 1] * highest)
        # The fourth smallest of eight steps is not disturbed by two other spikes nearby.
        & (lowest > OVER_ROUGHNESS * (flank_steps[:, 3] - noise / 2))
        # The signal comes back to where it was, as it does not after the overshoot of a step.
        & (lowest > np.abs(step_across) * (widths + 1) / 2)
        # At an end there is only one side to judge by, so it must be calm.
        & (~at_an_end | (flank_steps[:, -2] < np.maximum(2.5 * noise, lowest / OVER_ROUGHNESS**2)))
        & (starts + widths <= len(values))
    )
    if not stands_out.any():
        return None
    before, after = _departures(left, right, widths)
    # A run that only looks tall because its neighbours stray the other way is noise.
    sunk = np.minimum(before[:, 0] + after[:, 0], 0) / 2
    stands_out &= lowest + np.maximum(sunk, -2 * noise) > threshold * noise
    # On a broad peak the neighbours are raised too, but they are no longer climbing steeply.
    rise, fall = left[:, 0] - left[:, 1], right[:, 0] - right[:, 1]
    last_step = minmod(2 * minmod(rise, fall), (rise + fall) / 2)
    sides = np.abs((before, after)).max(axis=2)
    found = NarrowRuns(
        starts=starts,
        widths=widths,
        heights=lowest,
        shoulders=np.abs(minmod(minmod(before[:, 0], after[:, 0]), 1.5 * last_step)),
        calmer_side=sides.min(axis=0),
        busier_side=sides.max(axis=0),
        noise=noise,
    )
    return found.where(stands_out) if stands_out.any() else None


def _opposite_edges(padded: Floats, limit: Floats, margin: int) -> tuple[Integers, Integers]:
    """The start and width of each run between a sudden step and a step back."""
    steps = np.diff(padded)
    starts = np.flatnonzero(np.abs(steps[margin - 1 : -margin]) > limit)
    rises = steps[starts + margin - 1]
    sudden = np.abs(rises - steps[starts + margin - 2]) > np.abs(rises) / 3
    starts, rises = starts[sudden], rises[sudden]
    falls = steps[starts[:, None] + np.arange(margin, margin + WIDEST)] * np.sign(-rises)[:, None]
    which, widths = np.nonzero(falls > np.maximum(limit[starts] / 2, np.abs(rises) / 4)[:, None])
    return starts[which], widths + 1


def _departures(left: Floats, right: Floats, widths: Integers) -> tuple[Floats, Floats]:
    """How far the two nearest samples on each side lie above the line through the flanks' medians.

    `left` and `right` hold the flanks, counted outward, with shape (runs, FLANK). The results
    have shape (runs, 2).
    """
    middle = FLANK // 2
    far_left, far_right = (np.sort(side[:, 1:])[:, middle - 1, None] for side in (left, right))
    climb = (far_right - far_left) / (widths[:, None] + 1 + 2 * middle) * (middle, middle - 1)
    return left[:, :2] - far_left - climb, right[:, :2] - far_right + climb
