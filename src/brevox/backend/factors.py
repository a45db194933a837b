"""The simplest side of a trial: rows whose score is their dot product."""

from dataclasses import dataclass
from typing import Self

from brevox.core.arrays import Array
from brevox.core.devices import current_device, to_numpy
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

    def on_device(self) -> Self:
        return type(self)(current_device().put(self.values, "float64"))

    def matrix(self, test: Self) -> Array:
        check_comparable(self.values, test.values)
        return to_numpy(self.on_device().values @ test.on_device().values.T)

    def pairs(self, test: Self) -> Array:
        check_comparable(self.values, test.values, paired=True)
        xp = current_device().xp
        return to_numpy(xp.vecdot(self.on_device().values, test.on_device().values))
