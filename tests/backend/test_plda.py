import numpy as np
import pytest
from backend.synthetic import (
    Population,
    dense_llr,
    never_falls,
    one_speaker_log_density,
    relative_error,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from brevox.backend import Cosine, LengthNorm, Plda
from brevox.core.errors import InputError


@pytest.fixture
def data(rng):
    return Population.random(rng).draw(rng, rng.integers(1, 6, 60))


@pytest.mark.parametrize("settings", [{}, {"rank": 2}, {"rank": 2, "shrinkage": 0.3}])
@pytest.mark.parametrize("enrolments", [1, 4])
def test_llr_matches_the_dense_gaussian(data, settings, enrolments):
    plda, vectors = Plda(**settings).fit(*data), data[0][: enrolments + 1]
    model = plda.prepare(vectors[:-1], groups=[0] * enrolments)
    test = plda.prepare(vectors[-1])
    assert model.matrix(test).item() == pytest.approx(dense_llr(plda, vectors))
    assert model.pairs(test).item() == pytest.approx(dense_llr(plda, vectors))


def test_history_ends_at_the_dense_log_likelihood(data):
    vectors, speakers = data
    plda = Plda(rank=2).fit(vectors, speakers)
    dense = sum(one_speaker_log_density(plda, vectors[speakers == s]) for s in set(speakers))
    assert plda.log_likelihoods_[-1] == pytest.approx(dense)


@pytest.mark.parametrize("rank", [3, None])
def test_parameters_are_recovered(rng, rank):
    truth = Population.random(rng)
    plda = Plda(rank=rank).fit(*truth.draw(rng, rng.integers(1, 8, 6000)))
    assert_allclose(plda.mean_, truth.mean, atol=0.1)
    assert relative_error(plda.between, truth.between) < 0.05
    assert relative_error(plda.within_, truth.within) < 0.03


@given(st.integers(0, 1000), st.integers(2, 20), st.integers(3, 12), st.booleans())
def test_em_never_lowers_the_likelihood(seed, dim, speakers, minimum_divergence):
    rng = np.random.default_rng(seed)
    data = Population.random(rng, dim, 2).draw(rng, [1, 4, *rng.integers(1, 5, speakers - 2)])
    plda = Plda(tolerance=0, minimum_divergence=minimum_divergence).fit(*data)
    assert never_falls(plda.log_likelihoods_)


def test_minimum_divergence_reaches_the_same_maximum_sooner(data):
    quick, slow = (
        Plda(rank=3, iterations=5000, tolerance=1e-9, minimum_divergence=choice).fit(*data)
        for choice in (True, False)
    )
    assert_allclose(quick.between, slow.between, atol=1e-3)
    assert len(quick.log_likelihoods_) < len(slow.log_likelihoods_)


def test_scores_ignore_an_affine_change_of_the_vectors(rng, data):
    vectors, speakers = data
    moved = vectors @ rng.normal(size=(6, 6)) + 100
    expected = Plda().fit(vectors, speakers).score(vectors[:9], vectors[9:])
    assert_allclose(Plda().fit(moved, speakers).score(moved[:9], moved[9:]), expected, atol=1e-6)


def test_full_shrinkage_is_cosine_scoring(data):
    plda = Plda(shrinkage=1).fit(*data)
    directions = LengthNorm().transform(data[0][:20] - plda.mean_)
    llrs = plda.score(directions + plda.mean_, directions + plda.mean_)
    cosines = Cosine().score(directions, directions)
    assert np.corrcoef(llrs.ravel(), cosines.ravel())[0, 1] == pytest.approx(1)


def test_one_speaker_is_refused(rng):
    with pytest.raises(InputError, match="at least two speakers"):
        Plda().fit(rng.normal(size=(5, 3)), ["a"] * 5)
