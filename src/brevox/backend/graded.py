"""Evidence whose precision is one vector ψ times a level ℓ that each segment has for itself.

With p = ℓψ, the LLR of evidence.py depends on the two levels mostly through their sum L:

    Σ a_e a_t / (1 + Lψ)  +  ½ Σ (a_e² + a_t²) / (1 + Lψ)  −  ½ Σ log(1 + Lψ)  −  f_e − f_t.

A whole block of trials is still one matrix product. The first sum is a Cauchy kernel
1 / (x + y) in x = ½ + ℓ_e ψ and y = ½ + ℓ_t ψ, which equals Σ_k φ_k(x) φ_k(y) for

    φ_k(x) = √(2 n_k) / (x + n_k) · Π_{j<k} (x − n_j) / (x + n_j),

with any positive nodes n; after K terms the relative error is the product at x times the
product at y. The other sums are smooth in the far side's level, so they are interpolated.
For a few rows against many, all three sums are interpolated in the levels of the many.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.factors import check_comparable
from brevox.backend.groups import as_groups, group_sums
from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, current_device, namespace, to_numpy

_TOLERANCE = 1e-7
_RUN = 8
# With fewer rows than this on one side, factors cost more than they save.
_LEAST_ROWS_FOR_FACTORS = 8
_FEW_ROWS, _MANY_ROWS = 16, 64


@dataclass(frozen=True, eq=False)
class GradedEvidence:
    linear: Array
    """a, (n, rank). Only this moves to a device."""
    levels: Array
    """ℓ, (n,)."""
    precision: Array
    """ψ, (rank,), in falling order."""

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: Array | slice) -> Self:
        part = type(self)(self.linear[rows], self.levels[rows], self.precision)
        vars(part)["_alone"] = self._alone[rows]
        return part

    def on_device(self) -> Self:
        linear = current_device().put(self.linear)
        return self if linear is self.linear else replace(self, linear=linear)

    def pool(self, groups: ArrayLike | None) -> Self:
        """The summed evidence of each group 0..g-1; None leaves the rows apart."""
        if groups is None:
            return self
        members = as_groups(groups, len(self))
        levels = np.bincount(members, self.levels)
        return replace(self, linear=group_sums(self.linear, members), levels=levels)

    def pairs(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear, paired=True)
        return self.on_device()._broadcast(test.on_device())

    def matrix(self, test: Self) -> Array:
        check_comparable(self.linear, test.linear)
        if len(test) < len(self):
            return test.matrix(self).T
        enrol, test = self.on_device(), test.on_device()
        if len(enrol) <= _FEW_ROWS and len(test) >= _MANY_ROWS:
            return enrol._against_many(test)
        if len(enrol) >= _LEAST_ROWS_FOR_FACTORS:
            return enrol._by_factors(test)
        return np.array([enrol[row : row + 1]._broadcast(test) for row in range(len(enrol))])

    def _by_factors(self, test: Self) -> Array:
        xp, nodes = self._xp, _cauchy_nodes(self.precision, np.r_[self.levels, test.levels])
        (own, at_test), (others, at_enrol) = self._own_terms(test), test._own_terms(self)
        left = xp.concat([*self._cross_factors(nodes), own, at_enrol], axis=1)
        right = xp.concat([*test._cross_factors(nodes), at_test, others], axis=1)
        return to_numpy(left @ right.T)

    def _cross_factors(self, nodes: list[Array]) -> Iterator[DeviceArray]:
        """a φ_k for each k. Weak dimensions need fewer terms, so the later ones are narrower."""
        x = 0.5 + self._beside(self.levels)[:, None] * self._beside(self.precision)
        carried = self.linear
        for node in map(self._beside, nodes):
            x = x[:, : len(node)]
            carried = carried[:, : len(node)] / (x + node)
            yield carried * self._xp.sqrt(2 * node)
            carried *= x - node

    def _own_terms(self, far: Self) -> tuple[DeviceArray, DeviceArray]:
        """This side's share of the other sums at a few levels of the far side, and the weights
        that interpolate between those levels for each far row."""
        levels, weights = _interpolation(far.levels, 1 / self.precision[0] + self.levels.min())
        squares, columns = self.linear**2, []
        for level in levels:
            quadratic, log_determinant = self._sums(squares, level)
            columns.append(quadratic / 2 - log_determinant / 4)
        return self._xp.stack(columns, axis=1) - self._alone[:, None], self._beside(weights)

    def _against_many(self, many: Self) -> Array:
        """These few rows' scores. A cohort keeps its terms, and is then only read."""
        xp, (terms, levels, weights) = self._xp, many._as_many
        together = self.levels[:, None, None] + levels[:, None]
        shares = self._beside(1 / (1 + together * self.precision))
        cross = self.linear[:, None] * shares
        own = xp.vecdot(cross, self.linear[:, None]) + xp.log(shares).sum(axis=2)
        factors = xp.astype(xp.concat([2 * cross, shares], axis=2), terms.dtype)
        doubled = (factors.reshape(-1, len(terms)) @ terms).reshape(*own.shape, -1) + own[..., None]
        return to_numpy((doubled * weights).sum(axis=1) / 2 - self._alone[:, None] - many._alone)

    def _broadcast(self, test: Self) -> Array:
        linear = self.linear + test.linear
        quadratic, log_determinant = self._sums(self._xp.square(linear, out=linear), test.levels)
        return to_numpy((quadratic - log_determinant) / 2 - self._alone - test._alone)

    def _sums(self, squares: DeviceArray, added: Array | float) -> tuple[DeviceArray, DeviceArray]:
        """Σ squares / (1 + Lψ) and Σ log(1 + Lψ) of each row, for L = ℓ + added."""
        xp, levels = self._xp, np.asarray(self.levels + added)
        # A product of two-column matrices is the quickest way to 1 + Lψ.
        left, right = np.ones((len(levels), 2)), np.ones((2, len(self.precision)))
        left[:, 1], right[1] = levels, self.precision
        posterior = self._beside(left) @ self._beside(right)
        log_determinant = _log_product(posterior)
        return xp.vecdot(squares, xp.reciprocal(posterior, out=posterior)), log_determinant

    def _beside(self, array: Array) -> DeviceArray:
        """`array` on the device that holds `linear`."""
        return array if self._xp is np else current_device().put(array, "float64")

    @property
    def _xp(self) -> Any:
        return namespace(self.linear)

    @cached_property
    def _alone(self) -> DeviceArray:
        quadratic, log_determinant = self._sums(self.linear**2, 0.0)
        return (quadratic - log_determinant) / 2

    @cached_property
    def _as_many(self) -> tuple[DeviceArray, Array, DeviceArray]:
        """a above a² in columns, which suits thin products, and how to interpolate in ℓ.

        Reading them is most of a product's cost, so they are in single precision.
        """
        xp, (levels, weights) = self._xp, _interpolation(self.levels, 1 / self.precision[0])
        columns = xp.astype(self.linear, xp.float32).T.reshape(-1).reshape(-1, len(self))
        return xp.concat([columns, columns**2]), levels, self._beside(weights.T.copy())


