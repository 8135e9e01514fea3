"""A quick first estimate, for steps that need to know roughly where the signal is."""

from blockshrink.arrays import Floats, round_up
from blockshrink.bases.ends import Extension, close_loop, mirrored, onward
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.undecimated import LOOP_MULTIPLE, wavelet_expansion
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.rules.sliding import shrink_sliding

BRIDGE = 4096
"""Samples between a loop's two ends: enough to keep all but the coarsest wavelets from both."""


def pad(
    signal: Floats, variance: Variance, total: int = 0, extend: Extension = onward
) -> PaddedSignal:
    """Close a signal and its noise profile into loops of `total` samples (0: whatever suits)."""
    n = len(signal)
    total = total or round_up(n + min(n, BRIDGE), LOOP_MULTIPLE)
    profile = variance.profile
    if profile is not None:
        level = mirrored if extend is onward else extend  # a slope could take it below zero
        profile = close_loop(profile.astype(signal.dtype), total, level)
    loop = close_loop(signal, total, extend)
    return PaddedSignal(loop, n, Variance(variance.spectrum, profile))


def pilot(
    signal: Floats, variance: Variance, wavelet: str = "sym4", threshold: float = 6.5
) -> Floats:
    """Sliding blocks in one wavelet basis, with a threshold that lets very little noise through."""
    expansion = wavelet_expansion(wavelet, 1, depth(len(signal), 4), pad(signal, variance))
    return signal - shrink_sliding(expansion, threshold, 2).removed
