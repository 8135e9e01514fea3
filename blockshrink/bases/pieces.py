"""Orthonormal polynomials on each of the pieces between a signal's jumps."""

import numpy as np

from blockshrink.arrays import Floats, Integers

DEGREE = 10
"""Enough for a decay or a cycle or two; anything busier is left to the other bases."""


def piece_polynomials(lengths: Integers, dtype: np.dtype[np.floating]) -> Floats:
    """Gram polynomials of each degree (rows) on consecutive pieces of the given lengths.

    A piece has as many polynomials as samples; further rows are zero on it.
    """
    middles = np.cumsum(lengths) - (lengths + 1) / 2
    offsets = (np.arange(lengths.sum()) - np.repeat(middles, lengths)).astype(dtype)
    degrees = np.arange(1, DEGREE + 1)[:, None]
    links = degrees / 2 * np.sqrt(np.maximum(lengths**2 - degrees**2, 0) / (4 * degrees**2 - 1))
    inverse = np.divide(1, links, out=np.zeros_like(links), where=links > 0).astype(dtype)

    rows = np.empty((DEGREE + 1, len(offsets)), dtype)
    rows[0] = np.repeat(lengths**-0.5, lengths)
    for degree in range(DEGREE):
        row = offsets * rows[degree]
        if degree:
            row -= np.repeat(links[degree - 1].astype(dtype), lengths) * rows[degree - 1]
        np.multiply(row, np.repeat(inverse[degree], lengths), out=rows[degree + 1])
    return rows
