"""Empirical Wiener shrinkage: the gain that would be ideal if a first estimate were the truth.

The method is that of Ghael, Sayeed and Baraniuk (1997).
"""

from blockshrink.bases.expansion import Expansion
from blockshrink.rules.james_stein import Estimate

LEAK = 0.35
"""How closely the guide's coefficient follows the noisy one, where the gain is neither 0 nor 1."""


def shrink_like(expansion: Expansion, guide: Expansion) -> Estimate:
    """Apply the gain g^2 / (g^2 + variance), g being the same coefficient of `guide`.

    This restores the weak coefficients around a feature, which a threshold on their own loses.
    """
    removed, weighted_divergence = [], []
    for band, guiding in zip(expansion.bands, guide.bands, strict=True):
        share = band.variance / (band.variance + guiding.coefficients**2)
        removed.append(band.coefficients * share)
        weighted_divergence.append((1 - share) * (1 + 2 * LEAK * share) * band.variance)
    return Estimate(expansion.synthesise(removed), expansion.locate(weighted_divergence))
