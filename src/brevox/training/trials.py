"""Trials among held-out speakers, and their scores from back ends that never saw them."""

import copy
from dataclasses import dataclass

import numpy as np

from brevox.backend import Backend, score_trials
from brevox.core.arrays import Array
from brevox.core.embeddings import Rows
from brevox.core.errors import InputError
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.training.copies import OWN_CHANNEL, seeded
from brevox.training.examples import Examples

_TRIALS_OF_EACH_KIND = 200_000


@dataclass(frozen=True)
class HeldOutTrials(Rows):
    enrol: Array
    test: Array
    """Rows of the examples, both in one fold."""
    is_target: Array


def draw_trials(examples: Examples, seed: int) -> HeldOutTrials:
    """Random pairs of two sessions, within a fold, an impostor group and a speed.

    Copies through a shared channel meet only each other, so that the same room and microphone
    are as common among impostors as among targets.
    """
    rng, embeddings = seeded(seed, "trials"), examples.embeddings
    assert embeddings.speakers is not None
    assert embeddings.sessions is not None
    shared = np.where(examples.channels > OWN_CHANNEL, examples.channels, 0)
    cells = _codes(examples.folds, examples.groups, examples.speeds, shared)
    speakers, sessions = _codes(embeddings.speakers), _codes(embeddings.sessions)
    enrol, test = _pairs_within(_codes(cells, speakers), rng)
    targets = np.c_[enrol, test][sessions[enrol] != sessions[test]]
    if len(targets) == 0:
        raise InputError(
            "calibration needs speakers with two or more sessions, and no speaker has; "
            "add a second recording of some of them"
        )
    # Impostors are drawn from the rows of the targets, or the two kinds would differ in their
    # durations and qualities, which calibration would take for evidence.
    rows = rng.choice(targets.ravel(), _TRIALS_OF_EACH_KIND)
    enrol, test = (rows[side] for side in _pairs_within(cells[rows], rng))
    impostors = np.c_[enrol, test][speakers[enrol] != speakers[test]]
    if len(impostors) == 0:
        raise InputError(
            "too few speakers have two sessions for calibration on held-out speakers; "
            "add more, or lower `folds` in the recipe"
        )
    kinds = [np.unique(np.sort(pairs), axis=0) for pairs in (targets, impostors)]
    enrol, test = rng.permuted(np.concatenate(kinds), axis=1).T
    return HeldOutTrials(enrol, test, speakers[enrol] == speakers[test])


def held_out_scores(backend: Backend, examples: Examples, trials: HeldOutTrials) -> Array:
    scores, trial_folds = np.empty(len(trials)), examples.folds[trials.enrol]

    def score_fold(fold: int) -> None:
        unseen, wanted = examples.folds == fold, trial_folds == fold
        fitted = copy.deepcopy(backend).fit(examples.embeddings[~unseen])
        side, place = fitted.prepare(examples.embeddings[unseen]), np.cumsum(unseen) - 1
        scores[wanted] = score_trials(
            side, side, place[trials.enrol[wanted]], place[trials.test[wanted]]
        )

    folds = np.unique(trial_folds).tolist()
    list(track(parallel_map(score_fold, folds), "Scoring held-out speakers", len(folds)))
    return scores


def _codes(*columns: Array) -> Array:
    """A number for each distinct combination of values."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        values, inverse = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + inverse, return_inverse=True)[1]
    return codes


def _pairs_within(labels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random positions, each with a random partner of the same label."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    first = rng.integers(len(labels), size=_TRIALS_OF_EACH_KIND)
    label = labels[first]
    return first, order[(np.cumsum(sizes) - sizes)[label] + rng.integers(sizes[label])]
