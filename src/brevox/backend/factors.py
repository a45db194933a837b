"""The simplest side of a trial: rows whose score is their dot product."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Rows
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


@dataclass(frozen=True, eq=False)
class Factors(Rows):
    values: Array
    """(n, width)"""

    def matrix(self, test: Self) -> Array:
        check_comparable(self.values, test.values)
        return np.asarray(self.values @ test.values.T)

    def pairs(self, test: Self) -> Array:
        check_comparable(self.values, test.values, paired=True)
        return np.asarray(np.vecdot(self.values, test.values))
