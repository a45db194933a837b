import numpy as np
import pytest
from backend.synthetic import (
    Population,
    dense_llr,
    equal_error_rate,
    never_falls,
    one_speaker_log_density,
    relative_error,
)
from numpy.testing import assert_allclose

from brevox.backend import ModifiedPrior, Plda
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError


def draw(rng, population, counts, exponent=1.0):
    seconds = np.exp(rng.uniform(0, np.log(60), np.sum(counts)))
    vectors, speakers = population.draw(rng, counts, (seconds / seconds.mean()) ** exponent)
    return vectors, speakers, Qualities(seconds)


def trained(data, **settings):
    vectors, speakers, qualities = data
    return ModifiedPrior(**settings).fit(vectors, speakers, qualities=qualities)


def weights(model, qualities):
    return (qualities.seconds / qualities.seconds.mean()) ** model.exponent_


@pytest.fixture
def data(rng):
    return draw(rng, Population.random(rng), rng.integers(1, 6, 60))


@pytest.mark.parametrize("exponent", [0.0, 0.5, 1.5])
def test_parameters_and_exponent_are_recovered(rng, exponent):
    truth = Population.random(rng)
    data = draw(rng, truth, rng.integers(2, 8, 4000), exponent)
    model = trained(data, rank=3)
    assert model.exponent_ == pytest.approx(exponent, abs=0.02)
    assert model.mean_seconds_ == pytest.approx(data[2].seconds.mean())
    assert relative_error(model.between, truth.between) < 0.06
    assert relative_error(model.within_, truth.within) < 0.04


def test_the_learned_exponent_is_the_most_likely(data):
    best = trained(data, rank=3)
    for step in (-0.03, 0.03):
        other = trained(data, rank=3, exponent=best.exponent_ + step)
        assert other.log_likelihoods_[-1] < best.log_likelihoods_[-1]


@pytest.mark.parametrize("exponent", [None, 0.7])
@pytest.mark.parametrize(("dim", "speakers"), [(6, 60), (40, 8)])
def test_em_never_lowers_the_likelihood(rng, exponent, dim, speakers):
    data = draw(rng, Population.random(rng, dim), rng.integers(1, 6, speakers))
    assert never_falls(trained(data, exponent=exponent).log_likelihoods_)


def test_em_stops_by_the_published_rule_at_the_dense_likelihood(data):
    vectors, speakers, qualities = data
    model = trained(data, rank=2, exponent=1)
    gains, u = np.diff(model.log_likelihoods_), weights(model, qualities)
    assert gains[-1] < 1e-3 <= gains[:-1].min()
    own = [speakers == speaker for speaker in set(speakers)]
    dense = sum(one_speaker_log_density(model, vectors[rows], u[rows]) for rows in own)
    assert model.log_likelihoods_[-1] == pytest.approx(dense)


def test_one_iteration_is_equation_9(data):
    vectors, speakers, qualities = data
    before, after = (trained(data, rank=2, exponent=1, iterations=n, tolerance=0) for n in (1, 2))
    eta, u = vectors - before.mean_, weights(before, qualities)
    projection = np.linalg.solve(before.within_, before.loading_)
    cross, moment = 0, 0
    for speaker in set(speakers):
        count, total = u[speakers == speaker].sum(), (u * (speakers == speaker)) @ eta
        covariance = np.linalg.inv(np.eye(2) + count * before.loading_.T @ projection)
        beta = covariance @ projection.T @ total
        cross += np.outer(total, beta)
        moment += count * (covariance + np.outer(beta, beta))
    loading = cross @ np.linalg.inv(moment)
    assert_allclose(after.between, loading @ loading.T)
    assert_allclose(after.within_, ((u * eta.T) @ eta - cross @ loading.T) / len(eta))


@pytest.mark.parametrize("scoring", ["plain", "exact"])
@pytest.mark.parametrize("enrolments", [1, 3])
def test_llr_matches_the_dense_gaussian(data, scoring, enrolments):
    model = trained(data, scoring=scoring)
    vectors, qualities = data[0][: enrolments + 1], data[2][: enrolments + 1]
    u = weights(model, data[2])[: enrolments + 1] if scoring == "exact" else None
    enrol = model.prepare(vectors[:-1], qualities[:-1], groups=[0] * enrolments)
    llr = enrol.matrix(model.prepare(vectors[-1:], qualities[-1:])).item()
    assert llr == pytest.approx(dense_llr(model, vectors, u))


@pytest.mark.parametrize("scoring", ["plain", "exact"])
def test_exponent_zero_is_gaussian_plda(data, scoring):
    vectors, speakers, qualities = data
    em = {"iterations": 7, "tolerance": 0, "minimum_divergence": False}
    model = trained(data, exponent=0, scoring=scoring, **em)
    expected = Plda(**em).fit(vectors, speakers).score(vectors, vectors)
    assert_allclose(model.score(vectors, vectors, qualities, qualities), expected, atol=1e-9)


def test_constant_durations_give_exponent_zero(data):
    assert trained((*data[:2], Qualities(np.full(len(data[0]), 3.3)))).exponent_ == 0


def test_exact_scoring_beats_gaussian_plda_on_its_own_model(rng):
    population = Population.random(rng, 20, 10)
    population.loading *= 0.4
    training = draw(rng, population, [6] * 1000)
    vectors, _, qualities = draw(rng, population, [2] * 400)
    trials = vectors[::2], vectors[1::2], qualities[::2], qualities[1::2]
    baseline = equal_error_rate(Plda(rank=10).fit(*training[:2]).score(*trials))
    exact = equal_error_rate(trained(training, rank=10, scoring="exact").score(*trials))
    assert exact < 0.8 * baseline


def test_missing_or_impossible_durations_are_refused(data):
    with pytest.raises(InputError, match="needs the seconds of speech"):
        ModifiedPrior().fit(*data[:2])
    with pytest.raises(InputError, match="durations must be positive"):
        trained(data, scoring="exact").prepare(data[0][:2], Qualities(np.array([1.0, 0.0])))
