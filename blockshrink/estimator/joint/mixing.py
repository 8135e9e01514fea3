"""How much of the joint estimate each channel should take, and when.

Stein's unbiased risk estimate of a mix of two estimates is a parabola in the weight. Its minimum is
well known over all channels and times, and poorly within one cell of one channel. So the weight is
found from coarse to fine, and each step moves it only as far as the evidence there allows.
"""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, group_sums, moving_mean
from blockshrink.estimator.cells import cell_means
from blockshrink.estimator.joint.stack import Stack
from blockshrink.rules.james_stein import TINY, Estimate, removed_share

NOISE_PRICE = 1.35
"""Stein's formula has 1. An estimate that was fitted to the data understates its own divergence."""
STIFFNESS = 8.0
"""The precision of a weight's prior: each step is expected to move it by about a third."""
REACHES = (65, 3)
"""Cells in the neighbourhoods that the weights follow: a passage, and then a single event."""
LOCAL_THRESHOLD = 2.0
"""A local step is a James-Stein block with this threshold, since most have only chance to go by."""
RELATED = (0.15, 0.35)
"""A channel stays apart up to the first of these overall weights, which chance can give, and takes
its weights in full from the second."""


class Parabolas(NamedTuple):
    """With a weight w, the risk falls by 2 w `slope` - w^2 `curvature`.

    Both are shaped (channels, cells), and scaled so that the slope's variance is the curvature.
    `apart` is the noise that the estimates apart let through, in the same units.
    """

    slope: Floats
    curvature: Floats
    apart: Floats


def parabolas(stack: Stack, joint: Estimate) -> Parabolas:
    apart = stack.apart
    difference = apart.removed - joint.removed
    if stack.noisy is not None:
        difference *= stack.noisy
    slope = group_sums(apart.removed * difference)
    slope += NOISE_PRICE * (apart.weighted_divergence - joint.weighted_divergence)

    unit = np.ones(slope.shape)
    if stack.spectra is not None:
        unit *= np.mean(stack.spectra**2, axis=1, keepdims=True)
    if stack.profiles is not None:
        unit *= cell_means(stack.profiles)
    return Parabolas(
        slope / unit, group_sums(difference**2) / unit, apart.weighted_divergence / unit
    )


def joint_weights(risk: Parabolas) -> Floats:
    """The weight of the joint estimate, from 0 to 1, shaped (channels, cells)."""
    weights = np.zeros(risk.slope.shape)
    for pooled in (True, False):
        weights = _refined(weights, risk, pooled=pooled, reach=None)
    related = np.interp(weights[:, :1], RELATED, (0, 1))
    # An event in one channel shows faintly in the joint estimate of the others. No one of them
    # could tell, so the channels are pooled first.
    for reach in REACHES:
        for pooled in (True, False):
            weights = _refined(weights, risk, pooled=pooled, reach=reach)
    return np.asarray(weights * related)


def _refined(weights: Floats, risk: Parabolas, *, pooled: bool, reach: int | None) -> Floats:
    """Move `weights` toward the lowest risk within `reach` cells, or over the whole window."""
    sums = np.array((risk.slope - weights * risk.curvature, risk.curvature))
    if pooled:
        sums = sums.sum(axis=1, keepdims=True)
    if reach is None:
        sums = sums.sum(axis=2, keepdims=True)
    else:
        reach = min(reach, weights.shape[1] | 1)
        sums = moving_mean(sums, reach, axis=2) * reach
    slope, curvature = sums
    if reach is not None:
        slope *= 1 - removed_share(slope**2 / (curvature + TINY), LOCAL_THRESHOLD)
    return np.asarray((weights + slope / (curvature + STIFFNESS)).clip(0, 1))
