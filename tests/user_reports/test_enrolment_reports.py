"""Faults that users of other toolkits met in enrolling one speaker from several recordings."""

from itertools import permutations

import numpy as np
import pytest
from store.conftest import model, store  # noqa: F401
from store.people import voice

from brevox import InputError
from brevox.store import ContradictingRecording, SpeakerExists, UnknownSpeaker

# ruff: noqa: F811


def test_row_23_the_order_of_enrolments_does_not_matter(store):
    takes = [(voice(0, take)[0][:end], 16000) for take, end in enumerate([20000, 45000, None])]
    llrs = []
    for number, order in enumerate(permutations(takes)):
        for count, take in enumerate(order):
            store.enrol(str(number), take, mode="add" if count else "new", force=True)
        llrs.append(store.verify(str(number), voice(0, 3)).llr)
    assert np.ptp(llrs) < 1e-9


def test_row_23_every_enrolment_counts_by_its_duration(model):
    long, short = voice(0, 0), (voice(0, 1)[0][:20000], 16000)
    alone = [model.verify(one, voice(0, 2)) for one in (long, short)]
    both = model.verify([long, short], voice(0, 2))
    assert both.enrol_seconds == pytest.approx(sum(one.enrol_seconds for one in alone))
    assert both.unbounded_llr != pytest.approx(alone[0].unbounded_llr)


def test_row_24_adding_and_replacing_are_explicit(store):
    first = store.enrol("ann", voice(0, 0))
    with pytest.raises(SpeakerExists, match="--add"):
        store.enrol("ann", voice(0, 1))
    for mode in ("add", "replace"):
        with pytest.raises(UnknownSpeaker):
            store.enrol("anne", voice(0, 1), mode=mode)
    with pytest.raises(InputError, match="new, add or replace"):
        store.enrol("ann", voice(0, 1), mode="merge")
    assert store.speakers() == [first]
    assert store.enrol("ann", voice(0, 1), mode="add").recordings == 2
    replaced = store.enrol("ann", voice(1, 0), mode="replace")
    assert (replaced.recordings, replaced.created) == (1, first.created)
    assert store.verify("ann", voice(1, 1)).llr > 0 > store.verify("ann", voice(0, 2)).llr


def test_row_24_another_voice_is_refused_unless_forced(store):
    store.enrol("ann", voice(0, 0))
    with pytest.raises(ContradictingRecording, match="earlier recordings of 'ann'"):
        store.enrol("ann", voice(0, 1), voice(1, 0), mode="add")
    with pytest.raises(ContradictingRecording):
        store.enrol("both", voice(0, 0), voice(1, 0), voice(0, 1), voice(1, 1))
    assert [(one.name, one.recordings) for one in store.speakers()] == [("ann", 1)]
    assert store.enrol("ann", voice(1, 0), mode="add", force=True).recordings == 2
    assert "more than one person" in " ".join(store.verify("ann", voice(0, 2)).warnings)
