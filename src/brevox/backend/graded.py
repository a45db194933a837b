"""Evidence whose precision is one vector ψ times a level ℓ that each segment has for itself.

With p = ℓψ, the LLR of evidence.py depends on the two levels mostly through their sum L:

    Σ a_e a_t / (1 + Lψ)  +  ½ Σ (a_e² + a_t²) / (1 + Lψ)  −  ½ Σ log(1 + Lψ)  −  f_e − f_t.

A whole block of trials is still one matrix product. The first sum is a Cauchy kernel
1 / (x + y) in x = ½ + ℓ_e ψ and y = ½ + ℓ_t ψ, which equals Σ_k φ_k(x) φ_k(y) for

    φ_k(x) = √(2 n_k) / (x + n_k) · Π_{j<k} (x − n_j) / (x + n_j),

with any positive nodes n; after K terms the relative error is the product at x times the
product at y. The other sums are smooth in the far side's level, so they are interpolated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from brevox.backend.factors import check_comparable
from brevox.backend.groups import as_groups, group_sums
from brevox.core.arrays import Array

_TOLERANCE = 1e-7
_RUN = 8
# With fewer rows than this on one side, factors cost more than they save.
_LEAST_ROWS_FOR_FACTORS = 4


@dataclass(frozen=True, eq=False)
class GradedEvidence:
    linear: Array
    """a, (n, rank)."""
    levels: Array
    """ℓ, (n,)."""
    precision: Array
    """ψ, (rank,), in falling order."""

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: Array | slice) -> Self:
        part = replace(self, linear=self.linear[rows], levels=self.levels[rows])
        vars(part)["_alone"] = self._alone[rows]
        return part

    def pool(self, groups: ArrayLike | None) -> Self:
        """The summed evidence of each group 0..g-1; None leaves the rows apart."""
        if groups is None:
            return self
        members = as_groups(groups, len(self))
        levels = np.bincount(members, self.levels)
        return replace(self, linear=group_sums(self.linear, members), levels=levels)

    def pairs(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear, paired=True)
        return self._broadcast(test)

    def matrix(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear)
        if len(test) < len(self):
            return test.matrix(self).T
        if len(self) < _LEAST_ROWS_FOR_FACTORS:
            return np.array([self[row : row + 1]._broadcast(test) for row in range(len(self))])
        nodes = _cauchy_nodes(self.precision, np.r_[self.levels, test.levels])
        (own, at_test), (others, at_enrol) = self._own_terms(test), test._own_terms(self)
        left = np.hstack([*self._cross_factors(nodes), own, at_enrol])
        right = np.hstack([*test._cross_factors(nodes), at_test, others])
        return np.asarray(left @ right.T)

    def _cross_factors(self, nodes: list[Array]) -> Iterator[Array]:
        """a φ_k for each k. Weak dimensions need fewer terms, so the later ones are narrower."""
        x, carried = 0.5 + np.outer(self.levels, self.precision), self.linear
        for node in nodes:
            x = x[:, : len(node)]
            carried = carried[:, : len(node)] / (x + node)
            yield carried * np.sqrt(2 * node)
            carried *= x - node

    def _own_terms(self, far: Self) -> tuple[Array, Array]:
        """This side's share of the other sums at a few levels of the far side, and the weights
        that interpolate between those levels for each far row."""
        offset = 1 / self.precision[0] + self.levels.min()
        positions = np.log(far.levels + offset)
        middle, reach = (positions.max() + positions.min()) / 2, np.ptp(positions) / 2 + 1e-9
        # The terms have no pole within π of the real line, which sets the rate of convergence.
        count = 2 + int(np.log(1 / _TOLERANCE) / np.arcsinh(np.pi / reach))
        points = chebyshev.chebpts1(count)
        weights = chebyshev.chebvander((positions - middle) / reach, count - 1) @ np.linalg.inv(
            chebyshev.chebvander(points, count - 1)
        )
        squares, columns = self.linear**2, []
        for level in np.exp(middle + reach * points) - offset:
            quadratic, log_determinant = self._sums(squares, level)
            columns.append(quadratic / 2 - log_determinant / 4)
        return np.column_stack(columns) - self._alone[:, None], weights

    def _broadcast(self, test: Self) -> Array:
        linear = self.linear + test.linear
        quadratic, log_determinant = self._sums(np.square(linear, out=linear), test.levels)
        return np.asarray((quadratic - log_determinant) / 2 - self._alone - test._alone)

    def _sums(self, squares: Array, added: Array | float) -> tuple[Array, Array]:
        """Σ squares / (1 + Lψ) and Σ log(1 + Lψ) of each row, for L = ℓ + added."""
        levels = np.asarray(self.levels + added)
        # A product of two-column matrices is the quickest way to 1 + Lψ.
        posterior = np.c_[np.ones(len(levels)), levels] @ [
            np.ones_like(self.precision),
            self.precision,
        ]
        log_determinant = _log_product(posterior)
        return np.vecdot(squares, np.reciprocal(posterior, out=posterior)), log_determinant

    @cached_property
    def _alone(self) -> Array:
        quadratic, log_determinant = self._sums(self.linear**2, 0.0)
        return np.asarray((quadratic - log_determinant) / 2)


def _log_product(values: Array) -> Array:
    """Σ log of each row. Multiplying runs of columns first saves most of the logarithms."""
    whole = values.shape[1] // _RUN * _RUN
    runs = values[:, :whole].reshape(len(values), _RUN, -1).prod(axis=1)
    return np.asarray(np.log(runs).sum(axis=1) + np.log(values[:, whole:]).sum(axis=1))


def _cauchy_nodes(precision: Array, levels: Array) -> list[Array]:
    """For each term k, the node n_k of every leading dimension that needs that term."""
    low, high = (np.log(0.5 + level * precision) for level in (levels.min(), levels.max()))
    middle, reach = (high + low) / 2, (high - low) / 2 + 1e-9
    # At K Chebyshev points in log x, each product is at most 2 (reach / 4)^K, or less.
    gain_per_term = np.minimum(reach / 4, np.tanh(reach / 3))
    terms = np.ceil(np.log(_TOLERANCE / 4) / (2 * np.log(gain_per_term)))
    return [
        np.exp(middle + reach * np.cos(np.pi * (k + 0.5) / terms))[terms > k]
        for k in range(int(terms[0]))
    ]
