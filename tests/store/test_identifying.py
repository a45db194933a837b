import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from store.people import crowd, voice

from brevox import InputError
from brevox.store import open_store
from brevox.store.gallery import banded_ranks
from brevox.store.screen import Screen


def exhaustive(model, people, test):
    rows = np.arange(len(people))
    return model.score(model.prepare(people), model.prepare(test), rows, 0 * rows)


def test_probabilities_follow_from_each_verification(store):
    for person in range(4):
        store.enrol(str(person), voice(person, 0))
    found = store.identify(voice(1, 1), prior=0.8, top=3)
    weights = {n: 0.8 / 4 * math.exp(store.verify(n, voice(1, 1)).llr) for n in "0123"}
    total = 0.2 + sum(weights.values())
    best = sorted(weights, key=weights.get, reverse=True)
    assert [one.name for one in found.candidates] == best[:3]
    assert [one.probability * total for one in found.candidates] == pytest.approx(
        [weights[name] for name in best[:3]]
    )
    assert found.nobody_probability == pytest.approx(0.2 / total)
    assert found.others_probability == pytest.approx(weights[best[3]] / total)
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["speaker"] == "1"


def test_a_stranger_is_nobody(store):
    assert store.identify(voice(0, 0)).decision == "nobody"
    store.enrol("ann", voice(0, 0))
    stranger = store.identify(voice(1, 0), max_error=0.4)
    assert (stranger.speaker, stranger.decision) == (None, "nobody")
    assert store.identify(voice(0, 1), max_error=0.4).decision == "identified"
    assert store.identify(voice(0, 1), max_error=1e-9).decision == "inconclusive"
    assert "same audio" in store.identify(voice(0, 0)).warnings[0]
    with pytest.raises(InputError, match="candidates"):
        store.identify(voice(0, 1), top=0)


def test_one_voice_under_two_names_names_neither(store):
    for name in ("ann", "anne"):
        store.enrol(name, voice(0, 0))
    assert store.identify(voice(0, 1)).speaker is None


@pytest.mark.parametrize("swapped", [False, True])
def test_a_screened_gallery_agrees_with_exhaustive_scoring(
    store, model, recalibrated, tmp_path, monkeypatch, swapped
):
    monkeypatch.setattr("brevox.store.gallery._REFINED_SPEAKERS", 500)
    monkeypatch.setattr("brevox.store.gallery._ROUGH_TERMS", 12)
    people = crowd(model, tmp_path / "crowd.npz", 3000)
    store.import_speakers(tmp_path / "crowd.npz", force=True)
    if swapped:
        open_store(store.path).replace_model(model := recalibrated)
    for person in range(6):
        test = model.embed(voice(person, 0))
        found, llrs = store.identify(test, top=3), exhaustive(model, people, test)
        best = np.argsort(-llrs)[:3]
        assert [one.name for one in found.candidates] == people.ids[best].tolist()
        assert [one.llr for one in found.candidates] == pytest.approx(llrs[best], abs=1e-5)
        assert found.nobody_probability == pytest.approx(1 / (1 + np.exp(llrs).mean()), abs=0.03)
        assert found.gallery_size == 3000
        assert "no audio can give one a probability above" in found.warnings[-1]


def test_the_index_follows_other_writers_one_speaker_at_a_time(store, model, tmp_path, monkeypatch):
    crowd(model, tmp_path / "crowd.npz", 1000)
    store.import_speakers(tmp_path / "crowd.npz", force=True)
    other = open_store(store.path)
    other.remove("person-0-00007")
    for person in (1, 2, 3):
        other.enrol(str(person), voice(person, 0))
    assert store.identify(voice(1, 0)).candidates[0].name == "1"

    sketched, sketch = [], Screen.sketch
    monkeypatch.setattr(Screen, "sketch", lambda s, v: sketched.append(v.members) or sketch(s, v))
    other.enrol("ann", voice(0, 0))
    assert store.identify(voice(0, 0)).candidates[0].name == "ann"
    assert [len(members) for members in sketched] == [1]
    other.remove("ann")
    found = store.identify(voice(0, 0), top=1000)
    assert found.gallery_size == 1002
    assert "ann" not in {one.name for one in found.candidates}


def test_screening_pools_a_speakers_recordings(store, monkeypatch):
    for module in ("scoring", "gallery"):
        monkeypatch.setattr(f"brevox.store.{module}.MOST_SCORED_WHOLE", 0)
    for person in range(4):
        store.enrol(str(person), *(voice(person, take) for take in range(1 + person)), force=True)
    found = store.identify(voice(2, 5), top=1)
    ratios = [math.exp(store.verify(name, voice(2, 5)).llr) for name in "0123"]
    assert found.speaker == "2"
    assert found.others_probability / found.nobody_probability == pytest.approx(
        (sum(ratios) - ratios[2]) / 4, rel=1e-3
    )


@given(st.integers(1, 10**7), st.integers(1, 1100))
def test_the_scored_ranks_stand_for_every_speaker_once(size, shortlist):
    ranks, stands_for = banded_ranks(size, shortlist)
    ends = np.cumsum(stands_for)
    assert ends[-1] == size
    assert ((ends - stands_for <= ranks) & (ranks < ends)).all()
    assert (stands_for[:shortlist] == 1).all()
