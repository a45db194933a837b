"""Scores of a list of trials, in memory that grows only with the list."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Side
from brevox.backend.evidence import Evidence
from brevox.core.arrays import Array
from brevox.core.devices import Size, current_device
from brevox.core.errors import InputError
from brevox.core.parallel import blocks

AnySide = TypeVar("AnySide", bound=Side)

_TILE_ROWS = 1024
_PAIRS_AT_ONCE = Size(cpu=2048, gpu=1 << 16)
# How many cells of `matrix` cost as much as one trial of `pairs`.
_CELLS_PER_PAIR = 24
_CELLS_PER_PAIR_OF_EVIDENCE = 2


class _Tile(NamedTuple):
    rows: slice
    columns: slice
    trials: Array


def score_trials(
    enrol: AnySide, test: AnySide, enrol_rows: ArrayLike, test_rows: ArrayLike
) -> Array:
    """(n_trials,) scores of row `enrol_rows[i]` against row `test_rows[i]`, in any order.

    The grid of all combinations is cut into tiles. A tile with many trials is scored whole
    by `matrix`, and the remaining trials by `pairs`, tile by tile so that rows stay in the cache.
    """
    enrol_used, enrol_at = _rows_in_use(enrol_rows, len(enrol), "enrolment")
    test_used, test_at = _rows_in_use(test_rows, len(test), "test")
    if len(enrol_at) != len(test_at):
        raise InputError(
            f"{len(enrol_at)} enrolment rows came with {len(test_at)} test rows; "
            "give one of each per trial"
        )
    left, right = (side.in_bulk() for side in _cheapest_form(enrol[enrol_used], test[test_used]))
    cells_per_pair = _CELLS_PER_PAIR_OF_EVIDENCE if isinstance(left, Evidence) else _CELLS_PER_PAIR

    scores = np.empty(len(enrol_at))
    dense, scattered = _by_tile(enrol_at, test_at, cells_per_pair)

    def score_tile(tile: _Tile) -> None:
        rows, columns, trials = tile
        whole = left[rows].matrix(right[columns])
        cells = (enrol_at[trials] - rows.start) * whole.shape[1] + (test_at[trials] - columns.start)
        scores[trials] = whole.take(cells)

    def score_pairs(task: slice) -> None:
        trials = scattered[task]
        i, j, parts = enrol_at[trials], test_at[trials], blocks(len(trials), _PAIRS_AT_ONCE.now)
        scores[trials] = np.concatenate([left[i[part]].pairs(right[j[part]]) for part in parts])

    device = current_device()
    list(device.map(score_tile, dense))
    list(device.map(score_pairs, blocks(len(scattered), 16 * _PAIRS_AT_ONCE.now)))
    return scores


def _rows_in_use(given: ArrayLike, length: int, name: str) -> tuple[Array, Array]:
    """The distinct rows that the trials name, and each trial's place among them."""
    rows = np.asarray(given)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise InputError(f"the {name} rows must be a list of integers, one per trial")
    if rows.size and not 0 <= rows.min() <= rows.max() < length:
        raise InputError(
            f"the {name} rows run from {rows.min()} to {rows.max()}, "
            f"but that side has rows 0 to {length - 1}"
        )
    rows = rows.astype(np.intp, copy=False)
    used = np.zeros(length, dtype=bool)
    used[rows] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1)[rows]


def _cheapest_form(enrol: Side, test: Side) -> tuple[Side, Side]:
    """Factors where there are any, so that work on one row is not repeated for each trial."""
    if (
        isinstance(enrol, Evidence)
        and isinstance(test, Evidence)
        and (enrol.shares_precision or test.shares_precision)
    ):
        return enrol.factorise(test)
    return enrol, test


def _by_tile(enrol_at: Array, test_at: Array, cells_per_pair: int) -> tuple[list[_Tile], Array]:
    """The tiles that are cheaper to score whole, and the other tiles' trials."""
    if not enrol_at.size:
        return [], enrol_at
    row_spans = blocks(int(enrol_at.max()) + 1, _TILE_ROWS)
    column_spans = blocks(int(test_at.max()) + 1, _TILE_ROWS)
    # NumPy sorts 16-bit integers in linear time.
    smallest = np.min_scalar_type(len(row_spans) * len(column_spans))
    tiles = (enrol_at // _TILE_ROWS).astype(smallest) * len(column_spans)
    tiles += (test_at // _TILE_ROWS).astype(smallest)
    order = np.argsort(tiles, kind="stable")
    dense, scattered = [], [order[:0]]
    for trials in np.split(order, np.flatnonzero(np.diff(tiles[order]) > 0) + 1):
        row, column = divmod(int(tiles[trials[0]]), len(column_spans))
        rows, columns = row_spans[row], column_spans[column]
        cells = (rows.stop - rows.start) * (columns.stop - columns.start)
        if len(trials) * cells_per_pair >= cells:
            dense.append(_Tile(rows, columns, trials))
        else:
            scattered.append(trials)
    return dense, np.concatenate(scattered)
