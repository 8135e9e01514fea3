"""Suggest joint denoising, after trying it on a small excerpt with a quick method."""

import math

from blockshrink.blending import candidates as kinds
from blockshrink.blending.methods import Method
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.joint.components import from_components
from blockshrink.estimator.joint.groups import joint_groups
from blockshrink.estimator.joint.mixing import parabolas
from blockshrink.estimator.joint.stack import stacked
from blockshrink.estimator.scaling import ScaledWindow, scale
from blockshrink.rules.james_stein import Estimate

QUICK = Method((kinds.wavelet("sym4", block=1, threshold=7.5),), blended=False, ends="mirror")
CHANNELS, SAMPLES = 8, 2048
"""The size of the excerpt."""
CLEAR_GAIN = 0.35
"""The share of the error that has to go, after `DOUBT` standard errors are taken off the gain."""
DOUBT = 2
SIGNAL = 4
"""A channel has signal if its estimate holds this many times the noise that was let through."""


def joint_advice(fitted: list[FittedChannel]) -> tuple[str, ...]:
    """A sentence for the data's owner if `--joint` would clearly help, and otherwise nothing."""
    noisy = [each for each in fitted if each.noise.sigma]
    if len(noisy) < 2:
        return ()
    group = max(joint_groups(noisy), key=len)
    windows = _excerpt([noisy[number] for number in group[:: -(-len(group) // CHANNELS)]])
    if _gain(windows) < CLEAR_GAIN:
        return ()
    return ("the signals have much in common, and --joint would leave less noise in them",)


def _excerpt(group: list[FittedChannel]) -> list[ScaledWindow]:
    """The middle of the longest segment, taken as evenly sampled."""
    segment = max(group[0].original.segments(), key=len)
    middle = segment[max(len(segment) - SAMPLES, 0) // 2 :][:SAMPLES]
    windows = (
        scale(each.without_interference.window(middle.start, middle.stop), each.noise, 1.0)
        for each in group
    )
    return [window._replace(times=None, present=None) for window in windows if window]


def _gain(windows: list[ScaledWindow]) -> float:
    """The share of the error apart that one weight for all channels would at least remove."""
    apart = QUICK.estimate([(each.signal, each.variance) for each in windows])
    rows = [row for row, window in enumerate(windows) if _has_signal(window, apart[row].estimate)]
    if len(rows) < 2:
        return 0.0
    stack = stacked([windows[row] for row in rows], [apart[row] for row in rows])
    risk = parabolas(stack, from_components(stack, QUICK, inner=False, threads=1))
    slope, curvature, let_through = (float(each.sum()) for each in risk)
    slope -= DOUBT * math.sqrt(curvature)
    if slope <= 0:
        return 0.0
    weight = min(slope / (curvature + 1e-9), 1)
    gain = 2 * weight * slope - weight**2 * curvature
    # The error apart is the noise let through, and a bias that accounts for part of the gain.
    return gain / (let_through + gain / 2)


def _has_signal(window: ScaledWindow, estimate: Estimate) -> bool:
    """In pure noise the quick method would gain from joining, but the default would not."""
    kept = window.signal - estimate.removed
    return bool(kept @ kept > SIGNAL * estimate.weighted_divergence.sum())
