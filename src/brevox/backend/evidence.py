"""What vectors say about their speaker, in the form that the PLDA family shares.

In a basis where the speaker variable β has the prior N(0, I), a segment's likelihood is
proportional to exp(aᵀβ − ½ βᵀ diag(p) β). Integrating β out leaves exp f(a, p), with

    f(a, p) = ½ Σ a² / (1 + p) − ½ Σ log(1 + p).

Separate recordings of one speaker add their a and their p, so

    LLR = f(a_e + a_t, p_e + p_t) − f(a_e, p_e) − f(a_t, p_t).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.factors import Factors, check_comparable
from brevox.backend.groups import as_groups, group_sums
from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, Size, current_device, namespace, to_numpy
from brevox.core.parallel import blocks

_CACHED_ROWS = Size(cpu=256, gpu=1 << 14)
"""Rows whose intermediate terms fit the processor's cache."""


def log_marginal(linear: DeviceArray, precision: DeviceArray) -> DeviceArray:
    """f(a, p) of each row."""
    xp, posterior = namespace(linear), 1 + precision
    return (xp.vecdot(linear, linear / posterior) - xp.sum(xp.log(posterior), axis=-1)) / 2


@dataclass(frozen=True, eq=False)
class Evidence:
    linear: Array
    """a, (n, rank)."""
    precision: Array
    """p, (n, rank); or (rank,) if all rows share it, which is much the fastest to score."""

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: Array | slice) -> Self:
        precision = self.precision if self.shares_precision else self.precision[rows]
        return replace(self, linear=self.linear[rows], precision=precision)

    @property
    def shares_precision(self) -> bool:
        return self.precision.ndim == 1

    def pool(self, groups: ArrayLike | None) -> Self:
        """The summed evidence of each group 0..g-1; None leaves the rows apart."""
        if groups is None:
            return self
        members = as_groups(groups, len(self))
        if self.shares_precision:
            precision = np.outer(np.bincount(members), self.precision)
        else:
            precision = group_sums(self.precision, members)
        if (precision == precision[0]).all():
            precision = precision[0]
        return replace(self, linear=group_sums(self.linear, members), precision=precision)

    def in_bulk(self) -> Self:
        put = current_device().put
        linear = put(self.linear)
        if linear is self.linear:
            return self
        return replace(self, linear=linear, precision=put(self.precision))

    def pairs(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear, paired=True)
        if self.shares_precision and test.shares_precision:
            return Factors.pairs(*self.factorise(test))
        enrol, test = self.in_bulk(), test.in_bulk()
        together = log_marginal(enrol.linear + test.linear, enrol.precision + test.precision)
        return to_numpy(together - enrol._alone - test._alone)

    def matrix(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear)
        if self.shares_precision or test.shares_precision:
            return Factors.matrix(*self.factorise(test))
        if len(test._alike) < len(self._alike):
            return test.matrix(self).T
        llrs = np.empty((len(self), len(test)))
        for columns in blocks(len(test), _CACHED_ROWS.now):
            part = test[columns].in_bulk()
            for rows, alike in self._alike:
                llrs[rows, columns] = alike.in_bulk()._against_varied(part)
        return llrs

    def factorise(self, test: Self) -> tuple[Factors, Factors]:
        """Both sides as rows whose dot product is the LLR. One must share its precision.

        With c = 1 / (1 + p_e + p_t), the LLR is Σ c a_e a_t + ½ Σ c a_e² plus terms that
        belong to one side. If both sides share their precisions, so does the second sum.
        """
        check_comparable(self.linear, test.linear)
        if not self.shares_precision:
            if not test.shares_precision:
                raise ValueError("neither side shares its precision, so the LLR has no factors")
            right, left = test.factorise(self)
            return left, right
        enrol, test, xp = self.in_bulk(), test.in_bulk(), current_device().xp
        c, cross, test_terms = enrol._test_terms(test)
        enrol_rows = [enrol.linear, xp.ones_like(enrol._alone)]
        test_rows = [cross, test_terms, xp.ones_like(test_terms)]
        if test.shares_precision:
            enrol_rows.append(enrol.linear**2 @ c / 2 - enrol._alone)
        else:
            enrol_rows += [-enrol._alone, enrol.linear**2 / 2]
            test_rows.append(c)
        return Factors(xp.column_stack(enrol_rows)), Factors(xp.column_stack(test_rows))

    def _against_varied(self, test: Self) -> Array:
        """The product of the factors, without the cost of laying them out."""
        c, cross, test_terms = self._test_terms(test)
        quadratic = (self.linear**2 / 2) @ c.T
        return to_numpy(self.linear @ cross.T + quadratic + test_terms - self._alone[:, None])

    def _test_terms(self, test: Self) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """c, c a_t, and the part of the LLR without a_e, given this side's shared precision."""
        c = 1 / ((1 + self.precision) + test.precision)
        xp, cross = namespace(c), c * test.linear
        doubled = xp.vecdot(cross, test.linear) + xp.sum(xp.log(c), axis=-1)
        return c, cross, doubled / 2 - test._alone

    @cached_property
    def _alone(self) -> DeviceArray:
        return log_marginal(self.linear, self.precision)

    @cached_property
    def _alike(self) -> list[tuple[Array, Self]]:
        """The rows of each distinct precision, and their evidence with that precision shared."""
        found: dict[bytes, list[int]] = {}
        for row, precision in enumerate(to_numpy(self.precision)):
            found.setdefault(precision.tobytes(), []).append(row)
        return [
            (rows, replace(self, linear=self.linear[rows], precision=self.precision[rows[0]]))
            for rows in map(np.array, found.values())
        ]
