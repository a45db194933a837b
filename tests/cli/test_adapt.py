import json
from pathlib import Path

import pytest
from adaptation.domains import away, measure, model
from cli.clips import run

import brevox
from brevox.formats.embeddings import write_embeddings


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model("joint").save("home")
    write_embeddings("new.npz", away(10, 1))
    write_embeddings("foreign.npz", away(10, 1), "0123456789abcdef")


@pytest.mark.parametrize("data", ["new.npz", "new.scp"])
def test_adapt_then_calibrate(data):
    write_embeddings("new.ark", away(10, 1))
    adapted = run(f"adapt {data} --model home -o adapted")
    assert "brevox calibrate" in adapted.stdout
    summary = json.loads(run(f"calibrate --json {data} --model adapted -o both").stdout)
    assert (summary["model"], summary["speakers"]) == ("both", 10)
    assert summary["cllr_after"]["low"] < summary["cllr_after"]["high"]
    assert measure(brevox.load("both"), away(30, 2)).c_mc < 0.06


def test_an_imported_model_is_bound_to_the_embeddings_that_calibrate_it():
    model("kaldi").save("imported")
    assert "LLRs supported" in run("calibrate model foreign.npz --model imported -o bound").stdout
    assert brevox.load("bound").extractor_fingerprint == "0123456789abcdef"


def test_both_commands_cut_audio_themselves(shared):
    recordings = sorted((shared / "speech/train").glob("*/*.opus"))
    repeated = [p for p in recordings if len(list(p.parent.glob("*.opus"))) == 2][:12]
    rows = [f"{path},{path.parent.name},0,4" for path in repeated]
    Path("data.csv").write_text("\n".join(["path,speaker,start,end", *rows]))
    assert json.loads(run("adapt data.csv -o adapted --json").stdout)["sessions"] == 12
    assert "Calibrated on 6 speakers" in run("calibrate data.csv --model adapted -o both").stdout
    assert brevox.load("both").support.validation.test.seconds.min() < 1.5


@pytest.mark.parametrize("command", ["adapt", "calibrate"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("foreign.npz --model home -o out", "does not come from this model's extractor"),
        ("new.npz --model home -o home", "also an input"),
    ],
)
def test_refusals(command, line, message):
    result = run(f"{command} {line}")
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert message in result.stderr
