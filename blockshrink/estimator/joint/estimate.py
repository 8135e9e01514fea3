"""Mix each channel's estimate with the one from the components that its group shares."""

from collections import defaultdict

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.cells import per_sample
from blockshrink.estimator.joint.components import from_components
from blockshrink.estimator.joint.mixing import joint_weights, parabolas
from blockshrink.estimator.joint.stack import stacked
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.rules.james_stein import Estimate

LABEL = "related channels"


def estimate_jointly(
    windows: list[ScaledWindow],
    apart: list[Blended],
    method: Method,
    *,
    inner: bool,
    threads: int | None,
) -> list[Blended]:
    """Improve the estimates `apart`. Windows of one length must cover the same times."""
    by_length = defaultdict(list)
    for number, window in enumerate(windows):
        by_length[len(window.signal)].append(number)
    results = list(apart)
    for numbers in by_length.values():
        if len(numbers) < 2:
            continue
        stack = stacked([windows[n] for n in numbers], [apart[n] for n in numbers])
        joint = from_components(stack, method, inner=inner, threads=threads)
        weights = joint_weights(parabolas(stack, joint))
        for row, number in enumerate(numbers):
            if weights[row].any():
                level = stack.levels[row]
                # In the stack, a missing sample has already lost what the estimate apart removed.
                removed = joint.removed[row] * level
                if (present := windows[number].present) is not None:
                    removed += apart[number].estimate.removed * ~present
                own = Estimate(removed, joint.weighted_divergence[row] * level**2)
                results[number] = _mixed(apart[number], own, weights[row], named=not method.blended)
    return results


def joint_share(blended: Blended) -> float:
    """The share of an estimate that came from related channels."""
    return float(blended.shares[LABEL].mean()) if LABEL in blended.shares else 0.0


def _mixed(apart: Blended, joint: Estimate, weight: Floats, *, named: bool) -> Blended:
    """`joint` as one more candidate, with this `weight` in each cell.

    With a `named` rule, the shares go on telling which basis it chose.
    """
    old = apart.estimate
    joint = joint._replace(removed=joint.removed.astype(old.removed.dtype, copy=False))
    estimate = Estimate(
        old.removed + per_sample(weight, len(old.removed)) * (joint.removed - old.removed),
        old.weighted_divergence + weight * (joint.weighted_divergence - old.weighted_divergence),
    )
    shares = apart.shares
    if not named:
        shares = {label: share * (1 - weight) for label, share in shares.items()} | {LABEL: weight}
    if not apart.candidates:
        return Blended(estimate, shares, [old, joint], np.array((1 - weight, weight)))
    weights = np.vstack((apart.weights * (1 - weight), weight))
    return Blended(estimate, shares, [*apart.candidates, joint], weights)
