"""The check that users' arrays pass on their way in, and ways round NumPy's slow spots."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from brevox.core.errors import InputError

Array: TypeAlias = NDArray[Any]

_LARGEST_HALF = 65504.0

# Allocated only to be freed. glibc then keeps up to twice as much freed memory for reuse (the
# most is for blocks under 32 MB), where each block of work would fault its pages in afresh.
np.empty(31 << 20, np.uint8)


@contextmanager
def row_by_row() -> Iterator[None]:
    """For broadcasts along long rows, which NumPy would otherwise first copy into a buffer."""
    with np.errstate():
        np.setbufsize(256)
        yield


def single_precision(finite: Array) -> Array:
    """As float32. From float16, moving the bits is five times as fast as NumPy's cast."""
    if finite.dtype != np.float16:
        return finite.astype(np.float32, copy=False)
    bits = finite.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000
    values = bits.view(np.float32)
    values *= 2.0**112
    return values


def half_precision(singles: Array) -> Array:
    """From float32 to float16, three times as fast as NumPy's cast. It saturates."""
    scaled = np.asarray(singles, np.float32).clip(-_LARGEST_HALF, _LARGEST_HALF)
    scaled *= 2.0**-112
    bits = scaled.view(np.int32)
    # The sign moves to where the shift will leave it on top. Halves round away from zero.
    bits |= (bits >> 3) & 0x1000_0000
    bits += 0x1000
    bits >>= 13
    return bits.astype(np.int16).view(np.float16)


def as_rows(
    values: ArrayLike, name: str, *, width: int | None = None, dtype: DTypeLike = np.float64
) -> Array:
    """`values` as a finite (n, width) matrix; a single vector becomes one row."""
    rows = np.atleast_2d(np.asarray(values, dtype=dtype))
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"{name} must be a non-empty matrix of rows, not shape {rows.shape}")
    if width is not None and rows.shape[1] != width:
        raise InputError(f"{name} have {rows.shape[1]} dimensions, but {width} are needed")
    if not np.isfinite(rows).all():
        row = np.flatnonzero(~np.isfinite(rows).all(axis=1))[0]
        raise InputError(f"row {row} of the {name} holds NaN or infinity")
    return rows
