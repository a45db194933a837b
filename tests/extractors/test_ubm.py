import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from brevox.core.errors import InputError, NotFitted
from brevox.extractors import Ubm, densities


def random_ubm(rng, components=8, dim=5, offset=0.0):
    return Ubm(
        components=components,
        weights_=rng.dirichlet(np.full(components, 10)),
        means_=rng.normal(offset, 1.5, (components, dim)),
        variances_=rng.uniform(0.5, 2, (components, dim)),
    )


def draw(ubm, count, rng):
    chosen = rng.choice(ubm.components, count, p=ubm.weights_)
    return rng.normal(ubm.means_[chosen], np.sqrt(ubm.variances_[chosen])).astype(np.float32)


def slow_statistics(ubm, frames):
    standard = (frames[:, None] - ubm.means_) / np.sqrt(ubm.variances_)
    log_densities = (norm.logpdf(standard) - np.log(ubm.variances_) / 2).sum(axis=2)
    posteriors = softmax(np.log(ubm.weights_) + log_densities, axis=1)
    return posteriors.sum(axis=0), np.einsum("tc,tcd->cd", posteriors, standard).ravel()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("offset", [0, 1000])
def test_em_steps_match_scikit_learn(offset, rng):
    frames = draw(random_ubm(rng, offset=offset), 20000, rng)
    ubm = random_ubm(rng, offset=offset)
    oracle = GaussianMixture(
        8,
        covariance_type="diag",
        reg_covar=0,
        max_iter=3,
        init_params="random",
        weights_init=ubm.weights_,
        means_init=ubm.means_,
        precisions_init=1 / ubm.variances_,
    ).fit(frames.astype(float))
    history = [ubm.iterate(frames) for _ in range(3)]
    assert history[-1] == pytest.approx(oracle.lower_bound_, abs=1e-4)
    assert ubm.score(frames) == pytest.approx(oracle.score(frames.astype(float)), abs=1e-4)
    assert_allclose(ubm.weights_, oracle.weights_, atol=1e-5)
    assert_allclose(ubm.means_, oracle.means_, rtol=0, atol=1e-3)
    assert_allclose(ubm.variances_, oracle.covariances_, rtol=1e-3)


def test_fitting_never_lowers_the_likelihood_and_nears_the_truth(rng):
    truth = random_ubm(rng, components=6)
    frames = draw(truth, 10000, rng)
    ubm = Ubm(components=6, iterations=40).fit(frames)
    assert ubm.means_.shape == (6, 5)
    assert len(ubm.history_) == 40
    assert np.diff(ubm.history_).min() > -1e-5
    assert ubm.score(frames) > truth.score(frames) - 0.05


def test_the_seed_decides_the_model_and_the_thread_count_does_not(rng, monkeypatch):
    frames = draw(random_ubm(rng), 40000, rng)

    def fitted(seed, threads):
        monkeypatch.setenv("BREVOX_THREADS", threads)
        ubm = Ubm(components=4, iterations=2, seed=seed).fit(frames)
        return ubm.transform(np.split(frames, 50)).sums

    assert_array_equal(fitted(0, "1"), fitted(0, "3"))
    assert not np.allclose(fitted(0, "1"), fitted(1, "1"))


def test_constant_columns_and_repeated_frames_leave_a_usable_model(rng):
    frames = np.repeat(rng.normal(size=(3, 4)), 100, axis=0)
    frames[:, 0] = 5
    ubm = Ubm(components=8, iterations=3).fit(frames)
    assert (ubm.variances_ > 0).all()
    assert ubm.transform([rng.normal(size=(20, 4))]).counts.sum() == pytest.approx(20)


def test_a_component_without_frames_keeps_its_place(rng):
    ubm = random_ubm(rng)
    frames = draw(ubm, 2000, rng)
    ubm.means_[0] = 30
    ubm.iterate(frames)
    assert_array_equal(ubm.means_[0], 30)
    assert np.isfinite(ubm.score(frames))


def test_statistics_match_slow_mathematics_whatever_their_company(rng):
    ubm = random_ubm(rng, components=64, offset=50)
    segments = [draw(ubm, count, rng) for count in [1, 9000, *range(2, 40)]]
    found = ubm.transform(iter(segments))
    for row, frames in enumerate(segments):
        counts, sums = slow_statistics(ubm, frames)
        assert_allclose(found.counts[row], counts, rtol=1e-4, atol=1e-5)
        assert_allclose(found.sums[row], sums, rtol=1e-4, atol=5e-5 * np.sqrt(len(frames)))
    assert_allclose(ubm.transform(segments[-1:]).sums, found.sums[-1:], atol=1e-5)


