"""Derivatives by finite differences, at any strictly rising positions."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, moving_mean

AGREEMENT_SAMPLES = 7
"""Over which the cubic terms from the left and from the right are compared."""


class Differences(NamedTuple):
    """A derivative at each sample, and what its error is made of; all of shape (n,).

    Attributes
    ----------
    truncation
        The likely size of the error that noise-free values would give.
    noise_gain
        The standard deviation that independent noise of unit variance would add.
    """

    derivative: Floats
    truncation: Floats
    noise_gain: Floats


def finite_differences(positions: Floats, values: Floats, order: int) -> Differences:
    """The first or second derivative of the polynomial through each sample and its neighbours.

    That is a parabola, plus a cubic term as far as its estimates from both sides agree, so that a
    step does not ring. With no more samples than `order`, the derivative is NaN.
    """
    n = len(values)
    if n <= order:
        return Differences(*np.full((3, n), np.nan))
    steps = np.diff(positions)
    slopes = np.diff(values) / steps
    if n == 2:
        return Differences(slopes.repeat(2), np.zeros(2), np.sqrt(2) / steps.repeat(2))

    def with_ends(inner: Floats) -> Floats:
        """The first and last samples use their neighbours' three points."""
        return np.concatenate((inner[:1], inner, inner[-1:]))

    bends = np.diff(slopes) / (steps[1:] + steps[:-1])
    cubics = with_ends(np.diff(bends) / (positions[3:] - positions[:-3])) if n > 3 else np.zeros(2)
    left, right = with_ends(cubics[:-1]), with_ends(cubics[1:])
    # The two sides agree on a smooth signal, and are opposed at a step or in noise.
    largest = float(np.abs(cubics).max()) or 1
    products = moving_mean((left / largest) * (right / largest), AGREEMENT_SAMPLES)
    squares = moving_mean((left / largest) ** 2 + (right / largest) ** 2, AGREEMENT_SAMPLES)
    cubic = (left + right) * np.maximum(products, 0) / np.maximum(squares, np.finfo(float).tiny)

    # Each sample's distance past the first, the middle and the last of its three points.
    a, b, c = (positions - with_ends(positions[k : n - 2 + k]) for k in range(3))
    if order == 1:
        derivative = with_ends(slopes[:-1]) + with_ends(bends) * (a + b)
        of_cubic, numerators = a * b + b * c + a * c, (b + c, a + c, a + b)
        truncation = np.abs(of_cubic * (right - left)) / 4
    else:
        derivative, of_cubic = 2 * with_ends(bends), 2 * (a + b + c)
        numerators = (np.full(n, 2.0),) * 3
        truncation = np.abs((a - c) * (right - left)) / 4
    denominators = (a - b) * (a - c), (a - b) * (b - c), (a - c) * (b - c)
    gains = np.array(numerators) / denominators
    return Differences(derivative + of_cubic * cubic, truncation, np.linalg.norm(gains, axis=0))
