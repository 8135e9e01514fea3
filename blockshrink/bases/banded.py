"""Solve a symmetric, positive definite, banded system, and find the band of its inverse.

The matrix is cut into square blocks as wide as its band, which makes it block tridiagonal. Cyclic
reduction then eliminates every second block at once, so the work is linear and takes a number of
array operations that grows only with the logarithm of the size.
"""

import numpy as np

from blockshrink.arrays import Floats, round_up

DIRECT = 64
"""Up to this many unknowns, inverting the whole matrix is faster than reducing it further."""


def solve_banded(bands: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Solve A x = `right`, where `bands[k, i]` is A[i, i + k], and 0 past the matrix's edge.

    Returns x, shape (n,), and the same bands of the inverse of A, shape (width + 1, n).
    """
    width, n = len(bands) - 1, len(right)
    padded = np.zeros((width + 2, round_up(n, width)))
    padded[:-1, :n], padded[0, n:], padded[-1, :n] = bands, 1, right
    # Blocks run along the last axis, so that every operation works on long rows.
    by_block = padded.reshape(width + 2, -1, width).swapaxes(1, 2)
    band, row = np.indices((width + 1, width))
    strip = np.zeros((width, 2 * width, by_block.shape[-1]))
    strip[row, row + band] = by_block[:-1]
    row_above, column_above = np.nonzero(~np.tri(width, dtype=bool))
    strip[column_above, row_above] = strip[row_above, column_above]

    solution, *inverse = _reduce(strip[:, :width], strip[:, width:], by_block[-1][:, None])
    inverse_bands = np.concatenate(inverse, axis=1)[row, row + band].swapaxes(1, 2)
    return solution[:, 0].T.ravel()[:n], inverse_bands.reshape(width + 1, -1)[:, :n]


def _reduce(diagonal: Floats, upper: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
    """The solution, and the inverse's diagonal and upper blocks. All are (rows, columns, blocks).

    `upper[..., k]` couples block k to block k + 1, so its last entry is zero.
    """
    width, _, count = diagonal.shape
    if width * count <= DIRECT:
        return _invert_whole(diagonal, upper, right)
    if count % 2:
        diagonal = np.dstack((diagonal, np.eye(width)))
        upper, right = (np.dstack((each, 0 * each[..., 0])) for each in (upper, right))

    # Each odd block is `alone - on_before @ (the block before) - on_after @ (the block after)`.
    own = _inverses(diagonal[..., 1::2])
    before, after = _transposed(upper[..., ::2]), upper[..., 1::2]
    on_before, on_after = _product(own, before), _product(own, after)
    alone = _product(own, right[..., 1::2])
    even_diagonal = diagonal[..., ::2] - _product(_transposed(before), on_before)
    even_diagonal[..., 1:] -= _product(_transposed(after), on_after)[..., :-1]
    even_right = right[..., ::2] - _product(_transposed(before), alone)
    even_right[..., 1:] -= _product(_transposed(after), alone)[..., :-1]
    even_upper = -_product(_transposed(before), on_after)
    solution, variance, covariance = _reduce(even_diagonal, even_upper, even_right)

    odd_solution = alone - _product(on_before, solution) - _product(on_after, _next(solution))
    with_before = -_product(on_before, variance) - _product(on_after, _transposed(covariance))
    with_after = -_product(on_before, covariance) - _product(on_after, _next(variance))
    own -= _product(with_before, _transposed(on_before))
    own -= _product(with_after, _transposed(on_after))
    return (
        _interleaved(solution, odd_solution)[..., :count],
        _interleaved(variance, own)[..., :count],
        _interleaved(_transposed(with_before), with_after)[..., :count],
    )


def _invert_whole(diagonal: Floats, upper: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
    width, _, count = diagonal.shape
    at, size = np.arange(count), width * count
    matrix = np.zeros((count + 1, width, count + 1, width))
    matrix[at, :, at] = diagonal.transpose(2, 0, 1)
    matrix[at, :, at + 1] = upper.transpose(2, 0, 1)
    matrix[at + 1, :, at] = upper.transpose(2, 1, 0)
    square = matrix.reshape(size + width, -1)[:size, :size]
    square[:] = np.linalg.inv(square)
    solution = square @ right[:, 0].T.ravel()
    return (
        solution.reshape(count, 1, width).T,
        matrix[at, :, at].transpose(1, 2, 0),
        matrix[at, :, at + 1].transpose(1, 2, 0),
    )


def _inverses(blocks: Floats) -> Floats:
    """Gauss-Jordan elimination, which needs no pivoting on positive definite blocks."""
    inverse = blocks.copy()
    for k in range(len(inverse)):
        column = inverse[:, k].copy()
        inverse[:, k] = 0
        inverse[k, k] = 1
        row = inverse[k] / column[k]
        inverse -= column[:, None] * row
        inverse[k] = row
    return inverse


def _product(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ijb,jkb->ikb", left, right, order="C"))


def _transposed(blocks: Floats) -> Floats:
    return blocks.swapaxes(0, 1)


def _next(blocks: Floats) -> Floats:
    """Each block's successor. The last has none, and is coupled to none, so any will do."""
    return np.concatenate((blocks[..., 1:], blocks[..., :1]), axis=-1)


def _interleaved(even: Floats, odd: Floats) -> Floats:
    both = np.empty((*even.shape[:2], 2 * even.shape[2]))
    both[..., ::2], both[..., 1::2] = even, odd
    return both
