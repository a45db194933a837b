import numpy as np
import pytest
from backend.synthetic import never_falls, random_covariance, relative_error
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture

from brevox.backend import JointGmm
from brevox.core.errors import InputError


def draw(rng, counts, dim=3):
    """Long and short vectors from overlapping components, with their means and covariances."""
    means = 1.5 * np.arange(len(counts))[:, None] * np.ones(2 * dim)
    covariances = np.array([random_covariance(rng, 2 * dim) for _ in counts])
    pairs = np.vstack(list(map(rng.multivariate_normal, means, covariances, counts)))
    return pairs[:, :dim], pairs[:, dim:], means, covariances


def test_one_component_is_linear_regression(rng):
    long, short, *_ = draw(rng, [50, 50])
    expected = LinearRegression().fit(short, long).predict(short + 1)
    assert_allclose(JointGmm().fit(long, short).transform(short + 1), expected)


def test_the_mapping_is_the_conditional_mean(rng):
    """Integrates x p(x, y) numerically, so it shares no algebra with the code."""
    gmm = JointGmm(components=3).fit(*draw(rng, [200, 100, 300], dim=1)[:2])
    x = np.linspace(-20, 20, 4001)
    for y in (-1.0, 0.8, 2.5):
        z = np.column_stack([x, np.full_like(x, y)])
        parts = map(multivariate_normal, gmm.means_, gmm.covariances_)
        density = gmm.weights_ @ [part.pdf(z) for part in parts]
        assert gmm.transform([y]).item() == pytest.approx(x @ density / density.sum())


def test_the_mapping_is_equation_8(rng):
    long, short, *_ = draw(rng, [200, 100])
    gmm = JointGmm(components=2).fit(long, short)
    logits, estimates = [], []
    for weight, mean, cov in zip(gmm.weights_, gmm.means_, gmm.covariances_, strict=True):
        logits.append(np.log(weight) + multivariate_normal(mean[3:], cov[3:, 3:]).logpdf(short))
        slope = cov[:3, 3:] @ np.linalg.inv(cov[3:, 3:])
        estimates.append(short @ slope.T + mean[:3] - slope @ mean[3:])
    assert_allclose(gmm.transform(short), np.einsum("kn,knd->nd", softmax(logits, 0), estimates))


def test_parameters_are_recovered(rng):
    long, short, means, covariances = draw(rng, [3000, 5000, 2000])
    gmm = JointGmm(components=3).fit(long, short)
    order = gmm.means_.sum(axis=1).argsort()
    assert_allclose(gmm.weights_[order], [0.3, 0.5, 0.2], atol=0.01)
    assert_allclose(gmm.means_[order], means, atol=0.1)
    assert relative_error(gmm.covariances_[order], covariances) < 0.07


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_steps_match_scikit_learn(rng):
    long, short, *_ = draw(rng, [150, 150])
    start, ours = (JointGmm(components=2, iterations=n).fit(long, short) for n in (1, 4))
    theirs = GaussianMixture(
        2,
        reg_covar=0,
        max_iter=1,
        tol=1e9,
        warm_start=True,
        init_params="random",
        weights_init=start.weights_,
        means_init=start.means_,
        precisions_init=np.linalg.inv(start.covariances_),
    )
    for _ in range(3):
        theirs.fit(np.hstack([long, short]))
    assert_allclose(ours.covariances_, theirs.covariances_, atol=1e-9)
    assert ours.log_likelihoods_[-1] == pytest.approx(300 * theirs.lower_bound_)


@pytest.mark.parametrize("constant_column", [False, True])
def test_em_never_lowers_the_likelihood(rng, constant_column):
    long, short, *_ = draw(rng, [200, 200])
    if constant_column:
        short[:, 0] = 2
    assert never_falls(JointGmm(components=3).fit(long, short).log_likelihoods_)


def test_the_order_of_the_pairs_does_not_matter(rng):
    long, short, *_ = draw(rng, [100, 100])
    order = rng.permutation(200)
    expected = JointGmm(components=3).fit(long, short).transform(short)
    assert_allclose(
        JointGmm(components=3).fit(long[order], short[order]).transform(short), expected
    )


@pytest.mark.parametrize("components", [1, 3])
def test_fewer_pairs_than_dimensions_report_their_rank(rng, caplog, components):
    long, short, *_ = draw(rng, [12], dim=30)
    gmm = JointGmm(components=components).fit(long, short)
    assert gmm.rank_ <= 11
    assert f"rank {gmm.rank_} of 30" in caplog.text
    assert np.abs(gmm.transform(rng.normal(size=(20, 30)))).max() < 20


def test_shrinkage_helps_few_pairs_and_ends_in_a_scalar_slope(rng):
    long = rng.normal(size=(1000, 40))
    short = long + rng.normal(size=long.shape)
    raw, shrunk = (JointGmm(shrinkage=s).fit(long[:60], short[:60]) for s in (0, 1))
    errors = [relative_error(gmm.transform(short[60:]), long[60:]) for gmm in (raw, shrunk)]
    assert errors[1] < 0.75 < errors[0]
    slope = shrunk.transform(np.eye(40)) - shrunk.transform(np.zeros(40))
    assert_allclose(slope, 0.5 * np.eye(40), atol=0.03)


@pytest.mark.parametrize(("counts", "message"), [((5, 4), "in pairs"), ((3, 3), "two each")])
def test_unusable_pairs_are_refused(rng, counts, message):
    with pytest.raises(InputError, match=message):
        JointGmm(components=2).fit(*(rng.normal(size=(count, 2)) for count in counts))
