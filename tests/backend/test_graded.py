import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brevox.backend import Evidence, score_trials
from brevox.backend.graded import GradedEvidence


def draw(rng, count, precision, lowest, decades):
    """Evidence as the model itself gives it, at levels from 10^lowest over so many decades."""
    levels = 10 ** (lowest + decades * rng.random(count))
    p = np.outer(levels, precision)
    return GradedEvidence(np.sqrt(p + p**2) * rng.normal(size=p.shape), levels, precision)


def general(side):
    return Evidence(side.linear, np.outer(side.levels, side.precision))


def rounding(*sides):
    """The approximated terms are far larger than their sum."""
    size = sum((s.linear**2 / (1 + general(s).precision)).sum(axis=1).max() for s in sides)
    return 1e-6 * (1 + size)


@given(
    sizes=st.tuples(st.integers(1, 12), st.integers(1, 12) | st.integers(64, 80)),
    rank=st.integers(1, 100),
    strongest=st.floats(-3, 2),
    precision_decades=st.floats(0, 8),
    lowest=st.tuples(st.floats(-4, 1), st.floats(-4, 1)),
    decades=st.floats(0, 4),
)
@example(sizes=(9, 9), rank=40, strongest=0, precision_decades=0, lowest=(0, 0), decades=0)
@example(sizes=(12, 12), rank=64, strongest=2, precision_decades=1, lowest=(-4, 1), decades=4)
@example(sizes=(1, 99), rank=64, strongest=2, precision_decades=3, lowest=(1, -4), decades=4)
@example(sizes=(70, 3), rank=9, strongest=0, precision_decades=0, lowest=(0, 0), decades=0)
def test_matrix_and_pairs_equal_the_general_formula(
    sizes, rank, strongest, precision_decades, lowest, decades
):
    rng = np.random.default_rng(0)
    precision = np.logspace(strongest, strongest - precision_decades, rank)
    enrol, test = (draw(rng, sizes[k], precision, lowest[k], decades) for k in range(2))
    i, j = np.indices(sizes).reshape(2, -1)
    expected = general(enrol)[i].pairs(general(test)[j])
    assert enrol[i].pairs(test[j]) == pytest.approx(expected, rel=1e-8, abs=1e-6)
    assert enrol.matrix(test).ravel() == pytest.approx(expected, abs=rounding(enrol, test))


def test_pooling_adds_evidence(rng):
    precision, groups = np.linspace(3, 0.1, 7), np.arange(12) % 5
    enrol, test = draw(rng, 12, precision, -1, 2), draw(rng, 6, precision, -1, 2)
    expected = general(enrol).pool(groups).matrix(general(test))
    assert enrol.pool(groups).matrix(test) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sizes", [(300, 300), (3, 300)])
@pytest.mark.parametrize("trials", [100, 20_000])
def test_long_lists_equal_the_general_formula_to_single_precision(rng, sizes, trials):
    enrol, test = (draw(rng, size, np.geomspace(6, 0.2, 150), -3, 3.5) for size in sizes)
    i, j = rng.integers(0, sizes, (trials, 2)).T
    expected = general(enrol)[i].pairs(general(test)[j])
    assert score_trials(enrol, test, i, j) == pytest.approx(expected, abs=rounding(enrol, test))
