"""Small files that ask for much memory, and models whose parts do not fit."""

import io
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import force_setattr

import brevox
from brevox.core.errors import InputError
from brevox.formats import bounds, model_file
from brevox.formats.embeddings import read_embeddings
from brevox.formats.kaldi.archive import read_scp, write_ark
from brevox.formats.trials import read_trials
from brevox.model.soundness import check_sound
from brevox.recipe import read_recipe
from brevox.store import StoreError
from brevox.store.records import unpack_stage

TINY = Path(__file__).with_name("samples") / "model-1-embeddings-1" / "tiny.brevox"


@pytest.fixture(autouse=True)
def little_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bounds, "FREE_BYTES", 1 << 20)
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 << 20


def header(descr, shape):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


BOMB = header("<f4", (1000, 1000)) + bytes(4_000_000)


@pytest.mark.parametrize(
    ("name", "content", "method", "message"),
    [
        ("embeddings.npy", BOMB, zipfile.ZIP_DEFLATED, "over 20 times"),
        ("model.npy", BOMB, zipfile.ZIP_DEFLATED, "over 20 times"),
        ("id.npy", header("<U1", (1,)) + bytes(4), zipfile.ZIP_BZIP2, "is damaged"),
        ("embeddings.npy", header("<f4", (10**6, 10**6)), zipfile.ZIP_STORED, "is damaged"),
        ("format_version", header("<f4", (10**12,)), zipfile.ZIP_STORED, "is damaged"),
        ("id.npy", header("<U0", (10**12,)), zipfile.ZIP_STORED, "is damaged"),
        ("id.npy", header("<U1", (10**12, 0)), zipfile.ZIP_STORED, "is damaged"),
        ("id.npy", b"no array", zipfile.ZIP_STORED, "is damaged"),
    ],
    ids=range(8),
)
def test_archives_that_lie(name, content, method, message):
    with zipfile.ZipFile("e.npz", "w", method) as archive:
        archive.writestr(name, content)
    with pytest.raises(InputError, match=message):
        read_embeddings("e.npz")


def test_a_compressed_archive_opens(rng):
    vectors, ids = rng.normal(size=(2000, 192)).astype(np.float32), np.arange(2000).astype("U99")
    np.savez_compressed("e.npz", embeddings=vectors, id=ids, seconds=np.ones(2000))
    assert (read_embeddings("e.npz").vectors == vectors).all()


def test_an_index_cannot_repeat_one_vector_without_end():
    write_ark("v.ark", [("a", np.ones(10_000))])
    Path("v.scp").write_text("".join(f"u{k} {'./' * k}v.ark:2\n" for k in range(50)))
    with pytest.raises(InputError, match="over 20 times"):
        read_embeddings("v.scp", needs_durations=False)


def test_one_long_id_does_not_widen_all_the_others():
    Path("v.ark").write_text("".join(f"{k} [ 1 ]\n" for k in ["x" * 4000, *range(7000)]))
    with pytest.raises(InputError, match="shorten the longest"):
        read_embeddings("v.ark", needs_durations=False)


def test_a_range_of_an_empty_matrix_costs_nothing():
    Path("m").write_bytes(b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 0))
    Path("m.scp").write_text(f"a m[0:{2**31 - 2}]\n")
    assert dict(read_scp("m.scp"))["a"].size == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a" * 2_000_000, "has a line of over"),
        ("enrol,test" + ",x" * 2000 + "\na,b" + "," * 2000 + "\n" * 400_000 + "a", "line 400002"),
    ],
    ids=range(2),
)
def test_lists_of_absurd_shape(content, message):
    Path("list").write_text(content)
    with pytest.raises(InputError, match=message):
        read_trials("list")


def first(value):
    def change(array):
        array.flat[0] = value
        return array

    return change


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        ("recipe.vad.behind_seconds", lambda _: 1e9, "may be at most 600"),
        ("recipe.extractors.0.front_end.static.bins", lambda _: 10**9, "may be at most 512"),
        ("recipe.extractors.0.front_end.deltas", lambda _: (1,) * 9999, "9999 entries"),
        ("recipe.extractors.0.front_end.deltas", lambda _: (1,), "ubm.means_` has shape"),
        ("recipe.extractors.0.front_end.static.high_hz", lambda _: 9e4, "do not fit"),
        ("recipe.extractors.0.total_variability.rank", lambda n: n + 1, "loadings_` has shape"),
        ("recipe.extractors.0.total_variability.loadings_", first(np.nan), "not finite"),
        ("recipe.extractors.0.total_variability.loadings_", first(-np.inf), "not finite"),
        ("recipe.extractors.0.ubm.variances_", first(0), "not positive"),
        ("recipe.extractors.0.ubm.weights_", first(-1), "not positive"),
        ("recipe.extractors", lambda both: both[:1], "do not fit|does not fit"),
        ("recipe.speech_check.means_", lambda a: a[:, :1], "unlike the arrays beside it"),
        ("recipe.backend.scorer.blocks_.0.between", first(0), "not positive"),
        ("recipe.backend.scorer.blocks_.0.shifts", lambda a: a[:, :1], "unlike the arrays"),
        ("recipe.backend.scorer.conditions_", lambda _: None, "do not fit"),
        ("recipe.backend.cohort.vectors_", lambda a: a[1:], "cohort does not fit"),
        ("recipe.calibrator.coefficients_", lambda a: a[1:], "do not fit"),
        ("recipe.training.cuts.count", lambda _: 10**9, "may be at most"),
        ("support.bounds.highest", lambda _: -1.0, "bounds"),
        ("support.population.groups", lambda _: {}, "unknown speakers or groups"),
    ],
)
def test_an_unsound_model_is_refused_as_it_loads(place, change, message):
    holder = model = model_file.load(TINY, brevox.Model)
    *steps, name = place.split(".")
    for step in steps:
        holder = holder[int(step)] if step.isdigit() else getattr(holder, step)
    force_setattr(holder, name, change(getattr(holder, name)))
    model.save("model")
    with pytest.raises(InputError, match=message):
        brevox.load("model")
    with pytest.raises(StoreError, match=message):
        unpack_stage(Path("model").read_bytes(), brevox.Model, "a store")


def test_the_embedded_model_passes_the_checks_that_it_is_spared():
    model = brevox.load()
    before = model.extractor_fingerprint
    check_sound(model, "it")
    model.save("copy")
    assert brevox.load("copy").extractor_fingerprint == before


@pytest.mark.parametrize("line", ["vad.ahead_seconds = 1e9", "min_speech_seconds = inf"])
def test_no_recipe_makes_a_model_that_would_be_refused(line):
    Path("r.toml").write_text(f'extends = "default"\n{line}')
    with pytest.raises(InputError, match=line.split()[0]):
        read_recipe("r.toml")
