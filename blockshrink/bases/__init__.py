"""Transforms: from a signal to coefficients and back, with each coefficient's noise variance.

Time runs along the last axis. An axis before it holds independent signals, which are transformed
at once; shapes in this package and in `rules` write it as "...".
"""

from collections.abc import Callable
from functools import partial

from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.fourier import cosine_coefficients, fourier_coefficients
from blockshrink.bases.wavelets import WAVELETS, wavelet_coefficients

ORTHONORMAL: dict[str, Callable[[PaddedSignal], OrthonormalCoefficients]] = {
    "fourier": fourier_coefficients,
    "cosine": cosine_coefficients,
    **{name: partial(wavelet_coefficients, name) for name in WAVELETS},
}
