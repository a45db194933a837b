import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from brevox.backend import Evidence, Factors, score_trials
from brevox.core.errors import InputError

PRECISIONS = ["shared", "few", "distinct"]


def evidence(rng, n, precisions, rank=3):
    table = rng.uniform(0, 5, (n, rank))
    choices = {"shared": 0, "few": rng.integers(0, min(n, 3), n), "distinct": slice(None)}
    return Evidence(rng.normal(size=(n, rank)), table[choices[precisions]])


def obvious_llrs(enrol, test):
    def f(a, p):
        return (a**2 / (1 + p) - np.log(1 + p)).sum(axis=-1) / 2

    a, p = (array[:, None] for array in np.broadcast_arrays(enrol.linear, enrol.precision))
    return f(a + test.linear, p + test.precision) - f(a, p) - f(test.linear, test.precision)


@pytest.mark.parametrize("enrol_precisions", PRECISIONS)
@pytest.mark.parametrize("test_precisions", PRECISIONS)
def test_every_path_gives_the_same_llrs(rng, enrol_precisions, test_precisions):
    enrol, test = evidence(rng, 20, enrol_precisions), evidence(rng, 300, test_precisions)
    expected = obvious_llrs(enrol, test)
    assert_allclose(enrol.matrix(test), expected, atol=1e-12)
    assert_allclose(test.matrix(enrol), expected.T, atol=1e-12)
    assert_allclose(enrol.pairs(test[:20]), expected.diagonal(), atol=1e-12)


def test_shared_precisions_need_a_product_hardly_wider_than_the_rank(rng):
    side = evidence(rng, 10, "shared", rank=50).pool(np.arange(10) // 2)
    assert [factors.values.shape for factors in side.factorise(side)] == [(5, 52)] * 2


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.sampled_from(PRECISIONS))
def test_pooling_adds(labels, precisions):
    groups = np.unique(labels, return_inverse=True)[1]
    side = evidence(np.random.default_rng(0), len(groups), precisions)
    members = groups == np.unique(groups)[:, None]
    summed = (members @ array for array in np.broadcast_arrays(side.linear, side.precision))
    expected = obvious_llrs(Evidence(*summed), side)
    assert_allclose(side.pool(groups).matrix(side), expected, atol=1e-12)


@pytest.mark.parametrize("groups", [[0, 2, 2], [-1, 0, 1], [0.0, 1.0, 2.0], list("abc"), [0, 1]])
def test_groups_must_number_the_models(rng, groups):
    with pytest.raises(InputError, match="groups"):
        evidence(rng, 3, "shared").pool(groups)


@pytest.mark.parametrize("precisions", [None, *PRECISIONS])
@pytest.mark.parametrize("dense_corner", [0, 40, 70])
def test_trial_lists_match_the_matrix_in_any_order(rng, monkeypatch, precisions, dense_corner):
    monkeypatch.setattr("brevox.backend.trials._TILE_ROWS", 32)
    enrol, test = (
        evidence(rng, n, precisions) if precisions else Factors(rng.normal(size=(n, 3)))
        for n in (70, 400)
    )
    scattered = rng.integers(0, [70, 400], (600, 2))
    trials = rng.permutation(np.vstack([scattered, np.argwhere(np.ones((dense_corner,) * 2))]))
    expected = enrol.matrix(test)[*trials.T]
    assert_allclose(score_trials(enrol, test, *trials.T), expected, atol=1e-12)


def test_a_sparse_list_never_needs_the_whole_matrix(rng):
    side, rows = evidence(rng, 200_000, "shared"), rng.permutation(200_000)
    scores = score_trials(side, side, np.arange(200_000), rows)
    assert_allclose(scores, side.pairs(side[rows]), atol=1e-12)


def test_an_empty_list_has_no_scores(rng):
    side = evidence(rng, 3, "shared")
    assert score_trials(side, side, [], []).shape == (0,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([3], "rows 0 to 2"), ([-1], "rows 0 to 2"), ([0.5], "integers"), ([0, 1], "one of each")],
)
def test_impossible_trials_are_refused(rng, rows, message):
    side = evidence(rng, 3, "shared")
    with pytest.raises(InputError, match=message):
        score_trials(side, side, rows, [0])


def test_sides_that_do_not_match_are_refused(rng):
    side = evidence(rng, 3, "shared")
    with pytest.raises(InputError, match="same model"):
        side.matrix(evidence(rng, 3, "shared", rank=4))
    with pytest.raises(InputError, match="one length"):
        side.pairs(side[:1])
