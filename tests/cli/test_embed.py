from pathlib import Path

import pytest
from cli.clips import CLIPS, ENROL, JUNK, SILENT, add_unusable, enter, run
from numpy.testing import assert_allclose

import brevox
from brevox.formats.embeddings import embeddings_extractor, read_embeddings


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ["e.npz", "e.ark"])
def test_unusable_segments_are_named_and_the_others_written(name):
    add_unusable()
    result = run(f"embed data -o {name}")
    assert result.exit_code == 1
    assert f"{SILENT}: no speech" in result.stderr
    assert f"{JUNK}: empty, damaged or not audio" in result.stderr
    found = read_embeddings(name)
    assert (tuple(found.ids), list(found.speakers)) == (CLIPS, ["ann", "ann", "bob"])
    assert embeddings_extractor(name) == brevox.load().extractor_fingerprint


def test_nothing_is_written_if_nothing_is_usable():
    add_unusable()
    assert "nothing was written" in run(f"embed data/{SILENT} -o e.ark").stderr
    assert not list(Path().glob("e.*"))


def test_pipes_run_only_with_the_flag():
    lines = [f"file data/{ENROL}", f"pipe touch ran; cat data/{ENROL} |", "bad cat gone.wav |"]
    Path("wav.scp").write_text("\n".join(lines))
    assert "pass --allow-pipes" in run("embed . -o e.npz").stderr
    assert not Path("ran").exists()
    assert "bad: `cat gone.wav` failed" in run("embed . -o e.npz --allow-pipes").stderr
    assert_allclose(*read_embeddings("e.npz").vectors, atol=1e-3)


@pytest.mark.parametrize(
    ("output", "message"),
    [("e.csv", "e.npz or e.ark"), ("e.npz --text", "e.ark"), ("wav.ark", "is also an input")],
)
def test_outputs_that_are_refused(output, message):
    Path("wav.scp").write_text(f"a data/{ENROL}")
    assert message in run(f"embed . -o {output}").stderr
