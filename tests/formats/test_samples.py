"""Files of every earlier format must open, and give the scores they gave."""

import json
from pathlib import Path

import pytest
from cli.clips import run
from store.people import voice

import brevox
from brevox.formats.scores import read_scores

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).with_name("samples").glob("model-*")), ids=lambda f: f.name
)


@pytest.mark.parametrize("name", ["vectors.npz", "vectors.ark", "vectors.scp"])
def test_stored_embeddings_score_as_they_did(folder, name, tmp_path, monkeypatch):
    expected = json.loads((folder / "llrs.json").read_text())["trials"]
    monkeypatch.chdir(tmp_path)
    for file in folder.iterdir():
        Path(file.name).write_bytes(file.read_bytes())
    Path("trials").write_text("\n".join(expected))
    result = run(f"score {name} --model tiny.brevox --trials trials -o scores")
    assert result.exit_code == 0, result.stderr
    assert read_scores("scores").values == pytest.approx(list(expected.values()), abs=1e-3)


def test_a_stored_model_verifies_as_it_did(folder):
    model = brevox.load(folder / "tiny.brevox")
    llrs = [model.verify(voice(0, 0), voice(person, 1)).llr for person in range(3)]
    assert llrs == pytest.approx(json.loads((folder / "llrs.json").read_text())["voices"], abs=0.01)
