"""How far a sample's mean and covariance differ from a model's, beyond what chance explains."""

import numpy as np

from brevox.backend.covariance import Spectrum
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array

_NOTABLE_COSINE, _MOST_CHANCE = 0.15, 0.5
_SHIFT_VARIANCES = np.r_[0, np.geomspace(1e-3, 30, 60)]
# Unlabelled variation may be the speakers' or the channel's. Calling most of it the channel's
# errs towards weaker evidence.
_WITHIN_SHARE = 0.75


def pair_cosines(vectors: Array) -> Array:
    """Of each pair of rows about their mean, in the order of SciPy's condensed distances."""
    directions = unit_length(vectors - vectors.mean(axis=0))
    return np.asarray((directions @ directions.T)[~np.tri(len(vectors), dtype=bool)])


def count_voices(vectors: Array) -> float:
    """How many independent voices one vector per session is worth, for estimating a mean.

    Strangers' cosines spread evenly about their median, so the surplus of high ones over low
    ones comes from pairs that share a speaker or the very audio. Two or three voices also
    oppose each other about their mean, so the low ones can excuse only so much.
    """
    count, cosines = len(vectors), pair_cosines(vectors)
    if not cosines.any():
        return 1.0
    usual = np.median(cosines)
    high = cosines[cosines > min(usual, 0) + _NOTABLE_COSINE] - min(usual, 0)
    low = usual - cosines[cosines < usual - _NOTABLE_COSINE]
    chance = min(low.sum(), _MOST_CHANCE / np.sqrt(vectors.shape[1]) * len(cosines))
    return float(count**2 / (count + 2 * max(high.sum() - chance, 0)))


def credible_shift(mean: Array, variances: Array, count: float) -> Array:
    """The posterior mean of a shift, given the `mean` of `count` draws with these `variances`.

    The prior is N(0, τ² I) with the likeliest τ², so a mean that chance explains gives 0.
    """
    noise = variances / count + 1e-12 * variances.mean() + 1e-300
    priors = _SHIFT_VARIANCES * variances.mean()
    totals = priors[:, None] + noise
    prior = priors[(np.log(totals) + mean**2 / totals).sum(axis=1).argmin()]
    return np.asarray(mean * prior / (prior + noise))


def shift_from(centre: Array, vectors: Array, count: float) -> Array:
    """`credible_shift` where the model has no variances, and the vectors' own must serve."""
    return credible_shift(vectors.mean(axis=0) - centre, vectors.var(axis=0), count)


def widen(between: Array, within: Array, points: Array, count: float) -> tuple[Array, Array]:
    """Both covariances, grown in the directions where `points` vary more than they allow.

    Whitened, `count` draws in d dimensions reach variances of (1 + √(d / count))² by chance
    (Marchenko and Pastur). Only what lies beyond is added, and little of that while the voices
    are fewer than the dimensions, since it may then be one unusual speaker.
    """
    total = Spectrum.of(between + within, "total covariance")
    white = (points - points.mean(axis=0)) @ total.power(-0.5)
    variances, axes = np.linalg.eigh(white.T @ white / len(white))
    edge = (1 + np.sqrt(len(within) / count)) ** 2
    directions = total.power(0.5) @ axes
    weight = count / (count + len(within))
    excess = (directions * weight * np.maximum(variances - edge, 0)) @ directions.T
    return between + (1 - _WITHIN_SHARE) * excess, within + _WITHIN_SHARE * excess
