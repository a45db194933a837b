"""Stacks of symmetric positive definite matrices.

NumPy's solvers work in float64, and SciPy's hold the interpreter lock and are slow to import.
Block elimination turns the work into float32 matrix products, which have none of these faults.
"""

from functools import cache

import numpy as np

from brevox.core.arrays import Array

_SMALL = 8


def pack(matrices: Array) -> Array:
    """(n, d, d) to the upper triangles, (n, d (d + 1) / 2)."""
    upper, _ = _layout(matrices.shape[-1])
    return matrices.reshape(len(matrices), -1).take(upper, axis=1, mode="wrap")


def unpack(packed: Array, size: int) -> Array:
    _, full = _layout(size)
    return packed.take(full, axis=1, mode="wrap").reshape(-1, size, size)


def invert(matrices: Array) -> Array:
    size = matrices.shape[-1]
    if size <= _SMALL:
        return np.linalg.inv(matrices)
    half = size // 2
    corner, coupling, complement = _eliminate(matrices, half)
    inverse = np.empty_like(matrices)
    inverse[:, half:, half:] = lower = invert(complement)
    side = coupling @ lower
    np.add(corner, side @ coupling.mT, out=inverse[:, :half, :half])
    np.negative(side, out=inverse[:, :half, half:])
    inverse[:, half:, :half] = inverse[:, :half, half:].mT
    return inverse


def solve(matrices: Array, right: Array) -> Array:
    """`inverse(matrices) @ right` for right-hand sides shaped (n, d, k)."""
    size = matrices.shape[-1]
    if size <= 4 * _SMALL:
        return np.linalg.solve(matrices, right)
    head = min(size // 2, 4 * _SMALL)
    corner, coupling, complement = _eliminate(matrices, head)
    lower = solve(complement, right[:, head:] - coupling.mT @ right[:, :head])
    return np.concatenate([corner @ right[:, :head] - coupling @ lower, lower], axis=1)


def _eliminate(matrices: Array, head: int) -> tuple[Array, Array, Array]:
    """For [[A, B], [Bᵀ, D]]: A⁻¹, A⁻¹B and the Schur complement D − BᵀA⁻¹B."""
    corner, edge = invert(matrices[:, :head, :head]), matrices[:, :head, head:]
    coupling = corner @ edge
    complement = edge.mT @ coupling
    return corner, coupling, np.subtract(matrices[:, head:, head:], complement, out=complement)


@cache
def _layout(size: int) -> tuple[Array, Array]:
    rows, columns = np.triu_indices(size)
    full = np.empty((size, size), np.intp)
    full[rows, columns] = full[columns, rows] = np.arange(len(rows))
    return rows * size + columns, full.ravel()
