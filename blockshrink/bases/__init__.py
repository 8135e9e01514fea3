"""Signal to coefficients and back, and each coefficient's noise variance."""

from collections.abc import Callable
from functools import partial

from blockshrink.bases.expansion import Observed, Sequence
from blockshrink.bases.filters import WAVELETS
from blockshrink.bases.fourier import cosine_sequence, fourier_sequence
from blockshrink.bases.wavelet import wavelet_sequence

ORTHONORMAL: dict[str, Callable[[Observed], Sequence]] = {
    "fourier": fourier_sequence,
    "cosine": cosine_sequence,
    **{name: partial(wavelet_sequence, name) for name in WAVELETS},
}
