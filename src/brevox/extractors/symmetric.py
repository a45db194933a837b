"""Stacks of symmetric positive definite matrices, on any device.

NumPy's solvers work in float64, and SciPy's hold the interpreter lock and are slow to import.
A Cholesky factorisation by bands of rows turns the work into float32 matrix products, which
have none of these faults. Eliminating with the inverses of whole blocks would be shorter, but
loses every digit at a condition number of 10⁴, which a long, monotonous segment reaches.

A packed matrix is those bands, end to end, each from its diagonal block to the last column.
That is a little more than the upper triangle, and the products read it where it lies.
"""

from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

from brevox.core.devices import DeviceArray, namespace
from brevox.core.parallel import blocks

# BLAS works on eight rows at once.
_ROW_STEP, _LEAST_ROWS, _MOST_BANDS = 8, 16, 17
# Up to this many cells in a stack, one call of the library's solver beats a loop over bands.
_FEW_CELLS = 100_000

_Band: TypeAlias = tuple[slice, DeviceArray]
"""Its rows, and what each matrix of the stack holds for them."""


def packed_length(size: int) -> int:
    return int(_layout(size)[-1][1].stop)


def pack(matrices: DeviceArray) -> DeviceArray:
    """(n, d, d) to (n, packed length)."""
    count, size, _ = matrices.shape
    packed = _empty(matrices, count, packed_length(size))
    for rows, band in _bands(packed, size):
        band[...] = matrices[:, rows, rows.start :]
    return packed


def unpack(packed: DeviceArray, size: int) -> DeviceArray:
    matrices = _empty(packed, len(packed), size, size)
    for rows, band in _bands(packed, size):
        matrices[:, rows.start :, rows] = band.mT
        matrices[:, rows, rows.start :] = band
    return matrices


def add_identity(packed: DeviceArray, size: int) -> None:
    for rows, cells in _layout(size):
        packed[:, cells.start : cells.stop : size - rows.start + 1] += 1


def packed_grams(matrices: DeviceArray, out: DeviceArray) -> None:
    """`out[:] = pack(matrices.mT @ matrices)`"""
    for rows, band in _bands(out, matrices.shape[-1]):
        namespace(out).matmul(matrices[..., rows].mT, matrices[..., rows.start :], out=band)


def gaussian_moments(packed: DeviceArray, linear: DeviceArray) -> DeviceArray:
    """E[w], (n, d), of w ~ N(A⁻¹b, A⁻¹), for b shaped (n, d, 1). E[wwᵀ] overwrites A.

    The second moments Z of [w; 1] are the inverse of RᵀR, where R = [U, −U⁻ᵀb; 0, 1]. RZ is
    lower triangular, which gives each band of Z from those below it (Takahashi's equations).
    """
    xp, size = namespace(packed), linear.shape[1]
    factor, pivots = _factorise(packed, -linear)
    # Each band of Z takes the place of the same band of R, which nothing above it needs.
    second = factor
    second[:, size, size] = 1
    for (rows, band), pivot in reversed(list(zip(_bands(packed, size), pivots, strict=True))):
        below = slice(rows.stop, None)
        regression = -pivot.mT @ factor[:, rows, below]
        side = xp.matmul(regression, second[:, below, below], out=second[:, rows, below])
        second[:, below, rows] = side.mT
        second[:, rows, rows] = pivot.mT @ pivot + side @ regression.mT
        band[...] = second[:, rows, rows.start : size]
    return second[:, size, :size]


def solve(packed: DeviceArray, right: DeviceArray) -> DeviceArray:
    """`inverse(matrices) @ right` for right-hand sides shaped (n, d, k)."""
    xp, size = namespace(packed), right.shape[1]
    if len(packed) * size**2 <= _FEW_CELLS:
        return xp.linalg.solve(unpack(packed, size), right)
    factor, pivots = _factorise(packed, right)
    solution = xp.asarray(factor[:, :size, size:], copy=True)
    for (rows, _), pivot in reversed(list(zip(_layout(size), pivots, strict=True))):
        known = factor[:, rows, rows.stop : size] @ solution[:, rows.stop :]
        solution[:, rows] = pivot.mT @ (solution[:, rows] - known)
    return solution


def _factorise(packed: DeviceArray, right: DeviceArray) -> tuple[DeviceArray, list[DeviceArray]]:
    """[U, U⁻ᵀB] to the right of the diagonal blocks, where A = UᵀU, and U⁻ᵀ of those blocks.

    The first has a spare row at its foot.
    """
    xp, (count, size, columns), pivots = namespace(packed), right.shape, []
    factor = _empty(packed, count, size + 1, size + columns)
    for rows, band in _bands(packed, size):
        done, height = factor[:, : rows.start, rows.start :], rows.stop - rows.start
        reduced = xp.concat([band, right[:, rows]], axis=2)
        if rows.start:
            reduced -= done[..., :height].mT @ done
        pivots.append(xp.linalg.inv(xp.linalg.cholesky(reduced[..., :height])))
        xp.matmul(pivots[-1], reduced[..., height:], out=factor[:, rows, rows.stop :])
    return factor, pivots


def _bands(packed: DeviceArray, size: int) -> Iterator[_Band]:
    """Views, each (n, rows, columns from the diagonal on)."""
    for rows, cells in _layout(size):
        yield rows, packed[:, cells].reshape(len(packed), rows.stop - rows.start, size - rows.start)


@cache
def _layout(size: int) -> list[tuple[slice, slice]]:
    """Each band's rows, and its cells in a packed matrix."""
    height = max(_LEAST_ROWS, -(-size // (_MOST_BANDS * _ROW_STEP)) * _ROW_STEP)
    start, layout = 0, []
    for rows in blocks(size, height):
        stop = start + (rows.stop - rows.start) * (size - rows.start)
        layout.append((rows, slice(start, stop)))
        start = stop
    return layout


def _empty(like: DeviceArray, *shape: int) -> DeviceArray:
    return namespace(like).empty(shape, dtype=like.dtype, device=like.device)
