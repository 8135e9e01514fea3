"""A quick first estimate, for steps that need to know roughly where the signal is."""

from blockshrink.arrays import Floats, Integers, round_up
from blockshrink.bases.ends import Extension, close_loop, mirrored, onward
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.bases.undecimated import LOOP_MULTIPLE, wavelet_expansion
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth
from blockshrink.rules.sliding import shrink_sliding

THRESHOLD = 6.5
"""High enough that the pilot is nearly free of noise, at the price of some signal."""
BRIDGE = 4096
"""Samples between a signal's two ends: enough that only the coarsest wavelets reach both."""


def pad(
    signal: Floats,
    variance: Variance,
    total: int = 0,
    extend: Extension = onward,
    lengths: Integers | None = None,
) -> PaddedSignal:
    """Bridge a signal, shaped (..., samples), and its noise profile from their end to their start.

    Parameters
    ----------
    total
        Samples with the bridge. The default suits the undecimated wavelet transforms.
    extend
        How each end is continued into the bridge.
    lengths
        As in `PaddedSignal`.
    """
    n = signal.shape[-1]
    total = total or round_up(n + min(n, BRIDGE), LOOP_MULTIPLE)
    profile = variance.profile
    if profile is not None:
        level = mirrored if extend is onward else extend  # a slope could take it below zero
        profile = close_loop(profile.astype(signal.dtype), total, level, lengths)
    samples = close_loop(signal, total, extend, lengths)
    return PaddedSignal(samples, n, Variance(variance.spectrum, profile), lengths)


def pilot(
    signal: Floats, variance: Variance, wavelet: str = "sym4", threshold: float = THRESHOLD
) -> Floats:
    """Denoise by sliding blocks in one wavelet basis, letting very little noise through.

    `signal` is in units of the noise, and is shaped (samples,) or (signals, samples), as is the
    result.
    """
    return pilot_of_padded(pad(signal, variance), wavelet, threshold)


def pilot_of_padded(
    padded: PaddedSignal, wavelet: str = "sym4", threshold: float = THRESHOLD
) -> Floats:
    """`pilot`, for a signal that already has its bridge."""
    expansion = wavelet_expansion(wavelet, 1, depth(padded.length, coarse=4), padded)
    return padded.signal - shrink_sliding(expansion, threshold, power=2).removed
