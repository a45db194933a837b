"""Stacks of symmetric positive definite matrices.

NumPy's solvers work in float64, and SciPy's hold the interpreter lock and are slow to import.
A Cholesky factorisation by bands of rows turns the work into float32 matrix products, which
have none of these faults. Eliminating with the inverses of whole blocks would be shorter, but
loses every digit at a condition number of 10⁴, which a long, monotonous segment reaches.
"""

from functools import cache

import numpy as np

from brevox.core.arrays import Array
from brevox.core.parallel import blocks

_FACTOR_ROWS = 16
_GRAM_ROWS = 64


def pack(matrices: Array) -> Array:
    """(n, d, d) to the upper triangles, (n, d (d + 1) / 2)."""
    upper, _ = _layout(matrices.shape[-1])
    return matrices.reshape(len(matrices), -1).take(upper, axis=1, mode="wrap")


def unpack(packed: Array, size: int) -> Array:
    _, full = _layout(size)
    return packed.take(full, axis=1, mode="wrap").reshape(-1, size, size)


def packed_grams(matrices: Array, *, triangular: bool = False) -> Array:
    """`pack(matrices.mT @ matrices)`, with little work spent below the diagonal.

    `triangular` promises that the matrices are zero above their own diagonals.
    """
    size = matrices.shape[-1]
    upper = np.empty((len(matrices), size, size), matrices.dtype)
    for band in blocks(size, _GRAM_ROWS):
        rows = matrices[:, band.start if triangular else 0 :, : band.stop]
        # The copy steers NumPy from its symmetric product, which is slower at this size.
        np.matmul(rows.mT, rows[..., band].copy(), out=upper[:, : band.stop, band])
    return pack(upper)


def inverse_root(matrices: Array) -> Array:
    """The lower triangular W for which WᵀW is the inverse."""
    factor = matrices.copy()
    root = np.zeros_like(matrices)
    for band, pivot in _factorise(factor):
        done = slice(band.start)
        root[:, band, band] = pivot
        np.matmul(-pivot, factor[:, done, band].mT @ root[:, done, done], out=root[:, band, done])
    return root


def solve(matrices: Array, right: Array) -> Array:
    """`inverse(matrices) @ right` for right-hand sides shaped (n, d, k)."""
    size = matrices.shape[-1]
    factor = np.concatenate([matrices, right], axis=2)
    pivots = _factorise(factor)
    solution = factor[..., size:].copy()
    for band, pivot in reversed(pivots):
        known = factor[:, band, band.stop : size] @ solution[:, band.stop :]
        solution[:, band] = pivot.mT @ (solution[:, band] - known)
    return solution


def _factorise(rows: Array) -> list[tuple[slice, Array]]:
    """Overwrite [A, B] with [U, U⁻ᵀB], where A = UᵀU, to the right of the diagonal blocks.

    Returns each band of rows with U⁻ᵀ of its diagonal block.
    """
    pivots = []
    for band in blocks(rows.shape[1], _FACTOR_ROWS):
        done = rows[:, : band.start, band.start :]
        height = band.stop - band.start
        reduced = done[..., :height].mT @ done
        np.subtract(rows[:, band, band.start :], reduced, out=reduced)
        pivot = np.linalg.inv(np.linalg.cholesky(reduced[..., :height]))
        np.matmul(pivot, reduced[..., height:], out=rows[:, band, band.stop :])
        pivots.append((band, pivot))
    return pivots


@cache
def _layout(size: int) -> tuple[Array, Array]:
    rows, columns = np.triu_indices(size)
    full = np.empty((size, size), np.intp)
    full[rows, columns] = full[columns, rows] = np.arange(len(rows))
    return rows * size + columns, full.ravel()
