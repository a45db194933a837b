"""Stacks of symmetric positive definite matrices, on any device.

NumPy's solvers work in float64, and SciPy's hold the interpreter lock and are slow to import.
A Cholesky factorisation by bands of rows turns the work into float32 matrix products, which
have none of these faults. Eliminating with the inverses of whole blocks would be shorter, but
loses every digit at a condition number of 10⁴, which a long, monotonous segment reaches.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from brevox.core.devices import DeviceArray, Size, namespace
from brevox.core.parallel import blocks

_FACTOR_ROWS = Size(cpu=16, gpu=32)
_GRAM_ROWS = Size(cpu=48, gpu=128)
# Up to this many cells in a stack, one call of the library's solver beats a loop over bands.
_FEW_CELLS = 100_000

_Pivot: TypeAlias = tuple[slice, DeviceArray]


def pack(matrices: DeviceArray) -> DeviceArray:
    """(n, d, d) to the upper triangles, (n, d (d + 1) / 2)."""
    xp, (count, _, size) = namespace(matrices), matrices.shape
    upper, _ = _layout(size, xp, matrices.device)
    return xp.take(matrices.reshape(count, size * size), upper, axis=1)


def unpack(packed: DeviceArray, size: int) -> DeviceArray:
    xp = namespace(packed)
    _, full = _layout(size, xp, packed.device)
    return xp.take(packed, full, axis=1).reshape(-1, size, size)


def packed_grams(matrices: DeviceArray, *, triangular: bool = False) -> DeviceArray:
    """`pack(matrices.mT @ matrices)`, with little work spent below the diagonal.

    `triangular` promises that the matrices are zero above their own diagonals.
    """
    xp, size = namespace(matrices), matrices.shape[-1]
    upper = xp.empty((len(matrices), size, size), dtype=matrices.dtype, device=matrices.device)
    for band in blocks(size, _GRAM_ROWS.now):
        rows = matrices[:, band.start if triangular else 0 :, : band.stop]
        # The copy steers NumPy from its symmetric product, which is slower at this size.
        xp.matmul(rows.mT, xp.asarray(rows[..., band], copy=True), out=upper[:, : band.stop, band])
    return pack(upper)


def inverse_root(matrices: DeviceArray) -> DeviceArray:
    """The lower triangular W for which WᵀW is the inverse."""
    xp = namespace(matrices)
    factor, root = xp.asarray(matrices, copy=True), xp.zeros_like(matrices)
    _invert(factor, _factorise(factor), root)
    return root


def _invert(factor: DeviceArray, pivots: list[_Pivot], root: DeviceArray) -> slice:
    """Fill in U⁻ᵀ for these bands, by halves, which makes the products square. Returns its rows."""
    if len(pivots) == 1:
        [(band, pivot)] = pivots
        root[:, band, band] = pivot
        return band
    half = len(pivots) // 2
    top, bottom = _invert(factor, pivots[:half], root), _invert(factor, pivots[half:], root)
    carried = factor[:, top, bottom].mT @ root[:, top, top]
    carried *= -1
    namespace(root).matmul(root[:, bottom, bottom], carried, out=root[:, bottom, top])
    return slice(top.start, bottom.stop)


def solve(matrices: DeviceArray, right: DeviceArray) -> DeviceArray:
    """`inverse(matrices) @ right` for right-hand sides shaped (n, d, k)."""
    xp, size = namespace(matrices), matrices.shape[-1]
    if len(matrices) * size**2 <= _FEW_CELLS:
        return xp.linalg.solve(matrices, right)
    factor = xp.concat([matrices, right], axis=2)
    pivots = _factorise(factor)
    solution = xp.asarray(factor[..., size:], copy=True)
    for band, pivot in reversed(pivots):
        known = factor[:, band, band.stop : size] @ solution[:, band.stop :]
        solution[:, band] = pivot.mT @ (solution[:, band] - known)
    return solution


def _factorise(rows: DeviceArray) -> list[_Pivot]:
    """Overwrite [A, B] with [U, U⁻ᵀB], where A = UᵀU, to the right of the diagonal blocks.

    Returns each band of rows with U⁻ᵀ of its diagonal block.
    """
    xp, pivots = namespace(rows), []
    for band in blocks(rows.shape[1], _FACTOR_ROWS.now):
        done = rows[:, : band.start, band.start :]
        height = band.stop - band.start
        reduced = done[..., :height].mT @ done
        xp.subtract(rows[:, band, band.start :], reduced, out=reduced)
        pivot = xp.linalg.inv(xp.linalg.cholesky(reduced[..., :height]))
        xp.matmul(pivot, reduced[..., height:], out=rows[:, band, band.stop :])
        pivots.append((band, pivot))
    return pivots


@cache
def _layout(size: int, xp: Any, device: object) -> tuple[DeviceArray, DeviceArray]:
    rows, columns = np.triu_indices(size)
    full = np.empty((size, size), np.intp)
    full[rows, columns] = full[columns, rows] = np.arange(len(rows))
    return xp.asarray(rows * size + columns, device=device), xp.asarray(full.ravel(), device=device)
