"""Faults that users of other toolkits met with thresholds, kinds of score and short speech."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from cli.clips import ENROL, OTHER, SAME, enter, run, write_wav
from extractors.networks import write_network

import brevox
from brevox import audio
from brevox.metrics.breakdown import break_down

KNOWN, TEST = Path("data", ENROL), Path("data", SAME)


@pytest.fixture(autouse=True)
def _among_clips(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


def answer(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.mark.parametrize(("prior", "error"), [(0.5, 0.01), (0.01, 0.1)])
def test_row_11_two_files_get_a_threshold_from_the_prior_and_the_error_rate(door, prior, error):
    threshold = door.verify(KNOWN, TEST, prior=prior, max_error=error)["threshold"]
    for name, chance in {"same_above": 1 - error, "different_below": error}.items():
        odds = math.exp(threshold[name]) * prior / (1 - prior)
        assert odds / (1 + odds) == pytest.approx(chance)


def test_row_11_a_raw_score_is_labelled():
    Path("trials").write_text(f"{ENROL} {SAME}\n")
    assert "uncalibrated" in run("score data --trials trials -o scores --raw").stderr


def test_row_12_a_result_says_where_its_threshold_came_from(door):
    usual, login = door.verify(KNOWN, TEST), door.verify(KNOWN, TEST, max_false_accept=0.05)
    assert usual["threshold"]["source"] == "max_error"
    assert "1 %" in usual["threshold"]["reason"]
    assert login["threshold"]["source"] == "max_false_accept"
    assert "held-out impostors" in login["threshold"]["reason"]


def test_row_12_a_cosine_is_named_and_decides_nothing():
    network = write_network("network.onnx")
    found = answer(f"verify {KNOWN} {TEST} --model {network}")
    assert -1 <= found["cosine"] <= 1
    assert (found["llr"], found["decision"], found["calibrated"]) == (None, None, False)
    bare = brevox.load(network)
    assert bare.similarity(KNOWN, TEST).cosine == pytest.approx(found["cosine"], abs=1e-4)
    with pytest.raises(brevox.InputError, match="brevox train"):
        bare.verify(KNOWN, TEST)


def test_row_12_the_service_does_not_serve_cosines():
    refused = run(f"serve --port 0 --store s.db --model {write_network('network.onnx')}")
    assert (refused.exit_code, "brevox train" in refused.stderr) == (1, True)


def test_row_13_the_llr_of_the_same_vectors_follows_their_duration(model):
    both = model.embed(f"data/{ENROL}", f"data/{SAME}")
    whole = model.compare(both[:1], both[1:]).llr
    both.qualities.seconds[:] = 0.1
    assert model.compare(both[:1], both[1:]).llr != pytest.approx(whole, abs=0.1)


def test_row_13_an_untrained_duration_is_flagged_with_a_remedy(door):
    samples = audio.read(f"data/{SAME}", 16000)
    loudest = int(abs(samples).argmax())
    write_wav("sliver.wav", samples[max(0, loudest - 1600) : loudest + 1600])
    found = door.verify(KNOWN, Path("sliver.wav"))
    assert "that the model was trained on" in " ".join(found["warnings"])
    assert found["advice"]["test_seconds"] > found["test_seconds"]


def test_row_13_metrics_come_by_duration():
    cuts = [(name, seconds) for name in (SAME, OTHER) for seconds in (0.5, 1, 2)]
    rows = [f"{name}{seconds},data/{name},0,{seconds}" for name, seconds in cuts]
    Path("cuts.csv").write_text("\n".join(["id,path,start,end", f"e,data/{ENROL},0,3", *rows]))
    Path("key").write_text("".join(f"{n == SAME:d} e {n}{seconds}\n" for n, seconds in cuts))
    assert run("score cuts.csv --trials key -o scores").exit_code == 0
    bands = answer("eval scores --key key --data cuts.csv")["by_duration"]
    assert [band["band"] for band in bands] == ["0.5 s", "1 s", "2 s"]
    seconds, is_target = np.tile([0.5, 1, 2], 2), np.repeat([True, False], 3)
    found = break_down(is_target - 0.5, is_target, test_seconds=seconds).by_duration
    assert [band.name for band in found] == ["0.5 s", "1 s", "2 s"]
