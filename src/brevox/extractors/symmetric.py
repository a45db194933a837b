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
# Large matrices get higher bands, so as to have no more than this many.
_MOST_BANDS = 17
_GRAM_ROWS = Size(cpu=48, gpu=128)
# Up to this many cells in a stack, one call of the library's solver beats a loop over bands.
_FEW_CELLS = 100_000

_Pivot: TypeAlias = tuple[slice, DeviceArray]


def pack(matrices: DeviceArray, size: int | None = None) -> DeviceArray:
    """(n, d, d) to the upper triangles, (n, d (d + 1) / 2), or those of the first `size` rows."""
    xp, (count, _, width) = namespace(matrices), matrices.shape
    upper = _upper_cells(size or width, width, xp, matrices.device)
    return xp.take(matrices.reshape(count, width * width), upper, axis=1)


def unpack(packed: DeviceArray, size: int) -> DeviceArray:
    xp = namespace(packed)
    return xp.take(packed, _packed_places(size, xp, packed.device), axis=1).reshape(-1, size, size)


def packed_grams(matrices: DeviceArray) -> DeviceArray:
    """`pack(matrices.mT @ matrices)`, with little work spent below the diagonal."""
    xp, size = namespace(matrices), matrices.shape[-1]
    upper = xp.empty((len(matrices), size, size), dtype=matrices.dtype, device=matrices.device)
    for band in blocks(size, _GRAM_ROWS.now):
        rows = matrices[..., : band.stop]
        # The copy steers NumPy from its symmetric product, which is slower at this size.
        xp.matmul(rows.mT, xp.asarray(rows[..., band], copy=True), out=upper[:, : band.stop, band])
    return pack(upper)


def gaussian_moments(
    precisions: DeviceArray, linear: DeviceArray
) -> tuple[DeviceArray, DeviceArray]:
    """E[w], (n, d), and packed E[wwᵀ] of w ~ N(A⁻¹b, A⁻¹), for b shaped (n, d, 1).

    The second moments Z of [w; 1] are the inverse of RᵀR, where R = [U, −U⁻ᵀb; 0, 1]. RZ is
    lower triangular, which gives each band of Z from those below it (Takahashi's equations).
    """
    xp, (count, size, _) = namespace(precisions), precisions.shape
    factor = xp.concat([precisions, -linear], axis=2)
    second = xp.empty((count, size + 1, size + 1), dtype=factor.dtype, device=factor.device)
    second[:, size, size] = 1
    for band, pivot in reversed(_factorise(factor)):
        below = slice(band.stop, None)
        regression = -pivot.mT @ factor[:, band, below]
        side = xp.matmul(regression, second[:, below, below], out=second[:, band, below])
        second[:, below, band] = side.mT
        second[:, band, band] = pivot.mT @ pivot + side @ regression.mT
    return second[:, size, :size], pack(second, size)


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
    xp, size, pivots = namespace(rows), rows.shape[1], []
    for band in blocks(size, max(_FACTOR_ROWS.now, -(-size // _MOST_BANDS))):
        done = rows[:, : band.start, band.start :]
        height = band.stop - band.start
        reduced = done[..., :height].mT @ done
        xp.subtract(rows[:, band, band.start :], reduced, out=reduced)
        pivot = xp.linalg.inv(xp.linalg.cholesky(reduced[..., :height]))
        xp.matmul(pivot, reduced[..., height:], out=rows[:, band, band.stop :])
        pivots.append((band, pivot))
    return pivots


@cache
def _upper_cells(size: int, width: int, xp: Any, device: object) -> DeviceArray:
    rows, columns = np.triu_indices(size)
    return xp.asarray(rows * width + columns, device=device)


@cache
def _packed_places(size: int, xp: Any, device: object) -> DeviceArray:
    rows, columns = np.triu_indices(size)
    full = np.empty((size, size), np.intp)
    full[rows, columns] = full[columns, rows] = np.arange(len(rows))
    return xp.asarray(full.ravel(), device=device)
