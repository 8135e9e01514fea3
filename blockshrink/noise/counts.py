"""Counting noise, whose variance is proportional to the signal."""

import math
from functools import partial

import numpy as np

from blockshrink.arrays import Floats, group_sums, is_whole, median, moving_mean
from blockshrink.bases.variance import Variance
from blockshrink.errors import DataError
from blockshrink.noise.floor import tile_floor
from blockshrink.noise.model import Evidence, NoiseModel, from_values
from blockshrink.noise.white import DETAIL_FREEDOM, fine_details
from blockshrink.rules.pilot import pilot

TILE = 16
FEW = 25
"""Below this mean, whole numbers with Poisson's variance are counts even on a flat signal."""
LEAST_RATE = 0.02
"""Counts per sample assumed where there seem to be none, so that no variance is zero."""
ANSCOMBE = 3 / 8


def fit(evidence: Evidence, insist: bool) -> NoiseModel | None:
    values = evidence.values
    if values.min() < 0:
        if insist:
            raise DataError(f"counts cannot be negative, like {values.min():g}. Try --noise auto")
        return None
    size = min(TILE, len(values) // 4)
    details = fine_details(evidence.unit) ** 2
    means = group_sums(values, size)[:-1] / size
    # The variances over `scale`: their own squares of the data's units could overflow.
    spreads = group_sums(details, size)[:-1].astype(float) * (evidence.scale / size)
    lit = (means > 0) & (spreads > 0)
    if lit.sum() < (1 if insist else 6):
        return None
    ratio = tile_floor(spreads[lit] / means[lit], size * DETAIL_FREEDOM)
    slope = ratio.level * evidence.scale

    # Details that leave the spectrum's floor far below them are a pattern.
    if (
        not insist
        and means.min() > 5 * slope
        and spreads.min() > 9 * evidence.floor.level * evidence.scale
    ):
        return None

    poisson = is_whole(values) and abs(math.log(slope)) < 0.3 + 2 * ratio.error
    if poisson and (insist or means.mean() < FEW or means.max() > 2 * means.min()):
        gain, error = 1.0, 0.01
    elif insist or _proportional(means[lit], spreads[lit]):
        gain, error = slope, ratio.error
    else:
        return None
    finding = "counts, noisier where the signal is higher"
    rate = float(values.mean()) / gain
    local = from_values(partial(_local, gain, rate))
    return NoiseModel(
        "counts", gain * math.sqrt(rate), error, finding, None, local, never_negative=True
    )


def _proportional(means: Floats, spreads: Floats) -> bool:
    """Whether the variance rises in step with the mean, across low, middle and high tiles."""
    thirds = np.array_split(np.argsort(means), 3)
    mean, spread = (np.log([median(each[part]) for part in thirds]) for each in (means, spreads))
    rise = mean[2] - mean[0]
    return bool(rise > max(0.7, 10 / len(means) ** 0.5) and np.ptp(spread - mean) < 0.25 * rise)


def _local(gain: float, mean_rate: float, values: Floats) -> Floats:
    """The local mean, estimated where Anscombe's root has made the variance constant."""
    counts = np.maximum(values / gain, 0)
    roots = 2 * np.sqrt(counts + ANSCOMBE)
    rate = pilot((roots - roots.mean()).astype(np.float32), Variance()) + roots.mean()
    rate = (rate / 2) ** 2 - 1 / 8
    # The root is biased below a few counts, where a plain average does better.
    rate = np.where(rate > 2, rate, np.minimum(moving_mean(counts, 65), rate))
    return np.asarray(np.maximum(rate, LEAST_RATE) / mean_rate)
