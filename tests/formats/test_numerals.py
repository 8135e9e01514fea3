"""Vectorised spelling against Python's own."""

import numpy as np
import pytest
from support import gaussian

from blockshrink.formats.table.writer import fixed, scientific


@pytest.mark.parametrize("decimals", [0, 1, 4, 9])
@pytest.mark.parametrize("plus", [False, True])
@pytest.mark.parametrize(("notation", "letter"), [(fixed, "f"), (scientific, "e")])
def test_numbers_are_spelled_as_format_does(notation, letter, decimals, plus):
    values = np.append(gaussian(500) * 10 ** (gaussian(500, 1)), [0, 1, -10, 9.99996, -1e-7, 1e-5])
    form = f"{'+' * plus}z20.{decimals}{letter}"
    rows = notation(values, decimals, 20, plus)
    assert [bytes(row).decode() for row in rows] == [format(value, form) for value in values]


def test_rows_grow_to_fit_and_extreme_powers_read_back():
    assert fixed(np.array([-123.5, 4]), 1, 0, False).tobytes() == b"-123.5   4.0"
    values = np.array([1.7e308, -2.5e-300, 3, 5e-324])
    found = [float(bytes(row)) for row in scientific(values, 3, 0, False)]
    np.testing.assert_allclose(found, values, rtol=1e-3, atol=1e-310)
