"""Find lone peaks and dips that an estimate kept only in part.

What is left of such a peak in the residual is too little to tell from noise. But it has the sign
of the part that was kept, and the two together are more than noise would produce.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.estimator.events.evidence import Event, Row, bar, least_loss

HALF_WIDTHS = (1, 2, 4, 8, 16, 32, 64, 128)
"""Of the triangles that stand for peaks, in samples."""
SUSPECT = 1.9
"""The score of the residual from which a place is looked at."""
FLANK = (1.0, 1.3, 1.7, 2.1)
"""Where the baseline is read, in half-widths. Even steps would be blind to some tones."""
READINGS = np.array((0.25, 0.5, 0.25))
"""A peak's height is read at its centre and halfway down each side, with these weights."""
USUAL_EXCESS = 0.2
"""That overstates a peak of the triangle's own width by less than this share. Any more comes from
a narrower peak, and counts against this width."""
CROWDED = 32
"""From this half-width on, another feature may well stand on half of one flank."""
ROUGHNESS_PRICE = 2.5
"""Flanks that stray from a straight line count this much against the peak between them."""


class Probe(NamedTuple):
    """A triangle of unit length, and how to measure a peak of that size in a smooth estimate.

    The estimate is read at `offsets` from the peak. `weights` has a matrix for each of several
    baselines, which are straight lines through the flanks, whole or in part. Its first row gives
    the product of the triangle with what stands above the line. The other rows give the flanks'
    distances from the line, such that their norm is in the same units.
    """

    triangle: Floats
    offsets: Floats
    weights: Floats


def find_shrunken(
    row: Row, estimate: Floats, residual: Floats, profile: Floats | None, covariance: Floats | None
) -> Iterator[Event]:
    """Such peaks in each window of `row`. Some come several times.

    Parameters
    ----------
    estimate, residual, profile
        Laid out as `row`. The residual is divided by the root of the noise's profile.
    covariance
        That of the noise at each lag, or None if it is white. Its variance is 1.
    """
    sums = residual
    crowding = np.ones(len(row.lengths))
    for half_width in HALF_WIDTHS:
        probe, step = _probe(half_width), max(half_width // 2, 1)
        reach = probe.offsets[-1]
        if 2 * reach >= row.lengths.max():
            return
        if half_width > 1:
            sums = _widened(sums, spacing=min(step, 2))
        variance = _variance_along(probe.triangle, covariance)
        # The triangle under `sums` has a height of `half_width`.
        to_score = float(probe.triangle.max()) / half_width / variance**0.5
        found = np.flatnonzero(np.abs(sums) > SUSPECT / to_score)
        lost, places = sums[found] * to_score, found * step

        measures = probe.weights @ estimate.take(probe.offsets[:, None] + places, mode="clip")
        measures /= variance**0.5 if profile is None else np.sqrt(variance * profile[places] + 1e-9)
        kept, strays, lost = measures[:, 0] * np.sign(lost), measures[:, 1:], np.abs(lost)
        whole = lost + kept
        roughness = np.sqrt(np.einsum("bfp,bfp->bp", strays, strays))
        scores = ((whole - ROUGHNESS_PRICE * roughness) * (lost > least_loss(whole))).max(axis=0)
        needed = float(bar(min(1.5 / half_width, 1)))
        peaks = np.flatnonzero(scores > needed)
        if not len(peaks):
            continue
        windows = row.windows_at(places[peaks])
        centres = places[peaks] - row.starts[windows]
        scores = scores[peaks] * ((reach <= centres) & (centres < row.lengths[windows] - reach))
        # Heavy tails show at the narrowest scale, and make false peaks at the wider ones too.
        crowding = np.maximum(crowding, row.crowding(windows, scores / needed))
        bars = needed * crowding[windows]
        for hit in np.flatnonzero(scores > bars):
            place, sign = places[peaks[hit]], np.sign(sums[found[peaks[hit]]])
            level = variance if profile is None else variance * profile[place] + 1e-9
            excess = sign * _overstated(probe, estimate[place - half_width + 1 :]) / level**0.5
            score = float(scores[hit] - max(excess - USUAL_EXCESS * scores[hit], 0))
            yield Event(
                window=int(windows[hit]),
                start=int(centres[hit]) - half_width + 1,
                shape=probe.triangle * sign,
                score=score,
                bar=float(bars[hit]),
                variance=variance,
            )


def _overstated(probe: Probe, estimate: Floats) -> float:
    """By how much three readings overstate the product of the triangle with an estimate's start."""
    under = estimate[: len(probe.triangle)]
    centre = len(under) // 2
    inner = (centre + 1) // 2
    read = READINGS @ under[[centre - inner, centre, centre + inner]]
    return float(probe.triangle.sum() * read - probe.triangle @ under)


def _widened(sums: Floats, spacing: int) -> Floats:
    """From sums under triangles that reach `spacing` entries, those under twice as wide ones.

    Only every `spacing`-th is kept.
    """
    coarse = sums[::spacing]
    wider = coarse + coarse
    wider[1:] += coarse[:-1]
    wider[:-1] += coarse[1:]
    return wider


def _variance_along(atom: Floats, covariance: Floats | None) -> float:
    if covariance is None:
        return 1.0
    return float(np.correlate(atom, atom, "full") @ covariance[np.arange(1 - len(atom), len(atom))])


@cache
def _probe(half_width: int) -> Probe:
    triangle = half_width - np.abs(np.arange(1.0 - half_width, half_width))
    triangle /= np.linalg.norm(triangle)
    flank = np.array(sorted({math.ceil(half_width * distance) for distance in FLANK}))
    inner = half_width // 2
    offsets = np.concatenate((-flank[::-1], (-inner, 0, inner), flank))
    on_flank = np.abs(offsets) >= half_width
    baselines = [on_flank]
    if half_width >= CROWDED:
        pairs = offsets[on_flank].reshape(-1, 2)
        baselines += [on_flank & (offsets != left) & (offsets != right) for left, right in pairs]
    design = np.column_stack((np.ones(len(offsets)), offsets))
    weights = []
    for used in baselines:
        above_line = np.eye(len(offsets)) - design @ np.linalg.pinv(design * used[:, None])
        height = READINGS @ above_line[~on_flank]
        strays = (above_line * used[:, None])[on_flank] / np.sqrt(used.sum() - 2)
        weights.append(np.vstack((height, strays)))
    return Probe(triangle, offsets, (triangle.sum() * np.array(weights)).astype(np.float32))
