"""Signal to coefficients and back, and each coefficient's noise variance."""

from collections.abc import Callable
from functools import partial

from blockshrink.bases.expansion import OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.filters import WAVELETS
from blockshrink.bases.fourier import cosine_coefficients, fourier_coefficients
from blockshrink.bases.wavelet import wavelet_coefficients

ORTHONORMAL: dict[str, Callable[[PaddedSignal], OrthonormalCoefficients]] = {
    "fourier": fourier_coefficients,
    "cosine": cosine_coefficients,
    **{name: partial(wavelet_coefficients, name) for name in WAVELETS},
}
