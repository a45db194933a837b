"""Columns of ids that repeat. Each name is held once, and each row takes four bytes."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl

from brevox.core.arrays import Array
from brevox.core.parallel import blocks

_BLOCK_ROWS = 1 << 20
_SHARES = 8


def id_type() -> pl.Categorical:
    """Columns cast to one such type give the same name the same code."""
    return pl.Categorical(pl.Categories.random())


def codes(column: pl.Series) -> Array:
    return column.to_physical().to_numpy()


def distinct(column: pl.Series) -> tuple[list[str], Array]:
    """The names that `column` uses, and for each code the position of its name among them."""
    assert isinstance(column.dtype, pl.Categorical)
    names = list(column.dtype.categories)
    is_used = np.zeros(len(names), bool)
    for block in blocks(len(column), _BLOCK_ROWS):
        is_used[codes(column[block])] = True
    return [str(name) for name in compress(names, is_used)], (np.cumsum(is_used) - 1).clip(0)


def repeated_pair(left: pl.Series, right: pl.Series) -> list[int]:
    """The first two rows of a pair of ids that appears twice, or none.

    A long list is sorted one share at a time, which needs two bytes for each of its rows.
    """
    shares = _SHARES if len(left) > _SHARES * _BLOCK_ROWS else 1
    width = _code_count(right)
    narrowest = np.promote_types(np.min_scalar_type(_code_count(left) * width), np.uint32)

    def keys(share: int, shares: int) -> Iterator[Array]:
        for block in blocks(len(left), _BLOCK_ROWS):
            high, low = codes(left[block]), codes(right[block])
            if shares > 1:
                rows = np.flatnonzero((high + low) & (shares - 1) == share)
                high, low = high[rows], low[rows]
            yield high.astype(narrowest, copy=False) * width + low

    for share in range(shares):
        ordered = np.concatenate(list(keys(share, shares)))
        # Codes count the ids as they appear, so a list written by nested loops is in order.
        if (ordered[1:] > ordered[:-1]).all():
            continue
        ordered.sort()
        if (repeats := ordered[1:] == ordered[:-1]).any():
            pair = ordered[repeats.argmax()]
            is_pair = np.concatenate([part == pair for part in keys(0, 1)])
            return list(map(int, np.flatnonzero(is_pair)[:2]))
    return []


def _code_count(column: pl.Series) -> int:
    highest = column.to_physical().max()
    return 1 + highest if isinstance(highest, int) else 0
