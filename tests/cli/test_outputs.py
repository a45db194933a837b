"""What a mistyped or forgotten output name must not destroy."""

from pathlib import Path

import pytest
from cli.stores import ENROL, OTHER, SAME, answer, enter_with_store, refusal, run

WRITERS = (
    "embed kaldi -o e.ark",
    "embed kaldi -o e.npz",
    "score e.scp --trials key -o scores",
    "calibrate fit scores --key key -o fitted",
    "speakers --store people.db save-model saved",
    "speakers --store people.db export people.npz",
)


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        enter_with_store(tmp_path_factory.mktemp("outputs"), monkeypatch)
        answer(f"enrol ann {ENROL} --store people.db")
        Path("kaldi").mkdir()
        Path("kaldi/wav.scp").write_text(f"a {ENROL}\nb {SAME}\nc {OTHER}\n")
        Path("kaldi/utt2spk").write_text("a ann\nb ann\nc bob\n")
        Path("key").write_text("a b target\na c nontarget\n")
        Path("vox").write_text("1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n")
        Path("calls.csv").write_text("id,Path\na,a.wav\n")
        for line in WRITERS:
            assert run(line).exit_code == 0
        yield


@pytest.mark.parametrize(
    ("line", "victim", "cause"),
    [
        (f"verify {ENROL} {SAME} --report", OTHER, "is a recording"),
        ("speakers --store people.db save-model", OTHER, "is a recording"),
        ("score e.scp --trials key -o", "people.db", "is a speaker store"),
        ("score kaldi --trials key -o", "kaldi/utt2spk", "Kaldi data directory"),
        ("score e.scp --trials key -o", "e.ark", "is also an input"),
        ("eval scores --key key --report", "scores", "is also an input"),
        ("eval scores --key key --report", "key", "is also an input"),
        ("eval scores --key key --report", "e.scp", "is a file of embeddings"),
        ("score e.scp --trials key -o", "saved", "is a model"),
        ("score kaldi --trials key -o", "e.npz", "is a file of embeddings"),
        ("score e.scp --trials key -o", "vox", "is a key"),
        ("calibrate fit scores --key key -o", "saved", "is a model"),
        ("calibrate apply scores --calibration fitted -o", "key", "is a key"),
        ("calibrate e.npz -o", "fitted", "is a calibration"),
        ("train e.npz -o", "calls.csv", "is a manifest"),
    ],
)
def test_source_data_is_never_replaced(line, victim, cause):
    before = Path(victim).read_bytes()
    assert cause in refusal(f"{line} {victim}")
    assert Path(victim).read_bytes() == before


def test_an_older_output_is_replaced():
    for name in ("kaldi/scores", "again.ark"):
        Path(name).write_text("older")
    assert run("score e.scp --trials key -o kaldi/scores").exit_code == 0
    assert run("embed kaldi -o again.ark").exit_code == 0
    assert Path("kaldi/scores").read_text() == Path("scores").read_text()
    assert Path("again.ark").read_bytes().startswith(b"a \0B")


@pytest.mark.parametrize("line", WRITERS)
def test_a_command_replaces_its_own_kind_of_file(line):
    assert run(line).exit_code == 0


def test_a_report_is_not_given_the_name_of_another_format():
    assert "name an .html file" in refusal(f"verify {ENROL} {SAME} --report case.pdf")
    assert not Path("case.pdf").exists()


def test_training_that_never_began_leaves_and_promises_nothing():
    assert "Finished steps" not in refusal("train data -o mine.brevox")
    assert not list(Path().glob("mine*"))
