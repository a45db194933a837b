"""Faults that users of other toolkits met with lists, metrics and checkpoints."""

import json
import pickle
import tracemalloc
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli.clips import run
from hypothesis import given
from hypothesis import strategies as st

import brevox
from brevox.formats.embeddings import read_embeddings
from brevox.formats.scores import read_scores, write_scores
from brevox.formats.trials import Trials, read_key
from brevox.metrics import evaluate
from brevox.metrics.breakdown import break_down

KEY = "a b target\na c nontarget\n"
tied_scores = st.lists(st.integers(-6, 6).map(float), min_size=1, max_size=25)


@pytest.fixture
def evaluated(tmp_path, monkeypatch):
    def evaluate_files(scores, key):
        Path("scores").write_text(scores)
        Path("key").write_text(key)
        return run("eval scores --key key --json")

    monkeypatch.chdir(tmp_path)
    return evaluate_files


def evaluate_by_library():
    trials, is_target = read_key("key")
    return break_down(read_scores("scores").of(trials), is_target)


def test_row_18_metrics_of_four_million_scores_take_linear_memory(rng):
    is_target = rng.random(4_000_000) < 0.5
    scores = rng.normal(size=len(is_target)) + 2 * is_target
    tracemalloc.start()
    try:
        eer = evaluate(scores, is_target).eer
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert eer == pytest.approx(0.15866, abs=1e-3)  # Φ(−1)
    assert peak < 10 * scores.nbytes


def test_row_18_so_does_the_command(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    enrol, test = np.divmod(np.arange(4_000_000), 2000)
    labels = rng.integers(2, size=len(enrol))
    trials = pl.DataFrame({"enrol": enrol, "test": test, "label": labels})
    trials.write_csv("key")
    scores = rng.normal(size=len(enrol)) + 2 * labels
    trials.drop("label").with_columns(score=scores).write_csv("scores", float_precision=3)
    found = json.loads(run("eval scores --key key --json").stdout)
    assert found["eer"] == pytest.approx(0.15866, abs=1e-3)


@given(st.permutations(range(12)), st.integers(1, 12))
def test_row_19_scores_join_on_ids_in_any_order(tmp_path_factory, order, kept):
    path = tmp_path_factory.mktemp("scores") / "scores.txt"
    enrol, test = np.divmod(np.arange(12), 3)
    llrs = np.arange(12) / 8 - 1
    write_scores(path, Trials.from_ids(enrol[order], test[order]), llrs[order])
    key = Trials.from_ids(enrol[:kept], test[:kept])
    assert read_scores(path).of(key).tolist() == llrs[:kept].tolist()


@pytest.mark.parametrize(
    ("scores", "key", "message"),
    [
        ("a b 1\n", KEY, "1 of the key's 2 trials have no score: `a c`"),
        ("a b 1\na c 0\na b 2\n", KEY, "line 3: the trial `a b` is already on line 1"),
        ("a b 1\na c 0\n", "a b target\n", "no non-target trials"),
    ],
)
def test_row_19_no_trial_is_dropped(evaluated, scores, key, message):
    result = evaluated(scores, key)
    assert (result.exit_code, result.stdout, message in result.stderr) == (1, "", True)
    assert len(result.stderr.splitlines()) <= 2
    with pytest.raises(brevox.InputError, match=message):
        evaluate_by_library()


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("0 a b\n1 a c\n\n2 a d\n3 a e\n", "line 4: '2' is not a label"),
        ("1 5 0\n0 6 1\n", "reads both as"),
    ],
)
def test_row_20_wrong_labels_are_refused(evaluated, key, message):
    result = evaluated("a b 1\n", key)
    assert (result.exit_code, message in result.stderr) == (1, True)
    with pytest.raises(brevox.InputError, match=message):
        evaluate_by_library()


def test_row_20_inverted_labels_get_a_warning(evaluated):
    result = evaluated("a b -1\na c 1\n", "1 a b\n0 a c\n")
    assert "Targets score below non-targets" in result.stderr
    assert json.loads(result.stdout)["eer"] == 1
    assert "Targets score below non-targets" in evaluate_by_library().warnings[0]


@given(tied_scores, tied_scores, st.integers(0, 99))
def test_row_21_order_never_matters(targets, nontargets, seed):
    scores = np.r_[targets, nontargets]
    labels = np.arange(len(scores)) < len(targets)
    order = np.random.default_rng(seed).permutation(len(scores))
    assert asdict(evaluate(scores[order], labels[order])) == asdict(evaluate(scores, labels))


@pytest.mark.parametrize(
    ("targets", "nontargets", "eers"),
    [
        ([0, 0], [0, 0, 0], (1 / 2, 1 / 2, 1 / 2)),
        ([1, 3], [0, 2], (1 / 4, 1 / 2, 1 / 2)),
        ([0, 1, 2], [-2, -1, 0, 0], (1 / 5, 1 / 5, 1 / 3)),
    ],
)
def test_row_21_each_eer_names_its_convention(evaluated, rng, targets, nontargets, eers):
    scores = [f"m t{k} {score}\n" for k, score in enumerate(targets + nontargets)]
    key = [f"{k < len(targets):d} m t{k}\n" for k in range(len(scores))]
    found = json.loads(evaluated(*("".join(rng.permutation(x)) for x in (scores, key))).stdout)
    assert (found["eer_hull"], found["eer"], found["eer_kaldi"]) == pytest.approx(eers)


def refusing_command(line):
    def read(path):
        result = run(f"{line} {path}")
        assert result.exit_code == 1
        raise brevox.InputError(result.stderr)

    return read


@pytest.mark.parametrize(
    "read",
    [
        brevox.load,
        read_embeddings,
        refusing_command("verify enrol.flac same.flac --model"),
        refusing_command("serve --port 0 --store speakers.db --model"),
    ],
    ids=["load", "embeddings", "command", "service"],
)
def test_row_22_pickles_are_refused_without_being_run(tmp_path, monkeypatch, read):
    monkeypatch.chdir(tmp_path)

    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "pickled").write_bytes(pickle.dumps(Marker()))
    np.savez(tmp_path / "objects.npz", embeddings=np.ones((1, 2)), id=np.array([Marker()]))
    for name in ("pickled", "objects.npz"):
        with pytest.raises(brevox.InputError, match=r"not a brevox model|pickled objects"):
            read(Path(name))
    assert not (tmp_path / "ran").exists()
