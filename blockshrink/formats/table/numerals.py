"""Numbers as rows of bytes, without a Python step for each."""

import numpy as np

from blockshrink.arrays import Floats, Integers

SPACE, ZERO = b" 0"


def fixed(values: Floats, decimals: int, width: int, plus: bool) -> Integers:
    """Like `%*.*f`, but never -0. The rows are `width` long, or longer if they need to be."""
    whole = np.rint(np.abs(values) * 10.0**decimals).astype(np.int64)
    signs = np.where((values < 0) & (whole > 0), ord("-"), ord("+") if plus else SPACE).astype("u1")
    places: list[Integers] = []
    while len(places) <= decimals or whole.any() or np.any(signs != SPACE):
        higher = whole // 10
        place = (whole - 10 * higher).astype(np.uint8) + ZERO
        if len(places) > decimals:  # a sign takes the place of the first leading zero
            place, signs = np.where(whole, place, signs), np.where(whole, signs, np.uint8(SPACE))
        places.append(place)
        whole = higher
    if decimals:
        places.insert(decimals, np.full_like(signs, ord(".")))
    return np.column_stack([signs] * (width - len(places)) + places[::-1])


def scientific(values: Floats, decimals: int, width: int, plus: bool) -> Integers:
    """Like `%*.*e`."""
    sizes = np.where(values == 0, 1, np.abs(values))
    powers = np.floor(np.log10(sizes)).clip(-307)
    powers += np.rint(sizes / 10**powers * 10.0**decimals) >= 10.0 ** (decimals + 1)
    digits = 2 + int(np.abs(powers).max() >= 100)
    exponents = fixed(np.copysign(10**digits, powers + 0.5) + powers, 0, 0, plus=True)
    exponents[:, 1], exponents[:, 0] = exponents[:, 0], ord("e")
    return np.hstack((fixed(values / 10**powers, decimals, width - 2 - digits, plus), exponents))
