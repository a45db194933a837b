import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from extractors.networks import forward, write_network

from brevox.core import devices
from brevox.core.devices import CPU, Device, cached_on_device, current_device, use_device
from brevox.core.errors import BrevoxError, InputError
from brevox.core.parallel import parallel_map
from brevox.extractors.network import Network

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_worker_threads_inherit_the_device_until_the_block_ends(device_name):
    with use_device(device_name):
        chosen = current_device()
        assert set(parallel_map(lambda _: current_device(), range(9))) == {chosen}
    assert chosen is not CPU
    assert set(parallel_map(lambda _: current_device(), range(9))) == {CPU}


def test_derived_terms_are_built_once_for_each_device(device_name):
    builds = []

    class Model:
        @cached_on_device
        def term(self):
            builds.append(current_device())
            return current_device()

    model = Model()
    for name in ["cpu", device_name] * 2:
        with use_device(name):
            assert set(parallel_map(lambda _: model.term, range(9))) == {current_device()}
    assert len(builds) == 2


def test_tf32_is_off_within_the_block_only(device_name, torch, request, rng):
    torch.set_float32_matmul_precision("high")
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    matrix = rng.normal(size=(512, 512))
    with use_device(device_name):
        with use_device(device_name):
            moved = current_device().put(matrix, "float32")
        assert not torch.backends.cuda.matmul.allow_tf32
        assert devices.to_numpy(moved @ moved) == pytest.approx(matrix @ matrix, abs=5e-4)
    assert torch.backends.cuda.matmul.allow_tf32


def test_full_memory_is_explained(device_name, torch):
    with pytest.raises(BrevoxError, match="ran out of memory"), use_device(device_name):
        raise torch.OutOfMemoryError


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:-1", "cuda:999"])
def test_devices_that_do_not_exist_are_refused(name, torch):
    with pytest.raises(InputError, match=r"no device is called|no CUDA GPU|there is no"):
        use_device(name).__enter__()
    assert current_device() is CPU


def test_a_missing_pytorch_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '\.\[gpu\]'"):
        use_device("cuda:998").__enter__()


def test_verify_imports_no_device_library():
    script = (
        "import sys, brevox; brevox.load().verify(*sys.argv[1:]); "
        "print({'torch', 'array_api_compat'} & set(sys.modules))"
    )
    clips = [EXAMPLES / "enrol.flac", EXAMPLES / "same.flac"]
    done = subprocess.run([sys.executable, "-c", script, *clips], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr


@pytest.fixture
def network(tmp_path):
    return Network(write_network(tmp_path / "tiny.onnx").read_bytes(), "tiny.onnx")


@pytest.mark.parametrize(
    ("listed", "message"),
    [([], "no CUDA provider"), (["CUDAExecutionProvider"], "could not start its CUDA provider")],
)
def test_a_network_never_falls_back_to_the_cpu(network, listed, message, monkeypatch):
    import onnxruntime

    on_cpu, asked = network._session, []
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *given, **_: asked.extend(given[2]) or on_cpu
    )
    monkeypatch.setattr(devices, "_current", devices.ContextVar("", default=Device(np, "cuda:1")))
    with pytest.raises(InputError, match=message):
        network(np.ones((30, 80), np.float32))
    assert [(name, given["device_id"], given["use_tf32"]) for name, given in asked] == [
        (name, "1", "0") for name in listed
    ]


def test_a_network_gives_the_same_vector_on_a_device(network, device_name, rng):
    import onnxruntime

    if device_name == "cuda" and onnxruntime.get_device() != "GPU":
        pytest.skip("this onnxruntime has no CUDA provider")
    features = rng.normal(size=(50, 80)).astype(np.float32)
    with use_device(device_name):
        assert network(features)[0] == pytest.approx(forward(features), abs=1e-4)
