import wave
from pathlib import Path

import pytest

from brevox.core.errors import InputError
from brevox.core.segment import Segment
from brevox.studies import Design
from brevox.studies.inputs import check_corpora, quick_sample


def corpus(speakers, sessions=2, **fields):
    fields = {"path": Path("none.wav"), **fields}
    return [
        Segment(id=f"{name}{k}", session=f"{name}{k}", speaker=name, **fields)
        for name in speakers
        for k in range(sessions)
    ]


@pytest.mark.parametrize(
    ("evaluation", "cause"),
    [
        (corpus("defg"), r"1 speaker\(s\) are in both TRAIN and EVAL \(.*d"),
        (corpus("efgh", sessions=1), r"EVAL has 0 speaker\(s\) with two or more sessions"),
        (corpus([None]), "None0 in EVAL has no speaker"),
    ],
)
def test_unusable_corpora_are_refused(evaluation, cause):
    with pytest.raises(InputError, match=cause):
        check_corpora(corpus("abcd"), evaluation)


def test_a_quick_sample_prefers_speakers_with_several_sessions():
    segments = corpus("abc", sessions=1, end=500) + corpus("de", sessions=5, start=10, end=500)
    chosen = quick_sample(segments, 6, seed=0)
    assert sorted(segment.speaker for segment in chosen) == list("dddeee")
    assert {segment.end for segment in chosen} == {90}


@pytest.mark.parametrize(("seconds", "end"), [(30, None), (100, 80)])
def test_a_quick_sample_never_passes_the_end_of_a_file(tmp_path, seconds, end):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000 * seconds))
    assert quick_sample(corpus("a", 1, path=tmp_path / "a.wav"), 1, seed=0)[0].end == end


def test_durations_default_to_the_papers_plus_three():
    design = Design.of()
    assert design.ben_kheder.training.cuts.seconds == (1, 2, 3, 5, 10, 15, 20, 30)
    assert design.hong.training.cuts.seconds == (1, 2, 3, 10, 20)
    assert Design.of([4, 2, 4]).hong.training.cuts.seconds == (2, 4)


@pytest.mark.parametrize("durations", [[0], [-2], [float("nan")], [float("inf")], [10, 11]])
def test_impossible_durations_are_refused(durations):
    with pytest.raises(InputError, match="durations"):
        Design.of(durations)
