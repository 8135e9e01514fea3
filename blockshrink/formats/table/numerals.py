"""Numbers as rows of bytes, without a Python step for each."""

import numpy as np

from blockshrink.arrays import Floats, Integers

SPACE, ZERO = b" 0"
SMALLEST_POWER = -307
"""Ten to any lower power is no normal float64, and would not divide accurately."""


def fixed(values: Floats, decimals: int, width: int, plus: bool) -> Integers:
    """Like `%*.*f`, but never -0. The rows are `width` long, or longer if they need to be."""
    scaled = np.rint(np.abs(values) * 10.0**decimals)
    rest = scaled.astype(np.min_scalar_type(int(scaled.max())))  # narrow types divide faster
    signs = np.full(len(values), ord("+") if plus else SPACE, np.uint8)
    signs[(values < 0) & (rest > 0)] = ord("-")
    places: list[Integers] = []  # from the last digit leftwards
    while len(places) <= decimals or rest.any() or np.any(signs != SPACE):
        higher = rest // 10
        place = (rest - 10 * higher).astype(np.uint8) + ZERO
        if len(places) > decimals:  # a sign takes the place of the first leading zero
            place, signs = np.where(rest, place, signs), np.where(rest, signs, np.uint8(SPACE))
        places.append(place)
        rest = higher
    if decimals:
        places.insert(decimals, np.full_like(signs, ord(".")))
    padding = [np.full_like(signs, SPACE)] * (width - len(places))
    return np.column_stack(padding + places[::-1])


def scientific(
    values: Floats, decimals: int, width: int, plus: bool, exponent_digits: int = 2
) -> Integers:
    """Like `%*.*e`, with at least `exponent_digits` in the exponent."""
    sizes = np.where(values == 0, 1, np.abs(values))
    powers = np.floor(np.log10(sizes)).clip(SMALLEST_POWER)
    powers += np.rint(sizes / 10**powers * 10.0**decimals) >= 10.0 ** (decimals + 1)
    digits = max(exponent_digits, len(str(int(np.abs(powers).max()))))
    # A leading 1 keeps the exponent's zeros. The sign then takes its place, and "e" the sign's.
    led_by_one = np.copysign(10**digits, powers + 0.5) + powers
    exponents = fixed(led_by_one, decimals=0, width=0, plus=True)
    exponents[:, 1], exponents[:, 0] = exponents[:, 0], ord("e")
    mantissas = fixed(values / 10**powers, decimals, width - exponents.shape[1], plus)
    return np.hstack((mantissas, exponents))