def test_statistics_of_an_hour_are_the_sum_of_its_parts(rng):
    ubm = random_ubm(rng, components=64)
    frames = draw(ubm, 3600, rng)
    counts, sums = slow_statistics(ubm, frames)
    hour = ubm.transform([np.tile(frames, (100, 1))])
    assert_allclose(hour.counts[0] / 100, counts, rtol=1e-4)
    assert_allclose(hour.sums[0] / 100, sums, atol=2e-3)


def test_no_segments_give_no_rows(rng):
    assert random_ubm(rng).transform([]).sums.shape == (0, 40)


@pytest.mark.parametrize("method", ["iterate", "score", "transform"])
def test_use_before_fitting_is_refused(method):
    with pytest.raises(NotFitted, match="call fit"):
        getattr(Ubm(), method)(np.zeros((10, 5)))


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([np.zeros((10, 4))], "4 dimensions"),
        ([np.zeros((0, 5))], "non-empty"),
        ([np.full((10, 5), np.nan)], "NaN"),
        (np.zeros((10, 5)), r"pass \[frames\]"),
    ],
)
def test_bad_segments_are_refused(segments, message, rng):
    with pytest.raises(InputError, match=message):
        random_ubm(rng).transform(segments)


def test_too_few_frames_are_refused(rng):
    with pytest.raises(InputError, match="fewer components"):
        Ubm(components=64).fit(rng.normal(size=(100, 3)))


@pytest.mark.parametrize("has_scipy", [True, False])
def test_a_large_mixture_drops_only_negligible_posteriors(has_scipy, rng, monkeypatch):
    monkeypatch.setattr(densities, "_has_scipy", lambda: has_scipy)
    ubm = random_ubm(rng, components=203, dim=12)
    segments = [draw(ubm, count, rng) for count in (1, 2500, 3, 700, 41)]
    found = ubm.transform(segments)
    for row, frames in enumerate(segments):
        for ours, exact in zip(
            (found.counts[row], found.sums[row]), slow_statistics(ubm, frames), strict=True
        ):
            assert np.linalg.norm(ours - exact) < 3e-4 * np.linalg.norm(exact)
    assert (found.counts[0] == 0).any() == has_scipy
    assert_allclose(ubm.transform(segments[3:4]).sums, found.sums[3:4], atol=1e-4)


def test_a_large_mixture_learns_as_it_would_from_every_posterior(rng, monkeypatch):
    sparse = random_ubm(rng, components=200, dim=12)
    frames = draw(sparse, 10_000, rng)
    sparse.means_[0] = 30
    dense = copy.deepcopy(sparse)
    likelihood = sparse.iterate(frames)
    monkeypatch.setattr(densities, "_has_scipy", lambda: False)
    assert likelihood == pytest.approx(dense.iterate(frames), abs=1e-4)
    assert_allclose(sparse.means_, dense.means_, atol=1e-3)
    assert_allclose(sparse.variances_, dense.variances_, rtol=3e-3)
    assert sparse.weights_.min() > 0


def test_pruning_harder_at_first_costs_no_likelihood(rng, monkeypatch):
    truth = random_ubm(rng, components=200, dim=12)
    frames, unseen = draw(truth, 20_000, rng), draw(truth, 5000, rng)
    pruned = Ubm(components=200, iterations=3).fit(frames)
    monkeypatch.setattr(densities, "_has_scipy", lambda: False)
    exact = Ubm(components=200, iterations=3).fit(frames)
    assert pruned.score(unseen) == pytest.approx(exact.score(unseen), abs=0.005)


@pytest.mark.parametrize("components", [8, 200])
def test_members_are_the_frames_with_a_large_posterior(components, rng):
    ubm = random_ubm(rng, components)
    frames = draw(ubm, 2100, rng)
    logs = norm.logpdf(frames[:, None], ubm.means_, np.sqrt(ubm.variances_)).sum(axis=2)
    exact, found = softmax(logs + np.log(ubm.weights_), axis=1), np.zeros(logs.shape)
    for component, (rows, posteriors) in enumerate(ubm.members(frames, 0.01)):
        found[rows, component] = posteriors
    is_clear = abs(exact - 0.01) > 1e-5
    assert_allclose(found[is_clear], (exact * (exact > 0.01))[is_clear], atol=2e-4)
