"""Blocks to show for a method that has none of its own: the levels of one wavelet basis."""

import numpy as np

from blockshrink.arrays import Samples, round_up
from blockshrink.bases.variance import Variance
from blockshrink.bases.wavelet import depth, wavelet_coefficients
from blockshrink.estimator.gaps import bridged
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import WHOLE_PIECE, find_noise
from blockshrink.rules.james_stein import TINY, Blocks, oracle_risk
from blockshrink.rules.pilot import pad


def blocks_by_level(noisy: Samples, clean: Samples, settings: Settings) -> Blocks:
    """Compare input and output level by level; of a very long signal, only the start.

    A level's risk is the noise in the coefficients that were kept, each counted by its gain.
    """
    noise = find_noise(noisy, settings, [])
    n = min(len(noisy), WHOLE_PIECE)
    old, new = (
        wavelet_coefficients(
            "sym8",
            pad(
                bridged(each[:n]) / noise.sigma,
                Variance(noise.spectrum),
                round_up(n, 1 << depth(n)),
            ),
        )
        for each in (noisy, clean)
    )
    sizes = np.diff(old.levels, prepend=0)
    squares, products = old.coefficients**2, old.coefficients * new.coefficients
    variance = np.broadcast_to(old.variance, len(squares))
    # Below the noise, a ratio of coefficients says more about chance than about the gain.
    gains = (products / np.maximum(squares, variance)).clip(0, 1)
    terms = (squares, products, variance, gains * variance)
    energy, shared, power, risk = (np.add.reduceat(term, old.levels - sizes) for term in terms)
    gain = (shared / (energy + TINY)).clip(0, 1)
    return Blocks(sizes, energy, gain, risk, oracle_risk(energy, power)).scaled(noise.sigma**2)
