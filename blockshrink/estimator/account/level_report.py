"""Blocks to show for a method that has none of its own: the levels of one wavelet basis."""

import numpy as np

from blockshrink.arrays import Floats, Samples, bridged, round_up
from blockshrink.bases.expansion import OrthonormalCoefficients
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth, wavelet_coefficients
from blockshrink.estimator.windows import BLOCKWISE_WINDOW
from blockshrink.rules.james_stein import TINY, Blocks, oracle_risk
from blockshrink.rules.pilot import pad

WAVELET = "sym8"


def blocks_by_level(
    noisy: Samples, clean: Samples, sigma: float, spectrum: Floats | None
) -> Blocks:
    """Compare input and output level by level; of a very long signal, only the start.

    `sigma` and `spectrum` describe the noise. A level's risk is the noise in the coefficients that
    were kept, each counted by its gain.
    """
    n = min(len(noisy), BLOCKWISE_WINDOW)

    def transform(samples: Samples) -> OrthonormalCoefficients:
        signal = bridged(samples[:n]) / sigma
        return wavelet_coefficients(
            WAVELET, pad(signal, Variance(spectrum), round_up(n, 1 << depth(n)))
        )

    old, new = transform(noisy), transform(clean)
    sizes = np.diff(old.levels, prepend=0)
    squares, products = old.coefficients**2, old.coefficients * new.coefficients
    variance = np.broadcast_to(old.variance, len(squares))
    # Below the noise, a ratio of coefficients says more about chance than about the gain.
    gains = (products / np.maximum(squares, variance)).clip(0, 1)
    terms = (squares, products, variance, gains * variance)
    energy, shared, power, risk = (np.add.reduceat(term, old.levels - sizes) for term in terms)
    gain = (shared / (energy + TINY)).clip(0, 1)
    return Blocks(sizes, energy, gain, risk, oracle_risk(energy, power)).scaled(sigma * sigma)
