import json
import os
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from brevox.core.errors import InputError, NotFitted
from brevox.extractors import IvectorExtractor, TotalVariability, Ubm
from brevox.features import Fbank, FrontEnd
from brevox.formats import model_file


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.brevox"


def with_header(**header):
    return safetensors.numpy.save({"0": np.zeros(1)}, {"brevox": json.dumps(header)})


def test_nested_stages_come_back_with_their_settings_and_answers(path, rng):
    segments = rng.normal(size=(20, 50, 3))
    ubm = Ubm(components=4, iterations=2, seed=7).fit(np.vstack(segments))
    statistics = ubm.transform(segments)
    saved = IvectorExtractor(
        front_end=FrontEnd(static=Fbank(bins=3), deltas=(2,)),
        ubm=ubm,
        total_variability=TotalVariability(rank=2).fit(statistics),
    )
    model_file.save(path, saved)
    loaded = model_file.load(path, IvectorExtractor)
    assert (loaded.front_end, loaded.ubm.history_) == (saved.front_end, ubm.history_)
    assert_array_equal(
        loaded.total_variability.transform(loaded.ubm.transform(segments)),
        saved.total_variability.transform(statistics),
    )
    assert model_file.to_bytes(loaded) == path.read_bytes()


@given(
    arrays.arrays(
        st.sampled_from(["f2", "f4", "f8", ">f4", "i8", "u1", "?"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_numeric_array_comes_back_whatever_its_layout(path, array):
    model_file.save(path, Ubm(means_=array.T, seed=np.int64(3)))
    loaded = model_file.load(path, Ubm)
    assert_array_equal(loaded.means_, array.T.astype(array.dtype.newbyteorder("=")), strict=True)
    assert loaded.seed == 3


def test_an_unfitted_stage_stays_unfitted(path):
    model_file.save(path, Ubm())
    with pytest.raises(NotFitted):
        model_file.load(path, Ubm).score(np.zeros((1, 3)))


def test_a_loaded_model_does_not_depend_on_its_file(path):
    model_file.save(path, Ubm(means_=np.ones(5000)))
    loaded = model_file.load(path, Ubm)
    with path.open("r+b") as file:
        file.write(bytes(40000))
    assert loaded.means_.all()


def test_a_failed_save_keeps_the_old_model(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "model.brevox"
    model_file.save(path, Ubm(seed=1))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model_file.save(path, Ubm(seed=2))
    assert model_file.load(path, Ubm).seed == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_format_asks_for_an_upgrade_whatever_its_header_holds(path):
    path.write_bytes(with_header(version=model_file.FORMAT_VERSION + 1, stages=[]))
    with pytest.raises(InputError, match="upgrade brevox"):
        model_file.load(path, Ubm)


def test_another_kind_of_stage_is_named(path):
    model_file.save(path, Ubm())
    with pytest.raises(InputError, match="holds a Ubm, not a TotalVariability"):
        model_file.load(path, TotalVariability)


JUNK = {
    "empty": b"",
    "text": b"not a model\n" * 20,
    "cut short": model_file.to_bytes(Ubm(means_=np.ones(100)))[:-8],
    "foreign tensors": safetensors.numpy.save({"weight": np.zeros(3)}),
    "no version": with_header(holds="Ubm", content={}),
    "missing tensor": with_header(version=1, holds="Ubm", content={"means_": "9"}),
    "number for a tensor": with_header(version=1, holds="Ubm", content={"means_": 9}),
    "shared tensor": with_header(version=1, holds="Ubm", content={"means_": "0", "weights_": "0"}),
    "endless settings": with_header(version=1, holds="Ubm", content={"history_": [0] * 600_000}),
    "unknown number type": with_header(version=1, holds="Ubm", content={})
    .replace(b'"F64","shape":[1]', b'"BF16","shape":[4]')
    .replace(b'{\\"version\\": ', b'{\\"version\\":'),
    "unknown setting": with_header(version=1, holds="Ubm", content={"colour": 1}),
    "impossible setting": with_header(version=1, holds="Ubm", content={"components": 0}),
}


@pytest.mark.parametrize("name", JUNK)
def test_junk_is_refused(name, path):
    path.write_bytes(JUNK[name])
    with pytest.raises(InputError, match="not a brevox model file"):
        model_file.load(path, Ubm)
    with pytest.raises(InputError, match="not a brevox model file"):
        model_file.from_bytes(JUNK[name], Ubm, "it")


def test_no_changed_byte_gives_another_model(rng):
    ubm = Ubm(means_=rng.normal(size=(3, 200)), weights_=np.ones(3, np.float16), seed=5)
    content, accepted = model_file.to_bytes(ubm), set()
    for place in range(len(content)):
        changed = bytearray(content)
        changed[place] ^= 1 << place % 8
        with suppress(InputError):
            accepted.add(model_file.to_bytes(model_file.from_bytes(bytes(changed), Ubm, "it")))
    # A change to the checksum's own name leaves the model as it was.
    assert accepted <= {content}
    assert model_file.to_bytes(model_file.from_bytes(content, Ubm, "it")) == content


@pytest.mark.parametrize("name", ["absent", "."])
def test_a_path_without_a_file_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="no such model file"):
        model_file.load(tmp_path / name, Ubm)
