"""Logistic regression whose output is a log-likelihood ratio.

With q = w₀ + design · w and the prior π, it minimises

    π mean_target log(1 + e^−(q + logit π)) + (1 − π) mean_non-target log(1 + e^(q + logit π)),

which at π = ½ is Cllr in nats. How many trials each class has does not matter.
"""

import logging

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.inputs import as_column
from brevox.core.arrays import Array, as_rows
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map

log = logging.getLogger(__name__)

BLOCK_TRIALS = 8192
_LEAST_RIDGE = 1e-10
"""Too small to move a proper minimum, but settles columns that repeat each other."""
_LEAST_SPREAD = 1e-10
"""A column that varies by less than this share of its mean is constant."""
_CONVERGED = 1e-13
_MAX_STEPS = 100


def logistic_regression(
    design: ArrayLike,
    is_target: ArrayLike,
    *,
    prior: float = 0.5,
    weights: ArrayLike | None = None,
    ridge: float = 0.0,
) -> Array:
    """(1 + k,) coefficients for the (n_trials, k) `design`: the offset w₀, then w.

    `weights` say how much each trial counts within its class. `ridge` adds ½ ridge |w|² to
    the cost, measured on columns scaled to unit variance. A constant column gets 0.

    If the classes can be separated the cost has no minimum. The labels are then softened by
    Laplace's rule of succession, so that n trials support odds of about n to 1.
    """
    rows = as_rows(design, "calibration terms")
    targets = _as_labels(is_target, len(rows))
    if not (0 < prior < 1 and ridge >= 0):
        raise InputError(f"need 0 < prior < 1 and ridge >= 0, not {prior} and {ridge}")
    shares = trial_shares(targets, weights, prior)
    if not (counted := shares > 0).all():
        rows, targets, shares = rows[counted], targets[counted], shares[counted]

    centre = shares @ rows
    parts = blocks(len(rows), BLOCK_TRIALS)
    spread = np.sqrt(sum(shares[part] @ (rows[part] - centre) ** 2 for part in parts))
    varies = spread > _LEAST_SPREAD * np.abs(centre)
    columns = np.ones((1 + varies.sum(), len(rows)))
    for part in parts:
        columns[1:, part] = (rows[part] - centre).T[varies] / spread[varies, None]
    penalty = np.r_[0, np.full(varies.sum(), max(ridge, _LEAST_RIDGE))]

    solution = _newton(columns, targets.astype(np.float64), shares, penalty)
    log_odds = solution @ columns
    if not ridge and varies.any() and log_odds[targets].min() > log_odds[~targets].max():
        log.warning("the calibration trials hold no errors, so LLRs are cautious; add more trials")
        softened = np.where(targets, 1 - 1 / (targets.sum() + 2), 1 / ((~targets).sum() + 2))
        solution = _newton(columns, softened, shares, penalty)

    slopes = np.zeros(len(centre))
    slopes[varies] = solution[1:] / spread[varies]
    return np.concatenate([[solution[0] - slopes @ centre - np.log(prior / (1 - prior))], slopes])


def _as_labels(is_target: ArrayLike, length: int) -> Array:
    labels = as_column(is_target, "the target labels", length)
    if labels.dtype.kind not in "biuf" or not ((labels == 0) | (labels == 1)).all():
        raise InputError("target labels must be True or 1 for the same speaker, else False or 0")
    return labels.astype(bool)


def trial_shares(targets: Array, weights: ArrayLike | None, prior: float) -> Array:
    """Weights that sum to `prior` over the targets and to the rest of 1 over the others."""
    n = len(targets)
    given = np.ones(n) if weights is None else as_column(weights, "weights", n).astype(np.float64)
    if not (np.isfinite(given) & (given >= 0)).all():
        raise InputError("trial weights must be finite and not negative")
    target_total, other_total = given @ targets, given @ ~targets
    if not (target_total and other_total):
        missing = "non-target" if target_total else "target"
        raise InputError(f"calibration found no {missing} trials; it needs both kinds")
    return np.asarray(given * np.where(targets, prior / target_total, (1 - prior) / other_total))


def weighted_scatter(rows: Array, weights: Array) -> Array:
    """Σ w x xᵀ, without a second copy of the rows."""

    def scatter(part: slice) -> Array:
        scaled = rows[part] * np.sqrt(weights[part, None])
        return np.asarray(scaled.T @ scaled)

    return np.asarray(sum(parallel_map(scatter, blocks(len(rows), BLOCK_TRIALS))))


def _newton(columns: Array, labels: Array, shares: Array, penalty: Array) -> Array:
    """Minimise the cross-entropy of sigmoid(w @ columns), halving any step that overshoots."""
    label_moment = columns @ (shares * labels)

    def evaluate(w: Array) -> tuple[float, Array]:
        z = w @ columns
        tail = np.exp(-np.abs(z))
        softplus = np.maximum(z, 0) + np.log1p(tail)
        cost = shares @ softplus - w @ label_moment + penalty @ w**2 / 2
        return float(cost), np.where(z > 0, 1, tail) / (1 + tail)

    w = np.zeros(len(columns))
    cost, probability = evaluate(w)
    for _ in range(_MAX_STEPS):
        expected = shares * probability
        gradient = columns @ expected - label_moment + penalty * w
        hessian = weighted_scatter(columns.T, expected * (1 - probability)) + np.diag(penalty)
        step = np.linalg.lstsq(hessian, gradient)[0]
        while gradient @ step > _CONVERGED:
            new_cost, probability = evaluate(w - step)
            if new_cost < cost:
                break
            step /= 2
        else:
            return np.asarray(w - step)
        w, cost = w - step, new_cost
    log.warning("calibration did not converge in %d steps", _MAX_STEPS)
    return w
