"""Sums over the rows that belong together: a speaker's vectors, or an enrolment's."""

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.inputs import as_column
from brevox.core.arrays import Array
from brevox.core.errors import InputError


def as_groups(groups: ArrayLike, length: int) -> Array:
    """(length,) integers that use every value of 0..g-1."""
    column = as_column(groups, "groups", length)
    numbered = column.dtype.kind in "iu" and column.min() >= 0 and column.max() < length
    if not (numbered and np.bincount(column.astype(np.intp)).all()):
        raise InputError(
            "groups must be integers that count from 0 without gaps; "
            "np.unique(labels, return_inverse=True)[1] makes them from labels"
        )
    return column.astype(np.intp)


def group_sums(rows: Array, groups: Array) -> Array:
    """(g, width) sums of the (n, width) `rows` over `groups`, which use all of 0..g-1."""
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    starts = np.cumsum(sizes) - sizes
    sums = np.empty((len(sizes), rows.shape[1]))
    # Groups of one size add up in one step, several times as fast as np.add.reduceat.
    for size in np.flatnonzero(np.bincount(sizes)):
        alike = np.flatnonzero(sizes == size)
        sums[alike] = rows[order[starts[alike, None] + np.arange(size)]].sum(axis=1)
    return sums
