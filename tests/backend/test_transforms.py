import numpy as np
import pytest
from backend.synthetic import Population
from numpy.testing import assert_allclose
from sklearn.covariance import ShrunkCovariance
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from brevox.backend import Centre, Cosine, Lda, LengthNorm, Lw, Wccn, Whiten
from brevox.core.errors import InputError


@pytest.fixture
def data(rng):
    return Population.random(rng, rank=6).draw(rng, rng.integers(1, 8, 40))


def within_covariance(vectors, speakers):
    means = np.array([vectors[speakers == speaker].mean(axis=0) for speaker in speakers])
    return (vectors - means).T @ (vectors - means) / len(vectors)


def test_centring_subtracts_the_training_mean(data):
    vectors, _ = data
    assert_allclose(Centre().fit(vectors).transform(vectors[:3]), vectors[:3] - vectors.mean(0))


def test_length_norm_matches_scikit_learn_also_on_a_zero_vector(data):
    vectors = np.vstack([data[0], np.zeros(6)])
    assert_allclose(LengthNorm().transform(vectors), normalize(vectors))


def test_whitening_matches_pca_up_to_a_rotation(data):
    vectors, n = data[0], len(data[0])
    ours, theirs = Whiten().fit_transform(vectors), PCA(whiten=True).fit_transform(vectors)
    assert_allclose(ours @ ours.T, theirs @ theirs.T * n / (n - 1), atol=1e-9)


def test_shrunk_whitening_matches_scikit_learn(data):
    projection = Whiten(shrinkage=0.3).fit(data[0]).projection_
    precision = ShrunkCovariance(shrinkage=0.3).fit(data[0]).precision_
    assert_allclose(projection @ projection.T, precision, atol=1e-10)


def test_whitening_does_not_blow_up_directions_that_it_never_saw(rng):
    stage = Whiten().fit(rng.normal(size=(10, 50)))
    assert stage.rank_ == 9
    assert 0.5 < stage.transform(rng.normal(size=(100, 50))).std() < 2


def test_wccn_makes_the_within_speaker_covariance_the_identity(data):
    assert_allclose(within_covariance(Wccn().fit_transform(*data), data[1]), np.eye(6), atol=1e-10)


@pytest.mark.filterwarnings("ignore:Only one sample")
def test_lda_matches_scikit_learn_up_to_signs(data):
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(*data).scalings_[:, :4]
    ours = Lda(dimensions=4).fit(*data).projection_
    assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-9)


@pytest.mark.parametrize("iterations", [1, 3])
def test_lw_replays_each_iteration(data, iterations):
    expected, speakers = data
    for _ in range(iterations):
        variances, axes = np.linalg.eigh(within_covariance(expected, speakers))
        expected = normalize((expected - expected.mean(axis=0)) @ axes / np.sqrt(variances))
    ours = Lw(iterations=iterations).fit_transform(*data)
    assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-9)


def test_cosine_matches_scikit_learn(data):
    enrol, test = data[0][:5], data[0][5:]
    assert_allclose(Cosine().score(enrol, test), cosine_similarity(enrol, test))


def test_cosine_pools_directions_whatever_their_lengths():
    model = Cosine().prepare([[100, 0], [0, 1]], groups=[0, 0])
    assert model.pairs(Cosine().prepare([1, 1])) == pytest.approx([1])


def test_cosine_refuses_a_zero_vector():
    with pytest.raises(InputError, match="vector 1 is zero"):
        Cosine().prepare([[1, 0], [0, 0]])
