"""The simplest side of a trial: rows whose score is their dot product."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import current_device, to_numpy
from brevox.core.errors import InputError


def check_comparable(enrol: Array, test: Array, *, paired: bool = False) -> None:
    """Refuse the rows of two sides if they cannot be scored against each other."""
    if enrol.shape[1] != test.shape[1]:
        raise InputError(
            f"the enrolment side has {enrol.shape[1]} dimensions and the test side "
            f"{test.shape[1]}; prepare both with the same model"
        )
    if paired and len(enrol) != len(test):
        raise InputError(
            f"pairs needs sides of one length, not {len(enrol)} and {len(test)}; "
            "matrix scores every combination"
        )


def take_rows(matrix: Array, rows: Array | slice) -> Array:
    """`matrix[rows]`, which NumPy's `take` gives in two thirds of the time."""
    if isinstance(matrix, np.ndarray) and isinstance(rows, np.ndarray) and rows.dtype != bool:
        return matrix.take(rows, axis=0)
    return matrix[rows]


@dataclass(frozen=True, eq=False)
class Factors:
    values: Array
    """(n, width)"""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(take_rows(self.values, rows))

    def in_bulk(self) -> Self:
        return type(self)(current_device().put(self.values, "float64"))

    def matrix(self, test: Self) -> Array:
        check_comparable(self.values, test.values)
        return to_numpy(self.in_bulk().values @ test.in_bulk().values.T)

    def pairs(self, test: Self) -> Array:
        check_comparable(self.values, test.values, paired=True)
        xp = current_device().xp
        return to_numpy(xp.vecdot(self.in_bulk().values, test.in_bulk().values))
