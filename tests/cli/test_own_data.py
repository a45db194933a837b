"""Whole workflows on a researcher's own embeddings and lists, with the usual slips."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cli.clips import run

import brevox
from brevox.formats.embeddings import embeddings_extractor, read_embeddings, write_embeddings
from brevox.formats.scores import read_scores
from brevox.formats.trials import Trials

SPEAKERS, EACH, DIM = 12, 4, 24
OWNERS = np.repeat(np.arange(SPEAKERS), EACH)
IDS = np.array([f"corpus/s{owner}/{row}.wav" for row, owner in enumerate(OWNERS)])


def save(name, **changes):
    arrays = dict(np.load("own.npz")) | changes
    np.savez(name, **{key: array for key, array in arrays.items() if array is not None})


def succeed(line):
    result = run(line)
    assert result.exit_code == 0, result.stderr
    return result


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    rng = np.random.default_rng(0)
    vectors = 2 + rng.normal(size=(SPEAKERS, DIM))[OWNERS] + rng.normal(size=(len(IDS), DIM)) / 2
    seconds = rng.uniform(2, 20, len(IDS))
    pairs = zip(*np.triu_indices(len(IDS), 1), strict=True)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(tmp_path_factory.mktemp("own"))
        np.savez("own.npz", embeddings=vectors, id=IDS, seconds=seconds, speaker=OWNERS)
        lines = (f"{int(OWNERS[e] == OWNERS[t])} {IDS[e]} {IDS[t]}\n" for e, t in pairs)
        Path("key").write_text("".join(lines))
        succeed("train own.npz --recipe plda -o own.brevox")
        assert "Warning" not in succeed(f"score own.npz {SCORING}").stderr
        Path("out").rename("scores")
        yield


SCORING = "--trials key --model own.brevox -o out"


@pytest.mark.parametrize(
    "line", [f"score odd.npz {SCORING}", "calibrate odd.npz --model own.brevox -o new"]
)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v: v[:, :10], f"have 10 dimensions, but {DIM} are needed"),
        (lambda v: v / np.linalg.norm(v, axis=1, keepdims=True), "normalise lengths in both"),
        (lambda v: 5 * v / np.linalg.norm(v, axis=1, keepdims=True), "times as long"),
        (lambda v: v * 20, "times as long"),
    ],
)
def test_vectors_of_another_size_or_scale_are_refused(line, change, cause):
    save("odd.npz", embeddings=change(np.load("own.npz")["embeddings"]))
    assert cause in run(line).stderr


@pytest.mark.parametrize(
    ("name", "factor", "warning"),
    [("seconds", 100, "durations are in seconds"), ("embeddings", -1, "drawn towards 0")],
)
def test_data_unlike_the_training_data_is_pointed_out(name, factor, warning):
    save("odd.npz", **{name: np.load("own.npz")[name] * factor})
    assert warning in succeed(f"score odd.npz {SCORING}").stderr


@pytest.mark.parametrize(
    "column", [np.array([np.nan, 7]), *(np.array([gap, 7.0], str) for gap in (np.nan, None, ""))]
)
def test_empty_cells_are_neither_one_speaker_nor_one_session(column):
    np.savez("gaps.npz", embeddings=np.eye(2), id=["a", "b"], speaker=column, session=column)
    read = read_embeddings("gaps.npz", needs_durations=False)
    assert (read.speakers.tolist(), read.sessions.tolist()) == (["", "7.0"], ["a", "7.0"])
    write_embeddings("named.npz", replace(read, speakers=np.array(["nan", "None"])))
    assert read_embeddings("named.npz").speakers.tolist() == ["nan", "None"]


def test_joined_and_filtered_indexes_keep_what_their_archives_know():
    own = read_embeddings("own.npz")
    write_embeddings("enrol.ark", own[:10], "mine")
    write_embeddings("test.ark", own[10:], "mine")
    lines = (Path("enrol.scp").read_text() + Path("test.scp").read_text()).splitlines()
    Path("some.scp").write_text("\n".join(lines[::-2]))
    read, wanted = read_embeddings("some.scp"), own[::-2]
    assert embeddings_extractor("some.scp") == "mine"
    assert read.speakers.tolist() == wanted.speakers.tolist()
    assert read.qualities.seconds == pytest.approx(wanted.qualities.seconds)
    write_embeddings("test.ark", own[10:], "another")
    with pytest.raises(brevox.InputError, match="two extractors"):
        read_embeddings("some.scp")


def test_a_list_may_start_at_a_folder_below_the_data():
    Path("short").write_text(Path("key").read_text().replace("corpus/", ""))
    succeed("score own.npz --trials short --model own.brevox -o out")
    assert read_scores("out").values.tolist() == read_scores("scores").values.tolist()


@pytest.mark.parametrize("scale", [0.01, 1])
def test_a_calibrated_cosine_opens_again_at_any_scale(scale):
    vectors = np.load("own.npz")["embeddings"] * scale
    save("scaled.npz", embeddings=vectors)
    Path("cosine.toml").write_text('backend.scorer.kind = "cosine"\ncalibrator.kind = "logistic"')
    succeed("train scaled.npz --recipe cosine.toml -o cosine.brevox")
    succeed("score scaled.npz --trials key --model cosine.brevox --raw -o out")
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = (units @ units.T)[np.triu_indices(len(IDS), 1)]
    assert read_scores("out").values == pytest.approx(cosines, abs=1e-5)


def test_a_key_is_not_measured_as_scores():
    assert "as a key does" in run("eval key --key key").stderr


@pytest.mark.parametrize("labels", [["target", "nontarget"], [1, -1]])
def test_labels_are_not_all_taken_for_targets(labels):
    with pytest.raises(brevox.InputError, match="labels must be"):
        Trials.from_ids(["a", "a"], ["b", "c"], labels)


@pytest.mark.parametrize("data", ["bare.npz", "corpus", "table.txt"])
def test_speakers_without_durations_still_give_intervals(data):
    save("bare.npz", seconds=None)
    for name in map(Path, IDS):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.touch()
    rows = (f"{name},{name.split('/')[1]}\n" for name in IDS)
    Path("table.txt").write_text("path,speaker\n" + "".join(rows))
    for name in ("key", "scores"):
        Path(f"short-{name}").write_text(Path(name).read_text().replace("corpus/", ""))
    found = json.loads(succeed(f"eval short-scores --key short-key --data {data} --json").stdout)
    assert (found["by_duration"], found["warnings"]) == ([], [])
    assert found["intervals"]["cllr"]["low"] < found["cllr"] < found["intervals"]["cllr"]["high"]


def test_scores_of_pooled_models_are_calibrated_by_their_summed_durations():
    seconds, members = np.load("own.npz")["seconds"], IDS.reshape(SPEAKERS, EACH)[:, :2]
    Path("map").write_text("".join(f"m{k} {a} {b}\n" for k, (a, b) in enumerate(members)))
    tests = list(enumerate(IDS[EACH - 1 :: EACH]))
    lines = (f"{int(k == j)} m{k} {name}\n" for k in range(SPEAKERS) for j, name in tests)
    Path("models").write_text("".join(lines))
    succeed("score own.npz --trials models --enrol map --model own.brevox -o pooled")
    sums = seconds.reshape(SPEAKERS, EACH)[:, :2].sum(axis=1)
    durations = [*zip(IDS, seconds, strict=True), *((f"m{k}", s) for k, s in enumerate(sums))]
    Path("durations").write_text("".join(f"{name} {value}\n" for name, value in durations))
    llrs = []
    for data in ("--data own.npz --enrol map", "--data durations"):
        succeed(f"calibrate fit pooled --key models {data} -o fitted")
        succeed(f"calibrate apply pooled --calibration fitted {data} --layout sdsv -o out")
        llrs.append(np.loadtxt("out"))
    assert llrs[0] == pytest.approx(llrs[1], abs=1e-4)
