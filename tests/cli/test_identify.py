import pytest
from cli.stores import ENROL, OTHER, SAME, answer, enter_with_store, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_with_store(tmp_path, monkeypatch)
    answer(f"enrol ann {ENROL}")


def test_json_names_the_speaker_or_nobody():
    known, stranger = answer(f"identify {SAME}"), answer(f"identify {OTHER}")
    assert (known["speaker"], stranger["speaker"]) == ("ann", None)
    for found in (known, stranger):
        [only] = found["candidates"]
        assert only["probability"] + found["nobody_probability"] == pytest.approx(1)


def test_plain_output_ranks_the_candidates():
    answer(f"enrol bob {OTHER}")
    result = run(f"identify {ENROL} --top 1 --max-error 0.2")
    verdict, _, first, others, nobody = result.stdout.splitlines()
    assert verdict == "Identified: ann"
    assert first.endswith("  ann")
    assert others.endswith("(1 more enrolled)")
    assert nobody.endswith("(nobody enrolled)")
    assert "same audio" in result.stderr
