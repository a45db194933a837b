from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from backend.voices import draw_voices

from brevox.backend import Backend, Joint
from brevox.calibration.familiarity import Familiarity
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.model.parties import prepare_parties
from brevox.model.support import Support

RNG = np.random.default_rng(0)
TRAINING = draw_voices(RNG, dim=40, channels=True)
BACKEND, FAMILIARITY = Backend(scorer=Joint()).fit(TRAINING), Familiarity().fit(TRAINING)
SUPPORT = Support(bounds=None, familiarity=FAMILIARITY, population=None, validation=None)
DATA = draw_voices(RNG, 4, sessions=1, cuts=1, dim=40, channels=True)


def party(embeddings, *members):
    return prepare_parties(BACKEND, SUPPORT, embeddings, members)


def scores(parties):
    return parties.side.matrix(BACKEND.prepare(DATA))


def test_the_same_audio_twice_adds_nothing(rng):
    first = DATA[:1]
    trimmed = replace(
        first,
        vectors=first.vectors + 0.05 * rng.normal(size=40),
        qualities=replace(first.qualities, seconds=first.qualities.seconds - 1),
    )
    data = Embeddings.concatenate([first, trimmed, DATA[1:2]])
    once = party(data, [0, 2])
    for rows in permutations([0, 0, 1, 2]):
        again = party(data, rows)
        assert scores(again) == pytest.approx(scores(once))
        assert (again.recordings, again.qualities.seconds) == (2, once.qualities.seconds)


def test_parties_do_not_affect_each_other():
    members = [[0, 5], [1], [2, 3, 0]]
    alone = np.vstack([scores(party(DATA, rows)) for rows in members])
    assert scores(party(DATA, *members)) == pytest.approx(alone)
    singles = prepare_parties(BACKEND, SUPPORT, DATA, None)
    assert scores(singles)[1] == pytest.approx(alone[1], abs=1e-4)


def test_seconds_add_and_channel_qualities_average_over_the_speech():
    qualities = Qualities(np.array([1.0, 3]), np.array([3000.0, 7000]), np.array([10.0, 30]))
    pooled = party(replace(DATA[:2], qualities=qualities), [0, 1]).qualities
    assert (pooled.seconds, pooled.bandwidth_hz, pooled.snr_db) == (4, 6000, 25)


def test_a_party_is_as_unfamiliar_as_its_oddest_recording():
    data = replace(DATA[:3], vectors=DATA.vectors[:3] * np.array([[1], [1], [50]]))
    assert party(data, [0, 1], [1, 2]).familiarity == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize("members", [(0, 1), ([True, False],), ([0, -1],), ([0], [len(DATA)])])
def test_members_are_lists_of_rows_that_exist(members):
    with pytest.raises(InputError, match=r"row numbers for each|have rows 0 to"):
        party(DATA, *members)
