"""Array aliases, and the check that users' arrays pass on their way in."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from brevox.core.errors import InputError

Array: TypeAlias = NDArray[Any]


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
