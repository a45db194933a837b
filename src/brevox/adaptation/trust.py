"""What a model may still claim once it has moved."""

import msgspec
import numpy as np
from scipy.special import expit

from brevox.adaptation.moments import shift_from
from brevox.calibration.bounds import Bounds
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings

NEGLIGIBLE_DRIFT = 0.75
"""In nats. LLRs that are off by this much add about 0.02 to Cllr."""
PROVISIONAL_ODDS = 20
"""The limit on a likelihood ratio that no labelled trials stand behind. It earns no decision."""

_RIDGE_SHARE = 0.01


def drift(before: Array, after: Array) -> float:
    """The root mean square change of LLRs, weighted to those near even odds, where it matters."""
    weights = sum(expit(llrs) * expit(-llrs) for llrs in (before, after)) + 1e-12
    return float(np.sqrt(np.average(np.square(after - before), weights=weights)))


def provisional(bounds: Bounds) -> Bounds:
    limit = float(np.log(PROVISIONAL_ODDS))
    return Bounds(lowest=max(bounds.lowest, -limit), highest=min(bounds.highest, limit))


def move_familiarity(
    familiarity: Familiarity, embeddings: Embeddings, voices: float
) -> Familiarity:
    """Centred on the domain, and expecting its distances. It never grows stricter, since a few
    speakers understate how much voices vary."""
    mean = familiarity.mean_ + shift_from(familiarity.mean_, embeddings.vectors, voices)
    moved = msgspec.structs.replace(familiarity, mean_=mean)
    design = moved.design(embeddings)
    ridge = _RIDGE_SHARE * len(design) * np.eye(design.shape[1])
    errors = moved.log_distances(embeddings) - design @ moved.expected_
    step = np.linalg.solve(design.T @ design + ridge, design.T @ errors)
    moved.expected_ = moved.expected_ + voices / (voices + 1) * step
    # The limit lies at about four times a typical oddness.
    moved.limit_ = max(moved.limit_, 4 * float(np.median(moved.oddness(embeddings))))
    return moved


def new_familiarity(embeddings: Embeddings, folds: Array) -> Familiarity:
    """With a limit that held-out speakers pass too: they lie further out than those fitted."""
    familiarity = Familiarity().fit(embeddings)
    for fold in np.unique(folds):
        oddness = Familiarity().fit(embeddings[folds != fold]).oddness(embeddings[folds == fold])
        familiarity.limit_ = max(familiarity.limit_, float(np.quantile(oddness, 0.99)))
    return familiarity
