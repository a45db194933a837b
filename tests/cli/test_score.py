import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli.clips import ENROL, JUNK, OTHER, SAME, SILENT, add_unusable, enter, run, write_wav

import brevox
from brevox.audio import read
from brevox.formats.kaldi.archive import write_ark
from brevox.formats.scores import read_scores


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


def score(data, trials, options="", enrol=None):
    Path("trials").write_text(trials)
    if enrol:
        Path("map").write_text(enrol)
    return run(f"score {data} --trials trials -o scores {options} {'--enrol map' * bool(enrol)}")


def written():
    scores = read_scores("scores")
    return dict(zip(scores.trials.pairs().rows(), scores.values, strict=True))


def verified(enrol, test):
    llr = brevox.load().verify([f"data/{name}" for name in enrol], f"data/{test}").llr
    return pytest.approx(llr, abs=0.02)


@pytest.mark.parametrize("data", ["data", "e.npz", "e.ark", "e.scp"])
def test_a_voxceleb_list_scores_as_verify_does(data):
    if data != "data":
        run(f"embed data -o {data.replace('scp', 'ark')}")
    result = score(data, f"0 {ENROL} {OTHER}\n1 {ENROL} {SAME}\n")
    assert (result.exit_code, "uncalibrated" in result.stderr) == (0, False)
    assert list(written().items()) == [((ENROL, t), verified([ENROL], t)) for t in (OTHER, SAME)]


def test_an_sdsv_list_pools_its_enrolments():
    enrol = "model-id enroll-file-ids\none enrol\ntwo enrol same\n"
    score("data", "model-id evaluation-file-id\ntwo other\none other\n", "--layout sdsv", enrol)
    assert np.loadtxt("scores").tolist() == [
        verified([ENROL, SAME], OTHER),
        verified([ENROL], OTHER),
    ]


def test_a_nist_side_chooses_the_channel_and_joins_the_key():
    sides = [read(f"data/{name}", 16000) for name in (OTHER, SAME)]
    write_wav("data/call.wav", *(side[: min(map(len, sides))] for side in sides))
    score("data", "11 f call.sph:B\n11 f call.sph:A\n", enrol="11 f enrol.sph:A")
    model = brevox.load()
    enrol, call_b = model.embed(f"data/{ENROL}"), model.embed("data/call.wav", channel=1)
    assert written()["11", "call:b"] == pytest.approx(model.compare(enrol, call_b).llr, abs=0.02)
    Path("key").write_text("11,call,a,nontarget,Y\n11,call,b,target,Y\n")
    Path("utt2dur").write_text("enrol 9\ncall_A 3\ncall_B 3\n")
    result = run("eval scores --key key --data utt2dur --enrol map --json")
    assert json.loads(result.stdout)["targets"] == 1


def test_trials_with_unusable_segments_get_no_score():
    add_unusable()
    trials = f"bad {SAME}\ngood {JUNK}\ngood {OTHER}\n"
    enrol = f"bad {ENROL} {SILENT}\ngood {ENROL} {SAME}\n"
    assert "nothing was written" in score("data", trials, "--layout sdsv", enrol).stderr
    result = score("data", trials, enrol=enrol)
    assert result.exit_code == 1
    for message in (f"{SILENT}: no speech", f"{JUNK}: empty, damaged", "lacks their 2 trials"):
        assert message in result.stderr
    assert written() == {("good", OTHER): verified([ENROL, SAME], OTHER)}


def test_segments_that_no_trial_names_are_not_opened():
    add_unusable()
    assert score("data", f"{ENROL} {SAME}").exit_code == 0


@pytest.mark.parametrize(
    ("data", "trials", "enrol", "message"),
    [
        ("data", f"ann {SAME}", None, "with --enrol"),
        ("data", f"bob {SAME}", f"ann {ENROL}", "map lacks 1 of the trials' models: bob"),
        ("data", f"{ENROL} gone.wav", None, "lack 1 of the ids in the trials: gone.wav"),
        ("data", f"{SILENT} {SILENT}", None, "nothing was written"),
        ("data --utt2dur utt2dur", "a a", None, "go with embeddings"),
        ("foreign.ark", "a a", None, "does not say that it comes from this model's extractor"),
    ],
)
def test_refusals(data, trials, enrol, message):
    add_unusable()
    write_ark("foreign.ark", [("a", np.ones(3))])
    Path("utt2dur").write_text("a 1")
    assert message in score(data, trials, enrol=enrol).stderr
    assert not Path("scores").exists()


def test_only_back_ends_that_use_durations_need_them(rng):
    vectors = np.repeat(2 * rng.normal(size=(20, 4)), 3, axis=0) + rng.normal(size=(60, 4))
    write_ark("v.ark", [(f"u{row}", vector) for row, vector in enumerate(vectors)])
    Path("who").write_text("".join(f"u{row} s{row // 3}\n" for row in range(60)))
    assert "--utt2dur" in run("train v.scp --utt2spk who -o m").stderr
    assert run("train v.scp --utt2spk who --recipe plda -o m").exit_code == 0
    assert score("v.ark", "u0 u1\nu0 u9\n", "--model m").exit_code == 0
    assert written()["u0", "u1"] > written()["u0", "u9"]
    assert "uncalibrated" in score("v.ark", "u0 u1\n", "--model m --raw").stderr


@pytest.mark.parametrize(
    ("output", "message"),
    [(f"data/{OTHER}", "is a recording"), (f"data/{OTHER}/scores", "is not a folder")],
)
def test_the_output_cannot_replace_a_recording(output, message):
    before = Path("data", OTHER).read_bytes()
    Path("trials").write_text(f"{ENROL} {OTHER}\n")
    result = run(f"score data --trials trials -o {output}")
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert Path("data", OTHER).read_bytes() == before


def test_embeddings_are_scored_without_importing_pyav():
    run("embed data -o e.npz")
    Path("trials").write_text(f"{ENROL} {SAME}\n")
    program = "import sys; sys.modules['av'] = None; from brevox.cli import main; main()"
    words = ["score", "e.npz", "--trials", "trials", "-o", "scores"]
    subprocess.run([sys.executable, "-c", program, *words], check=True)
    assert list(written()) == [(ENROL, SAME)]
