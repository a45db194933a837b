"""Scores of the calibration speakers, as if the back end had never met them.

A back end that was adapted to ten speakers has their mean at its centre and their segments in
its cohort. It scores them well below strangers, and a calibration fitted on those scores would
accept impostors. So speakers are dealt into folds, and the trials between two folds are scored
by a back end adapted without either.
"""

import logging
from collections.abc import Iterator

import msgspec
import numpy as np

from brevox.adaptation.back_end import join_cohort, shift_back_end
from brevox.adaptation.domain import Domain
from brevox.backend import Backend, is_long_version
from brevox.backend.scored import ScoredTrials
from brevox.backend.transforms import unit_length
from brevox.calibration.corrected import Corrected, Origin, Sample
from brevox.core.arrays import Array
from brevox.core.parallel import blocks
from brevox.core.progress import track
from brevox.formats.text import some
from brevox.model import Model
from brevox.training.examples import Examples
from brevox.training.trials import HeldOutTrials

log = logging.getLogger(__name__)

FOLDS = 5
_LEAST_SESSIONS = 3
_NOBODY = -1
_ROWS_AT_ONCE, _MOST_KNOWN_SESSIONS = 2048, 4000
# On a harsh channel, strangers pass the model's own limit for the same audio.
_IDENTICAL_COSINE = 0.98


def without_training_speakers(examples: Examples, model: Model) -> Examples:
    """Drop the speakers whose audio is in the cohort that training made. That cannot be undone."""
    origin = Corrected.of(model.recipe.calibrator).origin_
    cohort = (origin.backend if origin else model.recipe.backend).cohort
    if cohort is None or model.support is None:
        return examples
    strict = msgspec.structs.replace(model.support, same_audio_cosine=_IDENTICAL_COSINE)
    vectors, members = examples.embeddings.vectors, cohort.members.vectors
    repeats = [
        strict.is_same_audio(vectors[rows], members).any(axis=1)
        for rows in blocks(len(vectors), _ROWS_AT_ONCE)
    ]
    known = sorted(set(examples.people[np.concatenate(repeats)].tolist()) - {""})
    if known:
        log.warning("Left out, as the model was trained on their audio: %s", some(known))
    return examples[~np.isin(examples.people, known)]


def fold_pairs(examples: Examples, trials: HeldOutTrials) -> Iterator[tuple[list[int], Array]]:
    """Pairs of folds, each with a mask of the trials that it serves. Every trial has one."""
    folds, codes = np.unique(examples.folds, return_inverse=True)
    first, second = codes[trials.enrol], codes[trials.test]
    # Trials within a fold lose a second one too, so that targets fare no better than impostors.
    second = np.where(first == second, (first + 1) % len(folds), second)
    pairs = np.sort(np.c_[first, second])
    for pair in np.unique(pairs, axis=0):
        yield folds[pair].tolist(), (pairs == pair).all(axis=1)


def fair_scores(
    backend: Backend, origin: Origin | None, examples: Examples, trials: HeldOutTrials
) -> tuple[ScoredTrials, int]:
    """The scores, and how many adaptation sessions were found to be these speakers'."""
    if origin is None or ((owners := _owners(origin.sample, examples)) == _NOBODY).all():
        return _score(backend, examples, trials), 0
    parts, sample, pairs = [], origin.sample, list(fold_pairs(examples, trials))
    voices = Domain.of(sample).voices
    for pair, served in track(pairs, "Adapting without each speaker", len(pairs)):
        kept, fitted = ~np.isin(owners, pair), origin.backend
        if kept.sum() >= _LEAST_SESSIONS:
            rows = kept[sample.sessions]
            others = Sample(sample.vectors[rows], sample.qualities[rows], sample.sessions[rows])
            domain = Domain.of(others)
            # As many places as in the real cohort, or the scores would have another scale.
            fitted = join_cohort(shift_back_end(fitted, domain), domain, voices)
        parts.append((served, _score(fitted, examples, trials[served])))
    return ScoredTrials.merge(parts), int((owners != _NOBODY).sum())


def _score(backend: Backend, examples: Examples, trials: HeldOutTrials) -> ScoredTrials:
    return ScoredTrials.of(backend, examples.embeddings, trials.enrol, trials.test)


def _owners(sample: Sample, examples: Examples) -> Array:
    """For each adaptation session, the fold of the labelled speaker that it sounds like.

    Voices are compared, not names, which also finds a speaker's other recordings. A stranger
    taken for one of them is merely left out too.
    """
    is_long = is_long_version(sample.sessions, sample.qualities.seconds)
    unknown = sample.vectors[is_long][np.argsort(sample.sessions[is_long])]
    seconds = examples.embeddings.qualities.seconds
    known = examples[is_long_version(examples.occasions, seconds, speakers=examples.people)]
    known = known[:: 1 + len(known) // _MOST_KNOWN_SESSIONS]
    centre = unknown.mean(axis=0)
    directions = unit_length(known.embeddings.vectors - centre)
    among, same = directions @ directions.T, known.people[:, None] == known.people
    targets = among[same & ~np.eye(len(known), dtype=bool)]
    # Half way from the closest strangers to a typical pair of one speaker's sessions.
    threshold = (np.median(np.r_[targets, 1]) + np.quantile(among[~same], 0.95)) / 2
    cosines = unit_length(unknown - centre) @ directions.T
    return np.where(cosines.max(axis=1) > threshold, known.folds[cosines.argmax(axis=1)], _NOBODY)
