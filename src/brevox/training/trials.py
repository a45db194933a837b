"""Trials among held-out speakers, and their scores from back ends that never saw them."""

import copy
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from brevox.backend import Backend
from brevox.backend.groups import group_sums
from brevox.backend.scored import ScoredTrials
from brevox.backend.transforms import unit_length
from brevox.calibration.bounds import Bounds
from brevox.core.arrays import Array
from brevox.core.embeddings import Rows
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map
from brevox.core.progress import track
from brevox.training.copies import CLEAN, OWN_CHANNEL, seeded
from brevox.training.examples import Examples

_LEAST_SPEAKERS_TO_SPLIT = 30
_MOST_AXES, _VOICES_PER_AXIS = 20, 16
# Each fold copies most of the vectors.
_FOLDS_AT_ONCE = 2

NO_SECOND_SESSION = (
    "calibration needs speakers with two or more sessions, and no speaker has; "
    "add a second recording of some of them"
)


@dataclass(frozen=True)
class HeldOutTrials(Rows):
    enrol: Array
    test: Array
    """Rows of the examples, both in one fold."""
    is_target: Array


def draw_trials(examples: Examples, seed: int, draws: int) -> HeldOutTrials:
    """Random pairs of two sessions, within a fold, an impostor group and a speed.

    Copies through a shared channel meet only each other, so that the same room and microphone
    are as common among impostors as among targets.
    """
    rng, embeddings = seeded(seed, "trials"), examples.embeddings
    assert embeddings.speakers is not None
    assert embeddings.sessions is not None
    cells = _cells(examples)
    speakers, sessions = _codes(embeddings.speakers), _codes(embeddings.sessions)
    enrol, test = _pairs_within(_codes(cells, speakers), rng, draws)
    is_known = examples.people != ""
    targets = np.c_[enrol, test][(sessions[enrol] != sessions[test]) & is_known[enrol]]
    if len(targets) == 0:
        raise InputError(NO_SECOND_SESSION)
    # Impostors' durations must be like the targets', or calibration takes them for evidence.
    octaves = _codes(np.round(np.log2(embeddings.qualities.seconds)), examples.channels)
    wanted = np.bincount(octaves[targets.ravel()], minlength=octaves.max() + 1)
    chances = (wanted / np.bincount(octaves, is_known).clip(1))[octaves] * is_known
    rows = rng.choice(len(chances), draws, p=chances / chances.sum())
    enrol, test = (rows[side] for side in _pairs_within(cells[rows], rng, draws))
    impostors = np.c_[enrol, test][speakers[enrol] != speakers[test]]
    if len(impostors) == 0:
        raise InputError(
            "too few speakers to calibrate on: no held-out fold has two who can be each other's "
            "impostors; add speakers"
        )
    kinds = [_distinct(pairs) for pairs in (targets, impostors)]
    enrol, test = rng.permuted(np.concatenate(kinds), axis=1).T
    return HeldOutTrials(enrol, test, speakers[enrol] == speakers[test])


def with_like_impostors(examples: Examples) -> Examples:
    """Where no column gives impostor groups, split the speakers into two kinds of voice.

    Those are mostly the sexes. Impostors of the other sex are too easy, and a calibration
    that counted them would accept too many of the ones that a speaker really meets.
    """
    is_plain = (examples.speeds == 1) & (examples.channels == CLEAN) & (examples.people != "")
    people, codes = np.unique(examples.people[is_plain], return_inverse=True)
    if len(set(examples.groups)) > 1 or len(people) < _LEAST_SPEAKERS_TO_SPLIT:
        return examples
    voices = unit_length(group_sums(unit_length(examples.embeddings.vectors[is_plain]), codes))
    return replace(examples, groups=np.isin(examples.people, people[_halves(voices)]))


def _halves(voices: Array) -> Array:
    """From the main axis, turn towards the gap between two clusters, within the leading axes."""
    leading = min(_MOST_AXES, 1 + len(voices) // _VOICES_PER_AXIS)
    axes = np.linalg.svd(voices - voices.mean(axis=0), full_matrices=False).U[:, :leading]
    position = axes[:, 0]
    for _ in range(30):
        position = axes @ (axes.T @ np.tanh(2 * position / position.std()))
    return np.asarray(position > 0)


def trial_weights(examples: Examples, trials: HeldOutTrials) -> Array:
    """Trials with no, one and two degraded sides count equally, however many copies were made."""
    is_degraded = (examples.channels != CLEAN).astype(int)
    kinds = is_degraded[trials.enrol] + is_degraded[trials.test]
    return np.asarray(1 / np.bincount(kinds)[kinds])


def supported_bounds(examples: Examples, trials: HeldOutTrials) -> Bounds:
    def distinct_pairs(labels: Array, pairs: HeldOutTrials) -> int:
        codes = _codes(labels)
        return len(_distinct(np.c_[codes[pairs.enrol], codes[pairs.test]]))

    # Speakers may share session names, such as 1 and 2.
    sessions = _codes(examples.people, examples.occasions)
    return Bounds.of(
        session_pairs=distinct_pairs(sessions, trials[trials.is_target]),
        impostor_pairs=distinct_pairs(examples.people, trials[~trials.is_target]),
    )


def held_out_scores(backend: Backend, examples: Examples, trials: HeldOutTrials) -> ScoredTrials:
    trial_folds = examples.folds[trials.enrol]

    def score_fold(fold: int) -> tuple[Array, ScoredTrials]:
        unseen, wanted = examples.folds == fold, trial_folds == fold
        try:
            fitted = copy.deepcopy(backend).fit(examples.embeddings[~unseen])
        except InputError as error:
            raise InputError(f"with some speakers held out for calibration, {error}") from error
        # In order of cell, the trials crowd into few tiles of the score matrix.
        rows = np.flatnonzero(unseen)[np.argsort(_cells(examples)[unseen], kind="stable")]
        place = np.zeros(len(examples), int)
        place[rows] = np.arange(len(rows))
        enrol, test = place[trials.enrol[wanted]], place[trials.test[wanted]]
        return wanted, ScoredTrials.of(fitted, examples.embeddings[rows], enrol, test)

    folds = np.unique(trial_folds).tolist()
    runs = (parallel_map(score_fold, folds[run]) for run in blocks(len(folds), _FOLDS_AT_ONCE))
    parts = track(chain.from_iterable(runs), "Scoring held-out speakers", len(folds))
    return ScoredTrials.merge(list(parts))


def _distinct(pairs: Array) -> Array:
    """Sorted, whichever way round they came. Numbers sort far faster than rows do."""
    first, second = pairs.T
    base = pairs.max() + 1
    keys = np.unique(np.minimum(first, second) * base + np.maximum(first, second))
    return np.column_stack(np.divmod(keys, base))


def _cells(examples: Examples) -> Array:
    shared = np.where(examples.channels > OWN_CHANNEL, examples.channels, 0)
    return _codes(examples.folds, examples.groups, examples.speeds, shared)


def _codes(*columns: Array) -> Array:
    """A number for each distinct combination of values."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        values, inverse = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + inverse, return_inverse=True)[1]
    return codes


def _pairs_within(labels: Array, rng: np.random.Generator, draws: int) -> tuple[Array, Array]:
    """Random positions, each with a random partner of the same label."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    first = rng.integers(len(labels), size=draws)
    label = labels[first]
    return first, order[(np.cumsum(sizes) - sizes)[label] + rng.integers(sizes[label])]
