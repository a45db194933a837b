"""Calibration whose scale and offset follow both sides' duration, bandwidth and SNR.

    z = β · φ + (α · φ) s + δ u_e · u_t
    llr = z + γ₀ softplus(z₀ − z) − γ₁ softplus(z − z₁)

φ holds terms of the two sides' qualities, the same either way round. u is a side's channel trace
times its distortion, so δ takes back the score that a shared channel gives to strangers.

The second line flattens the tails. Some speakers change so much between recordings, and some
strangers are so alike, that an extreme score is weaker evidence than a straight line makes it.
"""

import math
from functools import cached_property, partial
from typing import Annotated

import msgspec
import numpy as np

from brevox.backend.conditions import Conditions
from brevox.backend.inputs import speech_seconds
from brevox.calibration.base import Calibrator, TrialCalibration, Trials, as_scores
from brevox.calibration.regression import BLOCK_TRIALS, weighted_scatter
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map
from brevox.core.stage import UNFITTED, Positive

_TASK_TRIALS = 16384
_START_BENDS = (0.3, -1.0, 0.3, 3.0)
_BEND_LIMITS = [(0, 0.92), (-6, 0), (0, 0.92), (0, 8)]
_LEAST_SCALE_SHARE = 0.1
_UNPREPARED = "this calibration needs the qualities that `Model.prepare` gives"


