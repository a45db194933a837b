from pathlib import Path

import pytest
from cli.stores import ENROL, OTHER, SAME, answer, enter_with_store, refusal, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_with_store(tmp_path, monkeypatch)


def test_an_enrolled_speaker_verifies_as_the_recording_does():
    assert "Enrolled 007: 1 recording(s)" in run(f"enrol 007 {ENROL}").stdout
    assert Path("home/speakers.db").is_file()
    stored, direct = answer(f"verify --speaker 007 {SAME}"), answer(f"verify {ENROL} {SAME}")
    assert stored.keys() == direct.keys()
    assert stored["llr"] == pytest.approx(direct["llr"], abs=1e-3)
    assert "nobody is enrolled as '7'" in refusal(f"verify --speaker 7 {SAME}")


def test_a_taken_name_needs_a_choice_and_another_voice_needs_force():
    answer(f"enrol ann {ENROL}")
    assert "--add" in refusal(f"enrol ann {SAME}")
    assert "not both" in refusal(f"enrol ann {SAME} --add --replace")
    assert "--force" in refusal(f"enrol ann {OTHER} --add")
    assert answer(f"enrol ann {SAME} --add")["recordings"] == 2
    assert answer(f"enrol ann {OTHER} --add --force")["recordings"] == 3
    assert answer(f"enrol ann {OTHER} --replace")["recordings"] == 1


@pytest.mark.parametrize(
    "line",
    [
        f"enrol ann {ENROL} --add",
        f"verify --speaker ann {SAME}",
        f"identify {SAME}",
        "speakers",
        "speakers remove ann",
        "speakers export all.npz",
        "speakers set-model default",
    ],
)
def test_a_mistyped_store_is_named_and_not_made(line):
    assert "no speaker store at typo/s.db" in refusal(f"{line} --store typo/s.db")
    assert not Path("typo").exists()


def test_a_forgotten_name_does_not_enrol_a_file_name():
    assert "give the speaker's NAME first" in refusal(f"enrol {ENROL} {SAME}")
    assert not Path("home").exists()
    assert answer(f"enrol {ENROL} {ENROL}")["name"] == ENROL
    assert answer(f"enrol ann@example.com.au {SAME}")["name"] == "ann@example.com.au"


def test_warnings_are_printed_once_and_apart():
    done = run(f"enrol ann {ENROL} {ENROL}")
    assert done.stdout.count("\n") == done.stderr.count("1 recording(s) repeat") == 1


def test_an_import_names_the_speaker_that_it_warns_of():
    assert run("embed data -o all.npz").exit_code == run("speakers import all.npz").exit_code == 0
    assert "bob: 1 recording(s) repeat" in run("speakers import all.npz --add").stderr


def test_a_near_miss_of_a_command_is_named():
    assert "Did you mean 'enrol'?" in refusal(f"enroll ann {ENROL}")


@pytest.mark.parametrize("source", ["data", "home/speakers.db"])
def test_importing_audio_or_a_store_names_the_step_before(source):
    answer(f"enrol ann {ENROL}")
    assert "`brevox speakers export`, or" in refusal(f"speakers import {source} --store new.db")
