import shutil

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.stats import norm

from brevox.backend import Backend, KaldiPlda
from brevox.calibration import Logistic
from brevox.cli import main
from brevox.core.embeddings import Embeddings, Qualities
from brevox.formats.kaldi.objects import read_plda
from brevox.formats.scores import read_scores
from brevox.model import Model, load
from brevox.recipe import Recipe


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("plda", ["plda", "plda.txt"])
def test_the_import_gives_kaldis_scores_without_durations(shared, plda):
    source = shared / "kaldi/backend"
    for name in ("mean.vec", "transform.mat", "ivectors.ark"):
        shutil.copy(source / name, name)
    shutil.copy(source / plda, "plda")
    assert run("convert", ".", "-o", "m").exit_code == 0
    scored = run("score", "ivectors.ark", "--trials", source / "trials", "--model", "m", "-o", "s")
    assert "uncalibrated" in scored.stderr
    expected = read_scores(source / "scores")
    assert_allclose(read_scores("s").of(expected.trials), expected.values, atol=1e-3)


def test_an_enrolment_is_averaged_before_it_is_normalised(shared, rng):
    plda, vectors = read_plda(shared / "kaldi/vbx/plda"), rng.normal(size=(5, 256))
    psi = plda.psi

    def project(rows):
        mean = rows.mean(axis=0)
        u = plda.transform @ (16 * mean / np.linalg.norm(mean) - plda.mean)
        return u * np.sqrt(256 / np.sum(u**2 / (psi + 1 / len(rows))))

    def llr(enrol, test):
        n, e, t = len(enrol), project(enrol), project(test)
        same = norm(n * psi / (n * psi + 1) * e, np.sqrt(1 + psi / (n * psi + 1)))
        return np.sum(same.logpdf(t) - norm(0, np.sqrt(1 + psi)).logpdf(t))

    scorer = KaldiPlda(mean_=plda.mean, transform_=plda.transform, psi_=psi)
    found = scorer.prepare(vectors[:4], groups=[0, 0, 0, 1]).matrix(scorer.prepare(vectors[4:]))
    assert_allclose(found[:, 0], [llr(vectors[:3], vectors[4:]), llr(vectors[3:4], vectors[4:])])


def fitted(rng, transforms, scorer="plda"):
    speakers = np.repeat(np.arange(6), 10)
    vectors = 3 + rng.normal(size=(6, 8))[speakers] + rng.normal(size=(60, 8))
    data = Embeddings(vectors, Qualities(np.ones(60)), np.arange(60), speakers)
    table = {"transforms": [{"kind": kind} for kind in transforms], "scorer": {"kind": scorer}}
    backend = msgspec.convert(table, Backend).fit(data)
    Model(name="m", recipe=Recipe(backend=backend, calibrator=Logistic())).save("m")
    return data


@pytest.mark.parametrize(
    "transforms", [[], ["lda"], ["centre", "length_norm"], ["whiten", "length_norm", "lda"], ["lw"]]
)
def test_an_export_scores_as_the_model_did(rng, transforms):
    data = fitted(rng, transforms)
    command = run("convert", "m", "-o", "kaldi", *["--text"] * (len(transforms) % 2)).stdout
    assert "--normalize-length=false" in command
    options = [] if "ivector-normalize-length" in command else ["--no-length-norm"]
    run("convert", "kaldi", "-o", "back", "--plda-norm", "none", *options)
    sides = [load(name).prepare(data).side for name in ("m", "back")]
    assert_allclose(*(side.matrix(side) for side in sides), atol=1e-6)


def test_refusals(rng, here, shared):
    fitted(rng, [], "cosine")
    assert "only a plain PLDA" in run("convert", "m", "-o", "kaldi").stderr
    assert "has no file plda" in run("convert", ".", "-o", "out").stderr
    shutil.copy(shared / "kaldi/vbx/plda", "plda")
    assert "name its folder" in run("convert", "plda", "-o", "out").stderr
    for name in ("mean.vec", "transform.mat"):
        shutil.copy(shared / "kaldi/backend" / name, name)
    assert "use the files of one system" in run("convert", ".", "-o", "out").stderr
    assert not (here / "out").exists()
