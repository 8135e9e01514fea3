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

    bends = np.diff(slopes) / (steps[1:] + steps[:-1])
    cubic, disagreement = _cubic_terms(np.diff(bends) / (positions[3:] - positions[:-3]))

    # Each sample's distance past the first, the middle and the last of its three points.
    a, b, c = (positions - _with_ends(positions[k : n - 2 + k]) for k in range(3))
    if order == 1:
        derivative = _with_ends(slopes[:-1]) + _with_ends(bends) * (a + b)
        of_cubic, numerators = a * b + b * c + a * c, (b + c, a + c, a + b)
        truncation = np.abs(of_cubic * disagreement) / 4
    else:
        derivative, of_cubic = 2 * _with_ends(bends), 2 * (a + b + c)
        numerators = (np.full(n, 2.0),) * 3
        truncation = np.abs((a - c) * disagreement) / 4
    denominators = (a - b) * (a - c), (a - b) * (b - c), (a - c) * (b - c)
    gains = np.array(numerators) / denominators
    return Differences(derivative + of_cubic * cubic, truncation, np.linalg.norm(gains, axis=0))


def _cubic_terms(third_differences: Floats) -> tuple[Floats, Floats]:
    """For each sample, the cubic coefficient that both sides support, and how far they differ."""
    largest = float(np.abs(third_differences).max(initial=0))
    if len(third_differences) < 2 or not largest:
        zeros = np.zeros(len(third_differences) + 3)
        return zeros, zeros
    left, right = third_differences[:-1] / largest, third_differences[1:] / largest
    # The two sides agree on a smooth signal, and are opposed at a step or in noise.
    products = moving_mean(left * right, AGREEMENT_SAMPLES).clip(0)
    squares = moving_mean(left * left + right * right, AGREEMENT_SAMPLES)
    cubic = (left + right) * products / np.maximum(squares, np.finfo(float).tiny)
    return _with_ends(largest * cubic, 2), _with_ends(largest * (right - left), 2)


def _with_ends(inner: Floats, count: int = 1) -> Floats:
    """The `count` samples at each end share the value of the nearest one that has its own."""
    return np.concatenate((inner[:1].repeat(count), inner, inner[-1:].repeat(count)))
