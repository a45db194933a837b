import numpy as np
import pytest

from brevox.core.errors import InputError
from brevox.formats.scores import read_scores, write_scores
from brevox.formats.trials import Trials, read_key, read_trials

PAIRS = [("zoë", "007"), ("NA", "b/c.wav")]


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "list").write_bytes(text.encode(encoding))
        return tmp_path / "list"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "zoë 007 target\nNA b/c.wav nontarget\n",
        "1 zoë 007\n0 NA b/c.wav",
        "zoë 007 1\nNA b/c.wav 0\n",
        "zoë 007 tgt\nNA b/c.wav imp\n",
        "\ufeffzoë\t007\tTarget\r\n\r\nNA\tb/c.wav\tNONTARGET\r\n\r\n",
        "# the key\n  zoë   007 target \n \n# more\nNA\xa0b/c.wav nontarget\n",
        '"zoë" "007" TRUE\n"NA" "b/c.wav" FALSE\n',
        "zoë, 007, target\nNA, b/c.wav, nontarget\n",
        "sep=;\nLabel;Test ID;Enrol ID\n1;007;zoë\n;;\n0;b/c.wav;NA\n",
        ',enrol,test,score,label,note\n0,zoë,007,2,True,"a, b"\n1,NA,b/c.wav,1,False,\n',
        "modelid\tsegmentid\tside\ttargettype\nzoë\t007\ta\ttarget\nNA\tb/c.wav\ta\tnontarget\n",
    ],
)
def test_spellings_of_one_key(file, text):
    trials, is_target = read_key(file(text))
    assert trials.pairs().rows() == PAIRS
    assert is_target.tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "zoë 007 1.5\nNA b/c.wav -2e1\n",
        "zoë;007;1,5\nNA;b/c.wav;−20,000\n",
        "zoë 007 1,5\nNA b/c.wav -20\n",
        "Run 7,,\n\nWho,,Result\nenrol,test,score\nzoë,007,1.5\nNA,b/c.wav,-20\n",
        "zoë;007;+1.5\nNA;b/c.wav;-20\n",
        "LLR,enrol,test,label\r\n1.5,zoë,007,1\r\n-20,NA,b/c.wav,0\r\n",
    ],
)
def test_spellings_of_one_score_file(file, text):
    scores = read_scores(file(text))
    assert scores.trials.pairs().rows() == PAIRS
    assert scores.values.tolist() == [1.5, -20]


def test_a_score_comes_first_only_if_the_last_column_has_no_numbers(file):
    assert read_scores(file("0.25 a b\n")).values.tolist() == [0.25]
    assert read_scores(file("1 2 3\n")).values.tolist() == [3]


@pytest.mark.parametrize("pair", [("utt1", "utt2"), ("a,1.wav", "b,2.wav"), ("#1", "0")])
def test_ids_that_resemble_syntax_stay_ids(file, pair):
    trials = read_trials(file(" ".join(pair)))
    assert (trials.pairs().rows(), trials.is_target) == ([pair], None)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "a b target\na c traget\n", "line 2: 'traget' is not a label"),
        (read_trials, "a b 0.5\n", "line 1: '0.5' is not a label"),
        (read_trials, "a b target\na c\n", "line 2: found 'a c'"),
        (read_trials, "a b\na c target\n", "line 2: found 'a c target'"),
        (read_trials, "a b\nb a\n\na b\n", "line 4: the trial `a b` is already on line 1"),
        (read_trials, "enrol,test\na b,c\n", "line 2: found 'a b,c'"),
        (read_trials, "\n \n", "is empty"),
        (read_key, "a b\n", "has no labels"),
        (read_scores, "a b 1\na c nan\n", "line 2: the score is 'nan'"),
        (read_scores, "a b -inf\n", "line 1: the score is '-inf'"),
        (read_scores, "a;b;1,200\n", "line 1: the score is '1,200'"),
        (read_scores, "a;b;1.5\na;c;1,5\n", "line 2: the score is '1,5'"),
        (read_trials, "a,b\nenrol,test,label\nc,d,1\n", "line 2: found"),
        (read_trials, "a,b,1\nenrol,test,label,note\nc,d,1,x\n", "line 2: found"),
        (read_scores, "enrol,test,score\na,b,1,5\n", "line 2: found 'a,b,1,5'"),
        (read_scores, 'enrol,test,score\n"a,b,1\na,c,2\n', "quote|line 2"),
        (read_scores, "a b 1\na b 2\n", "already on line 1"),
        (read_scores, "a b target\n", "the score is 'target'"),
    ],
)
def test_refusals(file, read, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))


def test_other_encodings_are_refused(file):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_trials(file("a b\n", "utf-16"))


def test_rows_are_positions_in_the_ids():
    trials = Trials.from_ids(["b", "b", "007"], ["007", "c", "b"])
    assert [side.tolist() for side in trials.rows(["c", "007", "b"])] == [[2, 2, 1], [1, 0, 2]]
    with pytest.raises(InputError, match="lack 1 of the ids in the trials: 007"):
        trials.rows(["c", "7", "b"])
    with pytest.raises(InputError, match="these repeat: c"):
        trials.rows(["c", "c", "007", "b"])


def test_an_unscored_trial_is_named(file):
    with pytest.raises(InputError, match="1 of the key's 2 trials have no score: `b a`"):
        read_scores(file("a b 1\n")).of(Trials.from_ids(["a", "b"], ["b", "a"]))


def test_a_failed_write_keeps_the_old_scores(tmp_path):
    path, trials = tmp_path / "scores", Trials.from_ids(["b", "a"], ["c", "c,d"])
    write_scores(path, trials, [1.25, -3])
    with pytest.raises(InputError, match="`a c,d` is nan"):
        write_scores(path, trials, [1, np.nan])
    assert path.read_text() == "b c 1.250000\na c,d -3.000000\n"
