"""Faults that users of other toolkits met with thresholds, kinds of score and short speech."""

import json
import math
from pathlib import Path

import pytest
from cli.clips import ENROL, OTHER, SAME, enter, run, write_wav
from extractors.networks import write_network

import brevox
from brevox import audio

VERIFY = f"verify data/{ENROL} data/{SAME}"


@pytest.fixture(autouse=True)
def _among_clips(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


def answer(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.mark.parametrize(("prior", "error"), [(0.5, 0.01), (0.01, 0.1)])
def test_row_11_two_files_get_a_threshold_from_the_prior_and_the_error_rate(prior, error):
    threshold = answer(f"{VERIFY} --prior {prior} --max-error {error}")["threshold"]
    for name, chance in {"same_above": 1 - error, "different_below": error}.items():
        odds = math.exp(threshold[name]) * prior / (1 - prior)
        assert odds / (1 + odds) == pytest.approx(chance)


def test_row_11_a_raw_score_is_labelled():
    Path("trials").write_text(f"{ENROL} {SAME}\n")
    assert "uncalibrated" in run("score data --trials trials -o scores --raw").stderr


def test_row_12_a_result_says_where_its_threshold_came_from():
    usual, login = answer(VERIFY), answer(f"{VERIFY} --max-false-accept 0.05")
    assert usual["threshold"]["source"] == "max_error"
    assert "1 %" in usual["threshold"]["reason"]
    assert login["threshold"]["source"] == "max_false_accept"
    assert "held-out impostors" in login["threshold"]["reason"]


def test_row_12_a_cosine_is_named_and_decides_nothing():
    found = answer(f"{VERIFY} --model {write_network('network.onnx')}")
    assert -1 <= found["cosine"] <= 1
    assert (found["llr"], found["decision"], found["calibrated"]) == (None, None, False)


def test_row_13_the_llr_of_the_same_vectors_follows_their_duration():
    model = brevox.load()
    both = model.embed(f"data/{ENROL}", f"data/{SAME}")
    whole = model.compare(both[:1], both[1:]).llr
    both.qualities.seconds[:] = 0.1
    assert model.compare(both[:1], both[1:]).llr != pytest.approx(whole, abs=0.1)


def test_row_13_an_untrained_duration_is_flagged_with_a_remedy():
    samples = audio.read(f"data/{SAME}", 16000)
    loudest = int(abs(samples).argmax())
    write_wav("sliver.wav", samples[max(0, loudest - 1600) : loudest + 1600])
    found = answer(f"verify data/{ENROL} sliver.wav")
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
