"""Orthogonal polynomials on each of the pieces between a signal's jumps."""

import numpy as np

from blockshrink.arrays import Floats, Integers

DEGREE = 10
"""Enough for a decay or a cycle or two; anything busier is left to the other bases."""


def piece_polynomials(lengths: Integers, dtype: np.dtype[np.floating]) -> tuple[Floats, Floats]:
    """Gram (discrete Chebyshev) polynomials on consecutive pieces of the given lengths.

    Returns
    -------
    values
        The polynomial of each degree on all the pieces, shaped (DEGREE + 1, samples).
    scales
        The factor that gives each polynomial unit norm on each piece, shaped (DEGREE + 1, pieces).
        A piece has only as many polynomials as samples; the factor of the others is 0.
    """
    # With each piece laid on -2 < x < 2, the monic polynomials are all of about the same size.
    # They follow from P[d + 1] = x P[d] - link[d] P[d - 1].
    degrees = np.arange(1, DEGREE + 1)[:, None]
    links = 4 * degrees**2 / (4 * degrees**2 - 1) * np.maximum(1 - (degrees / lengths) ** 2, 0)
    squared_norms = np.cumprod(np.vstack((lengths, links)), axis=0)
    scales = np.where(squared_norms > 0, squared_norms, np.inf) ** -0.5

    middles = np.cumsum(lengths) - (lengths + 1) / 2
    values = np.empty((DEGREE + 1, lengths.sum()), dtype)
    values[0] = 1
    values[1] = np.arange(values.shape[1], dtype=float) - middles.repeat(lengths)
    values[1] *= (4 / lengths).astype(dtype).repeat(lengths)
    for degree, link in enumerate(links[:-1].astype(dtype), start=1):
        earlier = link.repeat(lengths)
        earlier *= values[degree - 1]
        np.multiply(values[1], values[degree], out=values[degree + 1])
        values[degree + 1] -= earlier
    return values, scales
