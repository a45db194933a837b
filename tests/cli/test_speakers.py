from pathlib import Path

import pytest
from cli.stores import ENROL, OTHER, SAME, answer, enter_with_store, refusal, run
from click.testing import CliRunner

from brevox.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_with_store(tmp_path, monkeypatch)


def names(line="speakers"):
    return [speaker["name"] for speaker in answer(line)]


def test_speakers_are_listed_exported_removed_and_imported():
    assert names() == []
    answer(f"enrol bob {OTHER}")
    answer(f"enrol '=ann lee' {ENROL}")
    assert names() == names("speakers list") == ["=ann lee", "bob"]
    assert names("speakers list --offset 1 --limit 5") == ["bob"]
    assert run("speakers").stdout.splitlines()[1].endswith("  =ann lee")
    assert run("speakers export all.npz").exit_code == run("speakers remove bob").exit_code == 0
    assert names() == ["=ann lee"]
    assert "already enrolled" in refusal("speakers import all.npz")
    assert run("speakers import all.npz --replace").exit_code == 0
    assert names() == ["=ann lee", "bob"]
    assert "ends in .npz" in refusal("speakers export all.csv")
    assert "not a file of embeddings" in refusal(f"speakers import {ENROL}")


def test_the_store_may_be_named_before_or_after_the_subcommand(monkeypatch):
    answer(f"enrol ann {ENROL} --store a.db")
    monkeypatch.setenv("BREVOX_STORE", "b.db")
    answer(f"enrol bob {OTHER}")
    for line in (
        "speakers --store a.db",
        "speakers --store a.db list",
        "speakers list --store a.db",
    ):
        assert names(line) == ["ann"]
    assert names() == names("speakers list") == ["bob"]
    assert "llr" in answer(f"verify {ENROL} {SAME}")


def test_the_output_of_embed_enrols_everybody():
    assert run("embed data -o all.npz").exit_code == run("speakers import all.npz").exit_code == 0
    assert [(one["name"], one["recordings"]) for one in answer("speakers")] == [
        ("ann", 2),
        ("bob", 1),
    ]


def test_the_model_comes_out_and_goes_back():
    answer(f"enrol ann {ENROL}")
    before = answer(f"verify --speaker ann {SAME}")
    assert "is also an input" in refusal("speakers save-model home/speakers.db")
    assert run("speakers save-model kept.brevox").exit_code == 0
    assert Path("kept.brevox").is_file()
    assert run("speakers set-model kept.brevox").exit_code == 0
    assert answer(f"verify --speaker ann {SAME} --model kept.brevox") == before


@pytest.mark.parametrize("words", [["enrol", "Zoë 李", SAME, "--replace"], ["speakers"]])
def test_letters_that_the_output_cannot_encode_are_escaped(words):
    answer(f"enrol 'Zoë 李' {ENROL}")
    result = CliRunner(charset="cp1252").invoke(main, words)
    assert result.exit_code == 0, result.exception
    assert "Zoë \\u674e" in result.stdout
