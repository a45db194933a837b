import struct
from dataclasses import replace

import kaldi_native_io as kio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.formats.embeddings import embeddings_extractor, read_embeddings, write_embeddings
from brevox.formats.kaldi.archive import read_ark, read_scp, write_ark
from brevox.formats.kaldi.objects import Reader, encode, read_plda, write_plda

KINDS = {
    "FloatVector": (np.float32, (5,)),
    "DoubleVector": (np.float64, (5,)),
    "FloatMatrix": (np.float32, (1, 4)),
    "DoubleMatrix": (np.float64, (3, 4)),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_both_ways_with_kaldis_code(rng, kind, text):
    dtype, shape = KINDS[kind]
    arrays = {key: rng.normal(size=shape).astype(dtype) for key in ("b", "zoë")}
    with getattr(kio, f"{kind}Writer")(f"ark,scp{',t' * text}:k.ark,k.scp") as writer:
        for key, array in arrays.items():
            writer.write(key, array)
    write_ark("ours.ark", arrays.items(), text=text)
    readings = [dict(read_ark("k.ark")), dict(read_scp("k.scp"))]
    for spec in ("ark:ours.ark", "scp:ours.scp"):
        with getattr(kio, f"Sequential{kind}Reader")(spec) as reader:
            readings.append({key: np.array(value) for key, value in reader})
    for found in readings:
        assert list(found) == list(arrays)
        assert found["zoë"].shape == shape
        assert_allclose(found["zoë"], arrays["zoë"], rtol=1e-5 * text)


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"])
def test_compressed_matrices(rng, method):
    with kio.CompressedMatrixWriter("ark:c.ark") as writer:
        matrix = rng.normal(size=(40, 3)).astype(np.float32)
        writer.write("a", matrix, getattr(kio.CompressionMethod, method))
    with kio.RandomAccessFloatMatrixReader("ark:c.ark") as reader:
        assert_allclose(dict(read_ark("c.ark"))["a"], reader["a"], atol=1e-5)


def test_ranges_are_inclusive_and_paths_may_lie_beside_the_index(here, shared):
    whole = dict(read_scp(shared / "kaldi/features/mfcc.scp"))["clip"]
    ark = shared / "kaldi/features/mfcc.ark"
    (here / "r.scp").write_text(f"a {ark}:5[0:51]\nb {ark}:5[2:3,4:6]\nc {ark}:5[0:9999]\n")
    entries = read_scp("r.scp")
    assert_array_equal(next(entries)[1], whole[:52])
    assert_array_equal(next(entries)[1], whole[2:4, 4:7])
    with pytest.raises(InputError, match="line 3: the range 0:9999"):
        next(entries)


def test_a_pipe_runs_only_if_allowed(here):
    (here / "p.scp").write_text("a touch ran; echo '[ 1 2 ]' |\n")
    with pytest.raises(InputError, match="--allow-pipes"):
        list(read_scp("p.scp"))
    assert not (here / "ran").exists()
    assert dict(read_scp("p.scp", allow_pipes=True))["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "cut short"),
        (b"a \0BFV " + struct.pack("<bi", 4, -1), "a size is -1"),
        (b"a \0BCM " + struct.pack("<ffii", 0, 1, 2**30, 2**30), "cut short"),
        (b"a \0BSM \4", "found 'SM'"),
        (b"a \0B\4\1\0\0\0", "integers"),
        (b"a PKL\x80\x04K\x01.", "pickles never"),
        (b"a [ 1 2", "never closed"),
        (b"a [ 1 2\nb [ 1 2 ]", "differ in length"),
        (b"a [ 1,5 2 ]", "1,5"),
        (b"a [ 1 2 ]\nb [ 1 ]", "b has 1 dimensions"),
        (b"a [\n 1 2\n 3 4 ]", "such as features"),
        (b"a [ 1 ]\na [ 2 ]", "these repeat: a"),
        (b"a [ nan ]", "NaN"),
        (b"", "is empty"),
    ],
)
def test_refusals(here, content, message):
    (here / "bad.ark").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_embeddings("bad.ark", needs_durations=False)


@given(st.booleans(), st.integers(0, 26))
def test_every_truncation_is_refused(text, length):
    reader = Reader(encode(np.full((2, 3), 0.25), text=text)[:length], "cut")
    reader.start_object()
    with pytest.raises(InputError, match="cut, byte"):
        reader.array()


def test_plda_files(here, shared):
    folder = shared / "kaldi/backend"
    plda = read_plda(folder / "plda")
    assert_allclose(read_plda(folder / "plda.txt").transform, plda.transform, rtol=1e-5)
    write_plda("plda", plda)
    assert (here / "plda").read_bytes() == (folder / "plda").read_bytes()
    with pytest.raises(InputError, match="where Kaldi writes <Plda>"):
        read_plda(folder / "transform.mat")


@pytest.fixture
def embeddings(rng):
    qualities = Qualities(np.array([1.5, 2]), np.array([8000.0, 3400]), np.array([20.0, 5]))
    labels = map(np.array, (["b", "a"], ["Ann Lee", ""], ["day 1", "day 2"]))
    return Embeddings(rng.normal(size=(2, 3)).astype(np.float32), qualities, *labels)


@pytest.mark.parametrize(("name", "text"), [("e.ark", False), ("e.scp", False), ("e.ark", True)])
def test_embeddings_keep_all_that_was_measured(embeddings, name, text):
    write_embeddings("e.ark", embeddings, "print", text=text)
    found = read_embeddings(name)
    assert_array_equal(found.vectors.astype(np.float32), embeddings.vectors)
    np.testing.assert_equal(found.qualities.columns(), embeddings.qualities.columns())
    assert (list(found.speakers), list(found.sessions)) == (["Ann%20Lee", ""], ["day 1", "day 2"])
    assert embeddings_extractor(name) == "print"


def test_files_beside_an_archive_never_outlive_it(embeddings):
    write_embeddings("e.ark", embeddings)
    write_embeddings("e.ark", replace(embeddings, speakers=None), "print")
    assert read_embeddings("e.ark").speakers is None
    write_ark("e.ark", zip(embeddings.ids, 2 * embeddings.vectors, strict=True))
    with pytest.raises(InputError, match="is not the vector that"):
        read_embeddings("e.ark")


def test_tables_are_found_beside_the_archive_or_named(here):
    (here / "v.ark").write_text("a [ 1 2 ]\nb [ 3 4 ]\n")
    with pytest.raises(InputError, match="--utt2dur"):
        read_embeddings("v.ark")
    tables = {
        "utt2dur": "b 2\na 1\nc 3",
        "spk2utt": "ann a b",
        "segments": "a call 0 1\nb call 1 3",
        "other": "a 7\nb 8",
        "short": "a 7",
    }
    for name, text in tables.items():
        (here / name).write_text(text)
    found = read_embeddings("v.ark")
    assert found.qualities.seconds.tolist() == [1, 2]
    assert (set(found.speakers), set(found.sessions)) == ({"ann"}, {"call"})
    named = read_embeddings("v.ark", utt2dur=here / "other", utt2spk=here / "other")
    assert (named.qualities.seconds.tolist(), named.speakers.tolist()) == ([7, 8], ["7", "8"])
    with pytest.raises(InputError, match="lacks 1 of the ids: b"):
        read_embeddings("v.ark", utt2dur=here / "short")
