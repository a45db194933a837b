"""Evidence whose precision is one vector ψ times a level ℓ that each segment has for itself.

With p = ℓψ, the LLR of evidence.py depends on the two levels mostly through their sum L:

    Σ a_e a_t / (1 + Lψ)  +  ½ Σ (a_e² + a_t²) / (1 + Lψ)  −  ½ Σ log(1 + Lψ)  −  f_e − f_t.

A whole block of trials is still one matrix product. The first sum is a Cauchy kernel
1 / (x + y) in x = ½ + ℓ_e ψ and y = ½ + ℓ_t ψ, which equals Σ_k φ_k(x) φ_k(y) for

    φ_k(x) = √(2 n_k) / (x + n_k) · Π_{j<k} (x − n_j) / (x + n_j),

with any positive nodes n; after K terms the relative error is the product at x times the
product at y. The other sums are smooth in both levels, so they are interpolated.
For a few rows against many, all three sums are interpolated in the levels of the many.

Blocks and long lists of trials are computed in single precision, whose rounding is about as large
as the error that these approximations allow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.factors import check_comparable, take_rows
from brevox.backend.groups import as_groups, group_sums
from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, Precision, current_device, namespace, to_numpy

_TOLERANCE = 1e-7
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
        part = type(self)(take_rows(self.linear, rows), self.levels[rows], self.precision)
        vars(part)["_alone"] = self._alone[rows]
        return part

    def in_bulk(self) -> Self:
        if len(self) < _MANY_ROWS:
            return self.on_device()
        side = replace(self, linear=current_device().put(self.linear, "float32"))
        vars(side)["_alone"] = side._beside(self._alone)
        return side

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
        enrol, test = self.on_device(), test.on_device()
        few, many = sorted((len(enrol), len(test)))
        suits_interpolation = few <= _FEW_ROWS and many >= _MANY_ROWS
        if few >= _LEAST_ROWS_FOR_FACTORS and not suits_interpolation:
            return enrol._by_factors(test)
        if len(test) < len(enrol):
            return test.matrix(enrol).T
        if suits_interpolation:
            return enrol._against_many(test)
        return np.array([enrol[row : row + 1]._broadcast(test) for row in range(len(enrol))])

    def _by_factors(self, test: Self) -> Array:
        xp, nodes = self._xp, _cauchy_nodes(self.precision, np.r_[self.levels, test.levels])
        offset = 1 / self.precision[0]
        enrol_levels, at_enrol = _interpolation(self.levels, offset + test.levels.min())
        test_levels, at_test = _interpolation(test.levels, offset + self.levels.min())
        shares = 1 / (1 + np.add.outer(enrol_levels, test_levels)[..., None] * self.precision)
        own, others = (
            self._own_terms(shares, at_enrol),
            test._own_terms(shares.swapaxes(0, 1), at_test),
        )
        left = xp.concat([*self._cross_factors(nodes), own, self._single(at_enrol)], axis=1)
        right = xp.concat([*test._cross_factors(nodes), self._single(at_test), others], axis=1)
        return to_numpy(left @ right.T).astype(np.float64)

    def _cross_factors(self, nodes: list[Array]) -> Iterator[DeviceArray]:
        """a φ_k for each k. Weak dimensions need fewer terms, so the later ones are narrower."""
        x = 0.5 + self._single(self.levels)[:, None] * self._single(self.precision)
        carried = self._single(self.linear)
        for node in map(self._single, nodes):
            x = x[:, : len(node)]
            carried = carried[:, : len(node)] / (x + node)
            yield carried * self._xp.sqrt(2 * node)
            carried *= x - node

    def _own_terms(self, shares: Array, weights: Array) -> DeviceArray:
        """This side's part of the other sums, (n, far), at a few levels of the far side.

        `shares`, (near, far, rank), are 1 / (1 + Lψ) on a grid of both sides' levels, and
        `weights`, (n, near), interpolate between this side's.
        """
        xp, (near, far, rank) = self._xp, shares.shape
        squares = xp.square(self._beside(self.linear))
        sums = (squares @ self._beside(shares.reshape(-1, rank)).T).reshape(-1, near, far)
        sums += self._beside(np.log(shares).sum(axis=2) / 2)
        doubled = (self._beside(weights)[:, None] @ sums)[:, 0]
        return self._single(doubled / 2 - self._alone[:, None])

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
        together = self._log_marginal(self.linear + test.linear, self.levels + test.levels)
        return to_numpy(together - self._alone - test._alone)

    def _log_marginal(self, linear: DeviceArray, levels: Array) -> DeviceArray:
        """f(a, ℓψ) of each row. Its logarithms are taken at only a few values of ψ."""
        xp, (nodes, weights) = self._xp, _quadrature(self.precision.astype(float).tobytes())
        put = self._single if linear.dtype == xp.float32 else self._beside
        # A product of two-column matrices is the quickest way to 1 + ℓψ.
        left, right = np.ones((len(levels), 2)), np.ones((2, len(self.precision)))
        left[:, 1], right[1] = levels, self.precision
        posterior = put(left) @ put(right)
        quadratic = xp.vecdot(linear, xp.divide(linear, posterior, out=posterior))
        logarithms = xp.log(1 + put(nodes[:, None]) * put(levels))
        return (quadratic - self._beside(weights) @ self._beside(logarithms)) / 2

    def _beside(self, array: Array, dtype: Precision = "float64") -> DeviceArray:
        """`array` on the device that holds `linear`."""
        return np.asarray(array, dtype) if self._xp is np else current_device().put(array, dtype)

    def _single(self, array: Array) -> DeviceArray:
        return self._beside(array, "float32")

    @property
    def _xp(self) -> Any:
        return namespace(self.linear)

    @cached_property
    def _alone(self) -> DeviceArray:
        return self._log_marginal(self.linear, self.levels)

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


@lru_cache(maxsize=64)
def _quadrature(precision: bytes) -> tuple[Array, Array]:
    """A few values of ψ, with weights that give Σ log(1 + ℓψ) at any level."""
    nodes, weights = _interpolation(np.frombuffer(precision), 0)
    return nodes, weights.sum(axis=0)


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
