"""Find lone peaks and dips that an estimate kept only in part.

What is left of such a peak in the residual is too little to tell from noise. But it has the sign
of the part that was kept, and the two together are more than noise would produce.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.estimator.events.evidence import Event, Row, bar

HALF_WIDTHS = (1, 2, 4, 8, 16, 32, 64, 128)
"""Of the triangles that stand for peaks, in samples."""
LEAST_LOSS = 1.9
"""The score of the residual from which a place is looked at."""
LOST_TO_KEPT = 0.25
"""A peak that lost less than this, beside what it kept, lost no more than its own noise."""
FLANK = (1.0, 1.3, 1.7, 2.1)
"""Where the baseline is read, in half-widths. Even steps would be blind to some tones."""
ROUGHNESS_PRICE = 3.0
"""Flanks that stray from a straight line count this much against the peak between them."""
ALIGNMENT = HALF_WIDTHS[-1] // 2


class Probe(NamedTuple):
    """A triangle of unit length, and how to measure a peak of that size in a smooth estimate.

    The estimate is read at `offsets` from the peak. The first row of `weights` turns those values
    into the product of the triangle with what stands above the baseline. The other rows give the
    flanks' distances from that straight line, such that their norm is in the same units.
    """

    triangle: Floats
    offsets: Floats
    weights: Floats


def find_shrunken(
    estimates: list[Floats],
    residuals: list[Floats],
    profiles: list[Floats | None],
    covariance: Floats | None,
) -> Iterator[Event]:
    """Such peaks in each estimate. `residuals` are divided by the root of the noise's `profiles`.

    `covariance` is that of the noise at each lag, or None if it is white. One peak is often found
    several times.
    """
    row = Row([len(each) for each in residuals], alignment=ALIGNMENT)
    estimate, sums = row.lay(estimates), row.lay(residuals)
    profile = None
    if any(each is not None for each in profiles):
        pairs = zip(profiles, residuals, strict=True)
        profile = row.lay([np.ones_like(like) if each is None else each for each, like in pairs])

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
        found = np.flatnonzero(np.abs(sums) > LEAST_LOSS / to_score)
        lost, places = sums[found] * to_score, found * step

        measures = probe.weights @ estimate.take(probe.offsets[:, None] + places, mode="clip")
        measures /= variance**0.5 if profile is None else np.sqrt(variance * profile[places] + 1e-9)
        kept, lost = measures[0] * np.sign(lost), np.abs(lost)
        roughness = np.sqrt(np.einsum("fp,fp->p", measures[1:], measures[1:]))
        scores = lost + kept - ROUGHNESS_PRICE * roughness
        needed = float(bar(min(1.5 / half_width, 1)))
        for peak in np.flatnonzero((scores > needed) & (lost > LOST_TO_KEPT * kept)):
            window = int(row.windows_at(places[peak]))
            centre = int(places[peak] - row.starts[window])
            if reach <= centre < row.lengths[window] - reach:
                yield Event(
                    window=window,
                    start=centre - half_width + 1,
                    shape=probe.triangle * np.sign(sums[found[peak]]),
                    score=float(scores[peak]),
                    bar=needed,
                    variance=variance,
                )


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
    flank = np.unique(np.ceil(half_width * np.array(FLANK)).astype(int))
    inner = half_width // 2
    offsets = np.concatenate((-flank[::-1], (-inner, 0, inner), flank))
    on_flank = np.abs(offsets) >= half_width
    count, along = on_flank.sum(), offsets * on_flank

    height = -(on_flank / count)
    height[~on_flank] = 0.25, 0.5, 0.25
    line = on_flank / count + np.outer(along, along) / (along @ along)
    strays = (np.eye(len(offsets)) - line)[on_flank] / np.sqrt(count)
    return Probe(triangle, offsets, (triangle.sum() * np.vstack((height, strays))).astype("f4"))
