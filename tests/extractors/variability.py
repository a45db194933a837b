"""Total-variability models and their statistics, by slow mathematics."""

import numpy as np

from brevox.extractors import BaumWelch, TotalVariability


def random_model(rng, components=12, dim=4, rank=5):
    loadings = rng.normal(0, 0.5 / np.sqrt(rank), (components, dim, rank))
    return TotalVariability(rank=rank, loadings_=loadings.astype(np.float32))


def draw(model, count, rng, frames=200, evenness=1.0):
    """Statistics of segments that follow the model. A low `evenness` favours few Gaussians."""
    components, dim, rank = model.loadings_.shape
    counts = frames * rng.dirichlet(np.full(components, evenness), count)
    shifts = rng.normal(size=(count, rank)) @ model.loadings_.reshape(-1, rank).T
    each = counts.repeat(dim, axis=1)
    sums = rng.normal(each * shifts, np.sqrt(each))
    return BaumWelch(counts.astype(np.float32), sums.astype(np.float32))


def slow_posterior(model, statistics):
    flat = model.loadings_.reshape(-1, model.rank).astype(float)
    each = statistics.counts.repeat(model.loadings_.shape[1], axis=1)
    covariances = np.linalg.inv([np.eye(model.rank) + flat.T * row @ flat for row in each])
    return np.einsum("nij,nj->ni", covariances, statistics.sums @ flat), covariances


def log_likelihood(model, statistics):
    """Up to a constant, with w integrated out."""
    means, covariances = slow_posterior(model, statistics)
    linear = statistics.sums @ model.loadings_.reshape(-1, model.rank).astype(float)
    return (np.vecdot(linear, means) + np.linalg.slogdet(covariances).logabsdet).mean() / 2


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
