import numpy as np
import pytest
from extractors.variability import draw, error, log_likelihood, random_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from brevox.extractors import BaumWelch, TotalVariability
from brevox.extractors.principal_axes import rough_loadings, scatter
from brevox.recipe import read_recipe


def rough(start, statistics, iterations):
    return rough_loadings(start, iterations, lambda projection: scatter(projection, [statistics]))


def test_with_equal_counts_a_rough_iteration_is_an_exact_one(rng):
    start, each = random_model(rng), np.float32(1000 * rng.uniform(1, 9, 12))
    counts = np.tile(each, (80, 1))
    sums = rng.normal(size=(80, 48)) * counts.repeat(4, axis=1) ** 0.5 * rng.uniform(1, 9, 48)
    statistics, wanted = BaumWelch(counts, sums.astype(np.float32)), start
    for _ in range(2):
        wanted = wanted.reestimated(wanted.accumulate([statistics]))
    found = rough(start.loadings_ * each[:, None, None] ** 0.5, statistics, 2)
    assert error(found, wanted.loadings_) < 1e-3


def test_scatters_add(rng):
    statistics, projection = draw(random_model(rng), 50, rng), rng.random((48, 5), np.float32)
    whole, parts = scatter(projection, [statistics]), scatter(projection, [statistics[:7]])
    parts += scatter(projection, [statistics[7:8], statistics[:0], statistics[8:]])
    assert parts.segments == whole.segments == 50
    for name in ("cross", "second", "counts"):
        assert error(getattr(parts, name), getattr(whole, name)) < 1e-5


def test_rough_iterations_lose_nothing_to_exact_ones(rng):
    truth = random_model(rng, components=32, dim=10, rank=30)
    truth.loadings_ *= np.geomspace(2, 0.3, 30, dtype=np.float32)
    seen, unseen = draw(truth, 600, rng, evenness=3), draw(truth, 200, rng, evenness=3)
    exact = TotalVariability(rank=15, iterations=5, rough_iterations=0).fit(seen)
    found = TotalVariability(rank=15, iterations=5).fit(seen)
    assert log_likelihood(found, unseen) > 0.99 * log_likelihood(exact, unseen)


@pytest.mark.parametrize(
    ("iterations", "exact"), [(1, 1), (2, 2), (3, 2), (5, 2), (6, 3), (20, 17)]
)
def test_the_last_iterations_are_exact(iterations, exact):
    assert TotalVariability(iterations=iterations).exact_iterations == exact
    assert TotalVariability(iterations=iterations, rough_iterations=99).exact_iterations <= 2


@pytest.mark.parametrize("paper", ["hong", "ben-kheder"])
def test_the_papers_train_by_exact_iterations_alone(paper):
    model = read_recipe(paper).extractors[0].total_variability
    assert model.exact_iterations == model.iterations


@given(st.integers(1, 40), st.sampled_from([5, 500, 360_000]), st.sampled_from([0.05, 1]))
def test_few_long_or_uneven_segments_still_train(count, frames, evenness):
    rng = np.random.default_rng(count)
    statistics = draw(random_model(rng), count, rng, frames, evenness)
    statistics.counts[:, 0] = statistics.sums[:, :4] = 0
    model = TotalVariability(rank=20).fit(statistics)
    assert_allclose(model.loadings_[0], 0)
    assert log_likelihood(model, statistics) > 0
