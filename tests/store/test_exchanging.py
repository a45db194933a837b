"""Speakers and models that move between stores."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from store.people import crowd, voice

from brevox import InputError
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.store import ContradictingRecording, SpeakerExists, open_store


@pytest.fixture
def other_extractor(model):
    other = copy.deepcopy(model)
    other.recipe.extractors.reverse()
    other.forget_derived()
    return other


def test_an_export_carries_its_model_to_a_new_store(store, tmp_path):
    store.enrol("ann", voice(0, 0), voice(0, 1))
    store.enrol("bob", voice(1, 0))
    assert store.export_speakers(tmp_path / "ann.npz", ["ann"]) == 1
    assert set(read_embeddings(tmp_path / "ann.npz").speakers) == {"ann"}
    assert open_store(tmp_path / "new.db").import_speakers(tmp_path / "ann.npz") == 1
    assert open_store(tmp_path / "new.db").verify("ann", voice(0, 2)) == store.verify(
        "ann", voice(0, 2)
    )


def test_an_import_takes_everybody_or_nobody(store, model, tmp_path):
    source, file = open_store(tmp_path / "source.db", model=model), tmp_path / "all.npz"
    source.enrol("ann", voice(2, 0))
    source.enrol("bob", voice(1, 0))
    source.export_speakers(file)
    store.enrol("bob", voice(0, 0))
    with pytest.raises(SpeakerExists):
        store.import_speakers(file)
    with pytest.raises(ContradictingRecording):
        store.import_speakers(file, mode="add")
    assert store.count() == 1
    assert store.import_speakers(file, mode="replace") == 2
    assert store.verify("bob", voice(1, 1)).llr > 0


def test_unsuitable_embeddings_are_refused(store, model, tmp_path):
    people, own = crowd(model, tmp_path / "crowd.npz", 3), model.extractor_fingerprint
    for embeddings, extractor, force, cause in [
        (people, "another", True, "another extractor"),
        (replace(people, vectors=1e3 * people.vectors), own, False, "unlike the speech"),
        (people, None, False, "does not say which extractor"),
        (replace(people, vectors=people.vectors[:, 1:]), None, True, "another extractor"),
        (replace(people, vectors=1e300 * people.vectors.astype(float)), own, True, "too large"),
        (replace(people, speakers=None), own, True, "name the speaker"),
        (replace(people, speakers=np.array(["a", "b", "c\n"])), own, True, "control character"),
        (replace(people, qualities=replace(people.qualities, snr_db=None)), own, True, "snr_db"),
    ]:
        write_embeddings(tmp_path / "bad.npz", embeddings, extractor)
        with pytest.raises(InputError, match=cause):
            store.import_speakers(tmp_path / "bad.npz", force=force)
    assert not store.path.exists()


def test_an_export_never_replaces_the_store(model, tmp_path):
    store = open_store(tmp_path / "speakers.npz", model=model)
    store.enrol("ann", voice(0, 0))
    with pytest.raises(InputError, match="the store itself"):
        store.export_speakers(store.path)
    assert store.count() == 1


def test_a_recalibrated_model_replaces_the_stores_own_only_when_told(store, recalibrated):
    store.enrol("ann", voice(0, 0))
    before = store.verify("ann", voice(0, 1)).llr
    with pytest.raises(InputError, match="set-model"):
        open_store(store.path, model=recalibrated)
    open_store(store.path).replace_model(recalibrated)
    after = store.verify("ann", voice(0, 1))
    assert after.model == "recalibrated"
    assert after.llr == pytest.approx(recalibrated.verify(voice(0, 0), voice(0, 1)).llr, abs=1e-4)
    assert abs(after.llr - before) > 0.01


def test_another_extractor_is_refused(store, other_extractor, tmp_path):
    store.enrol("ann", voice(0, 0))
    store.export_speakers(tmp_path / "all.npz")
    for refused in (
        lambda: store.replace_model(other_extractor),
        lambda: open_store(store.path, model=other_extractor),
        lambda: open_store(tmp_path / "b.db", model=other_extractor).import_speakers(
            tmp_path / "all.npz", force=True
        ),
    ):
        with pytest.raises(InputError, match="another extractor"):
            refused()
    assert open_store(store.path).model.name == "tiny"
