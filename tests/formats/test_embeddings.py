import numpy as np
import pytest

from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.formats.embeddings import embeddings_extractor, read_embeddings, write_embeddings

LEAST = {"embeddings": np.eye(2), "id": ["a", "b"], "seconds": [1, 2]}


def test_round_trip_under_the_name_given(tmp_path, rng):
    vectors = rng.normal(size=(2, 3)).astype(np.float32)
    qualities = Qualities(np.array([1.5, 2]), snr_db=np.array([20.0, 5]))
    ids = np.array(["007", "zoë"], dtype=object)
    write_embeddings(tmp_path / "out", Embeddings(vectors, qualities, ids, ids[::-1]), "ivector-1")
    found = read_embeddings(tmp_path / "out")
    np.testing.assert_array_equal(found.vectors, vectors, strict=True)
    assert (list(found.ids), list(found.speakers)) == (["007", "zoë"], ["zoë", "007"])
    assert (list(found.qualities.seconds), list(found.qualities.snr_db)) == ([1.5, 2], [20, 5])
    assert (found.sessions, found.qualities.bandwidth_hz) == (None, None)
    assert embeddings_extractor(tmp_path / "out") == "ivector-1"


def test_bytes_and_numbers_become_text(tmp_path):
    np.savez(tmp_path / "e.npz", **LEAST | {"id": ["é".encode(), b"b"], "speaker": [7, 8]})
    found = read_embeddings(tmp_path / "e.npz")
    assert (list(found.ids), list(found.speakers)) == (["é", "b"], ["7", "8"])
    assert embeddings_extractor(tmp_path / "e.npz") is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": [b"a", b"\xff"]}, "'id' is not UTF-8"),
        ({"id": np.array([97, 0x110000], "<u4").view("<U1")}, "not valid Unicode"),
        ({"id": np.zeros(2, "i1,i1")}, "must hold text"),
        ({"id": ["a", "a"]}, "these repeat: a"),
        ({"seconds": None}, "'seconds' is missing"),
        ({"seconds": [1, 0]}, "not for b"),
        ({"seconds": ["1", "2"]}, "must hold numbers"),
        ({"snr_db": [20, np.nan]}, "'snr_db' is not finite for b"),
        ({"speechlikeness": [np.inf, 1]}, "'speechlikeness' is not finite for a"),
        ({"speaker": ["x"]}, "each of 2 embeddings"),
        ({"embeddings": [[1.0], [np.nan]]}, "row 1"),
        ({"format_version": 99}, "upgrade brevox"),
    ],
)
def test_refusals(tmp_path, change, message):
    np.savez(tmp_path / "e.npz", **{k: v for k, v in (LEAST | change).items() if v is not None})
    with pytest.raises(InputError, match=message):
        read_embeddings(tmp_path / "e.npz")


def test_a_quality_that_is_all_nan_was_not_measured(tmp_path):
    np.savez(tmp_path / "e.npz", **LEAST, snr_db=[np.nan, np.nan], bandwidth_hz=[4000, 8000])
    qualities = read_embeddings(tmp_path / "e.npz").qualities
    assert (qualities.snr_db, list(qualities.bandwidth_hz)) == (None, [4000, 8000])


def test_other_files_are_refused(tmp_path):
    np.save(tmp_path / "e.npy", np.eye(2))
    with pytest.raises(InputError, match=r"is not an \.npz"):
        read_embeddings(tmp_path / "e.npy")


def test_reference_embeddings(shared):
    found = read_embeddings(shared / "embeddings/campplus-eval.npz")
    assert (found.vectors.shape, len(set(found.speakers))) == ((3367, 192), 37)
