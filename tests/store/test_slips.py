"""Python that looks right, and would quietly do something else."""

import numpy as np
import pytest
from store.people import voice

from brevox import InputError, Stream, open_store


def test_a_result_cannot_be_mistaken_for_a_yes(store):
    store.enrol("ann", voice(0, 0))
    for result in (store.verify("ann", voice(1, 0)), store.identify(voice(1, 0))):
        with pytest.raises(InputError, match="neither true nor false"):
            bool(result)


def test_one_name_to_export_is_not_a_list_of_letters(store, tmp_path):
    for person, name in enumerate(["1", "2", "12"]):
        store.enrol(name, voice(person, 0))
    assert store.export_speakers(tmp_path / "one.npz", "12") == 1
    with np.load(tmp_path / "one.npz") as export:
        assert export["speaker"].tolist() == ["12"]


def test_voices_meant_for_memory_do_not_land_on_the_disk():
    with pytest.raises(InputError, match="always a file"):
        open_store(":memory:")


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_buffer_is_not_heard_as_8_bit_samples(model, kind):
    with pytest.raises(InputError, match="frombuffer"):
        Stream(model, voice(0, 0), rate=16000).feed(kind(b"\1\2" * 100))
