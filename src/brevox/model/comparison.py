"""The evidence in one trial, before any decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.model.agreement import Disagreement, find_disagreement
from brevox.model.parties import Parties

if TYPE_CHECKING:
    from brevox.model.model import Model

_MOST_CHECKED_ENROLMENTS = 200
"""The check that they agree scores every pair."""


@dataclass(frozen=True)
class Comparison:
    llr: float
    unbounded_llr: float
    """As calibrated, before the bounds and the familiarities draw it towards zero."""
    enrol: Qualities
    test: Qualities
    """One row each."""
    enrol_familiarity: float
    test_familiarity: float
    """1 for audio like the training speech, falling to 0."""
    repeated_enrolments: int
    """Left out because they hold the same audio as another."""
    test_is_enrolled: bool
    """The test holds the same audio as an enrolment."""
    disagreement: Disagreement | None = None
    """If the enrolments sound like more than one person."""


@dataclass(frozen=True)
class KnownSpeaker:
    """One speaker's recordings, prepared once for any number of comparisons."""

    embeddings: Embeddings
    party: Parties
    disagreement: Disagreement | None


def prepare_speaker(model: "Model", embeddings: Embeddings) -> KnownSpeaker:
    model.require_support()
    if len(embeddings) == 0:
        raise InputError("a comparison takes at least one enrolment, and one test")
    rows, disagreement = np.arange(len(embeddings)), None
    if len(rows) > 1:
        checked = rows[:_MOST_CHECKED_ENROLMENTS]
        disagreement = find_disagreement(model, model.prepare(embeddings[checked]), checked)
    return KnownSpeaker(embeddings, model.prepare(embeddings, [rows]), disagreement)


def compare(model: "Model", speaker: KnownSpeaker, test: Embeddings) -> Comparison:
    return compare_each(model, [speaker], test)[0]


def compare_each(
    model: "Model", speakers: Sequence[KnownSpeaker], tests: Embeddings
) -> list[Comparison]:
    """Each speaker with the test in the same place."""
    model.require_support()
    if len(tests) != len(speakers):
        raise InputError("a comparison takes at least one enrolment, and one test")
    parties = model.prepare(tests)
    return [
        _comparison(model, speaker, parties[row : row + 1], tests.vectors[row : row + 1])
        for row, speaker in enumerate(speakers)
    ]


def _comparison(
    model: "Model", speaker: KnownSpeaker, questioned: Parties, vector: Array
) -> Comparison:
    support, known = model.require_support(), speaker.party
    score = known.side.pairs(questioned.side)
    llr = model.recipe.calibrator.transform(score, known.qualities, questioned.qualities)
    repeats = support.is_same_audio(speaker.embeddings.vectors, vector)
    return Comparison(
        llr=support.temper(llr, known.familiarity * questioned.familiarity).item(),
        unbounded_llr=llr.item(),
        enrol=known.qualities,
        test=questioned.qualities,
        enrol_familiarity=known.familiarity.item(),
        test_familiarity=questioned.familiarity.item(),
        repeated_enrolments=len(speaker.embeddings) - known.recordings.item(),
        test_is_enrolled=bool(repeats.any()),
        disagreement=speaker.disagreement,
    )
