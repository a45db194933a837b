"""Data from known models, and the slow, obvious mathematics to check against."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_curve

from brevox.core.embeddings import Embeddings, Qualities


def random_covariance(rng, dim):
    root = rng.normal(size=(dim, 2 * dim))
    return root @ root.T / (2 * dim)


@dataclass
class Population:
    """Speakers as PLDA sees them."""

    mean: np.ndarray
    loading: np.ndarray
    within: np.ndarray

    @classmethod
    def random(cls, rng, dim=6, rank=3):
        return cls(rng.normal(size=dim), rng.normal(size=(dim, rank)), random_covariance(rng, dim))

    @property
    def between(self):
        return self.loading @ self.loading.T

    def draw(self, rng, counts, weights=1.0):
        """Vectors and speakers. A vector's residual covariance is `within` over its weight."""
        speakers = np.repeat(np.arange(len(counts)), counts)
        voices = rng.normal(size=(len(counts), self.loading.shape[1])) @ self.loading.T
        residuals = rng.multivariate_normal(0 * self.mean, self.within, len(speakers))
        residuals /= np.sqrt(np.reshape(weights, (-1, 1)))
        return self.mean + voices[speakers] + residuals, speakers


def with_cuts(rng, long, speakers, cutters, long_seconds=60.0):
    """Each long vector as a session, with a cut by each of `cutters`, {seconds: function}."""
    n = len(long)
    vectors = np.vstack([long, *(cut(rng, long) for cut in cutters.values())])
    seconds = np.repeat([long_seconds, *cutters], n)
    sessions = np.arange(len(vectors)) % n
    ids = np.arange(len(vectors)).astype(str)
    return Embeddings(vectors, Qualities(seconds), ids, speakers[sessions], sessions)


def fit(stage, data):
    return stage.fit(data.vectors, data.speakers, sessions=data.sessions, qualities=data.qualities)


def one_speaker_log_density(plda, vectors, weights=None):
    weights = np.ones(len(vectors)) if weights is None else weights
    shared = np.kron(np.ones((len(vectors),) * 2), plda.between)
    covariance = shared + block_diag(*(plda.within_ / u for u in weights))
    return multivariate_normal(cov=covariance).logpdf((vectors - plda.mean_).ravel())


def dense_llr(plda, vectors, weights=None):
    """Of the last vector against all the others."""
    weights = np.ones(len(vectors)) if weights is None else weights
    together, enrol, test = (
        one_speaker_log_density(plda, vectors[rows], weights[rows])
        for rows in (slice(None), slice(-1), slice(-1, None))
    )
    return together - enrol - test


def equal_error_rate(scores):
    """Of a square matrix whose diagonal holds the target trials."""
    false_alarms, hits, _ = roc_curve(np.eye(len(scores)).ravel(), scores.ravel())
    return float(np.maximum(false_alarms, 1 - hits).min())


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def never_falls(history):
    return len(history) > 2 and np.diff(history).min() > -1e-10 * np.abs(history).max()
