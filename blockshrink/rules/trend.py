"""A Gaussian process for signals that are smooth from end to end, such as drifts and growth curves.

Orthonormal polynomials nearly diagonalise Whittaker's smoother, and unlike a transform they need no
guess at what lies past the ends. Each coefficient is shrunk by the gain of such a smoother,
averaged over orders and cutoffs by their marginal likelihood.
"""

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums, softmin
from blockshrink.bases.expansion import PaddedSignal
from blockshrink.rules.james_stein import Estimate

DEGREES = 40
"""Polynomials used. Signals that need more are served as well by the other candidates."""
ORDERS = (1, 2, 4, 8)
"""The smoothers' orders. The higher, the more sharply the gain falls at the cutoff."""
CUTOFFS = np.geomspace(0.5, DEGREES, 24)
"""The degrees at which a smoother's gain is one half."""
ODDS = np.concatenate([(CUTOFFS[:, None] / (np.arange(DEGREES) + 0.5)) ** (2 * m) for m in ORDERS])
"""Each smoother's prior variance of each coefficient over the noise's: (smoothers, degrees)."""
PRIOR = 8.0
"""This estimate is already a mean over many, so it counts as several in a blend."""


def shrink_trend(padded: PaddedSignal) -> Estimate:
    """The posterior mean of each signal, under a prior that it is smooth throughout."""
    lengths = np.array(padded.length) if padded.lengths is None else padded.lengths[:, 0]
    distinct = sorted(set(lengths.ravel().tolist()))
    polynomials = _polynomials(np.array(distinct), padded.length).astype(padded.samples.dtype)
    which = np.searchsorted(distinct, lengths)
    basis, energy_per_cell = polynomials[which], group_sums(polynomials**2)[which]

    coefficients = (basis @ padded.signal[..., None])[..., 0]
    # A polynomial of degree k makes about k half turns over the signal.
    frequencies = (np.arange(DEGREES) + 0.5) / (2 * padded.length)
    variances = padded.variance.at(frequencies) * padded.variance.overall(padded.length)
    energies = coefficients.astype(float) ** 2 / variances

    # The constant is never shrunk, and is no evidence for any smoother.
    costs = (energies[..., 1:] @ (1 / (1 + ODDS[:, 1:])).T + np.log1p(ODDS[:, 1:]).sum(axis=1)) / 2
    probabilities, gains = softmin(costs, axis=-1), ODDS / (1 + ODDS)
    gains[:, 0] = 1
    gain = probabilities @ gains
    # By Tweedie's formula, the spread among the smoothers is noise that gets through too.
    let_through = variances * (gain + (probabilities @ gains**2 - gain**2) * energies)

    fit = (gain * coefficients).astype(basis.dtype)[..., None, :] @ basis
    per_cell = let_through.astype(basis.dtype)[..., None, :] @ energy_per_cell
    return Estimate(padded.signal - fit[..., 0, :], per_cell[..., 0, :], prior=PRIOR)


def _polynomials(lengths: Integers, width: int) -> Floats:
    """Gram's orthonormal polynomials on each of `lengths`, shaped (lengths, DEGREES, width).

    They are 0 past that length. So are the degrees above half of it, where the recurrence is
    unstable.
    """
    n, degrees = lengths[:, None], np.arange(DEGREES)[:, None, None]
    places = np.arange(width) - (n - 1) / 2
    links = degrees * np.sqrt(np.maximum(n**2.0 - degrees**2, 1) / np.abs(16 * degrees**2 - 4))
    scales = (degrees <= n // 2) / np.maximum(links, 1e-9)
    values = np.zeros((DEGREES, len(lengths), width))
    values[0] = (np.arange(width) < n) / np.sqrt(n)
    for k in range(1, DEGREES):
        values[k] = (places * values[k - 1] - links[k - 1] * values[k - 2]) * scales[k]
    return values.swapaxes(0, 1)
