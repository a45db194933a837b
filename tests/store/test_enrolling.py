import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from store.people import voice

from brevox import InputError, TooLittleSpeech
from brevox.model.agreement import weakest_link
from brevox.model.cautions import cautions
from brevox.model.comparison import compare, prepare_speaker
from brevox.model.policy import Policy
from brevox.store import (
    Claim,
    UnknownSpeaker,
    open_store,
    recent,
)
from brevox.store.names import checked_name


def test_a_stored_speaker_verifies_as_the_audio_does(store, model):
    store.enrol("ann", voice(0, 0))
    store.enrol("ann", voice(0, 1), mode="add")
    found = store.verify("ann", voice(0, 2), prior=0.1)
    direct = model.verify([voice(0, 0), voice(0, 1)], voice(0, 2), prior=0.1)
    assert found.llr == pytest.approx(direct.llr, abs=1e-4)
    assert (found.threshold, found.enrol_snr_db) == (direct.threshold, direct.enrol_snr_db)
    assert found.llr > 0 > store.verify("ann", voice(1, 0)).llr


def test_claims_verify_together_as_they_do_alone(store):
    store.enrol("ann", voice(0, 0))
    store.enrol("bob", voice(1, 0))
    trials = [("ann", 0, 0.5), ("bob", 0, 0.1), ("ann", 1, 0.9), ("bob", 1, 0.5)]
    claims = [Claim(name, voice(person, 1), Policy(prior)) for name, person, prior in trials]
    for claim, found in zip(claims, store.verify_each(claims), strict=True):
        alone = store.verify(claim.name, claim.source, prior=claim.policy.prior)
        assert found.llr == pytest.approx(alone.llr, abs=1e-4)
        assert (found.threshold, found.test_snr_db) == (alone.threshold, alone.test_snr_db)


def test_a_comparison_names_the_enrolment_that_stands_apart(model):
    def warnings(*takes):
        speaker = prepare_speaker(model, model.embed(*takes))
        return " ".join(cautions(compare(model, speaker, model.embed(voice(0, 2))), model.support))

    assert "number 2 against the rest" in warnings(voice(0, 0), voice(1, 0), voice(0, 1))
    assert "more than one person" not in warnings(voice(0, 0), voice(0, 1))


@given(st.lists(st.integers(0, 2), min_size=1, max_size=8))
def test_recordings_agree_only_if_they_are_one_persons(people):
    is_same = np.equal.outer(people, people)
    found = weakest_link(np.where(is_same, 8.0, -0.5))
    assert (found is None) == is_same.all()
    if found:
        assert len({person for row, person in enumerate(people) if row not in found.apart}) == 1


def test_the_same_audio_adds_no_evidence(store):
    once = store.enrol("ann", voice(0, 0))
    before = store.verify("ann", voice(0, 1)).llr
    again = store.enrol("ann", voice(0, 0), voice(0, 0), mode="add")
    assert (again.recordings, again.seconds) == (1, once.seconds)
    assert store.verify("ann", voice(0, 1)).llr == pytest.approx(before, abs=1e-4)
    assert once.warnings == []
    assert again.warnings == ["2 recording(s) repeat the audio of another, and were left out."]


def test_refused_audio_makes_no_store(store):
    with pytest.raises(TooLittleSpeech):
        store.enrol("ann", voice(0, 0), (np.zeros(16000), 16000))
    with pytest.raises(InputError, match="no audio"):
        store.enrol("ann")
    with pytest.raises(InputError, match="may have 200"):
        store.enrol("ann", *["unread.wav"] * 201)
    assert not store.path.parent.exists()


def test_names_stay_text(store, tmp_path):
    names = [
        "007",
        "7",
        "7.0",
        "NA",
        "null",
        "=1+1",
        "+44 20",
        "a'; --",
        "%",
        "../x",
        "Zoë",
        "张伟",
    ]
    for name in names:
        store.enrol(unicodedata.normalize("NFD", name), voice(0, 0))
    assert [one.name for one in store.speakers()] == sorted(names)
    assert [one.name for one in store.speakers(2, 3)] == sorted(names)[3:5]
    assert store.speakers(10**30, 10**30) == []
    store.export_speakers(tmp_path / "all.npz")
    other = open_store(tmp_path / "other.db")
    other.import_speakers(tmp_path / "all.npz")
    assert [other.speaker(name).name for name in names] == names


@pytest.mark.parametrize(
    "name", ["", " ", "\u200b", "a\0", "a\nb", "\x1b[2J", "a\u202eb", "\udcff", " a", "é" * 129, 7]
)
def test_unusable_names_are_refused_in_printable_words(name):
    with pytest.raises(InputError) as caught:
        checked_name(name)
    assert str(caught.value).isprintable()


def test_verifying_prepares_a_speaker_once_and_notices_other_writers(store, monkeypatch):
    prepared = []

    def counted(model, embeddings):
        prepared.append(len(embeddings))
        return prepare_speaker(model, embeddings)

    monkeypatch.setattr("brevox.store.store.prepare_speaker", counted)
    other = open_store(store.path, model=store.model)
    other.enrol("ann", voice(0, 0))
    assert store.verify("ann", voice(0, 2)) == store.verify("ann", voice(0, 2))
    model = store.model
    other.enrol("bob", voice(1, 0))
    store.verify("ann", voice(0, 2))
    assert prepared == [1]
    assert store.model is model
    other.remove("ann")
    with pytest.raises(UnknownSpeaker):
        store.verify("ann", voice(0, 2))
    other.enrol("ann", voice(1, 0))
    assert store.verify("ann", voice(0, 2)).llr < 0
    monkeypatch.setattr(recent, "MOST_RECORDINGS", 1)
    for name in ("bob", "ann"):
        store.verify(name, voice(0, 2))
    assert len(prepared) == 4