class QualityAware(Calibrator, tag="quality", kw_only=True):
    """`coefficients_` hold β, then α, then δ if the sides had channel traces."""

    ridge: Annotated[float, msgspec.Meta(ge=0)] = 1e-4
    standing: bool = False
    """Also follow each side's remoteness and its scores against the cohort. A voice in a crowd
    needs a higher score than a rare one, but learning how much takes many speakers."""

    conditions_: Conditions | None = None
    standing_ranges_: dict[str, tuple[float, float]] = msgspec.field(default_factory=dict)
    compares_channels_: bool = False
    without_standing_: "QualityAware | None" = None
    """For a back end that has moved, since standing in another cohort means something else."""
    bends_: Array = UNFITTED
    """γ₀, z₀, γ₁, z₁"""
    least_scale_: Positive = 1e-9
    """Keeps the LLR rising with the score for qualities that training hardly had."""

    def among(self, enrol: Qualities, test: Qualities) -> TrialCalibration:
        self.check_fitted()
        left, right = self._factors(_checked(enrol, len(enrol)), _checked(test, len(test)))

        def llrs(scores: Array, i: Array, j: Array) -> Array:
            return self._from_factors(
                as_scores(scores), left.take(i, axis=0), right.take(j, axis=0)
            )

        return llrs

    def _learn(self, trials: Trials) -> None:
        from scipy.optimize import minimize

        sides = _both(trials.enrol, trials.test, len(trials.scores))
        seen = Qualities.concatenate(sides)
        self.conditions_ = Conditions.of(seen)
        self.standing_ranges_ = {
            name: (float(np.quantile(values, 0.002)), float(np.quantile(values, 0.998)) + 1e-9)
            for name, values in (_standing(seen) if self.standing else {}).items()
        }
        self.compares_channels_ = seen.channel_trace is not None
        super()._learn(trials)
        # Then all parameters together, in whitened coordinates where few steps suffice.
        shares, sign = trials.shares(self.prior), np.where(trials.is_target, 1.0, -1.0)
        design = np.c_[np.ones(len(shares)), self._terms(trials.scores, trials.enrol, trials.test)]
        scatter = weighted_scatter(design, shares)
        penalty = self.ridge * (scatter.diagonal() - (shares @ design) ** 2).clip(0)
        variances, axes = np.linalg.eigh(scatter + np.diag(penalty))
        basis = axes / np.sqrt(np.maximum(variances, 1e-9 * variances.max()))
        start, offset = self.coefficients_, np.log(self.prior / (1 - self.prior))

        def loss(bends: Array, coefficients: Array, part: slice) -> Array:
            """Of some trials, then its derivatives by the bends and by the coefficients."""
            llrs, slope, by_bend = _bend_with_slopes(design[part] @ coefficients, bends)
            losses = _softplus(-sign[part] * (llrs + offset))
            pull = sign[part] * shares[part] * np.expm1(-losses)
            sums = [shares[part] @ losses], by_bend @ pull, (pull * slope) @ design[part]
            return np.concatenate(sums)

        def cost(parameters: Array) -> tuple[float, Array]:
            coefficients = start + basis @ parameters[4:]
            parts = blocks(len(design), _TASK_TRIALS)
            total = np.sum([*parallel_map(partial(loss, parameters[:4], coefficients), parts)], 0)
            value = total[0] + penalty @ coefficients**2 / 2
            gradient = (total[5:] + penalty * coefficients) @ basis
            return 100 * value, 100 * np.r_[total[1:5], gradient]

        found = minimize(
            cost,
            np.r_[_START_BENDS, np.zeros(len(start))],
            jac=True,
            method="L-BFGS-B",
            bounds=[*_BEND_LIMITS, *[(None, None)] * len(start)],
            options={"maxiter": 60, "ftol": 1e-6},
        ).x
        self.bends_, self.coefficients_ = found[:4], start + basis @ found[4:]
        parts = ([side[part] for side in sides] for part in blocks(len(shares), BLOCK_TRIALS))
        scales = np.concatenate([_offsets_and_scales(*self._factors(*part))[1] for part in parts])
        self.least_scale_ = max(1e-9, _LEAST_SCALE_SHARE * float(np.median(scales)))

    def _llrs(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        left, right = _both(enrol, test, len(scores))
        llrs = np.empty(len(scores))
        for part in blocks(len(scores), BLOCK_TRIALS):
            llrs[part] = self._from_factors(scores[part], *self._factors(left[part], right[part]))
        return llrs

    def _from_factors(self, scores: Array, left: Array, right: Array) -> Array:
        offsets, scales = _offsets_and_scales(left, right)
        return _bend(offsets + np.maximum(scales, self.least_scale_) * scores, self.bends_)

    def _factors(self, enrol: Qualities, test: Qualities) -> tuple[Array, Array]:
        """(n, width) and (m, 2, width), whose dot products are β · φ and α · φ.

        With a side's variables x, each is x_eᵀ O x_e + x_tᵀ O x_t + x_eᵀ C x_t.
        """
        own, cross = self._forms
        e, t = self._variables(enrol), self._variables(test)
        own_e, own_t = (np.einsum("kin,in->kn", own @ x, x) for x in (e, t))
        u_e, u_t = self._traces(enrol), self._traces(test)
        right = np.zeros((len(test), 2, len(t) + u_t.shape[1] + 2))
        right[:, :, : len(t)] = (cross @ t).transpose(2, 0, 1)
        right[:, 0, len(t) : -2] = self.coefficients_[-1] * u_t
        right[:, :, 0] += own_t.T
        right[:, :, -2:] = np.eye(2)
        return np.column_stack([*e, u_e, *own_e]), right

    @cached_property
    def _forms(self) -> Array:
        """O and C, each (2, variables, variables): for β and for α."""
        coefficients = self.coefficients_[: -1 if self.compares_channels_ else None].reshape(2, -1)
        size = math.isqrt(coefficients.shape[1])
        forms = np.zeros((2, 2, size, size))
        for (i, j, is_cross), column in zip(_products(size), coefficients.T, strict=True):
            forms[int(is_cross), :, i, j] = column
        forms[0, :, 0, 0] /= 2
        forms[1] += forms[1].swapaxes(1, 2)
        return forms

    def _terms(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        sides = _both(enrol, test, len(scores))
        e, t = map(self._variables, sides)
        phi = np.array(
            [
                e[i] * t[j] + t[i] * e[j] if is_cross else e[i] * e[j] + t[i] * t[j]
                for i, j, is_cross in _products(len(e))[1:]
            ]
        )
        likeness = [np.vecdot(*map(self._traces, sides))] if self.compares_channels_ else []
        return np.vstack([phi, scores, phi * scores, *likeness]).T

    def _traces(self, side: Qualities) -> Array:
        if not self.compares_channels_:
            return np.empty((len(side), 0))
        if side.channel_trace is None or side.distortion is None:
            raise InputError(_UNPREPARED)
        return np.asarray(side.channel_trace * side.distortion[:, None])

    def _variables(self, side: Qualities) -> Array:
        """(1 + k, n): ones, and the k qualities."""
        conditions, standing = self.conditions_, _standing(side)
        assert conditions is not None
        if not standing.keys() >= self.standing_ranges_.keys():
            raise InputError(_UNPREPARED)
        middle = np.log(conditions.shortest_seconds * conditions.longest_seconds) / 2
        return np.array(
            [
                np.ones(len(side)),
                conditions.log_seconds(side) - middle,
                *conditions.channel(side),
                *(
                    np.clip((standing[name] - (low + high) / 2) * (2 / (high - low)), -1, 1)
                    for name, (low, high) in self.standing_ranges_.items()
                ),
            ]
        )


def _products(variables: int) -> list[tuple[int, int, bool]]:
    """φ, a symmetric polynomial of second degree. Each term multiplies two variables, within
    each side or across the two. The first stands for the constant."""
    products = [(0, 0, False)]
    for i in range(1, variables):
        products.append((0, i, False))
        products += [(i, j, is_cross) for j in range(1, i + 1) for is_cross in (False, True)]
    return products


def _offsets_and_scales(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("nw,nkw->kn", left, right))


def _standing(side: Qualities) -> dict[str, Array]:
    terms = {} if side.remoteness is None else {"remoteness": side.remoteness}
    if side.cohort_mean is not None and side.cohort_deviation is not None:
        terms["crowding"] = side.cohort_mean / side.cohort_deviation
        terms["spread"] = np.log(side.cohort_deviation)
    return terms


def _both(enrol: Qualities | None, test: Qualities | None, count: int) -> list[Qualities]:
    return [_checked(side, count) for side in (enrol, test)]


def _checked(side: Qualities | None, count: int) -> Qualities:
    speech_seconds(side, count, "quality-aware calibration")
    assert side is not None
    return side


def _softplus(values: Array) -> Array:
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))


def _bend(z: Array, bends: Array) -> Array:
    low_share, low, high_share, high = bends
    return np.asarray(z + low_share * _softplus(low - z) - high_share * _softplus(z - high))


def _bend_with_slopes(z: Array, bends: Array) -> tuple[Array, Array, Array]:
    """`_bend`, and its derivatives by z and by each of the four bends."""
    low_share, low, high_share, high = bends
    below, above = _softplus(low - z), _softplus(z - high)
    by_low, by_high = low_share * -np.expm1(-below), high_share * -np.expm1(-above)
    llrs = z + low_share * below - high_share * above
    return llrs, 1 - by_low - by_high, np.array([below, by_low, -above, by_high])
