"""Lists of many blocks, with the blocks made tiny."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from cli.clips import run
from hypothesis import given, settings
from hypothesis import strategies as st

import brevox
from brevox.core.errors import InputError
from brevox.formats import ids, text
from brevox.formats.embeddings import read_embeddings
from brevox.formats.scores import read_scores, write_scores
from brevox.formats.trials import Trials, read_trials
from brevox.model import trial_lists

SAMPLES = Path(__file__).with_name("samples") / "model-1-embeddings-1"
LINES = [f"e{k % 7} t{k // 7} target\n" for k in range(70)]


@pytest.fixture(autouse=True, scope="module")
def tiny_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_CHARACTERS", 64)
        patch.setattr(ids, "_BLOCK_ROWS", 5)
        patch.setattr(trial_lists, "MOST_BLOCK_TRIALS", 7)
        yield


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "list"


def spaced(lines, gaps):
    """With blank lines and comments, more than a block of them at a time."""
    lines = list(lines)
    for gap in gaps:
        lines[gap] = "\n# a remark of some length\n" * (1 + gap % 4) + lines[gap]
    return "".join(lines)


gaps = st.sets(st.integers(0, 69), max_size=6)


@settings(max_examples=10)
@given(gaps)
def test_blocks_join_in_order(path, gaps):
    path.write_text(spaced(LINES, gaps))
    assert read_trials(path).pairs().rows() == [tuple(line.split()[:2]) for line in LINES]


@settings(max_examples=10)
@given(gaps, st.integers(0, 69))
def test_a_doubled_trial_is_found_however_far_apart(path, gaps, row):
    content = spaced([*LINES, LINES[row]], gaps)
    path.write_text(content)
    earlier, later = (k for k, line in enumerate(content.splitlines(True), 1) if line == LINES[row])
    with pytest.raises(InputError, match=f"line {later}: .* is already on line {earlier};"):
        read_trials(path)


@settings(max_examples=10)
@given(st.integers(10, 69), st.sampled_from(["{} x\n", "1 {} x\n", "{} x target y\n"]))
def test_a_list_cannot_change_its_form(path, row, form):
    path.write_text("".join(LINES[:row] + [form.format(k) for k in range(40)]))
    with pytest.raises(InputError, match=f"line {row + 1}: "):
        read_trials(path)


@given(st.lists(st.floats(-1e12, 1e12) | st.floats(-30, 30), min_size=1, max_size=20))
def test_scores_are_rounded_to_six_decimals(path, llrs):
    write_scores(path, Trials.from_ids(range(len(llrs)), range(len(llrs))), llrs, "sdsv")
    assert {len(line.partition(".")[2]) for line in path.read_text().split()} == {6}
    assert np.loadtxt(path, ndmin=1) == pytest.approx(llrs, abs=5.01e-7, rel=1e-15)


@pytest.fixture
def pairs(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    for name in ("tiny.brevox", "vectors.npz"):
        Path(name).write_bytes((SAMPLES / name).read_bytes())
    names = read_embeddings("vectors.npz").ids
    rows = rng.permutation(list(np.ndindex(6, 6)))
    Path("trials").write_text("".join(f"{names[i]} {names[j]}\n" for i, j in rows))
    return rows.T


@pytest.mark.parametrize("layout", ["kaldi", "nist"])
def test_blocks_score_as_the_whole_does(pairs, layout):
    run(f"score vectors.npz --model tiny.brevox --trials trials -o scores --layout {layout}")
    model, scores = brevox.load("tiny.brevox"), read_scores("scores")
    parties = model.prepare(read_embeddings("vectors.npz"))
    assert scores.trials.pairs().rows() == read_trials("trials").pairs().rows()
    assert scores.values == pytest.approx(model.score(parties, parties, *pairs), abs=1e-4)


@pytest.mark.parametrize(("name", "message"), [("who", "data lack"), ("000/0.wav", "already on")])
def test_a_fault_on_the_last_line_leaves_no_output(pairs, name, message):
    with Path("trials").open("a") as stream:
        stream.write(f"{name} 000/0.wav")
    before = set(Path().iterdir())
    result = run("score vectors.npz --model tiny.brevox --trials trials -o scores")
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert set(Path().iterdir()) == before


def test_the_scorer_of_a_block_can_be_sent_elsewhere(pairs):
    model, embeddings = brevox.load("tiny.brevox"), read_embeddings("vectors.npz")
    scorer = trial_lists.prepare_list(model, embeddings, read_trials("trials")).scorer
    assert pickle.loads(pickle.dumps(scorer))(pairs) == pytest.approx(scorer(pairs))
