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
from brevox.core.parallel import blocks

_CACHED_ROWS = 256
"""Rows whose intermediate terms fit the processor's cache."""


def log_marginal(linear: Array, precision: Array) -> Array:
    """f(a, p) of each row."""
    posterior = 1 + precision
    return np.asarray((np.vecdot(linear, linear / posterior) - np.log(posterior).sum(axis=-1)) / 2)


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

    def pairs(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear, paired=True)
        if self.shares_precision and test.shares_precision:
            return Factors.pairs(*self.factorise(test))
        together = log_marginal(self.linear + test.linear, self.precision + test.precision)
        return np.asarray(together - self._alone - test._alone)

    def matrix(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear)
        if self.shares_precision or test.shares_precision:
            return Factors.matrix(*self.factorise(test))
        if len(test._alike) < len(self._alike):
            return test.matrix(self).T
        llrs = np.empty((len(self), len(test)))
        for columns in blocks(len(test), _CACHED_ROWS):
            part = test[columns]
            for rows, alike in self._alike:
                llrs[rows, columns] = alike._against_varied(part)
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
        c, cross, test_terms = self._test_terms(test)
        enrol_rows = [self.linear, np.ones(len(self))]
        test_rows = [cross, test_terms, np.ones(len(test))]
        if test.shares_precision:
            enrol_rows.append(self.linear**2 @ c / 2 - self._alone)
        else:
            enrol_rows += [-self._alone, self.linear**2 / 2]
            test_rows.append(c)
        return Factors(np.column_stack(enrol_rows)), Factors(np.column_stack(test_rows))

    def _against_varied(self, test: Self) -> Array:
        """The product of the factors, without the cost of laying them out."""
        c, cross, test_terms = self._test_terms(test)
        quadratic = (self.linear**2 / 2) @ c.T
        return np.asarray(self.linear @ cross.T + quadratic + test_terms - self._alone[:, None])

    def _test_terms(self, test: Self) -> tuple[Array, Array, Array]:
        """c, c a_t, and the part of the LLR without a_e, given this side's shared precision."""
        c = 1 / ((1 + self.precision) + test.precision)
        cross = c * test.linear
        return c, cross, (np.vecdot(cross, test.linear) + np.log(c).sum(axis=-1)) / 2 - test._alone

    @cached_property
    def _alone(self) -> Array:
        return log_marginal(self.linear, self.precision)

    @cached_property
    def _alike(self) -> list[tuple[Array, Self]]:
        """The rows of each distinct precision, and their evidence with that precision shared."""
        found: dict[bytes, list[int]] = {}
        for row, precision in enumerate(self.precision):
            found.setdefault(precision.tobytes(), []).append(row)
        return [
            (rows, replace(self, linear=self.linear[rows], precision=self.precision[rows[0]]))
            for rows in map(np.array, found.values())
        ]