def _interpolation(levels: Array, offset: float) -> tuple[Array, Array]:
    """k levels, and (n, k) weights that give a sum at each of `levels` from its values there.

    The sum must have no pole above −`offset`.
    """
    positions = np.log(levels + offset)
    middle, reach = (positions.max() + positions.min()) / 2, np.ptp(positions) / 2 + 1e-9
    # The terms have no pole within π of the real line, which sets the rate of convergence.
    count = 2 + int(np.log(1 / _TOLERANCE) / np.arcsinh(np.pi / reach))
    orders = np.arange(count)
    angles = np.pi * (orders + 0.5) / count
    # The Chebyshev polynomials cos(k θ) are orthogonal at these angles.
    coefficients = np.cos(np.outer(orders, angles)) * np.where(orders, 2, 1)[:, None] / count
    polynomials = np.cos(np.outer(np.arccos((positions - middle) / reach), orders))
    return np.exp(middle + reach * np.cos(angles)) - offset, polynomials @ coefficients


def _log_product(values: DeviceArray) -> DeviceArray:
    """Σ log of each row. Multiplying runs of columns first saves most of the logarithms."""
    xp, whole = namespace(values), values.shape[1] // _RUN * _RUN
    runs = values[:, :whole].reshape(len(values), _RUN, whole // _RUN).prod(axis=1)
    return xp.log(runs).sum(axis=1) + xp.log(values[:, whole:]).sum(axis=1)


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
