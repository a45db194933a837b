import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from brevox.calibration import logistic_regression
from brevox.core.errors import InputError


def trials(rng, n=2000):
    targets = rng.random(n) < 0.2
    return rng.normal(size=(n, 3)) + np.outer(targets, [2, 0.5, 0]), targets


def llrs(design, targets, **settings):
    coefficients = logistic_regression(design, targets, **settings)
    return coefficients[0] + design @ coefficients[1:]


@pytest.mark.parametrize("prior", [0.5, 0.01])
@pytest.mark.parametrize("ridge", [0, 0.01])
def test_matches_scikit_learn(rng, prior, ridge):
    design, targets = trials(rng)
    weights = rng.uniform(0, 2, len(design))
    totals = np.where(targets, weights[targets].sum(), weights[~targets].sum())
    shares = weights / totals * np.where(targets, prior, 1 - prior)
    scaled = design / np.sqrt(np.cov(design.T, aweights=shares, bias=True).diagonal())
    oracle = LogisticRegression(C=1 / (ridge or 1e-12), solver="newton-cholesky", tol=1e-12)
    log_odds = oracle.fit(scaled, targets, shares).decision_function(scaled)
    ours = llrs(design, targets, prior=prior, weights=weights, ridge=ridge)
    assert_allclose(ours, log_odds - np.log(prior / (1 - prior)), atol=1e-5)


@given(st.floats(-6, 6), st.floats(-1000, 1000))
def test_llrs_ignore_the_scale_and_offset_of_the_scores(log_scale, offset):
    design, targets = trials(np.random.default_rng(0), 200)
    assert_allclose(
        llrs((design + offset) * 10**log_scale, targets), llrs(design, targets), atol=1e-6
    )


def test_llrs_ignore_the_order_and_the_balance_of_the_trials(rng):
    design, targets = trials(rng)
    rows = rng.permutation(np.r_[np.arange(len(design)), np.flatnonzero(~targets)])
    expected = logistic_regression(design, targets)
    assert_allclose(logistic_regression(design[rows], targets[rows]), expected, atol=1e-9)


def test_constant_and_repeated_columns_change_nothing(rng):
    design, targets = trials(rng)
    padded = np.column_stack([design, design[:, 0], np.full(len(design), 0.1)])
    assert_allclose(llrs(padded, targets), llrs(design, targets), atol=1e-6)
    assert logistic_regression(padded, targets)[-1] == 0


def test_constant_scores_carry_no_evidence():
    assert_allclose(logistic_regression(np.ones((3, 1)), [1, 0, 0], prior=0.1), 0, atol=1e-9)


def test_separable_scores_get_the_odds_that_their_number_supports(caplog):
    targets = np.arange(200) < 100
    assert_allclose(np.abs(llrs(targets[:, None] * 1.0, targets)), np.log(101), rtol=1e-6)
    assert "no errors" in caplog.text


def test_scores_that_only_touch_stay_finite():
    result = llrs(np.array([[-1.0], [0], [0], [1]]), [0, 0, 1, 1])
    assert_allclose(result[1:3], 0, atol=1e-6)
    assert 0 < result[3] < 30


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([1, 1, 1], {}, "no non-target"),
        ([0, 1, 0], {"weights": [1, 0, 1]}, "no target"),
        ([0, 1, 2], {}, "True or 1"),
        (["target", "nontarget", "target"], {}, "True or 1"),
        ([0, 1], {}, "one per row"),
        ([0, 1, 0], {"weights": [1, -1, 1]}, "not negative"),
        ([0, 1, 0], {"prior": 1}, "prior"),
    ],
)
def test_unusable_trials_are_refused(labels, settings, message):
    with pytest.raises(InputError, match=message):
        logistic_regression([[1], [2], [3]], labels, **settings)
