"""Faults that users of other toolkits met in enrolling one speaker from several recordings."""

from itertools import permutations

import numpy as np
import pytest
from audio.recordings import wav_of
from service.serving import serving
from store.conftest import model  # noqa: F401
from store.people import voice
from user_reports.doors import Refused

from brevox import InputError, open_store

# ruff: noqa: F811


@pytest.fixture(scope="module")
def model_options(model, tmp_path_factory):
    """The tiny model of the sample store, whose verdicts on these voices never change."""
    model.save(path := tmp_path_factory.mktemp("model") / "tiny.brevox")
    return [f"--model={path}"]


@pytest.fixture(scope="module")
def _server(model_options, tmp_path_factory):
    options = " ".join(["--max-attempts 1000", *model_options])
    with serving(tmp_path_factory.mktemp("enrolments"), options) as running:
        yield running


@pytest.fixture
def said(tmp_path):
    def write(person, take, samples=None):
        path = tmp_path / f"{person}-{take}.wav"
        path.write_bytes(wav_of(voice(person, take)[0][:samples]))
        return path

    return write


@pytest.fixture
def takes(said):
    return [said(0, take, samples) for take, samples in enumerate([20000, 45000, None])]


def test_row_23_the_order_of_enrolments_does_not_matter(door, takes, said):
    llrs = []
    for number, (first, *rest) in enumerate(permutations(takes)):
        door.enrol(name := str(number), first, force=True)
        door.enrol(name, *rest, mode="add", force=True)
        llrs.append(door.verify(name, said(0, 3))["unbounded_llr"])
    assert np.ptp(llrs) < 1e-4


def test_row_23_every_enrolment_counts_by_its_duration(door, takes, said):
    door.enrol("all", *takes, force=True)
    pooled, alone = (
        door.verify("all", said(0, 3)),
        [door.verify(take, said(0, 3)) for take in takes],
    )
    assert pooled["enrol_seconds"] == pytest.approx(sum(one["enrol_seconds"] for one in alone))
    assert all(pooled["unbounded_llr"] != pytest.approx(one["unbounded_llr"]) for one in alone)


def test_row_24_adding_and_replacing_are_explicit(door, said):
    first = door.enrol("ann", said(0, 0))
    with pytest.raises(Refused, match=r"already enrolled; add to the name .*replace it"):
        door.enrol("ann", said(0, 1))
    for mode in ("add", "replace"):
        with pytest.raises(Refused, match="nobody is enrolled as 'anne'"):
            door.enrol("anne", said(0, 1), mode=mode)
    assert door.enrol("ann", said(0, 1), mode="add")["recordings"] == 2
    replaced = door.enrol("ann", said(1, 0), mode="replace")
    assert (replaced["recordings"], replaced["created"]) == (1, first["created"])
    assert door.verify("ann", said(1, 1))["llr"] > 0 > door.verify("ann", said(0, 2))["llr"]


def test_row_24_another_voice_is_refused_unless_forced(door, said):
    door.enrol("ann", said(0, 0))
    with pytest.raises(Refused, match="earlier recordings of 'ann'"):
        door.enrol("ann", said(0, 1), said(1, 0), mode="add")
    with pytest.raises(Refused, match="other recordings of 'both'"):
        door.enrol("both", said(0, 0), said(1, 0), said(0, 1), said(1, 1))
    with pytest.raises(Refused, match="nobody is enrolled"):
        door.verify("both", said(0, 1))
    assert door.enrol("ann", said(1, 0), mode="add", force=True)["recordings"] == 2
    assert "more than one person" in " ".join(door.verify("ann", said(0, 2))["warnings"])


def test_row_24_the_library_knows_no_other_mode(tmp_path, said):
    with pytest.raises(InputError, match="new, add or replace"):
        open_store(tmp_path / "speakers.db").enrol("ann", said(0, 0), mode="merge")


def test_row_24_every_door_warns_of_what_an_enrolment_dropped_or_forced(door, said):
    assert door.enrol("ann", said(0, 0), force=True)["warnings"] == []
    [repeat] = door.enrol("ann", said(0, 0), mode="add")["warnings"]
    assert repeat.startswith("1 recording(s) repeat")
    [doubt] = door.enrol("ann", said(1, 0), mode="add", force=True)["warnings"]
    assert "another person than the earlier recordings of 'ann'" in doubt
