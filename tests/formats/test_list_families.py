"""The lists of NIST, SITW and SdSV, enrolment maps, and how their ids meet those of the data."""

import pytest

from brevox.core.errors import InputError
from brevox.formats.enrolments import read_enrolments
from brevox.formats.lookup import Lookup
from brevox.formats.scores import read_scores, write_scores
from brevox.formats.trials import read_key, read_trials

SIDED = [("11", "call"), ("11", "call:b")]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "list").write_text(text)
        return tmp_path / "list"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "model_id,segment_id,channel,answer,c1\n11,call,a,target,Y\n11,call,b,nontarget,N\n",
        "11,call,A,target,Y,N,N\n11,call,B,nontarget,Y,N,N\n",
        "11 call a target\n\n11 call b nontarget\n",
        "side\tmodelid\tsegment\tsex\ttargettype\na\t11\tcall\t\ttarget\nb\t11\tcall\tm\tnontarget",
    ],
)
def test_nist_keys_keep_the_side(file, text):
    trials, is_target = read_key(file(text))
    assert (trials.pairs().rows(), trials.has_sides) == (SIDED, True)
    assert is_target.tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "11 m call.sph:A\n11 m phonecall/tel/call.sph:B\n",
        "11 f call:a\n11 f call:b\n",
        "modelid\tsegmentid\tside\n11\tcall\ta\n11\tcall\tb\n",
        "11 call a\n11 call b\n",
        "Channel,Segment ID,Model ID\nA,call,11\nB,call,11\n",
    ],
)
def test_nist_trials_keep_the_side(file, text):
    trials = read_trials(file(text))
    assert (trials.pairs().rows(), trials.has_sides, trials.is_target) == (SIDED, True, None)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("kaldi", "11 call 1.000000\n11 call:b -2.000000\n"),
        ("nist", "modelid\tsegmentid\tside\tLLR\n11\tcall\ta\t1.000000\n11\tcall\tb\t-2.000000\n"),
    ],
)
def test_scores_join_a_key_on_the_side_too(file, tmp_path, layout, expected):
    scores = tmp_path / "scores"
    write_scores(scores, read_trials(file("11 m call.sph:A\n11 m call.sph:B")), [1, -2], layout)
    assert scores.read_text() == expected
    key = read_trials(file("11,call,b,target,Y\n11,call,a,nontarget,Y"))
    assert read_scores(scores).of(key).tolist() == [-2, 1]


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("m a b\nn c\n", ["a", "b"]),
        ("m audio/a.flac\nn c\nm audio/b.flac\n", ["audio/a.flac", "audio/b.flac"]),
        ("m f x/a.sph:A,x/b.sph:B\nn m c.sph:A\n", ["a", "b:b"]),
        ("modelid\tsegment\tside\nm\ta\ta\nm\tb\tb\nn\tc\ta\n", ["a", "b:b"]),
        ("model-id enroll-file-ids ...\nm a b d\nn c\n", ["a", "b", "d"]),
        (
            "model-id phrase-id gender enroll-file-id1 enroll-file-id2\nm 07 f a b\nn 01 m c",
            ["a", "b"],
        ),
        ('Path,Speaker\n"a",m\nb,m\nc,n\n', ["a", "b"]),
    ],
)
def test_enrolment_maps(file, text, members):
    assert read_enrolments(file(text)).members == {"m": members, "n": ["c"]}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "m\ts\ta\ttarget\nm\tt\tc\ttarget\n", "line 2: the side is 'c'"),
        (read_trials, "1 m a.sph:A\n1 m b.sph\n", "line 2: every line of this index"),
        (read_trials, "1 m a.sph:B\n1 m x/a.sph:B\n", "`1 a:b` is already on line 1"),
        (read_trials, "a b target\na c target  more\n", "line 2: found"),
        (read_trials, "a b\na c d\n", "line 2: found"),
        (read_trials, "model-id evaluation-file-id\n", "is empty"),
        (read_scores, "1.5\n-2\n", "must be `enrol test score`"),
        (read_enrolments, "m a\nm a\n", "line 2: m has a on line 1"),
        (read_enrolments, "m a\nn\n", "line 2: found 'n'"),
        (read_enrolments, "modelid segment side\nm a\n", "2 fields are under 3"),
        (read_enrolments, "My title\nmodelid segment\nm a\n", "line 2: a header must come first"),
        (read_enrolments, "\n", "is empty"),
    ],
)
def test_refusals(file, read, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))


def test_a_channel_that_names_a_condition_is_no_side(file, caplog):
    assert not read_trials(file("enrol,test,channel\nm,t,phone\n")).has_sides
    assert "'phone' is not a side" in caplog.text


def test_a_file_is_found_without_folder_or_extension_if_that_is_unambiguous():
    lookup = Lookup(["ann/1.wav", "bob/1.wav", "bob/evl_2.wav"])
    found = lookup.find(["bob/1.wav", "evl_2", "ann/1"], has_sides=False)
    assert [place.row for place in found] == [1, 2, 0]
    with pytest.raises(InputError, match="1 could be any of"):
        lookup.find(["1"], has_sides=False)


def test_sides_find_their_own_items_or_choose_a_channel():
    sides = ["call", "call:b"]
    assert Lookup(["call_B", "call-a"]).find(sides, has_sides=True) == [(1, None), (0, None)]
    assert Lookup(["x/call.sph"], [None]).find(sides, has_sides=True) == [(0, 0), (0, 1)]
    for one_side in (Lookup(["call"]), Lookup(["call"], [0])):
        with pytest.raises(InputError, match="lack 1 of the ids in the trials: call:b"):
            one_side.find(sides, has_sides=True)
