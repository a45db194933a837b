import pytest

from brevox.core.errors import InputError
from brevox.formats.data import read_data
from brevox.formats.durations import read_durations
from brevox.recipe import read_recipe
from brevox.training.corpus import analyse_corpus
from brevox.training.workspace import Workspace

TABLES = {
    "wav.scp": "call my call.wav\n",
    "segments": "a call 0 1.5\nb call 2 -1 1\n",
    "utt2spk": "a ann\nb bob\n",
    "spk2utt": "ann a\nbob b\n",
    "spk2gender": "ann f\nbob m\n",
}


@pytest.fixture
def folder(tmp_path):
    def write(changes):
        (tmp_path / "my call.wav").touch()
        for name, text in (TABLES | changes).items():
            if text is not None:
                (tmp_path / name).write_text(text)
        return tmp_path

    return write


@pytest.mark.parametrize("absent", ["nothing", "utt2spk", "spk2utt"])
def test_segments_and_speakers(folder, absent):
    path = folder({absent: None})
    found = [(s.id, s.speaker, s.session, s.start, s.end, s.channel) for s in read_data(path)]
    assert found == [("a", "ann", "call", 0, 1.5, None), ("b", "bob", "call", 2, None, 1)]
    [male] = read_data(path / "wav.scp", {"sex": "m"})
    assert (male.id, male.path) == ("b", path / "my call.wav")


def test_without_segments_each_recording_is_an_utterance(folder):
    tables = {"wav.scp": "a my call.wav\nb my call.wav", "segments": None, "utt2uniq": "b a"}
    assert [(s.id, s.session, s.end) for s in read_data(folder(tables))] == [
        ("a", "a", None),
        ("b", "a", None),
    ]


def test_training_reads_pipes(folder, shared, tmp_path):
    pipe = f"call cat '{shared}/kaldi/features/clip.wav' |"
    segments = read_data(
        folder({"wav.scp": pipe, "segments": "a call 0 1.5\nb call 1.5 -1"}), allow_pipes=True
    )
    recipe, workspace = read_recipe("plda"), Workspace(tmp_path / "steps")
    corpus = analyse_corpus(segments, recipe.analyser, recipe.training, workspace, 0.1)
    assert [take.segment for take in corpus.takes] == [0, 1]


def test_durations_come_from_segments_if_there_is_no_utt2dur(folder):
    found = read_durations(folder({"segments": "a call 0 1.5\nb call 2 6\n"}))
    assert (found.seconds.tolist(), found.speakers.tolist()) == ([1.5, 4], ["ann", "bob"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wav.scp": "call cat x.wav |"}, "line 1: .* --allow-pipes"),
        ({"wav.scp": "call gone.wav"}, "line 1: there is no file gone.wav"),
        ({"wav.scp": "call"}, "must be `recording path`"),
        ({"segments": "a other 0 1"}, "no recording other"),
        ({"segments": "a call 2 1"}, "not after its start"),
        ({"segments": "a call 0 -10"}, "end is '-10'"),
        ({"segments": "a call 0 1 left"}, "count from 0"),
        ({"segments": "a call 0 1\n\na call 1 2"}, "line 3: the id a is repeated from line 1"),
        ({"segments": "c call 0 1"}, "no speaker for c"),
        ({"utt2spk": "a ann\nb ann"}, "disagree about b"),
        ({"spk2utt": "ann a\nbob a b"}, "a is already under ann"),
    ],
)
def test_refusals(folder, changes, message):
    with pytest.raises(InputError, match=message):
        read_data(folder(changes))
